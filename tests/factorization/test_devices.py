"""Arrays of the array API standard stay on their device. A GPU is used where there is one."""

from functools import partial

import array_api_strict as strict
import factorization_reference as ref
import numpy as np
import pytest
import sklearn
from array_api_compat import array_namespace, device
from numpy.testing import assert_allclose, assert_array_equal

import pynmf
from pynmf import NMF, SFNMF
from pynmf._input import to_host
from pynmf.engine import devices


@pytest.fixture(params=["device1", "no_float64", "torch", "cupy"])
def put(request):
    """Moves an array to a device that NumPy cannot read."""
    if request.param == "cupy":
        return pytest.importorskip("cupy").asarray
    if request.param != "torch":
        return partial(strict.asarray, device=strict.Device(request.param))
    torch = pytest.importorskip("torch")
    if not torch.cuda.is_available():
        pytest.skip("there is no GPU")
    return partial(torch.asarray, device="cuda")


def planted(rows=300, columns=200):
    return ref.planted(rows, columns, 3, 0.1, 0).astype(np.float32)


@pytest.mark.parametrize("Model", [NMF, SFNMF])
@pytest.mark.parametrize("scale", [1, 1e-30, 1e30, "bytes"])
def test_a_fit_on_a_device_is_the_hosts(put, Model, scale, monkeypatch):
    monkeypatch.setattr(devices, "_BLOCK_ENTRIES", 9000)
    X = planted()
    X = (X * (255 / X.max())).astype(np.uint8) if scale == "bytes" else X * np.float32(scale)
    there, model, host = put(X.reshape(300, 20, 10)), Model(3), Model(3)
    W, expected = model.fit_transform(there), host.fit_transform(X)
    results = W, model.components_, model.transform(there), model.inverse_transform(W)
    for result in results:
        assert (type(result), device(result)) == (type(there), device(there))
        assert result.dtype == array_namespace(there).float32
    assert model.converged_
    assert model.image_shape_ == (20, 10)
    assert model.reconstruction_err_ == pytest.approx(host.reconstruction_err_, rel=1e-3)
    assert_allclose(to_host(results[3]), expected @ host.components_, atol=5e-3 * X.max())
    assert_allclose(to_host(results[2]), model.transform(X), atol=1e-3 * expected.max())


def test_nothing_as_large_as_x_comes_to_the_host(put, monkeypatch):
    sizes, copy = [], np.from_dlpack
    monkeypatch.setattr(np, "from_dlpack", lambda a, **k: sizes.append(a.shape) or copy(a, **k))
    NMF(3).fit(put(planted(900, 800)))
    assert 0 < max(map(np.prod, sizes)) <= 26 * 900


def test_starts_and_fixed_components_may_be_on_the_device(put, tmp_path):
    X, rng = planted(), np.random.default_rng(0)
    W, H = rng.random((300, 3), np.float32), rng.random((3, 200), np.float32)
    make = partial(NMF, "auto", init="custom", solver="mu", max_iter=5, tol=0)
    model = make(fixed_components=put(H[:1])).fit(put(X), W=put(W), H=put(H))
    expected = make(fixed_components=H[:1]).fit(X, W=W, H=H).components_
    assert_allclose(to_host(model.components_), expected, rtol=1e-3)
    assert len(model.get_feature_names_out()) == 3
    pynmf.save(model, tmp_path / "model")
    assert_array_equal(pynmf.load(tmp_path / "model").components_, to_host(model.components_))


@pytest.mark.parametrize(("value", "words"), [(-1, "-1"), (np.nan, "NaN"), (np.inf, "infinity")])
def test_a_bad_entry_on_a_device_is_located(put, value, words, monkeypatch):
    monkeypatch.setattr(devices, "_BLOCK_ENTRIES", 9000)
    X = planted()
    X[123, 45] = value
    with pytest.raises(ValueError, match=f"{words} at row 123, column 45"):
        NMF(2).fit(put(X))


def test_what_needs_the_rows_refuses_a_device(put):
    X = put(planted())
    with pytest.raises(ValueError, match="in memory on the host"):
        NMF(2, beta_loss=1).fit(X)
    with pytest.raises(ValueError, match="only NMF, SFNMF and GNMF"):
        pynmf.MiniBatchNMF(2).fit(X)


def test_float32_on_a_baseline_goes_on_in_double():
    X = planted() + np.float32(1000)
    model = NMF(4).fit(strict.asarray(X, device=strict.Device("device1")))
    assert model.reconstruction_err_ < 1.02 * NMF(4).fit(X).reconstruction_err_


def test_reduced_precision_is_refused(monkeypatch):
    torch = pytest.importorskip("torch")
    if not torch.cuda.is_available():
        pytest.skip("there is no GPU")
    monkeypatch.setattr(torch.backends.cuda.matmul, "allow_tf32", True)
    with pytest.raises(ValueError, match="reduced precision"):
        NMF(2).fit(torch.asarray(planted(), device="cuda"))


def test_tensors_on_the_cpu_are_read_in_place(monkeypatch):
    torch = pytest.importorskip("torch")
    X = planted()
    tensor, expected = torch.asarray(X, requires_grad=True), NMF(3).fit_transform(X)
    assert np.shares_memory(devices.host_view(tensor), X)
    assert_array_equal(NMF(3).fit_transform(tensor), expected, strict=True)
    monkeypatch.setenv("SCIPY_ARRAY_API", "1")
    with sklearn.config_context(array_api_dispatch=True):
        model = NMF(3)
        assert torch.equal(W := model.fit_transform(tensor), torch.asarray(expected))
        assert torch.equal(model.inverse_transform(W), W @ model.components_)


def test_bfloat16_is_multiplied_by_pytorch():
    torch = pytest.importorskip("torch")
    X = torch.asarray(planted()).bfloat16()
    model, host = NMF(3).fit(X), NMF(3).fit(X.float().numpy())
    assert model.components_.dtype == torch.float32
    assert model.reconstruction_err_ == pytest.approx(host.reconstruction_err_, rel=1e-3)
