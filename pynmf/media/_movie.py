"""Video files and GIFs, through PyAV."""

import math
import sys
from collections import deque
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from pynmf import _core
from pynmf._runtime import require
from pynmf.media._clock import DEFAULT_FPS, MAX_DELAY, can_be_sorted, frame_times
from pynmf.media._luma import Luma
from pynmf.media._source import Picture, UnknownFormatError, VideoError
from pynmf.media._truncation import is_truncated

# FFmpeg plays text files as scrolling pictures.
_TEXT_CODECS = {"ansi", "bintext", "xbin", "idf"}
_STAMPED_IN_STORED_ORDER = {"avi", "asf"}  # With B-frames, that is not the order of showing.
_HELD_BYTES = 32 << 20  # Of packets, kept so that the file need not be read twice.


class MiscountError(VideoError):
    """The decoded frames are not those that the packets promised."""


class Movie:
    """A first pass reads the packets without decoding them, and expects a frame from each.

    It ends a little after `stop` seconds. The first call of `pictures` goes on with that pass's
    decoder and packets if it can; other calls open the file again. If the decoder then gives
    other frames, `pictures` raises `MiscountError`, and `recount` mends the times.
    """

    def __init__(
        self, path: Path, threads: int, stop: float | None = None, color: bool = False
    ) -> None:
        self._path, self._stop = path, math.inf if stop is None else stop
        self._threads = min(threads or _core.default_threads(), 16)
        with ExitStack() as stack:
            container, stream = stack.enter_context(self._opened())
            if is_truncated(path, container.format.name):
                raise VideoError(f"{path} is truncated: it ends early. Copy or export it again")
            scan = _Scan(container, stream, self._stop)
            if not scan.frames:
                raise UnknownFormatError(f"{path} holds no frame that can be decoded")
            self._picture = Luma(scan.frames[0], color)
            self.first = self._picture(scan.frames[0])
            aspect = min(max(float(stream.sample_aspect_ratio or 1), 1 / 8), 8)
            self.aspect = 1 / aspect if self._picture.on_its_side else aspect
            self._number_frames(scan, container.format.name)
            self._scan: _Scan | None = scan
            self._file = stack.pop_all()

    @property
    def count(self) -> int:
        return len(self.times)

    def close(self) -> None:
        self._scan = None
        self._file.close()

    def recount(self) -> None:
        """Decode from the start, and take the times from the frames that come out."""
        self.close()
        with self._opened() as (container, stream):
            stamps = _Stamps(stream, self._stop)
            for frame in container.decode(stream):
                if stamps.add(frame.pts):
                    break
        self._count_from_start(stamps)

    def _count_from_start(self, stamps: _Stamps) -> None:
        self.times = stamps.listed_times()
        self._shown: list[int] = []  # Each frame's stamp, if frames are told apart by it.
        self._numbers: dict[int, int] = {}  # The first frame with each of those stamps.
        self._keys = np.zeros((1, 2), int)  # For each key frame: packet number, frame number.

    def _number_frames(self, scan: _Scan, container: str) -> None:
        self._count_from_start(scan.stamps)
        stamps, first = scan.stamps.listed, scan.frames[0].pts
        if container in _STAMPED_IN_STORED_ORDER and scan.stream.codec_context.has_b_frames:
            return
        if can_be_sorted(stamps):
            start = first if first in stamps else min(stamps)
            self._shown = sorted(stamp for stamp in stamps if stamp >= start)
            self._numbers = {stamp: n for n, stamp in reversed(list(enumerate(self._shown)))}
            self.times = scan.stamps.times(self._shown)
            later = [(at, self._numbers[pts]) for at, pts in scan.keys if self._numbers.get(pts)]
            self._keys = np.array([(0, 0), *later])

    def pictures(self, numbers: Sequence[int]) -> Generator[tuple[int, Picture]]:
        number, done = -1, 0
        with closing(self._frames(numbers)) as frames:
            for frame in frames:
                if self._shown and self._shown[number + 1 : number + 2] != [frame.pts]:
                    if frame.pts is not None and frame.pts < self._shown[0]:
                        continue  # It was trimmed away.
                    number = self._numbers.get(frame.pts, sys.maxsize)
                else:
                    number += 1
                if number > numbers[done]:
                    break
                if number == numbers[done]:
                    yield number, self._picture(frame)
                    if (done := done + 1) == len(numbers):
                        return
        raise MiscountError(f"{self._path} is damaged: frame {numbers[done]} cannot be decoded")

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
            (starts[run[0]], min(starts[run[-1] + 1] + 1 + MAX_DELAY, starts[run[-1] + 2]))
            for run in np.split(groups, np.flatnonzero(np.diff(groups) > 1) + 1)
        ]

    def _decode(self, stream: Any, packets: Iterable[Any], first: int) -> Iterator[Any]:
        """Before frame `first`, H.264 need not decode the frames that no other refers to."""
        codec, numbers = stream.codec_context, self._numbers
        skips = first and len(numbers) == len(self._shown) > 0 and codec.name == "h264"
        for packet in packets:
            if skips:
                early = numbers.get(packet.pts, first) < first
                codec.skip_frame = "NONREF" if early else "DEFAULT"
            yield from stream.decode(packet)
        yield from stream.decode()
        codec.flush_buffers()

    @contextmanager
    def _opened(self) -> Iterator[tuple[Any, Any]]:
        with self._named("is not a video, or is truncated", UnknownFormatError):
            av = require("av", "video")
            container = av.open(str(self._path.absolute()))  # Never taken for a URL.
        with container, self._named("is damaged"):
            stream = container.streams.best("video")
            if not stream or not stream.codec_context or stream.codec_context.name in _TEXT_CODECS:
                raise UnknownFormatError(f"{self._path} is not a video: it holds no pictures")
            codec = stream.codec_context
            codec.thread_type, codec.thread_count = "AUTO", self._threads
            yield container, stream

    @contextmanager
    def _named(self, problem: str, kind: type[VideoError] = VideoError) -> Iterator[None]:
        av = require("av", "video")
        try:
            yield
        except av.FFmpegError as error:
            raise kind(f"{self._path} {problem} ({error.strerror})") from error


class _Stamps:
    """The stamps of a stream, up to a little after `stop` seconds."""

    def __init__(self, stream: Any, stop: float) -> None:
        self.listed: list[Any] = []
        self._rate, self._tick = float(stream.guessed_rate or DEFAULT_FPS), stream.time_base
        self._stop, self._checked = stop, 0

    def add(self, stamp: int | None) -> bool:
        """Returns whether there are enough."""
        self.listed.append(stamp)
        if self._stop == math.inf or len(self.listed) < 1.25 * self._checked + 4 * MAX_DELAY:
            return False
        self._checked = len(self.listed)
        return bool(self.listed_times()[-2 * MAX_DELAY] >= self._stop)

    def listed_times(self) -> Any:
        return self.times(sorted(self.listed) if can_be_sorted(self.listed) else self.listed)

    def times(self, shown: list[Any]) -> Any:
        return frame_times(shown, float(self._tick or 0), self._rate)


class _Scan:
    """The first pass. It decodes only until a frame comes out, which shows the layout."""

    def __init__(self, container: Any, stream: Any, stop: float) -> None:
        self.stream, self.stamps = stream, _Stamps(stream, stop)
        self.keys: list[tuple[int, Any]] = []  # Packet numbers and stamps.
        self.frames: list[Any] = []  # The first, from `fed` packets. 0 if it had to be drained.
        self.fed = 0
        self.held: deque[Any] = deque()  # The packets after the first `dropped`.
        self.dropped = size = 0
        for number, packet in enumerate(_packets(container, stream)):
            if packet.is_keyframe:
                self.keys.append((number, packet.pts))
            self.held.append(packet)
            size += packet.size + 512
            while size > _HELD_BYTES:
                size -= self.held.popleft().size + 512
                self.dropped += 1
            if not self.frames:
                self.frames, self.fed = stream.decode(packet), number + 1
            if not packet.is_discard and self.stamps.add(packet.pts) and self.frames:
                break
        if not self.frames:
            self.frames, self.fed = stream.decode(), 0


def _packets(container: Any, stream: Any) -> Iterator[Any]:
    return (packet for packet in container.demux(stream) if packet.size)
