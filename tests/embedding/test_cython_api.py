import os
import shutil
import sys
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
from embedding_reference import longest_deaf_spell, python, run
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import pynmf

pytestmark = pytest.mark.skipif(
    not find_spec("pynmf.cython_api") and not os.environ.get("CI"),
    reason="built without -Dcython=true",
)


def random(*shape):
    return np.random.default_rng(shape).random(shape)


@pytest.fixture(scope="module")
def outside(tmp_path_factory):
    """An extension built in a folder of its own, against the package as it is installed."""
    folder = shutil.copytree(
        Path(__file__).parent / "extension", tmp_path_factory.mktemp("c") / "c"
    )
    run(sys.executable, "setup.py", "build_ext", "--inplace", cwd=folder, CFLAGS="-O0")
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(folder)
        return import_module("outside")


def test_distances_inside_prange(outside):
    series, query = random(40, 50), random(61)
    expected = [pynmf.dtw_distance(one, query) for one in series]
    assert_array_equal(outside.distances(series, query), expected)


@given(
    n=st.integers(1, 40),
    m=st.integers(1, 40),
    dtype=st.sampled_from("fd"),
    metric=st.integers(0, 3),
    steps=st.integers(0, 2),
    shared=st.fixed_dictionaries(
        {},
        optional={
            "radius": st.integers(0, 9),
            "max_slope": st.floats(1, 4),
            "penalty": st.floats(0, 2),
            "open_begin": st.booleans(),
            "open_end": st.booleans(),
        },
    ),
)
def test_dtw_is_that_of_python(outside, n, m, dtype, metric, steps, shared):
    a, b = random(n, 3).astype(dtype)[::-1], random(3, m).astype(dtype).T
    names = {
        "metric": ["squared", "absolute", "euclidean", "cosine"][metric],
        "steps": ["symmetric1", "symmetric2", "asymmetric"][steps],
    }
    try:
        expected = pynmf.dtw(a, b, **names, **shared)
    except ValueError:
        with pytest.raises(ValueError, match=r"path|open"):
            outside.warp(a, b, metric=metric, steps=steps, **shared)
        return
    path, cost = outside.warp(a, b, metric=metric, steps=steps, **shared)
    assert_array_equal(path, expected.path)
    assert cost == expected.cost


def test_products_with_each_kind_of_precision(outside):
    w = random(3, 7).T
    differences = np.diff(np.eye(7), axis=0)
    chain = sparse.csr_array(np.eye(7, k=1) + np.eye(7, k=-1))
    bands = np.array([[1, 2, 2, 2, 2, 2, 1], [-1.0] * 7])
    for arguments in {"frames": 7, "phi": np.ones(1)}, {"bands": bands}, {"graph": chain}:
        in_place = w.copy()
        outside.Penalty(**arguments).times(in_place, in_place)
        assert_allclose(in_place, differences.T @ differences @ w)


@pytest.mark.parametrize("columns", [1, 2, 3, 5, 9, 13, 25, 50])
@pytest.mark.parametrize("order", ["C", "F"])
def test_products_with_any_number_of_columns(outside, isa, columns, order):
    w = np.asarray(random(7, columns), order=order)
    first, second = (np.diff(np.eye(7), n, axis=0) for n in (1, 2))
    for arguments, differences in [
        ({"frames": 7, "phi": np.ones(1)}, first),
        ({"frames": 7, "phi": np.array([2.0, -1])}, second),
        ({"graph": sparse.csr_array(np.eye(7, k=1) + np.eye(7, k=-1))}, first),
    ]:
        outside.Penalty(**arguments).times(w, out := np.empty(w.shape))
        assert_allclose(out, differences.T @ differences @ w, atol=1e-12)


def test_fits_inside_prange(outside):
    stack = random(6, 45, 20).transpose(0, 2, 1)
    W, H = outside.fit_all(stack, 3, outside.Penalty(20, np.ones(1)), 0.5)
    for X, coefficients, basis in zip(stack, W, H, strict=True):
        model = pynmf.SFNMF(3, smoothness=0.5)
        assert_allclose(coefficients, model.fit_transform(X), atol=1e-9)
        assert_allclose(basis, model.components_, atol=1e-9)


@pytest.mark.parametrize("dtype", [np.uint8, np.float32, np.float64])
def test_a_fit_of_each_type(outside, dtype):
    X = (255 * random(20, 90)).astype(dtype)[::-1, ::2]
    W, H = np.empty((20, 4), "f"), np.empty((4, 45), order="F")
    result, model = outside.fit(X, W, H, 4), pynmf.NMF(4).fit(X)
    assert result == {"iterations": model.n_iter_, "converged": True}
    assert_allclose(np.linalg.norm(X - W @ H), model.reconstruction_err_, rtol=1e-5)


@pytest.mark.parametrize("start_given", [False, True])
def test_steps_inside_prange(outside, start_given):
    X, W, H = random(4, 15, 33), random(4, 15, 2), random(4, 2, 33)
    at_start = ((X - W @ H) ** 2).sum((1, 2))
    objectives = outside.step_all(X, W, H, start_given)
    assert np.allclose(objectives[:, 0], at_start) == start_given
    assert (np.diff(objectives) <= 1e-9).all()
    assert_allclose(objectives[:, -1], ((X - W @ H) ** 2).sum((1, 2)))


@pytest.mark.parametrize("bad_item", [0, 3])
def test_an_error_in_any_thread_of_prange_reaches_python(outside, bad_item):
    X = random(4, 6, 9)
    X[bad_item, 2, 5] = np.nan
    with pytest.raises(ValueError, match=r"NaN.*2.*5"):
        outside.fit_all(X, 2, outside.Penalty(), 0)
    with pytest.raises(ValueError, match="NaN"):
        outside.distances(X[:, 2].copy(), random(5))


X, W, H = random(5, 8), random(5, 2), random(2, 8)
MISUSES = {
    "W must be 5 x 2; got 2 x 5": lambda o: o.fit(X, W.T, H, 2),
    "H must hold doubles": lambda o: o.fit(X, W, H.astype(np.uint8), 2),
    "X is empty": lambda o: o.fit(X[:0], W, H, 2),
    "a weight needs a precision": lambda o: o.fit(X, W, H, 2, weight=1),
    "one row for each row of X": lambda o: o.fit(
        X, W, H, 2, penalty=o.Penalty(6, np.ones(1)), weight=1
    ),
    "b must hold doubles": lambda o: o.warp(X, X.astype("f")),
    "a is not aligned": lambda o: o.warp(np.ndarray((2, 8), "d", X, strides=(4, 8)), X),
    "path needs room for 5 pairs": lambda o: o.warp(X, X, capacity=4),
    "metric is not": lambda o: o.warp(X, X, metric=4),
    "threads must be": lambda o: o.warp(X, X, threads=-1),
    "precision is NULL": lambda o: o.Penalty().times(W, W),
    "w must be 4 x 2": lambda o: o.Penalty(4, np.ones(1)).times(W, W),
    "frames and order": lambda o: o.Penalty(-1, np.ones(1)),
}


@pytest.mark.parametrize("message", MISUSES)
def test_misuse_is_named(outside, message):
    with pytest.raises(ValueError, match=message):
        MISUSES[message](outside)


def test_ctrl_c_stops_long_calls(outside):
    assert longest_deaf_spell(lambda: outside.fit(X, W.copy(), H.copy(), 2, 10**9, tol=0)) < 0.5
    assert longest_deaf_spell(lambda: outside.distances(random(1, 10**6), random(10**6))) < 0.5


@pytest.mark.skipif(sys.platform != "linux", reason="reads ELF symbols")
def test_both_interfaces_use_one_core():
    script = """
from ctypes import CDLL, c_void_p, cast
from pynmf import _core, cython_api
for module in _core, cython_api:
    print(cast(CDLL(module.__file__)["_ZN5pynmf15default_threadsEv"], c_void_p).value)
"""
    first, second = python(script).split()
    assert first == second
