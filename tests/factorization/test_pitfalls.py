"""Faults that users of other NMF libraries have met."""

import factorization_reference as ref
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import ConvergenceWarning

from pynmf import GNMF, NMF, SFNMF

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
every_model = pytest.mark.parametrize("Model", [NMF, SFNMF, GNMF])
every_solver = pytest.mark.parametrize("solver", ["cd", "mu"])


def relative_error(model, X):
    W = model.fit_transform(X).astype(float)
    assert np.isfinite(W).all()
    assert np.isfinite(model.components_).all()
    size = float(X.max()) or 1
    X = X.astype(float) / size
    error = np.linalg.norm(X - W / size @ model.components_)
    assert model.reconstruction_err_ / size == pytest.approx(error, rel=1e-3, abs=1e-5)
    return error / (np.linalg.norm(X) or 1)


@every_model
@every_solver
def test_units_do_not_matter(Model, solver):
    X = (60 * ref.planted(40, 90, 4, 0.5)).astype(np.uint8)
    model = Model(4, solver=solver)
    expected = relative_error(model, X)
    for factor in (2.0**20, 1e-30, 1e30, 1 / 255):
        assert relative_error(model, X * np.float32(factor)) == pytest.approx(expected, rel=2e-3)
    for factor in (1e-300, 1e300):
        assert relative_error(model, X * factor) == pytest.approx(expected, rel=2e-3)


@every_model
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_fit_transform_equals_transform(Model, dtype):
    X = ref.planted(70, 50, 5, 0.1).astype(dtype)
    model = Model(5)
    W = model.fit_transform(X)
    assert W.dtype == model.components_.dtype == dtype
    assert_array_equal(model.transform(X), W)
    if Model is NMF:
        assert_allclose(np.vstack([model.transform(row[None]) for row in X]), W, atol=1e-6)


BORDERED = np.pad(np.outer(np.arange(1, 8), np.arange(1, 6)), 3)
RANK_ONE = np.array([[1, 2, 0], [3, 6, 0]])


@every_solver
@pytest.mark.parametrize("rank", [1, 2, 5])
@pytest.mark.parametrize(
    "X", [RANK_ONE, RANK_ONE.T, np.zeros((4, 6)), np.full((9, 70), 7), BORDERED]
)
def test_degenerate_data_is_fitted_exactly(X, rank, solver):
    assert relative_error(NMF(rank, solver=solver), X) < 1e-6


@pytest.mark.parametrize("Model", [SFNMF, GNMF])
@pytest.mark.parametrize("level", [0, 7])
def test_a_constant_video_is_fitted_exactly(Model, level):
    assert relative_error(Model(3), np.full((9, 8, 8), level, np.uint8).reshape(9, -1)) < 1e-6


@every_model
@every_solver
@pytest.mark.parametrize("init", [None, "random"])
def test_rank_above_the_data(Model, solver, init):
    assert (
        relative_error(
            Model(2, solver=solver, init=init, random_state=0), np.array([[0, 1], [0, 0]])
        )
        < 0.1
    )
    assert (
        relative_error(Model(5, solver=solver, init=init, random_state=0), ref.planted(3, 100, 3))
        < 0.1
    )


@every_solver
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("weight", [1e6, 1e30, 1e300])
def test_huge_penalties(solver, dtype, weight):
    X = ref.planted(20, 30, 3).astype(dtype)
    flat = np.linalg.norm(X - X.mean(0)) / np.linalg.norm(X)
    assert relative_error(SFNMF(3, smoothness=weight, solver=solver), X) <= (
        1.01 * flat if solver == "cd" else 1
    )
    assert relative_error(GNMF(3, smoothness=weight, solver=solver), X) <= 1
    for ratio in (0, 1):
        assert relative_error(
            NMF(3, alpha_W=weight, l1_ratio=ratio, solver=solver), X
        ) == pytest.approx(1)


@every_model
@pytest.mark.parametrize("shape", [(6, 9), (1, 9), (6, 1), (1, 1)])
def test_rank_one_shapes(Model, shape):
    model = Model(1)
    assert model.fit_transform(ref.planted(*shape, 2)).shape == (shape[0], 1)
    assert model.components_.shape == (1, shape[1])


@pytest.mark.parametrize("shape", [(50, 80), (300, 20)])
def test_exact_low_rank(shape):
    model = NMF(3, max_iter=1000)
    assert relative_error(model, ref.planted(*shape, 3)) < 1e-6
    assert (model.objective_history_ >= 0).all()


def test_transform_in_another_precision():
    X = ref.planted(20, 30, 3, 0.1)
    model = NMF(3).fit(X)
    W = model.transform(X.astype(np.float32))
    assert W.dtype == np.float32
    assert_allclose(W, model.transform(X), atol=1e-5)


@every_model
@every_solver
def test_one_iteration(Model, solver):
    with pytest.warns(ConvergenceWarning) as caught:
        model = Model(3, max_iter=1, solver=solver).fit(ref.planted(20, 30, 5))
    assert (model.n_iter_, model.converged_, len(caught)) == (1, False, 1)


def test_multiplicative_updates_leave_no_subnormals():
    rng = np.random.default_rng(0)
    X = (rng.random((300, 200)) * (rng.random((300, 200)) > 0.7)).astype(np.float32)
    smallest = []

    def look(step):
        if step.n_iter == 1000:
            smallest.extend(
                factor[factor > 0].min() for factor in (step.coefficients(), step.components())
            )

    NMF(10, solver="mu", max_iter=1000, tol=0, callback=look).fit(X)
    assert smallest[0] > 1e-39
    assert smallest[1] > np.finfo(float).tiny
    assert np.float32(1e-38) / np.float32(4) > 0  # The caller's own mode is restored.


@every_model
def test_the_callers_arrays_are_unchanged(Model):
    rng = np.random.default_rng(0)
    arrays = rng.random((9, 12)), rng.random((9, 2)), rng.random((2, 12))
    copies = [array.copy() for array in arrays]
    Model(2, init="custom").fit(arrays[0], W=arrays[1], H=arrays[2])
    for array, copy in zip(arrays, copies, strict=True):
        assert_array_equal(array, copy)


@pytest.mark.parametrize(
    ("value", "word"), [(np.nan, "NaN"), (np.inf, "infinity"), (-2, "Negative")]
)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("order", "CF")
def test_bad_entries_are_located(isa, value, word, dtype, order):
    X = np.ones((40, 70), dtype, order)
    X[0, 0] = -0.0
    model = NMF(1).fit(X)
    X[31, 5] = value
    for call in (model.fit, model.transform):
        with pytest.raises(ValueError, match=f"{word}.*row 31, column 5"):
            call(X)
