"""Video files and GIFs, through PyAV."""

import re
import sys
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pynmf import _core
from pynmf._runtime import require
from pynmf.media._source import Picture, VideoError
from pynmf.media._truncation import is_truncated

# FFmpeg plays text files as scrolling pictures.
_TEXT_CODECS = {"ansi", "bintext", "xbin", "idf"}
# Pixel formats whose first plane is the brightness, in native integers.
_LUMA_FIRST = re.compile(r"(yuv[aj]?4\d\dp|gray|nv\d\d)((9|1\d)le)?")
_MAX_DELAY = 16  # Frames by which H.264 and HEVC may store a picture out of order.
_FULL_RANGE = 2  # AVCOL_RANGE_JPEG


def _grey(frame: Any, convert: Callable[..., Any]) -> Picture:
    """The brightness of a decoded frame, on the full range of 8 bits or, if it has more, of 16."""
    bits = max(component.bits for component in frame.format.components)
    if not _LUMA_FIRST.fullmatch(name := frame.format.name):
        return Picture(convert(frame, format="gray16le" if bits > 8 else "gray").to_ndarray())
    plane = frame.planes[0]
    dtype = np.dtype(np.uint16 if bits > 8 else np.uint8)
    pixels = np.frombuffer(plane, dtype).reshape(plane.height, -1)[:, : plane.width]
    white = 256**dtype.itemsize - 1
    if frame.color_range == _FULL_RANGE or name.startswith(("gray", "yuvj")):
        return Picture(pixels, white / (2**bits - 1))
    return Picture(pixels, white / (219 << bits - 8), -white * 16 / 219)


class Movie:
    """A first pass reads the packets without decoding them, to learn every frame's time."""

    def __init__(self, path: Path, threads: int) -> None:
        self._path = path
        self._threads = threads or _core.default_threads()
        # One converter for all frames: setting it up takes longer than using it.
        self._convert = partial(
            require("av.video.reformatter", "video").VideoReformatter().reformat, threads=1
        )
        with self._opened() as (container, stream):
            stream.thread_count = 1
            if is_truncated(path, container.format.name):
                raise VideoError(f"{path} is truncated: it ends early. Copy or export it again")
            rate = float(stream.guessed_rate or 25)
            tick = stream.time_base
            stamps, keys, frame = [], [], None
            for number, packet in enumerate(filter(lambda p: p.size, container.demux(stream))):
                if not packet.is_discard:
                    stamps.append(packet.pts)
                if packet.is_keyframe:
                    keys.append((number, packet.pts))
                frame = frame or next(iter(stream.decode(packet)), None)
            frame = frame or next(iter(stream.decode()), None)
            reorders = container.format.name == "avi" and stream.codec_context.has_b_frames
        if frame is None:
            raise VideoError(f"{path} holds no frame that can be decoded")

        matrix = frame.side_data.get("DISPLAYMATRIX")
        self._turn = np.frombuffer(matrix, np.int32)[[0, 1, 3, 4]] if matrix else (1, 0, 0, 1)
        self._layout = (frame.width, frame.height, frame.format.name)
        self.first = self._picture(frame)

        # If the stamps cannot be trusted, frames are counted from the start, at a steady rate.
        self._numbers: dict[int, int] | None = None
        self._keys = np.zeros((1, 2), int)  # For each key frame: packet number, frame number.
        self.times = np.arange(len(stamps)) / rate
        if not reorders and _are_sound(stamps):
            start = frame.pts if frame.pts in stamps else min(stamps)
            shown = sorted(stamp for stamp in stamps if stamp >= start)
            self._numbers = {stamp: number for number, stamp in enumerate(shown)}
            self.times = (np.array(shown) - start) * float(tick.numerator) / tick.denominator
            later = [(at, self._numbers[pts]) for at, pts in keys if self._numbers.get(pts)]
            self._keys = np.array([(0, 0), *later])

    def pictures(self, numbers: Sequence[int]) -> Generator[tuple[int, Picture]]:
        wanted, latest = set(numbers), -1
        with closing(self._frames(numbers)) as frames:
            for count, frame in enumerate(frames):
                number = count if self._numbers is None else self._numbers.get(frame.pts, -1)
                if number in wanted and number > latest:
                    latest = number
                    yield number, self._picture(frame)
                if number >= numbers[-1]:
                    return

    def _frames(self, numbers: Sequence[int]) -> Generator[Any]:
        """Decode from the key frame before each wanted frame. Skipping packets, unlike seeking,
        is exact in every container."""
        groups = np.unique(np.searchsorted(self._keys[:, 1], numbers, "right") - 1)
        with self._opened() as (container, stream):
            stream.thread_type = "AUTO"
            stream.thread_count = min(self._threads, 16)
            packets = filter(lambda p: p.size, container.demux(stream))
            starts, position = [*self._keys[:, 0].tolist(), None], 0
            for run in np.split(groups, np.flatnonzero(np.diff(groups) > 1) + 1):
                # The next key frame's group can open with frames that are shown before it.
                start, end = starts[run[0]], starts[run[-1] + 1]
                end = end and min(end + 1 + _MAX_DELAY, starts[run[-1] + 2] or sys.maxsize)
                for packet in islice(packets, start - position, end and end - position):
                    yield from stream.decode(packet)
                yield from stream.decode()
                stream.codec_context.flush_buffers()
                position = end

    def _picture(self, frame: Any) -> Picture:
        if (frame.width, frame.height, frame.format.name) != self._layout:  # As in video calls.
            frame = self._convert(frame, *self._layout)
        picture = _grey(frame, self._convert)
        return picture._replace(pixels=_upright(picture.pixels, *self._turn))

    @contextmanager
    def _opened(self) -> Iterator[tuple[Any, Any]]:
        av = require("av", "video")
        problem = "is not a video, or is truncated"
        try:
            # An absolute path is never taken for a URL.
            with av.open(str(self._path.absolute()), metadata_errors="replace") as container:
                stream = container.streams.best("video")
                if not stream or not stream.codec_context or stream.name in _TEXT_CODECS:
                    raise VideoError(f"{self._path} is not a video: it holds no pictures")
                problem = "is damaged"
                yield container, stream
        except av.FFmpegError as error:
            raise VideoError(f"{self._path} {problem} ({error.strerror})") from error


def _are_sound(stamps: list[Any]) -> bool:
    """Whether packets have distinct stamps, out of order no further than a codec puts them."""
    if not stamps or None in stamps or len(set(stamps)) < len(stamps):
        return False
    return bool(abs(np.argsort(stamps) - np.arange(len(stamps))).max() <= 2 * _MAX_DELAY)


def _upright(pixels: NDArray[Any], a: int, b: int, c: int, d: int) -> NDArray[Any]:
    """Apply a display matrix, which sends (x, y) to (a x + c y, b x + d y), by quarter turns."""
    if abs(b) > abs(a):
        pixels, a, d = pixels.T, c, b
    return pixels[:: -1 if d < 0 else 1, :: -1 if a < 0 else 1]
