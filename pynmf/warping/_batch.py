"""Warping many series against many."""

import math
from functools import partial
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pynmf._core import dtw as core
from pynmf._runtime import thread_count
from pynmf.warping._collections import Checked, Collection, as_collections, in_one_precision
from pynmf.warping._input import Metric, Steps


class Neighbors(NamedTuple):
    """The candidates nearest to each query, nearest first.

    Attributes
    ----------
    indices : ndarray of int, shape (queries, k)
    distances : ndarray, shape (queries, k)
    """

    indices: NDArray[np.intp]
    distances: NDArray[np.float64]


def dtw_matrix(
    A: Collection,
    B: Collection | None = None,
    radius: int | None = None,
    *,
    max_slope: float | None = None,
    metric: Metric = "squared",
    steps: Steps = "symmetric1",
    penalty: float = 0.0,
    open_begin: bool = False,
    open_end: bool = False,
    n_threads: int | None = None,
    client: Any = None,
) -> NDArray[np.float64]:
    """Compute the distance from every series of `A` to every series of `B`.

    Parameters
    ----------
    A, B : array_like of shape (series, time) or (series, time, dim), or a list of series
        Series in a list may differ in length. `B` defaults to `A`. The work is done in float32 if
        every series is float32, and otherwise in float64.
    radius, max_slope, metric, steps, penalty, open_begin, open_end, n_threads
        As for `dtw`.
    client : dask.distributed.Client, optional
        Compute the matrix in blocks on a cluster, with the same result.

    Returns
    -------
    ndarray, shape (len(A), len(B))
        Entry (p, q) is ``dtw_distance(A[p], B[q])``, bit for bit. So a large matrix can be
        computed in blocks, from slices of `A` and `B`.

    Examples
    --------
    >>> dtw_matrix([[0, 1, 2], [0, 0, 1, 2], [0, 1, 5]])
    array([[0., 0., 3.],
           [0., 0., 3.],
           [3., 3., 0.]])
    """
    options = radius, max_slope, metric, steps, penalty, open_begin, open_end
    a, b = as_collections(A, A if B is None else B, "AB")
    if client is None or not (len(a) and len(b)):
        return _matrix(a, b, options, thread_count(n_threads))
    a, b, _ = in_one_precision(a, b)
    symmetric = a is b and steps != "asymmetric" and not (open_begin or open_end)
    return _on_cluster(partial(_block, options), a, b, symmetric, client)


def _matrix(a: Checked, b: Checked, options: Any, threads: int) -> NDArray[np.float64]:
    distances = np.empty((len(a), len(b)))
    core.matrix(*in_one_precision(a, b), distances, options, threads)
    return distances


def _block(options: Any, pair: tuple[Checked, Checked], threads: int) -> NDArray[np.float64]:
    """On a worker, where arrays may arrive from the network unaligned."""
    return _matrix(*as_collections(*pair, "AB"), options, threads)


def _on_cluster(
    call: Any, a: Checked, b: Checked, symmetric: bool, client: Any
) -> NDArray[np.float64]:
    from pynmf.engine.pool import spread

    # About four blocks for each thread of the cluster.
    count = math.isqrt((8 if symmetric else 4) * max(1, sum(client.nthreads().values())))
    rows, columns = (
        [slice(n * i // count, n * (i + 1) // count) for i in range(count)]
        for n in (len(a), len(b))
    )
    places = [
        (r, c)
        for r in rows
        for c in columns
        if r.stop > r.start and c.stop > c.start and not (symmetric and c.start < r.start)
    ]
    pairs = [(part := a[r], part) if a is b and r == c else (a[r], b[c]) for r, c in places]
    distances = np.empty((len(a), len(b)))
    for (r, c), block in zip(places, spread(call, pairs, None, client), strict=True):
        if isinstance(block, Exception):
            block.add_note(f"Series are counted from A[{r.start}] and B[{c.start}].")
            raise block
        distances[r, c] = block
        if symmetric:
            distances[c, r] = block.T
    return distances


def dtw_nearest(
    queries: Collection,
    candidates: Collection,
    radius: int | None = None,
    *,
    k: int = 1,
    max_slope: float | None = None,
    metric: Metric = "squared",
    steps: Steps = "symmetric1",
    penalty: float = 0.0,
    open_begin: bool = False,
    open_end: bool = False,
    n_threads: int | None = None,
) -> Neighbors:
    """Find the candidates nearest to each query, exactly.

    Lower bounds and early abandoning skip most of the work of `dtw_matrix`, and change no result.

    Parameters
    ----------
    queries, candidates : array_like, or a list of series
        As `A` and `B` of `dtw_matrix`.
    k : int
        How many neighbours to find for each query.
    radius, max_slope, metric, steps, penalty, open_begin, open_end, n_threads
        As for `dtw`, with a query as `a` and a candidate as `b`.

    Returns
    -------
    Neighbors
        Their `indices` and `distances`. Of equally near candidates, the earlier comes first.

    Examples
    --------
    >>> found = dtw_nearest([[0, 1, 5]], [[0, 1, 2], [0, 0, 1, 4], [9, 9]], k=2)
    >>> found.indices.tolist(), found.distances.tolist()
    ([[1, 0]], [[1.0, 3.0]])
    """
    options = radius, max_slope, metric, steps, penalty, open_begin, open_end
    a, b = as_collections(queries, candidates, ("queries", "candidates"))
    if not isinstance(k, Integral) or not 1 <= k <= len(b):
        raise ValueError(f"k must be from 1 to the number of candidates, {len(b)}; got {k!r}")
    found = Neighbors(np.empty((len(a), k), np.intp), np.empty((len(a), k)))
    core.nearest(*in_one_precision(a, b), *found, options, thread_count(n_threads))
    return found
