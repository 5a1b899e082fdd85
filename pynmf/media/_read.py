"""`read_video`."""

import math
import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from numbers import Integral, Real
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pynmf._runtime import thread_count
from pynmf.media._cutters import Fixed, Moving, Watch
from pynmf.media._face import PARTS, REGIONS, Which, follow_box, follow_face
from pynmf.media._open import Pictures, with_clip
from pynmf.media._source import Box, Source, VideoError
from pynmf.media._tiff import Choice

MAX_BYTES = 8 << 30


@dataclass(frozen=True, eq=False)
class Video:
    """Grey frames and where they came from.

    Attributes
    ----------
    frames : ndarray of shape (time, height, width)
        uint8; uint16 for more than 8 bits; floating point if the file is. With `color`, there
        is a fourth axis.
    times : ndarray of shape (time,)
        Seconds from the first frame of the file.
    numbers : ndarray of shape (time,)
        Each frame's number in the file, from 0.
    box : Box
        The part of the upright picture that was read. For a part of a face, which is followed
        as the head moves, this is where it was when the face was found.
    visible : ndarray of shape (time,)
        False for frames in which the face was lost. They show the place where it last was.
    placements : ndarray of shape (time, 4), or None
        For what was followed: the x and y of its square's centre, its side, and its clockwise
        tilt in radians.
    other_faces : int
        How many faces were found beside the largest, if none was chosen.
    """

    frames: NDArray[Any] = field(repr=False)
    times: NDArray[np.float64] = field(repr=False)
    numbers: NDArray[np.intp] = field(repr=False)
    box: Box
    visible: NDArray[np.bool_] = field(repr=False)
    placements: NDArray[np.float64] | None = field(default=None, repr=False)
    other_faces: int = field(default=0, repr=False)


def read_video(
    path: str | os.PathLike[str],
    *,
    region: str | Sequence[int] = "full",
    face: Which = None,
    track: Any = None,
    follow: bool = False,
    watch: Watch | None = None,
    start: float | None = None,
    stop: float | None = None,
    size: int | tuple[int, int] | None = None,
    fps: float | None = None,
    series: Choice = None,
    channel: Choice = None,
    color: bool = False,
    shrink_to_bytes: int | None = None,
    max_bytes: int = MAX_BYTES,
    progress: bool = False,
    n_threads: int | None = None,
) -> Video:
    """Read a video file, a GIF, a TIFF stack or a folder of images as upright grey frames.

    Each frame is cropped and scaled as it is decoded, so only the result is ever held.

    Parameters
    ----------
    path : path
        A folder's images are read in natural order (``2.png`` before ``10.png``).
    region : {"full", "face", "mouth", "eyes", "brows"} or (x, y, width, height)
        What to keep. A box is in pixels from the top left of the upright picture. A part of
        the face is followed as the head shifts, tilts, turns and comes closer.
    face : int or (x, y), optional
        Which of several faces: its place from the left, from 0, or a point on it. The default is
        the largest.
    track : path or array of shape (frames, landmarks, 2), optional
        Follow these landmarks, and not pynmf's tracker: OpenFace's CSV file, or 2, 5, 68, 468 or
        478 points in pixels for each frame of the file, NaN where there are none.
    follow : bool
        Follow what a box shows in the first frame that is read.
    watch : callable, optional
        For a part of the face, it is called with each frame's number, its whole picture, and the
        face's ``(x, y, side, tilt, aspect)`` or None. It starts again if the file is read twice.
    start, stop : float, optional
        Keep the frames with ``start <= time < stop``, in seconds.
    size : int or (height, width), optional
        An integer shrinks frames, in proportion, to about ``size * size`` pixels if they have
        more. A pair is the exact shape.
    fps : float, optional
        Replaces the file's own times. Images that have none are taken at 25 a second.
    series, channel : int or "all", optional
        Which to read of a TIFF file that holds several, from 0. "all" takes them as frames.
    color : bool
        Keep red, green and blue, along a last axis, for showing the clip. Nothing can be followed.
    shrink_to_bytes : int, optional
        Shrink the frames of a long clip further, so that all take about this much memory, but
        not below 32 x 32 pixels.
    max_bytes : int
        A result larger than this (8 GiB) is refused before it is decoded.
    progress : bool
        Show a progress bar.
    n_threads : int, optional
        The most threads to decode with; all cores by default.

    Returns
    -------
    Video
        With ``frames``, their ``times`` in seconds, their ``numbers`` in the file, and the ``box``.

    Raises
    ------
    FileNotFoundError
        If there is nothing at `path`.
    VideoError
        If the file is not a video, is truncated or damaged, or has no such times or box.
    NoFaceError
        If `region` names a part of the face and none is found. It is a `VideoError`.

    Examples
    --------
    >>> import tempfile, tifffile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     tifffile.imwrite(f"{folder}/clip.tif", np.zeros((50, 60, 80), np.uint16))
    ...     video = read_video(f"{folder}/clip.tif", region=(0, 0, 40, 40), start=1, size=20)
    >>> video.frames.shape, video.frames.dtype.name, float(video.times[0])
    ((25, 20, 20), 'uint16', 1.0)
    """
    path = Path(path)
    _check_options(region, size, shrink_to_bytes)
    if (face is not None or track is not None) and not (
        isinstance(region, str) and region in PARTS
    ):
        raise ValueError(f"face and track need a region of the face: {', '.join(PARTS)}")
    if color and (follow or (isinstance(region, str) and region in PARTS)):
        raise ValueError("color needs region='full', or a box that is not followed")
    threads, face = thread_count(n_threads), checked_face(face)

    def read(
        source: Source, numbers: range, times: NDArray[np.float64], pictures: Pictures
    ) -> Video:
        cutter: Fixed | Moving
        if isinstance(region, str) and region in PARTS:
            follower = follow_face(path, source, numbers, face, track, threads)
            cutter = Moving(follower, PARTS[region], source, watch)
        else:
            cutter = Fixed(_box(path, source, region))
            if follow and not isinstance(region, str):
                cutter = Moving(*follow_box(source, numbers[0], cutter.box), source)
        dtype = source.first.pixels.dtype
        pixel = np.dtype((dtype, 3)) if color else dtype
        frames = _allocate(
            path, len(numbers), cutter.shape, pixel, size, shrink_to_bytes, max_bytes
        )
        visible = [cutter.cut(n, picture, frames[n - numbers.start]) for n, picture in pictures]
        video = frames, times, np.arange(numbers.start, numbers.stop), cutter.box, np.array(visible)
        if isinstance(cutter, Fixed):
            return Video(*video)
        return Video(*video, np.array(cutter.placements), cutter.follower.others)

    return with_clip(path, read, threads, start, stop, fps, series, channel, progress, color)


def _allocate(
    path: Path,
    count: int,
    shape: tuple[int, int],
    dtype: np.dtype,
    size: Any,
    budget: int | None,
    limit: int,
) -> NDArray[Any]:
    height, width = _scaled(*shape, size)
    if budget is not None:
        side = math.isqrt(budget // (count * dtype.itemsize))
        height, width = _scaled(height, width, max(side, 32))
    if (needed := count * height * width * dtype.itemsize) > limit:
        raise VideoError(
            f"{path}: {count:,} frames of {width} x {height} would take "
            f"{needed / 2**30:.3g} GiB, above the limit of {limit / 2**30:.3g} GiB; "
            "give a smaller size, region or time range"
        )
    return np.empty((count, height, width), dtype)


def _check_options(region: Any, size: Any, budget: Any) -> None:
    def whole(values: Any, count: int, least: int) -> bool:
        return np.shape(values) == (count,) and all(
            isinstance(value, Integral) and int(value) >= least for value in values
        )

    named = isinstance(region, str)
    if not (region in REGIONS if named else whole(region, 4, 0) and min(region[2:]) > 0):
        raise ValueError(
            f"region must be one of {', '.join(REGIONS)}, or (x, y, width, height) in whole "
            f"pixels; got {region!r}"
        )
    if not (size is None or whole([size], 1, 1) or whole(size, 2, 1)):
        raise ValueError(f"size must be a positive integer or (height, width); got {size!r}")
    if not (budget is None or whole([budget], 1, 1)):
        raise ValueError(f"shrink_to_bytes must be a positive integer; got {budget!r}")


def checked_face(face: Any) -> Which:
    if isinstance(face, Integral) and int(face) >= 0:
        return int(face)
    if face is not None and not (np.shape(face) == (2,) and all(isinstance(x, Real) for x in face)):
        raise ValueError(f"face must be a number from 0, or a point (x, y); got {face!r}")
    return face


def _box(path: Path, source: Source, region: str | Sequence[int]) -> Box:
    height, width = source.first.pixels.shape[:2]
    box = Box(0, 0, width, height) if isinstance(region, str) else Box(*map(int, region))
    if box.x + box.width > width or box.y + box.height > height:
        raise VideoError(
            f"region {','.join(map(str, box))} (x, y, width, height) reaches outside "
            f"{path}, which is {width} x {height}"
        )
    return box


def _scaled(height: int, width: int, size: Any) -> tuple[int, int]:
    if np.ndim(size):
        return int(size[0]), int(size[1])
    scale = 1.0 if size is None else min(1.0, size / math.sqrt(height * width))
    return max(1, round(height * scale)), max(1, round(width * scale))
