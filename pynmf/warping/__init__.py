"""Exact dynamic time warping."""

from pynmf.warping._batch import Neighbors, dtw_matrix, dtw_nearest
from pynmf.warping._pair import DTWResult, dtw, dtw_distance, dtw_from_costs

__all__ = [
    "DTWResult",
    "Neighbors",
    "dtw",
    "dtw_distance",
    "dtw_from_costs",
    "dtw_matrix",
    "dtw_nearest",
]
