"""The model of clean images against which occlusions are found."""

from typing import Any, TypedDict

import numpy as np
from numpy.typing import NDArray
from scipy import linalg

from pynmf._core import margin

Floats = NDArray[np.float64]

_THRESHOLD = 4.5  # A squared error of this many variances is doubted.
_PRIOR = (
    3.0  # The prior's weight at 256 pixels. It grows, as neighbours' errors are not independent.
)
_TRIALS = 200  # The most training images on which the repair is tried.


class Appearance(TypedDict):
    """The arguments of the core's ``repair_occlusions``."""

    basis: Floats
    precisions: Floats
    noise: Floats
    image_width: int
    radius: int
    least_doubt: float


def fit_appearance(images: Floats, shape: tuple[int, int], threads: int) -> Appearance:
    """The mean and leading principal components of images of unit length, one in each row."""
    n, pixels = images.shape
    mean = unit_rows(images.mean(axis=0, keepdims=True))
    residuals = images - images @ mean.T * mean
    # With few images, more components would fit their noise.
    rank = min(margin.APPEARANCE_RANK - 1, n // 3, pixels // 4)
    basis, variances = mean, np.array([np.inf])  # Brightness is free.
    if rank:
        directions = _principal_directions(residuals, rank)
        scores = residuals @ directions.T
        residuals -= scores @ directions
        lengths = np.linalg.norm(scores, axis=0)
        real = lengths > 1e-6 * np.sqrt(n)
        basis, variances = np.r_[basis, directions[real]], np.r_[variances, lengths[real] ** 2 / n]
    # A new image fits worse than those that made the model.
    errors = np.einsum("ij,ij->j", residuals, residuals) / n * (n / (n - rank)) ** 2
    noise = _THRESHOLD * (errors + errors.mean()) / 2
    model: Appearance = {
        "basis": basis,
        "precisions": _PRIOR / _THRESHOLD * max(1, pixels / 256) ** 0.5 / variances,
        "noise": np.clip(noise, 1e-3 / pixels, 1),
        "image_width": shape[1],
        "radius": max(1, round(min(shape) / 12)),
        "least_doubt": 0.01,
    }
    # Where clean images are often doubted, as objects in many poses are, ask for more evidence.
    _, doubts = margin.repair_occlusions(images[:: -(-n // _TRIALS)], **model, threads=threads)
    model["least_doubt"] = max(0.01, 1.25 * float(np.quantile(doubts, 0.95)))
    return model


def _principal_directions(rows: Floats, count: int) -> Floats:
    """Nearly the leading right singular vectors: two rounds of subspace iteration suffice here."""
    single = rows.astype(np.float32)
    span = np.random.default_rng(0).standard_normal((count + 9, len(rows)), np.float32)
    for _ in range(2):
        span = linalg.qr(single @ (span @ single).T, mode="economic", check_finite=False)[0].T
    span = (span @ single).astype(np.float64)
    values, turn = linalg.eigh(span @ span.T, check_finite=False)
    kept = np.flatnonzero(values > 1e-10 * values[-1])[::-1][:count]
    return (turn[:, kept] / np.sqrt(values[kept])).T @ span


def unit_rows(rows: NDArray[Any]) -> Floats:
    """A copy with each row at unit length; a row of zeros stays as it is."""
    rows = rows.astype(np.float64, order="C")
    lengths = np.sqrt(np.einsum("ij,ij->i", rows, rows))
    for i in np.flatnonzero((lengths < 1e-140) | (lengths > 1e140)):  # The squares left the range.
        rows[i] /= np.abs(rows[i]).max() or 1
        lengths[i] = np.linalg.norm(rows[i]) or 1
    rows /= lengths[:, None]
    return rows
