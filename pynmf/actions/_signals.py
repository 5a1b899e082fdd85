"""From the displacements of places on a face to its actions."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from pynmf.actions._motion import spot
from pynmf.phases._envelope import Floats

ACTIONS = ("smile", "mouth_open", "brow_raise", "eye_closure")
FACE_WIDTH = 0.75  # From cheek to cheek, as a share of the face's square.

# Distance from the midline, height, and spread across and down, as shares of the face's square.
PLACES = {
    "bridge": (0, 0.42, 0.03, 0.04),
    "nose": (0, 0.52, 0.03, 0.05),
    "nose_tip": (0, 0.62, 0.04, 0.03),
    "upper_lip": (0, 0.74, 0.04, 0.025),
    "lips": (0, 0.78, 0.04, 0.06),
    "lower_lip": (0, 0.89, 0.04, 0.035),
    "brow": (0.16, 0.29, 0.06, 0.025),
    "upper_lid": (0.18, 0.39, 0.035, 0.02),
    "inner_corner": (0.09, 0.41, 0.02, 0.02),
    "outer_corner": (0.26, 0.42, 0.02, 0.02),
    "lower_lid": (0.18, 0.47, 0.04, 0.02),
    "cheek": (0.17, 0.72, 0.04, 0.04),
}
# The place that must be within the picture for each measure. The last three have no signal of
# their own, and let a frown or a sneer count as an expression.
NEEDS = {
    "smile": "cheek",
    "mouth_open": "lower_lip",
    "brow_raise": "brow",
    "eye_closure": "upper_lid",
    "brows_together": "brow",
    "lip_raise": "upper_lip",
    "lips_sideways": "lips",
}
OF_REGION = {
    "face": tuple(NEEDS),
    "mouth": ("smile", "mouth_open", "lip_raise", "lips_sideways"),
    "eyes": ("eye_closure",),
    "brows": ("brow_raise", "brows_together"),
}
SIDES = {"left": 1, "right": -1}  # The person's left is on the picture's right.
SPOTS = np.array(
    [spot(0.5 + way * x, *rest) for x, *rest in PLACES.values() for way in SIDES.values()]
)
# The quantiles between which a measure is taken to rest. Brows go down as readily as up.
_LOW, _OF_BROWS = (0.05, 0.25), (0.25, 0.5)
_CLEARLY_ACTIVE = 0.025  # Face widths.


def measures(displacements: Floats) -> tuple[dict[str, Floats], Floats]:
    """In face widths: each action on the left and the right, and the head's turn and nod."""
    moved = displacements.reshape(len(displacements), len(PLACES), 2, 2) / FACE_WIDTH
    right, down = (dict(zip(PLACES, moved[..., k].swapaxes(0, 1), strict=True)) for k in (0, 1))
    outwards = (right["cheek"] - right["lips"]) * list(SIDES.values())
    corners = (down["inner_corner"] + down["outer_corner"]) / 2
    around_eye = (down["lower_lid"] + down["bridge"]) / 2
    actions = {
        "smile": outwards + ((down["nose"] + down["lips"]) / 2 - down["cheek"]) / 2,
        "mouth_open": down["lower_lip"] - down["upper_lip"],
        "brow_raise": corners - down["brow"],
        "eye_closure": down["upper_lid"] - around_eye,
        "brows_together": (right["bridge"] - right["brow"]) * list(SIDES.values()),
        "lip_raise": down["nose"] - down["upper_lip"],
        "lips_sideways": right["lips"] - right["nose_tip"],
    }
    # The nose stands out from the face, so it moves further as the head turns.
    head = [(way["nose_tip"] - way["outer_corner"]).mean(axis=1) for way in (right, down)]
    return actions, np.column_stack(head)


def from_rest(name: str, sides: Floats, neutral: NDArray[Any] | None, at_start: bool) -> Floats:
    """Both sides less their level at rest: in the `neutral` frames, or else where they are low.

    A measure that also goes below rest, as in a frown, is `at_start`: it rests as the clip starts,
    unless it is then clearly active.
    """
    known = ~np.isnan(level := sides.mean(axis=1))
    if not known.any():
        return sides
    if neutral is None or not (neutral & known).any():
        low, high = np.quantile(
            level[known], _OF_BROWS if name == "brow_raise" else _LOW, method="nearest"
        )
        neutral = (level >= low) & (level <= high)
        start = known & (np.cumsum(known) <= 3)
        if at_start and abs(np.median(level[start]) - np.median(level[neutral])) < _CLEARLY_ACTIVE:
            neutral = start
    return sides - np.median(sides[neutral & known], axis=0)
