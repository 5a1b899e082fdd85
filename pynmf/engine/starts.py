"""Starting factors. The default start is in the core; these are scikit-learn's."""

import numpy as np

from pynmf._core import nmf as core
from pynmf.engine import subspace
from pynmf.engine.data import Data
from pynmf.engine.problem import Problem

Factors = tuple[np.ndarray, np.ndarray]


def mean_entry(data: Data) -> float:
    """The mean of X."""
    columns = data.shape[1]
    return float(data.project(np.ones((1, columns))).mean()) / columns / data.scale


def random_start(data: Data, rank: int, rng: np.random.RandomState) -> Factors:
    """Half-normal factors whose product is on the scale of the data."""
    size = np.sqrt(mean_entry(data) / rank)
    basis = size * np.abs(rng.standard_normal((rank, data.shape[1])))
    return size * np.abs(rng.standard_normal((data.shape[0], rank))), basis


def leading_singular_pairs(data: Data, rank: int, rng: np.random.RandomState) -> Factors:
    """U and diag(s) V', as rows, of scale * X. Subspace iteration, on the engine's own pass."""
    transpose = data.shape[0] > data.shape[1]
    source, short = data.source(transpose), min(data.shape)

    def product(directions: np.ndarray) -> np.ndarray:
        # Turning to the Ritz vectors keeps the small ones from drowning in the large.
        sums = source.assign(directions, data.threads)
        return subspace.ritz_turn(sums["gram"]) @ sums["cross"]

    directions = subspace.iterate(product, rng.standard_normal((min(rank + 10, short), short)), 5)
    gram = source.assign(directions, data.threads)["gram"]
    directions = subspace.ritz_turn(gram)[:rank] @ directions
    source.assign(directions, data.threads)
    source.accept()
    return (source.read_basis(), directions) if transpose else (directions, source.read_basis())


def svd_start(data: Data, rank: int, variant: str, rng: np.random.RandomState) -> Factors:
    """NNDSVD (Boutsidis and Gallopoulos 2008): the larger positive part of singular pairs."""
    if rank > min(data.shape):
        raise ValueError(
            f"init = '{variant}' can only be used when n_components <= min(n_samples, n_features); "
            f"got {rank} for X of shape {data.shape}"
        )
    left, right = leading_singular_pairs(data, rank, rng)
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


def with_fixed(problem: Problem, basis: np.ndarray, fixed: np.ndarray) -> Factors:
    """A start whose first components are `fixed`. Each replaces the one of `basis` most like it."""
    threads = problem.data.threads
    likeness = core.Directions(fixed, threads).unit @ core.Directions(basis, threads).unit.T
    kept = list(range(len(basis)))
    for row in likeness:
        kept.pop(int(row[kept].argmax()))
    basis = np.vstack([fixed, basis[kept]])
    coefficients = problem.encode(basis).astype(np.float64)
    # A little of every component, so that none starts unused.
    sums = basis.sum(1)
    share = 0.05 * (coefficients @ sums) / len(basis)
    return coefficients + share[:, None] / np.where(sums > 0, sums, np.inf), basis
