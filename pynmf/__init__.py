"""Nonnegative matrix factorisation and time warping for data that changes over time."""

from pkgutil import extend_path

from pynmf._lazy import exports

# Run from a checkout, this folder hides the installed one, which holds the compiled core.
__path__ = extend_path(__path__, __name__)

_EXPORTS = {
    "_runtime": ["build_info", "get_cmake_dir", "get_include"],
    "actions": ["face_actions"],
    "alignment": ["CTW", "SFA", "TimeWarpedNMF", "align", "align_group"],
    "batch": ["BatchWarning", "align_many", "detect_phases_many", "fit_many"],
    "factorization": [
        "GNMF",
        "NMF",
        "SFNMF",
        "non_negative_factorization",
        "select_rank",
        "select_smoothness",
    ],
    "files": ["load", "save"],
    "media": ["read_video"],
    "phases": ["detect_phases", "find_parts"],
    "recognition": ["MaxMarginNMF", "SemiNMF", "SpatialNMF", "load_image_folder", "load_images"],
    "streaming": ["MiniBatchNMF"],
    "warping": [
        "dtw",
        "dtw_distance",
        "dtw_from_costs",
        "dtw_matrix",
        "dtw_nearest",
        "dtw_search",
        "dtw_average",
        "DTWKMeans",
        "DTWNeighborsClassifier",
    ],
}
__all__, __getattr__, __dir__ = exports(__name__, _EXPORTS)
