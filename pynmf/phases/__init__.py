"""The phases of a facial expression: neutral, onset, apex and offset."""

from pynmf.phases._stabilize import stabilize

__all__ = ["stabilize"]
