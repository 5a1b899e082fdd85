"""The fitting loop: starts, restarts, progress and the final solve."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import cast

import numpy as np

from pynmf._core import nmf as core
from pynmf.engine import starts
from pynmf.engine.data import Dense
from pynmf.engine.problem import Problem, Solver


@dataclass(frozen=True)
class Step:
    """What a callback gets after each iteration. The factors are copied out only if called for."""

    n_iter: int
    objective: float
    coefficients: Callable[[], np.ndarray]
    components: Callable[[], np.ndarray]


Callback = Callable[[Step], bool | None]


@dataclass
class Fit:
    """The factors of a finished fit, and the objective after each of its iterations."""

    coefficients: np.ndarray
    basis: np.ndarray
    history: np.ndarray
    converged: bool
    error: float | None = None  # That of `Problem.error`, if it is known.


def fit(
    problem: Problem,
    max_iter: int = 200,
    *,
    init: str | starts.Factors | None = None,
    n_init: int = 1,
    rng: np.random.RandomState | None = None,
    fixed: np.ndarray | None = None,
    callback: Callback | None = None,
    progress: bool = False,
) -> Fit:
    """Fit from `n_init` starts, and keep the lowest objective.

    `init` is None for the default start, one of scikit-learn's names, or a pair (W, H). Only the
    first default start needs no `rng`. `fixed` holds the components that stay as they are.
    """
    dtype, published = problem.data.dtype, problem.options.method == core.Method.published
    plain = init is None and n_init == 1 and fixed is None and callback is None and not progress
    if plain and not published and (whole := _at_once(problem, max_iter)):
        return whole
    best, lowest = None, np.inf
    for attempt in range(n_init):
        solver = _started(problem, init, attempt, rng, fixed)
        with _progress_bar(progress, max_iter, callback) as observer:
            converged = _iterate(solver, max_iter, observer, problem.data.threads)
        if best is None or solver.objective() < lowest:
            lowest = solver.objective()
            coefficients = solver.coefficients().astype(dtype) if published else np.empty(0)
            basis = solver.basis().astype(dtype, copy=False)
            best = Fit(coefficients, basis, solver.history(), converged)
        del solver  # Frees the packed copy.
    assert best is not None
    if fixed is not None:
        best.basis[: len(fixed)] = fixed
    if not published:
        best.coefficients = problem.encode(best.basis)
    _refuse_overflow(best.coefficients, best.basis)
    return best


def _refuse_overflow(W: np.ndarray, H: np.ndarray) -> None:
    if not math.isfinite(float(W.max()) + float(H.max())):
        raise ValueError(f"the factors overflowed {H.dtype}; divide X by a constant")


def _at_once(problem: Problem, max_iter: int) -> Fit | None:
    """The same fit in one call of the core, if it is small enough for that to matter."""
    data, options = problem.data, problem.options
    if type(problem) is not Problem or not isinstance(data, Dense) or data.array.size > 2**20:
        return None
    solver = cast(core.Solver, problem.solver())
    W = np.empty((data.shape[0], options.rank), data.dtype)
    H = np.empty((options.rank, data.shape[1]), data.dtype)
    converged, error = core.fit_at_once(
        solver, data.array, data.scale, options.penalty, max_iter, W, H, data.threads
    )
    if not math.isfinite(error):
        _refuse_overflow(W, H)
    return Fit(W, H, solver.history(), converged, error)


@contextmanager
def all_or_nothing(estimator: object) -> Iterator[None]:
    """A fit that fails or is interrupted leaves the estimator as it was."""
    before = dict(estimator.__dict__)
    try:
        yield
    except BaseException:
        estimator.__dict__ = before
        raise


def _started(
    problem: Problem,
    init: str | starts.Factors | None,
    attempt: int,
    rng: np.random.RandomState | None,
    fixed: np.ndarray | None,
) -> Solver:
    data, rank = problem.data, problem.options.rank
    if init is None:
        solver = problem.solver()
        solver.start(rng.randint(1, 2**31 - 1) if rng and attempt else 0, data.threads)
        if fixed is not None:
            solver.start_from(*starts.with_fixed(problem, solver.basis(), fixed), data.threads)
        return solver
    if isinstance(init, str):
        assert rng is not None
        if init == "random":
            init = starts.random_start(data, rank, rng)
        else:
            init = starts.svd_start(data, rank, init, rng)
        if fixed is not None:
            init = starts.with_fixed(problem, init[1], fixed)
    elif fixed is not None:
        init = init[0], np.vstack([fixed, init[1][len(fixed) :]])
    solver = problem.solver()
    solver.start_from(*init, data.threads)
    return solver


def _iterate(solver: Solver, max_iter: int, observer: Callback | None, threads: int) -> bool:
    if observer is None:
        return solver.advance(max_iter, threads)
    for n_iter in range(1, max_iter + 1):
        converged = solver.advance(1, threads)
        if converged and len(solver.history()) < n_iter:  # Nothing was left to gain.
            return True
        step = Step(n_iter, solver.objective(), solver.coefficients, solver.basis)
        if observer(step) or converged:
            break
    return converged


@contextmanager
def _progress_bar(shown: bool, total: int, callback: Callback | None) -> Iterator[Callback | None]:
    if not shown:
        yield callback
        return
    from tqdm.auto import tqdm

    with tqdm(total=total, desc="fitting") as bar:

        def observer(step: Step) -> bool | None:
            bar.set_postfix(objective=step.objective, refresh=False)
            bar.update()
            return callback(step) if callback else None

        yield observer
