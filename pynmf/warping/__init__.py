"""Exact dynamic time warping."""

from pynmf._lazy import exports
from pynmf.warping._average import dtw_average
from pynmf.warping._batch import Neighbors, dtw_matrix, dtw_nearest
from pynmf.warping._pair import DTWResult, dtw, dtw_distance, dtw_from_costs
from pynmf.warping._search import Matches, dtw_search

# The estimators need scikit-learn, so they load on first use.
__getattr__ = exports(
    __name__, {"_classifier": ["DTWNeighborsClassifier"], "_kmeans": ["DTWKMeans"]}
)[1]

__all__ = [
    "DTWKMeans",
    "DTWNeighborsClassifier",
    "DTWResult",
    "Matches",
    "Neighbors",
    "dtw",
    "dtw_average",
    "dtw_distance",
    "dtw_from_costs",
    "dtw_matrix",
    "dtw_nearest",
    "dtw_search",
]


def __dir__() -> list[str]:
    return __all__
