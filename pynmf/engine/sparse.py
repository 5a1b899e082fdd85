"""Sparse data, which is never made dense."""

from typing import Any

import numpy as np
from scipy import sparse

from pynmf._core import nmf as core
from pynmf.engine.data import Data, native_type


class Sparse(Data):
    """A SciPy CSR or CSC matrix. `array` has float entries, none of them listed twice."""

    def __init__(self, matrix: Any, threads: int = 0):
        by_rows = matrix.format != "csc"
        dtype = np.float64 if native_type(matrix.dtype) == np.float64 else np.float32
        self.array = (sparse.csr_array if by_rows else sparse.csc_array)(matrix, dtype=dtype)
        self._checked = self._check(by_rows)
        if not self.array.has_canonical_format:
            self.array = self.array.copy()
            self.array.sum_duplicates()
            self._checked = self._check(by_rows)
        super().__init__(self.array.shape, self.array.dtype, self._checked.survey, threads)

    def _check(self, by_rows: bool) -> core.SparseData:
        parts = (
            np.require(part, None, ["C", "A"])
            for part in (self.array.indptr, self.array.indices, self.array.data)
        )
        return core.SparseData(self.array.shape, by_rows, *parts)

    def source(self, transpose: bool) -> core.Source:
        return self._checked.source(self.scale, transpose)

    def project(self, basis: np.ndarray) -> np.ndarray:
        return self._checked.project(self.scale, basis, self.threads)

    def residual_norm(self, coefficients: np.ndarray, basis: np.ndarray) -> float:
        # The residual is dense, so its square is expanded. That is good to 1e-8 of |X|.
        sizes = basis.max(1, keepdims=True).astype(np.float64)
        basis = basis / np.where(sizes > 0, sizes, 1)
        scaled = coefficients.T * sizes * self.scale
        values = np.multiply(self.array.data, self.scale, dtype=np.float64)
        grams = core.gram_of_rows(scaled, self.threads) * core.gram_of_rows(basis, self.threads)
        fit = np.einsum("kt,kt", scaled, self.project(basis))
        return (
            max(float(np.einsum("i,i", values, values) - 2 * fit + grams.sum()), 0) ** 0.5
            / self.scale
        )
