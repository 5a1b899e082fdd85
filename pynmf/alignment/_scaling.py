"""Changing the size of images."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pynmf._core.alignment import enlarge_parts, resize_frames

WORKING_PIXELS = 64 * 64


def shrunk(frames: NDArray[Any], threads: int) -> NDArray[Any]:
    """Large images at about `WORKING_PIXELS`: more would cost time and not better the path."""
    if frames.ndim != 3 or frames[0].size <= 1.25 * WORKING_PIXELS:
        return frames
    ratio = math.sqrt(WORKING_PIXELS / frames[0].size)
    return resize_frames(frames, [math.ceil(side * ratio) for side in frames.shape[1:]], threads)


def enlarged(
    parts: NDArray[np.float64], shape: tuple[int, ...], threads: int
) -> NDArray[np.float64]:
    """Images of unit length, interpolated to `shape`."""
    return parts if parts.shape[1:] == shape else enlarge_parts(parts, shape, threads)
