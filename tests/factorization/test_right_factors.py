"""Default fits of data with a known answer, judged by their factors."""

import warnings

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.optimize import linear_sum_assignment, nnls
from scipy.signal import lfilter
from scipy.special import kl_div
from sklearn import datasets
from sklearn.datasets import load_digits
from sklearn.exceptions import ConvergenceWarning

from pynmf import GNMF, NMF, SFNMF, load, save


def cosines(truth, found):
    """Between each row of `truth` and the row of `found` that is paired with it."""
    a, b = (A / np.linalg.norm(A, axis=1, keepdims=True).clip(1e-300) for A in (truth, found))
    return (a @ b.T)[linear_sum_assignment(-a @ b.T)]


def parts(seed, rows=250, columns=160):
    """Four parts, and the same with a little noise."""
    rng = np.random.default_rng(seed)
    clean = 0.01 + rng.random((rows, 4)) ** 2 @ rng.random((4, columns)) ** 2
    return clean, clean + rng.uniform(-0.01, 0.01, clean.shape)


@pytest.mark.parametrize("kind", [NMF, SFNMF])
def test_small_cells_are_separated_in_heavy_noise(kind):
    rng = np.random.default_rng(11)
    traces = lfilter([1], [1, -0.85], 2.5 * (rng.random((250, 9)) < 0.04), axis=0)
    images = np.zeros((9, 3, 32, 3, 32))
    images[range(9), np.arange(9) // 3, 10:13, np.arange(9) % 3, 10:13] = 1
    X = (traces @ images.reshape(9, -1) + 0.3 + rng.normal(0, 0.25, (250, 96**2))).clip(0)
    W = kind(10).fit_transform(X.astype(np.float32))
    assert cosines((traces - traces.mean(0)).T, (W - W.mean(0)).T).min() > 0.9


@pytest.mark.parametrize("seed", range(4))
def test_a_strong_component_in_a_few_rows_is_found(seed):
    X = np.pad(parts(seed, 30_000, 16)[1], [(0, 0), (0, 3)])
    weakest = np.linalg.svd(X, compute_uv=False)[3] ** 2
    X[np.random.default_rng(seed).choice(30_000, 10), 16:] = (3 * weakest / 30) ** 0.5
    assert cosines(np.eye(19)[16:].sum(0)[None], NMF(4).fit(X).components_) > 0.9


@pytest.mark.parametrize("rank", range(3, 8))
def test_a_small_table_ends_as_low_as_the_best_of_many_starts(rank):
    X = load_digits().data[:150, 20:34]
    best = NMF(rank, init="random", n_init=20, tol=1e-6, random_state=0).fit(X)
    assert NMF(rank).fit(X).reconstruction_err_ < 1.005 * best.reconstruction_err_


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("fault", ["baseline", "one large cell"])
def test_float32_fits_down_to_the_noise(isa, fault, form):
    clean, X = parts(3)
    noise = np.linalg.norm(X - clean)
    X = (X + 500 * (fault == "baseline")).astype(np.float32)
    X[5, 5] += 50_000 * (fault != "baseline")
    model = NMF(6)
    W = model.fit_transform(form(X))
    assert W.dtype == np.float32
    assert np.linalg.norm(X - W.astype(float) @ model.components_) < 1.15 * noise


@pytest.mark.parametrize(("seed", "cell"), [(4, 1e8), (5, 1e9), (6, 1e9), (7, 1e10), (8, 1e12)])
def test_a_cell_too_large_for_float64s_sums_is_not_taken_for_convergence(seed, cell):
    clean, X = parts(seed)
    noise = np.linalg.norm(X - clean)
    X[5, 5] = cell
    model = NMF(6).fit(X)
    assert model.reconstruction_err_ < 1.15 * noise


def test_float32_under_kullback_leibler_with_a_column_in_other_units():
    clean, X = parts(5, columns=40)
    X[:, 3] = clean[:, 3] = np.random.default_rng(0).uniform(2e5, 2.2e5, len(X))
    model = NMF(6, beta_loss=1)
    W = model.fit_transform(X.astype(np.float32)).astype(float)
    assert kl_div(X, W @ model.components_).sum() < kl_div(X, clean).sum()


@given(seed=st.integers(0, 999), beta=st.sampled_from([0, 0.5, 1, 2, 3]))
def test_the_last_solve_is_no_worse_than_the_last_iterate(seed, beta):
    rng = np.random.default_rng(seed)
    X = (parts(seed, 30, 12)[1] * 10 ** rng.uniform(0, 4, 12)).astype(np.float32)
    model = NMF(5, beta_loss=beta, max_iter=40, tol=0).fit(X)
    slack = 3e-7 * (X.astype(float) ** beta).sum()  # The history may be in single precision.
    assert model.reconstruction_err_**2 <= 1.001 * model.objective_history_[-1] + slack


def ratings(seed, shape=(500, 300)):
    rng = np.random.default_rng(seed)
    X = 1 + 2.5 * rng.random((shape[0], 3)) @ rng.random((3, shape[1])) + rng.normal(0, 0.5, shape)
    return X.round().clip(1, 5), rng.random(shape) < 0.15 * rng.random((shape[0], 1))


@pytest.mark.parametrize("rank", [3, 10, 30])
@pytest.mark.parametrize("beta", [1, 2])
@pytest.mark.parametrize("listed", [False, True])
def test_gaps_in_ratings_are_filled_sanely(listed, beta, rank):
    X, known = ratings(1)
    model = NMF(rank, beta_loss=beta, tol=1e-3)
    if listed:
        W = model.fit_transform(sparse.csr_array(X * known), weights=sparse.csr_array(known))
    else:
        W = model.fit_transform(X, mask=~known)
    filled, means = W @ model.components_, (X * known).sum(0) / known.sum(0)
    assert filled.max() < 9
    assert np.std((filled - X)[~known]) < 0.97 * np.std((means - X)[~known])


@pytest.mark.parametrize("listed", [False, True])
def test_new_rows_and_saved_models_get_the_same_prior(listed, tmp_path):
    X, known = ratings(2)
    X, weights = (sparse.csr_array(X * known), sparse.csr_array(known)) if listed else (X, known)
    model = NMF(6)
    W = model.fit_transform(X, weights=weights)
    assert model.gap_prior_["ridge" if listed else "weight"] > 0
    save(model, tmp_path / "model.pynmf")
    again = load(tmp_path / "model.pynmf").transform(X[7:11], weights=weights[7:11])
    assert_allclose(again, W[7:11], atol=1e-7)
    assert not hasattr(model.fit(X), "gap_prior_")


def test_the_prior_is_a_guess_in_the_gaps():
    X, known = ratings(3, (60, 400))
    known[:, :2] = True
    model = NMF(3, tol=1e-10)
    W = model.fit_transform(X, mask=~known)
    weight, profile, count = model.gap_prior_["weight"], model.gap_prior_["profile"], known.sum(1)
    brightness = ((X * known).sum(1) / (known @ profile)) ** (count / (count + 1))
    errors = W @ model.components_ - np.where(known, X, np.outer(brightness, profile))
    total = (np.where(known, 1, weight) * errors**2).sum()
    assert model.objective_history_[-1] == pytest.approx(total, 1e-6)
    assert model.reconstruction_err_ == pytest.approx(np.linalg.norm(errors[known]))


@pytest.mark.parametrize("beta", [1, 2])
def test_the_prior_vanishes_on_exact_data(beta):
    X = parts(6)[0] - 0.01
    mask = np.random.default_rng(0).random(X.shape) < 0.5
    model = NMF(4, beta_loss=beta)
    assert_allclose(model.fit_transform(X, mask=mask) @ model.components_, X, atol=1e-3)


@pytest.mark.parametrize("beta", [1, 2])
@pytest.mark.parametrize("mask", [None, np.eye(250, 160, dtype=bool)])
def test_zeros_of_a_custom_start_stay_zero_only_in_nmf_under_mu(beta, mask):
    X, rng = parts(7)[1], np.random.default_rng(0)
    W, H = (rng.random(shape) * (rng.random(shape) < 0.8) for shape in [(250, 4), (4, 160)])
    W[:, 0], H[0] = 1, 1
    settings = {"solver": "mu", "init": "custom", "beta_loss": beta, "max_iter": 30, "tol": 0}
    model = NMF(4, **settings)
    assert not model.fit_transform(X, W=W, H=H, mask=mask)[W == 0].any()
    assert not model.components_[H == 0].any()
    if beta == 2:
        for other in (SFNMF(4, **settings), GNMF(4, **settings)):
            assert other.fit(X, W=W, H=H, mask=mask).components_[H == 0].any()


@pytest.mark.parametrize("alpha", [1, 2.5, 4])
def test_a_strong_l1_penalty_zeroes_components_with_one_warning(alpha):
    X = load_digits().data
    with pytest.warns(ConvergenceWarning, match="components are unused") as caught:
        W = (model := NMF(8, alpha_W=alpha, l1_ratio=1)).fit_transform(X)
    assert len(caught) == 1
    assert_array_equal(W.any(axis=0), model.components_.any(axis=1))
    single = NMF(1, alpha_W=alpha, l1_ratio=1).fit(X)
    assert model.objective_history_[-1] < 1.001 * single.objective_history_[-1]


def test_a_penalty_on_one_factor_alone_gives_one_warning():
    with pytest.warns(ConvergenceWarning, match="no minimum") as caught:
        NMF(3, alpha_W=0.1, alpha_H=0, max_iter=5).fit(parts(8)[1])
    assert len(caught) == 1


def test_a_large_fit_through_a_compression_ends_where_a_long_one_does():
    rng = np.random.default_rng(9)
    X = rng.random((700, 12)) * 0.7 ** np.arange(12) @ rng.random((12, 900)) ** 2
    X = (X + 0.1 * rng.random(X.shape)).astype(np.float32)
    with warnings.catch_warnings(action="error"):
        W = (model := NMF(6)).fit_transform(X)
    longer = NMF(6, init="custom", tol=0, max_iter=300).fit(X, W=W, H=model.components_)
    assert model.n_iter_ < 30
    assert model.reconstruction_err_**2 < 1.005 * longer.reconstruction_err_**2
    assert_array_equal(NMF(6).fit_transform(X), W)


@pytest.mark.parametrize("Model", [NMF, SFNMF])
def test_the_few_pixels_that_move_are_fitted_before_x_is_iterated_on(Model):
    rng = np.random.default_rng(0)
    X = np.tile(rng.uniform(50, 200, 30_000), (120, 1)) + rng.normal(0, 1, (120, 30_000))
    courses = np.sin(np.arange(120)[:, None] * rng.uniform(0.05, 0.3, 7)) ** 2
    for course, pixels in zip(courses.T, rng.permutation(30_000)[:70].reshape(7, 10), strict=True):
        X[:, pixels] += 60 * course[:, None]
    model = Model(8, max_iter=2, tol=0).fit(X.astype(np.float32))
    assert model.reconstruction_err_ < 1.01 * np.sqrt(X.size)


@pytest.mark.parametrize("smoothness", [1e-3, 0.03, 30])
@pytest.mark.parametrize("load", [datasets.load_wine, datasets.load_breast_cancer])
def test_transform_finds_the_minimum_on_unscaled_tables(load, smoothness):
    X = load().data[::3][:50]
    model = SFNMF(8, smoothness=smoothness).fit(X)
    steps = np.sqrt(smoothness) * np.diff(np.eye(len(X)), axis=0)
    A = np.vstack([np.kron(np.eye(len(X)), model.components_.T), np.kron(steps, np.eye(8))])
    b = np.r_[X.ravel(), np.zeros(len(A) - X.size)]
    Q, R = np.linalg.qr(A)
    found, least = model.transform(X).ravel(), nnls(R, Q.T @ b, maxiter=10**5)[0]
    assert np.sum((A @ found - b) ** 2) < 1.002 * np.sum((A @ least - b) ** 2)
