"""Operators and sparse matrices on disk give the answer of the same data in memory."""

import anndata
import factorization_reference as ref
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, aslinearoperator

from pynmf import GNMF, NMF, SFNMF, MiniBatchNMF
from pynmf.engine import products

STEPS = {"solver": "mu", "init": "random", "random_state": 0, "max_iter": 5, "tol": 0}


def assert_same_fit(model, other, X, tolerance):
    W = model.fit_transform(X)
    expected = [W, model.components_, model.objective_history_, model.reconstruction_err_]
    W = model.fit_transform(other)
    found = [W, model.components_, model.objective_history_, model.reconstruction_err_]
    for ours, theirs in zip(found, expected, strict=True):
        assert_allclose(ours, theirs, atol=tolerance * np.max(theirs))
    assert_allclose(model.transform(other), model.transform(X), atol=tolerance * W.max())


def backed(X, folder):
    anndata.AnnData(X).write_h5ad(folder / "cells.h5ad")
    return anndata.read_h5ad(folder / "cells.h5ad", backed="r").X


@pytest.mark.parametrize("Model", [NMF, SFNMF])
@given(st.integers(12, 300), st.integers(12, 700), st.sampled_from([1, 2, 9]), st.integers(-99, 99))
def test_an_operator_equals_its_matrix_step_for_step(Model, rows, columns, rank, exponent):
    X = ref.planted(rows, columns, 3, 0.2, 0) * 10.0**exponent
    assert_same_fit(Model(rank, **STEPS), aslinearoperator(X), X, 1e-7)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("shape", [(40, 6000), (900, 300), (300, 20)])
def test_a_default_fit_of_an_operator_is_as_good(shape, dtype):
    X = ref.planted(*shape, 4, 0.1, 0).astype(dtype)
    model = NMF(4)
    W = model.fit_transform(aslinearoperator(X))
    assert model.converged_
    assert W.dtype == dtype
    error = np.linalg.norm(X - W @ model.components_)
    assert model.reconstruction_err_ == pytest.approx(error, rel=1e-3)
    assert error < 1.002 * NMF(4).fit(X).reconstruction_err_


def test_an_operator_too_large_to_read_takes_few_products():
    rng, size, vectors = np.random.default_rng(0), 20_000, []
    W, H = rng.random((size, 3)) ** 3, rng.random((3, size)) ** 3
    noise = sparse.random_array((size, size), density=1e-4, format="csr", rng=rng) * 3

    def counted(multiply):
        return lambda block: vectors.append(block.size // size) or multiply(block)

    forth = counted(lambda block: W @ (H @ block) + noise @ block)
    back = counted(lambda block: H.T @ (W.T @ block) + noise.T @ block)
    model = NMF(3).fit(LinearOperator((size, size), forth, back, forth, float, back))
    assert sum(vectors) < size / 10
    assert model.reconstruction_err_ == pytest.approx(sparse.linalg.norm(noise), rel=0.01)
    cosines = model.components_ @ (H.T / np.linalg.norm(H, axis=1))
    assert cosines.max(axis=0).min() > 0.99


def test_bad_operators_are_named(monkeypatch):
    X = np.ones((30, 8))
    with pytest.raises(ValueError, match="rmatvec"):
        NMF(2).fit(LinearOperator(X.shape, X.dot))
    for call, cause in [
        (NMF(2, beta_loss=1).fit, "beta losses need X"),
        (GNMF(2).fit, "pass graph="),
        (MiniBatchNMF(2).fit, "only NMF, SFNMF and GNMF"),
    ]:
        with pytest.raises(ValueError, match=cause):
            call(aslinearoperator(X))
    X[21, 5] = -9
    with pytest.raises(ValueError, match="-9 at row 21, column 5"):
        NMF(2).fit(aslinearoperator(X))
    monkeypatch.setattr(products, "READ_ENTRIES", 0)
    monkeypatch.setattr(products, "READ_VECTORS", 0)
    with pytest.raises(ValueError, match="Negative values"):
        NMF(2).fit(aslinearoperator(np.ones((900, 1000)) - 2 * (np.arange(900) == 5)[:, None]))


@pytest.mark.parametrize("budget", [None, 2**20])
@pytest.mark.parametrize("layout", ["csr", "csc"])
@pytest.mark.parametrize("Model", [NMF, SFNMF])
def test_backed_anndata_equals_its_matrix(Model, layout, budget, tmp_path):
    rng = np.random.default_rng(0)
    X = rng.poisson(ref.planted(1500, 400, 3, 0, 0) * np.linspace(0, 1, 1500)[:, None])
    X = sparse.csr_array(X).asformat(layout)
    stored = backed(X, tmp_path)
    assert products.SparseOnDisk(stored).fits(2**20) is False
    assert_same_fit(Model(3, max_memory=budget, **STEPS), stored, X, 1e-9)
    error = Model(3, max_memory=budget).fit(stored).reconstruction_err_
    assert error == pytest.approx(Model(3).fit(X).reconstruction_err_, rel=1e-3)


@pytest.mark.parametrize("layout", ["csr", "csc"])
def test_a_bad_entry_on_disk_is_located(layout, tmp_path):
    X = np.ones((400, 300))
    X[321, 234] = np.nan
    with pytest.raises(ValueError, match="NaN at row 321, column 234"):
        NMF(2, max_memory=2**20).fit(backed(sparse.csr_array(X).asformat(layout), tmp_path))
