"""Clustering series around their barycentres."""

import warnings
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import ClassNamePrefixFeaturesOutMixin, ClusterMixin, TransformerMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state

from pynmf._core import dtw as core
from pynmf._runtime import thread_count
from pynmf.engine import checks
from pynmf.warping._average import as_result
from pynmf.warping._batch import Neighbors, dtw_matrix, dtw_nearest
from pynmf.warping._collections import Collection, in_one_precision
from pynmf.warping._estimator import SeriesEstimator
from pynmf.warping._input import plain_options


class DTWKMeans(ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterMixin, SeriesEstimator):
    """k-means under DTW, with barycentres for means.

    `X` has shape (series, time) or (series, time, dim), or is a list of series of any lengths.
    Series are compared as they are: standardise them first if level and gain should not matter.

    Parameters
    ----------
    n_clusters : int
    n_init : int
        How many k-means++ starts to try. The least inertia wins.
    max_iter : int
        The most times that a start moves the centres and assigns the series again.
    tol : float
        Stop when no series changes cluster, and the inertia falls by at most this share of it.
    random_state : int, RandomState or None
        For the starts.
    radius, max_slope, penalty, n_threads
        As for `dtw`.

    Attributes
    ----------
    cluster_centers_ : ndarray of shape (n_clusters, time) or (n_clusters, time, dim), or a list
        A list if the series differ in length. Each centre has the median length of its first
        members.
    labels_ : ndarray of int, shape (series,)
        The nearest centre to each series.
    inertia_ : float
        The sum of the costs, or squared distances, from the series to their centres.
    n_iter_ : int
    converged_ : bool
    n_features_in_ : int
        Only if `X` was a table, with a series a row. A two-dimensional array must then have as
        many columns; pass a list for other lengths.

    See Also
    --------
    dtw_average : The barycentre of one group.

    Examples
    --------
    >>> X = [[0, 1, 2], [0, 0, 1, 2], [2, 1, 0], [2, 2, 1, 1, 0]]
    >>> model = DTWKMeans(2, random_state=0).fit(X)
    >>> (model.labels_ == model.labels_[0]).tolist(), model.inertia_
    ([True, True, False, False], 0.0)
    """

    def __init__(
        self,
        n_clusters: int = 8,
        radius: int | None = None,
        *,
        n_init: int = 1,
        max_iter: int = 100,
        tol: float = 1e-4,
        max_slope: float | None = None,
        penalty: float = 0.0,
        random_state: Any = None,
        n_threads: int | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.radius = radius
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.max_slope = max_slope
        self.penalty = penalty
        self.random_state = random_state
        self.n_threads = n_threads

    def fit(self, X: Collection, y: object = None) -> Self:
        """Cluster the series `X`; `y` is ignored."""
        count = checks.whole("n_clusters", self.n_clusters, 1)
        series = self._series_to_fit(X)
        if count > len(series):
            raise ValueError(
                f"n_clusters={count} needs as many series; got n_samples={len(series)}"
            )
        series, _, single = in_one_precision(series, series)
        centers, self.labels_, self.inertia_, self.n_iter_, self.converged_ = core.kmeans(
            series,
            single,
            count,
            checks.whole("n_init", self.n_init, 1),
            checks.whole("max_iter", self.max_iter, 1),
            checks.number("tol", self.tol),
            check_random_state(self.random_state).randint(2**31 - 1),
            plain_options(self.radius, self.max_slope, self.penalty),
            thread_count(self.n_threads),
        )
        results = [as_result(center, single) for center in centers]
        ragged = isinstance(series, list) and len(set(map(len, series))) > 1
        self.cluster_centers_ = results if ragged else np.stack(results)
        if not self.converged_:
            message = f"DTWKMeans did not converge in max_iter={self.max_iter} iterations; raise it"
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        elif (used := len(np.unique(self.labels_))) < count:
            message = f"only {used} of {count} clusters have members: X has too few distinct series"
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        return self

    def predict(self, X: Collection) -> NDArray[np.intp]:
        """The nearest centre to each series."""
        return self._nearest(X).indices[:, 0]

    def transform(self, X: Collection) -> NDArray[np.float64]:
        """The distances from each series to the centres, with shape (series, n_clusters)."""
        return dtw_matrix(self._series(X), self.cluster_centers_, **self._options())

    def score(self, X: Collection, y: object = None) -> float:
        """Minus the inertia of `X`; `y` is ignored."""
        return -float(np.square(self._nearest(X).distances).sum())

    def _nearest(self, X: Collection) -> Neighbors:
        return dtw_nearest(self._series(X), self.cluster_centers_, **self._options())

    def _options(self) -> dict[str, Any]:
        names = "radius", "max_slope", "penalty", "n_threads"
        return {name: getattr(self, name) for name in names}

    @property
    def _n_features_out(self) -> int:
        return len(self.cluster_centers_)
