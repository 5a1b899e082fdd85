from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from sklearn.utils.estimator_checks import parametrize_with_checks
from weighted_reference import gaps, loss, never_rises, planted

from pynmf import GNMF, NMF, SFNMF, non_negative_factorization
from pynmf._core import nmf as core

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

FORMS = [np.asarray, np.asfortranarray, lambda X: X[::-1, ::-1], sparse.csr_array, sparse.csc_array]
MODELS = [
    (NMF, {}),
    (NMF, {"alpha_W": 0.1, "l1_ratio": 0.5}),
    (NMF, {"alpha_W": 1e30, "alpha_H": 0}),
    (SFNMF, {}),
    (SFNMF, {"smoothness": 1e30, "phi": 0.9}),
    (SFNMF, {"phi": (2, -1)}),
    (GNMF, {}),
]


@settings(max_examples=400)
@given(
    shape=st.tuples(st.integers(1, 20), st.integers(1, 20)),
    rank=st.sampled_from([1, 2, 5, 33, 65]),
    kind=st.sampled_from(
        [("u1", 50), ("f4", 1), ("f4", 1e-25), ("f4", 1e25), ("f8", 1), ("f8", 1e-40), ("i8", 9)]
    ),
    zeros=st.sampled_from([0, 0.5, 1]),
    hidden=st.sampled_from([0, 0.3, 0.9]),
    form=st.sampled_from(FORMS),
    model=st.sampled_from(MODELS),
    beta=st.sampled_from([-2, 0, 0.3, 1, 1.01, 1.6, 2, 2.5, 4]),
    solver=st.sampled_from(["cd", "mu"]),
    init=st.sampled_from([None, "random"]),
    seed=st.integers(0, 9),
)
def test_any_fit_is_finite_descends_and_reports_its_error(
    shape, rank, kind, zeros, hidden, form, model, beta, solver, init, seed
):
    rng = np.random.default_rng(seed)
    values = (rng.random(shape) + 0.2) * (rng.random(shape) >= zeros * (beta > 0))
    X = form((kind[1] * values).astype(kind[0]))
    mask = gaps(shape, hidden, seed + 10)
    mask[0, 0] = False
    options = {"beta_loss": beta, "solver": solver, "init": init, "random_state": 0, "max_iter": 8}
    fit = model[0](rank, **options, **model[1])
    if beta <= 0 and sparse.issparse(X):
        mask[:] = False
    try:
        W, H = fit.fit_transform(X, mask=mask), fit.components_
    except ValueError as error:
        if model[1].get("alpha_H") == 0 and "lower alpha_W" in str(error):
            return
        raise
    for factor in (W, H):
        assert (np.isfinite(factor) & (factor >= 0)).all()
    assert np.isfinite(fit.reconstruction_err_)
    if beta == 2 and not mask.any():
        return
    assert never_rises(fit.objective_history_)
    X = (X.toarray() if sparse.issparse(X) else X) / np.float64(kind[1])
    Y = W.astype(float) @ H / kind[1]
    if Y[~mask].min() > 1e-6:
        found = (fit.reconstruction_err_ / np.float64(kind[1]) ** (beta / 2)) ** 2
        assert found == pytest.approx(loss(X, np.where(mask, 1, Y), beta, ~mask), 1e-3, 1e-4)


@parametrize_with_checks([NMF(2, beta_loss=1), NMF(2, nan_policy="omit", beta_loss=1.5)])
def test_scikit_learn_contract(estimator, check):
    check(estimator)


def test_frames_keep_their_names():
    pandas = pytest.importorskip("pandas")
    X = pandas.DataFrame(
        planted(9, 3), index=range(5, 14), columns=["a", "b", "c"], dtype="Float64"
    )
    X.iloc[2, 1] = pandas.NA
    model = NMF(2, nan_policy="omit").set_output(transform="pandas")
    for W in (model.fit_transform(X), model.transform(X, mask=X.isna())):
        assert list(W.columns) == ["nmf0", "nmf1"]
        assert list(W.index) == list(X.index)
    assert list(model.feature_names_in_) == ["a", "b", "c"]
    with pytest.raises(ValueError, match="feature names"):
        model.transform(X[["b", "a", "c"]])


@pytest.mark.parametrize(
    ("W", "H", "message"),
    [
        (np.ones((2, 2)), -np.ones((2, 2)), r"Negative values in data passed to NMF \(input H\)"),
        (np.zeros((2, 2)), np.ones((2, 2)), r"\(input W\) is full of zeros"),
        (np.ones((3, 2)), np.ones((2, 2)), "wrong first dimension"),
        (np.ones((2, 2)), np.ones((2, 3)), "wrong second dimension"),
    ],
)
def test_bad_starts_are_refused_in_scikit_learns_words(W, H, message):
    with pytest.raises(ValueError, match=message):
        non_negative_factorization(np.ones((2, 2)), W, H, 2, init="custom")


@given(
    starts=st.lists(st.integers(-1, 4), max_size=4),
    indices=st.lists(st.integers(-1, 3), max_size=4),
    count=st.integers(0, 4),
    by_rows=st.booleans(),
)
def test_the_core_checks_sparse_structure(starts, indices, count, by_rows):
    given = SimpleNamespace(shape=(2, 2), format="csr" if by_rows else "csc", size=count)
    given.indptr, given.indices, given.data = (
        np.array(starts, int),
        np.array(indices, int),
        np.ones(count),
    )
    try:
        error = core.Dataset(given, beta=1).error(np.ones((2, 1)), np.ones((1, 2)))
    except ValueError as refusal:
        error = str(refusal)
    assert (
        "is damaged" in error
        if isinstance(error, str)
        else error**2 == pytest.approx(2 * (4 - starts[-1]))
    )


def test_the_core_checks_its_other_arguments():
    X, W, H = np.ones((3, 4)), np.ones((3, 2)), np.ones((2, 4))
    good = core.Dataset(X, beta=1)
    for call, message in [
        (lambda: core.Dataset(X, beta=1, weights=[X.T]).error(W, H), "shape of X"),
        (lambda: core.Dataset(X, beta=1, weights=[-X]).error(W, H), "Negative"),
        (lambda: core.Dataset(X, beta=np.nan).error(W, H), "beta"),
        (lambda: good.error(W, H.T), "shapes"),
        (lambda: good.basis_gradient(-W, H), "nonnegative"),
        (lambda: good.encode(H[:0], core.Options(1)), "rank"),
        (
            lambda: good.encode(
                H, core.Options(1, core.Penalty(core.Precision.autoregressive(9, [1]), 1))
            ),
            "row",
        ),
        (lambda: good.solver(core.Options(2, fixed=3)), "fixed"),
        (lambda: good.solver(core.Options(2)).advance(1, 1), "needs a start"),
        (lambda: good.solver(core.Options(2)).basis(), "needs a start"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()


@pytest.mark.parametrize("transpose", [False, True])
def test_a_long_matrix_starts_from_a_sample(transpose):
    X = np.random.default_rng(0).poisson(5 * planted(4000, 30, 3, 0)).astype(np.float32)
    X = X.T if transpose else X
    dense, stored = (NMF(3, beta_loss=1).fit(x) for x in (X, sparse.csr_array(X)))
    assert dense.objective_history_[0] < X.size  # Twice the divergence of a count is about 1.
    assert stored.reconstruction_err_ == pytest.approx(dense.reconstruction_err_, 1e-3)
