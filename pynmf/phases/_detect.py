"""`detect_phases`."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pynmf._core import nmf
from pynmf._runtime import thread_count
from pynmf.engine import checks
from pynmf.engine.checks import unmasked
from pynmf.engine.data import Dense
from pynmf.engine.problem import Problem
from pynmf.phases import _stabilize
from pynmf.phases._envelope import (
    RULES,
    Change,
    Floats,
    FrameIndex,
    Rule,
    envelope_of,
    neutral_mask,
)
from pynmf.phases._segment import NEUTRAL, PROMINENCE, Segment, segment, segments_of

_MAX_ITERATIONS = 30  # The envelope settles long before the single components do.


@dataclass(frozen=True, eq=False)
class Phases:
    """The phases of a clip.

    Attributes
    ----------
    labels : ndarray of shape (time,)
        0 neutral, 1 onset, 2 apex, 3 offset.
    envelope : ndarray of shape (time,)
        The expression's intensity, from 0 to 1. All zero if nothing happens.
    segments : list of Segment
        The runs of one phase, in order: ``(phase, start, stop)``.
    part : ndarray in the shape of one frame
        How many grey levels each pixel has changed where the envelope is 1.
    """

    labels: NDArray[np.intp] = field(repr=False)
    envelope: NDArray[np.float64] = field(repr=False)
    segments: list[Segment]
    part: NDArray[np.float64] = field(repr=False)


def detect_phases(
    frames: ArrayLike,
    *,
    neutral: FrameIndex | None = None,
    visible: ArrayLike | None = None,
    stabilize: bool = True,
    n_components: int = 10,
    smoothness: float = 0.03,
    rule: Rule = "leading",
    prominence: float = PROMINENCE,
    min_change: float = 0.15,
    n_threads: int | None = None,
) -> Phases:
    """Find the neutral, onset, apex and offset phases of a facial expression.

    The frames are stabilised and factorised by SFNMF. `envelope_of` turns the factors into one
    intensity, and `segment` that into phases. A clip may hold any number of events, or none.

    Parameters
    ----------
    frames : array of shape (time, height, width) or (time, features)
        Nonnegative grey levels in any units, best cropped to the part that moves.
    neutral : int, slice, indices or mask, optional
        The frames that show a neutral face. By default the clip is taken to start with one.
    visible : mask of shape (time,), optional
        Frames marked False, as in ``read_video(...).visible``, are left out and called neutral.
    stabilize : bool
        First remove shake and flicker. Rows of features are never stabilised.
    n_components, smoothness
        Those of `SFNMF`. Strong smoothing widens fast onsets.
    rule : {"leading", "smoothest"}
        See `envelope_of`. ``"smoothest"`` is the paper's.
    prominence : float
        Swings of the envelope smaller than this are ignored.
    min_change : float
        Nothing has happened unless some pixels change by this share of the mean grey level,
        or of the picture's range if that is less. Lower it for subtle movements.
    n_threads : int, optional
        The most threads to use; all cores by default. The result does not depend on it.

    Returns
    -------
    Phases
        With ``labels``, ``envelope``, ``segments`` and ``part``.

    Examples
    --------
    >>> from pynmf.phases import demo_clip
    >>> result = detect_phases(demo_clip().frames)
    >>> [segment.phase for segment in result.segments]
    ['neutral', 'onset', 'apex', 'offset', 'neutral']
    """
    clip = _stabilize.checked_frames(frames)
    count = len(clip)
    n_components = checks.whole("n_components", n_components, 1, checks.MAX_RANK)
    smoothness = checks.number("smoothness", smoothness)
    min_change = checks.number("min_change", min_change)
    checks.number("prominence", prominence, 0.001, 1)
    checks.choice("rule", rule, RULES)
    threads = thread_count(n_threads)
    seen = np.ones(count, bool) if visible is None else unmasked("visible", visible)
    if seen.dtype != bool or seen.shape != (count,):
        raise ValueError(
            f"visible must be a mask of the {count} frames; got {seen.dtype} of shape {seen.shape}"
        )
    if seen.sum() < 2:
        raise ValueError(f"frames must hold at least two visible frames; got {seen.sum()}")
    if neutral is not None:
        neutral = neutral_mask(neutral, count)[seen]
        if not neutral.any():
            raise ValueError("neutral names only frames in which the face is not visible")
    if not seen.all():
        clip = clip[seen]
    if stabilize and clip.ndim == 3:
        clip = _stabilize.stabilize(clip, n_threads=n_threads)

    # Half of a short clip's dimensions are left over, to measure its noise by.
    rank = min(n_components, max(2, len(clip) // 2))
    W, H, error = _factorise(clip, rank, smoothness, threads)
    change = envelope_of(W, H, neutral=neutral, rule=rule)
    judged = change if rule == "leading" else envelope_of(W, H, neutral=neutral)
    labels, envelope = np.full(count, NEUTRAL), np.zeros(count)
    if _is_large(judged.part, np.einsum("k,kf", W.mean(axis=0), H), min_change) and _is_not_noise(
        judged, error
    ):
        envelope[seen] = change.envelope
        labels[seen] = segment(change.envelope, prominence=prominence)
    return Phases(labels, envelope, segments_of(labels), change.part.reshape(clip.shape[1:]))


def _factorise(
    clip: NDArray[Any], rank: int, smoothness: float, threads: int
) -> tuple[Floats, Floats, float]:
    """SFNMF's factors and error. The estimator itself would import scikit-learn, which takes far
    longer than the fit, and would end with an exact solve that the envelope has no need of."""
    rows = clip.reshape(len(clip), -1)
    data = Dense(rows.astype(np.float32) if rows.dtype == np.uint16 else rows, threads)
    penalty = nmf.Penalty(nmf.Precision.autoregressive(len(rows), [1.0]), smoothness)
    problem = Problem(data, nmf.Options(rank, penalty))
    solver = problem.solver()
    solver.start(0, threads)
    solver.advance(_MAX_ITERATIONS, threads)
    W, H = solver.coefficients(), solver.basis()
    del solver  # Frees the packed copy.
    return W, H, problem.error(W.astype(data.dtype), H.astype(data.dtype))


def _is_large(part: Floats, mean_frame: Floats, min_change: float) -> bool:
    """Whether a handful of pixels change by `min_change` of the picture's brightness."""
    handful = min(1 + part.size // 200, 20)
    brightness = min(mean_frame.mean(), np.ptp(mean_frame))
    return np.partition(part, -handful)[-handful] > min_change * brightness


def _is_not_noise(change: Change, error: float) -> bool:
    """Compare the change with the largest singular value of noise as strong as the residual."""
    envelope, part = change
    noise = error * (len(envelope) ** -0.5 + part.size**-0.5) / part.max()
    signal = np.linalg.norm(envelope - envelope.mean()) * np.linalg.norm(part / part.max())
    # What stabilisation leaves behind is stronger than that, but jumps from frame to frame.
    smooth = len(envelope) > 2 and np.median(abs(np.diff(envelope, 2))) < 0.08
    return bool(signal > (2 if smooth else 10) * noise)
