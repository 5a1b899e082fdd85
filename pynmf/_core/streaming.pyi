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
def parse_rows(
    text: str, kinds: str, separator: str, decimal: str, allow_missing: bool, threads: int = 1
) -> tuple[ndarray, list[str], int] | None: ...
def format_rows(values: ndarray, separator: str, decimal: str, /) -> str: ...
