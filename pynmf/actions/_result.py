"""`Actions`."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from pynmf.actions._events import Event
from pynmf.phases._envelope import Floats


@dataclass(frozen=True, eq=False)
class Actions:
    """What a face does in a clip.

    Attributes
    ----------
    signals : dict of ndarray of shape (time,)
        ``"smile"``, ``"mouth_open"``, ``"brow_raise"`` and ``"eye_closure"``, in face widths from
        rest, with lowered brows below 0; each side of a pair, as ``"smile_left"``; and the head's
        ``"head_x"``, ``"head_y"``, ``"head_turn"`` and ``"head_nod"`` in face widths, and
        ``"head_tilt"`` in degrees. NaN where the face is lost, or that part is outside the picture.
    labels : dict of ndarray of shape (time,)
        The phases of each action, and of ``"blink"``, as in `detect_phases`.
    blinks : ndarray of int
        The index of the frame in which each blink is most closed.
    events : list of Event
        Every action and blink, in order of time. ``pandas.DataFrame(events)`` is their table.
    doubts : list of str
        Why the result may not be trusted. Empty if it can be.
    visible, times, numbers, placements : ndarray
        As in `read_video`.
    """

    signals: dict[str, Floats] = field(repr=False)
    labels: dict[str, NDArray[np.intp]] = field(repr=False)
    blinks: NDArray[np.intp] = field(repr=False)
    events: list[Event]
    doubts: list[str]
    visible: NDArray[np.bool_] = field(repr=False)
    times: Floats = field(repr=False)
    numbers: NDArray[np.intp] = field(repr=False)
    placements: Floats = field(repr=False)
