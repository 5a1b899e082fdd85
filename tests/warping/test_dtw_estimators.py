"""Clustering and classifying series."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import adjusted_rand_score
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.utils.estimator_checks import parametrize_with_checks
from warping_reference import METRICS, generators, precisions

from pynmf.warping import DTWKMeans, DTWNeighborsClassifier, dtw_average, dtw_matrix

each_estimator = pytest.mark.parametrize(
    "model", [DTWKMeans(2, random_state=0), DTWNeighborsClassifier()], ids=["k-means", "neighbours"]
)


def waves(count, rng):
    """Series of unequal length and uneven speed, and their classes: one, two or three crests."""
    classes = np.arange(count) % 3
    times = [np.linspace(0, 1, rng.integers(30, 50)) ** rng.uniform(0.6, 1.6) for _ in classes]
    clean = [np.sin(np.pi * (c + 1) * t) ** 2 for c, t in zip(classes, times, strict=True)]
    return [series + 0.03 * rng.normal(size=len(series)) for series in clean], classes


@parametrize_with_checks([DTWKMeans(3, n_init=2), DTWNeighborsClassifier(3, weights="distance")])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@given(generators, precisions, st.integers(1, 6), st.none() | st.integers(0, 4), st.data())
def test_k_means_ends_at_a_fixed_point(rng, dtype, count, radius, data):
    dims, shortest = data.draw(st.sampled_from([(), (2,)])), data.draw(st.sampled_from([4, 15]))
    sizes = rng.integers(shortest, 16, 40)
    X = [rng.normal(size=(size, *dims)).cumsum(axis=0).astype(dtype) for size in sizes]
    model = DTWKMeans(count, radius, tol=1e-6, random_state=0).fit(X)
    centers = model.cluster_centers_
    assert isinstance(centers, list) == (shortest < 15)
    distances = dtw_matrix(X, centers, radius)
    np.testing.assert_array_equal(model.transform(X), distances)
    np.testing.assert_array_equal(model.labels_, distances.argmin(axis=1))
    np.testing.assert_array_equal(model.labels_, model.predict(X))
    assert model.inertia_ == pytest.approx(np.square(distances.min(axis=1)).sum())
    assert model.inertia_ == pytest.approx(-model.score(X))
    further = 0
    for label, center in enumerate(centers):
        assert (center.dtype, center.shape[1:]) == (dtype, dims)
        members = [X[p] for p in np.flatnonzero(model.labels_ == label)]
        moved = dtw_average(members, radius, init=center, max_iter=1)
        further += np.square(dtw_matrix([moved], members, radius)).sum()
    assert further == pytest.approx(model.inertia_, rel=1e-4)


@pytest.mark.parametrize("seed", range(3))
def test_k_means_finds_the_shapes(seed):
    X, classes = waves(60, np.random.default_rng(seed))
    assert adjusted_rand_score(DTWKMeans(3, random_state=seed).fit_predict(X), classes) == 1


def test_threads_change_no_bit():
    X = np.random.default_rng(0).normal(size=(200, 50)).cumsum(axis=1)
    one, many = (DTWKMeans(7, random_state=0, n_threads=n).fit(X) for n in (1, 5))
    np.testing.assert_array_equal(one.cluster_centers_, many.cluster_centers_)


def test_more_starts_never_hurt_and_often_help():
    X = np.random.default_rng(0).normal(size=(60, 20)).cumsum(axis=1)
    one, many = (
        np.array([DTWKMeans(5, n_init=n, random_state=seed).fit(X).inertia_ for seed in range(6)])
        for n in (1, 4)
    )
    assert (many <= one).all()
    assert (many < one).any()


def test_k_means_warns_of_an_early_stop_and_of_empty_clusters():
    X = np.random.default_rng(0).normal(size=(50, 20))
    with pytest.warns(ConvergenceWarning, match="max_iter=1"):
        model = DTWKMeans(3, max_iter=1, random_state=0).fit(X)
    assert (model.n_iter_, model.converged_) == (1, False)
    with pytest.warns(ConvergenceWarning, match="only 2 of 3 clusters"):
        assert DTWKMeans(3, random_state=0).fit(X[[0, 1, 0, 1]]).inertia_ == 0


@given(generators, st.integers(1, 7), st.sampled_from(["uniform", "distance"]), st.data())
def test_votes_are_those_of_scikit_learn_on_the_matrix(rng, k, weights, data):
    X = [rng.normal(size=(size, 2)) for size in rng.integers(5, 12, 40)]
    train, test, y = X[:30], X[28:], rng.choice(["a", "b", "c"], 30)
    chosen = {"radius": 2, "metric": data.draw(st.sampled_from(METRICS)), "penalty": 0.1}
    model = DTWNeighborsClassifier(k, weights=weights, **chosen).fit(train, y)
    peer = KNeighborsClassifier(k, weights=weights, metric="precomputed")
    peer.fit(dtw_matrix(train, **chosen), y)
    distances = dtw_matrix(test, train, **chosen)
    np.testing.assert_array_equal(model.kneighbors(test), peer.kneighbors(distances))
    np.testing.assert_allclose(model.predict_proba(test), peer.predict_proba(distances))
    np.testing.assert_array_equal(model.predict(test), peer.predict(distances))


def test_a_grid_search_takes_series_of_unequal_length():
    X, classes = waves(30, np.random.default_rng(0))
    search = GridSearchCV(DTWNeighborsClassifier(), {"radius": [0, None]}, cv=2).fit(X, classes)
    assert search.best_score_ == 1


@each_estimator
def test_a_model_keeps_its_own_copy_and_the_order_of_its_channels(model):
    X = np.array([[[0.0, 9]] * 3, [[9.0, 0]] * 3])
    frames = [pd.DataFrame(series, columns=["x", "y"], copy=False) for series in X]
    expected = model.fit(frames, [0, 1]).predict(frames)
    swapped = [frame[["y", "x"]].copy() for frame in frames]
    X[:] = 0
    assert sorted(expected) == [0, 1]
    np.testing.assert_array_equal(model.predict(swapped), expected)


@each_estimator
def test_only_a_table_fixes_the_length(model):
    X = np.array([[0.0, 1, 2], [2, 1, 0]])
    labels = model.fit(X, [0, 1]).predict(X)
    longer = np.repeat(X, 2, axis=1)
    with pytest.raises(ValueError, match="6 features"):
        model.predict(longer)
    np.testing.assert_array_equal(model.predict(list(longer)), labels)
    np.testing.assert_array_equal(model.fit([X[0], longer[1]], [0, 1]).predict(longer), labels)


@each_estimator
@pytest.mark.parametrize(
    ("X", "message"),
    [
        ([], "X is empty"),
        ([[1], []], r"X\[1\] is empty"),
        ([[1], [1, np.nan]], r"X\[1\] holds NaN or infinity at frame 1"),
        (np.full((2, 3, 2), np.inf), r"X\[0\] holds NaN or infinity"),
        ([[1, 2], np.ones((3, 2))], r"X\[1\] has 2 values a frame"),
        (np.ma.masked_equal([[1, 2], [3, 4]], 2), "X has masked values"),
        ([[1, 2]], "needs as many series|y has 2 labels"),
    ],
)
def test_bad_series_are_named(model, X, message):
    with pytest.raises(ValueError, match=message):
        model.fit(X, [0, 1])


@pytest.mark.parametrize(
    ("estimator", "name"),
    [(DTWKMeans, name) for name in ("n_clusters", "radius", "n_init", "max_iter", "tol")]
    + [(DTWNeighborsClassifier, name) for name in ("n_neighbors", "radius", "weights", "metric")],
)
def test_bad_parameters_are_named(estimator, name):
    with pytest.raises(ValueError, match=f"{name} must be"):
        estimator(**{name: -1}).fit(np.eye(9), np.arange(9) % 2)
