"""Video files and GIFs, through PyAV."""

import math
import re
import sys
from collections import deque
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from functools import cache, partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pynmf import _core
from pynmf._core import vision
from pynmf._runtime import require
from pynmf.media._source import Picture, VideoError
from pynmf.media._truncation import is_truncated

# FFmpeg plays text files as scrolling pictures.
_TEXT_CODECS = {"ansi", "bintext", "xbin", "idf"}
# Pixel formats whose first plane is the brightness, in native integers.
_LUMA_FIRST = re.compile(r"(yuv[aj]?4\d\dp|gray|nv\d\d)((9|1\d)le)?")
_MAX_DELAY = 16  # Frames by which H.264 and HEVC may store a picture out of order.
_FULL_RANGE = 2  # AVCOL_RANGE_JPEG
_HELD_BYTES = 32 << 20  # Of packets, kept so that the file need not be read twice.


class Movie:
    """A first pass reads the packets without decoding them, to learn every frame's time.

    It ends a little after `stop` seconds. The first call of `pictures` goes on with that pass's
    decoder and packets if it can; other calls open the file again.
    """

    def __init__(self, path: Path, threads: int, stop: float | None = None) -> None:
        self._path = path
        self._threads = min(threads or _core.default_threads(), 16)
        # One converter for all frames: setting it up takes longer than using it.
        self._convert = partial(
            require("av.video.reformatter", "video").VideoReformatter().reformat, threads=1
        )
        with ExitStack() as stack:
            container, stream = stack.enter_context(self._opened())
            if is_truncated(path, container.format.name):
                raise VideoError(f"{path} is truncated: it ends early. Copy or export it again")
            scan = _Scan(container, stream, math.inf if stop is None else stop)
            if not scan.frames:
                raise VideoError(f"{path} holds no frame that can be decoded")
            frame = scan.frames[0]
            matrix = frame.side_data.get("DISPLAYMATRIX")
            self._turn = np.frombuffer(matrix, np.int32)[[0, 1, 3, 4]].tolist() if matrix else None
            self._layout = (frame.width, frame.height, frame.format.name)
            self.first = self._picture(frame)
            self._number_frames(scan, container.format.name)
            self._scan: _Scan | None = scan
            self._file = stack.pop_all()

    def close(self) -> None:
        self._scan = None
        self._file.close()

    def _number_frames(self, scan: "_Scan", container: str) -> None:
        """If the stamps cannot be trusted, frames are counted from the start, at a steady rate."""
        stamps, tick, first = scan.stamps, scan.stream.time_base, scan.frames[0].pts
        self._numbers: dict[int, int] | None = None
        self._keys = np.zeros((1, 2), int)  # For each key frame: packet number, frame number.
        self.times = np.arange(len(stamps)) / scan.rate
        reorders = container == "avi" and scan.stream.codec_context.has_b_frames
        if not reorders and _are_sound(stamps):
            start = first if first in stamps else min(stamps)
            shown = sorted(stamp for stamp in stamps if stamp >= start)
            self._numbers = {stamp: number for number, stamp in enumerate(shown)}
            self.times = (np.array(shown) - start) * float(tick.numerator) / tick.denominator
            later = [(at, self._numbers[pts]) for at, pts in scan.keys if self._numbers.get(pts)]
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
        runs, scan, self._scan = self._runs(numbers), self._scan, None
        with ExitStack() as stack:
            if scan and runs[0][0] >= scan.dropped:
                stack.enter_context(self._named("is damaged"))
                stream, packets, position = scan.stream, iter(scan.held), scan.dropped
                if runs[0][0] == 0 < scan.fed <= runs[0][1]:
                    yield from scan.frames
                    runs[0] = (scan.fed, runs[0][1])
                else:
                    stream.codec_context.flush_buffers()
            else:
                scan = None  # Frees its packets and frames.
                self.close()
                container, stream = stack.enter_context(self._opened())
                packets, position = _packets(container, stream), 0
            for start, end in runs:
                run = islice(packets, start - position, end - position)
                yield from self._decode(stream, run, numbers[0])
                position = end

    def _runs(self, numbers: Sequence[int]) -> list[tuple[int, int]]:
        """The ranges of packets that hold these frames."""
        groups = np.unique(np.searchsorted(self._keys[:, 1], numbers, "right") - 1)
        starts = [*self._keys[:, 0].tolist(), sys.maxsize, sys.maxsize]
        # The next key frame's group can open with frames that are shown before it.
        return [
            (starts[run[0]], min(starts[run[-1] + 1] + 1 + _MAX_DELAY, starts[run[-1] + 2]))
            for run in np.split(groups, np.flatnonzero(np.diff(groups) > 1) + 1)
        ]

    def _decode(self, stream: Any, packets: Iterable[Any], first: int) -> Iterator[Any]:
        """Before frame `first`, H.264 need not decode the frames that no other refers to."""
        codec, numbers = stream.codec_context, self._numbers
        for packet in packets:
            if first and numbers and codec.name == "h264":
                early = numbers.get(packet.pts, first) < first
                codec.skip_frame = "NONREF" if early else "DEFAULT"
            yield from stream.decode(packet)
        yield from stream.decode()
        codec.flush_buffers()

    def _picture(self, frame: Any) -> Picture:
        """The brightness, on the full range of 8 bits or, if the frame has more, of 16."""
        if (frame.width, frame.height, frame.format.name) != self._layout:  # As in video calls.
            frame = self._convert(frame, *self._layout)
        name, gain, offset = self._layout[2], 1.0, 0.0
        bits, luma_first = _describe(name)
        dtype, white = (np.uint16, 65535) if bits > 8 else (np.uint8, 255)
        if name == "bgra":  # As GIFs are.
            pixels = vision.luma(frame.to_ndarray()[..., 2::-1])
        elif not luma_first:
            pixels = self._convert(frame, format="gray16le" if bits > 8 else "gray").to_ndarray()
        else:
            plane = frame.planes[0]
            pixels = np.frombuffer(plane, dtype).reshape(plane.height, -1)[:, : plane.width]
            if frame.color_range == _FULL_RANGE or name.startswith(("gray", "yuvj")):
                gain = white / (2**bits - 1)
            else:
                gain, offset = white / (219 << bits - 8), -white * 16 / 219
        return Picture(_upright(pixels, *self._turn) if self._turn else pixels, gain, offset)

    @contextmanager
    def _opened(self) -> Iterator[tuple[Any, Any]]:
        with self._named("is not a video, or is truncated"):
            av = require("av", "video")
            # Before version 19, PyAV refuses tags that are not UTF-8 unless it is told otherwise.
            tags = {"metadata_errors": "replace"} if int(av.__version__.split(".")[0]) < 19 else {}
            container = av.open(str(self._path.absolute()), **tags)  # Never taken for a URL.
        with container, self._named("is damaged"):
            stream = container.streams.best("video")
            if not stream or not stream.codec_context or stream.name in _TEXT_CODECS:
                raise VideoError(f"{self._path} is not a video: it holds no pictures")
            stream.thread_type, stream.thread_count = "AUTO", self._threads
            yield container, stream

    @contextmanager
    def _named(self, problem: str) -> Iterator[None]:
        av = require("av", "video")
        try:
            yield
        except av.FFmpegError as error:
            raise VideoError(f"{self._path} {problem} ({error.strerror})") from error


class _Scan:
    """The first pass. It decodes only until a frame comes out, which shows the layout."""

    def __init__(self, container: Any, stream: Any, stop: float) -> None:
        self.stream, self.rate = stream, float(stream.guessed_rate or 25)
        self.stamps: list[Any] = []
        self.keys: list[tuple[int, Any]] = []  # Packet numbers and stamps.
        self.frames: list[Any] = []  # The first, from `fed` packets. 0 if it had to be drained.
        self.fed = 0
        self.held: deque[Any] = deque()  # The packets after the first `dropped`.
        self.dropped = size = late = 0
        enough, tick = stop * self.rate, float(stream.time_base or 0)
        for number, packet in enumerate(_packets(container, stream)):
            if not packet.is_discard:
                self.stamps.append(packet.pts)
            if packet.is_keyframe:
                self.keys.append((number, packet.pts))
            self.held.append(packet)
            size += packet.size + 512
            while size > _HELD_BYTES:
                size -= self.held.popleft().size + 512
                self.dropped += 1
            if not self.frames:
                self.frames, self.fed = stream.decode(packet), number + 1
            elif len(self.stamps) > enough:  # Past `stop` by the rate, and then by the stamps too.
                first = self.frames[0].pts
                late += None in (first, packet.pts) or (packet.pts - first) * tick >= stop
                if late > 2 * _MAX_DELAY:
                    break
        if not self.frames:
            self.frames, self.fed = stream.decode(), 0


def _packets(container: Any, stream: Any) -> Iterator[Any]:
    return (packet for packet in container.demux(stream) if packet.size)


@cache
def _describe(pixel_format: str) -> tuple[int, bool]:
    """Its bits, and whether its first plane is the brightness."""
    components = require("av", "video").VideoFormat(pixel_format).components
    return max(c.bits for c in components), bool(_LUMA_FIRST.fullmatch(pixel_format))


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
