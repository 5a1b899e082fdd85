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
BLOCK = 160  # Large matrices are taken so many rows at a time, and Ctrl-C is heard in between.


class Match:
    """Weights on pairs of frames that sum to 1, in which each frame of each clip has one vote.

    They are made from the probabilities of a soft warp, which are zero away from its path, and
    take over their memory.
    """

    def __init__(self, cells: Floats) -> None:
        frames = sum(cells.shape)
        self._blocks, votes = [], np.zeros(cells.shape[1], np.float32)
        for first in range(0, len(cells), BLOCK):
            sums = (block := cells[first : first + BLOCK]).sum(axis=0)
            votes += sums
            used = np.flatnonzero(sums)
            columns = slice(used[0], used[-1] + 1)
            self._blocks.append((block[:, columns], columns))
        self.shares_b = np.zeros_like(votes)
        for block, columns in self._blocks:
            block *= (1 / block.sum(axis=1, keepdims=True) + 1 / votes[columns]) / frames
            self.shares_b[columns] += block.sum(axis=0)
        self.shares_a = np.concatenate([block.sum(axis=1) for block, _ in self._blocks])

    def __matmul__(self, rows: Floats) -> Floats:
        return np.concatenate([block @ rows[columns] for block, columns in self._blocks])


def costs(left: Floats, right: Floats, out: Floats | None = None) -> Floats:
    """``left @ right.T``. Most anchors have no weight in a block of frames, and are passed over."""
    out = np.empty((len(left), len(right)), np.float32) if out is None else out
    for first in range(0, len(left), BLOCK):
        block = left[first : first + BLOCK]
        used = block.any(axis=0)
        np.matmul(block[:, used], right.T[used], out=out[first : first + BLOCK])
    return out


@dataclass(frozen=True)
class FixedCue:
    """A cue that needs no alignment to begin with."""

    trust: float
    left: Floats
    right: Floats

    def factors(self, match: Match) -> tuple[Floats, Floats, float]:
        """The two factors, and the mean cost of `match`."""
        return self.left, self.right, float(np.vdot(self.left, match @ self.right))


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

    def factors(self, match: Match) -> tuple[Floats, Floats, float]:
        """As `FixedCue.factors`."""
        a, own_a = self._standardised(self.rows_a, match.shares_a)
        b, own_b = self._standardised(self.rows_b, match.shares_b)
        cross = a.T @ (match @ b)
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
    prices = sum(dtw_matrix(x, y, n_threads=n_threads) ** 2 for x, y in (pasts, futures)) + TINY
    return FixedCue(
        trust, spread_a, spread_b @ np.transpose(prices / np.mean(prices)).astype(np.float32)
    )


def _anchors(states: Floats, count: int) -> tuple[Floats, Floats]:
    """The likeness among a clip's anchors, and weights that interpolate from anchors to frames."""
    frames, anchors = np.arange(len(states)), np.arange(count)
    steps = np.linalg.norm(np.diff(states, axis=0), axis=1) + TINY
    steps = ARC_SHARE * steps / steps.sum() + (1 - ARC_SHARE) / len(steps)
    places = np.concatenate([[0.0], np.cumsum(steps)]) * (count - 1)
    spread = np.maximum(1 - abs(places[:, None] - anchors), 0)
    # Where anchors are denser than frames, they lie between the two nearest.
    gather = spread.T + np.maximum(1 - abs(np.interp(anchors, places, frames)[:, None] - frames), 0)
    points = (gather / gather.sum(axis=1, keepdims=True)).astype(np.float32) @ states
    likeness = np.exp(-relative_distances(points, points))
    return (likeness - likeness.mean()) / (likeness.std() + TINY), spread.astype(np.float32)


def _with_ones(rows: Floats) -> Floats:
    return np.column_stack([np.ones(len(rows), np.float32), rows])
