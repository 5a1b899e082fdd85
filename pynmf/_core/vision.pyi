from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

def luma(colours: NDArray[Any], /) -> NDArray[Any]: ...
def resize(
    image: NDArray[Any], result: NDArray[Any], gain: float = 1.0, offset: float = 0.0
) -> None: ...
def stabilize(
    frames: NDArray[Any], result: NDArray[Any], threads: int = 0
) -> NDArray[np.float64]: ...
def segment(envelope: NDArray[np.float64], prominence: float) -> NDArray[np.uint8]: ...

class Cascade:
    def __init__(
        self,
        stages: Sequence[
            tuple[float, Sequence[tuple[Sequence[int], Sequence[int], Sequence[float]]]]
        ],
    ) -> None: ...
    def detect(
        self, image: NDArray[Any], smallest: float, largest: float, threads: int = 0
    ) -> list[list[float]]: ...

class Tracker:
    def __init__(self, image: NDArray[Any], face: Sequence[float]) -> None: ...
    def follow(self, image: NDArray[Any], hint: Sequence[float] | None = None) -> bool: ...
    @property
    def placement(self) -> list[float]: ...
    @property
    def likeness(self) -> float: ...

def crop(
    image: NDArray[Any],
    face: Sequence[float],
    part: Sequence[float],
    result: NDArray[Any],
    gain: float = 1.0,
    offset: float = 0.0,
) -> None: ...
