"""From a caller's masks, weights and NaNs to the weights of a `Dataset`."""

from collections.abc import Sequence
from functools import reduce
from typing import Any

import numpy as np
from scipy import sparse

from pynmf._input import intact, native, nonnegative, unmasked

NOT_IN_MEMORY = (
    "masks, weights and beta losses need X in memory on the host, or in a np.memmap, because they "
    "read it by rows and by columns; pass a NumPy array or a SciPy sparse matrix"
)


class Masks(tuple[Any, ...]):
    """Several masks as one argument. Each leaves its entries out."""


def split_masked(X: Any) -> tuple[Any, np.ndarray | None]:
    """The values of a masked array (or a list of them), and its mask with a row for each sample."""
    if isinstance(X, list | tuple) and any(isinstance(row, np.ma.MaskedArray) for row in X):
        X = np.ma.stack(X)
    if not isinstance(X, np.ma.MaskedArray):
        return X, None
    return np.asarray(X.data), X.mask.reshape(len(X), -1) if np.ma.is_masked(X) else None


def as_mask(mask: Any, shape: tuple[int, int], image_shape: tuple[int, ...] | None) -> Any:
    """A boolean matrix that broadcasts to `shape`, or a canonical sparse one of that shape."""
    mask = _spread(
        "mask", np.ma.filled(mask, True) if np.ma.isMA(mask) else mask, shape, image_shape
    )
    if mask.dtype != bool:
        raise ValueError(
            f"mask must be boolean, with True where an entry is left out; got dtype {mask.dtype}. "
            "Numbers that say how much each entry counts go in weights="
        )
    return mask


def as_weights(weights: Any, shape: tuple[int, int], image_shape: tuple[int, ...] | None) -> Any:
    """As `as_mask`, for finite and nonnegative numbers."""
    weights = np.ma.filled(weights, 0) if np.ma.isMA(weights) else weights
    return nonnegative("weights", _spread("weights", weights, shape, image_shape))


def _spread(
    name: str, given: Any, shape: tuple[int, int], image_shape: tuple[int, ...] | None
) -> Any:
    def fits(target: tuple[int, ...]) -> bool:
        pairs = zip(given.shape[::-1], target[::-1], strict=False)
        return given.ndim <= len(target) and all(size in (1, full) for size, full in pairs)

    if sparse.issparse(given):
        if given.shape == shape:
            return _canonical(intact(name, given))
    else:
        given = unmasked(name, given)
        if fits(shape):
            return np.atleast_2d(given)
        if image_shape and fits((shape[0], *image_shape)):
            frames = len(given) if given.ndim == 3 else 1
            if given.size == frames:
                return given.reshape(frames, 1)
            return np.broadcast_to(given, (frames, *image_shape)).reshape(frames, -1)
    hint = f" For one value a row, pass {name}[:, None]." if given.shape == shape[:1] else ""
    raise ValueError(
        f"{name} has shape {given.shape}, which does not fit X of shape {shape}.{hint}"
    )


def _canonical(matrix: Any) -> sparse.csr_array:
    """A copy in CSR form, with no entry listed twice and no stored zero."""
    matrix = sparse.csr_array(matrix, copy=True)
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    return matrix


def dense_weights(
    matrix: np.ndarray, masks: Sequence[Any], weights: Any, omit_nan: bool
) -> list[np.ndarray]:
    """One matrix of weights, or none if every entry counts alike."""
    *masks, weights = (m.toarray() if sparse.issparse(m) else m for m in (*masks, weights))
    if omit_nan:
        masks.append(np.isnan(matrix))
    kept = ~reduce(np.logical_or, masks) if masks else np.ones((1, 1), bool)
    factors = [] if kept.all() else [kept.view(np.uint8)]
    if weights is not None:
        # A weight under the mask must not even set the scale of the others.
        factors = [native("weights", weights * kept if factors else weights)]
    return [np.broadcast_to(factor, matrix.shape) for factor in factors]


def sparse_weights(
    matrix: Any, masks: Sequence[Any], weights: Any, omit_nan: bool
) -> tuple[Any, list[Any], list[Any]]:
    """The matrix with zeros in its gaps, the factors of its weights, and its sparse masks."""
    shape, matrix = matrix.shape, _canonical(matrix)
    listed = sparse.issparse(weights)
    pattern = weights if listed else matrix
    rows, columns = pattern.tocoo().coords

    def sampled(source: Any) -> np.ndarray:
        if not rows.size:
            return np.zeros(0, source.dtype)
        return (source if sparse.issparse(source) else np.broadcast_to(source, shape))[
            rows, columns
        ]

    def only(values: np.ndarray, chosen: np.ndarray) -> sparse.csr_array:
        return sparse.csr_array((values[chosen], (rows[chosen], columns[chosen])), shape=shape)

    values = sampled(matrix) if listed else matrix.data
    absent = np.isnan(values) & omit_nan
    kept = ~absent
    for mask in masks:
        kept &= ~sampled(mask)
    if listed:  # Only the entries that have a weight count, and the core visits no other.
        return only(values, kept), [only(weights.data, kept)], []

    if absent.any():
        masks = [*masks, only(absent, absent)]
    factors = [(~mask).view(np.uint8) for mask in masks if not sparse.issparse(mask)]
    if weights is not None:
        kept &= sampled(weights) > 0
        factors.append(native("weights", weights))
    return (
        only(values, kept),
        [np.broadcast_to(factor, shape) for factor in factors],
        [mask for mask in masks if sparse.issparse(mask) and mask.nnz],
    )
