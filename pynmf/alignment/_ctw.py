"""Canonical time warping."""

import warnings
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import cholesky, solve_triangular, svd
from sklearn.base import BaseEstimator
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_array, check_is_fitted

from pynmf.alignment._paths import Path, first_path
from pynmf.alignment._pca import (
    Doubles,
    Reduction,
    as_rows,
    check_sizes,
    component_count,
    minus,
    principal_components,
)
from pynmf.engine import checks
from pynmf.engine.labels import keep_columns
from pynmf.warping import dtw

# Weak components correlate along any path, and then hold the path where it is.
WIDE_SHARE = 0.6


class _Canonical(NamedTuple):
    """Canonical correlation analysis along one path."""

    path: Path
    correlations: Doubles
    means: list[Doubles]
    turns: list[Doubles]


class CTW(BaseEstimator):
    """Canonical time warping: alternate canonical correlation analysis with DTW.

    The two sequences may differ in length and in their features. The alternation can cycle, so it
    stops at the first path that it has met before, and keeps the best-correlated path of all.

    Parameters
    ----------
    n_components : int, optional
        How many canonical directions to warp on. By default, all that `pca` leaves.
    pca : "auto", int, float or None
        First reduce each sequence to this many principal components, or to those that hold this
        share of its variance, and never fewer than `n_components`. None keeps all. With as many
        columns as frames, every path then correlates perfectly: "auto" keeps 60% of the
        variance in that case, and otherwise all.
    init : "straight" or array of shape (steps, 2)
        The first path.
    max_iter : int
        The most DTW steps.
    n_threads : int, optional
        The most threads for DTW; all cores by default.

    Attributes
    ----------
    path_ : ndarray of shape (steps, 2)
        The matched frames.
    cost_ : float
        The sum of squared differences of ``transform(X1, X2)`` along `path_`.
    correlations_ : ndarray of shape (n_components,)
        The canonical correlations along `path_`, largest first.
    components_, means_ : pairs of ndarrays
        Sequence n is projected as ``(Xn - means_[n]) @ components_[n].T``.
    n_iter_ : int
    converged_ : bool

    Examples
    --------
    >>> time = np.linspace(0, 1, 60)
    >>> first, second = (np.column_stack([t, np.sin(5 * t)]) for t in (time, time**1.5))
    >>> model = CTW().fit(first, second @ [[1, 2, 0], [3, -1, 1]])
    >>> i, j = model.path_.T
    >>> bool(abs(time[i] - time[j] ** 1.5).mean() < 0.03)
    True
    """

    def __init__(
        self,
        n_components: int | None = None,
        *,
        pca: Reduction = "auto",
        init: str | ArrayLike = "straight",
        max_iter: int = 100,
        n_threads: int | None = None,
    ) -> None:
        self.n_components = n_components
        self.pca = pca
        self.init = init
        self.max_iter = max_iter
        self.n_threads = n_threads

    def fit(self, X1: ArrayLike, X2: ArrayLike) -> Self:
        """Align two sequences of rows or images."""
        check_sizes(self.n_components, self.pca)
        checks.whole("max_iter", self.max_iter, 1)
        rows = _checked(X1, X2, least=2)
        path = first_path(self.init, (len(rows[0]), len(rows[1])))
        means, axes, scores = zip(
            *(principal_components(X, self.pca, self.n_components, WIDE_SHARE) for X in rows),
            strict=True,
        )
        count = min(component_count(self.n_components, len(axes[n]), f"X{n + 1}") for n in (0, 1))

        best = current = _canonical(scores, path, count)
        seen, self.n_iter_, self.converged_ = {path.tobytes()}, 0, False
        while self.n_iter_ < self.max_iter and not self.converged_:
            a, b = ((scores[n] - current.means[n]) @ current.turns[n] for n in (0, 1))
            current = _canonical(scores, dtw(a, b, n_threads=self.n_threads).path, count)
            best = max(best, current, key=lambda fit: fit.correlations.sum())
            self.n_iter_ += 1
            self.converged_ = current.path.tobytes() in seen
            seen.add(current.path.tobytes())
        if not self.converged_:
            message = f"CTW's path was still changing after max_iter={self.max_iter} steps"
            warnings.warn(message, ConvergenceWarning, stacklevel=2)

        keep_columns(self, [X1, X2], reset=True)
        self.path_, self.correlations_ = best.path, best.correlations
        self.components_ = tuple(best.turns[n].T @ axes[n] for n in (0, 1))
        visits = (np.bincount(frames) / len(frames) for frames in best.path.T)
        self.means_ = tuple(
            mean + share @ minus(X, mean)
            for mean, share, X in zip(means, visits, rows, strict=True)
        )
        self.cost_ = float(2 * len(best.path) * (1 - best.correlations).sum())
        return self

    def transform(self, X1: ArrayLike, X2: ArrayLike) -> tuple[Doubles, Doubles]:
        """Project both sequences onto the canonical directions, each on its own clock."""
        check_is_fitted(self)
        keep_columns(self, [X1, X2], reset=False)
        rows = _checked(X1, X2, least=1)
        for n, (X, mean) in enumerate(zip(rows, self.means_, strict=True), 1):
            if X.shape[1] != len(mean):
                raise ValueError(f"X{n} has {X.shape[1]} features, but was fitted with {len(mean)}")
        a, b = (minus(rows[n], self.means_[n]) @ self.components_[n].T for n in (0, 1))
        return a, b

    def fit_transform(self, X1: ArrayLike, X2: ArrayLike) -> tuple[Doubles, Doubles]:
        """`fit`, then `transform`."""
        return self.fit(X1, X2).transform(X1, X2)


def _checked(X1: ArrayLike, X2: ArrayLike, least: int) -> list[Doubles]:
    return [
        check_array(as_rows(X, name), ensure_min_samples=least, input_name=name)
        for name, X in (("X1", X1), ("X2", X2))
    ]


def _canonical(scores: tuple[Doubles, ...], path: Path, count: int) -> _Canonical:
    """A path visits every frame, so the covariances along it stay well conditioned."""
    means, roots, whitened = [], [], []
    for side, frames in zip(scores, path.T, strict=True):
        means.append(side[frames].mean(axis=0))
        centred = side[frames] - means[-1]
        roots.append(cholesky(centred.T @ centred / len(path)))
        whitened.append(solve_triangular(roots[-1], centred.T, trans="T"))
    left, correlations, right = svd(whitened[0] @ whitened[1].T / len(path), full_matrices=False)
    turns = [
        solve_triangular(roots[0], left[:, :count]),
        solve_triangular(roots[1], right[:count].T),
    ]
    return _Canonical(path, np.minimum(correlations[:count], 1), means, turns)
