"""The phases of a facial expression: neutral, onset, apex and offset."""

from pynmf.phases._segment import PHASES, Segment, segment, segments_of
from pynmf.phases._stabilize import stabilize

__all__ = ["PHASES", "Segment", "segment", "segments_of", "stabilize"]
