"""`align`."""

from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pynmf import phases
from pynmf._core.nmf import Options, Penalty
from pynmf._input import checked_frames
from pynmf._runtime import thread_count
from pynmf.alignment._joint import TOL, as_dataset, fit_jointly
from pynmf.alignment._paths import Path, resample, shared_clock
from pynmf.alignment._scaling import enlarged, shrunk
from pynmf.alignment._start import check_lengths, search_path
from pynmf.engine import checks
from pynmf.engine.labels import shared_order
from pynmf.engine.loop import Loop
from pynmf.engine.parameters import slow_precision
from pynmf.warping import dtw

Doubles = NDArray[np.float64]

# A weak coupling makes the parts correspond, yet leaves each clip's coefficients true to its own
# frames. A strong one bends them to whatever path it is given, and they then have nothing to add.
COUPLING, SMOOTHNESS, TETHER, ITERATIONS = 0.05, 0.05, 0.4, 30
LAST_TETHER = 0.03


@dataclass(frozen=True, eq=False)
class Alignment:
    """Which frames of two clips belong together, and what the clips have in common.

    Attributes
    ----------
    path : ndarray of shape (steps, 2)
        Rows (frame of a, frame of b), from the first frames to the last in unit steps.
    parts_a, parts_b : ndarrays of shape (n_components, ...)
        Nonnegative images of unit length, above each pixel's darkest value. Part k of a rises and
        falls with part k of b, and the pair that shares most variance comes first. Large
        frames are analysed at about 64 x 64 pixels, and their parts are interpolated from that.
    coefficients_a, coefficients_b : ndarrays of shape (time, n_components)
        How strong each part is in each frame, in units of the clip's standard deviation.
    start : ndarray of shape (steps, 2)
        The path before the joint fit.
    """

    path: Path = field(repr=False)
    parts_a: Doubles = field(repr=False)
    parts_b: Doubles = field(repr=False)
    coefficients_a: Doubles = field(repr=False)
    coefficients_b: Doubles = field(repr=False)
    start: Path = field(repr=False)

    def __repr__(self) -> str:
        frames_a, frames_b = self.path[-1] + 1
        return f"Alignment({frames_a} with {frames_b} frames, {len(self.parts_a)} parts)"

    def resample(
        self, values: ArrayLike, *, onto: Literal["a", "b"], average: bool = False
    ) -> NDArray[Any]:
        """Put one clip's frames, labels or times on the other's clock: see `resample`."""
        return resample(values, self.path, onto=onto, average=average)


def align(
    frames_a: ArrayLike,
    frames_b: ArrayLike,
    *,
    stabilize: bool = True,
    n_components: int = 10,
    n_threads: int | None = None,
) -> Alignment:
    """Match the frames of two clips of the same action.

    The clips may show different people or views, at different sizes and speeds. They are
    stabilised, searched for a start, and then factorised together as in `TimeWarpedNMF`. The first
    frames are matched with each other and so are the last, so cut both clips to the same action.

    Parameters
    ----------
    frames_a, frames_b : arrays of shape (time, height, width) or (time, features)
        Nonnegative, in any units, best cropped to the part that moves. Up to 10,000 frames each;
        or more in one, up to 50,000, while the product of the lengths stays within 100 million.
    stabilize : bool
        Also look at the frames without their shake and flicker. Rows are never stabilised.
    n_components : int
        The number of shared parts.
    n_threads : int, optional
        The most threads for the core; all by default. The result does not depend on it.

    Returns
    -------
    Alignment
        With the ``path``, the shared parts, and ``resample``.

    Examples
    --------
    >>> from pynmf.phases import demo_clip
    >>> a, b = demo_clip(0), demo_clip(1)
    >>> result = align(a.frames, b.frames)
    >>> result.path[[0, -1]].tolist()
    [[0, 0], [119, 119]]
    >>> bool(np.mean(result.resample(b.labels, onto="a") == a.labels) > 0.95)
    True
    """
    checks.whole("n_components", n_components, 1, checks.MAX_RANK)
    threads = thread_count(n_threads)
    given = checked_frames("frames_a", frames_a), checked_frames("frames_b", frames_b)
    check_lengths(len(given[0]), len(given[1]))
    clips = shrunk(given[0]), shrunk(given[1])
    a, b = (
        phases.stabilize(clip, n_threads=n_threads) if stabilize and clip.ndim == 3 else clip
        for clip in clips
    )
    pairs = [clips] if a is clips[0] and b is clips[1] else [(a, b), clips]
    columns = shared_order(frames_a, frames_b)
    start = search_path([(x, y[..., columns]) for x, y in pairs], n_threads)

    problems = [
        (
            as_dataset(_moving_part(clip), threads),
            Options(n_components, Penalty(slow_precision(len(clip)), SMOOTHNESS), tol=TOL),
        )
        for clip in (a, b)
    ]
    fit = fit_jointly(problems, start, Loop(ITERATIONS), coupling=COUPLING, tether=TETHER)
    codes = [fit.coefficients[n] * fit.scales[n] for n in (0, 1)]
    # The joint objective charges each step its frames' errors, which favours short paths.
    # The last warp looks at the coefficients alone.
    clocks = [LAST_TETHER**0.5 * clock for clock in shared_clock(start)]
    series = [np.column_stack([codes[n], clocks[n]]) for n in (0, 1)]
    path = dtw(series[0], series[1], n_threads=n_threads).path if len(start) > 1 else start

    along_a, along_b = codes[0][path[:, 0]], codes[1][path[:, 1]]
    order = np.argsort(-np.mean((along_a - along_a.mean(axis=0)) * along_b, axis=0), kind="stable")
    return Alignment(
        path,
        enlarged(fit.bases[0][order].reshape(-1, *a.shape[1:]), given[0].shape[1:]),
        enlarged(fit.bases[1][order].reshape(-1, *b.shape[1:]), given[1].shape[1:]),
        codes[0][:, order],
        codes[1][:, order],
        start,
    )


def _moving_part(frames: NDArray[Any]) -> NDArray[Any]:
    """What lies above each pixel's darkest value, as bytes or as float32 up to 1.

    The still background differs between clips, and would take most of every coefficient.
    """
    above = np.subtract(frames, frames.min(axis=0), order="C")
    if above.dtype == np.uint8:
        return above
    return np.divide(above, above.max() or 1, out=np.empty(above.shape, np.float32))
