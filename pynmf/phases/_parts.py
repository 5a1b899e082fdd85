"""`find_parts`."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pynmf._runtime import thread_count
from pynmf.engine import checks
from pynmf.phases._clip import Clip, prepare, slow_factors, softened
from pynmf.phases._envelope import Change, Floats, FrameIndex
from pynmf.phases._gate import MIN_CHANGE, is_movement
from pynmf.phases._rank import Fit, is_distinct
from pynmf.phases._segment import PROMINENCE, Segment, segments_of

_MAX_ITERATIONS = 100
_NOISE_MARGIN = 1.0  # Standard deviations that a pixel must depart by.
_PATIENCE = 3  # Ranks to try beyond the last whose parts were distinct.


@dataclass(frozen=True, eq=False)
class Parts:
    """The parts of a clip that move, the strongest first.

    Attributes
    ----------
    envelopes : ndarray of shape (parts, time)
        From 0 at rest to 1. NaN in frames that are not visible.
    labels : ndarray of shape (parts, time)
        0 neutral, 1 onset, 2 apex, 3 offset; 4 in frames that are not visible.
    images : ndarray of shape (parts, height, width)
        How many grey levels each pixel has changed where the envelope is 1.
    """

    envelopes: Floats = field(repr=False)
    labels: NDArray[np.intp] = field(repr=False)
    images: Floats = field(repr=False)

    @property
    def segments(self) -> list[list[Segment]]:
        """For each part, its runs of one phase."""
        return list(map(segments_of, self.labels))


def find_parts(
    frames: ArrayLike,
    *,
    neutral: FrameIndex | None = None,
    visible: ArrayLike | None = None,
    stabilize: bool = True,
    max_parts: int = 12,
    smoothness: float = 0.03,
    prominence: float = PROMINENCE,
    min_change: float = MIN_CHANGE,
    n_threads: int | None = None,
) -> Parts:
    """Find the parts of a clip that move, each with its own timing.

    The departure from rest, split into what brightens and what darkens, is factorised by SFNMF.
    The rank is the highest that still adds a movement of its own, and not a stage of another.

    Parameters
    ----------
    frames : array of shape (time, height, width) or (time, features)
        Nonnegative grey levels from a fixed camera, or of a followed face.
    neutral : int, slice, indices or mask, optional
        The frames that are at rest. By default the clip is taken to start so.
    max_parts : int
        The most parts to look for.
    visible, stabilize, smoothness, prominence, min_change, n_threads
        As for `detect_phases`.

    Returns
    -------
    Parts
        With ``envelopes``, ``labels`` and ``images``. It has no rows if nothing moves.

    Examples
    --------
    >>> frames = np.full((60, 8, 8), 100.0)
    >>> frames[:, 1, 1] += np.interp(range(60), [5, 15, 25, 35], [0, 50, 50, 0])
    >>> frames[:, 6, 6] -= np.interp(range(60), [20, 30, 40, 50], [0, 40, 40, 0])
    >>> parts = find_parts(frames, stabilize=False)
    >>> parts.images.max(axis=(1, 2)).round()
    array([50., 40.])
    """
    max_parts = checks.whole("max_parts", max_parts, 1, checks.MAX_RANK)
    smoothness = checks.number("smoothness", smoothness)
    min_change = checks.number("min_change", min_change)
    checks.number("prominence", prominence, 0.001, 1)
    threads = thread_count(n_threads)
    clip = prepare(frames, neutral, visible, stabilize, n_threads)

    unit = float(clip.rows.max()) or 1.0
    split, rest, noise = _departure(clip, unit)
    error = noise * (len(split) * len(rest)) ** 0.5
    # Pooled over neighbours, a large movement looks much the same all along its way.
    pooled = softened(split.reshape(-1, *clip.shape), threads) if len(clip.shape) == 2 else split
    changes: list[Change] = []
    before, distinct = None, 0
    for rank in range(1, min(max_parts, len(split) // 2) + 1):
        fit = Fit(
            *slow_factors(
                pooled.reshape(len(split), -1), rank, smoothness, _MAX_ITERATIONS, threads
            )
        )
        found = [c for c in _changes(fit, split) if is_movement(c, rest, error, min_change)]
        separate = before is None or len(found) == 1 or is_distinct(fit, before)
        if len(found) > len(changes) and separate:
            changes, distinct = found, rank
        before = fit
        if rank - distinct == _PATIENCE:
            break

    timed = [clip.on_all_frames(change.envelope, prominence) for change in changes]
    images = [clip.at_full_size(change.part * unit) for change in changes]
    shape = len(changes), len(clip.visible)
    return Parts(
        np.reshape([envelope for envelope, _ in timed], shape),
        np.array([labels for _, labels in timed], np.intp).reshape(shape),
        np.reshape(images, (len(changes), *clip.full_shape)),
    )


def _departure(clip: Clip, unit: float) -> tuple[NDArray[Any], Floats, float]:
    """What rises above and falls below rest, beyond noise; the frame at rest; and the noise."""
    rows: NDArray[Any] = np.empty(clip.rows.shape, np.float32)
    np.divide(clip.rows, unit, out=rows)
    # Second differences hardly see a movement. For normal noise their median size is 1.65 sigma.
    sample = rows[: max(3, 2**22 // rows.shape[1])]
    noise = (
        np.median(abs(np.diff(sample, 2, axis=0)), axis=0) / 1.65 if len(rows) > 2 else 0 * rows[0]
    )
    neutral = clip.neutral
    if neutral is None:
        distances = np.square(rows - rows[:3].mean(axis=0)).sum(axis=1)
        nearest = np.sort(distances)[min(3, len(rows) // 8)]
        neutral = distances <= 1.5 * nearest
    rest = rows[neutral].mean(axis=0)
    rows -= rest
    split = np.hstack([rows, -rows])
    split -= np.tile(_NOISE_MARGIN * noise, 2)
    return np.maximum(split, 0, out=split), rest, float(np.sqrt(np.square(noise).mean()))


def _changes(fit: Fit, split: NDArray[Any]) -> list[Change]:
    """The components that matter, the strongest first, with their images before pooling."""
    envelopes = fit.envelopes
    if not envelopes.size:
        return []
    signed = np.einsum("kt,tf->kf", np.linalg.pinv(envelopes).astype(np.float32), split).clip(0)
    images = signed.reshape(len(signed), 2, -1).sum(axis=1, dtype=np.float64)
    return [Change(envelopes[:, k], images[k]) for k in np.argsort(-np.linalg.norm(images, axis=1))]
