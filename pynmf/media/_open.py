"""Opening a clip of any kind, and choosing its frames."""

import errno
import math
import os
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from numbers import Integral, Real
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pynmf.media._movie import MiscountError, Movie
from pynmf.media._source import Picture, Source, VideoError
from pynmf.media._stills import Animation, Folder, is_animation
from pynmf.media._tiff import Choice, Stack, is_tiff

Pictures = Iterator[tuple[int, Picture]]


def with_clip[Result](
    path: Path,
    use: Callable[[Source, range, NDArray[np.float64], Pictures], Result],
    threads: int,
    start: float | None = None,
    stop: float | None = None,
    fps: float | None = None,
    series: Choice = None,
    channel: Choice = None,
    progress: bool = False,
    color: bool = False,
) -> Result:
    """Call `use` with the open file, and the numbers, times and pictures of the frames in the
    range. It is called again if the frames turn out to be others than the file promised."""

    def attempt(source: Source) -> Result:
        times = source.times if fps is None else np.arange(source.count) / fps
        numbers = _numbers_between(path, times, start, stop)
        with (
            closing(source.pictures(numbers)) as pictures,
            closing(shown(pictures, numbers)) as bar,
        ):
            return use(source, numbers, times[numbers.start : numbers.stop].copy(), iter(bar))

    def shown(pictures: Pictures, numbers: range) -> Any:
        if not progress:
            return pictures
        from tqdm import tqdm

        return tqdm(pictures, desc=path.name, total=len(numbers), unit="frame", leave=False)

    _check_times(start, stop, fps)
    with closing(
        _open(path, threads, stop if fps is None else None, series, channel, color)
    ) as source:
        if isinstance(source, Movie):
            with suppress(MiscountError):
                return attempt(source)
            source.recount()
        return attempt(source)


def _check_times(start: Any, stop: Any, fps: Any) -> None:
    for name, value in (("start", start), ("stop", stop)):
        if value is not None and not (isinstance(value, Real) and float(value) >= 0):
            raise ValueError(f"{name} must be a time in seconds, from 0; got {value!r}")
    if start is not None and stop is not None and start >= stop:
        raise ValueError(f"start must be before stop; got start={start:g} and stop={stop:g}")
    if fps is not None and not (isinstance(fps, Real) and 0 < float(fps) < math.inf):
        raise ValueError(f"fps must be a positive number; got {fps!r}")


def _open(
    path: Path, threads: int, stop: float | None, series: Choice, channel: Choice, color: bool
) -> Source:
    choices = {"series": series, "channel": channel}
    for name, value in choices.items():
        if value not in (None, "all") and not (isinstance(value, Integral) and int(value) >= 0):
            raise ValueError(f"{name} must be a number from 0, or 'all'; got {value!r}")
    if not path.exists():
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), str(path))
    if path.is_file() and is_tiff(path):
        return Stack(path, threads, series, channel, color)
    for name, value in choices.items():
        if value not in (None, 0, "all"):
            raise VideoError(f"{path} has no {name} {value}: only TIFF files hold several")
    if path.is_dir():
        return Folder(path, threads, color)
    if not path.is_file():
        raise VideoError(f"{path} is a pipe or a device; save the video to a file first")
    return Animation(path, color) if is_animation(path) else Movie(path, threads, stop, color)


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
