"""The default start of a weighted fit: a short fit by the much quicker squared-loss engine."""

import math
from typing import Any

import numpy as np

from pynmf._core import nmf as core
from pynmf._core import weighted
from pynmf.engine.data import Data, Dense
from pynmf.engine.problem import Problem
from pynmf.engine.sparse import Sparse
from pynmf.engine.starts import Factors


def like(data: Any, array: Any) -> Data:
    """Another matrix in memory, to be handled as `data` is."""
    if isinstance(array, np.ndarray):
        return Dense(array, data.threads, data.budget)
    return Sparse(array, data.threads)


def with_gaps_predicted(data: Any, weights: Any, rank: int, seed: int) -> Data:
    """Dense data in which fits of growing rank have replaced entries of weight 0.

    Given only typical values there, a fit of high rank spends components on the errors of those
    values, each on a few rows. The descent stays near them, and they predict the gaps wildly.
    """
    if rank < 8 or not isinstance(data, Dense) or 0 in weights.strides or weights.all():
        return data
    X, kept = data.array, (weights > 0).view(np.uint8)
    ceiling = X.max() or 1
    for share in (0.12, 0.25, 0.4, 0.6, 0.8):
        factors = _fit(data, math.ceil(share * rank), 4, seed)
        data = like(data, weighted.filled(X, kept, *factors, ceiling, data.threads))
    return data


def plain_start(data: Any, rank: int, beta: float, seed: int) -> Factors:
    """Factors of data that is rescaled so that the squared loss resembles the beta loss.

    That loss weighs an entry by about ``x^(beta - 2)``, and the product of a row's and a column's
    sum stands in for x. Word counts and spectra have heavy tails besides, which a power shortens.
    They also have many local minima, so spare components are fitted and then merged.
    """
    if beta >= 2:
        return _fit(data, rank, 30, seed)
    X = data.array.astype(data.dtype)
    values = X if isinstance(X, np.ndarray) else X.data
    values *= data.scale
    sums = X.sum(1)[:, None], X.sum(0)[None]
    flat, total = values.ravel("K"), float(sums[0].sum()) or 1.0
    heavy = float(np.einsum("i,i", flat, flat)) * X.shape[0] * X.shape[1] > 5 * total**2
    # The exponents of the sums and of the entries, from trials on counts, spectra and faces.
    if data.density < 0.5:
        evening, power = 0.5, 0.5
    elif heavy:
        evening, power = (0.25, 0.7) if beta > 0.6 else (0.5, 0.25)
    else:
        evening, power = 0.5, 1
    rows, columns = ((s * (s.size / total) + 1e-3) ** (evening * min(1, 2 - beta)) for s in sums)
    if values is X:
        values *= 1 / rows
        values *= 1 / columns
    else:
        row, column = X.tocoo(copy=False).coords
        values *= (1 / rows)[row, 0]
        values *= (1 / columns)[0, column]
    values **= power
    even = like(data, X)
    if heavy and rank > 1:
        W, H = _fit(even, rank + min(rank // 2, 16), 10, seed)
        W, H = _fit(even, rank, 15, _merged(W.T, H, rank, data.threads))
    else:
        W, H = _fit(even, rank, 30, seed)
    return W ** (1 / power) * rows / data.scale, H ** (1 / power) * columns


def _fit(data: Data, rank: int, iterations: int, start: int | Factors) -> Factors:
    solver = Problem(data, core.Options(rank, tol=1e-3)).solver()
    if isinstance(start, tuple):
        solver.start_from(*start, data.threads)
    else:
        solver.start(start, data.threads)
    solver.advance(iterations, data.threads)
    return solver.coefficients(), solver.basis()


def _merged(left: np.ndarray, right: np.ndarray, rank: int, threads: int) -> Factors:
    """Replace the pair of components whose sum is nearest rank 1 by that, until `rank` are left."""
    while len(right) > rank:
        a, b = (core.gram_of_rows(factor, threads) for factor in (left, right))
        # The squared singular values of a pair's sum have this trace and this product.
        own = a.diagonal() * b.diagonal()
        trace = own[:, None] + own + 2 * a * b
        minors = [np.outer(gram.diagonal(), gram.diagonal()) - gram**2 for gram in (a, b)]
        lost = trace - np.sqrt(np.maximum(trace**2 - 4 * minors[0] * minors[1], 0))
        np.fill_diagonal(lost, np.inf)
        i, j = np.unravel_index(lost.argmin(), lost.shape)
        pair = np.ix_([i, j], [i, j])
        values, vectors = np.linalg.eig(a[pair] @ b[pair])
        blend = np.abs(vectors[:, values.real.argmax()])
        blend /= np.sqrt(blend @ b[pair] @ blend) or 1
        for factor, (first, second) in ((left, b[pair] @ blend), (right, blend)):
            factor[i] = first * factor[i] + second * factor[j]
            factor[j] = factor[-1]
        left, right = left[:-1], right[:-1]
    return left.T, right
