"""Choosing the rank and the smoothness by how well a fit predicts entries that it has not seen."""

import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import clone
from sklearn.utils import check_random_state

from pynmf._runtime import thread_count
from pynmf.engine import checks, missing
from pynmf.engine.datasets import dataset
from pynmf.engine.parameters import beta_of
from pynmf.factorization._arguments import as_entries
from pynmf.factorization.graph import GNMF
from pynmf.factorization.nmf import NMF
from pynmf.factorization.slow import SFNMF

# Below this share of a constant's, losses differ by how far the fits have converged.
NEGLIGIBLE = 1e-4


@dataclass(frozen=True)
class Selection:
    """The losses at each value of a parameter. `pynmf.plots.selection.plot_selection` draws them.

    Attributes
    ----------
    parameter : str
        "n_components" or "smoothness".
    best : int or float
        The smallest value whose held-out loss is within a standard error of the lowest, or
        is below 1e-4.
    values : ndarray of shape (n_values,)
        In increasing order.
    held_out, training : ndarray of shape (n_values, n_repeats)
        The loss on those entries, as a share of the loss of the best constant.
    """

    parameter: str
    best: Any
    values: np.ndarray
    held_out: np.ndarray
    training: np.ndarray


def select_rank(
    X: Any,
    ranks: Iterable[int] | None = None,
    estimator: NMF | SFNMF | GNMF | None = None,
    *,
    holdout: float = 0.1,
    n_repeats: int = 3,
    random_state: Any = 0,
    **fit_params: Any,
) -> Selection:
    """Choose `n_components`: hide random entries, fit the rest, and score the predictions.

    Parameters
    ----------
    X : array or sparse matrix, as for the estimator
    ranks : iterable of int, optional
        By default 1 to 15, or as many as the shape allows.
    estimator : NMF, SFNMF or GNMF, default NMF()
        Supplies the loss and all other settings. It is not changed.
    holdout : float, default 0.1
        The share of the entries to hide, zeros included. A sparse matrix hides no more entries
        than it stores, or than a million if that is more.
    n_repeats : int, default 3
        How many sets of entries to hide in turn. Every rank meets the same sets.
    random_state : int, RandomState or None, default 0
    **fit_params
        For the estimator's `fit`: `mask`, `weights`, `lengths`, `times` or `graph`.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> X = rng.random((60, 3)) @ rng.random((3, 80)) + 0.05 * rng.random((60, 80))
    >>> select_rank(X, range(1, 7)).best
    3
    """
    search = _Search(NMF() if estimator is None else estimator, X, fit_params)
    most = min(search.matrix.shape)
    ranks = range(1, min(15, most) + 1) if ranks is None else ranks
    values = [
        checks.whole("each rank", rank, 1, checks.MAX_RANK) for rank in _listed("ranks", ranks)
    ]
    selection = search.run("n_components", values, holdout, n_repeats, random_state)
    if min(values) < selection.best == max(values) < most:
        message = f"the best rank is the largest one tried, {selection.best}; try larger ranks"
        warnings.warn(message, stacklevel=2)
    return selection


def select_smoothness(
    X: Any,
    values: Iterable[float] = (0, 0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30, 100),
    estimator: SFNMF | GNMF | None = None,
    *,
    holdout: float = 0.1,
    n_repeats: int = 3,
    random_state: Any = 0,
    **fit_params: Any,
) -> Selection:
    """Choose `smoothness` as `select_rank` chooses the rank. The default estimator is `SFNMF()`.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> slow = 2 + np.sin(np.arange(200)[:, None] / 20) + rng.random((200, 12))
    >>> select_smoothness(slow, [0, 3, 3000], SFNMF(1)).best
    3.0
    """
    if isinstance(estimator, NMF):
        raise ValueError("NMF has no smoothness; pass an SFNMF or a GNMF")
    search = _Search(SFNMF() if estimator is None else estimator, X, fit_params)
    weights = [checks.number("each smoothness", value) for value in _listed("values", values)]
    return search.run("smoothness", weights, holdout, n_repeats, random_state)


def _listed(name: str, values: Any) -> list[Any]:
    if not (listed := list(values) if np.iterable(values) else []):
        raise ValueError(f"{name} must list at least one value to try; got {values!r}")
    return listed


class _Search:
    """An estimator with its data, and the entries of it that the caller has left out."""

    def __init__(self, estimator: Any, X: Any, fit_params: dict[str, Any]):
        if not isinstance(estimator, NMF | SFNMF | GNMF):
            raise ValueError(f"estimator must be an NMF, SFNMF or GNMF; got {estimator!r}")
        self.estimator, self.structure = estimator, fit_params
        self.matrix = as_entries(clone(estimator), X, True, fit_params)
        if not (isinstance(self.matrix, np.ndarray) or sparse.issparse(self.matrix)):
            raise ValueError(missing.NOT_IN_MEMORY)
        self.masks, self.weights = fit_params.pop("masks", []), fit_params.pop("weights", None)

    def run(
        self, parameter: str, values: list[Any], holdout: float, n_repeats: int, random_state: Any
    ) -> Selection:
        values = sorted(set(values))
        holdout = checks.number("holdout", holdout, 1e-6, 0.99)
        losses = np.empty((2, len(values), checks.whole("n_repeats", n_repeats, 1)))
        rng = np.random.default_rng(check_random_state(random_state).randint(2**31))
        for repeat in range(n_repeats):
            hidden = self._draw(holdout, rng)
            masks = [*self.masks, hidden]
            counted = hidden if self.weights is None else self.weights * hidden
            scorers = self._scorer(self.masks, counted), self._scorer(masks, self.weights)
            for index, value in enumerate(values):
                model = clone(self.estimator).set_params(**{parameter: value})
                W = model.fit_transform(
                    self.matrix, mask=missing.Masks(masks), weights=self.weights, **self.structure
                )
                losses[:, index, repeat] = [score(W, model.components_) for score in scorers]
        return Selection(parameter, values[_simplest(losses[0])], np.array(values), *losses)

    def _draw(self, share: float, rng: np.random.Generator) -> Any:
        """A mask of entries to hide. It is sparse for sparse data."""
        shape, weights = self.matrix.shape, self.weights
        if sparse.issparse(weights):
            pool = weights.tocoo().coords
            chosen = rng.choice(weights.nnz, int(np.ceil(share * weights.nnz)), replace=False)
            at = pool[0][chosen], pool[1][chosen]
        else:
            count = int(np.ceil(share * shape[0] * shape[1]))
            if sparse.issparse(self.matrix):
                count = min(count, max(self.matrix.nnz, 10**6))
            at = np.divmod(rng.choice(shape[0] * shape[1], count, replace=False), shape[1])
        hidden = sparse.csr_array((np.ones(len(at[0]), bool), at), shape)
        return hidden if sparse.issparse(self.matrix) else hidden.toarray()

    def _scorer(self, masks: list[Any], weights: Any) -> Any:
        """A function of W and H: their loss on these entries, as a share of a constant's."""
        model, shape = self.estimator, self.matrix.shape
        if weights is not None:
            weights = missing.as_weights(weights, shape, None)
        omit, threads = model.nan_policy == "omit", thread_count(model.n_threads)
        left, right = np.ones((shape[0], 1)), np.ones((1, shape[1]))
        data = dataset(self.matrix, threads, None, 2, masks, weights, omit)
        total, count = (part.sum() for part in data.basis_gradient(left / data.scale, right))
        if count == 0:
            raise ValueError("X has too few entries to hold some out and fit the rest")
        level, beta = total / count / data.scale, beta_of(model.beta_loss)
        if beta != 2:
            data = dataset(self.matrix, threads, None, beta, masks, weights, omit)
        constant = data.error(level * left, right) or 1.0
        # One count that is predicted to be exactly zero would outweigh all the others.
        floor = 1e-3 * level if 0 < beta <= 1 else 0

        def score(W: np.ndarray, H: np.ndarray) -> float:
            error = data.error(np.hstack([W, floor * left]), np.vstack([H, right]))
            return (error / constant) ** 2

        return score


def _simplest(losses: np.ndarray) -> int:
    """The first row that is as good as the best. Differences are paired, repeat by repeat."""
    excess, repeats = losses - losses[losses.mean(1).argmin()], losses.shape[1]
    # The allowance is capped, so that a value does not pass by being erratic.
    spread = excess.std(1, ddof=1) / repeats**0.5 if repeats > 1 else 0
    allowance = np.minimum(spread, 0.02 * losses.mean(1).min())
    return int(np.argmax((excess.mean(1) <= allowance) | (losses.mean(1) < NEGLIGIBLE)))
