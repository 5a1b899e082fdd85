"""`detect_phases`."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pynmf._runtime import thread_count
from pynmf.engine import checks
from pynmf.phases._clip import prepare, slow_factors
from pynmf.phases._envelope import RULES, FrameIndex, Rule, envelope_of
from pynmf.phases._gate import MIN_CHANGE, is_movement
from pynmf.phases._segment import PROMINENCE, Segment, segments_of

_MAX_ITERATIONS = 30  # The envelope settles long before the single components do.


@dataclass(frozen=True, eq=False)
class Phases:
    """The phases of a clip.

    Attributes
    ----------
    labels : ndarray of shape (time,)
        0 neutral, 1 onset, 2 apex, 3 offset; 4, `MISSING`, in frames that are not visible.
    envelope : ndarray of shape (time,)
        The expression's intensity, from 0 to 1. All zero if nothing happens, and NaN in frames
        that are not visible.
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
    min_change: float = MIN_CHANGE,
    n_threads: int | None = None,
) -> Phases:
    """Find the neutral, onset, apex and offset phases of a facial expression.

    The frames are stabilised and factorised by SFNMF. `envelope_of` turns the factors into one
    intensity, and `segment` that into phases. A clip may hold any number of events, or none.
    A few blank or dark frames take the phase of their neighbours.

    Parameters
    ----------
    frames : array of shape (time, height, width) or (time, features)
        Nonnegative grey levels in any units, best cropped to the part that moves.
    neutral : int, slice, indices or mask, optional
        The frames that show a neutral face. By default the clip is taken to start with one.
    visible : mask of shape (time,), optional
        Frames marked False, as in ``read_video(...).visible``, are left out and called missing.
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
        or of the picture's range if that is less. Raise it to ignore slight movements.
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
    n_components = checks.whole("n_components", n_components, 1, checks.MAX_RANK)
    smoothness = checks.number("smoothness", smoothness)
    min_change = checks.number("min_change", min_change)
    checks.number("prominence", prominence, 0.001, 1)
    checks.choice("rule", rule, RULES)
    threads = thread_count(n_threads)
    clip = prepare(frames, neutral, visible, stabilize, n_threads)

    # Half of a short clip's dimensions are left over, to measure its noise by.
    rank = min(n_components, max(2, len(clip.rows) // 2))
    W, H, error = slow_factors(
        clip.rows, rank, smoothness, _MAX_ITERATIONS, threads, plain_start=True
    )
    change = envelope_of(W, H, neutral=clip.neutral, rule=rule)
    judged = change if rule == "leading" else envelope_of(W, H, neutral=clip.neutral)
    moved = is_movement(judged, np.einsum("k,kf", W.mean(axis=0), H), error, min_change)
    envelope, labels = clip.on_all_frames(change.envelope * moved, prominence)
    return Phases(labels, envelope, segments_of(labels), clip.at_full_size(change.part))
