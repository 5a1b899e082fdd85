"""From a matrix, wherever it lives, to the core's checked `Dataset`."""

import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from scipy import sparse

from pynmf import _core
from pynmf._core.nmf import Dataset
from pynmf._input import FLOAT64, NATIVE_TYPES, float_entries, intact, native
from pynmf.engine import checks, missing
from pynmf.engine.products import ByProducts, SparseOnDisk
from pynmf.engine.streamed import StoredMatrix, Streamed, block_bytes


def dataset(
    matrix: Any,
    threads: int,
    max_memory: float | None = None,
    beta: float = 2,
    masks: Sequence[Any] = (),
    weights: Any = None,
    omit_nan: bool = False,
) -> Dataset:
    """Check the values of an array, a CSR or CSC matrix, a `StoredMatrix` or `ByProducts`."""
    budget = _core.default_budget()
    if max_memory is not None:
        budget = int(checks.number("max_memory", max_memory, 2**20, 2**62))
    weighted = bool(masks) or weights is not None or omit_nan
    if isinstance(matrix, SparseOnDisk) and matrix.fits(budget):
        matrix = intact("X", matrix.stored.to_memory())
    if isinstance(matrix, np.ndarray):
        if weighted:
            factors = missing.dense_weights(matrix := native("X", matrix), masks, weights, omit_nan)
            return Dataset(matrix, threads, budget, beta, factors)
        if beta != 2 or matrix.dtype in NATIVE_TYPES or 8 * matrix.size <= block_bytes(budget):
            return Dataset(native("X", matrix), threads, budget, beta)
        matrix = StoredMatrix(matrix)  # To be converted a block at a time, and not copied whole.
    if sparse.issparse(matrix):
        if not weighted:
            return Dataset(float_entries(matrix), threads, budget, beta)
        matrix, factors, hidden = missing.sparse_weights(matrix, masks, weights, omit_nan)
        return Dataset(float_entries(matrix), threads, budget, beta, factors, hidden)
    if weighted or beta != 2:
        raise ValueError(missing.NOT_IN_MEMORY)
    storage: Any
    if isinstance(matrix, ByProducts):
        (storage := matrix).open(threads, budget)
    elif client := _client_for(matrix.stored):
        from pynmf.engine.sharded import Sharded

        storage = Sharded(matrix.stored.reshape(matrix.shape), client)
    else:
        storage = Streamed(matrix, threads, budget)
    return Dataset.remote(storage, matrix.shape, matrix.dtype != FLOAT64, storage.survey, threads)


def _client_for(array: Any) -> Any:
    """The current Dask client, for a Dask array. Without one, the array is streamed here."""
    if hasattr(array, "__dask_graph__") and "distributed" in sys.modules:
        with suppress(ValueError):
            return sys.modules["distributed"].get_client()
    return None
