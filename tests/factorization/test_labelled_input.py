import inspect

import dask.array
import numpy as np
import pandas as pd
import pytest
import sklearn
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn.model_selection import GridSearchCV

import pynmf
from pynmf import CTW, GNMF, NMF, SFA, SFNMF, MiniBatchNMF, TimeWarpedNMF
from pynmf.factorization import neighbor_graph
from pynmf.files import load, save

RNG = np.random.default_rng(0)
W, H = RNG.random((20, 2)), RNG.random((2, 6))
X, WEIGHTS = W @ H + RNG.random((20, 6)) / 10, RNG.random((20, 6))
ROWS = [f"r{i}" for i in range(20)]
KINDS = ["strings", "numbers", "xarray"]


def labelled(values, kind, rows=None, columns=None):
    columns = columns or (list("abcdef") if kind == "strings" else list(range(400, 406)))
    if kind != "xarray":
        return pd.DataFrame(values, rows, columns)
    coords = {"band": columns} | ({"row": rows} if rows else {})
    return xr.DataArray(values, coords, ("row", "band"))


def shuffled(values, columns, rows=slice(None)):
    return getattr(values, "iloc", values)[rows, columns]


@pytest.mark.parametrize("kind", KINDS)
@given(columns=st.permutations(range(6)), rows=st.permutations(range(20)))
def test_arguments_are_matched_by_name(kind, columns, rows):
    data, basis = labelled(X, kind, ROWS), shuffled(labelled(H, kind), columns)
    weights = shuffled(labelled(WEIGHTS, kind, ROWS), columns, rows)
    start = shuffled(labelled(W, kind, ROWS, ["p", "q"]), slice(None), rows)

    def results(X, W, H, weights):
        by_hand = NMF(2)
        by_hand.components_ = H
        return [
            NMF(2, fixed_components=H).fit_transform(X, weights=weights),
            NMF(2, init="custom", max_iter=3, tol=0).fit_transform(X, W=W, H=H, mask=weights < 0.1),
            MiniBatchNMF(2, init="custom").partial_fit(X, H=H).components_,
            pynmf.non_negative_factorization(X, H=H, update_H=False)[0],
            by_hand.transform(np.asarray(X) if isinstance(H, np.ndarray) else X),
        ]

    expected = results(X, W, H, WEIGHTS)
    for found, right in zip(results(data, start, basis, weights), expected, strict=True):
        np.testing.assert_allclose(found, right, atol=1e-9)


def test_a_graph_and_coefficients_are_matched_by_name():
    graph, data = RNG.random((20, 20)), labelled(X, "strings", ROWS)
    model = GNMF(2).fit(data, graph=pd.DataFrame(graph, ROWS, ROWS).iloc[::-1, ::-1])
    np.testing.assert_allclose(model.components_, GNMF(2).fit(X, graph=graph).components_)
    codes = pd.DataFrame(W, columns=model.get_feature_names_out()).iloc[:, ::-1]
    np.testing.assert_allclose(model.inverse_transform(codes), W @ model.components_)


@pytest.mark.parametrize("names", ["bacdez", "abcdea"])
def test_labels_that_cannot_be_matched_are_refused(names):
    with pytest.raises(ValueError, match="columns of fixed_components are in another order"):
        NMF(2, fixed_components=pd.DataFrame(H, columns=list(names[::-1]))).fit(
            labelled(X, "strings")
        )


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("make", [NMF, SFA, CTW, TimeWarpedNMF])
def test_transform_refuses_columns_in_another_order(tmp_path, kind, make):
    data = labelled(X, kind)
    others = [data] * (make in (CTW, TimeWarpedNMF))
    save(make(2).fit(data, *others), tmp_path / "model")
    model = load(tmp_path / "model")
    model.transform(data, *others)
    with pytest.raises(ValueError, match="same order"):
        model.transform(shuffled(data, [1, 0, 2, 3, 4, 5]), *others)


@pytest.mark.parametrize("kind", KINDS)
def test_series_are_compared_channel_by_channel(kind):
    a = labelled(X, kind, ROWS)
    b = shuffled(labelled(X, kind, ROWS[::-1]), [3, 1, 0, 2, 5, 4])
    assert pynmf.dtw(a, b).cost == pynmf.dtw_distance(a, b) == 0
    assert not pynmf.dtw_matrix([X, a, b], [b]).any()
    assert not pynmf.dtw_nearest([a], [b]).distances.any()
    np.testing.assert_array_equal(pynmf.align(a, b).start, pynmf.align(X, X).start)


def test_dimensions_in_another_order_are_refused():
    square = labelled(X[:6], "xarray")
    with pytest.raises(ValueError, match="transpose"):
        pynmf.dtw(square, square.T)


@pytest.mark.parametrize(
    "call",
    [
        pynmf.dtw_matrix,
        lambda series: pynmf.dtw_nearest(list(series), series),
        lambda series: pynmf.dtw_distance(*series[:2]),
        lambda series: pynmf.dtw(*series[:2]),
    ],
)
def test_time_on_the_last_axis_is_warned_of(call):
    with pytest.warns(UserWarning, match="swapaxes") as caught:
        call(X[:, None])
    assert [warning.filename for warning in caught] == [__file__]


HIDDEN = np.ma.masked_less(X, 0.2)


@pytest.mark.parametrize(
    "call",
    [
        lambda: NMF(2).fit(dask.array.from_array(HIDDEN, 5)),
        lambda: MiniBatchNMF(2).fit(dask.array.from_array(HIDDEN, 5)),
        lambda: SFA(2).fit(dask.array.from_array(HIDDEN, 5)),
        lambda: pynmf.dtw_matrix(dask.array.from_array(HIDDEN, 5)),
        lambda: neighbor_graph(list(HIDDEN), 2),
        lambda: NMF(20, fixed_components=HIDDEN).fit(X),
        lambda: NMF(2).fit(X).inverse_transform(np.ma.masked_less(W, 0.2)),
        lambda: SFNMF(2).fit(X, times=np.ma.masked_equal(np.arange(20), 3)),
        lambda: GNMF(2).fit(X, graph=np.ma.masked_equal(np.eye(20), 1)),
    ],
)
def test_a_mask_is_never_dropped(call):
    with pytest.raises(ValueError, match="masked"):
        call()


@pytest.mark.parametrize("layout", ["csr", "csc", "coo", "bsr"])
@pytest.mark.parametrize("index", [10**8, -3])
@pytest.mark.parametrize("role", ["X", "mask", "weights", "graph"])
def test_a_damaged_sparse_matrix_is_refused(layout, index, role):
    square = X @ X.T
    damaged = sparse.csr_array(square > 0 if role == "mask" else square).asformat(layout)
    (damaged.coords[1] if layout == "coo" else damaged.indices)[0] = index
    with pytest.raises(ValueError, match=f"{role} is a damaged sparse matrix"):
        GNMF(2, nan_policy="omit").fit(**{"X": square, role: damaged})


def test_nullable_columns():
    frame = pd.DataFrame(X).astype("Float64")
    assert pynmf.dtw_distance(frame, X) == 0
    found = NMF(2).fit_transform(frame, weights=frame, mask=frame < 0.1)
    np.testing.assert_allclose(found, NMF(2).fit_transform(X, weights=X, mask=X < 0.1))


@pytest.mark.parametrize("make", [NMF, SFA])
def test_a_stack_of_images_in_an_xarray(make):
    stack = xr.DataArray(X.reshape(20, 2, 3), dims=("time", "y", "x"))
    np.testing.assert_array_equal(make(2).fit_transform(stack), make(2).fit_transform(X))


@pytest.mark.parametrize("basis", [H, H.tolist(), H.astype(np.float32)])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_components_set_by_hand(basis, dtype):
    model = NMF(2)
    model.components_ = basis
    np.testing.assert_allclose(model.transform((W @ H).astype(dtype)), W, atol=1e-4)
    with pytest.raises(ValueError, match="components_ has the wrong shape"):
        model.transform(X[:, :5])


def test_a_search_routes_weights_to_each_fit():
    with sklearn.config_context(enable_metadata_routing=True):
        model = NMF().set_fit_request(weights=True)
        search = GridSearchCV(model, {"n_components": [2]}, scoring=lambda *_: 0.0, cv=2)
        found = search.fit(X, weights=WEIGHTS).best_estimator_.components_
    np.testing.assert_array_equal(found, NMF(2).fit(X, weights=WEIGHTS).components_)


@pytest.mark.parametrize("documented", [NMF, SFNMF, pynmf.MaxMarginNMF, NMF.fit_transform])
def test_pasted_parameters_line_up_with_the_others(documented):
    lines = inspect.getdoc(documented).splitlines()
    pasted = [line for line in lines if line.strip().startswith(("n_init :", "weights :"))]
    assert pasted
    assert all(line == line.lstrip() for line in pasted)
