from itertools import cycle
from types import SimpleNamespace

import numpy as np
import pytest
from alignment_reference import assert_is_path, clock_error, sequences, warped_views
from hypothesis import assume, given
from hypothesis import strategies as st
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning, NotFittedError

from pynmf import CTW
from pynmf.alignment import _ctw, straight_path


def assert_score_belongs_to_path(model, X1, X2):
    a, b = model.transform(X1, X2)
    a, b = a[model.path_[:, 0]], b[model.path_[:, 1]]
    assert model.cost_ == pytest.approx(np.sum((a - b) ** 2), abs=1e-5)
    for product, expected in ((a.T @ a, 1), (b.T @ b, 1), (a.T @ b, model.correlations_)):
        np.testing.assert_allclose(product / len(a), np.eye(a.shape[1]) * expected, atol=1e-5)


def test_recovers_a_warp_when_pixels_outnumber_frames():
    time = np.linspace(0, 1, 60)
    clocks = time, time**1.6
    rng = np.random.default_rng(0)
    a, b = (
        np.c_[np.sin(6 * t), t] @ rng.random((2, pixels)) + 0.01 * rng.random((60, pixels))
        for t, pixels in zip(clocks, (200, 300), strict=True)
    )
    model = CTW().fit(a, b)
    assert model.converged_
    assert clock_error(model.path_, *clocks) < 0.2 * clock_error(straight_path(60, 60), *clocks)


def test_the_score_belongs_to_the_path_also_when_cut_short():
    a, b, *_ = warped_views()
    with pytest.warns(ConvergenceWarning):
        model = CTW(2, pca=4, max_iter=1).fit(a, b)
    assert (model.n_iter_, model.converged_) == (1, False)
    assert_score_belongs_to_path(model, a, b)


def test_a_two_step_cycle_ends_on_its_better_path(monkeypatch):
    X = np.random.default_rng(0).random((6, 2))
    right = straight_path(6, 6)
    wrong = np.array([(0, j) for j in range(6)] + [(i, 5) for i in range(1, 6)])
    paths = cycle([right, wrong])
    monkeypatch.setattr(_ctw, "dtw", lambda *_, **__: SimpleNamespace(path=next(paths)))
    model = CTW(init=wrong).fit(X, X)
    assert (model.n_iter_, model.converged_) == (2, True)
    np.testing.assert_array_equal(model.path_, right)
    assert_score_belongs_to_path(model, X, X)


@given(sequences(least=2), sequences(least=2), st.sampled_from(["auto", None, 2, 0.9]))
def test_any_pair_gives_a_path_with_its_score(X1, X2, pca):
    assume((X1[0] != X1).any() and (X2[0] != X2).any())
    model = clone(CTW(pca=pca)).fit(X1, X2)
    assert_is_path(model.path_, len(X1), len(X2))
    assert_score_belongs_to_path(model, X1, X2)


def test_errors_name_their_cause():
    X = np.random.default_rng(0).random((9, 2))
    with pytest.raises(NotFittedError):
        CTW().transform(X, X)
    with pytest.raises(ValueError, match="X2 contains NaN"):
        CTW().fit(X, X * np.nan)
    with pytest.raises(ValueError, match="X1 never changes"):
        CTW().fit(X * 0, X)
    with pytest.raises(ValueError, match="n_components=3, but X1 varies in only 2"):
        CTW(3).fit(X, X)
    with pytest.raises(ValueError, match=r"init must run from \[0, 0\] to \[8, 8\]"):
        CTW(init=straight_path(9, 8)).fit(X, X)
    with pytest.raises(ValueError, match="X2 has 1 features"):
        CTW().fit(X, X).transform(X, X[:, :1])
