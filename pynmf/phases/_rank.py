"""Whether one more component has found one more movement.

With a component too many, a movement splits into its half-way and its full shape, or two movements
get a third for when they coincide. Three signs of that are weighed together.
"""

from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pynmf.phases._envelope import Floats

_WEAKEST = 0.05  # Of the strongest component's size.
_NOVELTY_WEIGHT, _ERROR_WEIGHT, _MOST_DOUBT = 0.5, 0.4, 0.38
_SLOPE = np.arange(-4, 5) * np.exp(-0.5 * (np.arange(-4, 5) / 1.8) ** 2)


class Fit(NamedTuple):
    """SFNMF of a departure. Each row of the basis holds what brightens, then what darkens."""

    coefficients: Floats
    basis: Floats
    error: float

    @property
    def live(self) -> NDArray[np.bool_]:
        sizes = self.coefficients.max(axis=0) * np.linalg.norm(self.basis, axis=1)
        return sizes > _WEAKEST * sizes.max()

    @property
    def envelopes(self) -> Floats:
        """From 0 to 1, with a column for each live component."""
        kept = self.coefficients[:, self.live]
        return kept / kept.max(axis=0)


def is_distinct(fit: Fit, before: Fit) -> bool:
    """`before` has one component less."""
    if not before.error:
        return False
    left = (fit.error / before.error) ** 2
    doubt = _entanglement(fit) - _NOVELTY_WEIGHT * _novelty(fit, before) + _ERROR_WEIGHT * left
    return doubt < _MOST_DOUBT


def _entanglement(fit: Fit) -> float:
    """The most that two components share both their place and the times at which they change."""

    def cosines(rows: Floats) -> Floats:
        rows = rows / np.linalg.norm(rows, axis=1, keepdims=True).clip(1e-300)
        return np.einsum("kf,lf->kl", rows, rows)

    places = np.add(*np.hsplit(fit.basis[fit.live], 2))
    speeds = [abs(np.convolve(np.pad(e, 4, "edge"), _SLOPE, "valid")) for e in fit.envelopes.T]
    return float(np.triu(cosines(places) * cosines(np.array(speeds)), 1).max())


def _novelty(fit: Fit, before: Fit) -> float:
    """The share of what the fit adds that is no simple curve of the envelopes before it."""
    gram = np.einsum("kf,lf->kl", fit.basis, fit.basis)

    def unexplained(terms: Floats) -> float:
        rest = fit.coefficients - terms @ np.linalg.lstsq(terms, fit.coefficients)[0]
        return float(np.einsum("tk,kl,tl", rest, gram, rest))

    levels = before.envelopes
    products = [a * b for a, b in combinations_with_replacement(levels.T, 2)]
    return unexplained(np.column_stack([levels, *products, levels**3])) / (unexplained(levels) or 1)
