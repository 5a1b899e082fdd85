"""Changing the size of images."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pynmf._core import vision

WORKING_PIXELS = 64 * 64


def blur_matrix(pixels: int, cells: int) -> NDArray[np.float32]:
    """Gaussian weights that take a line of `pixels` to one of `cells`."""
    middles = (np.arange(cells) + 0.5) * pixels / cells - 0.5
    offsets = (np.arange(pixels) - middles[:, None]) / (0.6 * max(pixels / cells, 1))
    weights = np.where(abs(offsets) < 5, np.exp(-0.5 * offsets**2), 0)
    return (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32)


def shrunk(frames: NDArray[Any]) -> NDArray[Any]:
    """Large images at about `WORKING_PIXELS`: more would cost time and not better the path."""
    if frames.ndim != 3 or frames[0].size <= 1.25 * WORKING_PIXELS:
        return frames
    ratio = math.sqrt(WORKING_PIXELS / frames[0].size)
    shape = (math.ceil(side * ratio) for side in frames.shape[1:])
    result = np.empty((len(frames), *shape), frames.dtype)
    for frame, small in zip(frames, result, strict=True):
        vision.resize(frame, small)
    return result


def enlarged(parts: NDArray[np.float64], shape: tuple[int, ...]) -> NDArray[np.float64]:
    """Images of unit length, interpolated to `shape`."""
    if parts.shape[1:] == shape:
        return parts
    images = blur_matrix(parts.shape[1], shape[0]) @ parts @ blur_matrix(parts.shape[2], shape[1]).T
    images /= np.maximum(np.sqrt(np.einsum("kij,kij->k", images, images)), 1e-30)[:, None, None]
    return images
