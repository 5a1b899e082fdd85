"""The sound that goes with some frames of a video."""

import warnings
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pynmf._runtime import require
from pynmf.media._source import VideoError

RATE, LAYOUT, FORMAT = 48_000, "stereo", "fltp"
_BLOCK = RATE // 10
_SLACK = RATE // 25  # Stamps may be this many samples off before that counts as a gap.
_WARM_UP = 1.0  # Seconds that are decoded before the start.

Samples = NDArray[np.float32]  # A row for each channel.


@contextmanager
def sound_of(path: Path, start: float, stop: float) -> Iterator[Iterator[Samples] | None]:
    """Blocks of sound between two times, in seconds from the first frame. None if there is none."""
    av = require("av", "video")
    if path.is_dir():
        yield None
        return
    path.stat()
    try:
        container = av.open(str(path.absolute()))  # Never taken for a URL.
    except av.InvalidDataError:  # Such as a TIFF stack that FFmpeg cannot read.
        yield None
        return
    except av.FFmpegError as error:
        raise VideoError(f"{path} cannot be read for its sound ({error.strerror})") from error
    with container:
        video, audio = container.streams.best("video"), container.streams.best("audio")
        if not (audio and audio.codec_context):
            yield None
            return
        first = video if video and video.start_time is not None else audio
        origin = start + float((first.start_time or 0) * (first.time_base or 0))
        yield _gapless(_decoded(path, container, audio, origin), round((stop - start) * RATE))


def _decoded(
    path: Path, container: Any, stream: Any, origin: float
) -> Generator[tuple[int | None, Samples]]:
    """Blocks, each with the number of its first sample from `origin` if it has a stamp."""
    av = require("av", "video")
    layout, resampler, warned = None, None, False
    for packet in container.demux(stream):
        if packet.pts is not None and packet.pts * stream.time_base < origin - _WARM_UP:
            continue
        try:
            frames = packet.decode()
        except av.FFmpegError:
            if not warned:
                warnings.warn(f"the sound of {path} is damaged, and has gaps", stacklevel=2)
            warned = True
            continue
        for frame in frames:
            if layout != (layout := (frame.format.name, frame.layout.name, frame.sample_rate)):
                resampler = av.AudioResampler(FORMAT, LAYOUT, RATE)
            assert resampler
            for block in resampler.resample(frame):
                at = None if block.time is None else round((block.time - origin) * RATE)
                yield at, block.to_ndarray()


def _gapless(blocks: Iterator[tuple[int | None, Samples]], count: int) -> Iterator[Samples]:
    """The first `count` samples, with silence where there are none."""
    done, reached = 0, None

    def silence(until: int) -> Iterator[Samples]:
        for first in range(done, min(until, count), _BLOCK):
            yield np.zeros((2, min(_BLOCK, until - first, count - first)), np.float32)

    for at, samples in blocks:
        if at is None or (reached is not None and abs(at - reached) <= _SLACK):
            at = reached or 0
        reached = at + samples.shape[1]
        yield from silence(at)
        done = max(done, at)
        if done >= count:
            return
        if reached > done:
            yield samples[:, done - at : count - at]
            done = reached
    yield from silence(count)
