"""The phases of a facial expression: neutral, onset, apex and offset."""

from pynmf.phases._demo import DemoClip, demo_clip
from pynmf.phases._detect import Phases, detect_phases
from pynmf.phases._envelope import Change, envelope_of
from pynmf.phases._segment import PHASES, Segment, segment, segments_of
from pynmf.phases._stabilize import stabilize

__all__ = [
    "PHASES",
    "Change",
    "DemoClip",
    "Phases",
    "Segment",
    "demo_clip",
    "detect_phases",
    "envelope_of",
    "segment",
    "segments_of",
    "stabilize",
]
