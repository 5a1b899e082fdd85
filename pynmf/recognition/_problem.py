"""The whole-image objective, as a problem for the engine's fitting loop."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pynmf._core import margin
from pynmf._core import nmf as core
from pynmf.engine import starts
from pynmf.engine.data import Data, Dense, native
from pynmf.engine.problem import Problem

_PLAIN_ITERATIONS = 10  # Of NMF, in the default start.
_WINDOW = 5  # Iterations over which progress is averaged.


class Signed(Dense):
    """Finite data of either sign."""

    def __init__(self, array: np.ndarray, threads: int):
        array = native(array)
        super().__init__(array if array.dtype == np.uint8 else np.abs(array), threads)
        self.array = array


class WholeImageProblem(Problem):
    """The squared error plus `terms`, which are the keywords of the core's ``margin.Solver``.

    With `rng`, every start is random.
    """

    data: Dense

    def __init__(
        self,
        data: Dense,
        rank: int,
        tol: float,
        terms: dict[str, Any],
        rng: np.random.RandomState | None,
    ):
        super().__init__(data, core.Options(rank, tol=tol))
        self.terms, self.rng = terms, rng

    def solver(self) -> "Alternation":
        return Alternation(self)

    def encode(self, basis: np.ndarray) -> np.ndarray:
        return best_codes(self.data, basis)

    def starting_factors(self, seed: int) -> starts.Factors:
        """By default, factors that fit well without penalties. Other seeds give others."""
        if self.rng is not None:
            return self._random_start(self.rng)
        if not self.terms.get("signed_basis"):
            plain = super().solver()
            plain.start(seed, self.data.threads)
            plain.advance(_PLAIN_ITERATIONS, self.data.threads)
            return plain.coefficients(), plain.basis()
        if seed or self.options.rank > min(self.data.shape):
            return self._random_start(np.random.RandomState(seed))
        return _shifted_svd(self.data, self.options.rank)

    def _random_start(self, rng: np.random.RandomState) -> starts.Factors:
        """Uniform factors, whose scale the solver sets."""
        (rows, columns), rank = self.data.shape, self.options.rank
        return rng.random_sample((rows, rank)), rng.random_sample((rank, columns))


class Alternation:
    """Takes the core's three block steps in turn. Ctrl-C ends it within or between them."""

    def __init__(self, problem: WholeImageProblem):
        self._problem = problem
        self._steps = margin.Solver(
            problem.data.array, **problem.terms, threads=problem.data.threads
        )
        self._values: list[float] = []  # The objective without units, from the start on.
        spread = self._steps.spread()
        self._unit = problem.data.shape[0] * spread * spread

    def start(self, seed: int, threads: int, /) -> None:
        self.start_from(*self._problem.starting_factors(seed), threads)

    def start_from(self, coefficients: ArrayLike, basis: ArrayLike, threads: int, /) -> None:
        self._steps.start(np.asarray(basis, float), np.asarray(coefficients, float), threads)
        self._values = [self._steps.objective()]

    def advance(self, iterations: int, threads: int, /) -> bool:
        steps, values, tol = self._steps, self._values, self._problem.options.tol
        for _ in range(iterations):
            steps.update_basis(threads)
            steps.update_codes(threads)
            steps.update_margin(threads)
            values.append(steps.objective())
            if tol and len(values) > _WINDOW:
                # The constant ends a fit that is exact: the data's variance is 1 in these units.
                gain = (values[-1 - _WINDOW] - values[-1]) / _WINDOW
                if gain <= tol * (values[-1] + 1e-4):
                    return True
        return False

    def coefficients(self) -> np.ndarray:
        return self._steps.codes()

    def basis(self) -> np.ndarray:
        return self._steps.basis()

    def history(self) -> np.ndarray:
        return np.array([value and value * self._unit for value in self._values[1:]])

    def objective(self) -> float:
        return self._values[-1] and self._values[-1] * self._unit


def best_codes(data: Data, basis: np.ndarray) -> np.ndarray:
    """Exact nonnegative least squares, for basis images of unit length and either sign."""
    gram = core.gram_of_rows(basis, data.threads)
    codes = margin.nonnegative_codes(gram, data.project(basis), data.threads)
    codes /= data.scale
    return codes.astype(data.dtype, copy=False)


def _shifted_svd(data: Data, rank: int) -> starts.Factors:
    """Nonnegative codes that span what the leading singular vectors span, or nearly.

    Adding enough of one positive vector to each of the others makes them nonnegative. If the span
    holds such a vector, as it usually does for nonnegative data, no factorisation fits better.
    """
    left, right = starts.leading_singular_pairs(data, rank, np.random.RandomState(0))
    lengths = np.linalg.norm(left, axis=1, keepdims=True)
    directions = left / np.where(lengths > 0, lengths, 1)
    directions[(directions**3).sum(axis=1) < 0] *= -1  # The short tail needs the smaller shift.
    shares = directions.sum(axis=1)
    positive, replaced = shares @ directions, np.abs(shares).argmax()
    if positive.min() <= 1e-3 * positive.max():
        positive, replaced = np.ones(data.shape[0]), rank - 1
    codes = directions - (directions / positive).min(axis=1, keepdims=True) * positive
    codes[replaced] = positive / np.linalg.norm(positive)
    return codes.T, np.linalg.pinv(codes @ codes.T, 1e-12, hermitian=True) @ (
        codes @ left.T
    ) @ right
