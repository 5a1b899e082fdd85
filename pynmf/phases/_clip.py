"""A clip made ready for a fit: its usable frames, stabilised and softened."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pynmf._core import alignment, nmf, vision
from pynmf._input import checked_frames, unmasked
from pynmf._runtime import thread_count
from pynmf.engine.loop import Loop
from pynmf.engine.parameters import slow_precision
from pynmf.phases import _stabilize
from pynmf.phases._envelope import Floats, FrameIndex, visible_neutral
from pynmf.phases._segment import MISSING, segment

_BLANK = 0.3  # A frame with less than this share of the usual contrast shows nothing.
_MOST_BLANK = 0.25  # Of the frames. If more are blank, that is what happens in the clip.
_LEAST_SOFTENED = 24  # Pixels on the shorter side.
_TOL = 1e-3


@dataclass(frozen=True)
class Clip:
    """`rows` holds the frames that are `used`, each of this `shape`."""

    rows: NDArray[Any]
    shape: tuple[int, ...]
    full_shape: tuple[int, ...]
    visible: NDArray[np.bool_]
    used: NDArray[np.bool_]
    neutral: NDArray[np.bool_] | None

    def on_all_frames(self, envelope: Floats, prominence: float) -> tuple[Floats, NDArray[np.intp]]:
        """An envelope of the used frames and its phases, bridged over blank frames."""
        seen = np.interp(np.flatnonzero(self.visible), np.flatnonzero(self.used), envelope)
        return with_gaps(seen, segment(seen, prominence=prominence), self.visible)

    def at_full_size(self, row: Floats) -> Floats:
        if self.shape == self.full_shape:
            return row.reshape(self.shape)
        vision.resize(row.reshape(self.shape), image := np.empty(self.full_shape))
        return image


def with_gaps(
    envelope: Floats, labels: NDArray[np.intp], visible: NDArray[np.bool_]
) -> tuple[Floats, NDArray[np.intp]]:
    """Values for the visible frames, as values for all."""
    levels, phases = np.full(len(visible), np.nan), np.full(len(visible), MISSING)
    levels[visible], phases[visible] = envelope, labels
    return levels, phases


def prepare(
    frames: ArrayLike,
    neutral: FrameIndex | None,
    visible: ArrayLike | None,
    stabilize: bool,
    n_threads: int | None,
) -> Clip:
    clip = checked_frames("frames", frames)
    count, full_shape = len(clip), clip.shape[1:]
    seen = np.ones(count, bool) if visible is None else unmasked("visible", visible)
    if seen.dtype != bool or seen.shape != (count,):
        raise ValueError(
            f"visible must be a mask of the {count} frames; got {seen.dtype} of shape {seen.shape}"
        )
    if seen.sum() < 2:
        raise ValueError(f"frames must hold at least two visible frames; got {seen.sum()}")
    rest = np.zeros(count, bool) if neutral is None else visible_neutral(neutral, seen)
    used = seen & ~_blank(clip, seen) if clip.ndim == 3 else seen
    if not (rest & used).any():
        used = used | (rest & seen)
    if not used.all():
        clip = clip[used]
    if clip.ndim == 3:
        steady = _stabilize.stabilize(clip, n_threads=n_threads) if stabilize else clip
        clip = softened(steady, thread_count(n_threads))
    rows = clip.reshape(len(clip), -1)
    return Clip(rows, clip.shape[1:], full_shape, seen, used, rest[used] if rest.any() else None)


def _blank(clip: NDArray[Any], seen: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Black, white and faded frames, which would be the only event.

    Contrast is the interquartile range, so that a plain field in which something appears has none.
    """
    sample = clip[:, :: 1 + clip.shape[1] // 16, :: 1 + clip.shape[2] // 16].reshape(len(clip), -1)
    wide = sample.astype(np.promote_types(sample.dtype, np.float32))  # Bytes sort far more slowly.
    ranked, quarter = np.sort(wide, axis=1), sample.shape[1] // 4
    contrast = ranked[:, -1 - quarter] - ranked[:, quarter]
    blank = seen & (contrast < _BLANK * np.median(contrast[seen]))
    return blank & (blank.sum() <= _MOST_BLANK * seen.sum())


def softened(clip: NDArray[Any], threads: int) -> NDArray[Any]:
    """At half the size, and blurred. That removes most noise, and the changes of sharpness that
    shifting a frame by a fraction of a pixel leaves, which would hide a faint movement."""
    if min(clip.shape[1:]) < _LEAST_SOFTENED:
        return clip
    return alignment.soften(clip, [side // 2 for side in clip.shape[1:]], threads)


def slow_factors(
    rows: NDArray[Any],
    rank: int,
    smoothness: float,
    iterations: int,
    threads: int,
    plain_start: bool = False,
) -> tuple[Floats, Floats, float]:
    """SFNMF's factors and error, without the last exact solve, which an envelope does not need.

    A `plain_start` leaves out the penalty, under which its many small steps are slow and serial.
    That serves an envelope as well, but not the single components.
    """
    data = nmf.Dataset(rows.astype(np.float32) if rows.dtype == np.uint16 else rows, threads)
    options = nmf.Options(rank, nmf.Penalty(slow_precision(len(rows)), smoothness), tol=_TOL)
    first = nmf.Options(rank, nmf.Penalty(), tol=_TOL) if plain_start else options

    def started(seed: int) -> nmf.FactorSolver:
        (solver := data.solver(first)).start(seed, threads)
        if plain_start:
            factors = solver.coefficients(), solver.basis()
            (solver := data.solver(options)).start_from(*factors, threads)
        return solver

    W, H = Loop(iterations).run(started, lambda s, _: (s.coefficients(), s.basis()), threads)
    return W, H, data.error(W, H)
