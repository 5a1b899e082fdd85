"""The search for a start, which the core runs."""

from collections.abc import Sequence
from typing import Any

from numpy.typing import NDArray

from pynmf._core.alignment import WarpSearch
from pynmf.engine.labels import shared_order

MAX_FRAMES = 50_000
MAX_PAIRS = 100_000_000  # The search holds three floats for each pair of frames.


def check_lengths(lengths: Sequence[int]) -> None:
    """Refuse clips that are too long to search."""
    second, longest = sorted(lengths)[-2:]
    if longest > MAX_FRAMES or longest * second > MAX_PAIRS:
        raise ValueError(
            f"{longest:,} and {second:,} frames are too many to align: the limits are "
            f"{MAX_FRAMES:,} frames and {MAX_PAIRS:,} pairs of frames. "
            "Take every few frames, or align shorter pieces"
        )


def search_of(
    given: Sequence[Any], renderings: Sequence[Sequence[NDArray[Any]]], threads: int
) -> WarpSearch:
    """`renderings` holds checked versions of each `given` clip. Labelled columns are matched."""
    return WarpSearch(
        [
            [frames[..., shared_order(given[0], clip)] for frames in own]
            for clip, own in zip(given, renderings, strict=True)
        ],
        threads,
    )
