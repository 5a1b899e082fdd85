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
