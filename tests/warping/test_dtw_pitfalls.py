"""Small known answers, extreme values and bad input."""

import _thread
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import warping_reference as reference
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from refusals import accepts_some, refusable
from warping_reference import generators, lengths, options

from pynmf._core import dtw as core
from pynmf.warping import (
    DTWKMeans,
    dtw,
    dtw_average,
    dtw_distance,
    dtw_from_costs,
    dtw_matrix,
    dtw_nearest,
    dtw_search,
)

ROUTES = {
    "path": lambda a, b, **chosen: dtw(a, b, **chosen).distance,
    "low memory": lambda a, b, **chosen: dtw(a, b, path_memory=0, **chosen).distance,
    "distance": dtw_distance,
    "matrix": lambda a, b, **chosen: dtw_matrix([a], [b] * 20, **chosen)[0, 7],
    "nearest": lambda a, b, **chosen: dtw_nearest([a], [b] * 20, **chosen).distances[0, 0],
}
each_route = pytest.mark.parametrize("distance", ROUTES.values(), ids=ROUTES)


@each_route
@pytest.mark.parametrize(
    ("a", "b", "radius", "cost"),
    [
        ([1, 3, 4, 9, 8, 2], [2, 7, 6, 0], None, 18),
        ([0, 0, 0], [1, 1, 1], None, 3),
        ([0] * 10, [1] * 5, 0, 10),
        ([0] * 10, [1] * 5, 1, 10),
        ([0, 0, 0, 9], [0, 9, 9, 9], 0, 162),
        ([0, 0, 0, 9], [0, 9, 9, 9], 1, 81),
        ([0, 0, 0, 9], [0, 9, 9, 9], None, 0),
        ([0, 0, 0, 9], [0, 9, 9, 9], 10**30, 0),
        (np.zeros(3, np.uint8), np.full(3, 200, np.uint8), None, 120000),
        (np.float32([0.5]), [0.5 + 2**-40], None, 2**-80),
    ],
)
def test_known_costs(distance, a, b, radius, cost):
    assert distance(a, b, radius=radius) == distance(b, a, radius=radius) == np.sqrt(cost)


def test_ties_go_diagonal_and_then_up():
    assert dtw([0, 1, 0], [1, 0, 1]).path.tolist() == [[0, 0], [0, 1], [1, 2], [2, 2]]


@each_route
@pytest.mark.parametrize("shape", [(20,), (150,), (70, 3), (70, 40), (12, 40), (70, 130)])
def test_any_layout_gives_the_answer_of_a_copy(distance, shape):
    a, b = np.random.default_rng(0).normal(size=(2, *shape))
    read_only = a.copy()
    read_only.flags.writeable = False
    unaligned = np.frombuffer(b"\0" + a.tobytes(), offset=1).reshape(shape)
    strided, reversed_ = np.repeat(a, 2, axis=-1)[..., ::2], np.flip(np.flip(a).copy())
    for view in read_only, unaligned, strided, reversed_, np.asfortranarray(a), a.astype(">f8"):
        assert distance(view, b) == distance(b, view) == distance(a, b)
    constant = np.broadcast_to(a[:1], shape)
    assert distance(constant, b) == distance(constant.copy(), b)


@given(generators, lengths(200), lengths(200), options(), st.sampled_from(reference.METRICS))
def test_swapping_keeps_the_cost_of_symmetric_options(rng, n, m, chosen, metric):
    chosen = {**chosen, "metric": metric, "open_begin": False, "open_end": False}
    chosen["steps"] = chosen["steps"].replace("asymmetric", "symmetric2")
    dims = rng.choice([2, 9, 40, 130])
    a, b = rng.normal(size=(n, dims)), rng.normal(size=(m, dims))
    try:
        forward = dtw(a, b, **chosen)
    except ValueError:
        with pytest.raises(ValueError, match="no path"):
            dtw(b, a, **chosen)
    else:
        assert dtw(b, a, **chosen).cost == forward.cost


def test_open_ends_find_a_pattern_in_a_long_series():
    long = np.random.default_rng(0).normal(size=50_000)
    pattern = np.repeat(long[31_000:31_100], 2)
    result = dtw(pattern, long, open_begin=True, open_end=True)
    assert result.cost == 0
    np.testing.assert_array_equal(result.path[:, 1], np.repeat(np.arange(31_000, 31_100), 2))


@each_route
@pytest.mark.parametrize("end", ["open_begin", "open_end"])
def test_a_radius_limits_the_warp_at_an_open_end(distance, end):
    a = np.arange(20.0)
    slow = np.repeat(a, 5)
    assert distance(a, slow, radius=80, **{end: True}) == 0
    assert distance(a, slow, radius=3, **{end: True}) > 20


@each_route
def test_an_open_end_under_symmetric2_has_the_least_cost_for_its_length(distance):
    """Stopping at once costs 4 in 2 frames, and going on costs 7 in 5."""
    assert distance([0], [2, 1, 1, 1], steps="symmetric2", open_end=True) == np.sqrt(7)


def test_long_float32_series_keep_their_precision():
    a, b = np.zeros(300_000, np.float32), np.full(300_000, 0.3, np.float32)
    right = pytest.approx(0.3 * np.sqrt(len(a)), rel=1e-6)
    assert dtw(a, b, 2).distance == dtw_distance(a, b, 2) == right
    assert dtw_matrix([a], [b] * 4, 2)[0, 3] == dtw_nearest([a], [b] * 4, 2).distances == right
    costs = np.broadcast_to(b[:1], (len(a), len(a)))
    assert dtw_from_costs(costs, 0).cost == pytest.approx(0.3 * len(a), rel=1e-6)
    result = dtw_from_costs(costs[:, :9], steps="symmetric2", penalty=0.5)
    assert result.cost == pytest.approx(0.3 * (len(a) + 8) + 0.5 * (len(a) - 9), rel=1e-4)


@each_route
@pytest.mark.parametrize("dims", [2, 50])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_nearly_equal_frames_do_not_cancel(distance, dtype, dims):
    a = np.random.default_rng(0).uniform(1024, 2000, (40, dims)).astype(dtype)
    b = np.nextafter(a, np.inf)
    step = 1024 * float(np.finfo(dtype).eps)
    assert distance(a, b) == pytest.approx(step * np.sqrt(a.size), rel=1e-6, abs=0)
    assert distance(a, a, metric="cosine") == 0


@each_route
@pytest.mark.parametrize("metric", reference.METRICS)
@pytest.mark.parametrize(
    ("dtype", "exponent"),
    [(np.float32, e) for e in (-140, -70, 62, 118)]
    + [(float, e) for e in (-1040, -530, 510, 1010)],
)
@pytest.mark.parametrize("dims", [1, 3])
def test_squares_that_overflow_or_underflow(distance, metric, dtype, exponent, dims):
    a, b = np.random.default_rng(0).integers(-9, 10, (2, 50, dims)).astype(dtype)
    expected = np.ldexp(distance(a, b, metric=metric), 0 if metric == "cosine" else exponent)
    found = distance(np.ldexp(a, exponent), np.ldexp(b, exponent), metric=metric)
    assert found == pytest.approx(expected, rel=1e-5, abs=0)


def test_the_path_survives_an_overflowing_cost():
    a, b = np.random.default_rng(0).normal(size=(2, 100))
    result = dtw(np.ldexp(a, 600), np.ldexp(b, 600))
    np.testing.assert_array_equal(result.path, dtw(a, b).path)
    assert (result.cost, result.distance) == (np.inf, np.ldexp(dtw_distance(a, b), 600))


@each_route
def test_a_shared_spike_does_not_hide_small_differences(distance):
    assert distance([1e200, 0], [1e200, 1e-200]) == pytest.approx(1e-200, rel=1e-15, abs=0)
    a, b = np.float32([[1e30, 0], [1e30, 1e-30]])
    assert distance(a, b) == pytest.approx(1e-30, rel=1e-7, abs=0)


def test_more_than_two_billion_cells():
    b = np.zeros(47_000, np.float32)
    b[-2] = 3
    result = dtw(np.zeros_like(b), b)
    assert result.cost == 9
    np.testing.assert_array_equal(result.path, np.arange(len(b))[:, None] * [1, 1])


def test_too_many_pairs_fail_before_any_work():
    with pytest.raises(MemoryError):
        dtw_matrix(np.broadcast_to(0.0, (10**8, 1)))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: dtw([], [1]), "a is empty"),
        (lambda: dtw([1], np.ones((3, 0))), "b is empty"),
        (lambda: dtw([1, np.nan], [1]), "a holds NaN at frame 1"),
        (lambda: dtw([1], [1, 2, -np.inf], metric="cosine"), "b holds infinity at frame 2"),
        (lambda: dtw(np.ones((10, 1)), np.ones((10, 2))), "a has 1 values a frame and b has 2"),
        (lambda: dtw(3, [1]), "a must have shape"),
        (lambda: dtw([[1, 2], [3]], [1]), "a is not an array"),
        (lambda: dtw([1], [1j]), "b must hold real numbers"),
        (lambda: dtw(np.ma.masked_equal([1, 2], 2), [1]), "a has masked values"),
        (lambda: dtw(np.broadcast_to(0.0, 10**10), [1]), "the limit is 1000000000"),
        (lambda: dtw([1] * 3, [1] * 30, max_slope=2), "max_slope=2 admits no path .* 3 and 30"),
        (lambda: dtw([1] * 3, [1] * 6, steps="asymmetric"), "no path from length 3 to length 6"),
        (lambda: dtw([1], [1], 0.1), "radius must be a whole number of frames.*got 0.1"),
        (lambda: dtw([1], [1], -1), "radius must be"),
        (lambda: dtw([1], [1], True), "radius must be"),
        (lambda: dtw([1], [1], max_slope=0), "max_slope must be"),
        (lambda: dtw([1], [1], max_slope=2, open_end=True), "max_slope pins both ends"),
        (lambda: dtw([1], [1], 1, open_begin=True, open_end=True), "radius needs a closed end"),
        (lambda: dtw(np.uint8([1]), np.uint8([])), "b is empty"),
        (lambda: dtw([1], [1], metric="l2"), "metric must be one of 'squared', .*got 'l2'"),
        (lambda: dtw([1], [1], steps=2), "steps must be one of"),
        (lambda: dtw([1], [1], penalty=-1), "penalty must be"),
        (lambda: dtw([1], [1], penalty=np.inf), "penalty must be finite"),
        (lambda: dtw([1], [1], path_memory=-1), "path_memory must be"),
        (lambda: dtw([1], [1], n_threads=0), "n_threads must be"),
        (lambda: dtw_from_costs([1, 2]), "costs must be a matrix"),
        (lambda: dtw_from_costs([[0, np.nan], [0, 0]]), r"costs holds NaN at \(0, 1\)"),
        (lambda: dtw_from_costs([[0, 0], [-np.inf, 0]]), r"minus infinity at \(1, 0\)"),
        (lambda: dtw_from_costs([[0, np.inf]]), "no path of finite cost"),
        (lambda: dtw_matrix(np.ones(5)), "A must hold several series"),
        (lambda: dtw_matrix([[1], []]), r"A\[1\] is empty"),
        (lambda: dtw_matrix([[1]], [[1], [np.nan]]), r"B\[1\] holds NaN"),
        (lambda: dtw_matrix([[1], [1] * 9], max_slope=2), r"A\[0\] against A\[1\]: .* no path"),
        (lambda: dtw_nearest([[1]], [[[1, 2]]]), r"candidates\[0\] has 2 .* queries\[0\] has 1"),
        (lambda: dtw_nearest([[1]], [[1]], k=2), "k must be from 1 to .* 1; got 2"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()


@settings(max_examples=200)
@given(generators, lengths(140), options(), st.sampled_from([1, 3, 9, 40, 130]), st.data())
def test_no_bad_value_goes_unnoticed(rng, n, chosen, dims, data):
    dtype, m = data.draw(reference.precisions), data.draw(reference.second_length(n, 140))
    pair = [rng.normal(size=(length, dims)).astype(dtype) for length in (n, m)]
    which = rng.integers(2)
    frame = rng.integers(len(pair[which]))
    pair[which][frame, rng.integers(dims)] = rng.choice([np.nan, np.inf, -np.inf])
    for call in dtw, dtw_distance:
        with pytest.raises(ValueError, match=f"{'ab'[which]} holds .* at frame {frame};"):
            call(*pair, metric=data.draw(st.sampled_from(reference.METRICS)), **chosen)


any_array = arrays.arrays(
    st.sampled_from([np.float64, np.float64, np.float32, np.int64, np.bool_]),
    arrays.array_shapes(min_dims=0, max_dims=3, min_side=0, max_side=4)
    | st.tuples(st.integers(1, 40)),
)


@accepts_some
@settings(max_examples=300)
@given(any_array, any_array, options(), st.sampled_from(reference.METRICS), st.floats(min_value=0))
def test_any_values_give_a_path_or_a_clear_error(a, b, chosen, metric, penalty):
    chosen = {**chosen, "penalty": penalty}
    for call in lambda: dtw(a, b, metric=metric, **chosen), lambda: dtw_from_costs(a, **chosen):
        with refusable("a path"):
            result = call()
            assert not np.isnan([result.cost, result.distance]).any()
            assert np.unique(result.path[:, 0]).tolist() == list(range(len(a)))


@accepts_some
@settings(max_examples=200)
@given(any_array, any_array, st.booleans(), st.integers(0, 3), st.integers(0, 3))
def test_the_raw_bindings_answer_or_refuse(a, b, single, rows, cols):
    plain = None, None, "squared", "symmetric1", 0.0, False, False
    out, indices = np.zeros((rows, cols)), np.zeros((rows, cols), np.intp)
    for call in (
        lambda: core.path(a, b, plain, 0, 0)[1],
        lambda: core.distance(a, b, plain[: 7 - rows % 2], cols),
        lambda: core.from_costs(a, plain, 0, 0)[1],
        lambda: core.search(a, b, rows, single, plain, 0)[1],
        lambda: core.average([a] * rows, single, b if cols else None, 3, 0, plain, 0),
        lambda: core.kmeans([a, b][:rows], single, cols, 1, 3, 0, 0, plain, 0)[2],
        lambda: core.matrix(a, [b] * cols, single, out, plain, 0) or out,
        lambda: core.nearest([a] * rows, [b, b], single, indices, out, plain, 0) or out,
    ):
        with refusable("an answer", (ValueError, TypeError)):
            assert not np.isnan(call()).any()


@pytest.mark.parametrize("n_threads", [1, 2])
@pytest.mark.parametrize(
    "call",
    [
        lambda x, n: dtw(x, x[::-1], n_threads=n),
        lambda x, n: dtw_matrix(x.reshape(10_000, -1), n_threads=n),
        lambda x, n: dtw_matrix([x[:9], x], [x], n_threads=n),
        lambda x, n: dtw_nearest(x.reshape(400, -1), -x.reshape(400, -1), n_threads=n),
        lambda x, n: dtw(*np.broadcast_to(np.uint8(1), (2, 2000, 200_000)), n_threads=n),
        lambda x, n: dtw_search(-x[:2000], x, n_threads=n),
        lambda x, n: dtw_average(x.reshape(100, -1), init=x[:9000], n_threads=n),
        lambda x, n: DTWKMeans(50, n_threads=n).fit(x.reshape(1000, -1)),
    ],
    ids=["pair", "many pairs", "one long pair", "nearest", "bytes", "search", "average", "k-means"],
)
def test_ctrl_c_stops_a_long_call(call, n_threads):
    series = np.random.default_rng(0).normal(size=1_000_000)
    threading.Timer(0.05, _thread.interrupt_main).start()
    start = time.process_time()
    with pytest.raises(KeyboardInterrupt):
        call(series, n_threads)
    assert time.process_time() - start < 2  # Each call would take 30 s or more.


def test_calls_from_many_threads_do_not_interfere():
    pairs = np.random.default_rng(0).normal(size=(16, 2, 600))
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(dtw_distance, *pairs.swapaxes(0, 1))) == [
            dtw(*p).distance for p in pairs
        ]


def test_dtw_imports_neither_scipy_nor_scikit_learn():
    code = "import sys, pynmf; pynmf.dtw([1], [2]); print({'scipy', 'sklearn'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


@pytest.mark.parametrize(("length", "radius"), [(400, 1), (3, None)])
def test_long_frames_beyond_the_cache(length, radius, isa):
    rng = np.random.default_rng(0)
    a, b = rng.normal(size=(400, 2051)), rng.normal(size=(length, 2051))
    costs = (a * a).sum(axis=1)[:, None] + (b * b).sum(axis=1) - 2 * a @ b.T
    expected = dtw_from_costs(costs, radius).cost
    assert dtw_distance(a, b, radius) ** 2 == pytest.approx(expected, rel=1e-10)
