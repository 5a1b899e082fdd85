"""The joint fit of several sequences and their common clock."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pynmf._core.alignment import GroupSolver
from pynmf._core.nmf import Dataset, Options
from pynmf._input import native
from pynmf.alignment._paths import Path, shared_clock
from pynmf.engine.loop import Loop

Array = NDArray[Any]
TOL = 0.003


class JointFit(NamedTuple):
    path: Path
    coefficients: tuple[Array, ...]
    bases: tuple[Array, ...]
    scales: tuple[float, ...]
    history: NDArray[np.float64]
    converged: bool


def as_dataset(frames: Array, threads: int) -> Dataset:
    return Dataset(native("X", frames.reshape(len(frames), -1)), threads)


def fit_jointly(
    problems: Sequence[tuple[Dataset, Options]],
    path: Path,
    loop: Loop,
    *,
    coupling: float,
    tether: float,
    step_penalty: float = 0,
    random: bool = False,
) -> JointFit:
    """Fit from `path`. `problems` holds each sequence as it would be fitted alone.

    With `random`, even the first start is drawn at random.
    """
    first, options = problems[0]
    guides = [math.sqrt(tether) * clock for clock in shared_clock(path)] if tether else []

    def started(attempt: int) -> GroupSolver:
        solver = GroupSolver(
            tuple(data.source(False) for data, _ in problems),
            options.rank,
            [own.penalty for _, own in problems],
            coupling,
            step_penalty,
            guides,
            options.method,
            options.tol,
            first.threads,
        )
        solver.start(path, loop.seed(attempt + random), first.threads)
        return solver

    def read(s: GroupSolver, converged: bool) -> JointFit:
        return JointFit(s.path(), s.coefficients(), s.basis(), s.scales(), s.history(), converged)

    return loop.run(started, read, first.threads)
