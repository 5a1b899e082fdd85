"""Arrays of the array API standard, such as PyTorch's and CuPy's, multiplied on their device."""

import math
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np
from array_api_compat import array_namespace, device

from pynmf._core import nmf as core
from pynmf._input import FLOAT32, NotRealError, to_host
from pynmf.engine.products import ByProducts

_DLPACK_HOST = 1, 3  # Plain memory, and memory that is pinned for CUDA.
_BLOCK_ENTRIES = 2**26


def host_view(X: Any) -> np.ndarray | None:
    """X as a NumPy array in the same memory, if it can be one."""
    if X.__dlpack_device__()[0] in _DLPACK_HOST:
        with suppress(TypeError, RuntimeError):
            return np.asarray(X.detach() if hasattr(X, "detach") else X)
    return None


def beside(X: Any, values: np.ndarray) -> Any:
    """`values` in the library of X, and on its device."""
    return array_namespace(X).asarray(values, device=device(X))


class OnDevice(ByProducts):
    """A matrix or a stack of images. Only the factors and their products cross to the host."""

    def __init__(self, X: Any):
        if X.ndim not in (2, 3) or 0 in X.shape:
            raise ValueError(f"X must have 2 or 3 dimensions, none empty; got {tuple(X.shape)}")
        self.xp = xp = array_namespace(X)
        if not xp.isdtype(X.dtype, ("bool", "integral", "real floating")):
            raise NotRealError(f"X must hold real numbers; got dtype {X.dtype}")
        self.shape = X.shape[0], math.prod(X.shape[1:])
        self.X = xp.reshape(X.detach() if hasattr(X, "detach") else X, self.shape)
        if "float64" not in xp.__array_namespace_info__().dtypes(device=device(X)):
            self.widest = FLOAT32
        floating = xp.isdtype(X.dtype, "real floating")
        single = X.dtype == xp.uint8 or (floating and xp.finfo(X.dtype).bits <= 32)
        self.dtype = FLOAT32 if single else self.widest

    def _blocks(self, dtype: np.dtype, whole: bool = False) -> Iterator[tuple[slice, Any]]:
        """Bands of rows in this type. With `whole`, all of X is one band if it has that type."""
        kind, (rows, columns) = getattr(self.xp, dtype.name), self.shape
        height = rows if whole and self.X.dtype == kind else max(1, _BLOCK_ENTRIES // columns)
        for top in range(0, rows, height):
            band = slice(top, min(rows, top + height))
            yield band, self.xp.astype(self.X[band, :], kind, copy=False)

    def _products_are_exact(self) -> bool:
        """A library may round float32 to ten bits on a GPU, which would end a fit early."""
        values = beside(self.X, np.full((128, 128), 1 + 2**-20, np.float32))
        return bool(self.xp.all(values @ beside(self.X, np.eye(128, dtype=np.float32)) == values))

    def open(self, threads: int, budget: int) -> None:
        xp, largest = self.xp, 0.0
        if self.dtype == FLOAT32 and not self._products_are_exact():
            raise ValueError(
                "X's library multiplies float32 in reduced precision, such as TF32. Set its matmul "
                'precision to "highest", or pass float64'
            )
        for band, block in self._blocks(self.dtype):
            least, most = float(xp.min(block)), float(xp.max(block))
            if not 0 <= least <= most < math.inf:
                valid = xp.all(xp.isfinite(block) & (block >= 0), axis=1)
                row = int(to_host(valid).argmin())
                core.survey(to_host(block[row : row + 1, :]), 1, band.start + row)
            largest = max(largest, most)
        self.survey, self.norms = (largest, math.prod(self.shape)), list(map(np.zeros, self.shape))
        for band, block in self._blocks(self.widest):
            squares = xp.square(block * self.scale)
            self.norms[0][band] = to_host(xp.sum(squares, axis=1))
            self.norms[1] += to_host(xp.sum(squares, axis=0))

    def product(self, factor: np.ndarray, transposed: bool) -> np.ndarray:
        own, blocks = beside(self.X, factor), self._blocks(factor.dtype, whole=True)
        if transposed:
            return to_host(self.xp.concat([own @ block.T for _, block in blocks], axis=1))
        parts = (own[:, band] @ block for band, block in blocks)
        return to_host(sum(parts, next(parts)))

    def residual_norm(self, coefficients: np.ndarray, basis: np.ndarray) -> float:
        W, H = (beside(self.X, factor.astype(self.dtype)) for factor in (coefficients, basis))
        squares = (
            float(self.xp.sum(self.xp.square((block - W[band, :] @ H) * self.scale)))
            for band, block in self._blocks(self.dtype)
        )
        return math.sqrt(sum(squares)) / self.scale
