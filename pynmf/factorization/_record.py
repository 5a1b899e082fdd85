"""How an estimator runs the loop, and records what came of it."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state

from pynmf.engine import checks
from pynmf.engine.loop import Loop


def loop_of(estimator: Any, random: bool) -> Loop:
    """The estimator's settings. `random` says that even its first start draws numbers."""
    if estimator.callback is not None and not callable(estimator.callback):
        raise ValueError(f"callback must be callable or None; got {estimator.callback!r}")
    n_init = checks.whole("n_init", estimator.n_init, 1)
    rng = check_random_state(estimator.random_state) if random or n_init > 1 else None
    max_iter = checks.whole("max_iter", estimator.max_iter, 1)
    return Loop(max_iter, n_init, rng, estimator.callback, bool(estimator.verbose))


def record(
    estimator: Any,
    history: np.ndarray,
    converged: bool,
    error: float,
    depth: int,
    faults: Sequence[str] = (),
) -> None:
    """Set the attributes of every fit, and give one warning of all its `faults`.

    `depth` counts the calls up to the user's.
    """
    estimator.objective_history_, estimator.n_iter_ = history, len(history)
    estimator.converged_, estimator.reconstruction_err_ = converged, error
    if not converged and len(history) == estimator.max_iter and estimator.tol != 0:
        limit = f"Maximum number of iterations {estimator.max_iter} reached."
        faults = [f"{limit} Increase it to improve convergence.", *faults]
    if faults:
        warnings.warn(" ".join(faults), ConvergenceWarning, stacklevel=depth + 2)


@contextmanager
def all_or_nothing(estimator: object) -> Iterator[None]:
    """A fit that fails or is interrupted leaves the estimator as it was."""
    before = dict(estimator.__dict__)
    try:
        yield
    except BaseException:
        estimator.__dict__ = before
        raise
