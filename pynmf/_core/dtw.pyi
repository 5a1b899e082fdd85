from typing import Any

import numpy as np
from numpy.typing import NDArray

_Floats = NDArray[np.floating[Any]]
_Series = _Floats | list[_Floats]
_Result = tuple[NDArray[np.intp], float, float]
# radius, max_slope, metric, steps, penalty, open_begin, open_end
_Options = tuple[int | None, float | None, str, str, float, bool, bool]

def path(
    a: _Floats, b: _Floats, options: _Options, threads: int, path_memory: int, /
) -> _Result: ...
def distance(a: _Floats, b: _Floats, options: _Options, threads: int, /) -> float: ...
def from_costs(costs: _Floats, options: _Options, threads: int, path_memory: int, /) -> _Result: ...
def matrix(
    a: _Series, b: _Series, single: bool, distances: _Floats, options: _Options, threads: int, /
) -> None: ...
def nearest(
    a: _Series,
    b: _Series,
    single: bool,
    indices: NDArray[np.intp],
    distances: _Floats,
    options: _Options,
    threads: int,
    /,
) -> None: ...
