"""Writing grey or RGB frames as H.264, with or without sound."""

import math
import os
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pynmf._runtime import require
from pynmf.media._sound import FORMAT, LAYOUT, RATE, Samples, sound_of

_TICK = Fraction(1, 90_000)  # Of the video's clock, in seconds.


def write_video(
    file: str | os.PathLike[str],
    frames: Iterable[NDArray[np.uint8]],
    times: NDArray[np.float64],
    sound: str | os.PathLike[str] | None = None,
) -> None:
    """The frames must have even sides. The file's suffix chooses the container.

    `sound` names a video whose sound, if it has any, is taken at these `times`.
    """
    av = require("av", "video")
    ticks = np.round((times - times[0]) / float(_TICK)).astype(int)
    if (np.diff(ticks) <= 0).any():
        raise ValueError("the times of the frames must increase")
    rate = Fraction((len(times) - 1) / (times[-1] - times[0]) if len(times) > 1 else 25)
    if sound and os.path.exists(file) and os.path.samefile(file, sound):
        raise ValueError(f"{file} is the source of the sound, and would be replaced")
    with (
        sound_of(Path(sound), times[0], times[-1] + 1 / rate) if sound else nullcontext() as blocks,
        open(file, "wb") as output,
        av.open(output, "w") as container,
    ):
        stream = container.add_stream(
            "h264", rate=rate.limit_denominator(1001) or 1, options={"preset": "veryfast"}
        )
        stream.time_base = stream.codec_context.time_base = _TICK
        track = _Track(container, blocks) if blocks else None
        for pixels, tick in zip(frames, ticks.tolist(), strict=True):
            if tick == 0:
                stream.codec_context.height, stream.codec_context.width = pixels.shape[:2]
            frame = av.VideoFrame.from_ndarray(
                pixels, format="gray" if pixels.ndim == 2 else "rgb24"
            )
            frame.pts, frame.time_base = tick, _TICK
            container.mux(stream.encode(frame))
            if track:
                track.write(tick * _TICK)
        container.mux(stream.encode())
        if track:
            track.write(math.inf)
            container.mux(track.stream.encode())


class _Track:
    """Sound is written along with the pictures, so that the container need not hold either back."""

    def __init__(self, container: Any, blocks: Iterator[Samples]) -> None:
        self._container, self._blocks, self._written = container, blocks, 0
        self.stream = container.add_stream("aac", rate=RATE, layout=LAYOUT)

    def write(self, until: float | Fraction) -> None:
        av = require("av", "video")
        while self._written < until * RATE and (samples := next(self._blocks, None)) is not None:
            frame = av.AudioFrame.from_ndarray(np.ascontiguousarray(samples), FORMAT, LAYOUT)
            frame.sample_rate, frame.time_base, frame.pts = RATE, Fraction(1, RATE), self._written
            self._container.mux(self.stream.encode(frame))
            self._written += samples.shape[1]
