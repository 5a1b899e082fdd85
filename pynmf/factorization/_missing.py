"""From a caller's masks, weights and NaNs to data that holds no trace of what they leave out."""

from collections.abc import Sequence
from functools import reduce
from typing import Any

import numpy as np
from scipy import sparse

from pynmf._core import nmf as core
from pynmf._core import weighted
from pynmf.engine.checks import intact, unmasked
from pynmf.engine.data import Data, native
from pynmf.engine.weighted import NOT_IN_MEMORY, Hidden
from pynmf.factorization._input import as_data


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
    weights = _spread(
        "weights", np.ma.filled(weights, 0) if np.ma.isMA(weights) else weights, shape, image_shape
    )
    if weights.dtype.kind not in "buif":
        raise ValueError(f"weights must be real numbers; got dtype {weights.dtype}")
    values = weights.data if sparse.issparse(weights) else weights
    if values.size and not (values.min() >= 0 and np.isfinite(values.max())):
        at = np.flatnonzero(~(np.isfinite(values) & (values >= 0)))[0]
        row, column = (
            (axis[at] for axis in weights.tocoo().coords)
            if sparse.issparse(weights)
            else np.unravel_index(at, values.shape)
        )
        raise ValueError(
            f"weights must be finite and nonnegative, but hold {values.flat[at]} "
            f"at row {row}, column {column}"
        )
    return weights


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


def supported(matrix: Any, method: core.Method) -> Any:
    """X in a type that the weighted pass reads. Refuses what it cannot do, before X is read."""
    if not (isinstance(matrix, np.ndarray) or sparse.issparse(matrix)):
        raise ValueError(NOT_IN_MEMORY)
    if method == core.Method.published:
        raise ValueError(
            "formulation='published' has only the squared loss, with no missing values or weights"
        )
    return matrix if sparse.issparse(matrix) else native(matrix)


def observe(
    matrix: Any,
    masks: Sequence[Any],
    weights: Any,
    omit_nan: bool,
    threads: int,
    max_memory: float | None,
) -> tuple[Data, list[Any]]:
    """The checked data, and the factors of its weights: none if every entry counts alike."""
    if sparse.issparse(matrix):
        matrix, factors = _observe_sparse(matrix, masks, weights, omit_nan)
        return as_data(matrix, threads, max_memory), factors

    *masks, weights = (m.toarray() if sparse.issparse(m) else m for m in (*masks, weights))
    if omit_nan:
        masks.append(np.isnan(matrix))
    kept = ~reduce(np.logical_or, masks) if masks else np.ones((1, 1), bool)
    factors = [] if kept.all() else [kept.view(np.uint8)]
    if weights is not None:
        # A weight under the mask must not even set the scale of the others.
        factors = [native(weights * kept if factors else weights)]
        kept = factors[0] > 0
    factors = [np.broadcast_to(factor, matrix.shape) for factor in factors]
    if not kept.all():
        matrix = _with_typical_values(matrix, np.broadcast_to(kept, matrix.shape), threads)
    return as_data(matrix, threads, max_memory), factors


def _with_typical_values(X: np.ndarray, kept: np.ndarray, threads: int) -> np.ndarray:
    """Give each gap its column's mean, times the brightness of the rest of its row."""

    def sums(matrix: np.ndarray, scale: float, weights: np.ndarray) -> np.ndarray:
        return core.project(matrix, scale, weights[None], threads)[0]

    kept, down, along = kept.view(np.uint8), np.ones(len(X)), np.ones(X.shape[1])
    seen = weighted.filled(X, kept, 0 * down[:, None], along[None], 1, threads)
    largest = core.survey(seen, threads)[0] or 1.0
    scale = core.unit_scale(largest)
    totals, counts = sums(seen.T, scale, down), sums(kept.T, 1, down)
    overall = totals.sum() / counts.sum() if counts.any() else 1.0
    means = np.where(counts > 0, totals / np.maximum(counts, 1), overall)
    expected = sums(kept, 1, means)
    gains = np.divide(sums(seen, scale, along), expected, down, where=expected > 0)
    del seen
    return weighted.filled(X, kept, gains[:, None], means[None] / scale, largest, threads)


def _observe_sparse(
    matrix: Any, masks: Sequence[Any], weights: Any, omit_nan: bool
) -> tuple[Any, list[Any]]:
    """As `observe`, before the check. Gaps become zeros."""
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
        return only(values, kept), [only(weights.data, kept)]

    factors: list[Any] = []
    if absent.any():
        masks = [*masks, only(absent, absent)]
    for mask in masks:
        if not sparse.issparse(mask):
            factors.append(np.broadcast_to((~mask).view(np.uint8), shape))
        elif mask.nnz:
            factors.append(Hidden(mask))
    if weights is not None:
        kept &= sampled(weights) > 0
        factors.append(np.broadcast_to(native(weights), shape))
    return only(values, kept), factors
