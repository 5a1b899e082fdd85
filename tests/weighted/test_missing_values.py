import factorization_reference as plain
import numpy as np
import pytest
from scipy import optimize, sparse
from scipy.linalg import block_diag
from weighted_reference import gaps, never_rises, planted

from pynmf import GNMF, NMF, SFNMF
from pynmf._core import nmf as core

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


def outcome(model, X, **given):
    W = model.fit_transform(X, **given)
    assert never_rises(model.objective_history_)
    parts = W, model.components_, model.objective_history_, model.reconstruction_err_
    return np.concatenate([np.ravel(part) for part in (*parts, model.transform(X, **given))])


@pytest.mark.parametrize("estimator", [NMF, SFNMF, GNMF])
@pytest.mark.parametrize("solver", ["cd", "mu"])
@pytest.mark.parametrize(("beta", "init"), [(2, None), (2, "nndsvda"), (1, "random"), (0, None)])
def test_entries_that_are_left_out_have_no_influence(estimator, solver, beta, init):
    X, mask = planted(), gaps((40, 50))
    mask[4] = mask[:, 9] = True
    model = estimator(3, solver=solver, beta_loss=beta, init=init, random_state=0, max_iter=10)
    expected = outcome(model, X, mask=mask)
    junk = np.where(mask, np.resize([np.nan, np.inf, -5, 0, 1e300], X.shape), X)
    before = junk.copy()
    half = mask & gaps(X.shape, 0.5, seed=4)
    for data, given in [
        (junk, {"mask": mask}),
        (junk, {"mask": sparse.coo_array(mask)}),
        (junk, {"weights": 1.0 - mask}),
        (junk, {"mask": mask, "weights": np.where(mask, 1e200, 1)}),
        (np.ma.array(junk, mask=mask), {}),
        (list(np.ma.array(junk, mask=mask)), {}),
        (np.ma.array(junk, mask=half), {"mask": mask & ~half}),
        (np.ma.array(junk, mask=mask).reshape(40, 5, 10), {}),
    ]:
        np.testing.assert_array_equal(outcome(model, data, **given), expected)
    model.set_params(nan_policy="omit")
    np.testing.assert_array_equal(outcome(model, np.where(mask, np.nan, X)), expected)
    np.testing.assert_array_equal(junk, before)


@pytest.mark.parametrize("beta", [1, 2])
def test_sparse_data_takes_masks_weights_and_nan(beta):
    X, mask = planted() * gaps((40, 50), 0.4, seed=7), gaps((40, 50))
    rng = np.random.default_rng(0)
    start = {"W": rng.random((40, 3)), "H": rng.random((3, 50))}
    rows, junk = rng.random((40, 1)), sparse.csc_array(np.where(mask, np.nan, X))

    def history(data, nan_policy="raise", **given):
        model = NMF(3, beta_loss=beta, init="custom", max_iter=5, nan_policy=nan_policy)
        return model.fit(data, **start, **given).objective_history_

    expected = history(X, mask=mask, weights=rows)
    for found in (
        history(junk, mask=mask, weights=rows),
        history(junk, mask=sparse.csr_array(mask), weights=rows),
        history(junk, "omit", weights=rows),
        history(junk, weights=sparse.csr_array(rows * ~mask)),
        history(junk, "omit", weights=sparse.csr_array(rows * np.ones(50))),
    ):
        np.testing.assert_allclose(found, expected, 1e-8)


def test_sparse_weights_visit_only_their_own_entries():
    # A visit to all 10^11 entries would not end. Half of those that count are zeros of X.
    weights = sparse.random_array(
        (300_000, 300_000), density=1e-7, random_state=np.random.default_rng(0), format="csr"
    )
    X = weights.copy()
    X.data[::2] = 0
    X.eliminate_zeros()
    model = NMF(1, max_iter=2).fit(X, weights=weights)
    assert model.reconstruction_err_**2 < (weights * X * X).sum()


@pytest.mark.parametrize("rank", [3, 40])
def test_a_low_rank_matrix_is_completed(rank):
    X = planted(150, 200, noise=0)
    mask = gaps(X.shape, 0.6 if rank == 3 else 0.1)
    model = NMF(rank, max_iter=300 if rank == 3 else 40)
    filled = model.inverse_transform(model.fit_transform(X, mask=mask))
    assert np.median(np.abs(filled - X)[mask]) < (1e-5 if rank == 3 else 2e-2) * X.mean()


def test_transform_is_weighted_nnls(isa):
    X = planted(noise=0.8)
    weights = planted(seed=2) * ~gaps(X.shape, 0.5)
    model = NMF(7).fit(X)
    for x, root, w in zip(X, weights**0.5, model.transform(X, weights=weights), strict=True):
        expected = optimize.nnls(model.components_.T * root[:, None], x * root)[0]
        np.testing.assert_allclose(w, expected, atol=1e-9)


@pytest.mark.parametrize("beta", [1, 2])
def test_a_weight_of_two_counts_a_row_twice(beta):
    X, repeats = planted(noise=0.3), np.arange(40) % 3 + 1
    model = NMF(3, beta_loss=beta, tol=1e-9, max_iter=2000)
    error = model.fit(X, weights=repeats[:, None]).reconstruction_err_
    assert error == pytest.approx(model.fit(np.repeat(X, repeats, 0)).reconstruction_err_, 1e-6)


@pytest.mark.parametrize("shape", [(), (40, 1), (50,), (1, 50), (5, 10), (40, 1, 1), (40, 1, 10)])
def test_weights_are_broadcast(shape):
    X, weights = planted().reshape(40, 5, 10), np.random.default_rng(0).random(shape) + 0.5
    whole = np.broadcast_to(weights, X.shape if shape in [(5, 10)] or len(shape) == 3 else (40, 50))
    model = NMF(3, max_iter=3)
    np.testing.assert_array_equal(
        outcome(model, X, weights=weights), outcome(model, X, weights=whole.reshape(40, 50).copy())
    )


@pytest.mark.parametrize("solver", ["cd", "mu"])
@pytest.mark.parametrize("beta", [1, 2])
def test_sfnmf_fills_dropped_frames_from_their_neighbours(solver, beta):
    time = np.arange(120)[:, None]
    X = (1.1 + np.sin(time / [9, 14, 20])) @ np.random.default_rng(0).gamma(1, 1, (3, 60))
    dropped = np.isin(time, [10, 30, 31, 32, 33, 77, 78])
    model = SFNMF(3, solver=solver, beta_loss=beta)
    W = model.fit_transform(np.where(dropped, 0, X), mask=dropped)
    np.testing.assert_allclose(W[10], (W[9] + W[11]) / 2, 1e-6)
    np.testing.assert_allclose(W[29:35], np.linspace(W[29], W[34], 6), 1e-6)
    missed = (model.inverse_transform(W) - X)[dropped[:, 0]]
    assert np.abs(missed).mean() < 0.03 * X.mean()


def test_a_row_with_nothing_in_it_has_no_coefficients():
    X, model = planted(), NMF(3, nan_policy="omit")
    X[5] = np.nan
    assert not model.fit_transform(X)[5].any()
    assert not model.transform(X[5:6]).any()


def test_an_empty_mask_gives_the_plain_fit():
    X = planted()
    np.testing.assert_array_equal(outcome(NMF(3), X, mask=X < 0), outcome(NMF(3), X))


@pytest.mark.parametrize("estimator", [NMF, SFNMF])
@pytest.mark.parametrize(
    ("beta", "form"), [(2, np.float32), (0.5, np.uint8), (1, sparse.csr_array)]
)
def test_threads_and_memory_change_no_bit(estimator, beta, form):
    X = form(planted(300, 700) * gaps((300, 700), 0.5))
    given = {} if beta == 1 else {"mask": gaps(X.shape, seed=3)}
    first, *others = (
        outcome(estimator(4, beta_loss=beta, max_iter=3, **options), X, **given)
        for options in ({"n_threads": 1}, {"n_threads": 3}, {"max_memory": 2**20})
    )
    for other in others:
        np.testing.assert_array_equal(other, first)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"mask": np.ones((40, 50))}, "mask must be boolean"),
        ({"mask": np.zeros((50, 40), bool)}, r"mask has shape \(50, 40\)"),
        ({"mask": True}, "leave no entry"),
        ({"weights": 0}, "leave no entry"),
        ({"weights": np.ones(40)}, r"weights\[:, None\]"),
        ({"weights": -np.eye(40, 50, 2)}, "-1.0 at row 0, column 2"),
        ({"weights": sparse.eye_array(40, 50, k=3) * np.nan}, "NaN at row 0, column 3"),
        ({"weights": "heavy"}, "real numbers"),
    ],
)
def test_bad_masks_and_weights(given, message):
    with pytest.raises(ValueError, match=message):
        NMF(2).fit(planted(), **given)


@pytest.mark.parametrize("value", [np.nan, np.inf, -1])
def test_bad_entries_that_count_are_still_reported(value):
    X = planted()
    X[3, 4] = value
    with pytest.raises(ValueError, match="row 3, column 4"):
        NMF(2).fit(X, mask=np.eye(40, 50, dtype=bool))


@pytest.mark.parametrize("options", [{"beta_loss": 1}, {"nan_policy": "omit"}])
def test_stored_arrays_are_refused(tmp_path, options):
    h5py = pytest.importorskip("h5py")
    with h5py.File(tmp_path / "x.h5", "w") as file, pytest.raises(ValueError, match="in memory"):
        NMF(2, **options).fit(file.create_dataset("x", data=planted()))


def test_a_high_rank_fills_the_gaps_of_a_video(data):
    X = np.load(data / "expressions/aligned/lp_d9.npz")["frames"][:200].reshape(200, -1)[:, ::4]
    mask = np.random.default_rng(0).random(X.shape) < 0.2
    model = NMF(50, max_iter=10, tol=0)
    errors = X - model.inverse_transform(model.fit_transform(X, mask=mask))
    assert np.sqrt(np.mean(errors[mask] ** 2)) < 3  # A start from the typical values gives over 7.


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("dtype", [np.uint8, np.float32, np.float64])
@pytest.mark.parametrize("shape", [(1, 1), (3, 513), (70, 5)])
def test_the_core_fills_gaps_and_copies_the_rest(isa, shape, dtype, order):
    rng = np.random.default_rng(0)
    X, kept = rng.integers(0, 200, shape).astype(dtype, order), rng.random(shape) < 0.5
    kept[0, 0] = True
    seen, counts = np.where(kept, X, 0.0).astype(float), kept.sum(0)
    means = np.where(counts, seen.sum(0) / counts.clip(1), seen.sum() / counts.sum())
    gains = np.divide(seen.sum(1), kept @ means, np.ones(len(X)), where=kept @ means > 0)
    typical = np.minimum(np.outer(gains, means), seen.max())
    for weights in (kept.view(np.uint8), 0.5 * kept, sparse.csc_array(2.0 * kept)):
        filled = core.Dataset(X, 2, weights=[weights]).values
        np.testing.assert_array_equal(filled[kept], X[kept])
        np.testing.assert_allclose(filled[~kept], typical[~kept], 1e-5, 1.01 * (dtype == np.uint8))


def test_weighted_mu_stops_by_tol():
    X = planted()
    model = NMF(3, solver="mu", init="random", random_state=0, tol=1e-2, max_iter=5000)
    history = model.fit(X, mask=gaps(X.shape)).objective_history_
    gains = (history[:-10] / history[10:] - 1) / 10
    assert gains[-1] <= 25 * 1e-3  # The most that the stopping rule allows.
    assert model.set_params(tol=1e-3).fit(X, mask=gaps(X.shape)).n_iter_ > len(history)


@pytest.mark.parametrize("rank", [5, 17, 33])
def test_smoothed_transform_reaches_the_minimum_when_components_are_alike(isa, rank):
    X = plain.nearly_still_video(rank + 20, 200)
    H = X[:rank] / np.linalg.norm(X[:rank], axis=1, keepdims=True)
    X, kept = X[-24:], np.random.default_rng(0).random((24, 200)) > 0.3
    W = SFNMF(rank, fixed_components=H).fit(X).transform(X, mask=~kept)
    Q = 0.03 * plain.precision(24, 1)
    system = block_diag(*(H * row @ H.T for row in kept)) + np.kron(Q, np.eye(rank))
    best = plain.quadratic_minimum(system, (X * kept @ H.T).ravel()).reshape(24, rank)
    found, least = (plain.objective(np.where(kept, X, V @ H), V, H, Q) for V in (W, best))
    assert found == pytest.approx(least, rel=1e-4)
