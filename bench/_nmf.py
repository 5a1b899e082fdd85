"""The race that the factorisation benchmarks share."""

import time
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn import decomposition
from sklearn.exceptions import ConvergenceWarning

import pynmf
from bench._common import timed

warnings.simplefilter("ignore", ConvergenceWarning)

_rng = np.random.default_rng(7)

RACE_HEADER = [
    "data",
    "rank",
    "scikit-learn, s",
    "to its error, x",
    "default fit, x",
    "error ratio",
]


def matrix(rows: int, columns: int, dtype: Any = np.float32) -> np.ndarray:
    """Counts with a slowly falling spectrum."""
    parts = (
        _rng.gamma(0.5, size=(rows, 30)) / np.arange(1, 31) @ _rng.gamma(0.5, size=(30, columns))
    )
    return _rng.poisson(20 * parts).clip(0, 255).astype(dtype)


def peer(rank: int, **settings: Any) -> decomposition.NMF:
    """scikit-learn at its best setting."""
    return decomposition.NMF(
        rank, **{"init": "nndsvd", "max_iter": 200, "random_state": 0} | settings
    )


def time_to(objective: float, make: Callable[..., Any], X: Any, most: int = 400) -> float:
    """The time of the shortest whole fit that reaches an objective, or NaN if none does."""
    trial = make(max_iter=most, tol=0, callback=lambda step: step.objective <= objective).fit(X)
    if trial.objective_history_[-1] > objective:
        return np.nan
    return timed(lambda: make(max_iter=trial.n_iter_, tol=0).fit(X))[0]


def race(name: str, X: Any, rank: int, slack: float = 0) -> list[Any]:
    """A row under RACE_HEADER, on one thread. "Its error" is scikit-learn's times ``1 + slack``."""
    seconds, theirs = timed(lambda: peer(rank).fit(X))
    error = float(theirs.reconstruction_err_)
    reached = time_to(
        (error * (1 + slack)) ** 2, lambda **given: pynmf.NMF(rank, n_threads=1, **given), X
    )
    default, ours = timed(lambda: pynmf.NMF(rank, n_threads=1).fit(X))
    return [
        name,
        rank,
        seconds,
        seconds / reached,
        seconds / default,
        ours.reconstruction_err_ / error,
    ]


def iteration_time(make: Callable[..., Any], X: Any) -> float:
    """The median time of one iteration, from within a fit."""
    marks: list[float] = []
    make(max_iter=30, tol=0, callback=lambda _: marks.append(time.perf_counter())).fit(X)
    return float(np.median(np.diff(marks)))
