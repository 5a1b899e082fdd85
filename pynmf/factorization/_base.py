"""What the estimators share. Each supplies its penalty, and documents its own parameters."""

import math
import warnings
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags, check_array

from pynmf._core import nmf as core
from pynmf._docstrings import paste
from pynmf._input import checked_factor, intact, is_foreign, refuse_masked, to_host
from pynmf._runtime import thread_count
from pynmf.engine import checks, fitting, labels
from pynmf.engine.datasets import dataset
from pynmf.engine.loop import Callback
from pynmf.engine.parameters import beta_of, method_of
from pynmf.factorization._arguments import as_entries, given_start, in_order_of, returned_for
from pynmf.factorization._record import all_or_nothing, loop_of, record

INITS = (None, "random", "nndsvd", "nndsvda", "nndsvdar", "custom")
TOL = core.Options(1).tol

LOSS_DOC = """sparsity : float, default 0
        An L1 penalty on the coefficients, which has no units. A row uses a component only if that
        explains more than this share of the row's length, beyond the others. Try 0.01 to 0.2.
    beta_loss : {"frobenius", "kullback-leibler", "itakura-saito"} or float
        The squared error (the default), or twice another beta-divergence: the names stand for
        2, 1 and 0. Both solvers take any. For 0 and below, X must have no zeros.
    nan_policy : {"raise", "omit"}, default "raise"
        "omit" leaves NaN entries out of the loss.
    gap_prior : float, default 1
        How strongly left-out entries are drawn to typical values, to fill them sanely; 0 is none.
        The weight follows what the fit leaves unexplained, and vanishes on exact data."""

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
    max_iter : int, default 500
    tol : float, default 0.0001
        Stop when recent iterations each lower the objective by less than this share of it, or of
        what the weakest component explains. 0.01 gives a quick, rough fit.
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
    gap_prior_ : dict
        Only after a fit with gaps: the prior that `transform` puts on the gaps of new rows.
    image_shape_ : tuple or None
        (height, width), if X was a stack of images."""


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
    callback: Callback | None
    verbose: bool | int
    n_threads: int | None
    max_memory: float | None
    sparsity: float = 0.0
    beta_loss: str | float = "frobenius"
    nan_policy: str = "raise"
    gap_prior: float = 1.0
    components_: Any
    _takes_products = True

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        paste(cls, shared=SHARED_DOC, loss=LOSS_DOC)
        if method := vars(cls).get("fit_transform"):
            paste(method, entries=ENTRIES_DOC)

    def _penalty(self, data: core.Dataset, **structure: Any) -> core.Penalty:
        """The penalty on this data. `structure` holds the estimator's own arguments of `fit`."""
        raise NotImplementedError

    def _method(self) -> core.Method:
        return method_of(self.solver)

    def _keeps_zeros(self) -> bool:
        """Whether the zeros of the start stay zero."""
        return False

    def _sparsity(self) -> float:
        return checks.number("sparsity", self.sparsity, 0, 1e6)

    def _problem(
        self,
        matrix: Any,
        rank: int,
        fixed: int,
        masks: Sequence[Any] = (),
        weights: Any = None,
        **structure: Any,
    ) -> tuple[core.Dataset, core.Options]:
        method, tol = self._method(), checks.number("tol", self.tol)
        threads, beta = thread_count(self.n_threads), beta_of(self.beta_loss)
        omit = checks.choice("nan_policy", self.nan_policy, ("raise", "omit")) == "omit"
        data = dataset(matrix, threads, self.max_memory, beta, masks, weights, omit)
        penalty, prior = (
            self._penalty(data, **structure),
            checks.number("gap_prior", self.gap_prior, 0, 1e6),
        )
        return data, core.Options(rank, penalty, method, tol, fixed, self._keeps_zeros(), prior)

    def _fit(self, X: Any, W: Any, H: Any, **structure: Any) -> np.ndarray:
        init = checks.choice("init", self.init, INITS)
        loop = loop_of(self, random=init not in (None, "custom"))
        if init != "custom" and (W is not None or H is not None):
            warnings.warn(
                "When init!='custom', provided W or H are ignored. Set init='custom' to use them.",
                RuntimeWarning,
                stacklevel=3,
            )
        with all_or_nothing(self):
            matrix = as_entries(self, X, True, structure)
            rows, columns = matrix.shape
            fixed = in_order_of(X, "fixed_components", self.fixed_components)
            if fixed is not None:
                fixed = checked_factor("fixed_components", fixed, (None, columns))
            rank = self._rank(columns, to_host(H) if init == "custom" else None, fixed)
            if init == "custom":
                init, loop = given_start(X, W, H, (rows, rank, columns)), loop._replace(n_init=1)
                for name, factor in zip("WH", init, strict=True):
                    if not factor.any():
                        raise ValueError(f"Array passed to NMF (input {name}) is full of zeros.")
            problem = self._problem(matrix, rank, 0 if fixed is None else len(fixed), **structure)
            coefficients = self._keep(fitting.fit(*problem, loop, init, fixed))
            self.components_ = returned_for(X, self.components_)
            return returned_for(X, coefficients)

    def _keep(self, fit: fitting.Fit) -> np.ndarray:
        """Set the fitted attributes, and return the coefficients."""
        self.components_, self.n_components_ = fit.basis, len(fit.basis)
        self.__dict__.pop("gap_prior_", None)
        if fit.gap_prior:
            self.gap_prior_ = fit.gap_prior
        record(self, fit.history, fit.converged, fit.error, 3, self._faults(fit))
        return fit.coefficients

    def _faults(self, fit: fitting.Fit) -> list[str]:
        """What is degenerate about a fit."""
        if not (unused := len(fit.basis) - np.count_nonzero(fit.basis.any(axis=1))):
            return []
        return [
            f"{unused} of the {len(fit.basis)} components are unused, and are zero. "
            "Lower n_components, or weaken any penalty."
        ]

    def _rank(self, columns: int, start: Any, fixed: np.ndarray | None) -> int:
        rank = self.n_components
        if rank is None or (isinstance(rank, str) and rank == "auto"):
            given = fixed if start is None else start
            rank = columns if given is None or rank is None else len(given)
        return checks.whole(
            "n_components", rank, 1 if fixed is None else max(1, len(fixed)), checks.MAX_RANK
        )

    def _transform(self, X: Any, **structure: Any) -> np.ndarray:
        basis = to_host(self._basis())
        matrix = as_entries(self, X, False, structure)
        if type(basis) is not np.ndarray or not hasattr(self, "n_components_"):  # Set by hand.
            basis = in_order_of(X, "components_", basis)
            basis = checked_factor("components_", basis, (None, matrix.shape[1]))
        data, options = self._problem(matrix, len(basis), 0, **structure)
        prior = getattr(self, "gap_prior_", None)
        return returned_for(X, fitting.encode(data, basis, options, prior))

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
        basis, given = np.asarray(to_host(self._basis())), X
        X = to_host(X)
        if type(X) is not np.ndarray:
            refuse_masked(intact("X", X), "X")
            X = labels.matched("X", X, [labels.Axis(self._component_names())])
        plain = type(X) is np.ndarray and X.ndim == 2 and X.dtype.kind == "f"
        plain = plain and math.isfinite(np.vdot(X, X))
        coefficients = X if plain else check_array(X, accept_sparse=True)
        if coefficients.shape[1] != len(basis):
            raise ValueError(
                f"X must have {len(basis)} columns, one a component; got {coefficients.shape[1]}"
            )
        if is_foreign(given):
            kind = np.result_type(coefficients, basis)
            coefficients, basis = (returned_for(given, np.array(a, kind)) for a in (X, basis))
        # NumPy's matmul is several times slower than this for an outer product.
        return coefficients * basis if plain and basis.shape[0] == 1 else coefficients @ basis

    def _component_names(self) -> Any:
        axes = labels.axes_of(self.components_)
        return axes[0].labels if axes else self.get_feature_names_out()

    @property
    def _n_features_out(self) -> int:
        return self.components_.shape[0] if is_foreign(self.components_) else len(self.components_)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.positive_only = tags.input_tags.three_d_array = True
        tags.input_tags.sparse = True
        tags.input_tags.allow_nan = self.nan_policy == "omit"
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
