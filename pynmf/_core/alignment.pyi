from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from pynmf._core.nmf import Method, Penalty, Source

def soft_warp(
    cells: NDArray[np.float32],
    row_penalties: NDArray[np.float32],
    column_penalties: NDArray[np.float32],
    threads: int = 1,
) -> float: ...

class WarpSolver:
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
    def advance(self, iterations: int, threads: int, /) -> bool: ...
    def path(self) -> NDArray[np.intp]: ...
    def coefficients(self, n: int, /) -> NDArray[np.float64]: ...
    def basis(self, n: int, /) -> NDArray[np.float64]: ...
    def scale(self, n: int, /) -> float: ...
    def history(self) -> NDArray[np.float64]: ...
