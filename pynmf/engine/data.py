"""Data that has been checked once, and the few things that a fit asks of it."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import Any

import numpy as np

from pynmf._core import nmf as core
from pynmf.engine.checks import unmasked

NATIVE_TYPES = (np.dtype(np.float64), np.dtype(np.float32), np.dtype(np.uint8))
UNLIMITED = 2**62
_LARGEST = {char: float(np.finfo(char).max) for char in "fd"}


def native_type(dtype: np.dtype) -> np.dtype:
    """The type in which the core reads data of this type."""
    if dtype in NATIVE_TYPES:
        return dtype
    if dtype.kind not in "buif":
        raise ValueError(f"X must hold real numbers; got dtype {dtype}")
    if dtype.kind == "f" and dtype.itemsize <= 4:
        return np.dtype(np.float32)
    return np.dtype(np.float64)


def native(block: Any) -> np.ndarray:
    """The block as the core reads it, copied only if it has to be."""
    block = unmasked("X", block)
    if block.dtype in NATIVE_TYPES and block.flags.aligned:
        return block
    return block.astype(native_type(block.dtype))


def merged(surveys: Iterable[tuple[float, int]]) -> tuple[float, int]:
    """The largest entry of a matrix and its count of nonzeros, from those of its blocks."""
    maxima, counts = zip(*surveys, strict=True)
    return max(maxima), sum(counts)


class Data(ABC):
    """A nonnegative, finite matrix X, wherever it lives.

    `dtype` is the type of its factors, and `scale` the power of two that brings it near 1.
    """

    def __init__(
        self, shape: tuple[int, ...], dtype: np.dtype, survey: tuple[float, int], threads: int
    ):
        maximum, nonzeros = survey
        self.shape = shape
        self.dtype: np.dtype = NATIVE_TYPES[0 if native_type(dtype) == NATIVE_TYPES[0] else 1]
        self.scale = core.unit_scale(maximum)
        self.density = core.planning_density(nonzeros, shape[0], shape[1])
        self.threads = threads
        if maximum * shape[1] ** 0.5 > _LARGEST[self.dtype.char]:
            raise ValueError(
                f"X holds {maximum:.3g}, so its coefficients would overflow {self.dtype}; "
                "divide it by a constant"
            )

    @abstractmethod
    def source(self, transpose: bool) -> core.Source:
        """The core's access to X, or to its transpose."""

    @abstractmethod
    def project(self, basis: np.ndarray) -> np.ndarray:
        """``scale * basis @ X.T``, in float64."""

    @abstractmethod
    def residual_norm(self, coefficients: np.ndarray, basis: np.ndarray) -> float:
        """``|X - coefficients @ basis|``, for factors of one type."""


class Dense(Data):
    """A 2-D array in memory, or mapped from a file. It is packed if that fits in `budget` bytes."""

    def __init__(self, array: np.ndarray, threads: int = 0, budget: int = UNLIMITED):
        self.array = native(array)
        self.budget = budget
        super().__init__(array.shape, array.dtype, core.survey(self.array, threads), threads)

    def source(self, transpose: bool) -> core.Source:
        return core.dense_source(self.array, self.scale, transpose, self.budget, self.density)

    def project(self, basis: np.ndarray) -> np.ndarray:
        return core.project(self.array, self.scale, basis, self.threads)

    def residual_norm(self, coefficients: np.ndarray, basis: np.ndarray) -> float:
        return core.residual_norm(self.array, self.scale, coefficients, basis, self.threads)
