"""Aligning two sequences that need have no feature in common."""

from pynmf.alignment._ctw import CTW
from pynmf.alignment._paths import resample, straight_path
from pynmf.alignment._sfa import SFA

__all__ = ["CTW", "SFA", "resample", "straight_path"]
