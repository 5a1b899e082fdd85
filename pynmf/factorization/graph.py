"""Graph-regularised NMF (Cai, He, Han and Huang 2011)."""

from typing import Any, ClassVar

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator

from pynmf._core import nmf as core
from pynmf._runtime import thread_count
from pynmf.engine import checks
from pynmf.engine.datasets import dataset
from pynmf.engine.loop import Callback
from pynmf.engine.neighbors import connect_neighbors, graph_precision
from pynmf.factorization._arguments import as_matrix
from pynmf.factorization._base import TOL, BaseFactorization


class GNMF(BaseFactorization):
    """Graph-regularised NMF: rows that are neighbours get similar coefficients.

    Minimises ``|X - WH|^2 + smoothness * sum_k |h_k|^2 w_k' L w_k``, where L is the Laplacian
    (degree minus adjacency) of a graph on the rows. The components have unit length.

    Parameters
    ----------
    n_components : int, default 10
    smoothness : float, default 0.03
    n_neighbors : int, default 5
    weighting : {"binary", "heat", "dot"}, default "binary"
        The weights of the graph: see `neighbor_graph`.
    {loss}
    {shared}

    Examples
    --------
    >>> X = np.random.default_rng(0).random((30, 20))
    >>> GNMF(3, weighting="heat").fit_transform(X).shape
    (30, 3)
    """

    # For scikit-learn's metadata routing, which cannot see these in `fit`'s signature.
    __metadata_request__fit: ClassVar = dict.fromkeys(["graph", "mask", "weights"])

    def __init__(
        self,
        n_components: int | str | None = 10,
        *,
        smoothness: float = 0.03,
        n_neighbors: int = 5,
        weighting: str = "binary",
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
        self.n_neighbors = n_neighbors
        self.weighting = weighting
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

    def _penalty(self, data: core.Dataset, graph: Any = None) -> core.Penalty:  # type: ignore[override]
        weight = checks.number("smoothness", self.smoothness)
        precision = graph_precision(data, graph, self.n_neighbors, self.weighting)
        return core.Penalty(precision, weight, sparsity=self._sparsity())

    def fit_transform(
        self,
        X: Any,
        y: Any = None,
        W: Any = None,
        H: Any = None,
        *,
        graph: Any = None,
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
        graph : array or sparse matrix of shape (n_samples, n_samples), optional
            An adjacency matrix, in place of the nearest neighbours. Where its two directions
            differ, the larger weight counts.
        {entries}
        """
        return self._fit(X, W, H, graph=graph, mask=mask, weights=weights)

    def transform(
        self, X: Any, *, graph: Any = None, mask: Any = None, weights: Any = None
    ) -> np.ndarray:
        """The coefficients of X, under the penalty of a graph on its own rows."""
        return self._transform(X, graph=graph, mask=mask, weights=weights)


def neighbor_graph(
    X: Any, n_neighbors: int = 5, weighting: str = "binary", *, n_threads: int | None = None
) -> sparse.csr_array:
    """The symmetric graph that links each row of X to its nearest rows.

    Parameters
    ----------
    X : nonnegative array of shape (n_samples, n_features) or (n_samples, height, width)
    n_neighbors : int, default 5
    weighting : {"binary", "heat", "dot"}, default "binary"
        A link weighs 1; or ``exp(-d^2 / mean d^2)`` for its length d; or the dot product of its
        rows at unit length. None depends on the units of X.
    n_threads : int, optional

    Examples
    --------
    >>> neighbor_graph([[0.0], [1.0], [3.0]], 1).toarray()
    array([[0., 1., 0.],
           [1., 0., 1.],
           [0., 1., 0.]])
    """
    data = dataset(as_matrix(BaseEstimator(), X, reset=True), thread_count(n_threads))
    return connect_neighbors(data, n_neighbors, weighting)
