"""Turns a caller's collections of series into arrays for the core."""

import math
from collections.abc import Iterable, Sequence
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pynmf._input import FLOAT32, FLOAT64, unmasked
from pynmf.engine.labels import Axis, axes_of, matched
from pynmf.warping._input import Floats, as_floats, as_series, frame_axes, warn_of_one_frame

Collection = ArrayLike | Iterable[ArrayLike]
Checked = Floats | list[Floats]


def as_collections(
    A: Collection, B: Collection, names: Sequence[str], axes: list[Axis] | None = None
) -> tuple[Checked, Checked]:
    """Both, with labelled channels in the order of `axes`.

    If that is empty, it takes those of the first series that has labels.
    """
    axes = [] if axes is None else axes
    a = _as_collection(A, names[0], axes)
    b = a if B is A else _as_collection(B, names[1], axes)
    if len(a) and a[0].size > 1 and all(len(series) == 1 for series in chain(a, b)):
        warn_of_one_frame(a[0].size, stacklevel=3)
    return a, b


def _as_collection(values: Any, name: str, axes: list[Axis]) -> Checked:
    """One array of shape (series, time, dim), or a list of series."""

    def in_order(name: str, values: Any, series: Any) -> Any:
        if type(values) is np.ndarray:
            return values
        axes[:] = axes or frame_axes(series)
        return matched(name, values, axes) if len(axes_of(series)) > 1 else values

    # A data frame iterates over its column names, so arrays are recognised first.
    if hasattr(values, "__array__") or not isinstance(values, Iterable):
        if len(axes_of(values)) > 2 and len(values):
            values = in_order(name, values, values[0])
        stack = unmasked(name, values)
        if stack.dtype != object or stack.ndim != 1:
            stack = as_floats(stack, name)
            if stack.ndim < 2:
                raise ValueError(
                    f"{name} must hold several series; got shape {stack.shape}. "
                    f"For a single series, pass [{name}]"
                )
            return stack.reshape(*stack.shape[:2], math.prod(stack.shape[2:]))
        values = list(stack)
    named = ((f"{name}[{index}]", series) for index, series in enumerate(values))
    return [as_series(in_order(label, series, series), label) for label, series in named]


def _is_single(collection: Checked) -> bool:
    parts = collection if isinstance(collection, list) else [collection]
    return all(part.dtype == FLOAT32 for part in parts)


def _widened(collection: Checked) -> Checked:
    if isinstance(collection, list):
        return [series.astype(FLOAT64, copy=False) for series in collection]
    return collection.astype(FLOAT64, copy=False)


def in_one_precision(a: Checked, b: Checked) -> tuple[Checked, Checked, bool]:
    """Both collections, and whether they are float32. If they were one object, they still are."""
    if _is_single(a) and _is_single(b):
        return a, b, True
    wide = _widened(a)
    return wide, wide if a is b else _widened(b), False
