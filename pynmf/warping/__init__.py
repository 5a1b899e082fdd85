"""Exact dynamic time warping."""

from pynmf.warping._pair import DTWResult, dtw, dtw_distance, dtw_from_costs

__all__ = ["DTWResult", "dtw", "dtw_distance", "dtw_from_costs"]
