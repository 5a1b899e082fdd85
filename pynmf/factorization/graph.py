"""Graph-regularised NMF (Cai, He, Han and Huang 2011)."""

from typing import Any, ClassVar

import numpy as np
from scipy import sparse

from pynmf._core import nmf as core
from pynmf.engine import checks
from pynmf.engine.data import Data
from pynmf.engine.fitting import Callback
from pynmf.factorization._base import TOL, BaseFactorization
from pynmf.factorization.neighbors import connect_neighbors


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
        beta_loss: str | float = "frobenius",
        nan_policy: str = "raise",
        solver: str = "cd",
        init: str | None = None,
        max_iter: int = 200,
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
        self.beta_loss = beta_loss
        self.nan_policy = nan_policy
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

    def _penalty(self, data: Data, graph: Any = None) -> core.Penalty:  # type: ignore[override]
        weight = checks.number("smoothness", self.smoothness)
        if graph is None:
            graph = connect_neighbors(data, self.n_neighbors, self.weighting)
        else:
            graph = _symmetric_graph(graph, data.shape[0])
        return core.Penalty(
            core.Precision.laplacian(graph.indptr, graph.indices, graph.data), weight
        )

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


def _symmetric_graph(graph: Any, rows: int) -> sparse.csr_array:
    """A caller's adjacency matrix, checked, with the larger weight of each link's directions."""
    checked = checks.intact if sparse.issparse(graph) else checks.unmasked
    graph = sparse.csr_array(checked("graph", graph), dtype=np.float64)
    if graph.shape != (rows, rows):
        raise ValueError(
            f"graph must have shape {(rows, rows)}, as X has {rows} rows; got {graph.shape}"
        )
    if not (np.isfinite(graph.data) & (graph.data >= 0)).all():
        raise ValueError(
            "graph must hold finite, nonnegative weights: an adjacency matrix, not a Laplacian"
        )
    return graph.maximum(graph.T).tocsr()
