"""The nearest-neighbour graph on the rows of a matrix."""

from functools import partial
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator

from pynmf import _core
from pynmf._core import nmf as core
from pynmf._runtime import thread_count
from pynmf.engine import checks
from pynmf.engine.data import Data, native
from pynmf.engine.streamed import Streamed
from pynmf.factorization._input import as_data, as_matrix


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
    data = as_data(as_matrix(BaseEstimator(), X, reset=True), thread_count(n_threads), None)
    return connect_neighbors(data, n_neighbors, weighting)


def connect_neighbors(data: Data, n_neighbors: int, weighting: str) -> sparse.csr_array:
    """`neighbor_graph`, for checked data."""
    checks.choice("weighting", weighting, ("binary", "heat", "dot"))
    rows = data.shape[0]
    count = min(checks.whole("n_neighbors", n_neighbors, 1), rows - 1)
    if count == 0:
        return sparse.csr_array((rows, rows))
    X: Any = data.matrix.stored if isinstance(data, Streamed) else getattr(data, "array", None)
    if isinstance(X, np.ndarray):
        X = native(X)
    elif not sparse.issparse(X):
        raise ValueError("neighbours can only be found in data held in memory; pass graph= instead")
    # A tree beats comparing all pairs only with far more rows than corners of the space.
    if sparse.issparse(X) or rows > 300 * 2.2 ** min(X.shape[1], 20):
        nearest, squared, norms = _search_in_blocks(X * np.float64(data.scale), count, data.threads)
    else:
        nearest, squared, norms = core.nearest_rows(X, data.scale, count, data.threads)

    weights = np.ones(nearest.shape)
    if weighting == "heat" and squared.any():
        weights = np.exp(-squared / squared.mean())
    elif weighting == "dot":
        own, other = norms[:, None], norms[nearest]
        lengths = 2 * np.sqrt(own * other)
        weights = np.clip((own + other - squared) / np.where(lengths > 0, lengths, np.inf), 0, 1)
    starts = np.arange(0, nearest.size + 1, count)
    graph = sparse.csr_array((weights.ravel(), nearest.ravel(), starts), shape=(rows, rows))
    return graph.maximum(graph.T).tocsr()


def _search_in_blocks(
    X: Any, count: int, threads: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """As the core's `nearest_rows`, by scikit-learn or a tree. Between blocks, Ctrl-C is heard."""
    from scipy.spatial import KDTree
    from sklearn.neighbors import NearestNeighbors
    from sklearn.utils.extmath import row_norms

    rows = X.shape[0]
    if sparse.issparse(X):
        X, height = X.tocsr(), max(16, 2**22 // rows)
        query = NearestNeighbors(n_neighbors=count + 1).fit(X).kneighbors
    else:
        tree, height = KDTree(X, balanced_tree=False), 4096
        query = partial(tree.query, k=count + 1, workers=threads or _core.default_threads())
    blocks = [query(X[top : top + height]) for top in range(0, rows, height)]
    distances, nearest = map(np.vstack, zip(*blocks, strict=True))
    others = nearest != np.arange(rows)[:, None]
    others[others.all(1), -1] = False  # A row with many duplicates may not have found itself.
    squared = distances[others].reshape(rows, count) ** 2
    return nearest[others].reshape(rows, count), squared, row_norms(X, squared=True)
