"""`MaxMarginNMF`."""

import warnings
from typing import Any, Self

import numpy as np
from scipy import linalg
from sklearn.base import ClassifierMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_array

from pynmf._core import margin as core
from pynmf._core.nmf import Dataset, Precision
from pynmf._input import unmasked
from pynmf.engine import checks
from pynmf.engine.labels import Axis, matched
from pynmf.engine.loop import Callback
from pynmf.engine.neighbors import connect_neighbors
from pynmf.factorization._record import all_or_nothing
from pynmf.recognition import _methods
from pynmf.recognition._base import WholeImageFactorization, best_codes
from pynmf.recognition._labels import number_classes
from pynmf.recognition._loadings import factor_loadings
from pynmf.recognition._repair import fit_appearance
from pynmf.recognition._whitening import Whitening

_BATCH = 2**21  # Pixels that are repaired and projected at a time.


class MaxMarginNMF(ClassifierMixin, WholeImageFactorization):
    """A classifier whose basis images are learnt together with its margin.

    Parameters left at None take the value that `method` gives them; ``settings_`` shows them.

    Parameters
    ----------
    n_components : int, optional
        By default 30 or the number of classes, whichever is more, but no more than 256, or than X
        has rows or columns.
    method : {"whitened", "mnmf", "mnmf_fa", "mnmf_sgr"}, default "whitened"
        "mnmf" has the margin alone, and a basis and data of either sign. "mnmf_fa" adds a penalty
        from factor analysis of the pixels. "mnmf_sgr" adds the dispersion and graph penalties.
        "whitened" is "mnmf_sgr" after discounting the variation within classes; on images it also
        repairs occlusions and ignores brightness.
    margin_on : {"projections", "codes"}, default "projections"
        What the margin sees while the basis is learnt.
    margin, spatial, smoothness : float, optional
        The weights of the margin, the penalty on the basis and the graph penalty. None has units.
    ridge, classifier_ridge : float, optional
        The weight of ``|W|^2`` beside the hinge: while the basis is learnt, and afterwards.
    shrinkage : float in (0, 1], optional
        The share of the within-class covariance that is prior rather than data. 1 does not whiten.
    normalize : bool, optional
        Scale each sample to unit length.
    repair : bool, optional
        Fill in the occluded pixels of images before classifying them.
    n_neighbors : int, default 5
        In the graph.
    image_shape : (height, width), optional
        Marks flat rows as images, in a pipeline for example. A stack needs none.
    {fitting}
    classes_ : ndarray of shape (n_classes,)
    mean_, projection_ : ndarray of shape (n_features,) and (n_features, n_components)
        `transform` is ``(x - mean_) @ projection_``, after any repair and scaling of x.
    coef_, intercept_ : ndarray of shape (n_classes, n_components) and (n_classes,)
        The classifier on those features. Two classes share one row.
    settings_ : dict
    appearance_ : dict or None
        The model of clean images that `repair_images` uses.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> digits = load_digits()
    >>> model = MaxMarginNMF(20).fit(digits.images[::2], digits.target[::2])
    >>> model.score(digits.images[1::2], digits.target[1::2]) > 0.9
    True
    """

    def __init__(
        self,
        n_components: int | None = None,
        *,
        method: str = "whitened",
        margin_on: str = "projections",
        margin: float | None = None,
        spatial: float | None = None,
        smoothness: float | None = None,
        ridge: float | None = None,
        classifier_ridge: float | None = None,
        shrinkage: float | None = None,
        normalize: bool | None = None,
        repair: bool | None = None,
        n_neighbors: int = 5,
        image_shape: tuple[int, int] | None = None,
        solver: str = "cd",
        init: str | None = None,
        max_iter: int = 500,
        tol: float | None = None,
        n_init: int = 1,
        random_state: Any = None,
        callback: Callback | None = None,
        verbose: bool | int = False,
        n_threads: int | None = None,
    ):
        self.n_components = n_components
        self.method = method
        self.margin_on = margin_on
        self.margin = margin
        self.spatial = spatial
        self.smoothness = smoothness
        self.ridge = ridge
        self.classifier_ridge = classifier_ridge
        self.shrinkage = shrinkage
        self.normalize = normalize
        self.repair = repair
        self.n_neighbors = n_neighbors
        self.image_shape = image_shape
        self.solver = solver
        self.init = init
        self.max_iter = max_iter
        self.tol = tol  # type: ignore[assignment]
        self.n_init = n_init
        self.random_state = random_state
        self.callback = callback
        self.verbose = verbose
        self.n_threads = n_threads

    def fit(self, X: Any, y: Any) -> Self:  # type: ignore[override]
        """Learn from X, of shape (n, features) or (n, height, width), and n labels of any type."""
        with all_or_nothing(self):
            data = self._checked(X, reset=True)
            self.classes_, labels = number_classes(y, data.shape[0])
            rank = self.n_components
            if rank is None:
                rank = min(max(30, len(self.classes_)), *data.shape, 256)
            rank, shape = checks.whole("n_components", rank, 1, checks.MAX_RANK), self.image_shape_
            settings = _methods.resolve(
                self, rank / len(self.classes_), len(labels), shape is not None
            )
            self.settings_ = settings._asdict()

            data, neighbors = self._prepare(data, settings)
            # Every nonnegative basis of unit samples would spend a feature on brightness.
            whitening = Whitening(data, labels, shape, settings.shrinkage, settings.normalize)
            terms = self._penalties(data, neighbors, rank, settings)
            del neighbors
            if settings.margin and self.margin_on == "projections":
                terms["projected"] = projected = whitening.samples()
                projected /= _spread(projected)
            self._factorize(data, rank, settings.tol, labels=labels, **terms)

            filters = _orthonormal_filters(self.components_.astype(float), whitening, data.threads)
            features = data.project(filters).T - np.einsum("kj,j->k", filters, whitening.mean)
            spread = _spread(features)
            self.mean_ = whitening.mean / data.scale
            self.projection_ = np.multiply(filters.T, data.scale / spread, order="C")
            self._fit_classifier(features / spread, labels, settings.classifier_ridge, data.threads)
        return self

    def _prepare(self, data: Dataset, settings: _methods.Settings) -> tuple[Dataset, Dataset]:
        """Fit the model of clean images. Returns the data to factorise, and that of the graph."""
        threads, shape = data.threads, self.image_shape_
        rows, neighbors, self.appearance_ = data.values, None, None
        if settings.normalize or settings.repair:
            unit = core.unit_rows(rows, threads)
            rows = unit if settings.normalize else rows
            if shape:
                single = unit.astype(np.float32)
                neighbors = self._dataset(single) if settings.normalize else None
                if settings.repair:
                    self.appearance_ = fit_appearance(single, shape, threads)
        # Bytes become doubles, so that they give the same model as their fractions of 255.
        dtype = np.float32 if data.values.dtype == np.float32 else np.float64
        data = self._dataset(rows.astype(dtype, copy=False))
        return data, neighbors or data

    def _penalties(
        self, data: Dataset, neighbors: Dataset, rank: int, settings: _methods.Settings
    ) -> dict[str, Any]:
        terms: dict[str, Any] = {
            "margin": settings.margin,
            "ridge": settings.ridge,
            "spatial": settings.spatial,
        }
        if settings.spatial and self.method == "mnmf_fa":
            terms["loadings"] = factor_loadings(
                np.multiply(data.values, data.scale, dtype=float, order="C"), rank
            )
        elif self.image_shape_:
            terms["image_width"] = self.image_shape_[1]
        if settings.smoothness:
            graph = connect_neighbors(neighbors, self.n_neighbors, "binary")
            terms["graph"] = Precision.laplacian(graph.indptr, graph.indices, graph.data)
            terms["smoothness"] = settings.smoothness * data.shape[0] / graph.sum()
        return terms

    def _fit_classifier(
        self, features: np.ndarray, labels: np.ndarray, ridge: float, threads: int
    ) -> None:
        weights, _, converged = core.fit_margin(
            features, labels, ridge, tolerance=1e-4, threads=threads
        )
        if not converged:
            message = f"the classifier had not converged; raise classifier_ridge from {ridge:g}"
            warnings.warn(message, ConvergenceWarning, stacklevel=3)
        if len(weights) == 2:
            weights = np.diff(weights, axis=0)
        self.coef_, self.intercept_ = weights[:, :-1].copy(), weights[:, -1].copy()

    def fit_transform(self, X: Any, y: Any) -> np.ndarray:
        """`fit`, then `transform`."""
        return self.fit(X, y).transform(X)

    def transform(self, X: Any) -> np.ndarray:
        """The signed features that the classifier sees, of shape (n, n_components)."""
        data = self._checked(X)
        dtype = np.float32 if data.values.dtype == np.float32 else np.float64
        return self._features(data).astype(dtype, copy=False)

    def decision_function(self, X: Any) -> np.ndarray:
        """A score for each class; for two classes, the second's less the first's."""
        scores = self._features(self._checked(X)) @ self.coef_.T + self.intercept_
        return scores[:, 0] if len(self.classes_) == 2 else scores

    def predict(self, X: Any) -> np.ndarray:
        """The label with the highest score, for each sample."""
        scores = self.decision_function(X)
        return self.classes_[scores.argmax(axis=1) if scores.ndim > 1 else 1 * (scores > 0)]

    def inverse_transform(self, X: Any) -> np.ndarray:
        """The rows, in the span of the basis around ``mean_``, that have these features."""
        gains = self._basis() @ self.projection_
        X = unmasked("X", matched("X", X, [Axis(self._component_names())]))
        return self.mean_ + super().inverse_transform(
            check_array(X) @ linalg.pinv(gains, rtol=1e-8)
        )

    def encode(self, X: Any) -> np.ndarray:
        """The nonnegative codes V for which ``V @ components_`` is nearest to X."""
        return best_codes(self._checked(X), self.components_)

    def repair_images(self, X: Any) -> np.ndarray:
        """X with its occluded pixels filled in, as float64. Clean images come back unchanged."""
        data = self._checked(X)
        if self.appearance_ is None:
            raise ValueError(
                "this model was fitted without repair; fit it to images with repair=True"
            )
        return self._repaired(data.values, data.threads).reshape(np.shape(X))

    def _repaired(self, rows: np.ndarray, threads: int) -> np.ndarray:
        if self.appearance_ is None:
            return rows
        rows, _ = core.repair_occlusions(rows, **self.appearance_, threads=threads)
        return rows if self._signed() else np.maximum(rows, 0, out=rows)

    def _features(self, data: Dataset) -> np.ndarray:
        """The data, repaired and scaled, on the filters."""
        step, parts = max(64, _BATCH // data.shape[1]), []
        for first in range(0, data.shape[0], step):
            rows = self._repaired(data.values[first : first + step], data.threads)
            rows = core.unit_rows(rows, data.threads) if self.settings_["normalize"] else rows
            parts.append((rows - self.mean_) @ self.projection_)
        return parts[0] if len(parts) == 1 else np.concatenate(parts)

    def _signed(self) -> bool:
        return self.method == "mnmf"


def _spread(rows: np.ndarray) -> float:
    """The root mean square length of the rows, or 1 if that is only rounding."""
    spread = float(np.einsum("ij,ij->i", rows, rows).mean(dtype=float)) ** 0.5
    return spread if spread > 1e-14 else 1.0


def _orthonormal_filters(basis: np.ndarray, whitening: Whitening, threads: int) -> np.ndarray:
    """``T (T' Sigma T)^(-1/2)`` for ``T = inv(Sigma) H'``, in rows. Its features are white."""
    filters = whitening.solve(basis)
    gram = core.product(filters, basis.T, threads)
    # Averaging with the transpose keeps the rounding of the filters out of small eigenvalues.
    values, vectors = np.linalg.eigh((gram + gram.T) / 2)
    kept = values > max(1e-10 * values[-1], 1e-14)
    root = vectors[:, kept] / values[kept] ** 0.25
    return core.product(core.product(root, root.T, threads), filters, threads)
