"""How the estimators take their series."""

from typing import Any

import numpy as np
from scipy.sparse import issparse
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from pynmf._input import unmasked
from pynmf.engine.labels import Axis
from pynmf.warping._collections import Checked, as_collections


class SeriesEstimator(BaseEstimator):
    """A table, with a series a row, follows scikit-learn's rules. Others may have any lengths."""

    _channels: list[tuple[list[str] | None, Any]]  # The labels and dimension of each axis.

    def _series_to_fit(self, X: Any) -> Checked:
        for name in {"n_features_in_", "feature_names_in_"} & vars(self).keys():
            delattr(self, name)
        axes: list[Axis] = []
        series = self._checked(X, axes, reset=True)
        if isinstance(series, list) and all(one.shape == (len(series[0]),) for one in series):
            self.n_features_in_ = len(series[0])  # A table, as a list of rows.
        self._channels = [
            (None if labels is None else list(map(str, labels)), dimension)
            for labels, dimension in axes
        ]
        return series

    def _series(self, X: Any) -> Checked:
        check_is_fitted(self)
        return self._checked(X, list(map(Axis._make, self._channels)), reset=False)

    def _checked(self, X: Any, axes: list[Axis], reset: bool) -> Checked:
        if issparse(X):
            raise TypeError("X is sparse, but warping needs dense series; pass X.toarray()")
        if hasattr(X, "__array__"):
            array = unmasked("X", X)
            if array.ndim == 2 or (array.ndim < 2 and array.dtype != object):
                X = validate_data(self, X, reset=reset)
        series, _ = as_collections(X, X, "X", axes)
        _check_values(series)
        return series

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        return tags


def _check_values(collection: Checked) -> None:
    """The core would find these too, but under another name, or only in `predict`."""
    if not len(collection):
        raise ValueError("X is empty: it must hold at least one series")
    if not isinstance(collection, list) and collection.size and np.isfinite(collection).all():
        return
    for index, series in enumerate(collection):
        if not series.size:
            raise ValueError(f"X[{index}] is empty: its shape is {series.shape}")
        if not np.isfinite(series).all():
            frame = np.argwhere(~np.isfinite(series))[0, 0]
            raise ValueError(f"X[{index}] holds NaN or infinity at frame {frame}")
        if series[0].size != collection[0][0].size:
            raise ValueError(
                f"frames differ in size: X[{index}] has {series[0].size} values a frame and X[0] "
                f"has {collection[0][0].size}"
            )
