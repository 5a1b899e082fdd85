"""Removal of shake and flicker."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pynmf._core import vision
from pynmf._runtime import thread_count
from pynmf.engine.checks import unmasked
from pynmf.media._source import core_pixels


def checked_frames(frames: ArrayLike) -> NDArray[Any]:
    """`frames` as finite, nonnegative images or rows, of a type that the core reads."""
    array = unmasked("frames", frames)
    if array.dtype.kind not in "buif":
        raise TypeError(
            f"frames must be an array of grey levels; got {type(frames).__name__} of "
            f"{array.dtype}. For a file, pass read_video(path).frames"
        )
    if array.ndim not in (2, 3) or array.size == 0:
        remedy = "; make colour grey with frames.mean(axis=-1)" if array.ndim == 4 else ""
        raise ValueError(
            f"frames must have shape (time, height, width), with no side of 0; "
            f"got {array.shape}{remedy}"
        )
    if array.dtype.kind in "if" and not (array.min() >= 0 and np.isfinite(array.max())):
        where = np.unravel_index(np.argmin((array >= 0) & np.isfinite(array)), array.shape)
        value = array[where]
        name = "NaN" if np.isnan(value) else "infinity" if np.isinf(value) else "a negative value"
        raise ValueError(
            f"frames must be finite and nonnegative, but holds {name} at {tuple(map(int, where))}"
        )
    return core_pixels(array)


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
    array = checked_frames(frames)
    if array.ndim != 3:
        raise ValueError(f"frames must have shape (time, height, width); got {array.shape}")
    result = np.empty(array.shape, array.dtype)
    vision.stabilize(array, result, thread_count(n_threads))
    return result
