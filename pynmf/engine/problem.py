"""A problem is data, a loss and penalties. This one has the squared loss."""

from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike

from pynmf._core import nmf as core
from pynmf.engine.data import Data


class Solver(Protocol):
    """What the fitting loop asks of a solver in the core."""

    def start(self, seed: int, threads: int, /) -> None: ...
    def start_from(self, coefficients: ArrayLike, basis: ArrayLike, threads: int, /) -> None: ...
    def advance(self, iterations: int, threads: int, /) -> bool: ...
    def coefficients(self) -> np.ndarray: ...
    def basis(self) -> np.ndarray: ...
    def history(self) -> np.ndarray: ...
    def objective(self) -> float: ...


class Problem:
    """``|X - WH|^2`` plus the penalty of `options`. Other losses override these methods."""

    def __init__(self, data: Data, options: core.Options):
        self.data = data
        self.options = options

    def solver(self) -> Solver:
        """A solver that has no start yet."""
        transpose = core.prefers_transpose(self.data.shape[0], self.data.shape[1], self.options)
        return core.Solver(self.data.source(transpose), self.options)

    def encode(self, basis: np.ndarray) -> np.ndarray:
        """The best coefficients for a basis, in the type of the data's factors."""
        data, options, basis = self.data, self.options, np.ascontiguousarray(basis)
        directions = core.Directions(basis, data.threads, False)
        out = np.empty((data.shape[0], len(basis)), data.dtype)
        invariant = options.method != core.Method.published
        cross = data.project(unit if len(unit := directions.unit) else basis)
        directions.solve(cross, data.scale, options.penalty, invariant, out, data.threads)
        return out

    def error(self, coefficients: np.ndarray, basis: np.ndarray) -> float:
        """The root of the loss, without penalties."""
        return self.data.residual_norm(coefficients, basis)
