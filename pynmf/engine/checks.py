"""Checks of single arguments. Each returns the value, or names the argument and what it may be."""

import copy
import math
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

import numpy as np

MAX_RANK = 2048
_WHOLE, _REAL = (int, Integral), (float, int, Real)  # The plain types are far quicker to check.


def whole(name: str, value: Any, lowest: int, highest: int = 2**31 - 1) -> int:
    """An integer in a closed range."""
    if not isinstance(value, _WHOLE) or not lowest <= int(value) <= highest:
        raise ValueError(f"{name} must be an integer from {lowest} to {highest}; got {value!r}")
    return int(value)


def number(name: str, value: Any, lowest: float = 0, highest: float = math.inf) -> float:
    """A finite number in a closed range."""
    if not isinstance(value, _REAL) or not (
        math.isfinite(value) and lowest <= float(value) <= highest
    ):
        raise ValueError(f"{name} must be a finite number in [{lowest}, {highest}]; got {value!r}")
    return float(value)


def choice(name: str, value: Any, allowed: Collection[str | None]) -> Any:
    """One of a few names."""
    if not isinstance(value, str | None) or value not in allowed:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, allowed))}; got {value!r}")
    return value


def callback(value: Any) -> Any:
    """A function, or None."""
    if value is not None and not callable(value):
        raise ValueError(f"callback must be callable or None; got {value!r}")
    return value


def refuse_masked(values: Any, name: str) -> None:
    """NumPy's conversions would drop the mask of an array, or of the rows in a list."""
    rows = isinstance(values, list | tuple) and values and hasattr(values[0], "__len__")
    parts = values if rows else (values,)
    maskable = any(hasattr(kind, "mask") for kind in set(map(type, parts)))
    if maskable and any(map(np.ma.is_masked, parts)):
        raise ValueError(f"{name} has masked values; drop them or fill them in")


def unmasked(name: str, value: Any) -> np.ndarray:
    """`value` as an array, unless that would bring back what a mask hides."""
    if type(value) is np.ndarray:
        return value
    if hasattr(value, "__dask_graph__"):  # Only its computed blocks show their masks.
        value = value.compute()
    refuse_masked(value, name)
    array = np.asanyarray(value)
    refuse_masked(array, name)
    if array.dtype == object and hasattr(value, "iloc"):  # pandas' nullable columns, or mixed ones.
        kinds = {kind.kind for kind in (value.dtypes if value.ndim > 1 else [value.dtype])}
        if kinds == {"b"} and not value.isna().any(axis=None):
            return value.to_numpy(bool)
        if kinds <= set("buif"):
            return value.to_numpy(np.float64, na_value=np.nan)
    return np.asarray(array)


def intact(name: str, matrix: Any) -> Any:
    """A sparse matrix whose indices lie within it, or any other value. SciPy trusts them."""
    try:
        if hasattr(matrix, "check_format"):
            copy.copy(matrix).check_format(full_check=True)  # It may replace the arrays.
            if (np.diff(matrix.indptr) < 0).any():  # SciPy skips this if there are no entries.
                raise ValueError("indptr must not decrease")
        elif getattr(matrix, "format", None) == "coo":
            type(matrix)((matrix.data, matrix.coords), matrix.shape)
    except ValueError as error:
        raise ValueError(
            f"{name} is a damaged sparse matrix, with an index out of range: {error}"
        ) from None
    return matrix


def factor(name: str, value: Any, shape: tuple[int | None, int | None]) -> np.ndarray:
    """A finite, nonnegative matrix or image stack of this shape, where None admits any size."""
    if value is None:
        raise ValueError(f"{name} is required, as an array of shape {shape}")
    array = np.asarray(unmasked(name, value), np.float64)
    if array.ndim == 3:
        array = array.reshape(len(array), -1)
    if array.ndim != 2 or any(
        size not in (None, got) for size, got in zip(shape, array.shape, strict=True)
    ):
        wanted = tuple("any" if size is None else size for size in shape)
        raise ValueError(f"{name} has the wrong shape: expected {wanted}, got {array.shape}")
    if not (valid := np.isfinite(array) & (array >= 0)).all():
        row, column = np.argwhere(~valid)[0]
        raise ValueError(
            f"{name} must be finite and nonnegative, but holds {array[row, column]} "
            f"at row {row}, column {column}"
        )
    return array
