"""Evidence on which frames of two clips belong together.

A cue prices each pair of frames (i, j) at ``left[i] @ right[j]``: about 0 for a perfect match and
1 for unrelated frames. Keeping the two factors makes a sum of cues one matrix product.
"""

import math
from dataclasses import dataclass

import numpy as np

from pynmf.alignment._clip import TINY, Clip, Floats, relative_distances, scaled
from pynmf.warping import dtw_matrix

ANCHORS = 64  # For short clips. Long ones get more, while that stays a small part of the work.
ARC_SHARE = 0.7  # Anchors are spaced this much by the distance travelled, and the rest by time.
BLOCK = 512


def row_blocks(matrix: Floats) -> list[slice]:
    """A large matrix is taken a block at a time, so that Ctrl-C is heard in between."""
    return [slice(start, start + BLOCK) for start in range(0, len(matrix), BLOCK)]


def product(left: Floats, right: Floats, out: Floats | None = None) -> Floats:
    """``left @ right``, by blocks."""
    out = np.empty((len(left), right.shape[1]), np.float32) if out is None else out
    for rows in row_blocks(left):
        np.matmul(left[rows], right, out=out[rows])
    return out


@dataclass(frozen=True)
class FixedCue:
    """A cue that needs no alignment to begin with."""

    trust: float
    left: Floats
    right: Floats

    def factors(
        self, match: Floats, shares_a: Floats, shares_b: Floats
    ) -> tuple[Floats, Floats, float]:
        """The two factors, and the mean cost of `match`: weights on pairs that sum to 1."""
        return self.left, self.right, float(np.vdot(self.left, product(match, self.right)))

    def costs(self) -> Floats:
        return product(self.left, self.right.T)


@dataclass(frozen=True)
class RelationCue:
    """Frames match if they relate alike to other frames that match.

    With inner products A and B within each clip, standardised, (i, j) costs the mean of
    ``(A[i, p] - B[j, q])**2 / 2`` over matched pairs (p, q). No feature need be in common.
    """

    trust: float
    rows_a: Floats
    rows_b: Floats
    centred: bool

    def factors(
        self, match: Floats, shares_a: Floats, shares_b: Floats
    ) -> tuple[Floats, Floats, float]:
        """As `FixedCue.factors`; the shares are the sums of the rows and columns of `match`."""
        a, own_a = self._standardised(self.rows_a, shares_a)
        b, own_b = self._standardised(self.rows_b, shares_b)
        cross = a.T @ product(match, b)
        left = np.column_stack([own_a / 2, np.ones_like(own_a), -a @ cross])
        right = np.column_stack([np.ones_like(own_b), own_b / 2, b])
        return left, right, 1 - float(np.square(cross).sum())

    def _standardised(self, rows: Floats, shares: Floats) -> tuple[Floats, Floats]:
        """Rows whose inner products have a mean square of 1, and that mean for each row."""
        if self.centred:
            rows = rows - shares @ rows
        own = (rows @ (rows.T * shares @ rows) * rows).sum(axis=1)
        mean = own @ shares + TINY
        return rows / mean**0.25, own / mean


def correlation_cue(trust: float, rows_a: Floats, rows_b: Floats) -> FixedCue:
    """One minus the correlation of features that mean the same in both clips."""
    return FixedCue(trust, _with_ones(-scaled(rows_a)), _with_ones(scaled(rows_b)))


def pixel_cue(trust: float, a: Clip, b: Clip, rows_a: Floats, rows_b: Floats) -> FixedCue:
    """The same, pixel by pixel, for features on each clip's principal axes."""
    overlap = a.axes @ b.axes.T
    return FixedCue(trust, _with_ones(-scaled(rows_a) @ overlap), _with_ones(scaled(rows_b)))


def anchor_cue(trust: float, a: Clip, b: Clip, n_threads: int | None) -> FixedCue:
    """Frames match if their pasts can be warped onto each other, and their futures too.

    A frame's past is its likeness to each earlier frame. This looks at every warp at once, so it
    has no local optimum. The work grows with the fourth power of the length: hence the anchors.
    """
    length = math.isqrt(len(a.states) * len(b.states))
    count = min(2 * length, ANCHORS + length // 8, 2 * ANCHORS + length // 40)
    (likeness_a, spread_a), (likeness_b, spread_b) = (_anchors(x.details, count) for x in (a, b))
    pasts = [[row[: i + 1] for i, row in enumerate(each)] for each in (likeness_a, likeness_b)]
    futures = [[row[i:] for i, row in enumerate(each)] for each in (likeness_a, likeness_b)]
    costs = sum(dtw_matrix(x, y, n_threads=n_threads) ** 2 for x, y in (pasts, futures)) + TINY
    return FixedCue(trust, spread_a @ (costs / np.mean(costs)).astype(np.float32), spread_b)


def _anchors(states: Floats, count: int) -> tuple[Floats, Floats]:
    """The likeness among a clip's anchors, and weights that interpolate from anchors to frames."""
    frames, anchors = np.arange(len(states)), np.arange(count)
    steps = np.linalg.norm(np.diff(states, axis=0), axis=1) + TINY
    steps = ARC_SHARE * steps / steps.sum() + (1 - ARC_SHARE) / len(steps)
    places = np.append(0, np.cumsum(steps)) * (count - 1)
    spread = np.maximum(1 - abs(places[:, None] - anchors), 0)
    # Where anchors are denser than frames, they lie between the two nearest.
    gather = spread.T + np.maximum(1 - abs(np.interp(anchors, places, frames)[:, None] - frames), 0)
    points = (gather / gather.sum(axis=1, keepdims=True)).astype(np.float32) @ states
    likeness = np.exp(-relative_distances(points, points))
    return (likeness - likeness.mean()) / (likeness.std() + TINY), spread.astype(np.float32)


def _with_ones(rows: Floats) -> Floats:
    return np.column_stack([np.ones(len(rows), np.float32), rows])
