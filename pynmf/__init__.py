"""Nonnegative matrix factorisation and time warping for data that changes over time."""

from importlib import import_module
from pkgutil import extend_path
from typing import Any

# Run from a checkout, this folder hides the installed one, which holds the compiled core.
__path__ = extend_path(__path__, __name__)

# Names load on first use, so that `pynmf.dtw` does not wait for scikit-learn.
_EXPORTS = {
    "_runtime": ["build_info", "get_cmake_dir", "get_include"],
    "actions": ["face_actions"],
    "alignment": ["CTW", "SFA", "TimeWarpedNMF", "align"],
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
    "warping": ["dtw", "dtw_distance", "dtw_from_costs", "dtw_matrix", "dtw_nearest"],
}
_HOMES = {name: module for module, names in _EXPORTS.items() for name in names}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    value = globals()[name] = getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return __all__
