"""Slow feature analysis."""

import math
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.linalg import eigh
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from pynmf.alignment._pca import (
    Reduction,
    as_rows,
    check_sizes,
    component_count,
    minus,
    principal_components,
)
from pynmf.engine.labels import keep_columns


class SFA(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """Linear slow feature analysis: the uncorrelated, unit-variance outputs that change least.

    Rows are frames, in order. A stack of images is taken as one row an image.

    Parameters
    ----------
    n_components : int, optional
        How many features to keep, slowest first. By default, all that `pca` leaves.
    pca : "auto", int, float or None
        Search only among this many principal components, or those that hold this share of the
        variance, and never fewer than `n_components`. None keeps all. With as many columns as
        frames, that gives the same cosines whatever the data: "auto" then keeps the square root
        of the number of frames, and otherwise all.

    Attributes
    ----------
    components_ : ndarray of shape (n_components, n_features)
        The filters: the features are ``(X - mean_) @ components_.T``.
    mean_ : ndarray of shape (n_features,)
    slowness_ : ndarray of shape (n_components,)
        Each feature's mean squared change from one frame to the next, in increasing order.

    Examples
    --------
    >>> time = np.linspace(0, 6, 300)
    >>> slow, fast = np.sin(time), np.sin(25 * time)
    >>> found = SFA(1).fit_transform(np.column_stack([slow + fast, slow - 2 * fast]))
    >>> float(abs(np.corrcoef(found[:, 0], slow)[0, 1]).round(3))
    1.0
    """

    def __init__(self, n_components: int | None = None, *, pca: Reduction = "auto") -> None:
        self.n_components = n_components
        self.pca = pca

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        """Find the slow features of the sequence `X`; `y` is ignored."""
        self.fit_transform(X)
        return self

    def fit_transform(self, X: ArrayLike, y: object = None) -> NDArray[Any]:
        """`fit`, and return what `transform` would, to rounding."""
        check_sizes(self.n_components, self.pca)
        keep_columns(self, [X], reset=True)
        rows = validate_data(self, as_rows(X), ensure_min_samples=2)
        mean, axes, scores = principal_components(
            rows, self.pca, self.n_components, math.isqrt(len(rows))
        )
        count = component_count(self.n_components, len(axes), "X")
        change = np.diff(scores, axis=0)
        slowness, turn = eigh(
            change.T @ change / len(change),
            scores.T @ scores / len(scores),
            subset_by_index=(0, count - 1),
        )
        # The sign is free. Fix it so that each feature's largest excursion is upward.
        features = scores @ turn
        signs = np.sign(features[abs(features).argmax(axis=0), np.arange(count)])
        self.mean_, self.components_, self.slowness_ = mean, (turn * signs).T @ axes, slowness
        return _in_precision_of(rows, features * signs)

    def transform(self, X: ArrayLike) -> NDArray[Any]:
        """The slow features of each frame: float32 if `X` is, and otherwise float64."""
        check_is_fitted(self)
        keep_columns(self, [X], reset=False)
        rows = validate_data(self, as_rows(X), reset=False)
        return _in_precision_of(rows, minus(rows, self.mean_) @ self.components_.T)

    @property
    def _n_features_out(self) -> int:
        return len(self.components_)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


def _in_precision_of(rows: NDArray[Any], features: NDArray[Any]) -> NDArray[Any]:
    return features.astype(np.float32 if rows.dtype == np.float32 else np.float64, copy=False)
