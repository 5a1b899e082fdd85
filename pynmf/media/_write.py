"""Writing grey or RGB frames as H.264."""

import os
from collections.abc import Iterable
from fractions import Fraction

import numpy as np
from numpy.typing import NDArray

from pynmf._runtime import require

_TICK = Fraction(1, 90_000)  # Of the video's clock, in seconds.


def write_video(
    file: str | os.PathLike[str], frames: Iterable[NDArray[np.uint8]], times: NDArray[np.float64]
) -> None:
    """The frames must have even sides. The file's suffix chooses the container."""
    av = require("av", "video")
    ticks = np.round((times - times[0]) / float(_TICK)).astype(int)
    if (np.diff(ticks) <= 0).any():
        raise ValueError("the times of the frames must increase")
    rate = Fraction((len(times) - 1) / (times[-1] - times[0]) if len(times) > 1 else 25)
    with open(file, "wb") as output, av.open(output, "w") as container:
        stream = container.add_stream(
            "h264", rate=rate.limit_denominator(1001) or 1, options={"preset": "veryfast"}
        )
        stream.time_base = stream.codec_context.time_base = _TICK
        for pixels, tick in zip(frames, ticks.tolist(), strict=True):
            if tick == 0:
                stream.codec_context.height, stream.codec_context.width = pixels.shape[:2]
            frame = av.VideoFrame.from_ndarray(
                pixels, format="gray" if pixels.ndim == 2 else "rgb24"
            )
            frame.pts, frame.time_base = tick, _TICK
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
