"""Published results, and the answers of other libraries."""

import csv
import re

import numpy as np
import pytest
from scipy.stats import zscore
from warping_reference import METRICS

from pynmf.warping import DTWNeighborsClassifier, dtw, dtw_from_costs, dtw_matrix


@pytest.mark.parametrize("name", ["Coffee", "GunPoint", "PigCVP"])
def test_nearest_neighbour_errors_of_the_ucr_archive(data, name):
    with open(data / "sequences/ucr_published.csv") as file:
        row = next(row for row in csv.DictReader(file) if row["Name"] == name)
    learned, percent = map(float, re.findall(r"[\d.]+", row["DTW (learned_w) "]))
    ucr = np.load(data / f"sequences/ucr_{name}.npz")
    # The archive's series each have mean 0 and variance 1.
    test, train = (zscore(ucr[part], axis=1) for part in ("X_test", "X_train"))
    radius = int(percent * train.shape[1] / 100)
    for band, error in (0, row["ED (w=0)"]), (radius, learned), (None, row["DTW (w=100)"]):
        model = DTWNeighborsClassifier(radius=band).fit(train, ucr["y_train"])
        assert 1 - model.score(test, ucr["y_test"]) == pytest.approx(float(error), abs=5e-5)


def test_two_performances_of_schubert_meet_at_the_bars(data):
    song = np.load(data / "sequences/schubert.npz")
    a, b = song["chroma_a"], np.roll(song["chroma_b"], 11, axis=1)
    times = dtw(a, b, metric="cosine").path / song["rate"]
    errors = np.abs(np.interp(song["measures_a"], *times.T) - song["measures_b"])
    assert np.median(errors) == pytest.approx(0.081, abs=0.005)
    assert errors.max() < 0.8


@pytest.mark.parametrize(
    ("shapes", "ours", "theirs"),
    [
        ([(90, 1), (131, 1)], {}, {}),
        ([(90, 4), (61, 4)], {}, {}),
        ([(90, 1), (131, 1)], {"radius": 3}, {"sakoe_chiba_radius": 3}),
        ([(90, 4), (61, 4)], {"radius": 0}, {"sakoe_chiba_radius": 0}),
        ([(90, 1), (90, 1)], {"max_slope": 2}, {"itakura_max_slope": 2.0}),
        ([(60, 2), (90, 2)], {"max_slope": 3}, {"itakura_max_slope": 3.0}),
    ],
)
def test_agrees_with_tslearn(shapes, ours, theirs, monkeypatch):
    monkeypatch.setenv("NUMBA_DISABLE_JIT", "1")  # Compiling takes longer than these examples.
    tslearn = pytest.importorskip("tslearn.metrics")
    rng = np.random.default_rng(0)
    A, B = (rng.integers(0, 4, (5, *shape)).astype(float) for shape in shapes)  # With ties.
    matrix = dtw_matrix(A, B, **ours)
    for a, b, ours_too in zip(A, B, matrix.diagonal(), strict=True):
        path, distance = tslearn.dtw_path(a, b, **theirs)
        result = dtw(a, b, **ours)
        np.testing.assert_array_equal(result.path, path)
        assert result.distance == ours_too == pytest.approx(distance, rel=1e-14)


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize(
    "chosen",
    [
        {"steps": "symmetric1"},
        {"steps": "symmetric2"},
        {"steps": "symmetric2", "open_end": True},
        {"steps": "asymmetric"},
        {"steps": "asymmetric", "open_end": True},
        {"steps": "asymmetric", "open_begin": True, "open_end": True},
    ],
)
def test_agrees_with_dtw_python(metric, chosen):
    peer = pytest.importorskip("dtw")
    rng = np.random.default_rng(0)
    a, b = rng.normal(size=(70, 3)), rng.normal(size=(101, 3))
    method = {"squared": "sqeuclidean", "absolute": "cityblock"}.get(metric, metric)
    ends = {key: value for key, value in chosen.items() if key != "steps"}
    expected = peer.dtw(a, b, method, chosen["steps"], keep_internals=True, **ends)
    costs = expected.localCostMatrix
    for result in dtw(a, b, metric=metric, **chosen), dtw_from_costs(costs, **chosen):
        assert result.cost == pytest.approx(expected.distance, rel=1e-12)
        np.testing.assert_array_equal(result.path.T, [expected.index1, expected.index2])
