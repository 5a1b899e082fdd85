import enum
import os
import pickle
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
import recognition_reference as reference
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, sparse
from sklearn.base import clone
from sklearn.datasets import load_wine
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from pynmf import MaxMarginNMF, SemiNMF, SpatialNMF

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

IMAGES, LABELS = reference.people(each=12)
KNOWN, NEW = (IMAGES[:48], LABELS[:48]), (IMAGES[48:], LABELS[48:])
ROWS = IMAGES.reshape(len(IMAGES), -1)
CLASSIFIERS = [
    MaxMarginNMF(8),
    MaxMarginNMF(8, method="mnmf"),
    MaxMarginNMF(8, method="mnmf_fa"),
    MaxMarginNMF(8, method="mnmf_sgr"),
    MaxMarginNMF(8, method="mnmf_sgr", margin_on="codes"),
]
MODELS = [*CLASSIFIERS, SpatialNMF(8), SemiNMF(8)]
each_model = pytest.mark.parametrize("model", MODELS, ids=repr)
each_class = pytest.mark.parametrize("kind", [MaxMarginNMF, SpatialNMF, SemiNMF])


def relative_error(model, X):
    return model.reconstruction_err_ / np.linalg.norm(np.asarray(X, float))


@parametrize_with_checks([MaxMarginNMF(), MaxMarginNMF(method="mnmf"), SpatialNMF(2), SemiNMF(2)])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("model", CLASSIFIERS, ids=repr)
def test_every_method_classifies(model):
    assert clone(model).fit(*KNOWN).score(*NEW) == 1


@each_model
@pytest.mark.parametrize("init", [None, "random"])
def test_objective_never_rises(model, init):
    model = clone(model).set_params(init=init, random_state=0, tol=0, max_iter=80)
    history = model.fit(IMAGES / 255, LABELS).objective_history_
    assert len(history) == model.n_iter_ == 80
    assert np.diff(history).max() <= 1e-9 * history[0]
    assert_allclose(np.linalg.norm(model.components_, axis=1), 1)
    assert (model.components_.min() < 0) == model._signed()


@pytest.mark.parametrize("model", CLASSIFIERS, ids=repr)
def test_predictions_do_not_depend_on_the_range_of_the_pixels(model):
    noisy = np.random.default_rng(0).integers(0, 256, NEW[0].shape) // 2 + NEW[0] // 2
    whole = clone(model).fit(*KNOWN)
    for scale in (1 / 255, 1e-30, 1e30):
        scaled = clone(model).fit(KNOWN[0] * scale, KNOWN[1])
        assert_array_equal(scaled.predict(noisy * scale), whole.predict(noisy))
        assert_allclose(
            scaled.decision_function(NEW[0] * scale), whole.decision_function(NEW[0]), atol=1e-3
        )


def test_the_default_ignores_the_brightness_of_each_new_image():
    model = MaxMarginNMF(8).fit(*KNOWN)
    assert_allclose(
        model.decision_function(NEW[0] / 255), model.decision_function(NEW[0]), atol=1e-4
    )


@each_model
@pytest.mark.parametrize("scale", [2.0**20, 1e-30, 1e30])
def test_float32_survives_any_scale(model, scale):
    X = IMAGES.astype(np.float32)
    plain, scaled = clone(model).fit(X, LABELS), clone(model).fit(X * np.float32(scale), LABELS)
    unit = 1 if getattr(plain, "settings_", {}).get("normalize") else scale
    assert scaled.reconstruction_err_ / unit == pytest.approx(plain.reconstruction_err_, rel=0.05)
    assert np.isfinite(scaled.transform(X * np.float32(scale))).all()


@each_model
def test_fit_transform_is_fit_then_transform_whatever_the_batch(model):
    model, X = clone(model), IMAGES / 255
    untouched = X.copy()
    together = model.fit_transform(X, LABELS)
    assert_array_equal(X, untouched)
    assert_allclose(model.transform(X), together, atol=1e-9)
    assert_allclose(model.transform(X[5:6]), together[5:6], atol=1e-9)
    assert_allclose(
        model.transform(X.astype(np.float32)), together, atol=2e-3 * abs(together).max()
    )


@pytest.mark.parametrize("model", [SpatialNMF(5), SemiNMF(5), MaxMarginNMF(5)], ids=repr)
def test_codes_are_exact(model):
    X = ROWS[:12] / 255
    model.fit(IMAGES / 255, LABELS)
    codes = getattr(model, "encode", model.transform)(X)
    assert_allclose(codes, [optimize.nnls(model.components_.T, x)[0] for x in X], atol=1e-7)


def test_inverse_transform_of_the_classifier_gives_rows_with_those_features():
    model = MaxMarginNMF(5).fit(ROWS, LABELS)
    features = model.transform(ROWS)
    rows = model.inverse_transform(features)
    assert_allclose((rows - model.mean_) @ model.projection_, features, atol=1e-8)


@pytest.mark.parametrize("model", [SpatialNMF(2, spatial=0), SemiNMF(2), SemiNMF(1)], ids=repr)
@pytest.mark.parametrize(
    "X",
    [
        [[1, 2, 0], [3, 6, 0]],
        [[1, 3], [2, 6], [0, 0]],
        [[0, 1], [0, 0]],
        np.zeros((4, 3)),
        np.ones((5, 4)),
        [[1, 2, 3]],
        [[1], [2]],
    ],
)
def test_degenerate_data_is_fitted_exactly(model, X):
    codes = model.fit_transform(np.array(X, float))
    assert codes.shape == (len(X), model.n_components)
    assert_allclose(codes @ model.components_, X, atol=1e-6)
    assert 0 <= model.reconstruction_err_ < 1e-6


@pytest.mark.parametrize(
    "model", [SpatialNMF(5, spatial=1e6), SemiNMF(5), MaxMarginNMF(5, margin=1e6)], ids=repr
)
def test_a_huge_penalty_or_rank_stays_finite(model):
    X = np.random.default_rng(0).random((3, 100))
    assert np.isfinite(model.fit_transform(X, [0, 1, 1])).all()
    assert np.isfinite(model.components_).all()


def test_semi_nmf_reaches_the_truncated_svd_on_nonnegative_data():
    tail = np.linalg.svd(ROWS.astype(float), compute_uv=False)[6:]
    assert SemiNMF(6).fit(ROWS * 1.0).reconstruction_err_ == pytest.approx(np.linalg.norm(tail))


@pytest.mark.parametrize("init", [None, "random"])
def test_semi_nmf_fits_data_of_either_sign(init):
    rng = np.random.default_rng(0)
    X = rng.random((60, 4)) @ rng.normal(size=(4, 30))
    assert relative_error(SemiNMF(4, init=init, random_state=0).fit(X), X) < 0.01


def test_the_spatial_penalty_makes_compact_parts():
    E = reference.dispersion_matrix(IMAGES.shape[1:])
    plain, local = (SpatialNMF(8, spatial=weight).fit(IMAGES).components_ for weight in (0, 1))
    assert np.trace(local @ E @ local.T) < 0.4 * np.trace(plain @ E @ plain.T)


@each_class
def test_flat_rows_with_a_stated_shape_equal_a_stack(kind):
    stated = {} if kind is SemiNMF else {"image_shape": IMAGES.shape[1:]}
    assert_array_equal(
        kind(4, **stated).fit(ROWS, LABELS).components_, kind(4).fit(IMAGES, LABELS).components_
    )


@each_class
def test_more_starts_lower_the_objective(kind):
    one, several = (
        kind(3, init="random", random_state=0, n_init=n, max_iter=3, tol=0).fit(IMAGES, LABELS)
        for n in (1, 8)
    )
    assert several.objective_history_[-1] < one.objective_history_[-1]


@each_class
def test_one_iteration_warns_once(kind):
    with pytest.warns(ConvergenceWarning) as caught:
        model = kind(4, max_iter=1).fit(IMAGES, LABELS)
    assert (len(caught), model.n_iter_, model.converged_) == (1, 1, False)


@each_class
def test_threads_change_no_bit(kind):
    images, labels = reference.people(10, 16, (48, 40))

    def fit(threads):
        return kind(14, n_threads=threads, max_iter=4, tol=0).fit_transform(images, labels)

    with ThreadPoolExecutor(2) as pool:
        assert_array_equal(*pool.map(fit, [1, 3]))


@each_class
def test_ctrl_c_stops_a_fit_and_keeps_the_old_one(kind):
    model = kind(8).fit(IMAGES, LABELS)
    basis = model.components_
    sent = []
    timer = threading.Timer(
        0.1, lambda: (sent.append(time.monotonic()), os.kill(os.getpid(), signal.SIGINT))
    )
    timer.start()
    with pytest.raises(KeyboardInterrupt):
        model.set_params(max_iter=10**9, tol=0).fit(IMAGES[:, :8], LABELS)
    assert time.monotonic() - sent[0] < 0.5
    assert model.components_ is basis
    assert model.image_shape_ == IMAGES.shape[1:]


Colour = enum.Enum("Colour", "red green blue")


@pytest.mark.parametrize(
    "names",
    [
        ["b", "a", "c"],
        [-5, 10**12, 0],
        [2.0, 1.0, 7.0],
        [True, False],
        [b"x", b"y"],
        list(Colour),
        np.array([3, "a"], object),
        np.array(["2020", "2021"], "datetime64[Y]"),
    ],
    ids=str,
)
def test_labels_of_any_type(names):
    chosen = len(names) > LABELS
    y = np.array(names)[LABELS[chosen]]
    model = MaxMarginNMF(4).fit(IMAGES[chosen], y)
    assert_array_equal(model.predict(IMAGES[chosen]), y)
    assert model.decision_function(IMAGES[:5]).shape == ((5,) if len(names) == 2 else (5, 3))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("count", [6, 7, 11])
def test_classes_with_one_sample(count):
    assert MaxMarginNMF().fit(IMAGES[:count], LABELS[:count]).score(*NEW) > 0.8


def test_decision_function_is_linear_in_the_features():
    model = MaxMarginNMF(8).fit(*KNOWN)
    assert_allclose(
        model.transform(NEW[0]) @ model.coef_.T + model.intercept_, model.decision_function(NEW[0])
    )


def test_a_table_with_columns_of_different_units():
    X, y = load_wine(return_X_y=True, as_frame=True)
    model = MaxMarginNMF().fit(X[::2], pd.Categorical(y[::2]))
    assert model.score(X[1::2], y[1::2]) > 0.93
    assert (model.settings_["spatial"], model.appearance_, model.image_shape_) == (0, None, None)


def test_pipeline_and_grid_search_on_a_stack():
    pipeline = make_pipeline(MaxMarginNMF(), KNeighborsClassifier(1))
    search = GridSearchCV(pipeline, {"maxmarginnmf__n_components": [1, 6]}, cv=2).fit(*KNOWN)
    assert search.best_params_ == {"maxmarginnmf__n_components": 6}
    assert search.score(*NEW) == 1


def test_a_fitted_model_is_plain_data():
    def plain(value):
        if type(value) in (dict, tuple):
            return all(map(plain, value.values() if isinstance(value, dict) else value))
        return value is None or type(value) in (np.ndarray, bool, int, float, str)

    model = MaxMarginNMF(8).fit(*KNOWN)
    assert plain(vars(model))
    assert_array_equal(pickle.loads(pickle.dumps(model)).transform(NEW[0]), model.transform(NEW[0]))


@pytest.mark.parametrize("shade", [0, 255])
def test_repair_restores_a_hidden_block_and_leaves_clean_images(shade):
    model, clean = MaxMarginNMF(8).fit(*KNOWN), NEW[0]
    hidden = clean.copy()
    hidden[:, 3:7, 2:6] = shade
    assert_array_equal(model.repair_images(clean), clean)
    assert abs(model.repair_images(hidden) - clean)[:, 3:7, 2:6].mean() < 5
    assert model.score(hidden, NEW[1]) == 1
    assert MaxMarginNMF(8, repair=False).fit(*KNOWN).score(hidden, NEW[1]) < 0.8


def spoiled(value):
    X = IMAGES / 255
    X[3, 0, 7] = value
    return X


@pytest.mark.parametrize(
    ("options", "X", "y", "message"),
    [
        ({}, IMAGES, LABELS * 0, "only one class"),
        ({}, IMAGES, LABELS[1:], "72 samples, but y has 71 labels"),
        ({}, IMAGES, LABELS + 0.5, "continuous"),
        ({}, IMAGES, [None, *LABELS[1:]], "label every sample"),
        ({}, IMAGES, [np.nan, *LABELS[1:]], "label every sample"),
        ({}, IMAGES, np.ma.masked_equal(LABELS, 2), "y has masked entries"),
        ({}, np.ones((20_000, 2)), np.arange(20_000), "above the limit"),
        ({}, spoiled(np.nan), LABELS, "NaN at row 3, column 7"),
        ({}, spoiled(-1), LABELS, "-1 at row 3, column 7"),
        ({"method": "mnmf"}, spoiled(-np.inf), LABELS, "infinity at row 3, column 7"),
        ({}, IMAGES[..., None].repeat(3, 3), LABELS, "colour"),
        ({"image_shape": (10, 10)}, ROWS, LABELS, r"\(10, 10\), but X holds rows of 120 pixels"),
        ({"image_shape": (10, 12)}, IMAGES, LABELS, r"X holds images of shape \(12, 10\)"),
        ({"image_shape": 120}, ROWS, LABELS, r"must be \(height, width\)"),
        ({"repair": True}, ROWS, LABELS, "repair=True needs images"),
        ({"spatial": 1}, ROWS, LABELS, "spatial=1.0 needs images"),
        ({"method": "mnmf", "spatial": 1}, IMAGES, LABELS, "signed basis"),
        ({"method": "svm"}, IMAGES, LABELS, "method must be one of"),
        ({"solver": "mu"}, IMAGES, LABELS, "solver must be one of 'cd'"),
        ({"shrinkage": 0}, IMAGES, LABELS, "shrinkage must be"),
        ({"repair": "yes"}, IMAGES, LABELS, "repair must be True, False or None"),
        ({"n_components": 0}, IMAGES, LABELS, "n_components must be"),
    ],
)
def test_bad_input_is_named_and_fits_nothing(options, X, y, message):
    model = MaxMarginNMF(**options)
    with pytest.raises(ValueError, match=message):
        model.fit(X, y)
    with pytest.raises(NotFittedError):
        model.predict(IMAGES)


def test_new_images_must_have_the_fitted_shape():
    model = MaxMarginNMF(4).fit(*KNOWN)
    with pytest.raises(
        ValueError, match=r"shape \(10, 12\), but the model was fitted on \(12, 10\)"
    ):
        model.predict(IMAGES.transpose(0, 2, 1))
    with pytest.raises(ValueError, match=r"image\[None\]"):
        model.predict(IMAGES[0])
    with pytest.raises(TypeError, match=r"[Ss]parse"):
        model.predict(sparse.csr_array(ROWS))


@pytest.mark.parametrize(
    ("name", "rank", "targets"),
    [("orl", 5, [88]), ("orl", 30, [98, 97.5, 97]), ("yale", 5, [70]), ("yale", 30, [86, 83, 80])],
)
def test_accuracy_on_faces(data, name, rank, targets):
    scores = []
    for seed in range(10):
        splits = [
            reference.split(data / f"faces/{name}_32.npz", seed, share)
            for share in (0, 0.05, 0.1)[: len(targets)]
        ]
        model = MaxMarginNMF(rank).fit(*splits[0][:2])
        scores.append([100 * model.score(*split[2:]) for split in splits])
    assert (np.mean(scores, axis=0) >= targets).all(), np.mean(scores, axis=0)


def test_accuracy_on_objects(data):
    known, labels, *new = reference.split(data / "faces/coil20_32.npz", 0, train=48)
    assert MaxMarginNMF(30).fit(known, labels).score(*new) > 0.95


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak memory from /proc")
def test_full_size_faces_fit_in_500_mb(data):
    script = f"""
import numpy as np, pathlib, pynmf
faces = np.load({str(data / "faces/orl_orig.npz")!r})
model = pynmf.MaxMarginNMF(30, max_iter=3, tol=0).fit(faces["images"], faces["labels"])
print(model.score(faces["images"], faces["labels"]))
print(pathlib.Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])
"""
    score, kilobytes = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert float(score) > 0.95
    assert int(kilobytes) * 1024 < 500e6


@each_class
@pytest.mark.parametrize("gather", [np.ma.asarray, list])
def test_masked_pixels_are_refused(kind, gather):
    model = kind(3).fit(gather(np.ma.masked_array(IMAGES, False)), LABELS)
    hidden = gather(np.ma.masked_greater(IMAGES, 200))
    for call in (model.transform, lambda X: model.fit(X, LABELS)):
        with pytest.raises(ValueError, match="X has masked"):
            call(hidden)
