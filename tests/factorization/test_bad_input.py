"""Any input gives a right answer or a clear error: never a crash or a NaN."""

from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import assume, example, given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from refusals import accepts_some, refusable
from scipy import sparse

from pynmf import GNMF, NMF, SFNMF, SpatialNMF
from pynmf._core import nmf as core

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

WEIGHTS = st.sampled_from([0, 1e-300, 0.1, 1e4, 1e300])
SHAPES = arrays.array_shapes(min_dims=2, max_dims=2, max_side=12)
MODELS = st.one_of(
    st.builds(NMF, alpha_W=WEIGHTS, alpha_H=WEIGHTS, l1_ratio=st.sampled_from([0, 0.5, 1])),
    st.builds(NMF),
    st.builds(SFNMF, smoothness=WEIGHTS, phi=st.sampled_from([1, 0, -1, 0.5, (2, -1), (1, 1, -3)])),
    st.builds(SFNMF, smoothness=WEIGHTS, formulation=st.just("published")),
    st.builds(GNMF, smoothness=WEIGHTS, weighting=st.sampled_from(["binary", "heat", "dot"])),
)


@st.composite
def matrices(draw):
    dtype = np.dtype(draw(st.sampled_from(["f4", "f8", "u1", "u2", "i8", "f2", "?", ">f8"])))
    limits = {} if dtype.kind == "b" else {"min_value": 0}
    if dtype.kind == "f":
        limits["max_value"] = 2.0 ** (np.finfo(dtype).maxexp - 8)
    X = draw(arrays.arrays(dtype, SHAPES, elements=limits))
    return draw(st.sampled_from([X, X.T, X[::-1, ::2]]))


@settings(max_examples=400)
@given(
    MODELS,
    matrices(),
    st.integers(1, 6),
    st.sampled_from(["cd", "mu"]),
    st.sampled_from([None, "random", "nndsvd", "nndsvdar"]),
    st.booleans(),
)
def test_valid_input_gives_finite_factors(model, X, rank, solver, init, thin):
    rank = min(rank, *X.shape) if init else rank
    model.set_params(n_components=rank, solver=solver, init=init, max_iter=20, random_state=0)
    values = X.astype(float)
    try:
        W = model.fit_transform(sparse.csr_array(X) if thin and X.dtype in ("f4", "f8") else X)
    except ValueError as error:
        assume("overflowed" not in str(error) or 1e-20 < values.max() < 1e20)
        raise
    for factor in (W, model.components_):
        assert (np.isfinite(factor) & (factor >= 0)).all()
    assert not np.isnan(model.objective_history_).any()
    if getattr(model, "formulation", "") != "published":
        size = max(values.max(), 1e-30 if W.dtype == np.float32 else 1e-300)
        residual = np.linalg.norm(values / size - W.astype(float) / size @ model.components_)
        assert residual <= np.linalg.norm(values / size) * 1.001 + 1e-6
        assert model.reconstruction_err_ / size == pytest.approx(residual, abs=1e-2)


@pytest.mark.parametrize(
    ("X", "message"),
    [
        (np.ones(5), "2D array"),
        (np.ones((2, 2, 2, 2)), "dim 4"),
        (np.ones((0, 4)), "0 sample"),
        (np.ones((3, 0, 2)), "0 feature"),
        (np.ones((2, 2), complex), "Complex"),
        ([["a", "b"]], "strings"),
        (np.full((2, 400), 3e38, np.float32), "overflow float32"),
    ],
)
def test_unusable_data(X, message):
    with pytest.raises(ValueError, match=message):
        NMF(1).fit(X)


ANY = arrays.arrays(
    st.sampled_from(["f4", "f8", "u1", "i4", "i8"]),
    arrays.array_shapes(min_dims=1, max_dims=2, min_side=0, max_side=3),
)
SMALL = st.integers(-1, 4)


@accepts_some
@settings(max_examples=300)
@example(np.ones((3, 3)), np.ones((3, 3)), np.ones((3, 3)), 3, 1, False)
@example(np.eye(3), np.ones((2, 3)), np.ones((2, 3)), 2, 1, False)
@example(np.ones((1, 3)), np.ones(3), np.ones(3), 3, 3, False)
@example(np.ones(1), np.arange(3.0), np.ones(3), 3, 3, False)
@example(np.array([0, 1, 2, 2]), np.array([1, 0]), np.ones(2), 3, 3, True)
@given(ANY, ANY, ANY, SMALL, SMALL, st.booleans())
def test_raw_bindings_refuse_what_does_not_fit(a, b, c, m, n, flag):
    def solve():
        solver = core.Dataset(a, 1, m).solver(core.Options(m, fixed=n))
        solver.start_from(b, c, 1) if flag else solver.start(n, 1)
        solver.advance(2, 1)
        return solver.basis()

    calls = [
        solve,
        lambda: core.Dataset(a).singular_pairs(m, 0)[0],
        lambda: core.Dataset(a).project(b),
        lambda: core.Dataset(a).combine(b),
        lambda: core.Dataset(a).error(b, c),
        lambda: core.Dataset(a, 1, 1, n, [b]).factorize(core.Options(m), 2)[0],
        lambda: core.gram_of_rows(a, 1),
        lambda: core.nearest_rows(a, 1.0, m, 1)[0],
        lambda: core.Dataset(a).encode(b, core.Options(1, core.Penalty(sparsity=flag))),
        lambda: core.Dataset(
            SimpleNamespace(
                shape=(m, n), format="csr" if flag else "csc", indptr=a, indices=b, data=c, size=1
            )
        ).singular_pairs(1, 0)[0],
        lambda: core.Precision.banded(a).multiply(b),
        lambda: core.Precision.laplacian(a, b, c).multiply(np.ones(3)),
        lambda: core.Precision.autoregressive(m, a.ravel().tolist(), [n] * flag, b).multiply(c),
    ]
    with pytest.raises((ValueError, TypeError)):  # It has not been started.
        core.Dataset(a).solver(core.Options(m)).basis()
    for number, call in enumerate(calls):
        with refusable(number, (ValueError, TypeError)), np.errstate(all="ignore"):
            assert isinstance(call(), np.ndarray | float)


def test_a_mask_is_never_dropped():
    with pytest.raises(ValueError, match="masked"):
        SpatialNMF(2).fit(np.ma.masked_less(np.arange(48.0).reshape(3, 4, 4), 5))
