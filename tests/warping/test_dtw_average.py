"""Barycentres, against the literal step and the properties of a minimum."""

import numpy as np
import pandas as pd
import pytest
import warping_reference as reference
from hypothesis import given, settings
from hypothesis import strategies as st
from warping_reference import generators, lengths, on_each_isa, precisions

from pynmf.warping import dtw, dtw_average, dtw_matrix


def inertia(center, group, **chosen):
    return np.square(dtw_matrix([center], group, **chosen)).sum()


@st.composite
def groups(draw):
    rng, dtype, longest = draw(generators), draw(precisions), draw(lengths(40))
    dims, shortest = draw(st.sampled_from([1, 1, 3])), draw(st.sampled_from([longest, 1]))
    sizes = rng.integers(shortest, longest + 1, draw(st.sampled_from([1, 2, 9, 37])))
    group = [rng.integers(-2, 3, (size, dims)).cumsum(axis=0).astype(dtype) for size in sizes]
    radius, penalty = draw(st.none() | st.integers(0, 5)), draw(st.sampled_from([0, 0, 0.5]))
    return group, {"radius": radius, "penalty": penalty}


@pytest.mark.filterwarnings("ignore:each series is one frame")
@settings(on_each_isa, max_examples=50)
@given(groups())
def test_a_step_takes_the_mean_of_the_matched_frames(isa, problem):
    group, chosen = problem
    start = group[0][::-1]
    sums, counts = np.zeros(start.shape), np.zeros((len(start), 1))
    for series in group:
        i, j = reference.warp(reference.local_costs(start, series), **chosen)[1].T
        np.add.at(sums, i, series[j])
        np.add.at(counts, i, 1)
    found = dtw_average(group, init=start, max_iter=1, **chosen)
    assert found.dtype == start.dtype
    np.testing.assert_allclose(found.reshape(start.shape), sums / counts, rtol=1e-6, atol=1e-12)


@pytest.mark.filterwarnings("ignore:each series is one frame")
@given(groups())
def test_the_sum_of_costs_falls_to_a_minimum(problem):
    group, chosen = problem
    centers = [dtw_average(group, max_iter=n, tol=0, **chosen) for n in (1, 300)]
    assert len(centers[1]) == sorted(map(len, group))[len(group) // 2]
    again = dtw_average(group, init=centers[1], max_iter=1, **chosen)
    first, last, further = (inertia(center, group, **chosen) for center in (*centers, again))
    assert last <= first * (1 + 1e-5)
    assert further == pytest.approx(last, rel=1e-3)


def test_without_warping_it_is_the_mean():
    X = np.random.default_rng(0).normal(size=(50, 20, 2))
    np.testing.assert_allclose(dtw_average(X, 0), X.mean(axis=0), atol=1e-14)


def test_shifted_bumps_average_to_one_bump():
    """Their plain mean is a tenth as high."""
    X = np.exp(-(((np.arange(100) - np.linspace(15, 85, 40)[:, None]) / 4) ** 2))
    center = dtw_average(X)
    assert center.shape == (100,)
    assert dtw(center, X[20]).cost < 0.01 * np.square(X[20]).sum()


@pytest.mark.parametrize("shape", [(300, 60), (2, 2500)])
def test_threads_change_no_bit(shape):
    X = np.random.default_rng(0).normal(size=shape).cumsum(axis=1)
    one, many = (dtw_average(X, max_iter=4, n_threads=n) for n in (1, 5))
    np.testing.assert_array_equal(one, many)


@pytest.mark.parametrize(("dtype", "exponent"), [(float, -600), (float, 600), (np.float32, 80)])
def test_the_scale_of_the_values_does_not_matter(dtype, exponent):
    X = np.random.default_rng(0).normal(size=(9, 20)).astype(dtype)
    found = dtw_average(np.ldexp(X, exponent))
    np.testing.assert_allclose(np.ldexp(found, -exponent), dtw_average(X), rtol=1e-5)


def test_channels_are_matched_by_name():
    frame = pd.DataFrame({"x": [0.0, 1, 2], "y": [5.0, 5, 9]})
    swapped = frame[["y", "x"]]
    np.testing.assert_array_equal(dtw_average([frame, swapped], init=swapped, max_iter=1), frame)


@pytest.mark.parametrize(
    ("series", "chosen", "message"),
    [
        ([], {}, "series is empty"),
        (np.ones((0, 5)), {}, "series is empty"),
        (np.ones(5), {}, "series must hold several series"),
        ([[1], []], {}, r"series\[1\] is empty"),
        ([[1], [np.nan]], {}, r"series\[1\] holds NaN"),
        ([[1], [1] * 9], {"max_slope": 2}, r"series\[0\] against series\[1\]: .* no path"),
        ([[1]], {"init": []}, "init is empty"),
        ([[1]], {"init": [np.nan]}, "init holds NaN"),
        ([[1]], {"init": np.ones((3, 2))}, "init has 2 values a frame"),
        ([[1]], {"max_iter": 0}, "max_iter must be"),
        ([[1]], {"tol": -1}, "tol must be"),
        ([[1.7e308], [-1.7e308]], {}, "too large to average"),
    ],
)
def test_bad_input_is_named(series, chosen, message):
    with pytest.raises(ValueError, match=message):
        dtw_average(series, **chosen)
