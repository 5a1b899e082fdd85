import tracemalloc

import numpy as np
import pytest
from scipy import sparse
from sklearn import decomposition
from weighted_reference import BETAS, chain, gaps, loss, never_rises, planted, slope

from pynmf import GNMF, NMF, SFNMF, non_negative_factorization
from pynmf._core import nmf as core

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
SHRINKAGE = {"alpha_W": 0.01, "alpha_H": 0.02, "l1_ratio": 0.4}


def start(X, rank=3):
    rng = np.random.default_rng(2)
    return {"W": rng.random((len(X), rank)) + 0.1, "H": rng.random((rank, X.shape[1])) + 0.1}


def counts(rows=60, columns=90):
    return np.random.default_rng(0).poisson(0.1 * planted(rows, columns)).astype(float)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("beta", BETAS)
def test_kernels_match_the_formulas(isa, beta, dtype):
    tolerance = 3e-5 if dtype == np.float32 else 1e-11
    for rows, columns, rank in [(1, 1, 1), (3, 17, 2), (65, 33, 17), (600, 7, 5), (7, 1100, 6)]:
        X = planted(rows, columns).astype(dtype)
        weights = (planted(rows, columns, seed=3) * ~gaps(X.shape)).astype(dtype)
        W, H = start(X, rank).values()
        stored = sparse.csr_array(weights)
        listed = sparse.csr_array((X[weights > 0], stored.indices, stored.indptr), X.shape)
        for counted, given in (
            (np.ones_like(X), core.Dataset(X, beta=beta)),
            (weights, core.Dataset(X, beta=beta, weights=[weights])),
            (weights == 0, core.Dataset(X, beta=beta, weights=[], masks=[stored])),
            (weights, core.Dataset(listed, beta=beta, weights=[stored])),
        ):
            expected = loss(X, W @ H, beta, counted)
            assert given.error(W, H) ** 2 == pytest.approx(expected, tolerance)
            numerator, denominator = given.basis_gradient(W, H)
            powers = counted * (W @ H) ** (beta - 2.0)
            np.testing.assert_allclose(numerator, W.T @ (powers * X), tolerance)
            np.testing.assert_allclose(denominator, W.T @ (powers * (W @ H)), tolerance)


@pytest.mark.parametrize("penalty", [{}, SHRINKAGE])
@pytest.mark.parametrize("beta", [-0.5, 0, 0.5, 1, 1.5, 3])
def test_mu_takes_the_steps_of_scikit_learn(beta, penalty):
    X = planted()
    options = {"beta_loss": beta, "solver": "mu", "init": "custom", "max_iter": 8, "tol": 0}
    steps = []
    NMF(
        3, callback=lambda s: steps.append(s.coefficients() @ s.components()), **options, **penalty
    ).fit(X, **start(X))
    theirs = decomposition.NMF(3, **options, **penalty)
    W = theirs.fit_transform(X, **start(X))
    np.testing.assert_allclose(steps[-1], W @ theirs.components_, 1e-8)


@pytest.mark.parametrize("penalty", [{}, SHRINKAGE])
@pytest.mark.parametrize("beta", BETAS)
def test_the_fit_is_a_stationary_point_of_the_stated_objective(isa, beta, penalty):
    X = planted()
    weights = planted(seed=5) * ~gaps(X.shape)
    model = NMF(3, beta_loss=beta, gap_prior=0, tol=1e-13, max_iter=3000, **penalty)
    W, H = model.fit_transform(X, weights=weights), model.components_
    error, slopes = loss(X, W @ H, beta, weights), slope(X, W @ H, beta, weights)
    objective = error
    for factor, gradient, alpha in [
        (W, slopes @ H.T, penalty.get("alpha_W", 0) * X.shape[1]),
        (H, W.T @ slopes, penalty.get("alpha_H", 0) * X.shape[0]),
    ]:
        objective += alpha * (2 * 0.4 * factor.sum() + 0.6 * (factor**2).sum())
        gradient = gradient + alpha * (0.4 + 0.6 * factor)
        assert np.abs(gradient * factor).max() < 1e-4 * error
        assert gradient.min() * factor.max() > -1e-3 * error
    assert model.reconstruction_err_**2 == pytest.approx(error)
    assert model.objective_history_[-1] == pytest.approx(objective, 1e-6)


@pytest.mark.parametrize("solver", ["cd", "mu"])
@pytest.mark.parametrize("beta", [0, 1, 1.5, 2, 3])
def test_smoothing_minimises_its_stated_objective(beta, solver):
    X = planted()
    weights = 3.0 * ~gaps(X.shape)
    model = SFNMF(3, smoothness=0.5, beta_loss=beta, solver=solver, gap_prior=0, tol=1e-9)
    W, H = model.fit_transform(X, weights=weights), model.components_
    pull = 0.5 * np.average(X, weights=weights) ** (beta - 2) * chain(len(X)) @ W
    objective = loss(X, W @ H, beta, weights) + (W * pull).sum()
    gradient = slope(X, W @ H, beta, weights) @ H.T + pull
    assert np.abs(gradient * W).max() < 1e-6 * objective
    assert objective * (1 - 1e-9) <= model.objective_history_[-1] < 1.02 * objective


@pytest.mark.parametrize("estimator", [NMF, SFNMF, GNMF])
@pytest.mark.parametrize("beta", [0, 0.5, 1, 2.5])
@pytest.mark.parametrize("factor", [1e-30, 1e30])
def test_units_do_not_matter(estimator, beta, factor):
    X = planted().astype(np.float32)
    plain, scaled = (
        estimator(3, beta_loss=beta, tol=1e-4).fit(X * np.float32(c)) for c in (1, factor)
    )
    assert scaled.reconstruction_err_ / factor ** (beta / 2) == pytest.approx(
        plain.reconstruction_err_, 5e-3
    )


@pytest.mark.parametrize("beta", [0, 0.5, 1, 1.5, 3])
def test_the_defaults_fit_as_well_as_scikit_learn(beta):
    X = planted(80, 120, 5, 0.3)
    theirs = decomposition.NMF(5, beta_loss=beta, solver="mu", random_state=0).fit(X)
    ours = NMF(5, beta_loss=beta).fit(X)
    assert ours.converged_
    assert ours.reconstruction_err_ <= theirs.reconstruction_err_


@pytest.mark.parametrize("beta", [0, 0.5, 1])
def test_the_defaults_find_the_parts_of_heavy_tailed_data(beta):
    rng = np.random.default_rng(0)
    clean = rng.lognormal(0, 2, (150, 6)) @ rng.lognormal(0, 2, (6, 120))
    X = clean * rng.lognormal(0, 0.1, clean.shape)
    assert NMF(6, beta_loss=beta).fit(X).reconstruction_err_ ** 2 < loss(X, clean, beta)


@pytest.mark.parametrize("beta", [0.5, 1, 2.5])
@pytest.mark.parametrize("solver", ["cd", "mu"])
@pytest.mark.parametrize("form", [sparse.csr_array, sparse.csc_matrix])
def test_sparse_equals_dense(isa, form, solver, beta):
    X = counts()
    X[3] = X[:, 5] = 0
    stored = form(X)
    if form is sparse.csr_array:
        stored.indices, stored.indptr = stored.indices.astype(int), stored.indptr.astype(int)
    options = {"beta_loss": beta, "solver": solver, "init": "custom", "max_iter": 4}
    a, b = (NMF(3, **options, **SHRINKAGE).fit(data, **start(X)) for data in (X, stored))
    np.testing.assert_allclose(a.objective_history_, b.objective_history_, 1e-7)
    np.testing.assert_allclose(a.transform(X), a.transform(stored), atol=1e-6)


def test_sparse_counts_are_never_made_dense():
    X = sparse.random_array(
        (100_000, 100_000), density=2e-6, random_state=np.random.default_rng(0), format="csr"
    )
    tracemalloc.start()
    model = NMF(2, beta_loss="kullback-leibler", max_iter=2).fit(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 30e6
    assert never_rises(model.objective_history_)


@pytest.mark.parametrize("solver", ["cd", "mu"])
@pytest.mark.parametrize("form", [np.asarray, np.float32, sparse.csr_array])
def test_block_diagonal_counts_from_a_start_with_zeros(form, solver):
    X = np.kron(np.eye(2), counts(6, 8) + 1)
    W, H = np.kron(np.eye(2), np.ones((6, 1))), np.kron(np.eye(2), np.ones((1, 8)))
    W[0] = H[:, 9] = 0
    model = NMF(2, beta_loss=1, solver=solver, init="custom").fit(form(X), W=W, H=H)
    assert never_rises(model.objective_history_)
    # The multiplicative rule keeps a zero, which callers use to impose a structure.
    assert model.components_[:, 9].any() == (solver == "cd")


@pytest.mark.parametrize("beta", [0, 0.5, 1, 1.5, 3])
@pytest.mark.parametrize(("dtype", "accuracy"), [(np.float32, 1e-4), (np.float64, 1e-9)])
def test_transform_recovers_exact_coefficients(isa, beta, dtype, accuracy):
    rng = np.random.default_rng(0)
    W, H = rng.random((30, 6)) * (rng.random((30, 6)) < 0.7), rng.random((6, 70)) + 0.01
    W[:, 0] += 0.1
    found, *_ = non_negative_factorization(
        (W @ H).astype(dtype), H=H, update_H=False, beta_loss=beta
    )
    assert found.dtype == dtype
    np.testing.assert_allclose(found, W, atol=accuracy)


@pytest.mark.parametrize("beta", [0, 1])
def test_a_rows_code_depends_on_nothing_else(beta):
    X = planted()
    model = NMF(3, beta_loss=beta)
    W = model.fit_transform(X)
    np.testing.assert_array_equal(W, model.transform(X))
    np.testing.assert_allclose(W[7:8], model.transform(X[7:8]), 1e-9)


@pytest.mark.parametrize("solver", ["cd", "mu"])
def test_fixed_components_stay_and_the_rest_are_learned(solver):
    rng = np.random.default_rng(0)
    H = rng.gamma(0.5, 1, (3, 40))
    X = rng.gamma(1, 1, (50, 3)) @ H
    model = NMF(3, beta_loss=1, solver=solver, fixed_components=H[:2], max_iter=1000).fit(X)
    np.testing.assert_array_equal(model.components_[:2], H[:2])
    assert model.reconstruction_err_**2 < 1e-3 * X.sum()


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(
    ("dtype", "scale"), [("f4", 1e-30), ("f4", 1e30), ("f8", 1e-250), ("f8", 1e250)]
)
def test_rank_one_is_the_product_of_the_sums(form, dtype, scale):
    X = counts()
    model = NMF(1, beta_loss=1, max_iter=1, tol=0)
    W = model.fit_transform(form((scale * X).astype(dtype))).astype(float) / scale
    np.testing.assert_allclose(W @ model.components_, np.outer(X.sum(1), X.sum(0)) / X.sum(), 1e-4)


def test_itakura_saito_hears_quiet_bands_in_single_precision():
    X = planted(noise=0.01) * np.logspace(0, -25, 50)
    model = NMF(3, beta_loss=0, max_iter=500).fit(X.astype(np.float32))
    assert model.reconstruction_err_**2 < 2e-4 * X.size


@pytest.mark.parametrize(
    ("model", "X", "message"),
    [
        (NMF(2, beta_loss="kl"), planted(), "beta_loss must be one of"),
        (NMF(2, beta_loss=np.nan), planted(), "beta_loss must be one of"),
        (NMF(2, beta_loss=0), counts(), "X contains zeros"),
        (NMF(2, beta_loss=-1), sparse.csr_array(counts()), "X contains zeros"),
        (NMF(2, beta_loss=1), -planted(), "Negative values"),
        (SFNMF(2, beta_loss=1, formulation="published"), planted(), "only the squared loss"),
        (NMF(1, beta_loss=4, alpha_W=1e30, alpha_H=0), np.uint8([[41]]), "lower alpha_W"),
        (SFNMF(1000, beta_loss=1), planted(300, 2), "lower the rank"),
    ],
)
def test_refusals(model, X, message):
    with pytest.raises(ValueError, match=message):
        model.fit(X)


@pytest.mark.parametrize("beta", [0, 1, 1.5, 2])
@pytest.mark.parametrize(("columns", "rank"), [(37, 5), (300, 5), (300, 33), (90, 70), (40, 99)])
def test_rows_that_are_solved_together_do_not_affect_each_other(isa, columns, rank, beta):
    X = planted(21, columns)
    weights, H = planted(21, columns, seed=3), start(X, rank)["H"] ** 4
    W = core.Dataset(X, beta=beta, weights=[weights]).encode(H, core.Options(1))
    gradient = slope(X, W @ H, beta, weights) @ H.T
    assert np.abs(np.minimum(gradient, W)).max() < 1e-4
    for row in (0, 20):
        alone = core.Dataset(X[[row]], beta=beta, weights=[weights[[row]]])
        np.testing.assert_allclose(alone.encode(H, core.Options(1))[0], W[row], atol=1e-7)


@pytest.mark.parametrize("beta", [0, 1, 2])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(("dtype", "error"), [("f4", 1e-4), ("f8", 1e-9)])
def test_a_high_rank_with_twins_is_solved_exactly(isa, dtype, error, form, beta):
    rng = np.random.default_rng(0)
    H = rng.random((130, 300)) ** 4
    H[1], H[2] = H[0], 0
    X = (rng.random((5, 130)) ** 4 @ H * rng.gamma(50, 0.02, (5, 300))).astype(dtype)
    weights = (rng.random(X.shape) < 0.8).astype(dtype)
    values = form(X * weights if form is not np.asarray else X)
    W = core.Dataset(values, beta=beta, weights=[form(weights)]).encode(H, core.Options(1))
    gradient = slope(X, W @ H, beta, weights) @ H.T
    assert 50 < np.count_nonzero(W[0]) < 129
    assert np.abs(np.minimum(gradient / H.sum(1).max(), W)).max() < error
