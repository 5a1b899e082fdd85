from collections.abc import Sequence

from numpy import ndarray
from numpy.typing import ArrayLike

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
