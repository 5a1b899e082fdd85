"""The search for a start: several cues, each weighted by how well it turns out to fit.

Cues are Gaussian evidence of unknown variance. Given weights, a soft warp gives the probability of
each pair of frames; given those, each cue's mean cost gives its variance, and so its weight. A cue
that explains nothing, such as the pixels of two unrelated views, ends with no weight.
"""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pynmf._core.alignment import soft_warp
from pynmf._runtime import thread_count
from pynmf.alignment._clip import Clip, Floats, softly_unit
from pynmf.alignment._cues import (
    FixedCue,
    Match,
    RelationCue,
    anchor_cue,
    correlation_cue,
    costs,
    pixel_cue,
)
from pynmf.alignment._paths import Path, straight_path
from pynmf.warping import dtw

# How much independent evidence each cue is taken to hold, per frame.
TRUST = {"likeness": 0.35, "turns": 0.9, "anchors": 0.25, "pixels": 0.2, "change": 0.5, "flow": 1.7}
LEAST_VARIANCE = 0.004
STALL = 6.5  # The cost of letting one clip wait while the other moves at full speed.
FIRST_STALL = 0.7  # The same, at any speed, in the guesses from which the search begins.
ROUNDS = 3
ANCHOR_SHARPNESS = 8.0
DOUBT = 0.05  # Outcomes whose energy per frame is within about this of the best are averaged.

MAX_FRAMES = 50_000
MAX_PAIRS = 100_000_000  # The search holds five floats for each pair of frames.

Cue = FixedCue | RelationCue


def check_lengths(length_a: int, length_b: int) -> None:
    """Refuse clips that are too long to search."""
    if max(length_a, length_b) > MAX_FRAMES or length_a * length_b > MAX_PAIRS:
        raise ValueError(
            f"{length_a:,} and {length_b:,} frames are too many to align: the limits are "
            f"{MAX_FRAMES:,} frames and {MAX_PAIRS:,} pairs of frames. "
            "Take every few frames, or align shorter pieces"
        )


def search_path(
    renderings: Sequence[tuple[NDArray[Any], NDArray[Any]]], n_threads: int | None
) -> Path:
    """The mean path of `match_probabilities`, for pairs of checked sequences."""
    lengths = len(renderings[0][0]), len(renderings[0][1])
    check_lengths(*lengths)
    if min(lengths) == 1:
        return straight_path(*lengths)
    cells = match_probabilities([(Clip(a), Clip(b)) for a, b in renderings], n_threads)
    i, j = (np.arange(length, dtype=np.float32) for length in lengths)
    clocks = i + cells @ j / cells.sum(axis=1), j + i @ cells / cells.sum(axis=0)
    return dtw(*clocks, n_threads=n_threads).path


def match_probabilities(pairs: Sequence[tuple[Clip, Clip]], n_threads: int | None) -> Floats:
    """For each pair of frames, the probability that the path passes through it.

    `pairs` holds renderings of the same two clips: the steadiest first. Stabilising removes
    shake, but also any real movement of the whole picture, so the originals keep a say.
    """
    a, b = pairs[0]
    anchors = [anchor_cue(TRUST["anchors"], x, y, n_threads) for x, y in pairs]
    direct = _direct_cues(a, b)
    cues: list[Cue] = [*anchors, *direct]
    for x, y in pairs:
        cues.append(RelationCue(TRUST["likeness"], x.likeness, y.likeness, centred=True))
        cues.append(RelationCue(TRUST["turns"], x.directions, y.directions, centred=False))

    stalls, threads = (STALL * a.activity, STALL * b.activity), thread_count(n_threads)
    first_stalls = np.full_like(stalls[0], FIRST_STALL), np.full_like(stalls[1], FIRST_STALL)
    mixture, total = np.zeros((len(a.states), len(b.states)), np.float32), -math.inf
    for cells in _first_costs(anchors, direct):
        soft_warp(cells, *first_stalls, threads)
        for _ in range(ROUNDS):
            energy = _refine(cells, cues, stalls, threads)
        total = np.logaddexp(total, -energy / DOUBT)
        cells -= mixture
        cells *= math.exp(-energy / DOUBT - total)
        mixture += cells
    return mixture


def _direct_cues(a: Clip, b: Clip) -> list[FixedCue]:
    """The cues that take a pixel or column to mean the same in both clips."""
    if a.thumbnails.shape[1:] != b.thumbnails.shape[1:]:
        return []
    cues = [
        pixel_cue(TRUST["pixels"], a, b, softly_unit(a.states), softly_unit(b.states)),
        pixel_cue(TRUST["change"], a, b, a.directions, b.directions),
    ]
    if a.thumbnails.ndim == 3:
        cues.append(correlation_cue(TRUST["flow"], a.flow(), b.flow()))
    return cues


def _first_costs(anchors: list[FixedCue], direct: list[FixedCue]) -> Iterator[Floats]:
    for cue in anchors:
        cells = costs(cue.left, cue.right)
        cells *= ANCHOR_SHARPNESS / max(float(np.median(cells.min(axis=1))), LEAST_VARIANCE)
        yield cells
    if direct:
        whole = sum(cue.trust for cue in direct)
        left = np.hstack([cue.trust / whole * cue.left for cue in direct])
        yield costs(left, np.hstack([cue.right for cue in direct]))


def _refine(cells: Floats, cues: list[Cue], stalls: tuple[Floats, Floats], threads: int) -> float:
    """Weigh the cues by the probabilities in `cells`, and replace those.

    Returns the free energy per frame, which ranks the outcomes of different starts.
    """
    match = Match(cells)
    lefts, rights, energy = [], [], 0.0
    for cue in cues:
        left, right, cost = cue.factors(match)
        cost = min(max(cost, 0), 1)
        variance = (cost + LEAST_VARIANCE) / (1 + LEAST_VARIANCE)
        weight = cue.trust * (1 / variance - 1)
        energy += cue.trust * (math.log(variance) - variance) - weight * cost
        lefts.append(weight * left)
        rights.append(right)
    costs(np.hstack(lefts), np.hstack(rights), out=cells)
    return energy + soft_warp(cells, *stalls, threads) / sum(cells.shape)
