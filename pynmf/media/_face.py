"""Finding a face, and following its parts."""

import math
from functools import cache
from typing import Any
from xml.etree import ElementTree

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pynmf._core import vision
from pynmf._runtime import require, thread_count
from pynmf.engine.checks import unmasked
from pynmf.media._source import Box, Picture, VideoError, core_pixels

# x, y, width and height, as shares of the detector's square. They stop short of the face's
# outline, where the background would move against it.
PARTS = {
    "face": (0.19, 0.14, 0.62, 0.82),
    "mouth": (0.25, 0.64, 0.5, 0.32),
    "eyes": (0.19, 0.29, 0.62, 0.2),
    "brows": (0.19, 0.18, 0.62, 0.18),
}
REGIONS = (*PARTS, "full")

_WINDOW = 24  # The cascade's square, and so the smallest face, in pixels.
_SMALLEST_SHARE = 1 / 12  # Of the picture's shorter side.
# A face is accepted at dozens of nearby positions and sizes, and a fluke seldom at fifteen. A face
# that was lost needs fewer, since it must also match its first view.
_MIN_HITS, _MIN_HITS_AGAIN = 20, 10
_MAX_HITS = 1000  # Only the largest are compared, since that takes their number squared.
_SEARCH_INTERVAL = 5  # Frames between searches for a face that was lost.


class NoFaceError(VideoError):
    """A part of the face was asked for, and no face was found."""


@cache
def _cascade() -> vision.Cascade:
    """The frontal face cascade that comes with scikit-image."""
    root = ElementTree.parse(require("skimage.data", "video").lbp_frontal_face_cascade_filename())
    cells = [[*map(int, (rect.text or "").split())] for rect in root.iter("rect")]

    def stump(tree: ElementTree.Element) -> tuple[list[int], list[int], list[float]]:
        _, _, feature, *codes = map(int, tree.findtext("internalNodes", "").split())
        return cells[feature], codes, [*map(float, tree.findtext("leafValues", "").split())]

    return vision.Cascade(
        [
            (float(stage.findtext("stageThreshold", "")), [*map(stump, stage.findall("*/_"))])
            for stage in root.findall("cascade/stages/_")
        ]
    )


def find_face(image: ArrayLike, *, n_threads: int | None = None) -> Box | None:
    """Find an upright face that looks at the camera.

    Parameters
    ----------
    image : array of shape (height, width)
        Grey levels. The face must span 24 pixels, and a twelfth of the shorter side.
    n_threads : int, optional
        The most threads to use; all cores by default.

    Returns
    -------
    Box or None
        A square from the forehead to the chin, around the largest face.

    Examples
    --------
    >>> from skimage.data import astronaut
    >>> face = find_face(astronaut().mean(axis=2))
    >>> face.x < 225 < face.x + face.width and face.y < 120 < face.y + face.height
    True
    """
    pixels = unmasked("image", image)
    if pixels.ndim != 2 or pixels.dtype.kind not in "buif":
        raise ValueError(
            f"image must hold grey levels of shape (height, width); "
            f"got {pixels.dtype} of shape {pixels.shape}"
        )
    smallest = min(pixels.shape) * _SMALLEST_SHARE
    return _search(core_pixels(pixels), smallest, math.inf, _MIN_HITS, thread_count(n_threads))


def _search(
    pixels: NDArray[Any], smallest: float, largest: float, min_hits: int, threads: int
) -> Box | None:
    hits, mirrored = (
        np.reshape(
            _cascade().detect(view, max(smallest, _WINDOW), largest, threads)[-_MAX_HITS:], (-1, 4)
        )
        for view in (pixels, pixels[:, ::-1])  # The cascade is lopsided, and faces are not.
    )
    mirrored[:, 0] = pixels.shape[1] - mirrored[:, 0] - mirrored[:, 2]
    hits = np.vstack([hits, mirrored])
    x, y, side = hits[:, 0] + hits[:, 2] / 2, hits[:, 1] + hits[:, 3] / 2, hits[:, 2]
    reach = np.minimum.outer(side, side)
    near = np.hypot(x[:, None] - x, y[:, None] - y) < 0.2 * reach
    near &= abs(side[:, None] - side) < 0.6 * reach
    counts = near.sum(axis=1)
    if not (counts >= min_hits).any():
        return None
    # The size decides between faces. The count finds the middle of each, and outweighs a fluke.
    best = np.argmax(np.where(counts >= min_hits, side * counts, 0))
    left, top, width, _ = (round(value) for value in hits[near[best]].mean(axis=0))
    return Box(left, top, width, width)


class FacePart:
    """Cuts one part of a face from each picture, as the head moves."""

    def __init__(self, picture: Picture, face: Box, name: str, threads: int) -> None:
        self._tracker = vision.Tracker(picture.pixels, face)
        self._side, self._part, self._threads = face.width, PARTS[name], threads
        self._missed = 0
        x, y, width, height = (round(share * face.width) for share in self._part)
        self.box = Box(face.x + x, face.y + y, width, height)

    def cut(self, picture: Picture, result: NDArray[Any]) -> bool:
        """Fill `result`. If the face is not there, cut where it last was and return False."""
        found = self._tracker.follow(picture.pixels)
        if not found and self._missed % _SEARCH_INTERVAL == 0:
            face = _search(
                picture.pixels, self._side / 2, self._side * 3, _MIN_HITS_AGAIN, self._threads
            )
            found = face is not None and self._tracker.follow(picture.pixels, face)
        self._missed = 0 if found else self._missed + 1
        self._tracker.crop(picture.pixels, self._part, result, picture.gain, picture.offset)
        return found
