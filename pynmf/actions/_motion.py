"""How far some places on a face have moved in each frame, from optical flow.

Flow between distant expressions fails, and a sum of steps from frame to frame drifts. So each frame
is compared with the one before it, and every other frame with the most similar earlier one. The
displacements are those that fit all these differences best. No frame has to be neutral.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from threading import Lock
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pynmf._core import vision
from pynmf._runtime import require
from pynmf.media._finder import Placement
from pynmf.phases._envelope import Floats

SIDE = 96  # Pixels of the crop.
PART = (0.0, 0.05, 1.0, 1.0)  # Of the face's square: a little lower, to hold an open jaw.
_INNER = np.s_[12:92, 16:80]
_GLANCE = 20, 16  # The size at which frames are compared.
_KEPT = 512  # Earlier frames to compare with.
_RECENT = 4  # A frame is not compared with so near a neighbour, but for the last.
_NEW_LOOK = 0.004  # The squared distance between glances from which a frame is worth keeping.
_ALIKE = 0.02  # Below this squared distance, flow is as good as it gets.
_FAR_WEIGHT = 0.2
_BLOCK = 1000  # Frames that are solved for together, which keeps the time linear.
_CALLS: list[int] = []  # For each running call, OpenCV's count of threads before the first.
_CALLS_LOCK = Lock()


@contextmanager
def flow_threads(threads: int) -> Iterator[None]:
    """OpenCV has one count for the process. The first call lowers it, and the last puts it back."""
    cv2 = require("cv2", "video")
    with _CALLS_LOCK:
        _CALLS.append(_CALLS[0] if _CALLS else cv2.getNumThreads())
        if len(_CALLS) == 1 and 0 < threads < _CALLS[0]:
            cv2.setNumThreads(threads)
    try:
        yield
    finally:
        with _CALLS_LOCK:
            before = _CALLS.pop()
            if not _CALLS and before != cv2.getNumThreads():
                cv2.setNumThreads(before)


def spot(x: float, y: float, width: float, height: float) -> NDArray[np.float32]:
    """Weights that average the crop around a point. All four are shares of the face's square."""
    centres = (np.arange(SIDE) + 0.5) / SIDE
    across, down = (centres + PART[0] - x) / width, (centres + PART[1] - y) / height
    weights = np.exp(-0.5 * (across**2 + down[:, None] ** 2))
    return (weights / weights.sum()).astype(np.float32)


class Motion:
    """Takes the frames in which the face is seen, in order, and keeps little of each."""

    def __init__(self, spots: NDArray[np.float32]) -> None:
        from scipy import sparse

        self._spots = sparse.csr_array(np.where(spots > 1e-5, spots, 0).reshape(len(spots), -1))
        self._flow = require("cv2", "video").DISOpticalFlow_create(0)
        self._flow.setFinestScale(0)
        self._flow.setPatchStride(5)
        self._flow.setGradientDescentIterations(8)
        self._crops = np.zeros((_KEPT, SIDE, SIDE), np.uint8)
        self._glances = np.zeros((_KEPT, _GLANCE[0] * _GLANCE[1]), np.float32)
        self._frames, self._used = np.full(_KEPT, -1), np.full(_KEPT, -1)
        self._last: tuple[NDArray[np.uint8], NDArray[np.float32]] | None = None
        self._links: list[tuple[int, int, float, NDArray[np.float32]]] = []
        self._looks: list[NDArray[np.float16]] = []
        self._solved: list[Floats] = []
        self._count = 0

    def add(self, pixels: NDArray[Any], face: Placement) -> None:
        crop, glance = _looks(pixels, face)
        now = self._count
        if self._last:
            self._link(now - 1, self._last[0], crop, 2 - 2 * self._last[1] @ glance, 1)
        distances = 2 - 2 * np.einsum("kf,f->k", self._glances, glance)
        earlier = np.flatnonzero((self._frames >= 0) & (self._frames < now - _RECENT))
        if len(earlier) and now % 2:
            k = earlier[distances[earlier].argmin()]
            self._link(self._frames[k], self._crops[k], crop, distances[k], _FAR_WEIGHT)
            self._used[k] = now
        if distances.min() > _NEW_LOOK:
            k = self._used.argmin()
            self._crops[k], self._glances[k], self._frames[k], self._used[k] = (
                crop,
                glance,
                now,
                now,
            )
        if now % 5 == 0:
            self._looks.append(glance.astype(np.float16))
        self._last, self._count = (crop, glance), now + 1
        if self._count - len(self._solved) == _BLOCK:
            self._solve()

    def displacements(self) -> Floats:
        """For each frame and spot, x and y in shares of the square, from where it first was."""
        self._solve()
        return np.reshape(self._solved, (self._count, self._spots.shape[0], 2))

    def likeness(self) -> Floats:
        """For every fifth frame, its correlation with the face's usual look."""
        looks = np.array(self._looks, np.float32)
        usual = np.median(looks, axis=0)
        return np.einsum("tf,f", looks, usual / (np.linalg.norm(usual) or 1))

    def _link(self, earlier: int, before: Any, crop: Any, distance: float, weight: float) -> None:
        moved = self._spots @ self._flow.calc(before, crop, None).reshape(-1, 2) / SIDE
        self._links.append((earlier, self._count, weight / (distance + _ALIKE) ** 2, moved.ravel()))

    def _solve(self) -> None:
        """Weighted least squares for the new frames, with the others held where they are."""
        from scipy import sparse
        from scipy.sparse.linalg import spsolve

        if not self._solved and self._count:
            self._solved.append(np.zeros(2 * self._spots.shape[0]))
        if not self._links:
            return
        first, rows = len(self._solved), np.arange(len(self._links))
        earlier, later, weights, moved = map(np.array, zip(*self._links, strict=True))
        held = earlier < first
        moved = moved.astype(np.float64)
        moved[held] += [self._solved[frame] for frame in earlier[held]]
        places = np.r_[rows, rows[~held]], np.r_[later, earlier[~held]] - first
        signs = np.r_[np.ones(len(rows)), -np.ones((~held).sum())]
        differences = sparse.csc_array((signs, places), (len(rows), self._count - first))
        weighted = differences.T * weights
        self._solved += list(spsolve((weighted @ differences).tocsc(), weighted @ moved))
        self._links.clear()


def _looks(pixels: NDArray[Any], face: Placement) -> tuple[NDArray[np.uint8], NDArray[np.float32]]:
    """The face in an even light, and a unit vector of its coarse pattern."""
    crop = np.empty((SIDE, SIDE), pixels.dtype)
    vision.crop(pixels, face, PART, crop)
    levels = crop / (float(abs(crop).max()) or 1)
    inner = levels[_INNER]
    even = ((levels - inner.mean()) * (40 / (inner.std() or 1)) + 128).clip(0, 255).astype("f4")
    vision.resize(even[_INNER], glance := np.empty(_GLANCE, np.float32))
    glance = (glance - require("cv2", "video").GaussianBlur(glance, (0, 0), 4)).ravel()
    return even.round().astype(np.uint8), glance / (np.linalg.norm(glance) or 1)
