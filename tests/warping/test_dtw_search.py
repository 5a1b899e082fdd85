"""Searching a long series, against warping every window."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.lib.stride_tricks import sliding_window_view
from warping_reference import generators, lengths, on_each_isa, precisions

from pynmf.warping import dtw_matrix, dtw_search


def standardised(windows):
    """Along axis 1, and zeros where that is constant."""
    values = windows.astype(float) - windows[:, :1]
    values -= values.mean(axis=1, keepdims=True)
    spread = values.std(axis=1, keepdims=True)
    return np.divide(values, spread, out=np.zeros_like(values), where=spread > 0)


def all_distances(pattern, series, normalize=True, **chosen):
    windows = np.moveaxis(sliding_window_view(series, len(pattern), axis=0), -1, 1)
    pair = pattern[None], windows
    return dtw_matrix(*(map(standardised, pair) if normalize else pair), **chosen)[0]


def assert_best(found, distances, length, k, tolerance):
    """Each match is the best that is left. Without a tolerance, it is also the first such."""
    left = distances.copy()
    for start, distance in zip(*found, strict=True):
        assert distance == pytest.approx(left[start], rel=tolerance, abs=tolerance)
        assert distance == pytest.approx(left.min(), rel=tolerance, abs=tolerance)
        assert tolerance or start == left.argmin()
        left[max(start - length + 1, 0) : start + length] = np.inf
    assert len(found.starts) == k or (len(found.starts) < k and np.isinf(left).all())


@pytest.mark.filterwarnings("ignore:each series is one frame")
@on_each_isa
@given(
    generators, lengths(70), precisions, st.booleans(), st.sampled_from([1, 2, 5, 99]), st.data()
)
def test_search_equals_brute_force(isa, rng, length, dtype, normalize, k, data):
    dims = data.draw(st.sampled_from([1, 1, 2, 5]))
    total = length + data.draw(st.sampled_from([0, 1, 7, 300, 1500]))
    chosen = {
        "radius": data.draw(st.none() | st.integers(0, 9)),
        "max_slope": data.draw(st.sampled_from([None, None, 2.0])),
        "penalty": data.draw(st.sampled_from([0, 0, 0.25])),
    }
    values = rng.normal(size=(total + length, dims)).cumsum(axis=0)
    match data.draw(st.sampled_from(["walk", "ties", "offset", "spikes", "copy"])):
        case "ties":
            values = np.round(values / 4)
        case "offset":
            values += 2**-10 / np.finfo(dtype).eps
        case "spikes":
            values[rng.integers(len(values), size=3)] = 1e12
        case "copy":
            values[:length] = values[length + rng.integers(total - length + 1) :][:length]
    values = values.astype(dtype)[:: rng.choice([1, -1], p=[0.8, 0.2])]
    pattern, series = values[:length], values[length:]
    found = dtw_search(pattern, series, k=k, normalize=normalize, **chosen)
    tolerance = normalize * (1e-10 if dtype == np.float64 else 1e-5)
    assert_best(found, all_distances(pattern, series, normalize, **chosen), length, k, tolerance)


@pytest.mark.parametrize("k", [1, 20])
def test_threads_change_no_bit(k):
    rng = np.random.default_rng(0)
    pattern, series = rng.normal(size=40).cumsum(), rng.normal(size=60_000).cumsum()
    found = dtw_search(pattern, series, 4, k, n_threads=1)
    assert_best(found, all_distances(pattern, series, radius=4), 40, k, 1e-10)
    np.testing.assert_array_equal(dtw_search(pattern, series, 4, k, n_threads=5), found)


def test_matches_in_millions_of_points():
    rng = np.random.default_rng(0)
    series, pattern = rng.normal(size=4_500_000).astype(np.float32), np.arange(16) % 7
    starts = [len(series) - 16, 0, 4_194_300]
    for rank, start in enumerate(starts):
        series[start : start + 16] = 5 * pattern + 0.1 * rank * series[start : start + 16] - 40
    assert dtw_search(np.float32(pattern), series, 1, 3).starts.tolist() == starts


@pytest.mark.parametrize("exponent", [-1040, -600, 600, 1010])
@pytest.mark.parametrize("normalize", [True, False])
def test_the_scale_of_the_values_does_not_matter(exponent, normalize):
    values = np.random.default_rng(0).integers(-3, 4, 900).cumsum()
    pattern, series = values[:30], values[30:]
    expected = dtw_search(pattern, series, 3, 4, normalize)
    found = dtw_search(np.ldexp(pattern, exponent), np.ldexp(series, exponent), 3, 4, normalize)
    np.testing.assert_array_equal(found.starts, expected.starts)
    np.testing.assert_allclose(
        found.distances, np.ldexp(expected.distances, 0 if normalize else exponent), rtol=1e-9
    )


def test_a_constant_window_or_pattern_becomes_zeros():
    flat = dtw_search([1, 2, 3, 5], [0.1] * 9, k=3)
    assert flat.starts.tolist() == [0, 4]
    assert flat.distances == pytest.approx([2, 2])
    found = dtw_search([7, 7, 7], [1, 2, 0.3, 0.3, 0.3, 4])
    assert (found.starts, found.distances) == (2, 0)


def test_channels_are_matched_by_name():
    series = pd.DataFrame(np.random.default_rng(0).normal(size=(90, 2)), columns=["x", "y"])
    assert dtw_search(series[["y", "x"]][31:40], series).starts == 31


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([1, 2, 3], [1, 2]), "pattern is longer than series: it has 3 frames against 2"),
        (([], [1]), "pattern is empty"),
        (([1], [1, np.nan]), "series holds NaN at frame 1"),
        (([np.inf], [1]), "pattern holds infinity"),
        (([1, 2], np.ones((5, 2))), "pattern has 1 values a frame and series has 2"),
        (([1], ["a"]), "series must hold real numbers"),
        (([1], [1], 0.1), "radius must be"),
        (([1], [1], None, 0), "k must be"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        dtw_search(*arguments)
