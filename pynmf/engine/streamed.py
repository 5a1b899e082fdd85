"""Data that is read a block at a time: HDF5 and Zarr arrays, and arrays of other types."""

import math
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from pynmf._core import nmf as core
from pynmf._input import native, native_type


def is_stored(X: Any) -> bool:
    """Whether X is a chunked array, whose slices are read on demand."""
    return all(hasattr(X, name) for name in ("chunks", "dtype", "shape")) and not hasattr(
        X, "coords"
    )


def block_bytes(budget: int) -> int:
    """How much to read at once."""
    return min(budget // 8, 2**26)


def merged(surveys: Iterable[tuple[float, int]]) -> tuple[float, int]:
    """The largest entry of a matrix and its count of nonzeros, from those of its blocks."""
    maxima, counts = zip(*surveys, strict=True)
    return max(maxima), sum(counts)


class StoredMatrix:
    """A sliceable array of two or three dimensions, as a matrix with a row for each image."""

    def __init__(self, stored: Any):
        if len(stored.shape) not in (2, 3) or not math.prod(stored.shape) > 0:
            raise ValueError(
                f"X must have 2 or 3 dimensions of known, nonzero size; got {stored.shape}"
            )
        self.stored = stored
        self.shape = (stored.shape[0], math.prod(stored.shape[1:]))
        self.dtype = native_type("X", np.dtype(stored.dtype))

    def __len__(self) -> int:
        return self.shape[0]

    def read(self, rows: slice, columns: slice) -> np.ndarray:
        """A block, in a type that the core reads."""
        if len(self.stored.shape) == 2:
            return native("X", self.stored[rows, columns])
        width = self.stored.shape[2]
        top = columns.start // width
        block = native("X", self.stored[rows, top : -(-columns.stop // width)])
        return block.reshape(len(block), -1)[
            :, columns.start - top * width : columns.stop - top * width
        ]


class Streamed:
    """A `StoredMatrix`. It is packed if that fits in `budget` bytes, else read in each pass."""

    def __init__(self, matrix: StoredMatrix, threads: int, budget: int):
        self.matrix, self.threads, self.budget = matrix, threads, budget
        self._block_size = block_bytes(budget) // matrix.dtype.itemsize
        self.survey = merged(
            core.survey(block, threads, rows.start) for rows, block in self._row_blocks()
        )

    def _row_blocks(self) -> Iterator[tuple[slice, np.ndarray]]:
        rows, columns = self.matrix.shape
        height = max(1, self._block_size // columns)
        for top in range(0, rows, height):
            band = slice(top, min(rows, top + height))
            yield band, self.matrix.read(band, slice(0, columns))

    def source(self, transpose: bool, scale: float, density: float) -> core.Source:
        short, long = self.matrix.shape[::-1] if transpose else self.matrix.shape
        reach = max(1, self._block_size // short)

        def read_range(start: int, stop: int) -> np.ndarray:
            wanted, everything = slice(start, stop), slice(0, short)
            return (
                self.matrix.read(wanted, everything).T
                if transpose
                else self.matrix.read(everything, wanted)
            )

        def read(columns: np.ndarray) -> np.ndarray:
            if columns[-1] - columns[0] < len(columns):
                return read_range(columns[0], columns[-1] + 1)
            # A sample, picked out of one block after another.
            groups = np.split(columns, np.flatnonzero(np.diff(columns // reach)) + 1)
            return np.hstack(
                [read_range(group[0], group[-1] + 1)[:, group - group[0]] for group in groups]
            )

        like = np.broadcast_to(self.matrix.dtype.type(), (short, long))
        return core.streamed_source(read, like, scale, transpose, self.budget, density)

    def _parts(self) -> Iterator[tuple[slice, core.Dataset]]:
        for rows, block in self._row_blocks():
            yield rows, core.Dataset.trusting(block, self.survey, self.threads)

    def project(self, basis: np.ndarray) -> np.ndarray:
        return np.hstack([part.project(basis) for _, part in self._parts()])

    def residual_norm(self, coefficients: np.ndarray, basis: np.ndarray) -> float:
        return math.hypot(*(part.error(coefficients[rows], basis) for rows, part in self._parts()))
