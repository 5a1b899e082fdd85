"""`align_group`, of which `align` is the case of two."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pynmf import phases
from pynmf._core.alignment import warp_group
from pynmf._core.nmf import Dataset, Options, Penalty
from pynmf._input import checked_frames, unmasked
from pynmf._runtime import thread_count
from pynmf.alignment._joint import TOL, as_dataset, fit_jointly
from pynmf.alignment._paths import Path, pair_path, shared_clock
from pynmf.alignment._scaling import enlarged, shrunk
from pynmf.alignment._start import check_lengths, search_of
from pynmf.engine import checks
from pynmf.engine.loop import Loop
from pynmf.engine.parameters import slow_precision

Doubles = NDArray[np.float64]

# A weak coupling makes the parts correspond, yet leaves each clip's coefficients true to its own
# frames. A strong one bends them to whatever path it is given, and they then have nothing to add.
COUPLING, SMOOTHNESS, TETHER, ITERATIONS = 0.05, 0.05, 0.4, 30
LAST_TETHER, LAST_SWEEPS = 0.03, 3
LEAST_SCORE = 0.2


@dataclass(frozen=True, eq=False)
class GroupAlignment:
    """Several clips on a common clock, and what they have in common.

    At each tick of the clock, some clips advance by one frame and the rest wait. So it has at least
    as many ticks as the longest clip has frames.

    Attributes
    ----------
    frames : ndarray of shape (ticks, clips)
        The frame that each clip shows at each tick.
    paths : list of ndarrays of shape (ticks, 2)
        The same for each clip, as a warping path with rows (frame, tick).
    parts : list of ndarrays of shape (n_components, ...)
        For each clip, nonnegative images of unit length, above each pixel's darkest value. Part k
        rises and falls together in all clips, and the one that shares most variance comes first.
    coefficients : list of ndarrays of shape (time, n_components)
        How strong each part is in each frame of each clip, in units of its standard deviation.
    course : ndarray of shape (ticks, n_components)
        The mean of the clips' coefficients at each tick.
    scores : ndarray of shape (clips,)
        The median of each clip's `Alignment.score` with the others.
    matched : ndarray of shape (clips,)
        False for a clip whose score is under 0.2. Its path is not to be trusted.
    start : ndarray of shape (ticks before the joint fit, clips)
        `frames`, as the search left it.
    """

    frames: Path = field(repr=False)
    parts: list[Doubles] = field(repr=False)
    coefficients: list[Doubles] = field(repr=False)
    course: Doubles = field(repr=False)
    scores: Doubles = field(repr=False)
    start: Path = field(repr=False)

    def __repr__(self) -> str:
        ticks, clips = self.frames.shape
        return (
            f"GroupAlignment({clips} clips on {ticks} ticks, {self.course.shape[1]} parts, "
            f"scores from {self.scores.min():.2f} to {self.scores.max():.2f})"
        )

    @property
    def paths(self) -> list[Path]:
        return [np.column_stack([own, np.arange(len(own))]) for own in self.frames.T]

    @property
    def matched(self) -> NDArray[np.bool_]:
        return self.scores >= LEAST_SCORE

    def path_between(self, a: int, b: int) -> Path:
        """The matched frames of two of the clips, as `align` gives them."""
        return pair_path(self.frames[:, [a, b]])

    def resample(self, values: ArrayLike, *, clip: int) -> NDArray[Any]:
        """Put one clip's frames, labels or times on the common clock: an item for each tick."""
        items, count = unmasked("values", values), len(self.coefficients[clip])
        if items.shape[:1] != (count,):
            raise ValueError(
                f"values must have one item for each of the {count} frames of clip {clip}; "
                f"got shape {items.shape}"
            )
        return items[self.frames[:, clip]]


def align_group(
    clips: Iterable[ArrayLike],
    *,
    stabilize: bool = True,
    n_components: int = 10,
    n_threads: int | None = None,
) -> GroupAlignment:
    """Put several clips of the same action on one clock.

    Each clip is searched against up to eight others, and all are then factorised together, coupled
    to their mean course. All first frames are matched, and so are all last ones.

    Parameters
    ----------
    clips : two or more arrays of shape (time, height, width) or (time, features)
        As for `align`. They may differ in length and size.
    stabilize, n_components, n_threads
        As for `align`.

    Returns
    -------
    GroupAlignment
        With ``paths``, the shared ``parts``, their mean ``course``, and ``scores``.

    Examples
    --------
    >>> from pynmf.phases import demo_clip
    >>> clips = [demo_clip(seed) for seed in range(3)]
    >>> result = align_group([clip.frames for clip in clips])
    >>> first, last = (result.resample(clips[n].labels, clip=n) for n in (0, 2))
    >>> bool(np.mean(first == last) > 0.9), result.matched.tolist()
    (True, [True, True, True])
    """
    if isinstance(clips, str | bytes | Mapping) or not isinstance(clips, Iterable):
        raise TypeError(f"clips must be a list of arrays; got {type(clips).__name__}")
    if isinstance(clips, np.ndarray) and clips.ndim == 3:
        raise ValueError(
            f"clips is one array of shape {clips.shape}, which could be a single video; "
            "pass a list of clips"
        )
    named = {f"clips[{n}]": clip for n, clip in enumerate(clips)}
    if len(named) < 2:
        raise ValueError(f"clips must hold at least two clips; got {len(named)}")
    return aligned(named, False, stabilize, n_components, n_threads)


def aligned(
    named: Mapping[str, ArrayLike],
    partial: bool,
    stabilize: bool,
    n_components: int,
    n_threads: int | None,
) -> GroupAlignment:
    """With `partial`, only the part of the first clip that the second shows is on the clock."""
    checks.whole("n_components", n_components, 1, checks.MAX_RANK)
    threads = thread_count(n_threads)
    given = [checked_frames(name, clip) for name, clip in named.items()]
    check_lengths([len(clip) for clip in given])
    small = [shrunk(clip, threads) for clip in given]
    steady = [
        phases.stabilize(clip, n_threads=n_threads) if stabilize and clip.ndim == 3 else clip
        for clip in small
    ]
    versions = [steady, small] if stabilize and any(x.ndim == 3 for x in small) else [small]
    search = search_of(list(named.values()), list(zip(*versions, strict=True)), threads)
    span = slice(*search.narrow(threads)) if partial else slice(0, None)
    start, scores = search.run(threads)

    moving = [_moving_part(clip) for clip in steady]
    problems = [_problem(clip, n_components, threads) for clip in (moving[0][span], *moving[1:])]
    fit = fit_jointly(problems, start, Loop(ITERATIONS), coupling=COUPLING, tether=TETHER)
    codes = [W * scale for W, scale in zip(fit.coefficients, fit.scales, strict=True)]
    # The joint objective charges each tick its frames' errors, which favours short paths.
    # The last warp looks at the coefficients alone. The more clips, the surer their mean.
    others = len(codes) - 1
    clocks = ((LAST_TETHER / others) ** 0.5 * clock for clock in shared_clock(start))
    series = [np.column_stack(own) for own in zip(codes, clocks, strict=True)]
    frames = start
    for _ in range(min(others, LAST_SWEEPS)):
        frames = warp_group(series, frames, threads)

    along = np.array([W[own] for W, own in zip(codes, frames.T, strict=True)])
    shared = along.sum(axis=0).var(axis=0) - along.var(axis=1).sum(axis=0)
    order = np.argsort(-shared, kind="stable")
    if len(codes[0]) < len(moving[0]):
        data, options = _problem(moving[0], n_components, threads)
        fitted, codes[0] = codes[0], data.encode(fit.bases[0], options, None) * fit.scales[0]
        codes[0][span] = fitted
        frames[:, 0] += span.start
        start[:, 0] += span.start
    parts = [
        enlarged(H[order].reshape(-1, *clip.shape[1:]), full.shape[1:], threads)
        for H, clip, full in zip(fit.bases, small, given, strict=True)
    ]
    course = along.mean(axis=0)[:, order]
    return GroupAlignment(frames, parts, [W[:, order] for W in codes], course, scores, start)


def _problem(frames: NDArray[Any], rank: int, threads: int) -> tuple[Dataset, Options]:
    penalty = Penalty(slow_precision(len(frames)), SMOOTHNESS)
    return as_dataset(frames, threads), Options(rank, penalty, tol=TOL)


def _moving_part(frames: NDArray[Any]) -> NDArray[Any]:
    """What lies above each pixel's darkest value, as bytes or as float32 up to 1.

    The still background differs between clips, and would take most of every coefficient.
    """
    above = np.subtract(frames, frames.min(axis=0), order="C")
    if above.dtype == np.uint8:
        return above
    return np.divide(above, above.max() or 1, out=np.empty(above.shape, np.float32))
