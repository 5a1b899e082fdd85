"""What the estimators share. Each supplies its penalty, and documents its own parameters."""

import math
import warnings
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.utils import Tags, check_array, check_random_state

from pynmf._core import nmf as core
from pynmf._docstrings import paste
from pynmf._runtime import thread_count
from pynmf.engine import checks, fitting, labels
from pynmf.engine.data import Data
from pynmf.engine.problem import Problem
from pynmf.engine.starts import Factors
from pynmf.engine.weighted import WeightedProblem, beta_of
from pynmf.factorization import _missing
from pynmf.factorization._input import as_data, as_matrix

INITS = (None, "random", "nndsvd", "nndsvda", "nndsvdar", "custom")
TOL = core.Options(1).tol

LOSS_DOC = """beta_loss : {"frobenius", "kullback-leibler", "itakura-saito"} or float
        The squared error (the default), or twice another beta-divergence: the names stand for
        2, 1 and 0. Both solvers take any. For 0 and below, X must have no zeros.
    nan_policy : {"raise", "omit"}, default "raise"
        "omit" leaves NaN entries out of the loss."""

ENTRIES_DOC = """mask : boolean array or sparse matrix, optional
            True where an entry is left out, as in `numpy.ma`. It is broadcast to X, and adds to
            the mask of a masked array.
        weights : array or sparse matrix, optional
            Multiplies each entry's loss. It is broadcast to X, so shape (n_samples, 1) weighs
            rows. With sparse weights only their stored entries count."""

SHARED_DOC = """solver : {"cd", "mu"}, default "cd"
        Accelerated coordinate descent, or modified multiplicative updates.
    init : {None, "random", "nndsvd", "nndsvda", "nndsvdar", "custom"}, default None
        None starts from the most distinct rows. "custom" takes ``W`` and ``H`` from `fit`.
    max_iter : int, default 200
    tol : float, default 0.001
        Stop when recent iterations each lower the objective by less than this share of it.
        0 runs all `max_iter` iterations.
    n_init : int, default 1
        How many starts to try. The lowest objective wins.
    random_state : int, RandomState or None
        For the random starts, and for default starts after the first.
    fixed_components : array of shape (n_fixed, n_features), optional
        The first components, which are kept as they are. They count towards `n_components`.
    callback : callable, optional
        Called after each iteration with a `pynmf.engine.fitting.Step`. Return True to stop.
    verbose : bool, default False
        Show a progress bar.
    n_threads : int, optional
        The most threads to use. The result does not depend on it.
    max_memory : int, optional
        Bytes for copies of X; by default half the machine's memory. Larger data is read again
        in each iteration, with the same result.

    Attributes
    ----------
    components_ : ndarray of shape (n_components, n_features)
    n_components_, n_iter_ : int
    converged_ : bool
    reconstruction_err_ : float
        The root of the loss, without penalties: ``|X - WH|`` by default.
    objective_history_ : ndarray of shape (n_iter_,)
    image_shape_ : tuple or None
        (height, width), if X was a stack of images."""


def given_factor(name: str, value: Any, shape: tuple[int | None, int | None]) -> np.ndarray:
    """A caller's W or H. Errors begin with scikit-learn's words, which callers match."""
    whom = f"passed to NMF (input {name})"
    try:
        return checks.factor(name, value, shape)
    except ValueError as error:
        array = np.asarray(value)
        if array.ndim != 2 or array.dtype.kind not in "uif":
            raise
        for axis, wanted, got in zip(("first", "second"), shape, array.shape, strict=True):
            if wanted not in (None, got):
                raise ValueError(f"Array with wrong {axis} dimension {whom}: {error}") from None
        if (array < 0).any():
            raise ValueError(f"Negative values in data {whom}: {error}") from None
        raise


def in_order_of(X: Any, name: str, basis: Any) -> Any:
    """A caller's components, with their columns in the order of X's if both have labels."""
    return labels.matched(name, basis, labels.axes_of(X)[1:])


def given_start(X: Any, W: Any, H: Any, sizes: tuple[int, int, int]) -> Factors:
    """A caller's W and H, for these counts of rows, components and columns."""
    rows, components = ([*labels.axes_of(each), labels.Axis()][0] for each in (X, H))
    H = given_factor("H", in_order_of(X, "H", H), sizes[1:])
    return given_factor("W", labels.matched("W", W, [rows, components]), sizes[:2]), H


class BaseFactorization(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """X ~ WH, with W the transformed data and H in ``components_``."""

    n_components: int | str | None
    solver: str
    init: str | None
    max_iter: int
    tol: float
    n_init: int
    random_state: Any
    fixed_components: Any
    callback: fitting.Callback | None
    verbose: bool | int
    n_threads: int | None
    max_memory: float | None
    beta_loss: str | float = "frobenius"
    nan_policy: str = "raise"

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        paste(cls, shared=SHARED_DOC, loss=LOSS_DOC)
        if method := vars(cls).get("fit_transform"):
            paste(method, entries=ENTRIES_DOC)

    def _penalty(self, data: Data, **structure: Any) -> core.Penalty:
        """The penalty on this data. `structure` holds the estimator's own arguments of `fit`."""
        raise NotImplementedError

    def _method(self) -> core.Method:
        return getattr(core.Method, checks.choice("solver", self.solver, ("cd", "mu")))

    def _matrix(self, X: Any, reset: bool, structure: dict[str, Any]) -> Any:
        """X as a matrix. Its own mask, `mask` and `weights` are left, checked, in `structure`."""
        mask, weights = structure.pop("mask", None), structure.pop("weights", None)
        if type(X) is np.ndarray and mask is None and weights is None:
            return as_matrix(self, X, reset)
        if axes := labels.axes_of(X):
            mask = labels.matched("mask", mask, axes)
            weights = labels.matched("weights", weights, axes)
            for name, count in (("graph", 2), ("times", 1)):
                if name in structure:
                    structure[name] = labels.matched(name, structure[name], axes[:1] * count)
        X, own = _missing.split_masked(X)
        matrix = as_matrix(self, X, reset)
        shapes = matrix.shape, getattr(self, "image_shape_", None)
        masks = [_missing.as_mask(m, *shapes) for m in (own, mask) if m is not None]
        if masks:
            structure["masks"] = masks
        if weights is not None:
            structure["weights"] = _missing.as_weights(weights, *shapes)
        return matrix

    def _problem(
        self,
        matrix: Any,
        rank: int,
        fixed: int,
        masks: Sequence[Any] = (),
        weights: Any = None,
        **structure: Any,
    ) -> Problem:
        method, tol = self._method(), checks.number("tol", self.tol)
        threads, beta = thread_count(self.n_threads), beta_of(self.beta_loss)
        omit = checks.choice("nan_policy", self.nan_policy, ("raise", "omit")) == "omit"
        weighted = masks or omit or weights is not None
        if weighted or beta != 2:
            matrix = _missing.supported(matrix, method)
        if weighted:
            data, factors = _missing.observe(matrix, masks, weights, omit, threads, self.max_memory)
        else:
            data, factors = as_data(matrix, threads, self.max_memory), []
        options = core.Options(rank, self._penalty(data, **structure), method, tol, fixed)
        if beta == 2 and not factors:
            return Problem(data, options)
        return WeightedProblem(data, options, beta, factors)

    def _fit(self, X: Any, W: Any, H: Any, **structure: Any) -> np.ndarray:
        init = checks.choice("init", self.init, INITS)
        max_iter, n_init = self._limits()
        if init != "custom" and (W is not None or H is not None):
            warnings.warn(
                "When init!='custom', provided W or H are ignored. Set init='custom' to use them.",
                RuntimeWarning,
                stacklevel=3,
            )
        with fitting.all_or_nothing(self):
            matrix = self._matrix(X, True, structure)
            rows, columns = matrix.shape
            fixed = in_order_of(X, "fixed_components", self.fixed_components)
            if fixed is not None:
                fixed = checks.factor("fixed_components", fixed, (None, columns))
            rank = self._rank(columns, H if init == "custom" else None, fixed)
            if init == "custom":
                init, n_init = given_start(X, W, H, (rows, rank, columns)), 1
                for name, factor in zip("WH", init, strict=True):
                    if not factor.any():
                        raise ValueError(f"Array passed to NMF (input {name}) is full of zeros.")
            problem = self._problem(matrix, rank, 0 if fixed is None else len(fixed), **structure)
            return self._solve(problem, max_iter, n_init, init, fixed)

    def _limits(self) -> tuple[int, int]:
        """`max_iter` and `n_init`. They and the callback are checked before the data is read."""
        checks.callback(self.callback)
        return checks.whole("max_iter", self.max_iter, 1), checks.whole("n_init", self.n_init, 1)

    def _solve(
        self,
        problem: Problem,
        max_iter: int,
        n_init: int,
        init: str | Factors | None = None,
        fixed: np.ndarray | None = None,
    ) -> np.ndarray:
        """Run the fitting loop, set the fitted attributes, and return the coefficients."""
        seeded = isinstance(init, str) or n_init > 1
        fit = fitting.fit(
            problem,
            max_iter,
            init=init,
            n_init=n_init,
            rng=check_random_state(self.random_state) if seeded else None,
            fixed=fixed,
            callback=self.callback,
            progress=bool(self.verbose),
        )
        if fit.error is None:
            fit.error = problem.error(fit.coefficients, fit.basis)
        self.reconstruction_err_ = fit.error
        self.components_, self.n_components_ = fit.basis, len(fit.basis)
        self.objective_history_, self.n_iter_ = fit.history, len(fit.history)
        self.converged_ = fit.converged
        if not fit.converged and self.n_iter_ == max_iter and problem.options.tol > 0:
            warnings.warn(
                f"Maximum number of iterations {max_iter} reached. "
                "Increase it to improve convergence.",
                ConvergenceWarning,
                stacklevel=4,
            )
        return fit.coefficients

    def _rank(self, columns: int, start: Any, fixed: np.ndarray | None) -> int:
        rank = self.n_components
        if rank is None or (isinstance(rank, str) and rank == "auto"):
            given = fixed if start is None else start
            rank = columns if given is None or rank is None else len(given)
        return checks.whole(
            "n_components", rank, 1 if fixed is None else max(1, len(fixed)), checks.MAX_RANK
        )

    def _transform(self, X: Any, **structure: Any) -> np.ndarray:
        basis = self._basis()
        matrix = self._matrix(X, False, structure)
        if type(basis) is not np.ndarray or not hasattr(self, "n_components_"):  # Set by hand.
            basis = in_order_of(X, "components_", basis)
            basis = checks.factor("components_", basis, (None, matrix.shape[1]))
        return self._problem(matrix, len(basis), 0, **structure).encode(basis)

    def _basis(self) -> np.ndarray:
        if not hasattr(self, "components_"):
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet; call fit first.")
        return self.components_

    def fit(self, X: Any, y: Any = None, **params: Any) -> Self:
        """Learn the components. Takes the arguments of `fit_transform`."""
        self._fit(X, params.pop("W", None), params.pop("H", None), **params)
        return self

    def inverse_transform(self, X: Any) -> np.ndarray:
        """The data that coefficients X, of shape (n_samples, n_components), stand for."""
        basis = np.asarray(self._basis())
        if type(X) is not np.ndarray:
            checks.refuse_masked(checks.intact("X", X), "X")
            X = labels.matched("X", X, [labels.Axis(self._component_names())])
        plain = type(X) is np.ndarray and X.ndim == 2 and X.dtype.kind == "f"
        plain = plain and math.isfinite(np.vdot(X, X))
        coefficients = X if plain else check_array(X, accept_sparse=True)
        if coefficients.shape[1] != len(basis):
            raise ValueError(
                f"X must have {len(basis)} columns, one a component; got {coefficients.shape[1]}"
            )
        # NumPy's matmul is several times slower than this for an outer product.
        return coefficients * basis if plain and len(basis) == 1 else coefficients @ basis

    def _component_names(self) -> Any:
        axes = labels.axes_of(self.components_)
        return axes[0].labels if axes else self.get_feature_names_out()

    @property
    def _n_features_out(self) -> int:
        return len(self.components_)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.positive_only = tags.input_tags.three_d_array = True
        tags.input_tags.sparse = True
        tags.input_tags.allow_nan = self.nan_policy == "omit"
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
