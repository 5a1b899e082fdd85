"""What the search for a start needs to know of one clip, in a few numbers a frame."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter1d

from pynmf.alignment._scaling import blur_matrix
from pynmf.engine.subspace import leading_svd

Floats = NDArray[np.float32]

GRID = 20  # Frames are compared as GRID x GRID thumbnails,
FLOW_GRID = 6  # and their motion on a coarser grid.
RANK = 16  # Principal components kept of the thumbnails,
KERNEL_RANK = 24  # and of the frames' likeness to one another.
MAX_LANDMARKS = 256  # The frames to which likeness is measured.
EMPHASIS = 1.2  # Singular values are raised to this power, which holds noise and blinks down.
DETAIL_EMPHASIS = 0.8  # Or to this, which tells similar events apart.
SLOW_LAG = 3  # A component counts toward likeness as far as it persists over this many frames.
REACH = 1.3  # Likeness falls by e over this many typical distances.
STEP = 0.6  # The width of the derivative filter, in frames.
TINY = 1e-12


class Clip:
    """Features of a sequence of images or rows. None depends on the units or the offset.

    Attributes
    ----------
    states, directions
        Each frame's principal components, and the direction in which they change.
    details
        The same components, with more weight on the weak ones.
    axes
        The principal axes, one a row, on which `states` are measured.
    likeness
        Rows whose inner products approximate how alike two frames are.
    activity
        From 0 where nothing moves to 1 where much does.
    """

    def __init__(self, frames: NDArray[Any]) -> None:
        self.thumbnails = _thumbnails(frames)
        rows = (self.thumbnails - self.thumbnails[0]).reshape(len(frames), -1)
        vectors, values, self.axes = _leading_svd(scaled(rows - rows.mean(axis=0)), RANK)
        self.states = scaled(vectors * values**EMPHASIS)
        self.details = scaled(vectors * values**DETAIL_EMPHASIS)
        self.directions = softly_unit(_derivative(self.states))
        self.likeness = _likeness(self.states * _persistence(self.states))
        self.activity = gaussian_filter1d(np.square(self.directions).sum(axis=1), 4.0)

    def flow(self) -> Floats:
        """The direction of motion across edges, by region. It depends little on the face."""
        change = _derivative(self.thumbnails)
        slopes = np.array(np.gradient(gaussian_filter1d(self.thumbnails, STEP, 0), axis=(1, 2)))
        pool = blur_matrix(GRID, FLOW_GRID)
        contrast = pool @ np.square(slopes).sum(axis=0) @ pool.T
        flow = pool @ (change * slopes) @ pool.T / (contrast + 0.3 * contrast.mean() + TINY)
        return softly_unit(np.moveaxis(flow, 0, 1).reshape(len(change), -1))


def scaled(rows: Floats) -> Floats:
    """`rows` at a mean square length of 1, unless all are zero."""
    return rows / np.sqrt(np.square(rows).sum(axis=1).mean() + TINY**2)


def softly_unit(rows: Floats) -> Floats:
    """Long rows brought to unit length. Short ones, whose direction is noise, stay short."""
    rows = scaled(rows)
    return rows / np.sqrt(np.square(rows).sum(axis=1, keepdims=True) + 0.5)


def relative_distances(rows: Floats, others: Floats) -> Floats:
    """The distance from each row to each other one, in units of their root mean square."""
    squares = np.square(rows).sum(axis=1)[:, None] + np.square(others).sum(axis=1)
    squares = np.maximum(squares - 2 * rows @ others.T, 0)
    return np.sqrt(squares / (squares.mean() + TINY))


def _derivative(values: Floats) -> Floats:
    return gaussian_filter1d(values, STEP, axis=0, order=1)


def _thumbnails(frames: NDArray[Any]) -> Floats:
    """Frames with a range of 1 at most, and on the grid if they are images."""
    low = np.float64(frames.min())
    span = frames.max() - low or np.float64(1)
    if frames.ndim == 2:
        return ((frames - low) / span).astype(np.float32)
    down, across = (blur_matrix(side, GRID) for side in frames.shape[1:])
    if frames.dtype.kind == "u":  # These fit a float32 as they are.
        down /= span
        images = (frame.astype(np.float32) for frame in frames)
    else:
        images = (((frame - low) / span).astype(np.float32) for frame in frames)
    return np.array([down @ image for image in images]) @ across.T


def _leading_svd(matrix: Floats, rank: int) -> tuple[Floats, Floats, Floats]:
    vectors, values, axes = (
        part.astype(np.float32) for part in leading_svd(matrix, rank, spare=4, rounds=1)
    )
    return vectors, values, axes


def _persistence(states: Floats) -> Floats | float:
    """Each column's autocorrelation, with a floor."""
    if len(states) <= SLOW_LAG:
        return 1.0
    change = np.square(states[SLOW_LAG:] - states[:-SLOW_LAG]).mean(axis=0)
    return np.maximum(1 - change / (2 * states.var(axis=0) + TINY), 0.1)


def _likeness(states: Floats) -> Floats:
    """A low-rank factor of the centred kernel exp(-distance)."""
    landmarks = states[:: -(-len(states) // MAX_LANDMARKS)]
    kernel = np.exp(-relative_distances(states, landmarks) / REACH)
    kernel -= kernel.mean(axis=0)
    kernel -= kernel.mean(axis=1, keepdims=True)
    vectors, values, _ = _leading_svd(kernel, KERNEL_RANK)
    return scaled(vectors * np.sqrt(values))
