"""The nearest-neighbour graph on the rows of a matrix."""

from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from pynmf import _core
from pynmf._core import nmf as core
from pynmf._input import intact, native, unmasked
from pynmf.engine import checks
from pynmf.engine.streamed import Streamed


def graph_precision(
    data: core.Dataset, graph: Any, n_neighbors: int, weighting: str = "binary"
) -> core.Precision:
    """The Laplacian of a caller's graph or, without one, of the nearest neighbours."""
    if graph is None:
        graph = connect_neighbors(data, n_neighbors, weighting)
    else:
        graph = _symmetric_graph(graph, data.shape[0])
    return core.Precision.laplacian(graph.indptr, graph.indices, graph.data)


def _symmetric_graph(graph: Any, rows: int) -> sparse.csr_array:
    """A caller's adjacency matrix, checked, with the larger weight of each link's directions."""
    checked = intact if sparse.issparse(graph) else unmasked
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


def connect_neighbors(data: core.Dataset, n_neighbors: int, weighting: str) -> sparse.csr_array:
    """The symmetric graph that links each row to its nearest rows."""
    checks.choice("weighting", weighting, ("binary", "heat", "dot"))
    rows = data.shape[0]
    count = min(checks.whole("n_neighbors", n_neighbors, 1), rows - 1)
    if count == 0:
        return sparse.csr_array((rows, rows))
    X = data.values.matrix.stored if isinstance(data.values, Streamed) else data.values
    if isinstance(X, np.ndarray):
        X = native("X", X)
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
