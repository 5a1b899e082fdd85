"""Any input gives finite results or a clear error."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from refusals import accepts_some, refusable
from sklearn.base import clone

from pynmf import MaxMarginNMF, SemiNMF, SpatialNMF
from pynmf._core import margin

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

SCALES = {
    "uint8": [1],
    "bool": [1],
    "int16": [1],
    ">f8": [1],
    "float16": [1],
    "float32": [1e-30, 1, 1e30],
    "float64": [1e-250, 1, 1e250],
}
LAYOUTS = [
    np.asarray,
    np.asfortranarray,
    lambda a: a[::-1].copy()[::-1],
    lambda a: a.repeat(2, -1)[..., ::2],
]
weights = st.sampled_from([None, 0, 1e-6, 1, 1e6])
fitting = {
    "init": st.sampled_from([None, "random"]),
    "random_state": st.just(0),
    "max_iter": st.integers(1, 12),
    "tol": st.just(0),
    "n_init": st.integers(1, 2),
}


@st.composite
def samples(draw, least=1):
    rng = np.random.default_rng(draw(st.integers(0, 1000)))
    shape = (
        draw(st.integers(least, 40)),
        *draw(st.lists(st.integers(1, 9), min_size=1, max_size=2)),
    )
    X = rng.integers(0, 256, shape)
    X = draw(
        st.sampled_from(
            [X, X, X * (X > 240), X[[0] * len(X)], X * 0, 250 + X // 255, X[np.arange(len(X)) % 2]]
        )
    )
    dtype = draw(st.sampled_from(list(SCALES)))
    return draw(st.sampled_from(LAYOUTS))((X * draw(st.sampled_from(SCALES[dtype]))).astype(dtype))


def check_fit(model, X, y):
    output = model.fit_transform(X, y)
    assert output.shape == (len(X), model.n_components_)
    for array in (output, model.components_, model.reconstruction_err_):
        assert np.isfinite(array).all()
    history = model.objective_history_
    assert not np.isnan(history).any()
    if model.components_.dtype == np.float64 and 0 < history[0] < np.inf:
        fitted = X / (X.max() or 1) if getattr(model, "settings_", {}).get("normalize") else X
        rounding = 1e-12 * (len(X) + (np.asarray(fitted, float) ** 2).sum())
        assert (np.diff(history) <= 1e-9 * history[0] + rounding).all()
    assert_array_equal(clone(model).fit(np.ascontiguousarray(X), y).components_, model.components_)
    return output


@settings(max_examples=120)
@given(
    samples(),
    st.builds(SemiNMF, st.integers(1, 14), **fitting)
    | st.builds(SpatialNMF, st.integers(1, 14), spatial=weights.filter(bool), **fitting),
)
def test_transformers(X, model):
    assert check_fit(model, X, None).min() >= 0


@settings(max_examples=200)
@given(
    samples(least=2),
    st.integers(2, 40),
    st.builds(
        MaxMarginNMF,
        st.none() | st.integers(1, 14),
        method=st.sampled_from(["whitened", "mnmf", "mnmf_fa", "mnmf_sgr"]),
        margin_on=st.sampled_from(["projections", "codes"]),
        margin=weights,
        spatial=weights,
        smoothness=weights,
        ridge=st.sampled_from([None, 1e-9, 1e6]),
        shrinkage=st.sampled_from([None, 1e-6, 1]),
        normalize=st.sampled_from([None, False, True]),
        repair=st.sampled_from([None, False, True]),
        **fitting,
    ),
)
def test_classifier(X, classes, model):
    if X.ndim == 2:
        model.repair = None
    if model.method == "mnmf" or (X.ndim == 2 and model.method != "mnmf_fa"):
        model.spatial = None
    y = np.arange(len(X)) % classes
    check_fit(model, X, y)
    for new in (X, X[:, ::-1], np.zeros_like(X)):
        assert np.isfinite(model.decision_function(new)).all()
        assert set(model.predict(new)) <= set(y)


@st.composite
def arrays(draw, shape):
    """Mostly of this shape and harmless; sometimes neither."""
    if draw(st.integers(0, 9)) == 9:
        shape = draw(st.lists(st.integers(0, 4), max_size=3))
    array = np.array(np.random.default_rng(draw(st.integers(0, 9))).random(shape))
    if array.size and draw(st.integers(0, 4)) == 4:
        array.flat[0] = draw(st.sampled_from([np.nan, np.inf, -1, 0, 1e300, 1e29, 1e11, 1e-320]))
    return array


def mostly(*usual):
    return st.sampled_from([*usual] * 12 + [-1, 0, 2**31 - 1])


numbers = st.sampled_from([0, 0.5] * 8 + [-1, 1e12, 1e300, np.nan])
labels = st.sampled_from(
    [[0, 1, 2, 0, 1]] * 8 + [[], [0] * 5, [-1, 0, 1, 0, 1], [0, 1, 2**40, 0, 1], [0, 4, 4, 4, 4]]
)


@accepts_some
@settings(max_examples=300)
@given(
    arrays((5, 6)),
    arrays((2, 6)),
    arrays((5, 2)),
    st.fixed_dictionaries(
        {
            "spatial": numbers,
            "image_width": mostly(2, 3),
            "loadings": st.none() | arrays((2, 6)),
            "margin": numbers,
            "ridge": numbers.filter(bool),
            "labels": labels,
            "projected": st.none() | arrays((5, 6)),
        }
    ),
)
def test_raw_solver(x, basis, codes, terms):
    with refusable("Solver"):
        solver = margin.Solver(x, **terms)
        solver.start_from(codes, basis, 0)
        for step in (solver.update_basis, solver.update_codes, solver.update_margin) * 2:
            step()
        results = (
            solver.objective(),
            solver.basis(),
            solver.coefficients(),
            *solver.penalty(basis, codes),
        )
        assert all(np.isfinite(result).all() for result in results)


def test_raw_solver_needs_a_start_and_a_graph():
    with pytest.raises(ValueError, match="call start"):
        margin.Solver(np.ones((2, 2))).update_basis()
    with pytest.raises(ValueError, match="graph must have a row for each sample"):
        margin.Solver(np.ones((2, 2)), smoothness=1)


@accepts_some
@settings(max_examples=150)
@given(arrays((5, 6)), labels, numbers, mostly(2, 3))
def test_raw_margin_dispersion_and_codes(features, labels, ridge, width):
    with refusable("fit_margin"):
        weights, value, _ = margin.fit_margin(features, labels, ridge)
        assert np.isfinite(weights).all()
        assert value <= max(labels) * (1 + 1e-9)  # What zero weights give.
    with refusable("dispersion_product"):
        assert np.isfinite(margin.dispersion_product(features, width)).all()
    with refusable("nonnegative_codes"):
        assert (margin.nonnegative_codes(np.eye(5) + 0.5, features) >= 0).all()


@accepts_some
@settings(max_examples=150)
@given(arrays((5, 6)), arrays((6, 2)), labels, numbers, st.booleans())
def test_raw_preparation(rows, other, labels, scale, single):
    with refusable("unit_rows"):
        assert (abs(margin.unit_rows(rows)) <= 1 + 1e-15).all()
    with refusable("split_classes"):
        assert all(np.isfinite(a).all() for a in margin.split_classes(rows, scale, labels, single))
    with refusable("shifted_gram_inverse"):
        assert np.isfinite(margin.shifted_gram_inverse(rows)).all()
    with refusable("product"):
        assert len(margin.product(rows, other)) == len(rows)


@accepts_some
@settings(max_examples=300)
@given(
    arrays((3, 12)),
    arrays((2, 12)),
    arrays((2,)),
    arrays((12,)),
    mostly(1, 3, 12),
    mostly(1),
    st.sampled_from([1, 1e-3, 1e-18]),
)
def test_raw_repair(images, basis, precisions, noise, width, radius, quiet):
    with refusable("repair_occlusions", (ValueError, TypeError)):
        repaired, doubts = margin.repair_occlusions(
            images, basis, precisions, quiet * noise, width, radius
        )
        assert np.isfinite(repaired).all()
        assert ((doubts >= 0) & (doubts <= 1)).all()
