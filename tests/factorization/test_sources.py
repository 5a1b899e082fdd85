"""Sparse and streamed data give the answer of the same data in memory."""

import subprocess
import sys
from functools import partial

import factorization_reference as ref
import h5py
import numpy as np
import pytest
import zarr
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from pynmf import GNMF, NMF, SFNMF


def thinned(rows, columns, share=0.3, seed=0):
    X = ref.planted(rows, columns, 3, 0.2, seed)
    return X * (np.random.default_rng(seed).random(X.shape) < share)


def compressed(X, layout, index):
    matrix = sparse.csr_array(X).asformat(layout)
    matrix.indices, matrix.indptr = matrix.indices.astype(index), matrix.indptr.astype(index)
    return matrix


@pytest.mark.parametrize("Model", [NMF, SFNMF])
@given(
    st.integers(1, 300),
    st.integers(1, 300),
    st.sampled_from([1, 2, 9, 17, 70]),
    st.sampled_from(["csr", "csc"]),
    st.sampled_from([np.int32, np.int64]),
)
def test_sparse_equals_dense_step_for_step(Model, rows, columns, rank, layout, index):
    X = thinned(rows, columns)
    settings = {"solver": "mu", "init": "random", "random_state": 0, "max_iter": 5, "tol": 0}
    dense, thin = (
        Model(rank, **settings).fit(X),
        Model(rank, **settings).fit(compressed(X, layout, index)),
    )
    assert_allclose(thin.components_, dense.components_, atol=1e-9)
    assert_allclose(thin.objective_history_, dense.objective_history_, atol=1e-9)
    assert thin.reconstruction_err_ == pytest.approx(dense.reconstruction_err_, rel=1e-5, abs=1e-6)


@pytest.mark.parametrize(
    ("Model", "shape"), [(NMF, (60, 900)), (NMF, (900, 60)), (SFNMF, (900, 60)), (GNMF, (60, 900))]
)
@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float64, 1e-6), (np.float32, 2e-2)])
@pytest.mark.parametrize("share", [0.04, 0.5])
def test_sparse_equals_dense_by_default(isa, Model, shape, dtype, tolerance, share):
    X = thinned(*shape, share).astype(dtype)
    expected = Model(3).fit_transform(X)
    W = Model(3, n_threads=1).fit_transform(sparse.coo_matrix(X))
    assert W.dtype == dtype
    assert_allclose(W, expected, atol=tolerance * expected.max())
    assert_array_equal(Model(3, n_threads=3).fit_transform(sparse.csr_array(X)), W)


def test_repeated_entries_add_up_and_are_left_alone():
    matrix = sparse.csr_array(([1, 2, 4, 4, 6], [1, 0, 1, 0, 0], [0, 2, 5]), shape=(2, 2))
    assert_allclose(NMF(1).fit_transform(matrix), NMF(1).fit_transform([[2, 1], [10, 4]]))
    assert matrix.indices.tolist() == [1, 0, 1, 0, 0]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_exact_and_empty_sparse_matrices(dtype):
    blocks = sparse.csr_array(np.kron(np.eye(4), np.outer([1, 2, 3], [4, 5])), dtype=dtype)
    assert 0 <= NMF(4).fit(blocks).reconstruction_err_ < 1e-3
    assert NMF(2).fit(sparse.csr_array((5, 7), dtype=dtype)).reconstruction_err_ == 0


@pytest.mark.parametrize("layout", ["csr", "csc"])
def test_bad_sparse_input(layout):
    X = np.eye(4, 6)
    X[2, 5] = -1
    with pytest.raises(ValueError, match=r"Negative.*row 2, column 5"):
        NMF(2).fit(compressed(X, layout, np.int32))
    damaged = compressed(np.abs(X), layout, np.int32)
    damaged.indices[0] = 99
    with pytest.raises(ValueError, match="out of range"):
        NMF(2).fit(damaged)


def extra_megabytes(setup, fit):
    """How far a fit raises the peak memory of a new process."""
    script = f"""
import numpy as np, scipy.sparse, h5py
from pynmf import NMF, SFNMF
def status(key):
    return int(open("/proc/self/status").read().split(key + ":")[1].split()[0]) / 1024
rng = np.random.default_rng(0)
{setup}
open("/proc/self/clear_refs", "w").write("5")
before = status("VmRSS")
{fit}
print(status("VmHWM") - before)
"""
    return float(
        subprocess.run([sys.executable, "-c", script], capture_output=True, check=True).stdout
    )


linux_only = pytest.mark.skipif(sys.platform != "linux", reason="reads peak memory from /proc")


@linux_only
def test_a_million_entries_at_rank_200_need_little_memory():
    setup = "X = scipy.sparse.random_array((4000, 2500), density=0.1, format='csr', rng=rng)"
    assert (
        extra_megabytes(setup, "NMF(200, max_iter=1, tol=0, n_threads=2).fit(X)") < 200
    )  # Entries x rank is 1,600.


@linux_only
def test_bytes_are_copied_once_and_as_bytes():
    setup = "X = rng.integers(0, 256, (1000, 100_000), np.uint8)"
    assert extra_megabytes(setup, "SFNMF(4, max_iter=1, tol=0, n_threads=2).fit(X)") < 125


@linux_only
def test_streaming_keeps_to_its_budget(tmp_path):
    setup = (
        f"X = h5py.File('{tmp_path}/x.h5', 'w').create_dataset('X', data=rng.random((500, 50_000)))"
    )
    assert (
        extra_megabytes(
            setup, "NMF(3, solver='mu', max_iter=1, tol=0, n_threads=2, max_memory=40e6).fit(X)"
        )
        < 40
    )


def stored(kind, X, folder):
    if kind == "memmap":
        np.save(folder / "x.npy", X)
        return np.load(folder / "x.npy", mmap_mode="r")
    if kind == "hdf5":
        return h5py.File(folder / "x.h5", "w").create_dataset("X", data=X)
    return zarr.array(X, store=str(folder / "x.zarr")) if kind == "zarr" else X


@pytest.mark.parametrize("kind", ["array", "memmap", "hdf5", "zarr"])
@pytest.mark.parametrize(
    ("model", "shape", "dtype"),
    [
        (NMF(3), (9000, 40), np.float32),
        (SFNMF(3), (150, 70, 90), np.uint8),
        (NMF(3), (30, 5000), ">i2"),
    ],
)
def test_streamed_equals_in_memory(kind, model, shape, dtype, tmp_path):
    X = (60 * ref.planted(shape[0], np.prod(shape[1:]), 3, 0.3)).astype(dtype).reshape(shape)
    expected = model.set_params(max_memory=None).fit_transform(X)
    components, error = model.components_, model.reconstruction_err_
    on_disk = stored(kind, X, tmp_path)
    for budget in (2**20, None):
        assert_array_equal(model.set_params(max_memory=budget).fit_transform(on_disk), expected)
        assert_array_equal(model.components_, components)
        assert model.reconstruction_err_ == pytest.approx(error)


def test_a_bad_streamed_entry_is_located(tmp_path):
    X = np.ones((3000, 100))
    X[2500, 7] = np.nan
    with pytest.raises(ValueError, match="NaN at row 2500, column 7"):
        NMF(2, max_memory=2**20).fit(stored("hdf5", X, tmp_path))


@pytest.mark.parametrize("model", [GNMF(2), NMF(2, beta_loss=1)])
def test_integers_converted_in_blocks_work_with_every_model(model):
    X = (900 * ref.planted(60, 400, 3, 0.3)).astype(np.uint16)
    expected = model.fit_transform(X.astype(float))
    assert_allclose(model.set_params(max_memory=2**20).fit_transform(X), expected, rtol=1e-6)


@pytest.mark.parametrize("shape", [(400, 1500), (1500, 400), (150, 9000)])
def test_a_streamed_start_reads_x_only_a_few_times(shape):
    X = ref.planted(*shape, 40, 0.2, 0)

    class Counted:
        chunks, shape, dtype, reads = None, X.shape, X.dtype, 0

        def __getitem__(self, key):
            self.reads += X[key].size / X.size
            return X[key]

    NMF(40, max_iter=10, tol=0, max_memory=2**21).fit(stored := Counted())
    assert 10 < stored.reads < 17


@pytest.mark.parametrize("init", [None, "random", "nndsvdar"])
@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array, sparse.csc_array])
def test_restarts_side_by_side_give_the_bits_of_one_after_another(store, init):
    X = store(thinned(300, 120))
    make = partial(NMF, 5, init=init, n_init=5, random_state=0, max_iter=20, tol=0)
    expected = make(n_threads=1, callback=lambda step: None).fit_transform(X)
    assert_array_equal(make(n_threads=3).fit_transform(X), expected)


@pytest.mark.parametrize("Model", [NMF, SFNMF])
@pytest.mark.parametrize("layout", ["csr", "csc"])
def test_a_large_sparse_fit_has_the_same_bits_on_any_threads(Model, layout):
    X = sparse.random_array((9000, 3000), density=0.01, format=layout, rng=0)
    fits = [Model(8, max_iter=4, tol=0, n_threads=n) for n in (1, 5)]
    assert_array_equal(*(model.fit_transform(X) for model in fits))
    assert fits[0].reconstruction_err_ == fits[1].reconstruction_err_
    X.data[[100, -100]] = -1, -2
    with pytest.raises(ValueError, match="holds -1"):
        fits[1].fit(X)
