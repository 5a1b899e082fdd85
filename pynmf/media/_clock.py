"""From a file's time stamps, which may be missing, repeated or out of order, to frame times."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

DEFAULT_FPS = 25.0
MAX_DELAY = 16  # Frames by which H.264 and HEVC may store a picture out of order.
_NUDGE = 1e-3  # Seconds.


def can_be_sorted(stamps: Sequence[int | None]) -> bool:
    """Whether the stamps are all there, and out of order no further than a codec puts them."""
    if not stamps or None in stamps:
        return False
    values = np.array(stamps)
    order = np.argsort(values, kind="stable")
    moved = abs(order - np.arange(len(order)))
    # Equal stamps that lie apart come from recordings joined end to end.
    joined = (np.diff(values[order]) == 0) & (np.diff(order) > 1)
    return bool(moved.max() <= 2 * MAX_DELAY and not joined.any())


def frame_times(stamps: Sequence[float | None], tick: float, rate: float) -> NDArray[np.float64]:
    """Increasing seconds from 0, for frames that are shown in this order, stamped in `tick`s.

    A sound stamp is kept. A missing one is interpolated, a repeated one is nudged, and after a
    jump backwards the clock goes on. `rate` serves only if the stamps show no rate of their own.
    """
    times, numbers = np.array(stamps, float), np.arange(len(stamps))
    known = np.flatnonzero(~np.isnan(times))
    steps = np.diff(times[known]) * tick / np.diff(known)
    if not (steps > 0).any():
        return numbers / rate
    usual = np.median(steps[steps > 0])
    times = np.interp(numbers, known, (times[known] - times[known[0]]) * tick)
    times += usual * (known[0] + numbers - numbers.clip(known[0], known[-1]))

    steps = np.diff(times, prepend=0)
    times += np.cumsum(np.where(steps < -1.5 * usual, usual - steps, 0))
    values, firsts, which, counts = np.unique(
        np.maximum.accumulate(times), return_index=True, return_inverse=True, return_counts=True
    )
    # Many frames under one stamp show a coarse clock, and share the time until its next tick.
    room = np.diff(values, append=values[-1] + usual) / counts
    spacing = np.minimum(room, np.where(counts > 2, usual, _NUDGE))
    return values[which] + (numbers - firsts[which]) * spacing[which]
