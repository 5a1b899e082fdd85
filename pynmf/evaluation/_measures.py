"""The measures by which the slow-feature NMF paper compares methods."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pynmf._input import unmasked
from pynmf.alignment._paths import checked_path
from pynmf.phases import PHASES, segments_of
from pynmf.phases._segment import APEX, NEUTRAL, OFFSET, ONSET
from pynmf.warping import dtw

_VALLEY = 0.5  # Labels do not say how far an expression relaxes between two apexes.


def trapezoid(labels: ArrayLike) -> NDArray[np.float64]:
    """The envelope that phase labels stand for: 0 when neutral, 1 at the apex, straight between.

    An offset that turns into an onset does so half way down.

    Parameters
    ----------
    labels : array of shape (time,)
        0 neutral, 1 onset, 2 apex, 3 offset.

    Examples
    --------
    >>> trapezoid([0, 1, 1, 1, 2, 3, 0])
    array([0.  , 0.25, 0.5 , 0.75, 1.  , 0.5 , 0.  ])
    """
    codes = _checked_labels(labels, "labels")
    envelope = (codes == APEX).astype(np.float64)
    for run in segments_of(codes):
        count = run.stop - run.start
        if codes[run.start] == ONSET:
            low = _VALLEY if run.start and codes[run.start - 1] == OFFSET else 0
            envelope[run.start : run.stop] = np.linspace(low, 1, count + 2)[1:-1]
        elif codes[run.start] == OFFSET:
            low = _VALLEY if run.stop < len(codes) and codes[run.stop] == ONSET else 0
            envelope[run.start : run.stop] = np.linspace(1, low, count + 2)[1:-1]
    return envelope


def phase_errors(envelope: ArrayLike, labels: ArrayLike) -> dict[str, float]:
    """The DTW error between an envelope and the labels' `trapezoid`, for each phase.

    The envelope is scaled to run from 0 to 1. A phase's error is the sum of squared differences
    over the path's cells whose labelled frame is in that phase. Lower is better. DTW forgives
    wrong timing, so this judges the envelope's shape alone.

    Parameters
    ----------
    envelope : array of shape (time,)
    labels : array of shape (time,)
        0 neutral, 1 onset, 2 apex, 3 offset.

    Returns
    -------
    dict
        By name, for the phases that occur.

    Examples
    --------
    >>> phase_errors([2, 3, 6, 6], [0, 0, 2, 2])
    {'neutral': 0.0625, 'apex': 0.0}
    """
    codes = _checked_labels(labels, "labels")
    found = _checked_numbers(envelope, "envelope", len(codes))
    if found.ndim != 1:
        raise ValueError(f"envelope must have shape ({len(codes)},); got {found.shape}")
    found, truth = _unit_range(found), trapezoid(codes)
    i, j = dtw(found, truth).path.T
    errors = np.bincount(codes[j], (found[i] - truth[j]) ** 2)
    return {PHASES[code]: float(errors[code]) for code in np.unique(codes)}


def basis_correlation(part: ArrayLike, frames: ArrayLike, labels: ArrayLike) -> float:
    """How well a basis image shows what moved.

    This is its correlation with the absolute difference between the mean apex frame and the mean
    neutral frame, or 0 if either image is flat.

    Parameters
    ----------
    part : array
        One image, or one row of a basis.
    frames : array of shape (time, height, width) or (time, pixels)
    labels : array of shape (time,)
        0 neutral, 1 onset, 2 apex, 3 offset.

    Examples
    --------
    >>> round(basis_correlation([0, 1, 0], [[5, 5, 5], [5, 1, 5]], [0, 2]), 6)
    1.0
    """
    codes = _checked_labels(labels, "labels")
    video = _checked_numbers(frames, "frames", len(codes))
    image = _checked_numbers(part, "part").ravel()
    if image.size != video[0].size:
        raise ValueError(f"part has {image.size} pixels, but a frame has {video[0].size}")
    if APEX not in codes or NEUTRAL not in codes:
        raise ValueError("labels must hold a neutral frame and an apex frame")
    moved = abs(video[codes == APEX].mean(axis=0) - video[codes == NEUTRAL].mean(axis=0))
    image, moved = _unit_range(image), _unit_range(np.ravel(moved))
    return float(np.corrcoef(image, moved)[0, 1]) if image.any() and moved.any() else 0.0


def alignment_error(features_a: ArrayLike, features_b: ArrayLike, path: ArrayLike) -> float:
    """The squared difference of two methods' features along a path, divided by their number.

    Each method is measured in its own space, and shrinking the features shrinks the error: do not
    rank methods by it.

    Parameters
    ----------
    features_a, features_b : arrays of shape (time,) or (time, features)
    path : array of shape (steps, 2)

    Examples
    --------
    >>> alignment_error([[0, 0], [1, 1]], [[0, 0], [0, 1], [1, 1]], [[0, 0], [0, 1], [1, 2]])
    0.5
    """
    a, b = _checked_numbers(features_a, "features_a"), _checked_numbers(features_b, "features_b")
    if a.shape[1:] != b.shape[1:]:
        raise ValueError(
            f"the features must match after the time axis; got {a.shape} and {b.shape}"
        )
    i, j = checked_path(path, (len(a), len(b))).T
    return float(np.square(a[i] - b[j]).sum() / a[0].size)


def alignment_accuracy(
    path: ArrayLike, labels_a: ArrayLike, labels_b: ArrayLike
) -> dict[str, float]:
    """For each phase, the steps at which both clips are in it, over those at which either is.

    This is the paper's equation 37. It runs from 0 to 1, and higher is better.

    Parameters
    ----------
    path : array of shape (steps, 2)
    labels_a, labels_b : arrays of shape (time,)
        0 neutral, 1 onset, 2 apex, 3 offset.

    Returns
    -------
    dict
        By name, for the phases that occur in either clip.

    Examples
    --------
    >>> alignment_accuracy([[0, 0], [1, 1], [2, 2]], [0, 0, 2], [0, 2, 2])
    {'neutral': 0.5, 'apex': 0.5}
    """
    a, b = _checked_labels(labels_a, "labels_a"), _checked_labels(labels_b, "labels_b")
    i, j = checked_path(path, (len(a), len(b))).T
    inside = {PHASES[code]: (a[i] == code, b[j] == code) for code in np.union1d(a, b)}
    return {phase: float((x & y).sum() / (x | y).sum()) for phase, (x, y) in inside.items()}


def _checked_labels(labels: ArrayLike, name: str) -> NDArray[np.intp]:
    codes = unmasked(name, labels)
    if codes.ndim != 1 or not len(codes) or not np.isin(codes, range(len(PHASES))).all():
        raise ValueError(f"{name} must hold 0, 1, 2 or 3 for each frame")
    return codes.astype(np.intp)


def _checked_numbers(values: ArrayLike, name: str, length: int | None = None) -> NDArray[Any]:
    array = np.asarray(unmasked(name, values), np.float64)
    if array.ndim == 0 or array.size == 0 or not np.isfinite(array).all():
        raise ValueError(f"{name} must be an array of finite numbers, and not empty")
    if length not in (None, len(array)):
        raise ValueError(f"{name} has {len(array)} frames, but there are {length} labels")
    return array


def _unit_range(values: NDArray[Any]) -> NDArray[Any]:
    values = values / (abs(values).max() or 1)
    return (values - values.min()) / (np.ptp(values) or 1)
