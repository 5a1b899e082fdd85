"""The average of series under warping."""

from numpy.typing import ArrayLike

from pynmf._core import dtw as core
from pynmf._input import FLOAT32, FLOAT64
from pynmf._runtime import thread_count
from pynmf.engine import checks
from pynmf.engine.labels import Axis, matched
from pynmf.warping._collections import Collection, as_collections, in_one_precision
from pynmf.warping._input import Floats, as_series, plain_options


def as_result(center: Floats, single: bool) -> Floats:
    """A centre from the core, in the precision of the series, and flat if they are scalar."""
    return (center[:, 0] if center.shape[1] == 1 else center).astype(FLOAT32 if single else FLOAT64)


def dtw_average(
    series: Collection,
    radius: int | None = None,
    *,
    init: ArrayLike | None = None,
    max_iter: int = 100,
    tol: float = 1e-5,
    max_slope: float | None = None,
    penalty: float = 0.0,
    n_threads: int | None = None,
) -> Floats:
    """Compute the barycentre of some series: one whose sum of costs to them is a local minimum.

    Each iteration warps the barycentre to every series, and moves each of its frames towards the
    mean of the frames that it is matched with. No iteration raises the sum.

    Parameters
    ----------
    series : array_like of shape (series, time) or (series, time, dim), or a list of series
        Series in a list may differ in length.
    init : array_like, shape (time,) or (time, dim), optional
        The first guess, which sets the length. By default the result has the median length, and
        starts from the better of the plain mean and a medoid.
    max_iter : int
        The most iterations.
    tol : float
        Stop when an iteration lowers the sum of costs by at most this share of it.
    radius, max_slope, penalty, n_threads
        As for `dtw`.

    Returns
    -------
    ndarray, shape (time,) if a frame is one number, and otherwise (time, dim)
        It is float32 if every series is.

    See Also
    --------
    DTWKMeans : Finds groups, and the barycentre of each.

    References
    ----------
    Petitjean, Ketterlin and Gancarski, "A global averaging method for dynamic time warping, with
    applications to clustering", Pattern Recognition 44, 2011.

    Examples
    --------
    >>> dtw_average([[0, 2, 0, 0, 0], [0, 0, 3, 0, 0], [0, 0, 0, 4, 0]]).max()
    np.float64(3.0)
    """
    axes: list[Axis] = []
    group, _, single = in_one_precision(*as_collections(series, series, ["series"], axes))
    if init is not None:
        init = as_series(matched("init", init, axes), "init").astype(FLOAT64)
    center = core.average(
        group,
        single,
        init,
        checks.whole("max_iter", max_iter, 1),
        checks.number("tol", tol),
        plain_options(radius, max_slope, penalty),
        thread_count(n_threads),
    )
    return as_result(center, single)
