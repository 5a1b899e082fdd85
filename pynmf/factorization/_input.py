"""From whatever a caller passes as X to checked data."""

import math
import sys
from contextlib import suppress
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils import check_array
from sklearn.utils.validation import validate_data

from pynmf import _core
from pynmf.engine import checks, labels
from pynmf.engine.data import NATIVE_TYPES, Data, Dense
from pynmf.engine.sparse import Sparse
from pynmf.engine.streamed import StoredMatrix, Streamed, block_bytes, is_stored


def as_matrix(estimator: BaseEstimator, X: Any, reset: bool) -> Any:
    """X with two dimensions, its values unchecked. Records its columns, or compares them.

    A stack of images becomes one row an image, and sets ``image_shape_``.
    """
    if isinstance(X, np.ma.MaskedArray) and np.ma.is_masked(X):
        raise ValueError("X has masked entries, which only NMF, SFNMF and GNMF can leave out")
    if isinstance(X, list | tuple):
        X = checks.unmasked("X", X)
    elif type(X) is not np.ndarray:
        checks.intact("X", X)
    labels.keep_columns(estimator, [X], reset)
    if hasattr(X, "dims") and hasattr(X, "coords"):  # An xarray.
        X = checks.unmasked("X", X)
    shape: Any = getattr(X, "shape", ())
    image_shape = tuple(shape[1:]) if len(shape) == 3 else None
    if is_stored(X):
        X = StoredMatrix(X)
    elif image_shape:
        X = X.reshape(shape[0], math.prod(image_shape))
    if reset:
        estimator.image_shape_ = image_shape
    elif image_shape and getattr(estimator, "image_shape_", None) not in (None, image_shape):
        raise ValueError(
            f"X holds images of shape {image_shape}, "
            f"but the model was fitted on {estimator.image_shape_}"
        )

    # scikit-learn's checks take longer than a small fit, so the plain case goes around them.
    plain = type(X) is np.ndarray and X.ndim == 2 and X.size > 0 and X.dtype in NATIVE_TYPES
    if plain and not hasattr(estimator, "feature_names_in_"):
        if reset:
            estimator.n_features_in_ = X.shape[1]
        if getattr(estimator, "n_features_in_", None) == X.shape[1]:
            return X
    matrix = X
    if not isinstance(X, StoredMatrix):
        matrix = check_array(
            X,
            accept_sparse=("csr", "csc"),
            ensure_all_finite=False,
            estimator=estimator,
            input_name="X",
        )
    validate_data(
        estimator, X if hasattr(X, "columns") else matrix, reset=reset, skip_check_array=True
    )
    return matrix


def as_data(matrix: Any, threads: int, max_memory: float | None) -> Data:
    """Check the values of what `as_matrix` returned."""
    if sparse.issparse(matrix):
        return Sparse(matrix, threads)
    if isinstance(matrix, StoredMatrix) and (client := _client_for(matrix.stored)):
        from pynmf.engine.sharded import Sharded

        return Sharded(matrix.stored.reshape(matrix.shape), client, threads)
    budget = _budget(max_memory, matrix)
    if isinstance(matrix, np.ndarray):
        # A large array of another type is converted a block at a time, not copied whole.
        if matrix.dtype in NATIVE_TYPES or 8 * matrix.size <= block_bytes(budget):
            return Dense(matrix, threads, budget)
        matrix = StoredMatrix(matrix)
    return Streamed(matrix, threads, budget)


def _client_for(array: Any) -> Any:
    """The current Dask client, for a Dask array. Without one, the array is streamed here."""
    if hasattr(array, "__dask_graph__") and "distributed" in sys.modules:
        with suppress(ValueError):
            return sys.modules["distributed"].get_client()
    return None


def _budget(max_memory: float | None, matrix: Any) -> int:
    if max_memory is not None:
        return int(checks.number("max_memory", max_memory, 2**20, 2**62))
    return _core.default_budget()
