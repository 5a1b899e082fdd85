from typing import Any

import numpy as np
from numpy.typing import NDArray

_Floats = NDArray[np.floating[Any]]
_Frames = _Floats | NDArray[np.uint8]
_Series = _Floats | list[_Floats]
_Result = tuple[NDArray[np.intp], float, float]
# radius, max_slope, metric, steps, penalty, open_begin, open_end
_Options = tuple[int | None, float | None, str, str, float, bool, bool]

def path(
    a: _Frames, b: _Frames, options: _Options, threads: int, path_memory: int, /
) -> _Result: ...
def distance(a: _Frames, b: _Frames, options: _Options, threads: int, /) -> float: ...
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
def search(
    pattern: _Floats, series: _Floats, k: int, normalize: bool, options: _Options, threads: int, /
) -> tuple[NDArray[np.intp], NDArray[np.float64]]: ...
def average(
    series: _Series,
    single: bool,
    init: _Floats | None,
    max_iter: int,
    tol: float,
    options: _Options,
    threads: int,
    /,
) -> NDArray[np.float64]: ...
def kmeans(
    series: _Series,
    single: bool,
    clusters: int,
    starts: int,
    max_iter: int,
    tol: float,
    seed: int,
    options: _Options,
    threads: int,
    /,
) -> tuple[list[NDArray[np.float64]], NDArray[np.intp], float, int, bool]: ...
