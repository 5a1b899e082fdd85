"""Warping one pair of series."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pynmf._core import dtw as core
from pynmf._runtime import thread_count
from pynmf.warping._input import Metric, Steps, as_floats, as_pair


class DTWResult(NamedTuple):
    """The cheapest path between two series.

    Attributes
    ----------
    path : ndarray of int, shape (length, 2)
        The matched frames ``(i, j)`` of the first and second series, in order.
    cost : float
        The sum of local costs and penalties along the path.
    distance : float
        The root of `cost` under the ``"squared"`` metric; otherwise `cost` itself.
    """

    path: NDArray[np.intp]
    cost: float
    distance: float


def dtw(
    a: ArrayLike,
    b: ArrayLike,
    radius: int | None = None,
    *,
    max_slope: float | None = None,
    metric: Metric = "squared",
    steps: Steps = "symmetric1",
    penalty: float = 0.0,
    open_begin: bool = False,
    open_end: bool = False,
    path_memory: int = 2**26,
    n_threads: int | None = None,
) -> DTWResult:
    """Find the cheapest way to match the frames of two series, in order.

    Parameters
    ----------
    a, b : array_like, shape (time,) or (time, dim)
        Their lengths n and m may differ. Frames with more axes, such as images, are flattened.
        The work is done in float32 if both are float32 and have 16,384 frames at most, and
        otherwise in float64. Large uint8 frames are compared in integers, with the same result.
    radius : int, optional
        Sakoe-Chiba band: ``-radius - max(0, n-m) <= j-i <= radius + max(0, m-n)``. With an open
        end, the band is not widened to reach that end of a longer `b`. Both cannot be open.
    max_slope : float, optional
        Itakura band: seen from both corners, the path's slope stays within this factor of the
        diagonal's.
    metric : {"squared", "absolute", "euclidean", "cosine"}
        The cost of matching two frames.
    steps : {"symmetric1", "symmetric2", "asymmetric"}
        ``"symmetric1"`` advances either series or both by one frame. ``"symmetric2"`` also counts
        a cell twice when both advance. ``"asymmetric"`` advances `a` by one, and `b` by 0, 1 or 2.
    penalty : float
        Added to the cost for each step that does not advance both series by one frame.
    open_begin, open_end : bool
        Let the path begin, or end, at any frame of `b`. Set both to find `a` within `b`.
        Under ``"symmetric2"``, `open_end` alone takes the end j of least ``cost / (n + j + 1)``.
    path_memory : int
        About how many bytes to spend on finding the path. Less takes longer, and changes no result.
    n_threads : int, optional
        The most threads to use; all cores by default. It changes no result.

    Returns
    -------
    DTWResult
        The `path`, its `cost` and the `distance`. Of equally cheap steps to a cell, the path takes
        the diagonal one, then the one that advances only `a`.

    Examples
    --------
    >>> result = dtw([1, 3, 4, 9, 8, 2], [2, 7, 6, 0])
    >>> result.cost
    18.0
    >>> result.path.tolist()
    [[0, 0], [1, 0], [2, 0], [3, 1], [4, 2], [5, 3]]
    """
    options = radius, max_slope, metric, steps, penalty, open_begin, open_end
    return DTWResult._make(core.path(*as_pair(a, b), options, thread_count(n_threads), path_memory))


def dtw_distance(
    a: ArrayLike,
    b: ArrayLike,
    radius: int | None = None,
    *,
    max_slope: float | None = None,
    metric: Metric = "squared",
    steps: Steps = "symmetric1",
    penalty: float = 0.0,
    open_begin: bool = False,
    open_end: bool = False,
    n_threads: int | None = None,
) -> float:
    """Compute ``dtw(a, b).distance`` without the path.

    Parameters
    ----------
    a, b, radius, max_slope, metric, steps, penalty, open_begin, open_end, n_threads
        As for `dtw`.

    Returns
    -------
    float

    Examples
    --------
    >>> dtw_distance([0, 0, 0, 9], [0, 9, 9, 9])
    0.0
    >>> dtw_distance([0, 0, 0, 9], [0, 9, 9, 9], radius=1)
    9.0
    """
    options = radius, max_slope, metric, steps, penalty, open_begin, open_end
    return core.distance(*as_pair(a, b), options, thread_count(n_threads))


def dtw_from_costs(
    costs: ArrayLike,
    radius: int | None = None,
    *,
    max_slope: float | None = None,
    steps: Steps = "symmetric1",
    penalty: float = 0.0,
    open_begin: bool = False,
    open_end: bool = False,
    path_memory: int = 2**26,
    n_threads: int | None = None,
) -> DTWResult:
    """Find the cheapest path through a matrix of local costs.

    Parameters
    ----------
    costs : array_like, shape (n, m)
        The cost of matching frame i of one series with frame j of the other. It may be negative,
        and infinity forbids the match.
    radius, max_slope, steps, penalty, open_begin, open_end, path_memory, n_threads
        As for `dtw`.

    Returns
    -------
    DTWResult
        Its `distance` is its `cost`.

    Examples
    --------
    >>> result = dtw_from_costs([[0, 1, 5], [4, 3, 0]], penalty=0.5)
    >>> result.path.tolist(), result.cost
    ([[0, 0], [0, 1], [1, 2]], 1.5)
    """
    options = radius, max_slope, "squared", steps, penalty, open_begin, open_end
    matrix = as_floats(costs, "costs")
    if matrix.ndim != 2:
        raise ValueError(f"costs must be a matrix; got shape {matrix.shape}")
    return DTWResult._make(core.from_costs(matrix, options, thread_count(n_threads), path_memory))
