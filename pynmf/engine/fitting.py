"""A fit of X ~ WH: its start, the loop and the last solve."""

import math
from typing import Any, NamedTuple

import numpy as np

from pynmf._core.nmf import Dataset, FactorSolver, Options
from pynmf.engine import starts
from pynmf.engine.loop import Loop
from pynmf.engine.loop import Step as Step

_LARGEST = {char: float(np.finfo(char).max) for char in "fd"}
# Each attempt holds some ten copies of its factors. Larger ones keep all threads busy themselves.
_SIDE_BY_SIDE_ENTRIES = 2**20


class Fit(NamedTuple):
    """The factors, the objective after each iteration, and the root of the loss."""

    coefficients: np.ndarray
    basis: np.ndarray
    history: np.ndarray
    converged: bool
    error: float
    gap_prior: dict[str, Any] | None = None


def fit(
    data: Dataset,
    options: Options,
    loop: Loop,
    init: str | starts.Factors | None = None,
    fixed: np.ndarray | None = None,
) -> Fit:
    """`init` is None for the default start, one of scikit-learn's names, or a pair (W, H).

    `fixed` holds the components that stay as they are.
    """
    if init is None and fixed is None and loop.n_init == 1 and not (loop.callback or loop.progress):
        W, H, history, converged, error, prior = data.factorize(options, loop.max_iter)
        return Fit(in_type_of(data, W), in_type_of(data, H), history, converged, error, prior)

    best = _best(data, options, loop, init, fixed)
    W, H = best.coefficients, best.basis
    if fixed is not None:
        W[:, : len(fixed)] *= H[: len(fixed)].max(1) / fixed.max(1).clip(1e-300)
        H[: len(fixed)] = fixed
    if not (options.keep_zeros and isinstance(init, tuple) and not init[0].all()):
        W, H = data.finish(W, H, options, best.gap_prior)
    W, H = in_type_of(data, W), in_type_of(data, H)
    return best._replace(coefficients=W, basis=H, error=data.error(W, H))


def encode(data: Dataset, basis: np.ndarray, options: Options, gap_prior: Any = None) -> np.ndarray:
    """The best coefficients for a basis."""
    return in_type_of(data, data.encode(basis, options, gap_prior))


def in_type_of(data: Dataset, factor: np.ndarray) -> np.ndarray:
    """A factor in the type of the data's factors, which must be able to hold it."""
    if not factor.max() <= _LARGEST[data.dtype.char]:
        raise ValueError(
            f"the factors would overflow {data.dtype}; divide X by a constant. If only W is "
            "penalised, all scale moves to the components: lower alpha_W, or raise alpha_H"
        )
    return factor.astype(data.dtype, copy=False)


def _best(
    data: Dataset,
    options: Options,
    loop: Loop,
    init: str | starts.Factors | None,
    fixed: np.ndarray | None,
) -> Fit:
    """The lowest of the loop's attempts. Those of a modest size run side by side."""
    shared = loop.n_init > 1 and data.plain and hasattr(data.values, "ndim")  # X is in memory.
    data = data.packed(options) if shared else data

    def drawn(attempt: int) -> int | starts.Factors:
        if not isinstance(init, str):
            return init or loop.seed(attempt)
        assert loop.rng is not None
        return starts.named_start(data, options.rank, init, loop.rng)

    def started(start: int | starts.Factors, threads: int) -> FactorSolver:
        solver = data.solver(options)
        if not isinstance(start, tuple):
            solver.start(start, threads)
            if fixed is None:
                return solver
            start = starts.with_fixed(data, options, solver.basis(), fixed)
        elif fixed is not None and isinstance(init, str):
            start = starts.with_fixed(data, options, start[1], fixed)
        elif fixed is not None:
            start = start[0], np.vstack([fixed, start[1][len(fixed) :]])
        solver.start_from(*start, threads)
        return solver

    def read(s: FactorSolver, converged: bool) -> Fit:
        return Fit(s.coefficients(), s.basis(), s.history(), converged, math.nan, s.gap_prior())

    apart = shared and sum(data.shape) * options.rank <= _SIDE_BY_SIDE_ENTRIES
    return loop.run_from(map(drawn, range(loop.n_init)), started, read, data.threads, apart)
