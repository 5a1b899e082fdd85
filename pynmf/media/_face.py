"""Following a face, or a box, through a clip."""

from collections.abc import Generator, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from pynmf._core import vision
from pynmf.media._finder import SURE_HITS, Found, Placement, candidates, faces_among, look_near
from pynmf.media._movie import Movie
from pynmf.media._source import Box, Picture, Source, VideoError
from pynmf.media._track import placements_of

Part = tuple[float, float, float, float]
Which = int | Sequence[float] | None

# x, y, width and height, as shares of the face's square. They stop short of the face's
# outline, where the background would move against it.
PARTS: dict[str, Part] = {
    "face": (0.19, 0.14, 0.62, 0.82),
    "mouth": (0.25, 0.64, 0.5, 0.32),
    "eyes": (0.19, 0.29, 0.62, 0.2),
    "brows": (0.19, 0.18, 0.62, 0.18),
}
REGIONS = (*PARTS, "full")

_MATCHED_SHARE = 0.68  # Of the square's side: what the core's tracker looks at.
_SAMPLES = 16
_SEARCH_INTERVAL = 5  # Frames between searches for a face that was lost, at first.
_CHECK_INTERVAL, _DOUBTFUL = 15, 0.55  # A face that is this unlike its first view is checked.


class NoFaceError(VideoError):
    """A part of the face was asked for, and no face was found."""


class Follower(Protocol):
    placement: Placement
    """Where the face was last seen."""
    others: int
    """How many other faces were found beside it, if the caller chose none."""

    def follow(self, number: int, pixels: NDArray[Any]) -> bool:
        """Move to the face in the next frame, and return whether it is there."""


class Tracked:
    """Follows by the core's tracker, and searches again where that fails or may have drifted."""

    def __init__(
        self,
        pixels: NDArray[Any],
        face: Placement,
        rivals: Sequence[Placement] = (),
        threads: int | None = None,
    ) -> None:
        """Without `threads` nothing is searched for, since what is followed may be no face."""
        self.placement, self.others, self._threads = face, len(rivals), threads
        self._tracker = vision.Tracker(pixels, face)
        self._judges = [vision.Tracker(pixels, each) for each in (face, *rivals)]
        self._missed = self._unchecked = 0

    def follow(self, number: int, pixels: NDArray[Any]) -> bool:
        found = self._tracker.follow(pixels)
        if self._threads is not None:
            found = self._checked(pixels) if found else self._searched(pixels, self._threads)
        if found:
            self.placement = Placement(*self._tracker.placement)
        self._missed = 0 if found else self._missed + 1
        return found

    def _checked(self, pixels: NDArray[Any]) -> bool:
        here = Placement(*self._tracker.placement)
        if self._missed and not self._is_ours(pixels, here):
            return False
        self._unchecked = (self._unchecked + 1) * (self._tracker.likeness < _DOUBTFUL)
        if self._unchecked % _CHECK_INTERVAL == _CHECK_INTERVAL - 1:
            near = look_near(pixels, here)
            if near and near.face.distance(here) + abs(near.face.side / here.side - 1) > 0.15:
                self._tracker.follow(pixels, near.face)
        return True

    def _searched(self, pixels: NDArray[Any], threads: int) -> bool:
        if self._missed % (_SEARCH_INTERVAL * (1 if self._missed < 100 else 3)):
            return False
        last, tilted = self.placement, self._missed % (3 * _SEARCH_INTERVAL) == 0
        found = candidates(pixels, last.aspect, threads, None if tilted else False, last.side / 2.5)
        faces = sorted((each.face for each in found), key=last.distance)
        return any(self._is_ours(pixels, f) and self._tracker.follow(pixels, f) for f in faces)

    def _is_ours(self, pixels: NDArray[Any], face: Placement) -> bool:
        """Whether it is no more like one of the other people who were seen."""
        ours, *theirs = (j.likeness if j.follow(pixels, face) else 0 for j in self._judges)
        return ours >= max(theirs, default=0)


class Given:
    """Goes where a caller's track says."""

    others = 0

    def __init__(self, placements: NDArray[np.float64], aspect: float) -> None:
        self._rows, self._aspect = placements, aspect
        self.placement = self._at(int(np.flatnonzero(~np.isnan(placements[:, 0]))[0]))

    def follow(self, number: int, pixels: NDArray[Any]) -> bool:
        if found := number < len(self._rows) and not np.isnan(self._rows[number, 0]):
            self.placement = self._at(number)
        return found

    def _at(self, number: int) -> Placement:
        return Placement(*self._rows[number])._replace(aspect=self._aspect)


def follow_box(source: Source, first: int, box: Box) -> tuple[Follower, Part]:
    """A follower of what `box` shows in frame `first`, and the box as a part of its square."""
    width = box.width * source.aspect
    side = max(width, box.height) / _MATCHED_SHARE
    square = Placement(box.x + box.width / 2, box.y + box.height / 2, side, 0, source.aspect)
    across, down = width / side, box.height / side
    with closing(_samples(source, range(first, first + 1))) as pictures:
        follower = Tracked(next(pictures).pixels, square)
    return follower, (0.5 - across / 2, 0.5 - down / 2, across, down)


def follow_face(
    path: Path, source: Source, numbers: range, face: Which, track: Any, threads: int
) -> Follower:
    """A follower of the face that `face` or `track` names, or else of the largest."""
    if track is not None:
        placements = placements_of(track, face, source.aspect)
        if isinstance(track, np.ndarray | list) and len(placements) < numbers.stop:
            raise ValueError(
                f"track has {len(placements):,} rows, and needs one for each frame of {path}, "
                f"from the first: at least {numbers.stop:,}"
            )
        return Given(placements, source.aspect)
    sightings = _sightings(source, numbers, face, threads)
    if isinstance(face, int):  # A place in the row counts only in a frame that shows everyone.
        rows = [sorted(faces_among(found)) for found, _ in sightings]
        at = max(range(len(rows)), key=lambda i: len(rows[i]))
        chosen = rows[at][face] if face < len(rows[at]) else None
    else:
        at, chosen = _best_supported([_on(face, found) for found, _ in sightings], source)
    if chosen is None and face is not None:
        raise VideoError(f"found no face {face} in {path}; they count from 0, from the left")
    if chosen is None:
        raise NoFaceError(f"found no face in {path}")
    found, pixels = sightings[at]
    rivals = [f.face for f in faces_among(found) if f.face.distance(chosen.face) > 0.5]
    follower = Tracked(pixels, chosen.face, rivals, threads)
    follower.others *= face is None
    return follower


def _sightings(
    source: Source, numbers: range, face: Which, threads: int
) -> list[tuple[list[Found], NDArray[Any]]]:
    """The candidates and the pixels of some frames, until the face is sure."""
    sightings = []
    with closing(_samples(source, numbers)) as pictures:
        for count, picture in enumerate(pictures):
            found = candidates(picture.pixels, source.aspect, threads, False if count % 4 else None)
            sightings.append((found, picture.pixels.copy() if found else picture.pixels[:0].copy()))
            if isinstance(face, int):
                if count >= 3 and len(faces_among(found)) > face:
                    break
            elif _is_sure([each for seen, _ in sightings for each in _on(face, seen)]):
                break
    return sightings


def _is_sure(seen: list[Found]) -> bool:
    """Whether one candidate has hits enough, or the largest has over several frames."""
    largest = max((each.face for each in seen), key=lambda face: face.side, default=None)
    hits = sum(each.hits for each in seen if largest and each.face.coincides(largest))
    return any(each.hits >= SURE_HITS for each in seen) or (
        hits >= SURE_HITS and bool(faces_among(seen))
    )


def _on(point: Any, found: list[Found]) -> list[Found]:
    if np.ndim(point) == 0:
        return found
    return [each for each in found if each.face.distance(Placement(point[0], point[1], 0)) < 0.7]


def _best_supported(frames: list[list[Found]], source: Source) -> tuple[int, Found | None]:
    """The frame and the candidate with the most hits in its place over all frames, by its area.

    A large face that is faint in many frames thus beats its own eye, which may be clearer.
    """
    every = [(at, each) for at, found in enumerate(frames) for each in found]
    large = min(source.first.pixels.shape) / 3

    def support(entry: tuple[int, Found]) -> float:
        face = entry[1].face
        hits = [each.hits for _, each in every if each.face.coincides(face)]
        clear = faces_among([entry[1]]) and (sum(hits) >= 30 or len(frames) < 4)
        counts = clear or (face.side > large and len(hits) > 3 and sum(hits) >= SURE_HITS)
        return face.side**2 * sum(min(n, SURE_HITS) for n in hits) if counts else 0

    if not every or not support(best := max(every, key=support)):
        return 0, None
    alike = [entry for entry in every if entry[1].face.coincides(best[1].face)]
    return max(alike, key=lambda entry: entry[1].hits)


def _samples(source: Source, numbers: range) -> Generator[Picture]:
    """Pictures spread over the range, in which to look for a face."""
    numbers = numbers[:: -(-len(numbers) // _SAMPLES)]
    if isinstance(source, Movie) and numbers[0] == 0:  # It is decoded already.
        yield source.first
        numbers = numbers[1:]
    if numbers:
        with closing(source.pictures(numbers)) as pictures:
            yield from (picture for _, picture in pictures)
