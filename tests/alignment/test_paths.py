import numpy as np
import pytest
from alignment_reference import all_paths, assert_is_path
from hypothesis import given
from hypothesis import strategies as st

from pynmf.alignment import resample, straight_path
from pynmf.alignment._paths import pair_path


@given(st.integers(1, 300), st.integers(1, 300))
def test_a_straight_path_is_a_path_near_the_diagonal(n, m):
    path = straight_path(n, m)
    assert_is_path(path, n, m)
    assert abs(path @ [m - 1, 1 - n]).max() <= max(n, m) / 2


@given(st.sampled_from(all_paths(4, 5)), st.sampled_from("ab"))
def test_resampling_takes_the_middle_match_or_the_mean(path, onto):
    cells = np.array(path) if onto == "a" else np.array(path)[:, ::-1]
    values = np.random.default_rng(0).integers(200, 256, (cells[-1, 1] + 1, 2, 3), np.uint8)
    matches = [values[cells[cells[:, 0] == t, 1]] for t in range(cells[-1, 0] + 1)]
    middles = resample(values, path, onto=onto)
    assert middles.dtype == np.uint8
    np.testing.assert_array_equal(middles, [each[(len(each) - 1) // 2] for each in matches])
    means = resample(values, path, onto=onto, average=True)
    np.testing.assert_allclose(means, [each.mean(axis=0) for each in matches])


@pytest.mark.parametrize(
    ("path", "message"),
    [
        ([[0, 0], [2, 1]], r"from \[0, 0\] to \[2, 1\]"),
        ([[0, 0], [0, 0], [1, 1]], "one frame at a time"),
        ([[0, 0], [1, 1], [0, 2], [1, 2]], "one frame at a time"),
        ([[0, 1], [1, 1]], r"must run from \[0, 0\]"),
        ([[0.0, 0.0]], "integers"),
        ([], "integers"),
        ([[0, 0], [1, 1], [1, 2]], "each of the 3 frames of b"),
    ],
)
def test_a_bad_path_is_refused(path, message):
    with pytest.raises(ValueError, match=message):
        resample([1, 2], path, onto="a")


def test_a_pair_path_drops_repeats_and_cuts_corners():
    ticks = np.array([[0, 0], [0, 0], [1, 0], [1, 1], [2, 1], [2, 2], [2, 3], [2, 4], [2, 4]])
    assert pair_path(ticks).tolist() == [[0, 0], [1, 1], [2, 2], [2, 3], [2, 4]]


def test_words_cannot_be_averaged():
    with pytest.raises(TypeError, match="only numbers"):
        resample(["x"], [[0, 0]], onto="a", average=True)
