from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

_Floats = NDArray[np.floating[Any]]
_Series = _Floats | list[_Floats]
_Result = tuple[NDArray[np.intp], float, float]

class Metric:
    __members__: ClassVar[dict[str, Metric]]

class Steps:
    __members__: ClassVar[dict[str, Steps]]

class Options:
    def __init__(
        self,
        radius: int = ...,
        max_slope: float = ...,
        metric: Metric = ...,
        steps: Steps = ...,
        penalty: float = ...,
        open_begin: bool = ...,
        open_end: bool = ...,
        path_memory: int = ...,
    ) -> None: ...

def path(a: _Floats, b: _Floats, options: Options, threads: int, /) -> _Result: ...
def distance(a: _Floats, b: _Floats, options: Options, threads: int, /) -> float: ...
def from_costs(costs: _Floats, options: Options, threads: int, /) -> _Result: ...
def matrix(
    a: _Series, b: _Series, single: bool, distances: _Floats, options: Options, threads: int, /
) -> None: ...
def nearest(
    a: _Series,
    b: _Series,
    single: bool,
    indices: NDArray[np.intp],
    distances: _Floats,
    options: Options,
    threads: int,
    /,
) -> None: ...
