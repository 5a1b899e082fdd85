"""Removal of shake and flicker."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pynmf._core import vision
from pynmf._input import checked_frames
from pynmf._runtime import thread_count


def stabilize(frames: ArrayLike, *, n_threads: int | None = None) -> NDArray[Any]:
    """Remove camera shake, small head movements and changes of light.

    Each frame's shift and gain are fitted to the median frame, with a loss that ignores the
    parts that really change. What a shifted frame does not show is taken from the median frame.

    Parameters
    ----------
    frames : array of shape (time, height, width)
        Nonnegative grey levels.
    n_threads : int, optional
        The most threads to use; all cores by default. The result does not depend on it.

    Returns
    -------
    ndarray
        New frames of the same shape. uint8, uint16, float32 and float64 keep their type.

    Examples
    --------
    >>> y, x = np.mgrid[:32, :32]
    >>> shaky = np.array([np.exp(-((x - at) ** 2 + (y - 16) ** 2) / 30) for at in (15, 16, 17)])
    >>> stabilize(shaky)[:, 16].argmax(axis=1)
    array([16, 16, 16])
    """
    array = checked_frames("frames", frames)
    if array.ndim != 3:
        raise ValueError(f"frames must have shape (time, height, width); got {array.shape}")
    result = np.empty(array.shape, array.dtype)
    vision.stabilize(array, result, thread_count(n_threads))
    return result
