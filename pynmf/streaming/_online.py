"""One step of online NMF: code a batch, add it to the running sums, and move the basis.

The sums are a dictionary of plain values, because a model keeps and saves them; each batch first
multiplies them by `keep`. A step returns new ones and changes nothing, so that one that fails or
is interrupted loses nothing. Its cost is the batch's objective before the step, for X times
`cost_scale`; without that scale it is not worked out.
"""

import math
from typing import Any, NamedTuple, Self

import numpy as np

from pynmf._core import nmf as core
from pynmf._core import streaming
from pynmf.engine.fitting import encode

SWEEPS, CODING_ITERATIONS = 2, 4
# The old basis weighs as much as this many rows. Without it, a component that a small batch
# barely uses would leap to explain all that is left of that batch.
ANCHOR = 0.3

Sums = dict[str, Any]


class Shrinkage(NamedTuple):
    """The weights on W, for each column of X, and on H, for each row."""

    l1_W: float
    l2_W: float
    l1_H: float
    l2_H: float

    @classmethod
    def of(cls, alpha_W: float, alpha_H: Any, ratio: float) -> Self:
        alpha_H = alpha_W if alpha_H == "same" else alpha_H
        return cls(alpha_W * ratio, alpha_W * (1 - ratio), alpha_H * ratio, alpha_H * (1 - ratio))

    def cost(self, coefficients: np.ndarray, basis: np.ndarray) -> float:
        def on(factor: np.ndarray, l1: float, l2: float) -> float:
            return float((factor * (2 * l1 + l2 * factor.astype(float))).sum()) if l1 or l2 else 0

        on_W, on_H = on(coefficients, self.l1_W, self.l2_W), on(basis, self.l1_H, self.l2_H)
        return basis.shape[1] * on_W + len(coefficients) * on_H


class Update(NamedTuple):
    basis: np.ndarray
    sums: Sums
    change: float  # |H - H_old| / |H|
    cost: float


def unused(sums: Sums) -> np.ndarray:
    """The components that no remembered row has a use for."""
    uses = sums["gram"].diagonal() if "gram" in sums else sums["uses"] ** 2
    return (uses <= 1e-12 * uses.max()).nonzero()[0]


def squared_step(
    data: core.Dataset,
    options: core.Options,
    basis: np.ndarray,
    sums: Sums | None,
    keep: float,
    shrinkage: Shrinkage,
    cost_scale: float | None,
) -> Update:
    """Sweeps over the basis, as in Mairal, Bach, Ponce and Sapiro (2010).

    The sums are ``gram = W'W`` and ``cross = W'X``, for X times ``scale``, and the count of
    ``rows``. The rows of ``cross`` are still to be multiplied by ``lengths``, those that the
    components had before they were last brought to unit length.
    """
    rank, threads = len(basis), data.threads
    if sums is None:
        sums = {"gram": np.zeros((rank, rank)), "cross": np.zeros(basis.shape), "rows": 0.0}
        sums |= {"lengths": np.ones(rank), "scale": data.scale}
    basis = basis.astype(np.float64, copy=False)
    coefficients = encode(data, basis, options)
    scale = min(sums["scale"], data.scale)  # That of the brightest batch.
    kept = keep * (scale / sums["scale"]) ** 2
    rows = keep * sums["rows"] + data.shape[0]

    left = np.multiply(coefficients.T, scale, dtype=np.float64)
    own = core.gram_of_rows(left, threads)
    gram = kept * sums["gram"] + own
    cross = data.combine(left if scale == data.scale else left * (scale / data.scale))
    updated, (squares, overlaps, fits) = streaming.absorb(
        cross,
        basis,
        gram + ridge * np.eye(rank) if (ridge := shrinkage.l2_H * rows * scale * scale) else gram,
        sums["cross"],
        kept * sums["lengths"],
        offset=shrinkage.l1_H * rows * scale * scale,
        anchor=ANCHOR * gram.trace() / rows,
        sweeps=SWEEPS,
        threads=threads,
    )
    if any(shrinkage):
        lengths = inverse = 1.0 * (squares > 0)
    else:
        lengths = np.sqrt(squares)
        inverse = 1 / np.where(squares > 0, lengths, 1)
        updated *= inverse[:, None]
    size, old_size = squares @ inverse**2, np.einsum("kj,kj", basis, basis)
    change = math.sqrt(max(size - 2 * overlaps @ inverse + old_size, 0) / (size or 1))

    cost = np.nan
    if cost_scale is not None:
        explained = 2 * fits.sum() - (own * core.gram_of_rows(basis, threads)).sum()
        energy = data.squared_norm() * (cost_scale / data.scale) ** 2
        cost = max(0, energy - explained * (cost_scale / scale) ** 2)
        cost += shrinkage.cost(coefficients, basis) * cost_scale * cost_scale
    sums = {"gram": gram * (lengths[:, None] * lengths), "cross": cross, "rows": rows}
    return Update(updated, sums | {"lengths": lengths, "scale": scale}, change, cost)


def beta_step(
    data: core.Dataset,
    options: core.Options,
    basis: np.ndarray,
    sums: Sums | None,
    keep: float,
    shrinkage: Shrinkage,
    cost_scale: float | None,
    exact: bool,
) -> Update:
    """A multiplicative update, as in Lefevre, Bach and Fevotte (2011).

    The basis is ``(numerator / denominator) ** gamma``, and ``uses`` sums the coefficients.
    """
    beta = data.beta
    gamma = 1 / (2 - beta) if beta < 1 else 1 / max(1, beta - 1)
    # A zero could never grow again, so it is lifted: to a sliver of its column's largest entry.
    tops = basis.max(0)
    lifted = np.maximum(basis, np.where(tops > 0, 1e-6 * tops, 1e-9 * tops.max()), dtype=float)
    lifted[~basis.any(1)] = 0
    exact = exact or len(basis) == 1  # That has a closed form.
    coefficients = (
        encode(data, lifted, options)
        if exact
        else _rough_code(data, options.penalty, lifted, shrinkage)
    )
    numerator, denominator = data.basis_gradient(coefficients, lifted)
    numerator *= lifted if gamma == 1 else lifted ** (1 / gamma)
    if any(shrinkage):
        denominator += len(coefficients) * (shrinkage.l1_H + shrinkage.l2_H * lifted)
    uses = coefficients.sum(0, dtype=float)
    if sums is not None:
        numerator += keep * sums["numerator"]
        denominator += keep * sums["denominator"]
        uses += keep * sums["uses"]
    updated = (
        np.divide(numerator, denominator, out=lifted ** (1 / gamma), where=denominator > 0) ** gamma
    )
    if not any(shrinkage):
        lengths = np.sqrt(np.einsum("kj,kj->k", updated, updated))
        updated /= np.where(lengths > 0, lengths, 1)[:, None]
        numerator *= (np.where(lengths > 0, lengths, 1) ** (1 - 1 / gamma))[:, None]
        denominator *= lengths[:, None]
        uses *= lengths
    moved = updated - basis
    change = np.sqrt(np.einsum("kj,kj", moved, moved) / (np.einsum("kj,kj", updated, updated) or 1))

    cost = np.nan
    if cost_scale is not None:
        unit = cost_scale ** (beta / 2)
        cost = (data.error(coefficients, lifted) * unit) ** 2
        cost += shrinkage.cost(coefficients, basis) * unit * unit
    sums = {"numerator": numerator, "denominator": denominator, "uses": uses}
    return Update(updated, sums, change, cost)


def _rough_code(
    data: core.Dataset, penalty: core.Penalty, basis: np.ndarray, shrinkage: Shrinkage
) -> np.ndarray:
    """A few iterations from the coefficients under the squared loss, at about half the cost."""
    rank, threads = len(basis), data.threads
    # Any tol above 0 ends the iterations when only rounding is left.
    solver = data.solver(core.Options(rank, penalty, tol=1e-12, fixed=rank))
    guess = encode(data.as_plain(), basis, core.Options(rank))
    # A little of every component keeps WH away from zero, where the loss is infinite.
    lift = 0.01 * guess.mean(0, dtype=float) + 1e-9 * guess.max()
    solver.start_from(guess + lift, basis, threads)
    solver.advance(CODING_ITERATIONS, threads)
    if any(shrinkage):
        return solver.coefficients()
    lengths = np.linalg.norm(basis, axis=1)  # The solver's components have unit length.
    return solver.coefficients() / np.where(lengths > 0, lengths, 1)
