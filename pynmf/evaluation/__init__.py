"""Measures of phase detection and alignment, and a reader for labelled videos."""

from pynmf.evaluation._folder import LabelledClip, labelled_clips, read_labels
from pynmf.evaluation._measures import (
    alignment_accuracy,
    alignment_error,
    basis_correlation,
    phase_errors,
    trapezoid,
)

__all__ = [
    "LabelledClip",
    "alignment_accuracy",
    "alignment_error",
    "basis_correlation",
    "labelled_clips",
    "phase_errors",
    "read_labels",
    "trapezoid",
]
