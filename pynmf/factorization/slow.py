"""Slow-feature NMF."""

from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np

from pynmf._core import nmf as core
from pynmf.engine import checks
from pynmf.engine.loop import Callback
from pynmf.engine.parameters import method_of, slow_precision
from pynmf.factorization._base import TOL, BaseFactorization


class SFNMF(BaseFactorization):
    """Slow-feature NMF: parts whose coefficients change slowly from one row to the next.

    Minimises ``|X - WH|^2 + smoothness * sum_k |h_k|^2 w_k' L w_k``, where L is the precision
    matrix of an autoregressive process. The components have unit length.

    Parameters
    ----------
    n_components : int, default 10
    smoothness : float, default 0.03
        The paper's lambda. It has no units: about its root, in frames, is smoothed over.
    phi : float or sequence of floats, default 1
        The penalty is on ``w[t] - phi * w[t-1]``. A sequence reaches further back: (2, -1)
        penalises curvature.
    formulation : {"invariant", "published"}, default "invariant"
        "published" is the paper's Algorithm 1, step for step. It implies ``solver="mu"``, scales
        the components to unit sum, and its objective can rise.
    {loss}
    {shared}

    Examples
    --------
    >>> frames = np.random.default_rng(0).random((30, 8, 8))
    >>> SFNMF(3, smoothness=1).fit_transform(frames).shape
    (30, 3)
    """

    # For scikit-learn's metadata routing, which cannot see these in `fit`'s signature.
    __metadata_request__fit: ClassVar = dict.fromkeys(["lengths", "times", "mask", "weights"])

    def __init__(
        self,
        n_components: int | str | None = 10,
        *,
        smoothness: float = 0.03,
        phi: float | Sequence[float] = 1.0,
        formulation: str = "invariant",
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
        self.smoothness = smoothness
        self.phi = phi
        self.formulation = formulation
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

    def _method(self) -> core.Method:
        return method_of(self.solver, self.formulation)

    def _penalty(self, data: core.Dataset, lengths: Any = None, times: Any = None) -> core.Penalty:  # type: ignore[override]
        weight = checks.number("smoothness", self.smoothness)
        precision = slow_precision(data.shape[0], self.phi, lengths, times)
        return core.Penalty(precision, weight, sparsity=self._sparsity())

    def fit_transform(
        self,
        X: Any,
        y: Any = None,
        W: Any = None,
        H: Any = None,
        *,
        lengths: Any = None,
        times: Any = None,
        mask: Any = None,
        weights: Any = None,
    ) -> np.ndarray:
        """Learn the components, and return the coefficients of X.

        Parameters
        ----------
        X : array of shape (n_frames, n_features) or (n_frames, height, width)
        y : ignored
        W, H : arrays, optional
            The start, for ``init="custom"``. They are not changed.
        lengths : sequence of int, optional
            X is several clips of these lengths, one after another. They share the components,
            and nothing is smoothed across a cut.
        times : array of shape (n_frames,), optional
            When each frame was taken, in any unit. Frames further apart are linked more loosely.
        {entries}
        """
        return self._fit(X, W, H, lengths=lengths, times=times, mask=mask, weights=weights)

    def transform(
        self,
        X: Any,
        *,
        lengths: Any = None,
        times: Any = None,
        mask: Any = None,
        weights: Any = None,
    ) -> np.ndarray:
        """The coefficients of X, taken as one sequence or as clips, under the model's penalty."""
        return self._transform(X, lengths=lengths, times=times, mask=mask, weights=weights)
