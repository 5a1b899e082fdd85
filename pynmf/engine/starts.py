"""Starting factors. The default start is in the core; these are scikit-learn's."""

import numpy as np

from pynmf._core.nmf import Dataset, Options

Factors = tuple[np.ndarray, np.ndarray]


def mean_entry(data: Dataset) -> float:
    """The mean of X."""
    columns = data.shape[1]
    return float(data.project(np.ones((1, columns))).mean()) / columns / data.scale


def named_start(data: Dataset, rank: int, name: str, rng: np.random.RandomState) -> Factors:
    """The random start has half-normal factors, whose product is on the scale of the data."""
    if name != "random":
        return svd_start(data, rank, name, rng)
    size = np.sqrt(mean_entry(data) / rank)
    basis = size * np.abs(rng.standard_normal((rank, data.shape[1])))
    return size * np.abs(rng.standard_normal((data.shape[0], rank))), basis


def svd_start(data: Dataset, rank: int, variant: str, rng: np.random.RandomState) -> Factors:
    """NNDSVD (Boutsidis and Gallopoulos 2008): the larger positive part of singular pairs."""
    if rank > min(data.shape):
        raise ValueError(
            f"init = '{variant}' can only be used when n_components <= min(n_samples, n_features); "
            f"got {rank} for X of shape {data.shape}"
        )
    left, right = data.singular_pairs(rank, rng.randint(2**31))
    for u, v in zip(left, right, strict=True):
        parts = [(np.maximum(sign * u, 0), np.maximum(sign * v, 0)) for sign in (1, -1)]
        u[:], v[:] = max(parts, key=lambda part: np.linalg.norm(part[0]) * np.linalg.norm(part[1]))
        sizes = np.linalg.norm(u), np.linalg.norm(v)
        shared = np.sqrt(sizes[0] * sizes[1])
        for vector, size in zip((u, v), sizes, strict=True):
            vector *= shared / size if shared > 1e-100 else 0
    for factor in (left, right):
        factor /= np.sqrt(data.scale)
    if variant != "nndsvd":
        # Zeros become the mean of X, as in scikit-learn, but no larger than its root: a factor
        # has the units of that root, and would otherwise swamp bright data.
        mean = mean_entry(data)
        for factor in (left, right):
            zeros = factor == 0
            spread = np.abs(rng.standard_normal(zeros.sum())) / 100 if variant == "nndsvdar" else 1
            factor[zeros] = min(mean, np.sqrt(mean)) * spread
    return left.T, right


def with_fixed(data: Dataset, options: Options, basis: np.ndarray, fixed: np.ndarray) -> Factors:
    """A start whose first components are `fixed`. Each replaces the one of `basis` most like it."""
    likeness = _directions(fixed) @ _directions(basis).T
    kept = list(range(len(basis)))
    for row in likeness:
        kept.pop(int(row[kept].argmax()))
    basis = np.vstack([fixed, basis[kept]])
    coefficients = data.encode(basis, options)
    # A little of every component, so that none starts unused.
    sums = basis.sum(1)
    share = 0.05 * (coefficients @ sums) / len(basis)
    return coefficients + share[:, None] / np.where(sums > 0, sums, np.inf), basis


def _directions(rows: np.ndarray) -> np.ndarray:
    rows = rows / rows.max(axis=1, keepdims=True).clip(1e-300)
    return rows / np.linalg.norm(rows, axis=1, keepdims=True).clip(1)
