"""The model of clean images against which occlusions are found."""

from typing import TypedDict

import numpy as np
from numpy.typing import NDArray

from pynmf._core import margin
from pynmf.engine import subspace

Floats = NDArray[np.float64]

_THRESHOLD = 4.5  # A squared error of this many variances is doubted.
# The prior's weight at 256 pixels. It grows, as neighbours' errors are not independent.
_PRIOR = 3.0
_TRIALS = 200  # The most training images on which the repair is tried.


class Appearance(TypedDict):
    """The arguments of the core's ``repair_occlusions``."""

    basis: Floats
    precisions: Floats
    noise: Floats
    image_width: int
    radius: int
    least_doubt: float


def fit_appearance(images: NDArray[np.float32], shape: tuple[int, int], threads: int) -> Appearance:
    """The mean and leading principal components of images of unit length, one in each row."""
    n, pixels = images.shape
    mean = margin.unit_rows(images.mean(axis=0, dtype=float, keepdims=True))
    single = mean[0].astype(np.float32)
    residuals = np.einsum("ij,j->i", images, single)[:, None] * -single
    residuals += images
    # With few images, more components would fit their noise.
    rank = min(margin.APPEARANCE_RANK - 1, n // 3, pixels // 4)
    basis, variances = mean, np.array([np.inf])  # Brightness is free.
    if rank:
        directions = _principal_directions(residuals, rank)
        rounded = directions.astype(np.float32)
        scores = residuals @ rounded.T
        residuals -= scores @ rounded
        lengths = np.linalg.norm(scores.astype(float), axis=0)
        real = lengths > 1e-6 * np.sqrt(n)
        basis, variances = np.r_[basis, directions[real]], np.r_[variances, lengths[real] ** 2 / n]
    # A new image fits worse than those that made the model.
    errors = np.einsum("ij,ij->j", residuals, residuals).astype(float) / n * (n / (n - rank)) ** 2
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


def _principal_directions(rows: NDArray[np.float32], count: int) -> Floats:
    """Nearly the leading right singular vectors: two rounds of subspace iteration suffice here."""

    def product(span: NDArray[np.float32]) -> NDArray[np.float32]:
        return span @ rows @ rows.T

    guess = np.random.default_rng(0).standard_normal((count + 9, len(rows)), np.float32)
    span = (subspace.iterate(product, product(guess), 1) @ rows).astype(np.float64)
    axes = subspace.ritz_turn(span @ span.T)[:count] @ span
    lengths = np.linalg.norm(axes, axis=1)
    kept = lengths > 1e-5 * lengths[0]
    return axes[kept] / lengths[kept, None]
