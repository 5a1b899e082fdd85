"""Warping many series against many."""

import math
from collections.abc import Iterable
from numbers import Integral
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pynmf._core import dtw as core
from pynmf.warping._input import (
    FLOAT32,
    FLOAT64,
    Floats,
    Metric,
    Steps,
    as_floats,
    as_series,
    threads,
)

Collection = ArrayLike | Iterable[ArrayLike]
Checked = Floats | list[Floats]


class Neighbors(NamedTuple):
    """The candidates nearest to each query, nearest first.

    Attributes
    ----------
    indices : ndarray of int, shape (queries, k)
    distances : ndarray, shape (queries, k)
    """

    indices: NDArray[np.intp]
    distances: NDArray[np.float64]


def _as_collection(values: Collection, name: str) -> Checked:
    """One array of shape (series, time, dim), or a list of series."""
    # A data frame iterates over its column names, so arrays are recognised first.
    if hasattr(values, "__array__") or not isinstance(values, Iterable):
        stack = np.asanyarray(values)
        if stack.dtype != object or stack.ndim != 1:
            stack = as_floats(stack, name)
            if stack.ndim < 2:
                raise ValueError(
                    f"{name} must hold several series; got shape {stack.shape}. "
                    f"For a single series, pass [{name}]"
                )
            return stack.reshape(*stack.shape[:2], math.prod(stack.shape[2:]))
        values = list(stack)
    return [as_series(series, f"{name}[{index}]") for index, series in enumerate(values)]


def _is_single(collection: Checked) -> bool:
    parts = collection if isinstance(collection, list) else [collection]
    return all(part.dtype == FLOAT32 for part in parts)


def _widened(collection: Checked) -> Checked:
    if isinstance(collection, list):
        return [series.astype(FLOAT64, copy=False) for series in collection]
    return collection.astype(FLOAT64, copy=False)


def _in_one_precision(a: Checked, b: Checked) -> tuple[Checked, Checked, bool]:
    """Both collections, and whether they are float32. If they were one object, they still are."""
    if _is_single(a) and _is_single(b):
        return a, b, True
    wide = _widened(a)
    return wide, wide if a is b else _widened(b), False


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
) -> NDArray[np.float64]:
    """Compute the distance from every series of `A` to every series of `B`.

    Parameters
    ----------
    A, B : array_like of shape (series, time) or (series, time, dim), or a list of series
        Series in a list may differ in length. `B` defaults to `A`. The work is done in float32 if
        every series is float32, and otherwise in float64.
    radius, max_slope, metric, steps, penalty, open_begin, open_end, n_threads
        As for `dtw`.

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
    a = _as_collection(A, "A")
    b = a if B is None or B is A else _as_collection(B, "B")
    distances = np.empty((len(a), len(b)))
    core.matrix(*_in_one_precision(a, b), distances, options, threads(n_threads))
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
    a, b = _as_collection(queries, "queries"), _as_collection(candidates, "candidates")
    if not isinstance(k, Integral) or not 1 <= k <= len(b):
        raise ValueError(f"k must be from 1 to the number of candidates, {len(b)}; got {k!r}")
    found = Neighbors(np.empty((len(a), k), np.intp), np.empty((len(a), k)))
    core.nearest(*_in_one_precision(a, b), *found, options, threads(n_threads))
    return found
