import copy

import h5py
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn import decomposition
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.estimator_checks import parametrize_with_checks

from pynmf import NMF
from pynmf.streaming import MiniBatchNMF

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


def planted(rows=600, columns=40, rank=4, seed=0, noise=0.02):
    rng = np.random.default_rng(seed)
    W, H = rng.random((rows, rank)) ** 3, rng.random((rank, columns)) ** 3
    return W @ H + noise * rng.random((rows, columns))


def error(model, X):
    return np.linalg.norm(X - model.transform(X) @ model.components_) / np.linalg.norm(X)


def streamed(X, size, rank=4, **options):
    model = MiniBatchNMF(rank, **options)
    for top in range(0, X.shape[0], size):
        model.partial_fit(X[top : top + size])
    return model


@parametrize_with_checks([MiniBatchNMF(max_iter=3), MiniBatchNMF(2, beta_loss=1, max_iter=3)])
def test_estimator_checks(estimator, check):
    check(estimator)


def test_it_takes_every_parameter_of_scikit_learn_with_its_default():
    assert decomposition.MiniBatchNMF().get_params().items() <= MiniBatchNMF().get_params().items()


@pytest.mark.parametrize("beta", [2, 1, 0, 1.5, 3])
def test_the_loss_is_near_that_of_nmf_and_below_scikit_learns(beta):
    X, options = planted(3000) + 0.01, {"beta_loss": beta, "random_state": 0}
    ours = MiniBatchNMF(4, batch_size=256, **options).fit(X)
    theirs = decomposition.MiniBatchNMF(4, batch_size=256, max_iter=10, **options).fit(X)
    assert ours.converged_
    assert ours.reconstruction_err_ < theirs.reconstruction_err_
    assert ours.reconstruction_err_ < 1.03 * NMF(4, **options).fit(X).reconstruction_err_
    assert ours.objective_history_[-1] == pytest.approx(ours.reconstruction_err_**2, rel=0.1)


@pytest.mark.parametrize("beta", [2, 1])
@pytest.mark.parametrize("ratio", [0, 0.5, 1])
def test_penalties_mean_what_they_do_in_nmf(ratio, beta):
    X, options = planted(), {"alpha_W": 0.002, "alpha_H": 0.004, "l1_ratio": ratio}
    whole = NMF(4, tol=1e-6, max_iter=1000, beta_loss=beta, **options).fit(X)
    model = MiniBatchNMF(
        4, init="custom", batch_size=200, max_iter=5, beta_loss=beta, fresh_restarts=True, **options
    ).fit(X, H=whole.components_)
    assert model.objective_history_[-1] == pytest.approx(whole.objective_history_[-1], rel=0.01)
    assert np.linalg.norm(model.components_ - whole.components_) < 0.04 * np.linalg.norm(
        whole.components_
    )


@pytest.mark.parametrize("beta", [2, 1])
def test_steps_improve_a_poor_start(beta):
    X, start = planted(4000), np.random.default_rng(1).random((4, 40))
    kept = start.copy()
    model = MiniBatchNMF(4, init="custom", beta_loss=beta).partial_fit(X[:50], H=start)
    first = error(model, X)
    for top in range(50, 4000, 50):
        model.partial_fit(X[top : top + 50])
    assert error(model, X) < first / 3
    assert model.n_steps_ == 80
    np.testing.assert_array_equal(start, kept)


@pytest.mark.parametrize("options", [{}, {"alpha_W": 1e-6}, {"beta_loss": 1}], ids=str)
def test_a_stream_of_single_rows_comes_to_use_every_component(options):
    X = planted(500)
    model = streamed(X, 1, forget_factor=0.98, **options)
    assert error(model, X) < 0.6 * error(NMF(3).fit(X), X)


@pytest.mark.parametrize("options", [{}, {"alpha_W": 1e-5}, {"beta_loss": 1}], ids=str)
def test_batches_of_zeros_do_no_harm(options):
    X, zeros = planted(), np.zeros((300, 40))
    model = streamed(np.vstack([zeros, zeros, X, zeros]), 300, **options)
    assert error(model, X) < 1.2 * error(NMF(4, **options).fit(X), X)


@pytest.mark.parametrize("beta", [2, 1])
def test_a_column_that_starts_empty_is_learned(beta):
    X = planted(3000)
    early = X[:100] * (np.arange(40) > 4)
    model = streamed(sparse.csr_array(np.vstack([early, X])), 100, beta_loss=beta)
    assert error(model, X) < 0.1


def test_forgetting_follows_a_change_and_remembering_keeps_the_past():
    old, new = planted(2000, seed=1), planted(2000, seed=2)
    quick, slow = (streamed(np.vstack([old, new]), 100, forget_factor=f) for f in (0.5, 1))
    assert error(quick, new) < 0.3 * error(slow, new)
    assert error(slow, old) < 0.8 * error(quick, old)


def test_rows_sorted_by_kind_lose_nothing():
    rng = np.random.default_rng(0)
    X = rng.random((6, 120))[np.arange(6000) // 1000] ** 3 + 0.02 * rng.random((6000, 120))
    model = MiniBatchNMF(6, batch_size=100).fit(X)
    assert model.n_steps_ >= 60
    assert model.reconstruction_err_ < 1.02 * NMF(6).fit(X).reconstruction_err_


def test_a_few_large_sparse_rows_are_not_missed():
    X = sparse.random_array((12_000, 400), density=0.15, rng=0, format="lil")
    for i, row in enumerate((5, 7001, 11_990)):
        X[row, 100 * i : 100 * i + 30] = 100
    X = X.tocsr()
    best = NMF(4).fit(X).reconstruction_err_
    assert MiniBatchNMF(4, max_iter=1).fit(X).reconstruction_err_ < 1.01 * best


@pytest.mark.parametrize("beta", [2, 1])
@pytest.mark.parametrize("form", [sparse.csr_array, sparse.csc_matrix, sparse.coo_array])
def test_sparse_equals_dense(form, beta):
    X = planted(300) * (planted(300, seed=1) > 0.2)
    options = {"init": "custom", "batch_size": 64, "max_iter": 2, "beta_loss": beta}
    dense, other = (MiniBatchNMF(4, **options).fit(A, H=X[:4] + 0.1) for A in (X, form(X)))
    np.testing.assert_allclose(other.components_, dense.components_, atol=1e-7)
    np.testing.assert_allclose(other.objective_history_, dense.objective_history_, rtol=1e-7)


def test_a_stored_array_is_read_in_batches(tmp_path):
    X = (200 * planted(9000, 64)).astype(np.uint16)
    with h5py.File(tmp_path / "x.h5", "w") as file:
        model = MiniBatchNMF(4).fit(file.create_dataset("x", data=X.reshape(-1, 8, 8)))
    assert model.image_shape_ == (8, 8)
    assert model.reconstruction_err_ < 1.02 * NMF(4).fit(X).reconstruction_err_


@pytest.mark.parametrize(
    ("dtype", "factor"), [("f4", 1e-30), ("f4", 1e30), ("f8", 1e-200), ("f8", 1e200)]
)
def test_units_do_not_matter(dtype, factor):
    X = planted()
    X[200:300] *= 8
    X[400:500] = 0
    plain, scaled = (streamed((X * f).astype(dtype), 100) for f in (1, factor))
    assert scaled.components_.dtype == dtype
    assert error(scaled, X) == pytest.approx(error(plain, X), rel=0.05)
    fitted = MiniBatchNMF(4, batch_size=100).fit((X * factor).astype(dtype))
    assert fitted.converged_
    assert error(fitted, X) < 1.2 * error(plain, X)


def test_threads_change_no_bit():
    X = planted(400, 3000, 8).astype(np.float32)
    one, many = (streamed(X, 200, 8, n_threads=n).components_ for n in (1, 3))
    np.testing.assert_array_equal(one, many)


def test_a_bad_batch_changes_nothing():
    X = planted()
    model = streamed(X, 200)
    twin, bad = copy.deepcopy(model), X[:9].copy()
    bad[7, 3] = np.nan
    with pytest.raises(ValueError, match=r"row 7, column 3"):
        model.partial_fit(bad)
    with pytest.raises(ValueError, match="expecting 40 features"):
        model.partial_fit(X[:, :5])
    with pytest.raises(ValueError, match="masked"):
        model.partial_fit(np.ma.masked_invalid(bad))
    np.testing.assert_array_equal(model.partial_fit(X).components_, twin.partial_fit(X).components_)
    with pytest.raises(ValueError, match="beta_loss cannot change"):
        model.set_params(beta_loss=1).partial_fit(X)


def test_fit_starts_afresh_and_partial_fit_goes_on():
    X = planted()
    model = streamed(planted(seed=5), 100, batch_size=250).fit(X)
    np.testing.assert_array_equal(
        model.components_, MiniBatchNMF(4, batch_size=250).fit(X).components_
    )
    steps = model.n_steps_
    assert model.partial_fit(X).n_steps_ == steps + 1


def test_limits_on_the_passes():
    X = planted()
    with pytest.warns(ConvergenceWarning):
        model = MiniBatchNMF(4, batch_size=250, max_iter=1).fit(X)
    assert (model.n_iter_, model.n_steps_, model.converged_) == (1, 3, False)
    model.set_params(max_iter=30, tol=0, max_no_improvement=None).fit(X)
    assert (model.n_iter_, model.n_steps_, len(model.objective_history_)) == (30, 90, 30)


@pytest.mark.parametrize(
    "option",
    [
        {"batch_size": 0},
        {"forget_factor": 1.5},
        {"max_no_improvement": 0},
        {"init": "pca"},
        {"alpha_W": -1},
        {"beta_loss": "l1"},
        {"transform_max_iter": 0},
    ],
    ids=str,
)
def test_a_bad_parameter_is_named(option):
    model = MiniBatchNMF(2, **option)
    with pytest.raises(ValueError, match=next(iter(option))):
        model.fit(planted(20))
    assert not hasattr(model, "components_")


@given(
    shape=st.tuples(st.integers(1, 30), st.integers(1, 70)),
    rank=st.integers(1, 6),
    dtype=st.sampled_from(["u1", "i4", "f4", "f8", "?"]),
    form=st.sampled_from([np.asarray, np.asfortranarray, lambda X: X[::-1], sparse.csr_array]),
    density=st.sampled_from([0, 0.1, 1]),
    options=st.fixed_dictionaries(
        {
            "batch_size": st.integers(1, 40),
            "forget_factor": st.sampled_from([0, 0.7, 1]),
            "beta_loss": st.sampled_from([2, 2, 1, 0.5, 3]),
            "alpha_W": st.sampled_from([0, 0, 0.01, 1e6]),
            "l1_ratio": st.sampled_from([0, 1]),
            "init": st.sampled_from([None, "random"]),
        }
    ),
)
def test_any_input_gives_finite_factors(shape, rank, dtype, form, density, options):
    rng = np.random.default_rng(0)
    X = form((200 * rng.random(shape) * (rng.random(shape) < density)).astype(dtype))
    model = MiniBatchNMF(rank, max_iter=2, random_state=0, **options)
    for factor in (model.fit_transform(X), model.partial_fit(X[:1]).components_):
        assert np.isfinite(factor).all()
        assert (factor >= 0).all()
    assert not np.isnan(model.objective_history_).any()


@pytest.mark.parametrize("beta", [1, 0, 3])
def test_rough_coefficients_lead_where_exact_ones_do(beta):
    X, options = planted(), {"beta_loss": beta, "init": "custom", "batch_size": 200, "max_iter": 3}
    start = NMF(4, beta_loss=beta).fit(X).components_
    rough, exact = (MiniBatchNMF(4, fresh_restarts=full, **options) for full in (False, True))
    rough.fit(X, H=start)
    exact.fit(X, H=start)
    assert rough.reconstruction_err_ == pytest.approx(exact.reconstruction_err_, rel=0.01)
