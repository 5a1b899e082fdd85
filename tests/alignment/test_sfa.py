import numpy as np
import pytest
import scipy.linalg
from alignment_reference import sequences
from hypothesis import given
from hypothesis import strategies as st
from sklearn.utils.estimator_checks import parametrize_with_checks

from pynmf import SFA


@parametrize_with_checks([SFA()])
def test_estimator_checks(estimator, check):
    check(estimator)


def walk(frames, features):
    return np.random.default_rng(0).normal(size=(frames, features)).cumsum(axis=0)


def assert_white(features, atol=1e-6):
    np.testing.assert_allclose(features.mean(axis=0), 0, atol=atol)
    covariance = features.T @ features / len(features)
    np.testing.assert_allclose(covariance, np.eye(features.shape[1]), atol=atol)


def test_solves_the_generalised_eigenproblem():
    X = walk(200, 6)
    change = np.diff(X, axis=0)
    values, vectors = scipy.linalg.eigh(change.T @ change / 199, np.cov(X.T, bias=True))
    model = SFA(4).fit(X)
    np.testing.assert_allclose(model.slowness_, values[:4])
    np.testing.assert_allclose(abs(model.components_), abs(vectors.T[:4]), atol=1e-10)


@pytest.mark.parametrize("pca", ["auto", None, 5, 0.9])
@pytest.mark.parametrize("n_components", [None, 1, 3])
@pytest.mark.parametrize(
    "X",
    [walk(20, 100), np.c_[walk(50, 4), np.full(50, 0.1)], walk(50, 4)[:, [0, 1, 1, 2, 3, 0]]],
    ids=["wide", "constant column", "repeated columns"],
)
def test_outputs_have_unit_variance_and_no_correlation(X, n_components, pca):
    model = SFA(n_components, pca=pca)
    features = model.fit_transform(X)
    assert_white(features)
    np.testing.assert_allclose(np.mean(np.diff(features, axis=0) ** 2, axis=0), model.slowness_)


def test_with_more_pixels_than_frames_it_finds_the_video_and_not_a_cosine():
    rng = np.random.default_rng(0)
    bump = np.exp(-(np.linspace(-3, 3, 80) ** 2))
    video = bump[:, None, None] * rng.random((20, 20)) + 0.05 * rng.random((80, 20, 20))
    found, exact = (SFA(1, pca=pca).fit_transform(video)[:, 0] for pca in ("auto", None))
    assert np.corrcoef(found, bump)[0, 1] > 0.99
    assert abs(np.corrcoef(exact, np.cos(np.pi * (np.arange(80) + 0.5) / 80))[0, 1]) > 0.999


def test_the_units_of_each_column_do_not_matter():
    X = walk(100, 3)
    np.testing.assert_allclose(
        SFA().fit_transform(X * [1e-150, 1, 1e150]), SFA().fit_transform(X), atol=1e-9
    )


@given(sequences(least=2), st.none() | st.integers(1, 4), st.sampled_from(["auto", None, 2, 0.5]))
def test_any_sequence_gives_white_features_or_names_its_rank(X, n_components, pca):
    rows = X.reshape(len(X), -1).astype(float)
    if np.linalg.matrix_rank(rows - rows[0]) < (n_components or 1):
        with pytest.raises(ValueError, match=r"never changes|varies in only"):
            SFA(n_components, pca=pca).fit(X)
    else:
        assert_white(SFA(n_components, pca=pca).fit_transform(X), atol=1e-4)
