"""Aligning sequences that need have no feature in common."""

from pynmf._lazy import exports

_EXPORTS = {
    "_align": ["Alignment", "align"],
    "_ctw": ["CTW"],
    "_group": ["GroupAlignment", "align_group"],
    "_paths": ["resample", "straight_path"],
    "_sfa": ["SFA"],
    "_time_warped": ["TimeWarpedNMF"],
}
__all__, __getattr__, __dir__ = exports(__name__, _EXPORTS)
