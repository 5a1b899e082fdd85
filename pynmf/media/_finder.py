"""Finding faces in one picture."""

import cmath
import math
from functools import cache
from typing import Any, NamedTuple
from xml.etree import ElementTree

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pynmf._core import vision
from pynmf._input import unmasked
from pynmf._runtime import require, thread_count
from pynmf.media._source import Box, core_pixels

_WINDOW = 24  # The cascade's square, and so the smallest face, in pixels.
_SMALLEST_SHARE = 1 / 12  # Of the picture's shorter side.
# A face is accepted at dozens of nearby positions and sizes, and a fluke seldom at twenty.
_MIN_HITS, SURE_HITS = 20, 45
_HINT_HITS, _FAINT_HITS = 3, 7  # Enough for a closer look; and to count beside other frames.
_MAX_HITS = 1000  # Only the largest are compared, since that takes their number squared.
_MAX_CANDIDATES = 24
_TILTS = tuple(map(math.radians, (-18, 18, -36, 36)))  # The cascade bears about 10 degrees.
_FINE_TILTS = tuple(map(math.radians, (-16, -8, 0, 8, 16)))


class Placement(NamedTuple):
    """A face's square, from the forehead to the chin."""

    x: float
    y: float
    """Its centre, in pixels."""
    side: float
    """In heights of a pixel."""
    tilt: float = 0.0
    """Clockwise, in radians."""
    aspect: float = 1.0
    """A pixel's width over its height."""

    def at(self, across: Any, down: Any) -> tuple[Any, Any]:
        """The pixel position of a point that is given in shares of the square."""
        offset = cmath.rect(self.side, self.tilt) * (across - 0.5 + 1j * (down - 0.5))
        return self.x + offset.real / self.aspect, self.y + offset.imag

    def box(self, part: tuple[float, float, float, float] = (0, 0, 1, 1)) -> Box:
        """An upright box with the centre and size of that part of the square."""
        x, y = self.at(part[0] + part[2] / 2, part[1] + part[3] / 2)
        width, height = part[2] * self.side / self.aspect, part[3] * self.side
        return Box(round(x - width / 2), round(y - height / 2), round(width), round(height))

    def distance(self, other: Placement) -> float:
        """Between the centres, in sides of the larger."""
        across, down = (self.x - other.x) * self.aspect, self.y - other.y
        return math.hypot(across, down) / max(self.side, other.side)

    def coincides(self, other: Placement) -> bool:
        return self.distance(other) < 0.35 and 1 / 1.5 < self.side / other.side < 1.5


class Found(NamedTuple):
    face: Placement
    hits: int

    @property
    def weight(self) -> float:
        """The size decides between faces, and the count outweighs a fluke."""
        return self.face.side**2 * min(self.hits, SURE_HITS)


def find_faces(image: ArrayLike, *, n_threads: int | None = None) -> list[Box]:
    """Find the faces that look towards the camera, from left to right.

    Parameters
    ----------
    image : array of shape (height, width)
        Grey levels. A face must span 24 pixels, and a twelfth of the shorter side. It may be
        tilted by up to 45 degrees, and cut by the picture's edge.
    n_threads : int, optional
        The most threads to use; all cores by default.

    Returns
    -------
    list of Box
        Squares from the forehead to the chin. They may reach outside the picture.

    Examples
    --------
    >>> from skimage.data import astronaut
    >>> len(find_faces(np.tile(astronaut().mean(axis=2)[:250, 100:350], 2)))
    2
    """
    found = faces_among(candidates(_checked(image), 1, thread_count(n_threads), tilted=True))
    return [face.box() for face in sorted(each.face for each in found)]


def find_face(image: ArrayLike, *, n_threads: int | None = None) -> Box | None:
    """The part within the picture of the largest face that `find_faces` would give, or None.

    Examples
    --------
    >>> from skimage.data import astronaut
    >>> face = find_face(astronaut().mean(axis=2))
    >>> face.x < 225 < face.x + face.width and face.y < 120 < face.y + face.height
    True
    """
    pixels = _checked(image)
    found = faces_among(candidates(pixels, 1, thread_count(n_threads)))
    return within(found[0].face.box(), pixels.shape) if found else None


def within(box: Box, shape: tuple[int, ...]) -> Box:
    x, y = max(box.x, 0), max(box.y, 0)
    return Box(x, y, min(box.x + box.width, shape[1]) - x, min(box.y + box.height, shape[0]) - y)


def _checked(image: ArrayLike) -> NDArray[Any]:
    pixels = unmasked("image", image)
    if pixels.ndim != 2 or pixels.dtype.kind not in "buif":
        raise ValueError(
            f"image must hold grey levels of shape (height, width); "
            f"got {pixels.dtype} of shape {pixels.shape}"
        )
    return core_pixels(pixels)


def candidates(
    pixels: NDArray[Any],
    aspect: float,
    threads: int,
    tilted: bool | None = None,
    smallest: float = 0,
) -> list[Found]:
    """What may be faces. By default tilted ones are sought only if no face is upright."""
    height, width = pixels.shape[0], pixels.shape[1] * aspect
    short, long = sorted((height, width))
    smallest = max(smallest, short * _SMALLEST_SHARE, _WINDOW)
    if 2 * short < smallest:
        return []

    def look(tilt: float, least: float, margin: float) -> list[Found]:
        cos, sin = abs(math.cos(tilt)), abs(math.sin(tilt))
        extent = width * cos + height * sin + 2 * margin, height * cos + width * sin + 2 * margin
        view = Placement(pixels.shape[1] / 2, height / 2, long, tilt, aspect)
        return _clusters(_hits(pixels, view, extent, least, math.inf, threads), view)

    def confirmed(hints: list[Found]) -> list[Found]:
        closer = (look_near(pixels, hint.face) for hint in _distinct(hints)[:_MAX_CANDIDATES])
        return [found for found in closer if found and found.hits >= _FAINT_HITS]

    # A face that fills the picture is found only with a margin around it.
    large = max(smallest, short / 3)
    found = confirmed(look(0, smallest, 0) + look(0, large, short / 2))
    if tilted or (tilted is None and not faces_among(found)):
        least = max(smallest, short / 8)
        found += confirmed([hint for tilt in _TILTS for hint in look(tilt, least, short / 8)])
    return _distinct(found)


def faces_among(found: list[Found]) -> list[Found]:
    """The weightiest first, and none within another: an eye may pass for a small face."""
    kept: list[Found] = []
    for each in sorted(found, key=lambda each: -each.weight):
        minor = kept and 2 * each.face.side < kept[0].face.side  # As most flukes are.
        if each.hits >= _MIN_HITS * (1.5 if minor else 1) and all(
            each.face.distance(k.face) > 0.5 for k in kept
        ):
            kept.append(each)
    return kept


def look_near(pixels: NDArray[Any], guess: Placement, rounds: int = 4) -> Found | None:
    """The mean of the hits around a guess, at several tilts, which also gives the face's own."""
    extent = 2 * guess.side, 2 * guess.side
    groups = []
    for turn in _FINE_TILTS:
        view = guess._replace(tilt=guess.tilt + turn)
        hits = _hits(pixels, view, extent, guess.side / 1.35, guess.side * 1.35, 1)
        groups += _clusters(hits, view)[:1]
    if not groups:
        return None
    best = max(groups, key=lambda group: group.hits)
    faces, counts = zip(*(g for g in groups if g.face.distance(best.face) < 0.2), strict=True)
    mean = np.average(faces, axis=0, weights=counts)[:4].tolist()
    face = Placement(*mean)._replace(aspect=guess.aspect)
    if (
        rounds > 1
        and best.hits >= _FAINT_HITS
        and abs(face.tilt - guess.tilt) > _FINE_TILTS[-1] / 4
    ):
        return look_near(pixels, face, rounds - 1)
    return Found(face, best.hits)


def _hits(
    pixels: NDArray[Any],
    view: Placement,
    extent: tuple[float, float],
    smallest: float,
    largest: float,
    threads: int,
) -> NDArray[np.float64]:
    """The centres and sides, in shares of `view`, of the squares that the cascade accepts."""
    zoom = 1.5 * _WINDOW / smallest
    canvas = np.empty([max(1, round(length * zoom)) for length in extent[::-1]], pixels.dtype)
    unit = zoom * view.side
    across, down = canvas.shape[1] / unit, canvas.shape[0] / unit
    vision.crop(pixels, view, (0.5 - across / 2, 0.5 - down / 2, across, down), canvas)
    rows = []
    for way in (1, -1):  # The cascade is lopsided, and faces are not.
        boxes = _cascade().detect(canvas[:, ::way], smallest * zoom, largest * zoom, threads)
        x, y, width, height = np.reshape(boxes[-_MAX_HITS:], (-1, 4)).T / unit
        x, y = way * (x + width / 2 - across / 2), y + height / 2 - down / 2
        rows.append(np.column_stack([x + 0.5, y + 0.5, width]))
    return np.vstack(rows)


def _clusters(hits: NDArray[np.float64], view: Placement) -> list[Found]:
    """Groups of hits that lie together, the most numerous first."""
    x, y, side = hits.T
    reach = np.minimum.outer(side, side)
    near = np.hypot(x[:, None] - x, y[:, None] - y) < 0.2 * reach
    near &= abs(side[:, None] - side) < 0.6 * reach
    groups = []
    while len(hits) and (counts := near.sum(axis=1)).max() >= _HINT_HITS:
        members = near[counts.argmax()].copy()
        across, down, share = hits[members].mean(axis=0).tolist()
        face = Placement(*view.at(across, down), share * view.side, view.tilt, view.aspect)
        groups.append(Found(face, int(counts.max())))
        near[:, members] = False
    return groups


def _distinct(found: list[Found]) -> list[Found]:
    kept: list[Found] = []
    for each in sorted(found, key=lambda each: -each.hits):
        if not any(each.face.coincides(other.face) for other in kept):
            kept.append(each)
    return kept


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
