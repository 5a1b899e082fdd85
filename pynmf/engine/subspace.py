"""Leading singular vectors of a matrix A, by subspace iteration."""

from collections.abc import Callable

import numpy as np


def iterate(
    product: Callable[[np.ndarray], np.ndarray], span: np.ndarray, rounds: int
) -> np.ndarray:
    """Orthonormal rows that nearly span the leading left singular vectors of A.

    ``product(rows)`` gives ``rows @ A @ A.T``, or any rows with that span. `span` is the guess.
    """
    directions = np.linalg.qr(span.T)[0].T
    for _ in range(rounds):
        directions = np.linalg.qr(product(directions).T)[0].T
    return directions


def ritz_turn(gram: np.ndarray) -> np.ndarray:
    """The rotation that takes directions D to singular vectors, largest first, given DAA'D'."""
    return np.linalg.eigh(gram)[1][:, ::-1].T


def leading_svd(
    matrix: np.ndarray, rank: int, spare: int, rounds: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """U, s and V' of an array, to at most `rank`, in float64. The start is fixed.

    The products take the array's precision, and carry `spare` more directions than are kept.
    Where s is 0, so is the row of V'.
    """
    probes = np.random.default_rng(0).standard_normal((matrix.shape[1], rank + spare), np.float32)
    directions = iterate(lambda rows: rows @ matrix @ matrix.T, (matrix @ probes).T, rounds)
    projected = (directions @ matrix).astype(np.float64)
    turn = ritz_turn(projected @ projected.T)[: min(rank, matrix.shape[1])]
    axes = turn @ projected
    values = np.linalg.norm(axes, axis=1)
    axes /= np.where(values > 0, values, 1)[:, None]
    return (turn @ directions).T, values, axes
