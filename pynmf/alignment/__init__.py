"""Aligning two sequences that need have no feature in common."""

from pynmf.alignment._align import Alignment, align
from pynmf.alignment._ctw import CTW
from pynmf.alignment._paths import resample, straight_path
from pynmf.alignment._sfa import SFA
from pynmf.alignment._time_warped import TimeWarpedNMF

__all__ = ["CTW", "SFA", "Alignment", "TimeWarpedNMF", "align", "resample", "straight_path"]
