from collections.abc import Sequence

from numpy import ndarray
from numpy.typing import ArrayLike

def left_product(left: ArrayLike, x: ndarray, scale: float, threads: int, /) -> ndarray: ...
def squared_norm(x: ndarray, scale: float, threads: int, /) -> float: ...
def absorb(
    sum: ndarray,
    basis: ArrayLike,
    gram: ArrayLike,
    past: ArrayLike,
    keep: Sequence[float],
    offset: float,
    anchor: float,
    sweeps: int,
    threads: int,
) -> tuple[ndarray, ndarray]: ...
