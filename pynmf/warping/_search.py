"""Finding a pattern in a long series."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pynmf._core import dtw as core
from pynmf._input import FLOATS
from pynmf._runtime import thread_count
from pynmf.engine import checks
from pynmf.warping._input import as_pair, plain_options


class Matches(NamedTuple):
    """The windows of a series that are nearest to a pattern, nearest first.

    Attributes
    ----------
    starts : ndarray of int, shape (matches,)
        A match is ``series[start : start + len(pattern)]``.
    distances : ndarray, shape (matches,)
    """

    starts: NDArray[np.intp]
    distances: NDArray[np.float64]


def dtw_search(
    pattern: ArrayLike,
    series: ArrayLike,
    radius: int | None = None,
    k: int = 1,
    normalize: bool = True,
    *,
    max_slope: float | None = None,
    penalty: float = 0.0,
    n_threads: int | None = None,
) -> Matches:
    """Find the best matches of a pattern in a long series, exactly.

    Every window as long as the pattern is a candidate. Lower bounds skip most of them, and change
    no result.

    Parameters
    ----------
    pattern, series : array_like, shape (time,) or (time, dim)
        The pattern must be no longer than the series.
    radius : int, optional
        How many frames the pattern may be warped by, within a window. The search is quickest with
        a tenth of the pattern's length or less.
    k : int
        The most matches to find.
    normalize : bool
        Give each dimension of the pattern, and of each window, mean 0 and variance 1, so that
        level and gain do not matter. A constant one becomes zeros.
    max_slope, penalty, n_threads
        As for `dtw`.

    Returns
    -------
    Matches
        Their `starts` and `distances`. Each is the nearest of the windows that overlap no match
        before it, and of equals the earliest. There are fewer than `k` if no such window is left.

    See Also
    --------
    dtw : With both ends open, finds one match of any length, without standardising.

    Examples
    --------
    >>> series = [0, 0, 5, 7, 7, 5, 0, 0, 10, 10, 30, 10, 0]
    >>> found = dtw_search([0, 1, 0, 0], series, radius=1, k=2)
    >>> found.starts.tolist(), found.distances.round(2).tolist()
    ([8, 2], [0.0, 1.27])
    """
    x, y = as_pair(pattern, series, ("pattern", "series"), FLOATS)
    options = plain_options(radius, max_slope, penalty)
    k = checks.whole("k", k, 1)
    return Matches._make(core.search(x, y, k, bool(normalize), options, thread_count(n_threads)))
