"""Measuring a face while it is followed, and judging the result."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from pynmf.actions._events import HEAD_SHARE, event, find_blinks, phases_of, runs
from pynmf.actions._motion import Motion
from pynmf.actions._result import Actions
from pynmf.actions._signals import (
    ACTIONS,
    FACE_WIDTH,
    NEEDS,
    OF_REGION,
    PLACES,
    SIDES,
    SPOTS,
    from_rest,
    measures,
)
from pynmf.media import Video
from pynmf.media._finder import Placement
from pynmf.phases import Phases, detect_phases, segment, segments_of
from pynmf.phases._clip import with_gaps
from pynmf.phases._envelope import Floats, FrameIndex, visible_neutral
from pynmf.phases._gate import MIN_CHANGE
from pynmf.phases._segment import APEX, MISSING, NEUTRAL, OFFSET, ONSET, PROMINENCE, edges_of

_MOST_LOST = 0.1  # Of the frames.
_LEAST_WIDTH = 40  # Pixels.
_MOST_TURN = 0.12  # Face widths by which the nose may move against the eyes: about 35 degrees.
_LEAST_LIKENESS = 0.7
_AGREEMENT = 0.95
_WIDTHS_PER_CHANGE = 0.2  # What a share of the brightness, as in min_change, is in face widths.


class Watcher:
    """Measures the face while `read_video` follows it."""

    def __init__(self, spots: NDArray[np.float32] = SPOTS) -> None:
        self._spots, self._last = spots, np.inf

    def __call__(self, number: int, pixels: NDArray[Any], face: Placement | None) -> None:
        if number <= self._last:  # The file is read from the start.
            self._motion, self._shape, self._aspect = Motion(self._spots), pixels.shape, 1.0
        self._last = number
        if face:
            self._motion.add(pixels, face)
            self._aspect = face.aspect

    def displacements(self) -> Floats:
        return self._motion.displacements()

    def actions(self, video: Video, neutral: FrameIndex | None) -> Actions:
        seen, edges = video.visible, edges_of(video.times)
        sides, head = self._measures(video, neutral, at_start=("brow_raise",))
        signals, labels, events = {}, {}, []
        blinks = find_blinks(sides["eye_closure"].mean(axis=1), video.times)
        for action in ACTIONS:
            least = -np.inf if action == "brow_raise" else 0
            signals[action] = sides[action].mean(axis=1).clip(least)
            if action != "mouth_open":
                signals |= {
                    f"{action}_{s}": sides[action][:, k].clip(least) for k, s in enumerate(SIDES)
                }
            labels[action] = phases = np.full(len(seen), MISSING)
            lasting = _without(blinks, sides[action]) if action == "eye_closure" else sides[action]
            level = lasting.clip(0).mean(axis=1)  # So that one side counts, if the other gives way.
            if (known := ~np.isnan(level)).any():
                phases[known] = phases_of(action, level[known], head[known])
            moving = (phases != NEUTRAL) & known
            events += [event(action, run, phases, sides[action], edges) for run in runs(moving)]
        labels["blink"] = phases = np.where(np.isnan(signals["eye_closure"]), MISSING, NEUTRAL)
        for peak, run in blinks:
            phases[run.start : peak], phases[peak], phases[peak + 1 : run.stop] = (
                ONSET,
                APEX,
                OFFSET,
            )
        events += [event("blink", run, phases, sides["eye_closure"], edges) for _, run in blinks]
        return Actions(
            signals | self._head_signals(video, head),
            labels,
            np.array([peak for peak, _ in blinks], np.intp),
            sorted(events, key=lambda each: each.peak),
            _doubts(video, signals, head, self._motion.likeness()),
            seen,
            video.times,
            video.numbers,
            _placements(video),
        )

    def phases(
        self,
        video: Video,
        region: str,
        neutral: FrameIndex | None,
        prominence: float = PROMINENCE,
        min_change: float = MIN_CHANGE,
    ) -> Phases:
        """The phases of one envelope: how far a region is from rest, in any direction.

        Brightness times a clean event better than movement does, so it is used where both agree.
        """
        sides, head = self._measures(video, neutral, at_start=OF_REGION["face"])
        if region == "face":
            blinks = find_blinks(sides["eye_closure"].mean(axis=1), video.times)
            sides["eye_closure"] = _without(blinks, sides["eye_closure"])
        away = np.nan_to_num(np.hstack([sides[name] for name in OF_REGION[region]])[video.visible])
        distance = np.linalg.norm(away, axis=1) / 2**0.5
        jitter = np.median(abs(np.diff(distance, 2))) if len(distance) > 2 else 0
        moved = np.linalg.norm(np.ptp(head[video.visible], axis=0))
        least = max(_WIDTHS_PER_CHANGE * min_change, 2 * jitter) + min(HEAD_SHARE * moved, 0.02)
        level = distance / distance.max() if np.ptp(distance) > least else 0 * distance
        if level.any():
            options: Any = {"prominence": prominence, "min_change": min_change, "neutral": neutral}
            bright = detect_phases(video.frames, visible=video.visible, n_threads=1, **options)
            other = bright.envelope[video.visible]
            if other.any() and np.corrcoef(level, other)[0, 1] > _AGREEMENT:
                return bright
        envelope, labels = with_gaps(level, segment(level, prominence=prominence), video.visible)
        weights = np.zeros(len(envelope))
        weights[video.visible] = (level - level.mean()) / (len(level) * level.var() or 1)
        part = abs(np.einsum("t,tij->ij", weights, video.frames))
        return Phases(labels, envelope, segments_of(labels), part)

    def _measures(
        self, video: Video, neutral: FrameIndex | None, at_start: tuple[str, ...]
    ) -> tuple[dict[str, Floats], Floats]:
        """Each measure from rest, and the head's turn and nod, with NaN where they are unknown."""
        seen = video.visible
        if seen.sum() < 2:
            raise ValueError(f"the face must be seen in two frames at least; it is in {seen.sum()}")
        rest = None if neutral is None else visible_neutral(neutral, seen)
        displacements = np.full((len(seen), len(SPOTS), 2), np.nan)
        displacements[seen] = self.displacements()
        sides, head = measures(displacements)
        for name, values in sides.items():
            values[~self._shows(_placements(video), NEEDS[name])] = np.nan
            sides[name] = from_rest(name, values, rest, name in at_start)
        return sides, head - np.nanmedian(head, axis=0)

    def _shows(self, placements: Floats, place: str) -> NDArray[np.bool_]:
        """Whether that place, on both sides of the face, is within the picture."""
        x, y, side, tilt = placements.T
        across, down = PLACES[place][:2]
        offsets = side * np.exp(1j * tilt) * (np.c_[[-across, across]] + 1j * (down - 0.5))
        x, y = x + offsets.real / self._aspect, y + offsets.imag
        return ((x > 0) & (x < self._shape[1]) & (y > 0) & (y < self._shape[0])).all(axis=0)

    def _head_signals(self, video: Video, head: Floats) -> dict[str, Floats]:
        x, y, side, tilt = np.where(video.visible, _placements(video).T, np.nan)
        width = FACE_WIDTH * np.nanmedian(side)
        return {
            "head_x": (x - np.nanmedian(x)) * self._aspect / width,
            "head_y": (y - np.nanmedian(y)) / width,
            "head_tilt": np.degrees(tilt),
            "head_turn": head[:, 0],
            "head_nod": head[:, 1],
        }


def _placements(video: Video) -> Floats:
    assert video.placements is not None
    return video.placements


def _without(blinks: list[tuple[int, slice]], sides: Floats) -> Floats:
    """With each blink, and a little on either side, cut down to the level beside it."""
    sides = sides.copy()
    for _, run in blinks:
        margin = (run.stop - run.start) // 3
        part = sides[max(run.start - margin, 0) : run.stop + margin]
        beside = np.fmax(part[0], part[-1])
        np.copyto(part, beside, where=part > beside)
    return sides


def _doubts(video: Video, signals: dict[str, Floats], head: Floats, likeness: Floats) -> list[str]:
    seen = video.visible
    width = FACE_WIDTH * np.median(_placements(video)[seen, 2])
    cut = [name for name in ACTIONS if np.isnan(signals[name][seen]).mean() > _MOST_LOST]
    turned = (np.linalg.norm(head[seen], axis=1) > _MOST_TURN).mean()
    unlike = (likeness < _LEAST_LIKENESS).mean()
    reasons = {
        f"the face is lost in {1 - seen.mean():.0%} of the frames": 1 - seen.mean() > _MOST_LOST,
        "the largest of several faces was taken; choose one with --face (face=)": video.other_faces,
        f"the face is only {width:.0f} pixels wide": width < _LEAST_WIDTH,
        f"the picture's edge cuts off what shows {' and '.join(cut)}": cut,
        f"the head is turned far in {turned:.0%} of the frames": turned > _MOST_LOST,
        f"the face may be covered or turned in {unlike:.0%} of the frames": unlike > _MOST_LOST,
    }
    return [reason for reason, holds in reasons.items() if holds]
