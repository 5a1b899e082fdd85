"""`sparsity=`, against its formula and its conditions for a minimum."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.special import kl_div

from pynmf import GNMF, NMF, SFNMF

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


def mixtures(seed=0, rows=80):
    """Each row holds about two of six parts."""
    rng = np.random.default_rng(seed)
    W = rng.uniform(1, 2, (rows, 6)) * (rng.random((rows, 6)) < 0.3)
    return W @ rng.random((6, 300)) ** 4 + 0.3 * rng.random((rows, 300)), W


@pytest.mark.parametrize("solver", ["cd", "mu"])
@pytest.mark.parametrize(("beta", "masked"), [(2, False), (2, True), (1, False), (1, True)])
@pytest.mark.parametrize("shape", [(80, 300), (80, 30)])
def test_the_objective_and_the_coefficients_follow_the_formula(isa, shape, beta, masked, solver):
    X = mixtures()[0][:, : shape[1]]
    known = np.random.default_rng(1).random(shape) > 0.2 * masked
    last = []
    model = NMF(6, sparsity=0.05, beta_loss=beta, solver=solver, gap_prior=0, max_iter=30, tol=0)
    model.callback = lambda step: last.append((step.coefficients(), step.components()))
    best = model.fit_transform(X, mask=~known)
    seen = X * known
    sizes = np.linalg.norm(seen, axis=1) * ((seen**2).sum(1) / seen.sum(1)) ** (beta - 2)

    W, H = last[-1]
    losses = (X - W @ H) ** 2 if beta == 2 else 2 * kl_div(X, W @ H)
    assert_allclose(np.linalg.norm(H, axis=1), 1)
    assert model.objective_history_[-1] == pytest.approx(
        losses[known].sum() + 0.1 * sizes @ W.sum(1)
    )
    assert np.diff(model.objective_history_).max() < 1e-9

    Y = (best @ H).clip(1e-300)
    slope = (known * (Y - X) * Y ** (beta - 2.0)) @ H.T + 0.05 * sizes[:, None]
    assert np.abs(np.minimum(slope, best)).max() < 1e-5


@pytest.mark.parametrize("kind", [NMF, SFNMF, GNMF])
@pytest.mark.parametrize("beta", [2, 1])
def test_more_sparsity_gives_more_zeros(kind, beta):
    X, _ = mixtures()
    models = [kind(6, sparsity=weight, beta_loss=beta) for weight in (0, 0.03, 0.3)]
    zeros = [(model.fit_transform(X) == 0).mean() for model in models]
    assert zeros[0] < zeros[1] < zeros[2]
    assert all((np.diff(model.objective_history_) <= 0).all() for model in models)


@pytest.mark.parametrize("mask", [None, np.arange(300) == 7])
def test_with_smoothness_the_coefficients_are_at_a_minimum(mask):
    X, _ = mixtures()
    model = SFNMF(6, smoothness=0.5, sparsity=0.05, gap_prior=0)
    W, H = model.fit_transform(X, mask=mask), model.components_
    known = np.ones(300) if mask is None else ~mask
    change = np.diff(np.eye(len(X)), axis=0)
    slope = ((W @ H - X) * known) @ H.T + 0.5 * change.T @ change @ W
    slope += 0.05 * np.linalg.norm(X * known, axis=1, keepdims=True)
    assert np.abs(np.minimum(slope, W)).max() < 1e-4


@given(seed=st.integers(0, 99), exponent=st.integers(-60, 60), beta=st.sampled_from([1, 2]))
def test_units_and_other_rows_change_nothing(seed, exponent, beta):
    X, _ = mixtures(seed, 20)
    model = NMF(3, sparsity=0.1, beta_loss=beta)
    W = model.fit_transform(X)
    assert_allclose(model.transform(X[3:5]), W[3:5], atol=1e-7)
    assert_allclose(model.fit_transform(X * 4.0**exponent) / 4.0**exponent, W, atol=1e-7)


def test_sparse_equals_dense():
    X = mixtures()[0].round()
    assert_allclose(
        *(NMF(6, sparsity=0.05).fit_transform(A) for A in (sparse.csr_array(X), X)), atol=1e-8
    )


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (NMF(2, sparsity=-1), "sparsity must be"),
        (NMF(2, sparsity=0.1, alpha_W=1), "cannot be combined"),
        (SFNMF(2, sparsity=0.1, formulation="published"), "has no sparsity"),
    ],
)
def test_what_cannot_work_is_refused(model, message):
    with pytest.raises(ValueError, match=message):
        model.fit(mixtures()[0])
