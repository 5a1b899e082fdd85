"""Groups of pixels that vary together, for the factor-analysis penalty of MNMF_FA."""

import numpy as np
from numpy.typing import NDArray
from scipy import linalg
from sklearn.utils.extmath import randomized_svd

Floats = NDArray[np.float64]


def factor_loadings(X: Floats, count: int) -> Floats:
    """Sparse, nonnegative loadings of the pixels' correlations, one factor in each row."""
    centred = X - X.mean(axis=0)
    lengths = np.linalg.norm(centred, axis=0)
    centred /= np.where(lengths > 1e-12 * np.abs(X).max(), lengths, np.inf)
    _, strengths, directions = randomized_svd(centred, min(count, *X.shape), random_state=0)
    loadings = np.abs(_varimax(strengths[:, None] * directions))
    loadings[loadings < loadings.max(axis=0) / 2] = 0
    return loadings


def _varimax(loadings: Floats) -> Floats:
    """Rotate the rows so that each has a few large entries (Kaiser's criterion)."""
    rotated, best = loadings, 0.0
    for _ in range(100):
        squares = rotated * rotated
        gradient = rotated * (squares - squares.mean(axis=1, keepdims=True))
        left, values, right = linalg.svd(gradient @ loadings.T, check_finite=False)
        rotated = left @ right @ loadings
        if values.sum() <= best * (1 + 1e-4):
            break
        best = values.sum()
    return rotated
