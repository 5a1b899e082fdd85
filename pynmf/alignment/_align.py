"""`align`."""

from dataclasses import dataclass, field
from typing import Any, Literal

from numpy.typing import ArrayLike, NDArray

from pynmf._input import unmasked
from pynmf.alignment._group import LEAST_SCORE, Doubles, aligned
from pynmf.alignment._paths import Path, resample


@dataclass(frozen=True, eq=False)
class Alignment:
    """Which frames of two clips belong together, and what the clips have in common.

    Attributes
    ----------
    path : ndarray of shape (steps, 2)
        Rows (frame of a, frame of b), from the first frames to the last in unit steps. In a
        partial alignment it covers all of b, and the `span` of a.
    span : slice
        The frames of a that the path covers.
    score : float
        How well the clips match: near 0 if they are unrelated, and near 1 for
        copies. It is the correlation between how alike two moments move in a, and in b.
    matched : bool
        False if the score is under 0.2. The path is then not to be trusted.
    parts_a, parts_b : ndarrays of shape (n_components, ...)
        Nonnegative images of unit length, above each pixel's darkest value. Part k of a rises and
        falls with part k of b, and the pair that shares most variance comes first. Large
        frames are analysed at about 64 x 64 pixels, and their parts are interpolated from that.
    coefficients_a, coefficients_b : ndarrays of shape (time, n_components)
        How strong each part is in each frame, in units of the clip's standard deviation.
    start : ndarray of shape (steps, 2)
        The path before the joint fit.
    """

    path: Path = field(repr=False)
    parts_a: Doubles = field(repr=False)
    parts_b: Doubles = field(repr=False)
    coefficients_a: Doubles = field(repr=False)
    coefficients_b: Doubles = field(repr=False)
    start: Path = field(repr=False)
    score: float

    def __repr__(self) -> str:
        length_a, length_b = len(self.coefficients_a), len(self.coefficients_b)
        span = self.span
        part = "" if span == slice(0, length_a) else f"{span.start}:{span.stop} of "
        return (
            f"Alignment({part}{length_a} with {length_b} frames, {len(self.parts_a)} parts, "
            f"score {self.score:.2f})"
        )

    @property
    def span(self) -> slice:
        return slice(int(self.path[0, 0]), int(self.path[-1, 0]) + 1)

    @property
    def matched(self) -> bool:
        return self.score >= LEAST_SCORE

    def resample(
        self, values: ArrayLike, *, onto: Literal["a", "b"], average: bool = False
    ) -> NDArray[Any]:
        """Put one clip's frames, labels or times on the other's clock: see `resample`.

        `values` has an item for every frame of its clip. Onto a, the result covers the `span`.
        """
        items, count = unmasked("values", values), len(self.coefficients_a)
        if onto == "b":
            if items.shape[:1] != (count,):
                raise ValueError(
                    f"values must have one item for each of the {count} frames of a to go onto b; "
                    f"got shape {items.shape}"
                )
            items = items[self.span]
        return resample(items, self.path - self.path[0], onto=onto, average=average)


def align(
    frames_a: ArrayLike,
    frames_b: ArrayLike,
    *,
    partial: bool = False,
    stabilize: bool = True,
    n_components: int = 10,
    n_threads: int | None = None,
) -> Alignment:
    """Match the frames of two clips of the same action.

    The clips may show different people or views, at different sizes and speeds. They are
    stabilised, searched for a start, and then factorised together as in `TimeWarpedNMF`.
    There is always a path: look at the result's ``score``, or at ``matched``.

    Parameters
    ----------
    frames_a, frames_b : arrays of shape (time, height, width) or (time, features)
        Nonnegative, in any units, best cropped to the part that moves. Up to 10,000 frames each;
        or more in one, up to 50,000, while the product of the lengths stays within 100 million.
    partial : bool
        Let b be any part of a, at about half to twice its pace. Otherwise the first frames are
        matched with each other and so are the last, so both clips must be cut to the same action.
    stabilize : bool
        Also look at the frames without their shake and flicker. Rows are never stabilised.
    n_components : int
        The number of shared parts.
    n_threads : int, optional
        The most threads for the core; all by default. The result does not depend on it.

    Returns
    -------
    Alignment
        With the ``path``, its ``score``, the shared parts, and ``resample``.

    Examples
    --------
    >>> import numpy as np
    >>> from pynmf.phases import demo_clip
    >>> a, b = demo_clip(0), demo_clip(1)
    >>> result = align(a.frames, b.frames)
    >>> result.path[[0, -1]].tolist()
    [[0, 0], [119, 119]]
    >>> bool(np.mean(result.resample(b.labels, onto="a") == a.labels) > 0.95)
    True
    >>> align(a.frames, a.frames[20:60], partial=True).span
    slice(20, 60, None)
    """
    named = {"frames_a": frames_a, "frames_b": frames_b}
    pair = aligned(named, partial, stabilize, n_components, n_threads)
    (parts_a, parts_b), (codes_a, codes_b) = pair.parts, pair.coefficients
    score = float(pair.scores[0])
    return Alignment(pair.frames, parts_a, parts_b, codes_a, codes_b, pair.start, score)
