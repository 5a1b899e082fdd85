"""Turns a caller's series into arrays for the core, which checks shapes, values and options."""

import warnings
from collections.abc import Collection
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pynmf._input import FLOAT64, FLOATS, NATIVE_TYPES, native, unmasked
from pynmf.engine.labels import Axis, axes_of, matched

Metric = Literal["squared", "absolute", "euclidean", "cosine"]
Steps = Literal["symmetric1", "symmetric2", "asymmetric"]
Floats = NDArray[np.floating[Any]]


def as_floats(values: ArrayLike, name: str, kept: Collection[np.dtype] = FLOATS) -> Floats:
    if type(values) is not np.ndarray:
        try:
            values = unmasked(name, values)
        except ValueError as error:
            raise ValueError(f"{name} is not an array of numbers: {error}") from None
    return native(name, values, kept)


def as_series(values: ArrayLike, name: str, kept: Collection[np.dtype] = FLOATS) -> Floats:
    """An array of shape (time,) or (time, dim). Frames with more axes are flattened."""
    series = as_floats(values, name, kept)
    if series.ndim == 0:
        raise ValueError(f"{name} must have shape (time,) or (time, dim); got the number {series}")
    return series if series.ndim <= 2 else series.reshape(len(series), series[:1].size)


def frame_axes(series: Any) -> list[Axis]:
    """The labels by which frames are compared. Those of the times take no part."""
    axes = axes_of(series)
    return [Axis(None, axes[0].dimension), *axes[1:]] if len(axes) > 1 else []


def plain_options(radius: int | None, max_slope: float | None, penalty: float) -> Any:
    """The core's options for a call that takes only a band and a penalty."""
    return radius, max_slope, "squared", "symmetric1", penalty, False, False


def warn_of_one_frame(dim: int, stacklevel: int) -> None:
    warnings.warn(
        f"each series is one frame of {dim} values, so nothing is warped. Time comes before the "
        "channels: for aeon's and sktime's (series, channel, time), pass X.swapaxes(-1, -2)",
        stacklevel=stacklevel + 1,
    )


def as_pair(
    a: Any, b: Any, names: tuple[str, str] = ("a", "b"), kept: Collection[np.dtype] = NATIVE_TYPES
) -> tuple[Floats, Floats]:
    """Two series of one of the `kept` types."""
    plain = type(a) is type(b) is np.ndarray and a.dtype is b.dtype is FLOAT64
    if plain and a.ndim == b.ndim == 1 and a.flags.aligned and b.flags.aligned:
        return a, b  # The steps below take longer than warping a short pair.
    x = as_series(a, names[0], kept)
    y = as_series(matched(names[1], b, frame_axes(a)), names[1], kept)
    if len(x) == len(y) == 1 and x.size > 1:
        warn_of_one_frame(x.size, stacklevel=3)
    if x.dtype != y.dtype:
        x, y = x.astype(FLOAT64, copy=False), y.astype(FLOAT64, copy=False)
    return x, y
