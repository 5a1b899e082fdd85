"""From an envelope to phases."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pynmf._core import vision
from pynmf._input import unmasked

PHASES = ("neutral", "onset", "apex", "offset")
NAMES = (*PHASES, "missing")
NEUTRAL, ONSET, APEX, OFFSET, MISSING = range(5)
PROMINENCE = 0.25


class Segment(NamedTuple):
    """A run of frames, ``start <= frame < stop``, in the phase of that name."""

    phase: str
    start: int
    stop: int


def segment(envelope: ArrayLike, *, prominence: float = PROMINENCE) -> NDArray[np.intp]:
    """Label each frame of an envelope: 0 neutral, 1 onset, 2 apex, 3 offset.

    Dynamic programming finds where the envelope turns. Each rise is an onset, and each fall an
    offset, from 10% to 90% of the way between the levels on either side of it.

    Parameters
    ----------
    envelope : array of shape (time,)
        An intensity in any units, low where the face is neutral.
    prominence : float
        Swings smaller than this share of the envelope's range are ignored.

    Returns
    -------
    ndarray of shape (time,)

    Examples
    --------
    >>> segment([0, 0, 0, 3, 6, 9, 9, 9, 9, 6, 3, 0, 0, 0])
    array([0, 0, 0, 1, 1, 2, 2, 2, 2, 3, 3, 0, 0, 0])
    """
    values = np.require(unmasked("envelope", envelope), np.float64, "A")
    if values.ndim != 1 or not len(values):
        raise ValueError(f"envelope must hold one value for each frame; got shape {values.shape}")
    return vision.segment(values, prominence).astype(np.intp)


def segments_of(labels: ArrayLike) -> list[Segment]:
    """The runs of equal labels.

    Examples
    --------
    >>> segments_of([0, 0, 1])
    [Segment(phase='neutral', start=0, stop=2), Segment(phase='onset', start=2, stop=3)]
    """
    codes = unmasked("labels", labels)
    if codes.ndim != 1 or not np.isin(codes, range(len(NAMES))).all():
        raise ValueError("labels must hold 0, 1, 2 or 3 for each frame, or 4 if it is missing")
    bounds = np.flatnonzero(np.diff(codes, prepend=-1, append=-1)).tolist()
    return [Segment(NAMES[int(codes[start])], start, stop) for start, stop in pairwise(bounds)]


def edges_of(times: ArrayLike) -> NDArray[np.float64]:
    """When each frame begins, and when the last ends."""
    starts = np.asarray(unmasked("times", times), np.float64)
    if starts.ndim != 1 or len(starts) < 2 or not (np.diff(starts) > 0).all():
        raise ValueError("times must increase, over two frames at least")
    return np.concatenate([starts, [2 * starts[-1] - starts[-2]]])
