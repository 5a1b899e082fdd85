"""What the estimators of this package share: input, starts and the record of a fit."""

from typing import Any

import numpy as np
from sklearn.utils import Tags

from pynmf._core import margin
from pynmf._core.nmf import Dataset, gram_of_rows, survey
from pynmf._docstrings import paste
from pynmf._input import native, unmasked
from pynmf._runtime import thread_count
from pynmf.engine import checks
from pynmf.engine.fitting import Fit, in_type_of
from pynmf.factorization._arguments import as_matrix
from pynmf.factorization._base import BaseFactorization
from pynmf.factorization._record import loop_of

MAX_WEIGHT = 1e6

FITTING_DOC = """solver : {"cd"}
        These models have no multiplicative updates.
    init : {None, "random"}, default None
        None starts from a fit without penalties, which needs no seed.
    max_iter : int, default 500
    tol : float
        Stop when recent iterations each lower the objective by less than this share of it.
        0 runs all `max_iter` iterations.
    n_init : int, default 1
        How many starts to try. The lowest objective wins.
    random_state : int, RandomState or None
        For the random start, and for default starts after the first.
    callback : callable, optional
        Called after each iteration with a `pynmf.engine.fitting.Step`. Return True to stop.
    verbose : bool, default False
        Show a progress bar.
    n_threads : int, optional
        The most threads that the core uses. The result does not depend on it.

    Attributes
    ----------
    components_ : ndarray of shape (n_components, n_features)
        The basis images, each of unit length.
    n_components_, n_iter_ : int
    converged_ : bool
    reconstruction_err_ : float
        ``|X - VH|`` for the best codes V, without penalties.
    objective_history_ : ndarray of shape (n_iter_,)
        In the units of X squared. It never rises.
    image_shape_ : tuple or None
        (height, width), if X holds images."""


class WholeImageFactorization(BaseFactorization):
    """A factorisation whose basis images are each brought to unit length before the next."""

    image_shape: tuple[int, int] | None = None
    image_shape_: tuple[int, int] | None

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        paste(cls, fitting=FITTING_DOC)

    def _signed(self) -> bool:
        """Whether the basis, and so the data, may be negative."""
        return False

    def _checked(self, X: Any, reset: bool = False) -> Dataset:
        if isinstance(X, list | tuple):
            X = unmasked("X", X)
        shape = getattr(X, "shape", ())
        if not reset:
            self._basis()
            if shape == self.image_shape_ and shape[1] != self.n_features_in_:
                raise ValueError(
                    f"X is one image of shape {shape}; pass a stack, such as image[None]"
                )
        if len(shape) == 4:
            raise ValueError(
                f"X has shape {shape}; make colour images grey, as X.mean(axis=-1) does"
            )
        matrix = as_matrix(self, X, reset=reset)
        if not isinstance(matrix, np.ndarray):
            raise TypeError(f"X must be dense and in memory, not sparse or lazy; got {type(X)}")
        if reset and self.image_shape is not None:
            self.image_shape_ = _stated_shape(self.image_shape, self.image_shape_, matrix.shape[1])
        return self._dataset(native("X", matrix))

    def _dataset(self, rows: np.ndarray) -> Dataset:
        threads = thread_count(self.n_threads)
        if self._signed() and rows.dtype != np.uint8:
            return Dataset.trusting(rows, survey(np.abs(rows), threads), threads)
        return Dataset(rows, threads)

    def _factorize(self, data: Dataset, rank: Any, tol: Any, **terms: Any) -> np.ndarray:
        """Fit the basis under these terms of the core's solver, and return the best codes."""
        rank = checks.whole("n_components", rank, 1, checks.MAX_RANK)
        checks.choice("solver", self.solver, ("cd",))
        random = checks.choice("init", self.init, (None, "random")) == "random"
        loop, threads, (rows, columns) = loop_of(self, random), data.threads, data.shape
        terms |= {"signed_basis": self._signed(), "rank": rank, "tol": checks.number("tol", tol)}

        def started(attempt: int) -> _InDataUnits:
            solver = _InDataUnits(data.values, **terms, threads=threads)
            if random and (rng := loop.rng):  # The solver sets the scale.
                solver.start_from(rng.rand(rows, rank), rng.rand(rank, columns), threads)
            else:
                solver.start(loop.seed(attempt), threads)
            return solver

        basis, history, converged = loop.run(
            started, lambda s, done: (s.basis().astype(data.dtype), s.history(), done), threads
        )
        codes = best_codes(data, basis)
        return self._keep(Fit(codes, basis, history, converged, data.error(codes, basis)))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.positive_only = not self._signed()
        tags.input_tags.sparse = False
        return tags


class _InDataUnits(margin.Solver):
    """The core's solver, with its objective in the units of X squared."""

    def __init__(self, x: np.ndarray, **terms: Any):
        super().__init__(x, **terms)
        self._unit = len(x) * self.spread() * self.spread()

    def objective(self) -> float:
        return (value := super().objective()) and value * self._unit

    def history(self) -> np.ndarray:
        return np.array([value and value * self._unit for value in super().history().tolist()])


def best_codes(data: Dataset, basis: np.ndarray) -> np.ndarray:
    """Exact nonnegative least squares, for basis images of unit length and either sign."""
    gram = gram_of_rows(basis, data.threads)
    codes = margin.nonnegative_codes(gram, data.project(basis), data.threads)
    return in_type_of(data, codes / data.scale)


def _stated_shape(stated: Any, seen: tuple[int, int] | None, pixels: int) -> tuple[int, int]:
    if np.shape(stated) != (2,):
        raise ValueError(f"image_shape must be (height, width) or None; got {stated!r}")
    height, width = (checks.whole("each side of image_shape", side, 1) for side in stated)
    if height * width != pixels or seen not in (None, (height, width)):
        holds = f"rows of {pixels} pixels" if seen is None else f"images of shape {seen}"
        raise ValueError(f"image_shape is {(height, width)}, but X holds {holds}")
    return height, width
