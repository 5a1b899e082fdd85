"""`MiniBatchNMF`."""

import warnings
from collections.abc import Iterator
from copy import copy
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.utils import check_random_state

from pynmf._core import nmf as core
from pynmf._input import checked_factor
from pynmf.engine import checks, fitting
from pynmf.engine.loop import Loop
from pynmf.engine.parameters import beta_of
from pynmf.factorization._arguments import as_entries, in_order_of
from pynmf.factorization._base import INITS, BaseFactorization
from pynmf.factorization._record import all_or_nothing, record
from pynmf.factorization.nmf import NMF
from pynmf.streaming import _batches, _online
from pynmf.streaming._stopping import Plateau

_START_ITERATIONS, _START_TOL = 30, 2e-3


class MiniBatchNMF(BaseFactorization):
    """NMF that learns from one batch of rows at a time, with scikit-learn's parameters.

    It has the objective of `NMF`. Between batches it keeps two sums, whose size does not depend
    on the number of rows. Use `partial_fit` on a stream; for a matrix at hand, `NMF` is better.

    Parameters
    ----------
    n_components : int, "auto" or None, default "auto"
    init : {None, "random", "nndsvd", "nndsvda", "nndsvdar", "custom"}, default None
        As in `NMF`. Any but "custom" begins a short fit, on a sample of the first X.
    batch_size : int, default 1024
        The rows in each step of `fit`.
    beta_loss : {"frobenius", "kullback-leibler", "itakura-saito"} or float, default "frobenius"
    tol : float, default 1e-4
        `fit` stops when a step changes the components by less than this share of them.
    max_no_improvement : int or None, default 10
        `fit` also stops after this many steps in a row that leave the smoothed loss no better.
    max_iter : int, default 200
        The most passes over X.
    alpha_W, alpha_H, l1_ratio
        As in `NMF`.
    forget_factor : float, default 0.7
        The weight that old rows keep after a pass of `fit`, or after a call of `partial_fit`.
    fresh_restarts : bool, default False
        Solve for each batch's coefficients in full. Under the squared loss they always are.
    fresh_restarts_max_iter, transform_max_iter
        Accepted as in scikit-learn. A full solve needs no such limit.
    random_state : int, RandomState or None
        For the random starts.
    verbose : bool, default False
        Show a progress bar in `fit`.
    n_threads : int, optional
        The most threads to use. The result does not depend on it.

    Attributes
    ----------
    components_ : ndarray of shape (n_components, n_features)
    n_components_ : int
    n_steps_ : int
        The number of batches so far.
    stream_ : dict
        The running sums, from which `partial_fit` goes on.
    n_iter_, converged_, reconstruction_err_, objective_history_
        Set by `fit`. The history has an entry for each pass: the sum of the objectives that the
        batches last had. It can rise.

    Examples
    --------
    >>> model = MiniBatchNMF(1)
    >>> for rows in ([[3, 4], [6, 8]], [[9, 12]]):
    ...     _ = model.partial_fit(rows)
    >>> model.components_.round(6), model.n_steps_
    (array([[0.6, 0.8]]), 2)
    """

    solver, max_memory = "cd", None

    _takes_products = False

    def __init__(
        self,
        n_components: int | str | None = "auto",
        *,
        init: str | None = None,
        batch_size: int = 1024,
        beta_loss: str | float = "frobenius",
        tol: float = 1e-4,
        max_no_improvement: int | None = 10,
        max_iter: int = 200,
        alpha_W: float = 0.0,
        alpha_H: float | str = "same",
        l1_ratio: float = 0.0,
        forget_factor: float = 0.7,
        fresh_restarts: bool = False,
        fresh_restarts_max_iter: int = 30,
        transform_max_iter: int | None = None,
        random_state: Any = None,
        verbose: bool | int = False,
        n_threads: int | None = None,
    ):
        self.n_components = n_components
        self.init = init
        self.batch_size = batch_size
        self.beta_loss = beta_loss
        self.tol = tol
        self.max_no_improvement = max_no_improvement
        self.max_iter = max_iter
        self.alpha_W = alpha_W
        self.alpha_H = alpha_H
        self.l1_ratio = l1_ratio
        self.forget_factor = forget_factor
        self.fresh_restarts = fresh_restarts
        self.fresh_restarts_max_iter = fresh_restarts_max_iter
        self.transform_max_iter = transform_max_iter
        self.random_state = random_state
        self.verbose = verbose
        self.n_threads = n_threads

    def fit_transform(self, X: Any, y: Any = None, W: Any = None, H: Any = None) -> np.ndarray:
        """Learn the components from consecutive batches of X, and return its coefficients.

        With ``init="custom"``, `H` is the start; `W` is not needed.
        """
        return self._fit(X, W, H)

    def partial_fit(self, X: Any, y: Any = None, W: Any = None, H: Any = None) -> Self:
        """Take one step, with all of X as the batch. A call that fails changes nothing.

        With ``init="custom"``, `H` is the start in the first call; `W` is not needed.
        """
        with all_or_nothing(self):
            first = not hasattr(self, "stream_")
            matrix = self._rows(X, reset=first)
            rows = _batches.batch(matrix, 0, matrix.shape[0])
            if first:
                self._problem(rows, 1, 0)  # So that a bad entry is named by its place in X.
                self._begin(rows, W, in_order_of(X, "H", H))
            elif self.stream_["beta"] != beta_of(self.beta_loss):
                raise ValueError("beta_loss cannot change within a stream; call fit, or clone it")
            elif (
                not self.stream_["seen"] and self.init != "custom"
            ):  # So far there were only zeros.
                self.components_ = self._start(rows, self.n_components_)
            self._step(rows)
            self.n_steps_ += 1
        return self

    def transform(self, X: Any) -> np.ndarray:
        """The exact best coefficients of each row, whatever the other rows are."""
        return self._transform(X)

    def _fit(self, X: Any, W: Any, H: Any) -> np.ndarray:  # type: ignore[override]
        max_iter, tol = checks.whole("max_iter", self.max_iter, 1), checks.number("tol", self.tol)
        patience = self.max_no_improvement
        if patience is not None:
            checks.whole("max_no_improvement", patience, 1)
        with all_or_nothing(self):
            matrix = self._rows(X, reset=True)
            whole, options = self._problem(matrix, 1, 0)
            # The sample stays in the sums for a while, and speaks for the rows that come late.
            sample = self._begin(matrix, W, in_order_of(X, "H", H))
            tops = range(0, matrix.shape[0], self.batch_size)
            if len(tops) > 1:
                self._step(sample)
            plateau = Plateau(len(tops), tol, patience)
            for step in self._steps(max_iter * len(tops)):
                rows = _batches.batch(matrix, tops[step % len(tops)], self.batch_size)
                if plateau.reached(*self._step(rows, whole.scale)):
                    break
            coefficients = fitting.encode(whole, self.components_, options)
            error = whole.error(coefficients, self.components_)
        with np.errstate(over="ignore"):
            unit = np.float64(whole.scale) ** -beta_of(self.beta_loss)
            history = np.array([cost and cost * unit for cost in plateau.history])
        self.n_steps_ = step + 1
        record(self, history, plateau.done, error, depth=2)
        return coefficients

    def _steps(self, count: int) -> Iterator[int]:
        if not self.verbose:
            return iter(range(count))
        from tqdm.auto import trange

        return iter(trange(count, desc="fitting", unit="batch"))

    def _rows(self, X: Any, reset: bool) -> Any:
        masks: dict[str, Any] = {}
        matrix = as_entries(self, X, reset, masks)
        if masks:
            raise ValueError("MiniBatchNMF cannot leave out masked entries; NMF can")
        return matrix.tocsr() if sparse.issparse(matrix) else matrix

    def _penalty(self, data: core.Dataset) -> core.Penalty:  # type: ignore[override]
        return NMF._penalty(self, data)

    def _begin(self, matrix: Any, W: Any, H: Any) -> Any:
        """Set up a new stream. Returns the sample of the rows on which it started."""
        init, beta = checks.choice("init", self.init, INITS), beta_of(self.beta_loss)
        size, (rows, columns) = checks.whole("batch_size", self.batch_size, 1, 2**62), matrix.shape
        checks.whole("fresh_restarts_max_iter", self.fresh_restarts_max_iter, 1)
        if self.transform_max_iter is not None:
            checks.whole("transform_max_iter", self.transform_max_iter, 1)
        rank = self._rank(columns, H if init == "custom" else None, None)
        sample = _batches.sample(matrix, max(1024, 20 * rank), by_size=beta == 2)
        if init == "custom":
            if W is not None:
                checked_factor("W", W, (rows, rank))
            dtype = self._problem(sample, rank, 0)[0].dtype
            self.components_ = checked_factor("H", H, (rank, columns)).astype(dtype)
        else:
            if W is not None or H is not None:
                message = "When init!='custom', provided W or H are ignored."
                warnings.warn(message, RuntimeWarning, stacklevel=4)
            self.components_ = self._start(sample, rank)
        self.n_components_, self.n_steps_ = rank, 0
        self.stream_ = {"beta": beta, "share": min(size / rows, 1.0), "seen": 0, "sums": None}
        return sample

    def _start(self, rows: Any, rank: int) -> np.ndarray:
        starter = copy(self)
        starter.tol = _START_TOL
        # Components beyond the number of rows could only be copies, so they wait for later rows.
        begun = rank if self.init else min(rank, rows.shape[0])
        data, options = starter._problem(rows, begun, 0)
        solved = begun == 1 and data.beta == 1  # By the rows' and the columns' sums.
        loop = Loop(1 if solved else _START_ITERATIONS, rng=check_random_state(self.random_state))
        basis = fitting.fit(data, options, loop, self.init).basis
        return np.pad(basis, [(0, rank - begun), (0, 0)])

    def _step(self, rows: Any, scale: float | None = None) -> tuple[float, float]:
        """Learn from a batch. Returns the change in H and, for X times `scale`, its objective."""
        stream, basis, rank = self.stream_, self.components_, self.n_components_
        keep = checks.number("forget_factor", self.forget_factor, 0, 1) ** stream["share"]
        problem, sums = self._problem(rows, rank, 0), stream["sums"]
        if not (rows.data.any() if sparse.issparse(rows) else rows[0].any() or rows.any()):
            return np.inf, 0  # Zeros teach nothing, and should not make the model forget.
        shrinkage = _online.Shrinkage.of(self.alpha_W, self.alpha_H, self.l1_ratio)
        # A penalty may well switch a component off, once enough rows have had their say.
        if sums and not (any(shrinkage) and stream["seen"] > 100 * rank):
            basis = self._revived(rows, basis, _online.unused(sums), unit=not any(shrinkage))
        if not problem[0].plain:
            exact = bool(self.fresh_restarts)
            update = _online.beta_step(*problem, basis, sums, keep, shrinkage, scale, exact)
        else:
            update = _online.squared_step(*problem, basis, sums, keep, shrinkage, scale)
        self.components_ = update.basis.astype(basis.dtype, copy=False)
        self.stream_ = stream | {"seen": stream["seen"] + rows.shape[0], "sums": update.sums}
        return update.change, update.cost

    def _revived(self, rows: Any, basis: np.ndarray, unused: np.ndarray, unit: bool) -> np.ndarray:
        """The basis, with unused components replaced by what the others miss of a few rows."""
        if not len(unused):
            return basis
        total = rows.shape[0]
        rows = rows[_batches.spread(total, min(total, len(unused)), self.stream_["seen"])]
        data, options = self._problem(rows, len(basis), 0)
        scale = np.float64(data.scale)
        rows = scale * (rows.toarray() if sparse.issparse(rows) else rows)
        rests = np.maximum(
            rows - np.einsum("tk,kj->tj", scale * data.encode(basis, options), basis), 0
        )
        basis = basis.copy()
        for k, row, rest in zip(unused, rows, rests, strict=False):
            if (length := np.linalg.norm(rest)) > 1e-3 * np.linalg.norm(row):
                basis[k] = rest / length * (1 if unit else np.sqrt(length / scale))
        return basis
