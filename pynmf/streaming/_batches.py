"""Rows of a matrix from `as_matrix`, as an array or a sparse matrix in memory."""

from typing import Any

import numpy as np
from scipy import sparse

from pynmf._input import native
from pynmf.engine.streamed import StoredMatrix

_SAMPLE_ENTRIES = 2**18
_RUNS = 64  # A stored matrix is sampled in this many reads.


def batch(matrix: Any, first: int, count: int) -> Any:
    """Up to `count` consecutive rows."""
    rows = slice(first, min(first + count, matrix.shape[0]))
    if isinstance(matrix, StoredMatrix):
        return matrix.read(rows, slice(0, matrix.shape[1]))
    return matrix[rows] if sparse.issparse(matrix) else native("X", matrix[rows])


def spread(total: int, count: int, turn: int = 0) -> np.ndarray:
    """One index from each of `count` equal stretches of `total`, in step with no period."""
    within = (np.arange(count) + turn) * 0.6180339887498949 % 1
    edges = np.arange(count + 1) * total // count
    return edges[:-1] + (within * np.diff(edges)).astype(int)


def sample(matrix: Any, fewest: int, by_size: bool) -> Any:
    """Rows from all over the matrix, which stand for it in a start.

    With `by_size`, a sparse matrix's large rows are drawn more often, and shrunk to make up for
    it: a few long documents can hold much of the squared loss.
    """
    rows, columns = matrix.shape
    entries = matrix.nnz if sparse.issparse(matrix) else rows * columns
    count = max(fewest, _SAMPLE_ENTRIES * rows // max(entries, rows))
    if 2 * count > rows:
        return batch(matrix, 0, rows)
    if isinstance(matrix, StoredMatrix):
        run = -(-count // _RUNS)
        return np.vstack([batch(matrix, top, run) for top in spread(rows - run, min(count, _RUNS))])
    if not sparse.issparse(matrix):
        return native("X", matrix[spread(rows, count)])
    if not by_size or not (largest := matrix.max()):
        return matrix[spread(rows, count)]
    squares = np.r_[0, np.cumsum(np.square(matrix.data / largest), dtype=float)]
    sizes = np.diff(squares[matrix.indptr])
    chances = (1 + sizes / sizes.mean()) / 2
    draws = np.searchsorted(np.cumsum(chances), spread(rows, count) + 0.5)
    chosen, repeats = np.unique(draws, return_counts=True)
    weights = np.sqrt(repeats / chances[chosen] * len(chosen) / count)
    dtype = native("X", matrix.data[:1]).dtype
    return sparse.diags_array(weights.astype(np.result_type(dtype, np.float32))) @ matrix[chosen]
