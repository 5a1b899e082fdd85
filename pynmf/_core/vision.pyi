from typing import Any

import numpy as np
from numpy.typing import NDArray

def resize(
    image: NDArray[Any], result: NDArray[Any], gain: float = 1.0, offset: float = 0.0
) -> None: ...
def stabilize(
    frames: NDArray[Any], result: NDArray[Any], threads: int = 0
) -> NDArray[np.float64]: ...
def segment(envelope: NDArray[np.float64], prominence: float) -> NDArray[np.uint8]: ...
