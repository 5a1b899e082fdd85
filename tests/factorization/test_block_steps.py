"""Each step of the core against the equations."""

import factorization_reference as ref
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from pynmf import SFNMF
from pynmf._core import nmf as core

SHAPES = [(1, 1, 1), (5, 3, 2), (17, 65, 7), (33, 1100, 13), (530, 70, 3)]
TYPES = [(np.float64, 1e-9), (np.float32, 2e-3), (np.uint8, 2e-3)]


def started(shape, dtype, method, threads=1, phi=0.9, weight=0.7):
    """A solver on data that it does not rescale, or on bytes, with X, W, H and Q."""
    rows, columns, rank = shape
    rng = np.random.default_rng(rows)
    X = (rng.random((rows, columns)) * (255 if dtype == np.uint8 else 1)).astype(dtype)
    X[0, 0] = 1  # The core then leaves the scale of floats alone.
    W, H = ref.unit_length(rng.random((rows, rank)), rng.random((rank, columns)) + 0.01)
    W[::3, 0] *= rows == 1
    penalty = core.Penalty(core.Precision.autoregressive(rows, [phi]), weight)
    solver = core.Dataset(X).solver(core.Options(rank, penalty, method))
    solver.start_from(W, H, threads)
    return solver, X.astype(float), W, H, weight * ref.precision(rows, phi)


def assert_close(actual, expected, tolerance):
    assert_allclose(actual, expected, atol=tolerance * np.abs(expected).max())


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(("dtype", "tolerance"), TYPES)
@pytest.mark.parametrize("phi", [0.9, -0.5])
def test_multiplicative_steps(isa, shape, dtype, tolerance, phi):
    solver, X, W, H, Q = started(shape, dtype, core.Method.mu, 2, phi)
    solver.update_coefficients(2)
    W = ref.multiply_coefficients(X, W, H, Q)
    assert_close(solver.coefficients(), W, tolerance)
    solver.update_basis(2)
    W, H = ref.unit_length(W, ref.multiply_basis(X, W, H, Q))
    assert_close(solver.basis(), H, 100 * tolerance if dtype == np.float64 else tolerance)
    assert solver.objective() == pytest.approx(ref.objective(X, W, H, Q), rel=100 * tolerance)


def matches_some_sweep(actual, start, sweep, tolerance, finish=lambda factor: factor):
    """The core chooses how many sweeps pay for this shape."""
    for _ in range(40):
        start = sweep(start)
        if np.abs(actual - finish(start)).max() <= tolerance * np.abs(actual).max():
            return True
    return False


@pytest.mark.parametrize("shape", [*SHAPES[:4], (120, 70, 3)])
@pytest.mark.parametrize(("dtype", "tolerance"), TYPES)
@pytest.mark.parametrize(
    ("weight", "sweep"), [(0.7, ref.sweep_frames), (50, ref.sweep_coefficients)]
)
def test_coordinate_steps(isa, shape, dtype, tolerance, weight, sweep):
    solver, X, W, H, Q = started(shape, dtype, core.Method.cd, weight=weight)
    solver.update_basis(1)
    assert matches_some_sweep(
        solver.coefficients() @ solver.basis(),
        H,
        lambda H: ref.sweep_basis(X, W, H, Q),
        tolerance,
        lambda H: W @ H,
    )
    W, H = solver.coefficients(), solver.basis()
    solver.update_coefficients(1)
    assert matches_some_sweep(solver.coefficients(), W, lambda W: sweep(X, W, H, Q), tolerance)


@pytest.mark.parametrize("rank", [1, 3, 9, 70])
@pytest.mark.parametrize("kind", ["curvature", "graph"])
def test_frame_sweeps_under_other_penalties(isa, kind, rank):
    rng, rows = np.random.default_rng(rank), 75
    links = sparse.random_array((rows, rows), density=0.05, rng=rng)
    links = (links + links.T).tocsr()
    precision = (
        core.Precision.laplacian(links.indptr, links.indices, links.data)
        if kind == "graph"
        else core.Precision.autoregressive(rows, [2, -1])
    )
    X, Q = rng.random((rows, 90)), 0.4 * dense_form(precision, rows)
    W, H = ref.unit_length(rng.random((rows, rank)), rng.random((rank, 90)))
    options = core.Options(rank, core.Penalty(precision, 0.4))
    solver = core.Dataset(X).solver(options)
    solver.start_from(W, H, 1)
    solver.update_coefficients(1)
    found = solver.coefficients()
    assert matches_some_sweep(found, W, lambda W: ref.sweep_frames(X, W, H, Q), 1e-9)
    assert solver.objective() == pytest.approx(ref.objective(X, found, H, Q))


def test_published_algorithm_step_for_step():
    rng = np.random.default_rng(0)
    X, W, H = 200 * ref.planted(20, 50, 3, 0.1), rng.random((20, 4)), rng.random((4, 50))
    W[2], H[:, 7] = 0, 0
    model = SFNMF(
        4, smoothness=100, phi=0.9, formulation="published", init="custom", max_iter=25, tol=0
    )
    coefficients = model.fit_transform(X, W=W, H=H)
    Q = 100 * ref.precision(20, 0.9)
    for _ in range(25):
        W, H = ref.published_iteration(X, W, H, Q)
    assert_allclose(coefficients, W, rtol=1e-7)
    assert_allclose(model.components_, H, rtol=1e-7)
    eq_14 = ((X - W @ H) ** 2).sum() + np.trace(W.T @ Q @ W)
    assert model.objective_history_[-1] == pytest.approx(eq_14)


def dense_form(precision, size):
    parts = np.array([precision.multiply(column) for column in np.eye(size)])
    assert (parts >= 0).all()
    return parts[:, 0] - parts[:, 1]


@pytest.mark.parametrize("frames", [1, 2, 3, 9])
def test_precision_matrices(frames):
    make = core.Precision.autoregressive
    assert_allclose(dense_form(make(frames, [0.8]), frames), ref.precision(frames, 0.8))
    second = np.diff(np.eye(frames), 2, axis=0)
    assert_allclose(dense_form(make(frames, [2, -1]), frames), second.T @ second)


@pytest.mark.parametrize("width", [1, 2, 5, 12])
def test_banded_product(width):
    bands = np.random.default_rng(width).normal(size=(width, 9))
    bands[0] = 30
    upper = sum(np.diag(band[: 9 - b], b) for b, band in enumerate(bands[:9]))
    assert_allclose(dense_form(core.Precision.banded(bands), 9), upper + np.triu(upper, 1).T)


def test_uneven_times_give_the_precision_of_the_frames_kept():
    kept = np.array([0, 1, 2, 5, 6, 8, 9])
    covariance = np.linalg.inv(ref.precision(10, 0.8))[np.ix_(kept, kept)]
    precision = core.Precision.autoregressive(7, [0.8], times=0.04 * kept)
    assert_allclose(dense_form(precision, 7), np.linalg.inv(covariance), atol=1e-12)
