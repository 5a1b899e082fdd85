"""Plain NMF, with scikit-learn's parameters and objective."""

import warnings
from typing import Any, ClassVar

import numpy as np

from pynmf._core import nmf as core
from pynmf._input import to_host
from pynmf.engine import checks
from pynmf.engine.fitting import Fit, encode
from pynmf.engine.loop import Callback
from pynmf.factorization._arguments import as_entries, given_factor, in_order_of, returned_for
from pynmf.factorization._base import TOL, BaseFactorization


class NMF(BaseFactorization):
    """Nonnegative matrix factorisation: X ~ WH, with W and H nonnegative.

    Minimises twice scikit-learn's objective, which is ``|X - WH|^2`` by default. Without
    penalties the components have unit length.

    Parameters
    ----------
    n_components : int, "auto" or None, default "auto"
        The rank. "auto" takes it from ``H`` or `fixed_components`. Failing that, and for None,
        it is the number of features.
    alpha_W : float, default 0
        Shrinks W. It is multiplied by the number of features.
    alpha_H : float or "same", default "same"
        Shrinks H. It is multiplied by the number of samples.
    l1_ratio : float, default 0
        The share of the shrinkage that is L1; the rest is L2.
    shuffle : bool, default False
        Accepted as in scikit-learn. Components are always swept in order.
    {loss}
    {shared}

    Examples
    --------
    >>> model = NMF(1)
    >>> W = model.fit_transform([[1, 2, 0], [3, 6, 0]])
    >>> model.inverse_transform(W).round(6)
    array([[1., 2., 0.],
           [3., 6., 0.]])
    """

    # For scikit-learn's metadata routing, which cannot see these in `fit`'s signature.
    __metadata_request__fit: ClassVar = dict.fromkeys(["mask", "weights"])

    def __init__(
        self,
        n_components: int | str | None = "auto",
        *,
        alpha_W: float = 0.0,
        alpha_H: float | str = "same",
        l1_ratio: float = 0.0,
        shuffle: bool = False,
        sparsity: float = 0.0,
        beta_loss: str | float = "frobenius",
        nan_policy: str = "raise",
        gap_prior: float = 1.0,
        solver: str = "cd",
        init: str | None = None,
        max_iter: int = 500,
        tol: float = TOL,
        n_init: int = 1,
        random_state: Any = None,
        fixed_components: Any = None,
        callback: Callback | None = None,
        verbose: bool | int = False,
        n_threads: int | None = None,
        max_memory: float | None = None,
    ):
        self.n_components = n_components
        self.alpha_W = alpha_W
        self.alpha_H = alpha_H
        self.l1_ratio = l1_ratio
        self.shuffle = shuffle
        self.sparsity = sparsity
        self.beta_loss = beta_loss
        self.nan_policy = nan_policy
        self.gap_prior = gap_prior
        self.solver = solver
        self.init = init
        self.max_iter = max_iter
        self.tol = tol
        self.n_init = n_init
        self.random_state = random_state
        self.fixed_components = fixed_components
        self.callback = callback
        self.verbose = verbose
        self.n_threads = n_threads
        self.max_memory = max_memory

    def _keeps_zeros(self) -> bool:
        return self.solver == "mu" and self.init == "custom"

    def _faults(self, fit: Fit) -> list[str]:
        faults = super()._faults(fit)
        alpha_H = self.alpha_W if self.alpha_H == "same" else self.alpha_H
        fixed = 0 if self.fixed_components is None else len(to_host(self.fixed_components))
        if bool(self.alpha_W) != bool(alpha_H) and fixed < len(fit.basis):
            faults.append(
                "A penalty on only one of W and H has no minimum, since the other can grow without "
                "bound. Set both alpha_W and alpha_H, or use sparsity."
            )
        return faults

    def _penalty(self, data: core.Dataset) -> core.Penalty:  # type: ignore[override]
        ratio = checks.number("l1_ratio", self.l1_ratio, 0, 1)
        alpha_W = checks.number("alpha_W", self.alpha_W)
        alpha_H = alpha_W if self.alpha_H == "same" else checks.number("alpha_H", self.alpha_H)
        on_W, on_H = alpha_W * data.shape[1], alpha_H * data.shape[0]
        return core.Penalty(
            coefficients=(on_W * ratio, on_W * (1 - ratio)),
            basis=(on_H * ratio, on_H * (1 - ratio)),
            sparsity=self._sparsity(),
        )

    def fit_transform(
        self,
        X: Any,
        y: Any = None,
        W: Any = None,
        H: Any = None,
        *,
        mask: Any = None,
        weights: Any = None,
    ) -> np.ndarray:
        """Learn the components, and return the coefficients of X.

        Parameters
        ----------
        X : array of shape (n_samples, n_features) or (n_samples, height, width)
        y : ignored
        W, H : arrays, optional
            The start, for ``init="custom"``. They are not changed.
        {entries}
        """
        return self._fit(X, W, H, mask=mask, weights=weights)

    def transform(self, X: Any, *, mask: Any = None, weights: Any = None) -> np.ndarray:
        """The exact best coefficients of each row, whatever the other rows are."""
        return self._transform(X, mask=mask, weights=weights)


def non_negative_factorization(
    X: Any,
    W: Any = None,
    H: Any = None,
    n_components: int | str | None = "auto",
    *,
    update_H: bool = True,
    mask: Any = None,
    weights: Any = None,
    **params: Any,
) -> tuple[np.ndarray, np.ndarray, int]:
    """`NMF` as a function, which returns ``(W, H, n_iter)``.

    With ``update_H=False`` it solves for W under the given H, which counts as one iteration.
    `mask` and `weights` are those of `NMF.fit_transform`, and `params` those of `NMF`.

    Examples
    --------
    >>> W, H, n_iter = non_negative_factorization([[2.0, 4.0]], H=[[1.0, 2.0]], update_H=False)
    >>> W.round(6)
    array([[2.]])
    """
    model = NMF(n_components, **params)
    if update_H:
        return model._fit(X, W, H, mask=mask, weights=weights), model.components_, model.n_iter_
    if W is not None:
        message = "When update_H=False, the provided initial W is not used."
        warnings.warn(message, RuntimeWarning, stacklevel=2)
    rank = None if n_components in (None, "auto") else checks.whole("n_components", n_components, 1)
    entries = {"mask": mask, "weights": weights}
    matrix = as_entries(model, X, True, entries)
    H = given_factor("H", in_order_of(X, "H", H), (rank, matrix.shape[1]))
    checks.whole("n_components", len(H), 1, checks.MAX_RANK)
    data, options = model._problem(matrix, len(H), 0, **entries)
    W = encode(data, H, options)
    return returned_for(X, W), returned_for(X, H.astype(W.dtype)), 1
