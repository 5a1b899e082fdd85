from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from pynmf._core.nmf import IterativeSolver, Method, Penalty, Source

def soft_warp(
    cells: NDArray[np.float32],
    row_penalties: NDArray[np.float32],
    column_penalties: NDArray[np.float32],
    threads: int = 1,
) -> float: ...

class WarpSolver(IterativeSolver):
    def __init__(
        self,
        first: Source,
        second: Source,
        rank: int,
        penalties: Sequence[Penalty],
        coupling: float,
        step_penalty: float,
        guides: Sequence[NDArray[np.float64] | None],
        method: Method,
        tol: float,
        threads: int,
    ) -> None: ...
    def start(self, path: NDArray[np.intp], seed: int, threads: int, /) -> None: ...
    def path(self) -> NDArray[np.intp]: ...
    def coefficients(self) -> tuple[NDArray[np.float64], NDArray[np.float64]]: ...
    def basis(self) -> tuple[NDArray[np.float64], NDArray[np.float64]]: ...
    def scales(self) -> tuple[float, float]: ...
