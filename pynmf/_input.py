"""From a caller's arrays to those that the core reads. Each error names the argument."""

import copy
from collections.abc import Collection
from typing import Any

import numpy as np

FLOAT64, FLOAT32 = FLOATS = np.dtype(np.float64), np.dtype(np.float32)
NATIVE_TYPES = (*FLOATS, np.dtype(np.uint8))  # Of X in a fit.
PIXEL_TYPES = (*NATIVE_TYPES, np.dtype(np.uint16))


class NotRealError(TypeError, ValueError):
    """An array holds text, objects or complex numbers."""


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


def native_type(name: str, dtype: np.dtype, kept: Collection[np.dtype] = NATIVE_TYPES) -> np.dtype:
    """A call reads the `kept` types. float16 becomes float32, and other numbers float64."""
    if dtype.kind not in "buif":
        raise NotRealError(f"{name} must hold real numbers; got dtype {dtype}")
    if dtype in kept or (dtype := dtype.newbyteorder("=")) in kept:
        return dtype
    return FLOAT32 if dtype == np.float16 else FLOAT64


def factor_type(dtype: np.dtype) -> np.dtype:
    """The precision in which X of this type is factorised."""
    return FLOAT64 if native_type("X", dtype) == FLOAT64 else FLOAT32


def native(name: str, value: Any, kept: Collection[np.dtype] = NATIVE_TYPES) -> np.ndarray:
    """An array of its `native_type`, copied only if it has to be."""
    array = unmasked(name, value)
    if array.dtype in kept and array.flags.aligned:
        return array
    return array.astype(native_type(name, array.dtype, kept))


def float_entries(matrix: Any) -> Any:
    """A CSR or CSC matrix with float entries, none of them listed twice."""
    from scipy import sparse

    dtype = factor_type(matrix.dtype)
    matrix = (sparse.csc_array if matrix.format == "csc" else sparse.csr_array)(matrix, dtype=dtype)
    if not matrix.has_canonical_format:
        matrix = matrix.copy()
        matrix.sum_duplicates()
    return matrix


def is_foreign(value: Any) -> bool:
    """Whether this is an array of another library, which may be on another device."""
    return not isinstance(value, np.ndarray) and all(
        hasattr(value, name) for name in ("__dlpack_device__", "shape", "device")
    )


def to_host(value: Any) -> Any:
    """A foreign array as NumPy's, or any other value as it is. It is for factors, never for X."""
    if not is_foreign(value):
        return value
    return np.from_dlpack(value.detach() if hasattr(value, "detach") else value, device="cpu")


def nonnegative(name: str, array: Any) -> Any:
    """An array or a CSR matrix whose entries are finite and at least 0."""
    values = array if isinstance(array, np.ndarray) else array.data
    native_type(name, values.dtype)
    if values.dtype.kind in "bu" or not values.size or 0 <= values.min() <= values.max() < np.inf:
        return array
    at = np.argmin((values >= 0) & np.isfinite(values))
    where = np.unravel_index(at, values.shape)
    place = [int(i) for i in (where if values is array else np.array(array.tocoo().coords)[:, at])]
    words = "row {}, column {}".format(*place) if len(place) == 2 else tuple(place)
    value = str(values[where]).replace("nan", "NaN").replace("inf", "infinity")
    raise ValueError(f"{name} must be finite and nonnegative, but holds {value} at {words}")


def checked_factor(name: str, value: Any, shape: tuple[int | None, int | None]) -> np.ndarray:
    """A finite, nonnegative matrix or image stack of this shape, where None admits any size."""
    if value is None:
        raise ValueError(f"{name} is required, as an array of shape {shape}")
    array = np.asarray(unmasked(name, to_host(value)), np.float64)
    if array.ndim == 3:
        array = array.reshape(len(array), -1)
    if array.ndim != 2 or any(
        size not in (None, got) for size, got in zip(shape, array.shape, strict=True)
    ):
        wanted = tuple("any" if size is None else size for size in shape)
        raise ValueError(f"{name} has the wrong shape: expected {wanted}, got {array.shape}")
    return nonnegative(name, array)


def checked_frames(name: str, value: Any) -> np.ndarray:
    """Finite, nonnegative images or rows."""
    array = unmasked(name, value)
    if array.dtype.kind in "SUO" and not array.ndim:
        raise TypeError(
            f"{name} must be an array of grey levels; got {type(value).__name__}. "
            "For a file, pass read_video(path).frames"
        )
    if array.ndim not in (2, 3) or array.size == 0:
        remedy = f"; make colour grey with {name}.mean(axis=-1)" if array.ndim == 4 else ""
        raise ValueError(
            f"{name} must have shape (time, height, width), with no side of 0; "
            f"got {array.shape}{remedy}"
        )
    return native(name, nonnegative(name, array), PIXEL_TYPES)
