"""The principal-component step that SFA and CTW take first."""

import math
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.linalg import eigh
from scipy.sparse import issparse

from pynmf._input import unmasked
from pynmf.engine import checks

Doubles = NDArray[np.float64]
Reduction = str | int | float | None

NEGLIGIBLE = 1e-11  # Of the largest variance. Rounding in the Gram matrix lies well below it.
STRONG = 1e-4  # Above this share, the Gram matrix alone gives a component's scores to 11 digits.


def check_sizes(n_components: Any, pca: Any) -> None:
    if n_components is not None:
        checks.whole("n_components", n_components, 1)
    if isinstance(pca, Integral):
        checks.whole("pca", pca, 1)
    elif not (0 < float(pca) < 1 if isinstance(pca, Real) else pca in ("auto", None)):
        raise ValueError(f"pca must be 'auto', None, a count or a share below 1; got {pca!r}")


def as_rows(X: ArrayLike, name: str = "X") -> Any:
    """A stack of images as one row a frame. Anything else is left for scikit-learn to check."""
    if not (hasattr(X, "columns") or issparse(X)):
        X = unmasked(name, X)
    shape: Any = getattr(X, "shape", ())
    return np.reshape(X, (shape[0], math.prod(shape[1:]))) if len(shape) == 3 else X


def minus(X: NDArray[Any], row: NDArray[Any]) -> Doubles:
    """``X - row`` in float64. NumPy takes twice as long if it converts as it subtracts."""
    difference = X.astype(np.float64)
    difference -= row.astype(np.float64)
    return difference


def principal_components(
    X: NDArray[Any], pca: Reduction, at_least: int | None, when_wide: int | float
) -> tuple[Doubles, Doubles, Doubles]:
    """The mean, the axes (k x features), and ``(X - mean) @ axes.T``, of unit variance.

    Directions in which nothing varies are always dropped. "auto" means `when_wide` if there are as
    many features as frames, and otherwise None.
    """
    frames, features = X.shape
    wide = features >= frames
    if pca == "auto":
        # With all T - 1 directions the pixels can spell out any signal, whatever the video shows.
        pca = when_wide if wide else None

    centred = minus(X, X[0])  # A constant column becomes exactly zero.
    offset = centred.mean(axis=0)
    centred -= offset
    # When nothing is to be cut, no column should be lost for having small units.
    axis = 0 if pca is None else None
    units = np.maximum(centred.max(axis=axis), -centred.min(axis=axis))
    units = np.where(units > 1e-290, units, np.inf)
    centred /= units

    variances, vectors = eigh(centred @ centred.T if wide else centred.T @ centred)
    variances, vectors = variances[::-1], vectors[:, ::-1]
    count = rank = int(np.sum(variances > NEGLIGIBLE * variances[0]))
    if isinstance(pca, Integral):
        count = int(pca)
    elif isinstance(pca, Real):
        count = int(np.searchsorted(np.cumsum(variances[:rank]), pca * variances.sum())) + 1
    count = min(max(count, at_least or 1), rank)

    axes = vectors[:, :count].T @ centred if wide else vectors[:, :count].T
    if wide and count and variances[count - 1] > STRONG * variances[0]:
        scores = vectors[:, :count] * variances[:count]
    else:
        scores = centred @ axes.T
    spread = scores.std(axis=0)
    return X[0] + offset, axes / spread[:, None] / units, scores / spread


def component_count(n_components: int | None, available: int, name: str) -> int:
    """`n_components`, if the data varies in so many directions."""
    if available == 0:
        raise ValueError(f"{name} never changes, so it has no components")
    if n_components is not None and n_components > available:
        raise ValueError(
            f"n_components={n_components}, but {name} varies in only {available} directions"
        )
    return n_components or available
