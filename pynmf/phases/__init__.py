"""The phases of a facial expression: neutral, onset, apex and offset."""

from pynmf.phases._demo import DemoClip, demo_clip, demo_parts
from pynmf.phases._detect import Phases, detect_phases
from pynmf.phases._envelope import Change, envelope_of
from pynmf.phases._parts import Parts, find_parts
from pynmf.phases._segment import MISSING, PHASES, Segment, segment, segments_of
from pynmf.phases._stabilize import stabilize

__all__ = [
    "MISSING",
    "PHASES",
    "Change",
    "DemoClip",
    "Parts",
    "Phases",
    "Segment",
    "demo_clip",
    "demo_parts",
    "detect_phases",
    "envelope_of",
    "find_parts",
    "segment",
    "segments_of",
    "stabilize",
]
