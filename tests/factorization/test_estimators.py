"""The estimators as their callers meet them."""

import factorization_reference as ref
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.neighbors import kneighbors_graph
from sklearn.utils.estimator_checks import parametrize_with_checks

from pynmf import GNMF, NMF, SFNMF
from pynmf._core import nmf as core
from pynmf.factorization import neighbor_graph

X = ref.planted(30, 48, 4, 0.1)


def expected_failures(estimator):
    failures = {}
    if isinstance(estimator, SFNMF | GNMF):
        failures["check_methods_subset_invariance"] = "a row's code depends on its neighbours"
    if isinstance(estimator, SFNMF):
        failures["check_methods_sample_order_invariance"] = "rows are ordered in time"
    return failures


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@parametrize_with_checks(
    [NMF(), NMF(2, solver="mu"), SFNMF(2), GNMF(2)], expected_failed_checks=expected_failures
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_image_stacks():
    model = SFNMF(3)
    assert_array_equal(model.fit_transform(X.reshape(30, 6, 8)), SFNMF(3).fit_transform(X))
    assert model.image_shape_ == (6, 8)
    with pytest.raises(ValueError, match=r"\(8, 6\).*\(6, 8\)"):
        model.transform(X.reshape(30, 8, 6))


@pytest.mark.parametrize("init", [None, "random"])
def test_restarts_keep_the_lowest_objective(init):
    finals = []

    def note(step):
        if step.n_iter == 5:
            finals.append(step.objective)

    model = NMF(6, init=init, n_init=4, max_iter=5, tol=0, random_state=1, callback=note).fit(X)
    assert len(set(finals)) == 4
    assert model.objective_history_[-1] == min(finals)


def test_a_callback_sees_each_iterate_and_can_stop():
    def check(step):
        residual = X - step.coefficients() @ step.components()
        assert step.objective == pytest.approx((residual**2).sum())
        return step.n_iter == 3

    model = NMF(4, callback=check).fit(X)
    assert (model.n_iter_, model.converged_) == (3, False)


def test_the_progress_bar_changes_nothing(capsys):
    quiet = NMF(4).fit(X)
    assert capsys.readouterr() == ("", "")
    assert_array_equal(NMF(4, verbose=True).fit(X).components_, quiet.components_)
    assert "objective=" in capsys.readouterr().err


def test_a_failed_fit_keeps_the_last_one():
    model = NMF(2).fit(X)
    expected = model.transform(X)
    with pytest.raises(ValueError, match="Negative"):
        model.fit(-X[:, :5])
    assert_array_equal(model.transform(X), expected)


def test_clips_are_not_smoothed_across_cuts():
    model = SFNMF(3, smoothness=20)
    W = model.fit_transform(X, lengths=[12, 18])
    apart = np.vstack([model.transform(X[:12]), model.transform(X[12:])])
    assert_allclose(W, apart, atol=1e-3 * W.max())
    assert np.abs(model.transform(X) - apart).max() > 0.01 * W.max()


@pytest.mark.parametrize("Model", [NMF, SFNMF])
@pytest.mark.parametrize("solver", ["cd", "mu"])
@pytest.mark.parametrize("shape", [(40, 60), (5000, 12)])
@pytest.mark.parametrize("init", [None, "nndsvda"])
def test_partly_fixed_components(Model, solver, shape, init):
    rng = np.random.default_rng(0)
    W, H = rng.random((shape[0], 3)) ** 2, rng.random((3, shape[1])) ** 3
    model = Model(
        3, fixed_components=5 * H[:2], solver=solver, init=init, max_iter=1000, random_state=0
    )
    codes = model.fit_transform(W @ H)
    assert_array_equal(model.components_[:2], 5 * H[:2])
    assert np.linalg.norm(W @ H - model.inverse_transform(codes)) < 0.05 * np.linalg.norm(W @ H)
    assert model.reconstruction_err_**2 <= model.objective_history_[-1] + 1e-9


@pytest.mark.parametrize("shape", [(30, 48), (230, 600), (1500, 2)])
@pytest.mark.parametrize("form", [np.asarray, np.asfortranarray, sparse.csc_array])
def test_neighbor_graphs(shape, form):
    X = ref.planted(*shape, 4, 0.1)
    distances = kneighbors_graph(X, 3, mode="distance")
    spread = np.mean(distances.data**2)
    distances = distances.maximum(distances.T).toarray()
    unit = X / np.linalg.norm(X, axis=1, keepdims=True)
    expected = {"binary": 1, "heat": np.exp(-(distances**2) / spread), "dot": unit @ unit.T}
    for weighting, weights in expected.items():
        assert_allclose(
            neighbor_graph(form(X), 3, weighting).toarray(), (distances > 0) * weights, atol=1e-9
        )


@pytest.mark.parametrize("shape", [(2, 1), (65, 9), (300, 256), (129, 257), (40, 1100)])
@pytest.mark.parametrize("dtype", [np.uint8, np.float32, np.float64])
@pytest.mark.parametrize("threads", [1, 5])
def test_neighbors_of_data_far_from_zero(isa, shape, dtype, threads):
    """Whole numbers, so that every distance is exact and many are tied."""
    X = np.random.default_rng(0).integers(0, 4, shape) + (250 if dtype == np.uint8 else 50_000)
    distances = cdist(X, X, "sqeuclidean") + np.diag(np.full(len(X), np.inf))
    count = min(4, len(X) - 1)
    nearest, squared, norms = core.nearest_rows(X.astype(dtype), 1.0, count, threads)
    assert_array_equal(nearest, np.argsort(distances, kind="stable")[:, :count])
    assert_array_equal(squared, np.sort(distances)[:, :count])
    assert_allclose(norms, (X**2).sum(1), rtol=1e-5)


@pytest.mark.parametrize("Model", [NMF, SFNMF, GNMF])
@pytest.mark.parametrize("solver", ["cd", "mu"])
@pytest.mark.parametrize(
    "data", [X, X.T, X.astype("f"), (60 * X).astype("B"), 1e-30 * X.astype("f")]
)
def test_watching_a_fit_changes_no_bit(Model, solver, data):
    quiet = Model(3, solver=solver, max_iter=9, tol=0)
    watched = Model(3, solver=solver, max_iter=9, tol=0, callback=lambda _: False)
    assert_array_equal(quiet.fit_transform(data), watched.fit_transform(data), strict=True)
    for name in ("components_", "objective_history_", "reconstruction_err_", "converged_"):
        assert_array_equal(getattr(quiet, name), getattr(watched, name), strict=True)


@pytest.mark.parametrize("rank", [1, 3])
def test_inverse_transform(rank):
    model = NMF(rank).fit(X)
    for W in (model.transform(X), np.full((2, rank), 1e200), np.ones((1, rank), int)):
        assert_allclose(model.inverse_transform(W), W @ model.components_)
    with pytest.raises(ValueError, match="NaN"):
        model.inverse_transform(np.full((2, rank), np.nan))


def test_a_chain_graph_is_slow_feature_nmf():
    settings = {"smoothness": 1, "tol": 1e-12, "max_iter": 5000}
    chain = GNMF(2, **settings).fit(X, graph=np.eye(30, k=1))
    assert chain.objective_history_[-1] == pytest.approx(
        SFNMF(2, **settings).fit(X).objective_history_[-1]
    )


@pytest.mark.parametrize(
    ("model", "arguments", "message"),
    [
        (NMF(0), {}, "n_components"),
        (NMF(10**6), {}, "n_components .* 2048"),
        (NMF(2, solver="als"), {}, "solver .*'als'"),
        (NMF(2, tol=np.nan), {}, "tol"),
        (NMF(2, n_threads=0), {}, "n_threads"),
        (NMF(2, l1_ratio=2), {}, "l1_ratio"),
        (NMF(40, init="nndsvd"), {}, "n_components <= min"),
        (NMF(2, init="custom"), {"H": np.ones((2, 48))}, "W is required"),
        (
            NMF(2, init="custom"),
            {"W": -np.ones((30, 2)), "H": np.ones((2, 48))},
            "W must be finite",
        ),
        (NMF(2, fixed_components=np.ones((1, 5))), {}, "fixed_components has the wrong shape"),
        (SFNMF(2, phi=1.5), {}, "phi"),
        (SFNMF(2, smoothness=-1), {}, "smoothness"),
        (SFNMF(2), {"lengths": [10, 10]}, "lengths"),
        (SFNMF(2), {"times": np.zeros(30)}, "times must increase"),
        (GNMF(2), {"graph": np.ones((3, 3))}, "graph must have shape"),
        (GNMF(2), {"graph": -np.ones((30, 30))}, "nonnegative"),
    ],
)
def test_bad_arguments_are_named(model, arguments, message):
    with pytest.raises(ValueError, match=message):
        model.fit(X, **arguments)
