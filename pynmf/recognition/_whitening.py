"""The within-class covariance, and products with its inverse."""

import numpy as np
from numpy.typing import NDArray
from scipy import fft, linalg, sparse

Floats = NDArray[np.float64]

_ROUGHNESS = 0.7  # The Laplacian's share of the prior for images of up to 256 pixels.


class Whitening:
    """The inverse of ``Sigma = (1 - shrinkage) S + shrinkage B``.

    S is the within-class scatter. The prior B is diagonal for a table. For images it includes the
    grid's Laplacian, which trusts coarse differences more than fine ones, and S is averaged with
    its mirror image. The cosine transform makes that B diagonal, and splits that S into two
    blocks: the frequencies that are even from left to right, and those that are odd.

    Each block is low rank plus identity, so no matrix is formed that is larger than the data.
    """

    def __init__(
        self, X: Floats, classes: NDArray[np.intp], shape: tuple[int, int] | None, shrinkage: float
    ) -> None:
        self._shape = shape
        self._blocks: list[tuple[slice, Floats, Floats]] = []
        self._gains = self._scales = np.ones(X.shape[1])
        self._ignored: Floats | None = None
        if shrinkage == 1:
            self._shape = None
            return

        members = sparse.csr_array((np.ones(len(X)), (classes, np.arange(len(X)))))
        residuals = X - (members @ X / np.bincount(classes)[:, None])[classes]
        variances = np.einsum("ij,ij->j", residuals, residuals) / len(X)
        varies = variances > 1e-24 * np.einsum("ij,ij->j", X, X) / len(X)  # Not by rounding.
        if shape is None:
            floor = 0.1 * np.median(variances[varies]) if varies.any() else 1.0
        else:
            variances = (variances.reshape(shape) + variances.reshape(shape)[:, ::-1]).ravel() / 2
            floor = variances.mean() if varies.any() else 1.0
            self._gains = _grid_spectrum(shape) ** -0.5
        self._scales = np.sqrt(floor / (variances + floor))
        if not varies.any():
            return

        # Scaled so that S has the trace of the diagonal prior, and B = I after `_forward`.
        residuals *= np.sqrt(
            (1 / shrinkage - 1) * X.shape[1] / (len(X) * variances @ self._scales**2)
        )
        residuals = self._forward(residuals)
        even = X.shape[1] if shape is None else shape[0] * -(-shape[1] // 2)
        for columns in (slice(0, even), slice(even, X.shape[1])):
            part = residuals[:, columns]
            gram = part @ part.T if len(part) < part.shape[1] else part.T @ part
            gram.flat[:: len(gram) + 1] += 1
            self._blocks.append((columns, part, linalg.inv(gram, check_finite=False)))

    def ignore(self, direction: Floats) -> None:
        """Give Sigma infinite variance along a direction, so that no filter responds to it."""
        solved = self.solve(direction[None])[0]
        if (length := solved @ direction) > 0:
            self._ignored = solved / np.sqrt(length)

    def solve(self, rows: Floats) -> Floats:
        """``rows @ inv(Sigma)``, up to a constant factor."""
        solved = self._forward(rows)
        for columns, part, inverse in self._blocks:
            block = solved[:, columns]
            if len(inverse) == part.shape[1]:
                block[:] = block @ inverse
            else:  # Woodbury's identity.
                block -= block @ part.T @ inverse @ part
        solved = self._backward(solved)
        if self._ignored is not None:
            solved -= np.outer(rows @ self._ignored, self._ignored)
        return solved

    def _forward(self, rows: Floats) -> Floats:
        rows = rows * self._scales
        if self._shape is None:
            return rows
        spectra = fft.dctn(
            rows.reshape(-1, *self._shape), axes=(1, 2), norm="ortho", overwrite_x=True
        )
        rows = spectra.reshape(rows.shape).take(_even_first(self._shape), axis=1)
        rows *= self._gains
        return rows

    def _backward(self, rows: Floats) -> Floats:
        if self._shape is not None:
            rows *= self._gains
            spectra = rows.take(np.argsort(_even_first(self._shape)), axis=1).reshape(
                -1, *self._shape
            )
            rows = fft.idctn(spectra, axes=(1, 2), norm="ortho", overwrite_x=True).reshape(
                rows.shape
            )
        rows *= self._scales
        return rows


def _even_first(shape: tuple[int, int]) -> NDArray[np.intp]:
    return np.argsort(np.tile(np.arange(shape[1]) % 2, shape[0]), kind="stable")


def _grid_spectrum(shape: tuple[int, int]) -> Floats:
    """The eigenvalues of the prior for images, in the order of `_even_first`."""
    down, across = (1 - np.cos(np.pi * np.arange(size) / size) for size in shape)
    laplacian = (down[:, None] + across).ravel()[_even_first(shape)]
    resolution = max(1, laplacian.size / 256)  # A pattern costs the same in a larger copy.
    return 1 - _ROUGHNESS + _ROUGHNESS * resolution * laplacian / (laplacian.mean() or 1)
