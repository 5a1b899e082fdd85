"""`read_video`."""

import errno
import math
import os
from collections.abc import Generator, Iterable, Sequence
from contextlib import closing, nullcontext, suppress
from dataclasses import dataclass, field
from numbers import Integral, Real
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pynmf._core import vision
from pynmf._runtime import thread_count
from pynmf.media._face import PARTS, REGIONS, FacePart, NoFaceError, find_face
from pynmf.media._movie import MiscountError, Movie
from pynmf.media._source import Box, Picture, Source, VideoError
from pynmf.media._stills import Animation, Folder, is_animation
from pynmf.media._tiff import Choice, Stack, is_tiff

MAX_BYTES = 8 << 30
_FACE_SAMPLES = 16


@dataclass(frozen=True, eq=False)
class Video:
    """Grey frames and where they came from.

    Attributes
    ----------
    frames : ndarray of shape (time, height, width)
        uint8; uint16 for more than 8 bits; floating point if the file is.
    times : ndarray of shape (time,)
        Seconds from the first frame of the file.
    numbers : ndarray of shape (time,)
        Each frame's number in the file, from 0.
    box : Box
        The part of the upright picture that was read. For a part of a face, which is followed
        as the head moves, this is where it was when the face was found.
    visible : ndarray of shape (time,)
        False for frames in which the face was lost. They show the place where it last was.
    """

    frames: NDArray[Any] = field(repr=False)
    times: NDArray[np.float64] = field(repr=False)
    numbers: NDArray[np.intp] = field(repr=False)
    box: Box
    visible: NDArray[np.bool_] = field(repr=False)


def read_video(
    path: str | os.PathLike[str],
    *,
    region: str | Sequence[int] = "full",
    start: float | None = None,
    stop: float | None = None,
    size: int | tuple[int, int] | None = None,
    fps: float | None = None,
    series: Choice = None,
    channel: Choice = None,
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
        the face is followed as the head shifts, tilts and comes closer.
    start, stop : float, optional
        Keep the frames with ``start <= time < stop``, in seconds.
    size : int or (height, width), optional
        An integer shrinks frames, in proportion, to about ``size * size`` pixels if they have
        more. A pair is the exact shape.
    fps : float, optional
        Replaces the file's own times. Images that have none are taken at 25 a second.
    series, channel : int or "all", optional
        Which to read of a TIFF file that holds several, from 0. "all" takes them as frames.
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
    _check_options(region, start, stop, size, fps, shrink_to_bytes)
    threads = thread_count(n_threads)

    def read(source: Source) -> Video:
        times = source.times if fps is None else np.arange(source.count) / fps
        numbers = _numbers_between(path, times, start, stop)
        cutter = _cutter(path, source, region, numbers, n_threads)
        dtype = source.first.pixels.dtype
        frames = _allocate(path, len(numbers), cutter.box, dtype, size, shrink_to_bytes, max_bytes)
        with (
            closing(source.pictures(numbers)) as pictures,
            _bar(pictures, path.name, len(numbers)) if progress else nullcontext(pictures) as shown,
        ):
            visible = [cutter.cut(picture, frames[n - numbers.start]) for n, picture in shown]
        chosen = np.arange(numbers.start, numbers.stop)
        return Video(frames, times[chosen], chosen, cutter.box, np.array(visible))

    with closing(_open(path, threads, stop if fps is None else None, series, channel)) as source:
        if isinstance(source, Movie):
            with suppress(MiscountError):
                return read(source)
            source.recount()
        return read(source)


def _bar(pictures: Iterable[Any], name: str, total: int) -> Any:
    from tqdm import tqdm

    return tqdm(pictures, desc=name, total=total, unit="frame", leave=False)


def _allocate(
    path: Path, count: int, box: Box, dtype: np.dtype, size: Any, budget: int | None, limit: int
) -> NDArray[Any]:
    height, width = _scaled(box.height, box.width, size)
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


def _check_options(region: Any, start: Any, stop: Any, size: Any, fps: Any, budget: Any) -> None:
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
    for name, value in (("start", start), ("stop", stop)):
        if value is not None and not (isinstance(value, Real) and float(value) >= 0):
            raise ValueError(f"{name} must be a time in seconds, from 0; got {value!r}")
    if start is not None and stop is not None and start >= stop:
        raise ValueError(f"start must be before stop; got start={start:g} and stop={stop:g}")
    if fps is not None and not (isinstance(fps, Real) and 0 < float(fps) < math.inf):
        raise ValueError(f"fps must be a positive number; got {fps!r}")


def _open(path: Path, threads: int, stop: float | None, series: Choice, channel: Choice) -> Source:
    choices = {"series": series, "channel": channel}
    for name, value in choices.items():
        if value not in (None, "all") and not (isinstance(value, Integral) and int(value) >= 0):
            raise ValueError(f"{name} must be a number from 0, or 'all'; got {value!r}")
    if not path.exists():
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), str(path))
    if path.is_file() and is_tiff(path):
        return Stack(path, threads, series, channel)
    for name, value in choices.items():
        if value not in (None, 0, "all"):
            raise VideoError(f"{path} has no {name} {value}: only TIFF files hold several")
    if path.is_dir():
        return Folder(path, threads)
    if not path.is_file():
        raise VideoError(f"{path} is a pipe or a device; save the video to a file first")
    return Animation(path) if is_animation(path) else Movie(path, threads, stop)


def _numbers_between(
    path: Path, times: NDArray[np.float64], start: float | None, stop: float | None
) -> range:
    bounds = np.array([start or 0, math.inf if stop is None else stop], float)
    numbers = range(*np.searchsorted(times, bounds - 1e-9))
    if not numbers:
        until = "" if stop is None else f" to {stop:g} s"
        extent = f"its {len(times):,} frames run from 0 to {times[-1]:.2f} s"
        cause = extent if times[-1] < bounds[0] else "that lies between two frames"
        raise VideoError(f"{path} has no frame from {bounds[0]:g} s{until}; {cause}")
    return numbers


@dataclass(frozen=True)
class _Fixed:
    """Cuts the same box from each picture."""

    box: Box

    def cut(self, picture: Picture, result: NDArray[Any]) -> bool:
        x, y, width, height = self.box
        pixels = picture.pixels[y : y + height, x : x + width]
        if (
            pixels.shape == result.shape
            and pixels.strides[1] == pixels.itemsize
            and picture[1:] == (1, 0)
        ):
            result[:] = pixels
        else:
            vision.resize(pixels, result, picture.gain, picture.offset)
        return True


def _cutter(
    path: Path, source: Source, region: str | Sequence[int], numbers: range, n_threads: int | None
) -> _Fixed | FacePart:
    if isinstance(region, str) and region in PARTS:
        with closing(_samples(source, numbers)) as samples:
            for picture in samples:
                if face := find_face(picture.pixels, n_threads=n_threads):
                    return FacePart(picture, face, region, thread_count(n_threads))
        raise NoFaceError(f"found no face in {path}")
    height, width = source.first.pixels.shape
    box = Box(0, 0, width, height) if isinstance(region, str) else Box(*map(int, region))
    if box.x + box.width > width or box.y + box.height > height:
        raise VideoError(
            f"region {','.join(map(str, box))} (x, y, width, height) reaches outside "
            f"{path}, which is {width} x {height}"
        )
    return _Fixed(box)


def _samples(source: Source, numbers: range) -> Generator[Picture]:
    """Pictures spread over the range, in which to look for a face."""
    numbers = numbers[:: -(-len(numbers) // _FACE_SAMPLES)]
    if isinstance(source, Movie) and numbers[0] == 0:  # It is decoded already.
        yield source.first
        numbers = numbers[1:]
    if numbers:
        with closing(source.pictures(numbers)) as pictures:
            yield from (picture for _, picture in pictures)


def _scaled(height: int, width: int, size: Any) -> tuple[int, int]:
    if np.ndim(size):
        return int(size[0]), int(size[1])
    scale = 1.0 if size is None else min(1.0, size / math.sqrt(height * width))
    return max(1, round(height * scale)), max(1, round(width * scale))
