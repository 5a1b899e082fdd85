import numpy as np
from numpy.typing import NDArray

def soft_warp(
    cells: NDArray[np.float32],
    row_penalties: NDArray[np.float32],
    column_penalties: NDArray[np.float32],
) -> float: ...
