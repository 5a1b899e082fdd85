"""The within-class covariance, and products with its inverse."""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from pynmf import _core
from pynmf._core import margin as core
from pynmf._core.nmf import Dataset

Floats = NDArray[np.floating[Any]]

_ROUGHNESS = 0.7  # The Laplacian's share of the prior for images of up to 256 pixels.
_SINGLE_STRENGTH = 2**15  # Up to this trace of S, the residuals of images are kept in float32.
_THREADED = 2**19  # Entries from which the cosine transform gains by threads.


class Whitening:
    """The inverse of ``Sigma = (1 - shrinkage) S + shrinkage B``, for the data at its `scale`.

    S is the within-class scatter. The prior B is diagonal for a table. For images it includes the
    grid's Laplacian, which trusts coarse differences more than fine ones, and S is averaged with
    its mirror image. The cosine transform makes that B diagonal, and splits that S into two
    blocks: the frequencies that are even from left to right, and those that are odd.

    Each block is ``I + R'R`` for the residuals R, so no matrix is formed that is larger than the
    data. With `ignore_mean`, Sigma is infinite along the mean, so that no filter responds to it.
    """

    def __init__(
        self,
        data: Dataset,
        classes: NDArray[np.intp],
        shape: tuple[int, int] | None,
        shrinkage: float,
        ignore_mean: bool = False,
    ) -> None:
        n, pixels = data.shape
        strength = (1 / shrinkage - 1) * pixels
        single = shape is not None and 0 < strength <= _SINGLE_STRENGTH
        self._classes, self._threads = classes, data.threads
        residuals, means, (variances,) = core.split_classes(
            data.values, data.scale, classes, single, data.threads
        )
        shares = np.bincount(classes) / n
        self.mean = np.einsum("c,cj->j", shares, means)

        squares = variances + np.einsum("c,cj,cj->j", shares, means, means)
        rounding = 1e-24 * (squares if shape is None else squares.mean()) + 1e-290
        varies = variances > rounding
        self._shape = shape if strength else None
        self._scales, self._weight = np.ones(pixels), 1.0
        if strength and varies.any():
            if shape is None:
                floor = 0.1 * np.median(variances[varies])
            else:
                grid = variances.reshape(shape)
                variances, floor = (grid + grid[:, ::-1]).ravel() / 2, variances.mean()
            self._scales = np.sqrt(floor / (variances + floor))
            # So that S has the trace of the diagonal prior, and B = I after `_forward`.
            self._weight = np.sqrt(strength / (n * (variances * self._scales**2).sum()))
        self._gains = _grid_gains(shape) if shape and strength else []
        self._residuals = self._forward(residuals, self._weight)
        self._inverses = [self._invert(part) for part in self._residuals] if strength else []

        solved = self._solve(np.vstack([self.mean, means - self.mean]))
        self._class_means = solved[1:]
        length = float((solved[0] * self.mean).sum())
        self._ignored = solved[0] / length if ignore_mean and length > 0 else None

    def solve(self, rows: Floats) -> Floats:
        """``rows @ inv(Sigma)``, up to a constant factor."""
        return self._without_mean(self._solve(rows))

    def samples(self) -> Floats:
        """`solve` for the data less its mean. Woodbury's identity shortens it for the residuals."""
        parts = []
        for part, inverse in zip(self._residuals, self._inverses, strict=False):
            rounded = inverse.astype(part.dtype, copy=False)
            factors = (rounded, part) if _is_wide(part) else (part, rounded)
            parts.append(core.product(*factors, self._threads))
        solved = self._backward(parts or [self._residuals[0].copy()], 1 / self._weight)
        solved += self._class_means.astype(solved.dtype)[self._classes]
        return self._without_mean(solved)

    def _invert(self, residuals: Floats) -> Floats:
        """The inverse of I + RR' or of I + R'R, whichever is smaller."""
        rows = residuals if _is_wide(residuals) else residuals.T
        return core.shifted_gram_inverse(rows, self._threads)

    def _solve(self, rows: Floats) -> Floats:
        """In float64, since Woodbury's identity would amplify the rounding of float32."""
        product = partial(core.product, threads=self._threads)
        parts = self._forward(rows.astype(float), 1)
        for part, residuals, inverse in zip(parts, self._residuals, self._inverses, strict=False):
            if _is_wide(residuals):
                part -= product(product(product(part, residuals.T), inverse), residuals)
            else:
                part[:] = product(part, inverse)
        return self._backward(parts, 1)

    def _without_mean(self, solved: Floats) -> Floats:
        if self._ignored is not None:
            responses = np.einsum("ij,j->i", solved, self.mean.astype(solved.dtype))
            solved -= responses[:, None] * self._ignored.astype(solved.dtype)
        return solved

    def _forward(self, rows: Floats, weight: float) -> list[Floats]:
        """The blocks of the rows, in coordinates that make B the identity. Spoils the rows."""
        rows *= (weight * self._scales).astype(rows.dtype)
        if self._shape is None:
            return [rows]
        spectra = self._cosines(fft.dctn, rows.reshape(-1, *self._shape))
        return [
            (spectra[:, :, parity::2] * gains.astype(rows.dtype)).reshape(len(rows), -1)
            for parity, gains in enumerate(self._gains)
        ]

    def _backward(self, parts: list[Floats], weight: float) -> Floats:
        """The transpose of `_forward`."""
        rows = parts[0]
        if self._shape is not None:
            spectra = np.empty((len(rows), *self._shape), rows.dtype)
            for parity, (part, gains) in enumerate(zip(parts, self._gains, strict=True)):
                block = part.reshape(-1, *gains.shape)
                np.multiply(block, gains.astype(rows.dtype), out=spectra[:, :, parity::2])
            rows = self._cosines(fft.idctn, spectra).reshape(len(rows), -1)
        rows *= (weight * self._scales).astype(rows.dtype)
        return rows

    def _cosines(self, transform: Any, stack: Floats) -> Floats:
        workers = 1 if stack.size < _THREADED else self._threads or _core.default_threads()
        return transform(stack, axes=(1, 2), norm="ortho", overwrite_x=True, workers=workers)


def _is_wide(rows: Floats) -> bool:
    return len(rows) < rows.shape[1]


def _grid_gains(shape: tuple[int, int]) -> list[Floats]:
    """The prior's eigenvalues to the power -1/2, at the even frequencies and at any odd ones."""
    down, across = (1 - np.cos(np.pi * np.arange(size) / size) for size in shape)
    laplacian = down[:, None] + across
    resolution = max(1, laplacian.size / 256)  # A pattern costs the same in a larger copy.
    spectrum = 1 - _ROUGHNESS + _ROUGHNESS * resolution * laplacian / (laplacian.mean() or 1)
    return [spectrum[:, parity::2] ** -0.5 for parity in range(min(2, shape[1]))]
