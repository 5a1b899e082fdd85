"""Data known by its products with the factors: operators, and sparse matrices on disk."""

import math
from collections.abc import Iterator
from itertools import starmap
from typing import Any

import numpy as np

from pynmf._core import nmf as core
from pynmf._input import FLOAT64, factor_type, float_entries, intact
from pynmf.engine.streamed import block_bytes, merged

# An operator up to either size is read whole, a block at a time. That takes a product with as
# many vectors as its shorter side.
READ_ENTRIES, READ_VECTORS = 2**28, 2048
PROBES = 256


class ByProducts:
    """X, multiplied where it lives. `open` checks it, and sets `survey` and `norms`."""

    shape: tuple[int, int]
    dtype: np.dtype  # Of the factors.
    widest: np.dtype = FLOAT64  # In which X can be multiplied.
    survey: tuple[float, int]
    norms: list[np.ndarray]  # The squares of those of the rows and the columns of `scale` X.

    def __len__(self) -> int:
        return self.shape[0]

    def open(self, threads: int, budget: int) -> None:
        raise NotImplementedError

    def product(self, factor: np.ndarray, transposed: bool) -> np.ndarray:
        """``factor @ X`` or ``factor @ X.T``, in the factor's precision or a higher one."""
        raise NotImplementedError

    @property
    def scale(self) -> float:
        return core.unit_scale(self.survey[0])

    def _scaled_product(self, factor: np.ndarray, transposed: bool) -> np.ndarray:
        half = 2.0 ** (math.frexp(self.scale)[1] // 2)  # All of it could overflow either side.
        result = self.product(half * factor, transposed) * (self.scale / half)
        if not np.isfinite(result).all():
            raise ValueError("a product with X holds NaN or infinity; every entry must be finite")
        return result

    def source(self, transpose: bool, scale: float, density: float) -> core.Source:
        rows, columns = self.shape[::-1] if transpose else self.shape
        return core.product_source(
            lambda factor, back: self._scaled_product(factor, back != transpose),
            self.norms[transpose],
            self.widest == FLOAT64,
            (rows, columns, scale, density, float(np.finfo(self.dtype).eps), transpose),
        )

    def project(self, basis: np.ndarray) -> np.ndarray:
        return self._scaled_product(basis.astype(self.widest, copy=False), True)

    def residual_norm(self, coefficients: np.ndarray, basis: np.ndarray) -> float:
        """By expanding its square, which is good to 1e-8 of the norm of X."""
        sizes = basis.max(axis=1).clip(1e-300)
        W, H = coefficients.T * (self.scale * sizes[:, None]), basis / sizes[:, None]
        square = self.norms[0].sum() - 2 * np.vdot(W, self.project(H)) + np.vdot(W @ W.T, H @ H.T)
        return math.sqrt(max(square, 0)) / self.scale

    def _measure(self, parts: Iterator[tuple[slice, Any, tuple[float, int]]], axis: int) -> None:
        """Set `survey` and `norms` from float64 blocks along an axis, each with its survey."""
        self.survey, self.norms = (0.0, 0), [np.zeros(size) for size in self.shape]
        for span, block, survey in parts:
            before, self.survey = self.scale, merged([self.survey, survey])
            for norms in self.norms:
                norms *= min(1, self.scale / before) ** 2
            squares = (block * self.scale) ** 2
            self.norms[axis][span] = squares.sum(1 - axis)
            self.norms[1 - axis] += squares.sum(axis)


class Operator(ByProducts):
    """A SciPy `LinearOperator`."""

    def __init__(self, operator: Any):
        self.operator, self.shape = operator, operator.shape
        self.dtype = factor_type(np.dtype(operator.dtype))

    def product(self, factor: np.ndarray, transposed: bool) -> np.ndarray:
        multiply = self.operator.matmat if transposed else self.operator.rmatmat
        return np.asarray(multiply(np.ascontiguousarray(factor.T))).T

    def open(self, threads: int, budget: int) -> None:
        try:
            self.operator.rmatvec(np.ones(self.shape[0], self.dtype))
        except NotImplementedError:
            raise ValueError("X must multiply from both sides; give it an rmatvec") from None
        axis = int(self.shape[1] < self.shape[0])
        short, long = self.shape[axis], self.shape[1 - axis]
        whole = short <= READ_VECTORS or short * long <= READ_ENTRIES
        height = max(1, min(PROBES, block_bytes(budget) // (8 * long)))

        def lines(first: int) -> tuple[slice, np.ndarray, tuple[float, int]]:
            block = self.product(np.eye(min(height, short - first), short, first), bool(axis))
            # An operator that works by transforms leaves rounding where X is zero.
            noise = 100 * np.finfo(self.dtype).eps * abs(block).max()
            block = np.where((block < 0) & (block > -noise), 0, block).astype(float)
            block = block.T if axis else block
            corner = (0, first) if axis else (first, 0)
            return slice(first, first + height), block, core.survey(block, threads, *corner)

        step = height if whole else short // -(-PROBES // height)
        self._measure(map(lines, range(0, short, step)), axis)
        if not whole:
            means = self.product(np.full((1, long), 1 / long), not axis)
            if (means < -100 * np.finfo(self.dtype).eps * abs(means).max()).any():
                raise ValueError("Negative values in data passed to pynmf: X has a negative sum")
            self.survey = max(self.survey[0], float(means.max())), 0
            self.norms = self._estimated_norms()
        self.survey = self.survey[0], short * long  # Zeros make its products no cheaper.

    def _estimated_norms(self) -> list[np.ndarray]:
        """Exact on the leading singular vectors, and from random probes beyond them."""
        rng, norms = np.random.default_rng(0), []
        images = self._scaled_product(rng.standard_normal((PROBES // 2, self.shape[0])), False)
        for transposed in (True, False):
            leading = np.linalg.qr(images.T)[0].T
            probes = rng.choice([-1.0, 1.0], leading.shape)
            images = self._scaled_product(leading, transposed)
            rest = self._scaled_product(probes - probes @ leading.T @ leading, transposed)
            norms.append((images**2).sum(0) + (rest**2).mean(0))
        return norms


class SparseOnDisk(ByProducts):
    """The CSR or CSC matrix of a backed AnnData. Each product reads it once."""

    def __init__(self, stored: Any):
        self.stored, self.shape, self.axis = stored, stored.shape, int(stored.format == "csc")
        self.dtype = factor_type(stored.dtype)
        self.starts = np.asarray(stored.group["indptr"][:], np.int64)

    def fits(self, budget: int) -> bool:
        """Whether there is room for it and for a packed copy."""
        return 3 * (self.dtype.itemsize + 4) * int(self.starts[-1]) <= budget

    def _blocks(self) -> Iterator[tuple[slice, Any]]:
        for span in map(slice, self.edges[:-1], self.edges[1:], strict=True):
            yield span, self.stored[:, span] if self.axis else self.stored[span]

    def open(self, threads: int, budget: int) -> None:
        entries = max(1, block_bytes(budget) // 16)
        cuts = np.flatnonzero(np.diff(self.starts[:-1] // entries)) + 1
        self.edges = [0, *cuts.tolist(), self.shape[self.axis]]

        def surveyed(span: slice, block: Any) -> tuple[slice, Any, tuple[float, int]]:
            block = float_entries(intact("X", block)).astype(float)
            corner = (0, span.start) if self.axis else (span.start, 0)
            return span, block, sparse_survey(block, corner)

        self._measure(starmap(surveyed, self._blocks()), self.axis)

    def product(self, factor: np.ndarray, transposed: bool) -> np.ndarray:
        columns = np.ascontiguousarray(factor.T)
        result = np.zeros((self.shape[not transposed], len(factor)), factor.dtype)
        for span, block in self._blocks():
            block = block if transposed else block.T
            if self.axis == transposed:
                result += block @ columns[span]
            else:
                result[span] = block @ columns
        return result.T


def sparse_survey(block: Any, corner: tuple[int, int]) -> tuple[float, int]:
    """As the core's survey of a dense block whose first entry is at `corner`."""
    valid = np.isfinite(block.data) & (block.data >= 0)
    if not valid.all():
        at = valid.argmin()
        row, column = (int(axis[at]) for axis in block.tocoo().coords)
        core.survey(block.data[at : at + 1], 1, corner[0] + row, corner[1] + column)
    return float(block.data.max(initial=0)), int(np.count_nonzero(block.data))
