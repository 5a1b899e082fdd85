"""The core's pieces against their literal forms."""

import os
import signal
import threading
import time

import numpy as np
import pytest
import recognition_reference as reference
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, sparse

from pynmf._core import margin
from pynmf._core.nmf import Dataset, Precision
from pynmf.recognition._repair import fit_appearance
from pynmf.recognition._whitening import Whitening

SHAPE, SAMPLES, RANK = (7, 5), 21, 4
PIXELS = SHAPE[0] * SHAPE[1]
rng = np.random.default_rng(0)
X = rng.random((SAMPLES, PIXELS))
LINKS = np.triu(rng.random((SAMPLES, SAMPLES)) < 0.2, 1)
ADJACENCY = sparse.csr_array(1.0 * (LINKS | LINKS.T))
LOADINGS = rng.random((3, PIXELS))
START = rng.random((RANK, PIXELS)), rng.random((SAMPLES, RANK))


def terms(weight):
    graph = Precision.laplacian(ADJACENCY.indptr, ADJACENCY.indices, ADJACENCY.data)
    single = {
        "dispersion": {"spatial": weight, "image_width": SHAPE[1]},
        "loadings": {"spatial": weight, "loadings": LOADINGS},
        "graph": {"smoothness": weight, "graph": graph},
        "codes": {"margin": weight, "labels": np.arange(SAMPLES) % 3},
    }
    single["projections"] = single["codes"] | {"projected": X - X.mean(axis=0)}
    return single | {
        "signed": single["projections"] | {"signed_basis": True},
        "all": single["dispersion"] | single["graph"] | single["projections"],
        "all on codes": single["dispersion"] | single["graph"] | single["codes"],
    }


def started(name, weight=0.7):
    solver = margin.Solver(X, **terms(weight)[name])
    solver.start_from(*START[::-1], 0)
    return solver


@pytest.mark.parametrize("shape", [(1, 1), (1, 9), (9, 1), (7, 5), (16, 17)])
def test_dispersion_product_equals_the_dense_one(shape):
    images = np.random.default_rng(0).normal(size=(3, shape[0] * shape[1]))
    expected = images @ reference.dispersion_matrix(shape)
    assert_allclose(margin.dispersion_product(images, shape[1]), expected, atol=1e-14)


def test_quadratic_penalties_equal_their_formulas():
    basis, codes = START
    affinity = LOADINGS.T @ LOADINGS
    spatial = {
        "dispersion": reference.dispersion_matrix(SHAPE),
        "loadings": reference.laplacian(affinity) / affinity.sum(axis=1).mean(),
    }
    expected = {name: np.trace(basis @ E @ basis.T) / RANK for name, E in spatial.items()}
    expected["graph"] = (
        np.trace(codes.T @ reference.laplacian(ADJACENCY.toarray()) @ codes) / SAMPLES
    )
    for name, value in expected.items():
        assert started(name).penalty(basis, codes)[0] == pytest.approx(0.7 * value, rel=1e-12)


@pytest.mark.parametrize("name", terms(1))
def test_gradients_equal_finite_differences(name, isa):
    solver, rng = started(name), np.random.default_rng(1)
    point = [solver.basis(), solver.coefficients() / solver.spread()]
    _, *gradients = solver.penalty(*point)
    assert any(gradient.any() for gradient in gradients)
    for which in (0, 1) * 3:
        steps = [np.zeros_like(factor) for factor in point]
        steps[which] = 1e-6 * rng.normal(size=point[which].shape)
        above, below = (
            solver.penalty(*(p + s * d for p, d in zip(point, steps, strict=True)))[0]
            for s in (1, -1)
        )
        expected = (gradients[which] * steps[which]).sum()
        assert (above - below) / 2 == pytest.approx(expected, rel=1e-4, abs=1e-14)


@pytest.mark.parametrize("weight", [0.01, 1, 100])
@pytest.mark.parametrize("name", terms(1))
def test_no_block_step_raises_the_objective(name, weight):
    solver = started(name, weight)
    values = [solver.objective()]
    for step in [solver.update_basis, solver.update_codes, solver.update_margin] * 60:
        step()
        values.append(solver.objective())
    assert np.diff(values).max() <= 1e-12 * values[0]
    assert values[-1] < 0.9 * values[0]

    basis, codes, spread = solver.basis(), solver.coefficients(), solver.spread()
    assert spread == pytest.approx(np.sqrt(X.var(axis=0).sum()))
    error = ((X - codes @ basis) ** 2).sum() / SAMPLES / spread**2
    assert values[-1] == pytest.approx(error + solver.penalty(basis, codes / spread)[0], rel=1e-9)


@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.uint8])
@pytest.mark.parametrize("size", [(1, 1, 1), (5, 33, 3), (73, 65, 13), (150, 530, 25)])
@pytest.mark.parametrize("signed", [False, True])
def test_sweeps_equal_the_literal_ones(size, dtype, signed, isa):
    (n, pixels, rank), rng = size, np.random.default_rng(0)
    data = rng.integers(1, 256, (n, pixels)).astype(dtype)
    solver = margin.Solver(data, signed_basis=signed)
    solver.start_from(rng.random((n, rank)), rng.random((rank, pixels)), 0)
    basis, codes = solver.basis(), solver.coefficients().T
    basis = reference.sweep_basis(basis, codes @ codes.T, codes @ data, signed)
    codes = reference.sweep_codes(codes, basis @ basis.T, basis @ data.T)
    solver.update_basis()
    solver.update_codes()
    tolerance = 1e-10 if dtype == np.float64 else 1e-3
    assert_allclose(solver.basis(), basis, atol=tolerance * abs(basis).max())
    assert_allclose(solver.coefficients(), codes.T, atol=tolerance * codes.max())


@pytest.mark.parametrize("ridge", [1e-4, 1e-2, 10])
@pytest.mark.parametrize(("classes", "rank"), [(2, 1), (3, 5), (9, 33)])
def test_margin_solve_equals_scipy(classes, rank, ridge, isa):
    rng = np.random.default_rng(0)
    labels = np.arange(67) % classes
    features = (rng.normal(size=(67, rank)) + rng.normal(size=(classes, rank))[labels]) / rank**0.5
    weights, value, converged = margin.fit_margin(features, labels, ridge, tolerance=1e-8)

    def objective(flat):
        value, gradient = reference.hinge(features, labels, flat.reshape(weights.shape), ridge)
        return value, gradient.ravel()

    options = {"ftol": 1e-15, "gtol": 1e-10}
    best = optimize.minimize(
        objective, np.zeros(weights.size), jac=True, method="L-BFGS-B", options=options
    )
    assert converged
    assert value == pytest.approx(objective(weights)[0], rel=1e-9)
    assert value == pytest.approx(best.fun, rel=1e-7)
    assert_allclose(weights[:, :-1], best.x.reshape(weights.shape)[:, :-1], atol=2e-3)


def test_margin_solve_reports_too_few_iterations():
    assert not margin.fit_margin(X, np.arange(SAMPLES) % 3, 1e-3, max_iterations=2)[2]


@pytest.mark.parametrize("shrinkage", [1e-4, 0.4])  # In float64, and for images in float32.
@pytest.mark.parametrize("samples", [9, 60])
@pytest.mark.parametrize("shape", [None, (6, 5), (5, 6), (30, 1), (1, 30)])
def test_whitening_equals_the_dense_inverse(shape, samples, shrinkage):
    rng = np.random.default_rng(0)
    data, labels = Dataset(rng.random((samples, 30)) * rng.random(30)), np.arange(samples) % 3
    rows, tolerance = data.values * data.scale, 1e-5 if shape or shrinkage < 0.1 else 1e-10
    inverse = Whitening(data, labels, shape, shrinkage).solve(np.eye(30))
    product = inverse @ reference.covariance(rows, labels, shape, shrinkage)
    assert_allclose(product / product[0, 0], np.eye(30), atol=tolerance)

    whitening, mean = Whitening(data, labels, shape, shrinkage, True), rows.mean(axis=0)
    limit = inverse - np.outer(inverse @ mean, inverse @ mean) / (mean @ inverse @ mean)
    assert_allclose(whitening.solve(np.eye(30)), limit, atol=tolerance)
    assert_allclose(whitening.samples(), (rows - mean) @ limit, atol=tolerance)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("shape", [(1, 1), (5, 70), (32, 3), (33, 4200), (150, 97), (530, 65)])
def test_product_and_inverse_equal_numpy(shape, dtype, isa):
    rng = np.random.default_rng(0)
    a, b = rng.normal(size=shape).astype(dtype), rng.normal(size=(67, shape[1])).astype(dtype).T
    tolerance = 3000 * np.finfo(dtype).eps
    assert_allclose(margin.product(a, b), a.astype(float) @ b, atol=tolerance * shape[1] ** 0.5)
    inverse, shifted = margin.shifted_gram_inverse(a, 1), a.astype(float) @ a.T + np.eye(len(a))
    assert_allclose(inverse @ shifted, np.eye(len(a)), atol=tolerance)
    assert_array_equal(margin.shifted_gram_inverse(a, 3), inverse)


@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.uint8])
@pytest.mark.parametrize("order", "CF")
def test_passes_over_rows_equal_numpy(dtype, order, isa):
    rows = np.random.default_rng(0).integers(0, 256, (70, 301)).astype(dtype, order)
    rows[3], labels = 0, np.arange(70) % 4
    lengths = np.linalg.norm(rows.astype(float), axis=1, keepdims=True)
    assert_allclose(margin.unit_rows(rows), rows / np.maximum(lengths, 1), rtol=1e-14)
    residuals, means, variances = margin.split_classes(rows, 0.5, labels, False)
    assert_allclose(means, [rows[labels == c].mean(axis=0, dtype=float) / 2 for c in range(4)])
    assert_allclose(residuals, rows / 2 - means[labels], atol=1e-12)
    assert_allclose(variances[0], (residuals**2).mean(axis=0))


@pytest.mark.parametrize("threads", [1, 2])
def test_ctrl_c_stops_the_exact_solve_at_a_high_rank(threads):
    rng = np.random.default_rng(0)
    basis = rng.normal(size=(1200, 1200)) + 1
    gram, sent = basis @ basis.T, []
    targets = gram @ rng.random((1200, 256))
    threading.Timer(
        0.5, lambda: (sent.append(time.monotonic()), os.kill(os.getpid(), signal.SIGINT))
    ).start()
    with pytest.raises(KeyboardInterrupt):
        margin.nonnegative_codes(gram, targets, threads)
    assert time.monotonic() - sent[0] < 0.5


@pytest.mark.parametrize("shape", [(12, 10), (33, 31), (1, 40), (40, 1)])
def test_repair_equals_the_literal_one(shape, isa):
    images, _ = reference.people(each=20, shape=shape)
    model = fit_appearance(margin.unit_rows(images[:100].reshape(100, -1)).astype("f4"), shape, 0)
    images[110:, : max(1, shape[0] // 6), : max(1, shape[1] // 5)] = 0
    rows = images[100:].reshape(20, -1)
    repaired, doubts = margin.repair_occlusions(rows, **model)
    products = reference.pair_products(model["basis"])
    expected, expected_doubts = reference.repair(rows.astype(float), products, **model)
    assert_allclose(doubts, expected_doubts, atol=3e-3)
    assert_allclose(repaired, expected, atol=0.3)
    assert (repaired != rows)[10:].any(axis=1).mean() > 0.7
    assert_array_equal(margin.repair_occlusions(rows[-1:], **model)[0], repaired[-1:])
