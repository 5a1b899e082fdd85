"""Turns a caller's series and options into the core's. The core checks shapes and values."""

import sys
from collections.abc import Mapping
from functools import lru_cache
from numbers import Integral, Real
from typing import Any, Literal, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pynmf._core import dtw as core
from pynmf._runtime import thread_count

Metric = Literal["squared", "absolute", "euclidean", "cosine"]
Steps = Literal["symmetric1", "symmetric2", "asymmetric"]
Floats = NDArray[np.floating[Any]]
Choice = TypeVar("Choice")

FLOAT32, FLOAT64 = np.dtype(np.float32), np.dtype(np.float64)
PATH_MEMORY = 64 << 20


def as_floats(values: ArrayLike, name: str) -> Floats:
    """float32 stays as it is, and other real numbers become float64."""
    if type(values) is not np.ndarray:
        if hasattr(values, "mask") and np.ma.is_masked(values):
            raise ValueError(f"{name} has masked values; drop or fill in those frames")
        try:
            values = np.asarray(values)
        except ValueError as error:
            raise ValueError(f"{name} is not an array of numbers: {error}") from None
    dtype = values.dtype
    if dtype.kind not in "biuf":
        raise TypeError(f"{name} must hold real numbers; got dtype {dtype}")
    wanted = FLOAT32 if dtype.char == "f" else FLOAT64
    return values if dtype == wanted and values.flags.aligned else values.astype(wanted)


def as_series(values: ArrayLike, name: str) -> Floats:
    """An array of shape (time,) or (time, dim). Frames with more axes are flattened."""
    series = as_floats(values, name)
    if series.ndim == 0:
        raise ValueError(f"{name} must have shape (time,) or (time, dim); got the number {series}")
    return series if series.ndim <= 2 else series.reshape(len(series), series[:1].size)


def as_pair(a: ArrayLike, b: ArrayLike) -> tuple[Floats, Floats]:
    """Two series of one precision."""
    x, y = as_series(a, "a"), as_series(b, "b")
    if x.dtype == y.dtype:
        return x, y
    return x.astype(FLOAT64, copy=False), y.astype(FLOAT64, copy=False)


def _choose(name: str, value: str, choices: Mapping[str, Choice]) -> Choice:
    if value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}; got {value!r}")
    return choices[value]


def as_count(name: str, value: int, unit: str) -> int:
    if not isinstance(value, Integral) or isinstance(value, bool) or value < 0:
        raise ValueError(f"{name} must be a whole number of {unit}, at least 0; got {value!r}")
    return min(int(value), sys.maxsize)


def _number(name: str, value: float, least: int) -> float:
    if not isinstance(value, Real) or not least <= value <= sys.float_info.max:
        raise ValueError(f"{name} must be a finite number, at least {least}; got {value!r}")
    return float(value)


# Checking options takes longer than warping a short pair, so each set is checked once.
@lru_cache(maxsize=256, typed=True)
def settings(
    radius: int | None,
    max_slope: float | None,
    metric: Metric,
    steps: Steps,
    penalty: float,
    open_begin: bool,
    open_end: bool,
    n_threads: int | None,
    path_memory: int = PATH_MEMORY,
) -> tuple[core.Options, int]:
    """The core's options and thread count."""
    options = core.Options(
        -1 if radius is None else as_count("radius", radius, "frames"),
        0.0 if max_slope is None else _number("max_slope", max_slope, 1),
        _choose("metric", metric, core.Metric.__members__),
        _choose("steps", steps, core.Steps.__members__),
        _number("penalty", penalty, 0),
        bool(open_begin),
        bool(open_end),
        as_count("path_memory", path_memory, "bytes"),
    )
    return options, thread_count(n_threads)
