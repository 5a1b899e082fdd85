"""A video that shows several clips at once."""

import math
import os
from collections.abc import Iterator, Sequence
from itertools import batched
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pynmf._core import vision
from pynmf.alignment import resample
from pynmf.media._write import write_video

_LEAST_HEIGHT = 240
_MOST_HEIGHT = 2160  # Of all rows together, unless there is one.
_IN_ONE_ROW = 3


def write_in_step(
    file: str | os.PathLike[str],
    clips: Sequence[NDArray[Any]],
    frames: NDArray[np.intp],
    times: NDArray[np.float64],
    sound: str | os.PathLike[str] | None,
) -> None:
    """The first clip runs at its `times`. `frames` holds each clip's frame at each tick."""
    if (np.diff(times) <= 0).any():
        raise ValueError("the times of the first clip must increase")
    ticks = np.column_stack([frames[:, 0] - frames[0, 0], np.arange(len(frames))])
    shown = resample(frames, ticks, onto="a")
    columns = len(clips) if len(clips) <= _IN_ONE_ROW else math.ceil(math.sqrt(len(clips)))
    rows = math.ceil(len(clips) / columns)
    height = max(_LEAST_HEIGHT, min(clip.shape[1] for clip in clips))
    height = (height if rows == 1 else min(height, _MOST_HEIGHT // rows)) // 2 * 2  # For H.264.
    widths = [
        2 * round(np.clip(clip.shape[2] / clip.shape[1], 0.1, 8) * height / 2) for clip in clips
    ]
    by_row = list(batched(widths, columns, strict=False))
    colours = 3 if any(clip.ndim == 4 for clip in clips) else 1
    planes = np.zeros((colours, rows * height, max(map(sum, by_row))), np.uint8)
    tiles = [
        planes[:, row * height : (row + 1) * height, right - width : right]
        for row, own in enumerate(by_row)
        for width, right in zip(own, np.cumsum(own), strict=True)
    ]
    ranges = [(0, 255) if clip.dtype == np.uint8 else (clip.min(), clip.max()) for clip in clips]

    def pictures() -> Iterator[NDArray[np.uint8]]:
        for indices in shown:
            for clip, index, tile, (low, high) in zip(clips, indices, tiles, ranges, strict=True):
                image = np.atleast_3d(_bytes(clip[index], low, high))
                for k, plane in enumerate(tile):
                    vision.resize(image[..., k % image.shape[2]], plane)
            yield planes[0] if colours == 1 else np.stack(list(planes), axis=-1)

    write_video(file, pictures(), times[shown[:, 0]], sound)


def _bytes(image: NDArray[Any], low: float, high: float) -> NDArray[np.uint8]:
    if image.dtype == np.uint8:
        return image
    return np.round((image - float(low)) / (float(high) - float(low) or 1) * 255).astype(np.uint8)
