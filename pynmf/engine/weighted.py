"""Problems with a beta loss, or with a weight for each entry."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from pynmf._core import nmf as core
from pynmf._core import weighted
from pynmf.engine.data import UNLIMITED, Data
from pynmf.engine.problem import Problem, Solver
from pynmf.engine.starts import Factors
from pynmf.engine.weighted_start import like, plain_start, with_gaps_predicted

BETAS = {"frobenius": 2.0, "kullback-leibler": 1.0, "itakura-saito": 0.0}
NOT_IN_MEMORY = (
    "masks, weights and beta losses need X in memory or in a np.memmap, because they read it "
    "by rows and by columns; load it with np.asarray"
)


def beta_of(loss: Any) -> float:
    """The beta that a `beta_loss` stands for."""
    if isinstance(loss, str) and loss in BETAS:
        return BETAS[loss]
    if not isinstance(loss, Real) or not -10 <= float(loss) <= 10:
        raise ValueError(
            f"beta_loss must be one of {', '.join(map(repr, BETAS))}, or a number from -10 to 10; "
            f"got {loss!r}"
        )
    return float(loss)


@dataclass
class Hidden:
    """Weights that are 0 at the stored entries of a CSR or CSC matrix, and 1 elsewhere."""

    matrix: Any


def _entries(matrix: Any) -> Any:
    if isinstance(matrix, np.ndarray):
        return matrix
    return matrix.shape, matrix.format == "csr", matrix.indptr, matrix.indices, matrix.data


class WeightedProblem(Problem):
    """``2 sum(weights * divergence(X | WH))`` plus the penalty of `options`.

    The weights are the product of arrays of the shape of X, canonical sparse matrices and
    `Hidden`. The starts see `data` without them, so it holds typical values where they are 0.
    """

    def __init__(self, data: Data, options: core.Options, beta: float, weights: Sequence[Any] = ()):
        if not hasattr(data, "array"):
            raise ValueError(NOT_IN_MEMORY)
        super().__init__(data, options)
        self.beta, self.weights = beta, weights
        self.observations = weighted.Observations(
            _entries(data.array),
            [_entries(factor) for factor in weights if not isinstance(factor, Hidden)],
            beta,
            getattr(data, "budget", UNLIMITED),
            [_entries(factor.matrix) for factor in weights if isinstance(factor, Hidden)],
        )

    def is_solved_by_sums(self) -> bool:
        """Whether the loss is least at the product of the rows' and the columns' sums."""
        return self.options.rank == 1 and self.beta == 1 and not self.weights

    def solver(self) -> Solver:
        return _Solver(self)

    def encode(self, basis: np.ndarray) -> np.ndarray:
        coefficients = self.observations.encode(basis, self.options.penalty, self.data.threads)
        return coefficients.astype(self.data.dtype, copy=False)

    def error(self, coefficients: np.ndarray, basis: np.ndarray) -> float:
        return self.observations.error(coefficients, basis, self.data.threads)


class _Solver(weighted.Solver):
    """The core's solver, with a default start that comes from the plain squared loss."""

    def __init__(self, problem: WeightedProblem):
        super().__init__(problem.observations, problem.options, problem.data.threads)
        self.problem = problem

    def start(self, seed: int, threads: int, /) -> None:
        problem, data, rank = self.problem, self.problem.data, self.problem.options.rank
        if problem.is_solved_by_sums():  # From anywhere, the first step of `start_near` finds them.
            W, H = (np.full(size, data.scale**-0.5) for size in data.shape)
            return self.start_near(W[:, None], H[None], threads)
        for weights in problem.weights:
            data = with_gaps_predicted(data, weights, rank, seed)
        factors = _sampled_start(problem, seed) or plain_start(data, rank, problem.beta, seed)
        self.start_near(*factors, threads)

    def basis(self) -> np.ndarray:
        basis, dtype = super().basis(), self.problem.data.dtype
        if basis.max() > np.finfo(dtype).max:
            raise ValueError(
                f"the components overflowed {dtype}, because a penalty on W alone moves all scale "
                "to them; lower alpha_W, or raise alpha_H"
            )
        return basis


def _sampled_start(problem: WeightedProblem, seed: int) -> Factors | None:
    """One factor, fitted to a sample of a long matrix. The other is empty."""
    data: Any = problem.data
    rank, length, tall = problem.options.rank, max(data.shape), data.shape[0] > data.shape[1]
    stride = int(length * data.density // max(1000, 20 * rank, length // 16))
    if stride < 3 or problem.weights or problem.options.method != core.Method.cd:
        return None
    chosen = np.arange(0, length - stride + 1, stride)
    chosen += np.random.default_rng(seed).integers(stride, size=len(chosen))
    sample = like(data, data.array[chosen] if tall else data.array[:, chosen])
    solver = WeightedProblem(sample, core.Options(rank, tol=1e-2), problem.beta).solver()
    solver.start(seed, data.threads)
    solver.advance(20, data.threads)
    none = np.empty((0, 0))
    return (none, solver.basis()) if tall else (solver.coefficients(), none)
