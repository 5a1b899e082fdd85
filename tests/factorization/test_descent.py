"""What every fit promises: descent, optimality, exact codes and repeatable bits."""

import factorization_reference as ref
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import nnls
from scipy.sparse.csgraph import laplacian
from sklearn.datasets import load_wine

from pynmf import GNMF, NMF, SFNMF
from pynmf.factorization import neighbor_graph

MODELS = st.sampled_from(
    [
        (NMF, {}),
        (NMF, {"alpha_W": 0.01, "l1_ratio": 0.5}),
        (SFNMF, {"smoothness": 3}),
        (SFNMF, {"smoothness": 1e3, "phi": 0.5}),
        (SFNMF, {"smoothness": 1, "phi": -0.7}),
        (SFNMF, {"smoothness": 2, "phi": (2, -1)}),
        (GNMF, {"smoothness": 1, "weighting": "heat"}),
    ]
)


@pytest.mark.parametrize("solver", ["cd", "mu"])
@given(
    MODELS,
    st.integers(1, 70),
    st.integers(1, 70),
    st.integers(1, 9),
    st.sampled_from([None, "random"]),
)
def test_the_objective_never_rises(solver, model, rows, columns, rank, init):
    X = ref.planted(rows, columns, 4, 0.3, rank)
    fitted = model[0](
        rank, solver=solver, init=init, max_iter=40, tol=0, random_state=0, **model[1]
    ).fit(X)
    history = fitted.objective_history_
    assert len(history) == fitted.n_iter_ == 40
    assert (np.diff(history) <= 1e-9 * history[:-1] + 1e-14 * (X**2).sum()).all()
    assert (fitted.components_ >= 0).all()


@pytest.mark.parametrize(
    ("model", "penalty"),
    [
        (NMF(3), lambda X: np.zeros((len(X), len(X)))),
        (SFNMF(3, smoothness=2), lambda X: 2 * ref.precision(len(X), 1)),
        (SFNMF(3, smoothness=1, phi=-0.5), lambda X: ref.precision(len(X), -0.5)),
        (GNMF(3, smoothness=0.5), lambda X: 0.5 * laplacian(neighbor_graph(X).toarray())),
    ],
)
@pytest.mark.parametrize("shape", [(25, 40), (60, 12)])
@pytest.mark.parametrize(("solver", "iterations", "gap"), [("cd", 3000, 1e-5), ("mu", 20000, 5e-3)])
def test_optimality_at_convergence(model, penalty, shape, solver, iterations, gap):
    X = ref.planted(*shape, 5, 0.2)
    W = model.set_params(solver=solver, max_iter=iterations, tol=0).fit_transform(X)
    H, Q = model.components_, penalty(X)
    assert ref.optimality_gap(X, W, H, Q) < gap
    assert model.objective_history_[-1] == pytest.approx(ref.objective(X, W, H, Q), rel=1e-4)
    assert model.reconstruction_err_ == pytest.approx(np.linalg.norm(X - W @ H))
    assert_allclose(np.linalg.norm(H, axis=1), 1)


@pytest.mark.parametrize(("rank", "columns"), [(1, 5), (7, 300), (20, 9), (40, 70)])
@pytest.mark.parametrize("floor", [0, 20])
def test_transform_is_exact(isa, rank, columns, floor):
    rng = np.random.default_rng(rank)
    H, X = floor + rng.random((rank, columns)), floor + rng.random((61, columns))
    H[rank // 2] = H[0]
    W = NMF(fixed_components=H).fit(X).transform(X)
    assert (W >= 0).all()
    assert_allclose(np.linalg.norm(X - W @ H, axis=1), [nnls(H.T, x)[1] for x in X], atol=1e-7)


@pytest.mark.parametrize("phi", [1, -0.5, (2, -1)])
@pytest.mark.parametrize("weight", [0.1, 2, 1e4])
def test_smoothed_transform_reaches_the_joint_minimum(phi, weight):
    X = ref.planted(30, 50, 4, 0.1)
    model = SFNMF(4).fit(X).set_params(smoothness=weight, phi=phi)
    curvature = np.diff(np.eye(15), 2, axis=0)
    L = curvature.T @ curvature if phi == (2, -1) else ref.precision(15, phi)
    H, new = model.components_, ref.planted(15, 50, 4, 0.1, seed=1)
    system = np.kron(np.eye(15), H @ H.T) + np.kron(weight * L, np.eye(4))
    best = ref.quadratic_minimum(system, (new @ H.T).ravel()).reshape(15, 4)
    assert_allclose(model.transform(new), best, atol=2e-3 * best.max())


@pytest.mark.parametrize("rank", [5, 17, 33])
@pytest.mark.parametrize(
    ("model", "penalty"),
    [
        (SFNMF(), lambda X: ref.precision(len(X), 1)),
        (SFNMF(phi=(2, -1)), lambda X: (D := np.diff(np.eye(len(X)), 2, axis=0)).T @ D),
        (GNMF(), lambda X: laplacian(neighbor_graph(X).toarray())),
    ],
)
def test_transform_reaches_the_minimum_when_components_are_alike(isa, model, penalty, rank):
    X = ref.nearly_still_video(rank + 20, 200)
    H = X[:rank] / np.linalg.norm(X[:rank], axis=1, keepdims=True)
    X, Q = X[-24:], 0.03 * penalty(X[-24:])
    W = model.set_params(n_components=rank, fixed_components=H).fit(X).transform(X)
    system = np.kron(np.eye(24), H @ H.T) + np.kron(Q, np.eye(rank))
    best = ref.quadratic_minimum(system, (X @ H.T).ravel()).reshape(24, rank)
    assert ref.objective(X, W, H, Q) == pytest.approx(ref.objective(X, best, H, Q), rel=2e-4)


@pytest.mark.parametrize("Model", [SFNMF, GNMF])
def test_a_fit_leaves_little_for_its_last_solve_to_gain(cases, Model):
    X = next(cases.benchmark_videos())[1][:, ::3].astype(float)
    model = Model(50)
    W = model.fit_transform(X)
    L = ref.precision(200, 1) if Model is SFNMF else laplacian(neighbor_graph(X).toarray())
    history = model.objective_history_
    assert (np.diff(history) <= 1e-9 * history[:-1]).all()
    assert ref.objective(X, W, model.components_, 0.03 * L) > 0.97 * history[-1]


def test_unscaled_columns_do_not_end_a_fit_early():
    X = load_wine().data
    floors = np.sqrt(np.cumsum(np.linalg.svd(X, compute_uv=False)[::-1] ** 2)[::-1])
    for rank in (2, 3, 4, 5):
        assert NMF(rank).fit(X).reconstruction_err_ < 1.025 * floors[rank]


@pytest.mark.parametrize(
    "model", [NMF(6), SFNMF(6), GNMF(6), NMF(6, solver="mu", tol=0, max_iter=5)]
)
@pytest.mark.parametrize("shape", [(40, 20_000), (2000, 300)])
def test_same_bits_at_any_thread_count(model, shape):
    X = ref.planted(*shape, 8, 0.1).astype(np.float32)
    W, H = model.set_params(n_threads=1).fit_transform(X), model.components_
    assert_array_equal(model.set_params(n_threads=3).fit_transform(X), W)
    assert_array_equal(model.components_, H)


@pytest.mark.parametrize("dtype", [np.uint8, np.float32, np.float64])
@pytest.mark.parametrize("shape", [(23, 4200), (4200, 23), (601, 701)])
def test_memory_layout_changes_nothing(isa, dtype, shape):
    X = (30 * ref.planted(*shape, 4, 0.1)).astype(dtype)
    model = NMF(3, max_iter=3, tol=0)
    expected = model.fit_transform(X)
    for view in (
        np.asfortranarray(X),
        np.repeat(X, 2, 1)[:, ::2],
        X[::-1, ::-1].copy()[::-1, ::-1],
    ):
        view.flags.writeable = False
        assert_array_equal(model.fit_transform(view), expected)


@pytest.mark.parametrize("seed", range(3))
def test_a_few_heavy_columns_are_not_lost_in_sampling(seed):
    rng = np.random.default_rng(seed)
    X = np.c_[np.outer(rng.random(100), rng.random(30_000)), 300 * rng.random((100, 3))]
    assert NMF(4).fit(X).reconstruction_err_ < 5e-3 * np.linalg.norm(X)


@pytest.mark.parametrize("seed", range(3))
def test_features_on_very_different_scales(seed):
    X = np.random.default_rng(seed).random((2000, 12)) * 10.0 ** np.arange(12)
    assert NMF(4).fit(X).reconstruction_err_ < 1.01 * np.linalg.norm(X[:, :8])


@pytest.mark.parametrize(("shape", "rank"), [((530, 530), 30), ((1100, 700), 9), ((77, 5000), 13)])
@pytest.mark.parametrize("dtype", [np.uint8, np.float32, np.float64])
@pytest.mark.parametrize("Model", [NMF, SFNMF])
def test_more_threads_than_panels_change_no_bit(shape, rank, dtype, Model):
    X = (30 * ref.planted(*shape, 8, 0.1)).astype(dtype)
    few, many = (Model(rank, max_iter=2, tol=0, n_threads=threads) for threads in (1, 13))
    assert_array_equal(few.fit_transform(X), many.fit_transform(X))
    assert_array_equal(few.components_, many.components_)
    assert few.reconstruction_err_ == many.reconstruction_err_
