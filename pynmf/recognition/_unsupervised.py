"""`SpatialNMF` and `SemiNMF`."""

from typing import Any, Self

import numpy as np

from pynmf._core.nmf import Dataset
from pynmf.engine import checks
from pynmf.engine.loop import Callback
from pynmf.factorization._base import TOL
from pynmf.factorization._record import all_or_nothing
from pynmf.recognition._base import MAX_WEIGHT, WholeImageFactorization, best_codes


class _Transformer(WholeImageFactorization):
    def _terms(self, data: Dataset) -> dict[str, Any]:
        return {}

    def fit(self, X: Any, y: Any = None) -> Self:  # type: ignore[override]
        """Learn the basis from X, of shape (n, features) or (n, height, width)."""
        self.fit_transform(X)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> np.ndarray:
        """Learn the basis, and return the codes of X."""
        with all_or_nothing(self):
            data = self._checked(X, reset=True)
            return self._factorize(data, self.n_components, self.tol, **self._terms(data))

    def transform(self, X: Any) -> np.ndarray:
        """The nonnegative codes that best rebuild each row of X."""
        return best_codes(self._checked(X), self.components_)


class SpatialNMF(_Transformer):
    """NMF whose basis images are compact parts.

    A basis image pays for each pair of its pixels, by their product times the city-block distance
    between them. The max-margin paper credits this pixel dispersion penalty to Zheng et al. (2012),
    and leaves the distance undefined: city-block is pynmf's choice.

    Parameters
    ----------
    n_components : int, default 10
    spatial : float, default 1
        The penalty's weight, which has no units. 0 gives plain NMF.
    image_shape : (height, width), optional
        For flat rows. Without it they are signals along a line, such as spectra.
    {fitting}

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> model = SpatialNMF(12).fit(load_digits().images)
    >>> model.components_.shape, bool((model.components_ == 0).mean() > 0.7)
    ((12, 64), True)
    """

    def __init__(
        self,
        n_components: int = 10,
        *,
        spatial: float = 1.0,
        image_shape: tuple[int, int] | None = None,
        solver: str = "cd",
        init: str | None = None,
        max_iter: int = 500,
        tol: float = TOL,
        n_init: int = 1,
        random_state: Any = None,
        callback: Callback | None = None,
        verbose: bool | int = False,
        n_threads: int | None = None,
    ):
        self.n_components = n_components
        self.spatial = spatial
        self.image_shape = image_shape
        self.solver = solver
        self.init = init
        self.max_iter = max_iter
        self.tol = tol
        self.n_init = n_init
        self.random_state = random_state
        self.callback = callback
        self.verbose = verbose
        self.n_threads = n_threads

    def _terms(self, data: Dataset) -> dict[str, Any]:
        spatial = checks.number("spatial", self.spatial, 0, MAX_WEIGHT)
        return {"spatial": spatial, "image_width": (self.image_shape_ or data.shape)[1]}


class SemiNMF(_Transformer):
    """Semi-NMF: nonnegative codes, with a basis and data of either sign.

    The default start shifts the leading singular vectors until they are nonnegative, which for
    most nonnegative data is already the best fit. Its codes are dense; those from
    ``init="random"`` have more zeros, at a slightly larger error.

    Parameters
    ----------
    n_components : int, default 10
    {fitting}

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(40, 8))
    >>> model = SemiNMF(3)
    >>> bool(model.fit_transform(X).min() >= 0), bool(model.components_.min() < 0)
    (True, True)
    """

    def __init__(
        self,
        n_components: int = 10,
        *,
        solver: str = "cd",
        init: str | None = None,
        max_iter: int = 500,
        tol: float = TOL,
        n_init: int = 1,
        random_state: Any = None,
        callback: Callback | None = None,
        verbose: bool | int = False,
        n_threads: int | None = None,
    ):
        self.n_components = n_components
        self.solver = solver
        self.init = init
        self.max_iter = max_iter
        self.tol = tol
        self.n_init = n_init
        self.random_state = random_state
        self.callback = callback
        self.verbose = verbose
        self.n_threads = n_threads

    def _signed(self) -> bool:
        return True
