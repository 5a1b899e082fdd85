"""Classifying series by their nearest neighbours."""

from copy import deepcopy
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import column_or_1d

from pynmf._input import refuse_masked
from pynmf.engine import checks
from pynmf.warping._batch import dtw_nearest
from pynmf.warping._collections import Collection
from pynmf.warping._estimator import SeriesEstimator
from pynmf.warping._input import Metric, Steps
from pynmf.warping._pair import dtw_distance


class DTWNeighborsClassifier(ClassifierMixin, SeriesEstimator):
    """Give a series the class of its nearest neighbours under DTW.

    `X` has shape (series, time) or (series, time, dim), or is a list of series of any lengths.
    Series are compared as they are: standardise them first if level and gain should not matter.

    Parameters
    ----------
    n_neighbors : int
        How many neighbours vote. Of equally near series the earlier counts, and of classes with
        equal votes the first in `classes_` wins.
    weights : {"uniform", "distance"}
        Votes are equal, or in inverse proportion to the distance.
    radius, max_slope, metric, steps, penalty, n_threads
        As for `dtw`.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    n_samples_fit_ : int
        How many series the model holds a copy of.
    n_features_in_ : int
        Only if `X` was a table, with a series a row. A two-dimensional array must then have as
        many columns; pass a list for other lengths.

    See Also
    --------
    dtw_nearest : The search behind it.

    Examples
    --------
    >>> X = [[0, 1, 2], [0, 0, 1, 2], [2, 1, 0], [2, 2, 1, 1, 0]]
    >>> model = DTWNeighborsClassifier().fit(X, ["up", "up", "down", "down"])
    >>> model.predict([[0, 1, 1, 1, 3], [3, 0]]).tolist()
    ['up', 'down']
    """

    def __init__(
        self,
        n_neighbors: int = 1,
        radius: int | None = None,
        *,
        weights: Literal["uniform", "distance"] = "uniform",
        max_slope: float | None = None,
        metric: Metric = "squared",
        steps: Steps = "symmetric1",
        penalty: float = 0.0,
        n_threads: int | None = None,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.radius = radius
        self.weights = weights
        self.max_slope = max_slope
        self.metric = metric
        self.steps = steps
        self.penalty = penalty
        self.n_threads = n_threads

    def fit(self, X: Collection, y: ArrayLike) -> Self:
        """Keep a copy of the series `X`, whose classes are `y`."""
        checks.whole("n_neighbors", self.n_neighbors, 1)
        checks.choice("weights", self.weights, ("uniform", "distance"))
        dtw_distance([0], [0], **self._options())  # The core checks them.
        series = self._series_to_fit(X)
        refuse_masked(y, "y")
        labels = column_or_1d(y, warn=True)
        check_classification_targets(labels)
        if len(labels) != len(series):
            raise ValueError(f"X has {len(series)} series, but y has {len(labels)} labels")
        self.classes_, self._codes = np.unique(labels, return_inverse=True)
        self._known, self.n_samples_fit_ = deepcopy(series), len(series)
        return self

    def kneighbors(
        self, X: Collection, n_neighbors: int | None = None
    ) -> tuple[NDArray[np.float64], NDArray[np.intp]]:
        """The distances and indices of each series' neighbours, in scikit-learn's order."""
        series = self._series(X)
        k = self.n_neighbors if n_neighbors is None else n_neighbors
        k = checks.whole("n_neighbors", k, 1, self.n_samples_fit_)
        found = dtw_nearest(series, self._known, k=k, **self._options())
        return found.distances, found.indices

    def predict_proba(self, X: Collection) -> NDArray[np.float64]:
        """Each class's share of the votes, with shape (series, n_classes)."""
        distances, indices = self.kneighbors(X)
        weights = np.ones_like(distances)
        if self.weights == "distance":  # Relative to the nearest, which may be at 0.
            nearest = distances[:, :1]
            np.divide(nearest, distances, out=weights, where=distances > nearest)
        votes = np.zeros((len(indices), len(self.classes_)))
        np.add.at(votes, (np.arange(len(indices))[:, None], self._codes[indices]), weights)
        return votes / votes.sum(axis=1, keepdims=True)

    def predict(self, X: Collection) -> NDArray[Any]:
        """The class with the most votes, for each series."""
        winners = self.predict_proba(X).argmax(axis=1)
        return self.classes_[winners]

    def _options(self) -> dict[str, Any]:
        names = "radius", "max_slope", "metric", "steps", "penalty", "n_threads"
        return {name: getattr(self, name) for name in names}
