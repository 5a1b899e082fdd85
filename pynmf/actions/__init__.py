"""What a filmed face does: each action, with its own phases."""

from pynmf.actions._actions import face_actions
from pynmf.actions._annotations import write_eaf, write_textgrid
from pynmf.actions._events import Event
from pynmf.actions._result import Actions
from pynmf.actions._signals import ACTIONS

__all__ = ["ACTIONS", "Actions", "Event", "face_actions", "write_eaf", "write_textgrid"]
