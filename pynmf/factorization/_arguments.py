"""An estimator's X, W and H, checked against each other and against what it was fitted on."""

import math
from typing import Any

import numpy as np
from scipy.sparse.linalg import LinearOperator
from sklearn import get_config
from sklearn.base import BaseEstimator
from sklearn.utils import check_array
from sklearn.utils.validation import validate_data

from pynmf._input import NATIVE_TYPES, checked_factor, intact, is_foreign, to_host, unmasked
from pynmf.engine import devices, labels, missing
from pynmf.engine.products import ByProducts, Operator, SparseOnDisk
from pynmf.engine.starts import Factors
from pynmf.engine.streamed import StoredMatrix, is_stored


def returned_for(X: Any, factor: np.ndarray) -> Any:
    """A factor in the library of X, if X is on a device or scikit-learn is set to dispatch."""
    if is_foreign(X) and (get_config()["array_api_dispatch"] or devices.host_view(X) is None):
        return devices.beside(X, factor)
    return factor


def _where_it_lives(X: Any) -> Any:
    """X as `ByProducts` if it can only be multiplied, and never a copy of it."""
    if is_foreign(X):
        return devices.OnDevice(X) if (view := devices.host_view(X)) is None else view
    if isinstance(X, LinearOperator):
        return Operator(X)
    return SparseOnDisk(X) if hasattr(X, "to_memory") and hasattr(X, "group") else X


def as_matrix(estimator: BaseEstimator, X: Any, reset: bool) -> Any:
    """X with two dimensions, its values unchecked. Records its columns, or compares them.

    A stack of images becomes one row an image, and sets ``image_shape_``.
    """
    if isinstance(X, np.ma.MaskedArray) and np.ma.is_masked(X):
        raise ValueError("X has masked entries, which only NMF, SFNMF and GNMF can leave out")
    if isinstance(X, list | tuple):
        X = unmasked("X", X)
    elif type(X) is not np.ndarray:
        intact("X", X)
    labels.keep_columns(estimator, [X], reset)
    if hasattr(X, "dims") and hasattr(X, "coords"):  # An xarray.
        X = unmasked("X", X)
    shape: Any = getattr(X, "shape", ())
    image_shape = tuple(shape[1:]) if len(shape) == 3 else None
    if isinstance(X := X if type(X) is np.ndarray else _where_it_lives(X), ByProducts):
        if not getattr(estimator, "_takes_products", False):
            raise ValueError(
                "only NMF, SFNMF and GNMF take an operator, a sparse matrix on disk or an array on "
                "a device; pass a NumPy array or a SciPy sparse matrix"
            )
    elif is_stored(X):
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
    if not isinstance(X, StoredMatrix | ByProducts):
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


def as_entries(estimator: BaseEstimator, X: Any, reset: bool, structure: dict[str, Any]) -> Any:
    """X as a matrix. Its own mask, `mask` and `weights` are left, checked, in `structure`."""
    mask, weights = structure.pop("mask", None), structure.pop("weights", None)
    if type(X) is np.ndarray and mask is None and weights is None:
        return as_matrix(estimator, X, reset)
    if axes := labels.axes_of(X):
        mask = labels.matched("mask", mask, axes)
        weights = labels.matched("weights", weights, axes)
        for name, count in (("graph", 2), ("times", 1)):
            if name in structure:
                structure[name] = labels.matched(name, structure[name], axes[:1] * count)
    X, own = missing.split_masked(X)
    matrix = as_matrix(estimator, X, reset)
    shapes = matrix.shape, getattr(estimator, "image_shape_", None)
    given = (own, *mask) if isinstance(mask, missing.Masks) else (own, mask)
    masks = [missing.as_mask(m, *shapes) for m in given if m is not None]
    if masks:
        structure["masks"] = masks
    if weights is not None:
        structure["weights"] = missing.as_weights(weights, *shapes)
    return matrix


def given_factor(name: str, value: Any, shape: tuple[int | None, int | None]) -> np.ndarray:
    """A caller's W or H. Errors begin with scikit-learn's words, which callers match."""
    whom = f"passed to NMF (input {name})"
    try:
        return checked_factor(name, value, shape)
    except ValueError as error:
        array = np.asarray(to_host(value))
        if array.ndim != 2 or array.dtype.kind not in "uif":
            raise
        for axis, wanted, got in zip(("first", "second"), shape, array.shape, strict=True):
            if wanted not in (None, got):
                raise ValueError(f"Array with wrong {axis} dimension {whom}: {error}") from None
        if (array < 0).any():
            raise ValueError(f"Negative values in data {whom}: {error}") from None
        raise


def in_order_of(X: Any, name: str, basis: Any) -> Any:
    """A caller's components, with their columns in the order of X's if both have labels."""
    return labels.matched(name, basis, labels.axes_of(X)[1:])


def given_start(X: Any, W: Any, H: Any, sizes: tuple[int, int, int]) -> Factors:
    """A caller's W and H, for these counts of rows, components and columns."""
    rows, components = ([*labels.axes_of(each), labels.Axis()][0] for each in (X, H))
    H = given_factor("H", in_order_of(X, "H", H), sizes[1:])
    return given_factor("W", labels.matched("W", W, [rows, components]), sizes[:2]), H
