"""From the signal of an action to its phases and events."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pynmf.phases._envelope import Floats
from pynmf.phases._segment import APEX, NEUTRAL, OFFSET, ONSET, PROMINENCE, segment

# In face widths: the least that counts, and a full action.
_LEAST = {"smile": 0.015, "mouth_open": 0.02, "brow_raise": 0.015, "eye_closure": 0.01}
_FULL = {"smile": 0.08, "mouth_open": 0.12, "brow_raise": 0.05, "eye_closure": 0.03}
HEAD_SHARE = 0.25  # Of the head's turn and nod, which may pass for an action.
_BLINK_SECONDS = 0.45  # The most that a blink stays half closed.
_ONE_SIDED = 0.5


class Event(NamedTuple):
    """One action, from rest to rest. Times are seconds, and NaN where the clip does not show them.

    `amplitude` is in face widths, and `speed`, the fastest of the onset, in face widths a second.
    `symmetry` is the weaker side's amplitude over the stronger's. Below a half, `side` names the
    stronger, as the person's own "left" or "right"; otherwise it is "both".
    """

    action: str
    side: str
    onset_start: float
    apex_start: float
    peak: float
    offset_start: float
    offset_end: float
    amplitude: float
    speed: float
    symmetry: float


def runs(mask: NDArray[np.bool_]) -> list[slice]:
    edges = np.flatnonzero(np.diff(mask, prepend=False, append=False)).reshape(-1, 2)
    return [slice(*pair) for pair in edges.tolist()]


def phases_of(action: str, level: Floats, head: Floats) -> NDArray[np.intp]:
    """The phases of the swings that are too large to be noise or the head's own movement."""
    span = np.ptp(level)
    swing = max(_LEAST[action], PROMINENCE * min(span, _FULL[action]))
    if span <= swing:
        return np.full(len(level), NEUTRAL)
    labels = segment(level, prominence=max(swing / span, 0.001))
    for run in runs(labels != NEUTRAL):
        moved = np.linalg.norm(np.ptp(head[run], axis=0)) * (action != "eye_closure")
        if level[run].max() < _LEAST[action] + HEAD_SHARE * moved:
            labels[run] = NEUTRAL
    return labels


def find_blinks(closure: Floats, times: Floats) -> list[tuple[int, slice]]:
    """The peak and the frames of each brief closure. `closure` is NaN where it is not known."""
    from scipy.signal import find_peaks

    blinks = []
    longest = _BLINK_SECONDS / np.median(np.diff(times))
    for run in runs(~np.isnan(closure)):
        window = max(5, 2.5 * longest)
        peaks, found = find_peaks(
            closure[run], prominence=_LEAST["eye_closure"], width=(0, max(longest, 2)), wlen=window
        )
        for peak, left, right in zip(peaks, found["left_ips"], found["right_ips"], strict=True):
            frames = slice(run.start + int(left), run.start + int(np.ceil(right)) + 1)
            blinks.append((run.start + int(peak), frames))
    return blinks


def event(action: str, run: slice, labels: NDArray[Any], sides: Floats, edges: Floats) -> Event:
    """`sides` is the signal on the left and the right; `edges` are the times between frames."""
    before = max(run.start - 1, 0)
    level, phases = sides[run].clip(0).mean(axis=1), labels[run]
    peak = int(level.argmax())
    rise = sides[before : run.start + peak + 1].clip(0).mean(axis=1)
    speeds = np.diff(rise) / np.diff(edges[before : run.start + peak + 1])
    left, right = sides[run][peak].clip(0).tolist()
    symmetry = min(left, right) / (max(left, right) or 1)

    def first(phase: int, after: int = 0) -> float:
        places = np.flatnonzero(phases[after:] == phase)
        return float(edges[run.start + after + places[0]]) if len(places) else np.nan

    began = run.start > 0 and labels[before] == NEUTRAL
    ended = run.stop < len(labels) and labels[run.stop] == NEUTRAL
    last_apex = int(np.flatnonzero(phases == APEX)[-1]) if APEX in phases else peak
    return Event(
        action,
        "both" if symmetry >= _ONE_SIDED else "left" if left > right else "right",
        float(edges[run.start]) if began else np.nan,
        first(APEX) if began or phases[0] == ONSET else np.nan,
        float(edges[run.start + peak]),
        float(edges[run.start + last_apex + 1]) if ended else first(OFFSET, last_apex),
        float(edges[run.stop]) if ended else np.nan,
        float(level[peak]),
        float(np.fmax.reduce(speeds, initial=np.nan)),
        symmetry,
    )
