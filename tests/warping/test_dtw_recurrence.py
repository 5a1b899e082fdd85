"""One pair, against the plain recurrence."""

import numpy as np
import pytest
import warping_reference as reference
from hypothesis import given, settings
from hypothesis import strategies as st
from warping_reference import generators, lengths, on_each_isa, options, precisions

from pynmf.warping import dtw, dtw_distance, dtw_from_costs

memories = st.sampled_from([0, 2000, 1 << 26])


@on_each_isa
@given(generators, lengths(140), precisions, options(), memories, st.data())
def test_series_match_the_reference(isa, rng, n, dtype, chosen, memory, data):
    m = data.draw(reference.second_length(n, 140))
    dims = data.draw(st.sampled_from([1, 1, 2, 5, 9, 16, 70, 300]))
    metric = data.draw(st.sampled_from(["squared", *reference.METRICS]))
    # Small whole numbers have exact sums, and many ties.
    a, b = (rng.integers(-2, 3, (length, dims)).astype(dtype) for length in (n, m))
    costs = reference.local_costs(a, b, metric)
    cost, path = reference.warp(costs, **chosen)
    if path is None:
        with pytest.raises(ValueError, match="no path"):
            dtw(a, b, metric=metric, **chosen)
        return
    result = dtw(a, b, metric=metric, path_memory=memory, **chosen)
    assert result.distance == dtw_distance(a, b, metric=metric, **chosen)
    assert result.distance == (np.sqrt(result.cost) if metric == "squared" else result.cost)
    if metric in ("squared", "absolute"):
        assert result.cost == cost
        np.testing.assert_array_equal(result.path, path)
    else:
        close = pytest.approx(cost, rel=200 * float(np.finfo(dtype).eps), abs=1e-12)
        assert result.cost == close
        assert reference.path_cost(costs, result.path, **chosen) == close


@pytest.mark.parametrize("dims", [1, 3, 9, 35, 1100])
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_few_cells_a_frame(isa, dims, dtype):
    """Every narrow width has its own code."""
    rng = np.random.default_rng(0)
    thin = [(n, m, None) for short in range(1, 8) for n, m in [(short, 23), (23, short)]]
    banded = [(70, 70 + extra, radius) for extra in (-2, -1, 0, 1) for radius in (0, 1, 2, 3, 15)]
    for n, m, radius in thin + banded:
        a, b = (rng.integers(-1, 2, (length, dims)).astype(dtype) for length in (n, m))
        costs = (a**2).sum(axis=1)[:, None] + (b**2).sum(axis=1) - 2 * a @ b.T
        cost, path = reference.warp(costs, radius)
        result = dtw(a, b, radius)
        assert (result.cost, result.path.tolist()) == (cost, path.tolist())
        assert dtw_distance(a, b, radius) == np.sqrt(cost)


@pytest.mark.parametrize(("m", "radius"), [(150_000, 2), (4, None)])
def test_a_long_pair_with_few_cells_a_row(m, radius):
    rng = np.random.default_rng(0)
    a, b = (rng.integers(-3, 4, (length, 16)).astype(float) for length in (150_000, m))
    result = dtw(a, b, radius)
    i, j = result.path.T
    assert result.cost == np.square(a[i] - b[j]).sum()
    assert result.cost == dtw(a, b, radius, penalty=1e-300).cost


@on_each_isa
@given(generators, lengths(140), lengths(140), precisions, options(), memories, st.data())
def test_cost_matrices_match_the_reference(isa, rng, n, m, dtype, chosen, memory, data):
    costs = rng.integers(data.draw(st.sampled_from([0, -3])), 6, (n, m)).astype(dtype)
    costs[rng.random((n, m)) < data.draw(st.sampled_from([0, 0.05]))] = np.inf
    cost, path = reference.warp(costs, **chosen)
    limits = {name: value for name, value in chosen.items() if name not in ("steps", "penalty")}
    costs[~reference.band(n, m, **limits)] = np.nan
    costs = data.draw(
        st.sampled_from([costs, np.asfortranarray(costs), np.flip(np.flip(costs) + 0)])
    )
    original = costs.copy()
    if path is None:
        with pytest.raises(ValueError, match="no path"):
            dtw_from_costs(costs, **chosen)
        return
    result = dtw_from_costs(costs, path_memory=memory, **chosen)
    assert result.cost == result.distance == cost
    np.testing.assert_array_equal(result.path, path)
    np.testing.assert_array_equal(costs, original)


@settings(on_each_isa, max_examples=25)
@given(generators, st.integers(900, 2600), st.floats(0.6, 1.7), precisions, options(), st.data())
def test_long_pairs_ignore_threads_and_memory(isa, rng, n, ratio, dtype, chosen, data):
    dims = data.draw(st.sampled_from([1, 3]))
    a, b = (rng.integers(-4, 5, (length, dims)).astype(dtype) for length in (n, int(n * ratio)))
    if "max_slope" in chosen:
        chosen = {**chosen, "max_slope": 3.0, "steps": "symmetric2"}
    if chosen["radius"]:
        chosen = {**chosen, "radius": chosen["radius"] ** 2}
    result = dtw(a, b, n_threads=1, **chosen)
    costs = (a**2).sum(axis=1)[:, None] + (b**2).sum(axis=1) - 2 * a @ b.T
    assert reference.path_cost(costs, result.path, **chosen) == result.cost
    assert dtw_distance(a, b, n_threads=3, **chosen) == result.distance
    for other in (
        dtw(a, b, n_threads=3, **chosen),
        dtw(a, b, path_memory=data.draw(memories), **chosen),
        dtw_from_costs(costs, n_threads=2, **chosen),
    ):
        assert other.cost == result.cost
        np.testing.assert_array_equal(other.path, result.path)


@settings(on_each_isa, max_examples=12)
@given(generators, precisions, st.sampled_from(["symmetric1", "symmetric2"]), memories, st.data())
def test_near_copies_are_pruned_without_a_change(isa, rng, dtype, steps, memory, data):
    """A cost matrix is never pruned. The delay may lead the path out of the first, narrow band."""
    delay, extra = data.draw(st.sampled_from([0, 5, 300])), data.draw(st.integers(-40, 40))
    chosen = {"steps": steps, "penalty": data.draw(st.sampled_from([0, 0.5]))}
    a = rng.integers(-2, 3, 2400).cumsum().astype(dtype)
    b = np.r_[a[:900], np.repeat(a[900], delay + 40 + extra), a[900 : 2360 - delay]]
    b[rng.integers(len(b), size=data.draw(st.sampled_from([0, 50])))] += 1
    expected = dtw_from_costs(np.square(a[:, None] - b), **chosen)
    for n_threads in 1, 3:
        result = dtw(a, b, path_memory=memory, n_threads=n_threads, **chosen)
        assert result.cost == expected.cost
        np.testing.assert_array_equal(result.path, expected.path)
    assert dtw_distance(a, b, **chosen) == np.sqrt(expected.cost)


@pytest.mark.filterwarnings("ignore:each series is one frame")
@settings(on_each_isa, max_examples=60)
@given(generators, lengths(160), options(), st.sampled_from(reference.METRICS), st.data())
def test_bytes_give_the_bits_of_float64(isa, rng, n, chosen, metric, data):
    m = data.draw(reference.second_length(n, 160))
    dims = data.draw(st.sampled_from([3, 128, 131, 1025]))
    a, b = (rng.integers(0, 256, (length, dims), np.uint8) for length in (n, m))
    a = data.draw(st.sampled_from([a, a[::-1, ::-1], np.asfortranarray(a)]))
    chosen = {**chosen, "metric": metric}
    try:
        expected = dtw(a.astype(float), b.astype(float), **chosen)
    except ValueError:
        with pytest.raises(ValueError, match="no path"):
            dtw(a, b, **chosen)
        return
    result = dtw(a, b, n_threads=data.draw(st.sampled_from([1, 3])), **chosen)
    assert result.cost == expected.cost
    assert result.distance == expected.distance == dtw_distance(a, b, **chosen)
    np.testing.assert_array_equal(result.path, expected.path)


def test_sums_of_bytes_pass_32_bits(isa):
    white = np.full((4, 300, 300), 255, np.uint8)
    assert dtw(white, 0 * white).cost == white.size * 255**2
    assert dtw(white, white - 1).cost == white.size
