"""How much of a fit is left to Python."""

import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from pynmf import NMF
from pynmf._core.nmf import Dataset

X = np.random.default_rng(0).poisson(3, (60, 40)).astype(float)
MASK = np.random.default_rng(1).random(X.shape) < 0.2


def test_a_masked_kullback_leibler_fit_makes_few_calls_of_the_core():
    calls = []

    def count(frame, event, function):
        if event == "c_call" and "_core" in (getattr(function, "__module__", None) or "").split(
            "."
        ):
            calls.append(function.__name__)

    model = NMF(10, beta_loss="kullback-leibler")
    sys.setprofile(count)
    try:
        model.fit(X, mask=MASK)
    finally:
        sys.setprofile(None)
    assert calls.count("factorize") == 1
    assert len(calls) < 7  # The profiler does not see three constructors.


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize(("beta", "mask"), [(2, None), (1, MASK)])
def test_the_loop_and_the_one_call_agree(dtype, beta, mask):
    models = [NMF(5, beta_loss=beta, callback=watch) for watch in (None, lambda step: None)]
    assert_array_equal(*(model.fit_transform(X.astype(dtype), mask=mask) for model in models))
    assert models[0].reconstruction_err_ == models[1].reconstruction_err_


@pytest.mark.parametrize("shape", [(1, 1), (30, 8), (8, 30), (200, 100)])
@pytest.mark.parametrize("seed", range(6))
def test_singular_pairs_match_numpy(isa, shape, seed):
    rng = np.random.default_rng(seed)
    A = rng.random((shape[0], 8)) * 0.5 ** np.arange(8) @ rng.random((8, shape[1]))
    rank, data = min(5, *shape), Dataset(A)
    left, right = data.singular_pairs(rank, 0)
    U, s, V = np.linalg.svd(A * data.scale)
    for k in range(rank):
        assert_allclose(np.outer(left[k], right[k]), s[k] * np.outer(U[:, k], V[k]), atol=1e-8)


def test_align_does_not_import_scikit_learn():
    script = """
import sys, pynmf
from pynmf.phases import demo_clip
pynmf.align(demo_clip(0).frames, demo_clip(1).frames)
print("sklearn" in sys.modules)
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "False\n"
