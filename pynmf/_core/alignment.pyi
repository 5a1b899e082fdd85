from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pynmf._core.nmf import IterativeSolver, Method, Penalty, Source

def soft_warp(
    cells: NDArray[np.float32],
    row_penalties: NDArray[np.float32],
    column_penalties: NDArray[np.float32],
    threads: int = 1,
    within: bool = False,
) -> float: ...
def resize_frames(frames: NDArray[Any], shape: Sequence[int], threads: int, /) -> NDArray[Any]: ...
def soften(frames: NDArray[Any], shape: Sequence[int], threads: int, /) -> NDArray[Any]: ...
def enlarge_parts(
    parts: NDArray[np.float64], shape: Sequence[int], threads: int, /
) -> NDArray[np.float64]: ...
def warp_group(
    series: Sequence[NDArray[np.float64]], start: NDArray[np.intp], threads: int, /
) -> NDArray[np.intp]: ...

class WarpSearch:
    def __init__(self, clips: Sequence[Sequence[NDArray[Any]]], threads: int, /) -> None: ...
    def narrow(self, threads: int, /) -> tuple[int, int]: ...
    def run(self, threads: int, /) -> tuple[NDArray[np.intp], NDArray[np.float64]]: ...

class GroupSolver(IterativeSolver):
    def __init__(
        self,
        sources: tuple[Source, ...],
        rank: int,
        penalties: Sequence[Penalty],
        coupling: float,
        step_penalty: float,
        guides: Sequence[NDArray[np.float64]],
        method: Method,
        tol: float,
        threads: int,
    ) -> None: ...
    def start(self, path: NDArray[np.intp], seed: int, threads: int, /) -> None: ...
    def path(self) -> NDArray[np.intp]: ...
    def coefficients(self) -> tuple[NDArray[np.float64], ...]: ...
    def basis(self) -> tuple[NDArray[np.float64], ...]: ...
    def scales(self) -> tuple[float, ...]: ...
