from itertools import combinations, pairwise

import numpy as np
import pytest
from alignment_reference import all_paths
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from pynmf._core.alignment import soft_warp


def problem(n, m, scale=1.0):
    rng = np.random.default_rng([n, m])
    return [scale * rng.random(shape, np.float32) for shape in ((n, m), n, m)]


@pytest.mark.parametrize("shape", [(1, 1), (1, 5), (5, 1), (4, 5), (3, 17), (18, 2)])
@pytest.mark.parametrize("scale", [0, 1, -1, 30])
@pytest.mark.parametrize("within", [False, True])
def test_equals_the_sum_over_every_path(isa, shape, scale, within):
    costs, by_row, by_column = problem(*shape, scale)
    visits, total, (n, m) = np.zeros(shape), 0.0, shape
    for first, stop in combinations(range(n + 1), 2) if within else [(0, n)]:
        for cells in all_paths(stop - first, m):
            path = [(first + i, j) for i, j in cells]
            cost = 2.0 * float(costs[path[0]])
            for (i0, j0), (i, j) in pairwise(path):
                extra = by_column[j] if i == i0 else by_row[i] if j == j0 else costs[i, j]
                cost += float(costs[i, j]) + float(extra)
            visits[tuple(np.transpose(path))] += np.exp(-cost)
            total += np.exp(-cost)
    found = soft_warp(costs, by_row, by_column, within=within)
    assert found == pytest.approx(-np.log(total), rel=1e-5, abs=1e-4)
    np.testing.assert_allclose(costs, visits / total, atol=1e-4)


@pytest.mark.parametrize("first", [0, 255, 256, 257, 400])
def test_a_path_within_may_begin_and_end_in_any_tile(first):
    cells, cheap = np.full((700, 300), 9, np.float32), np.eye(700, 300, -first, bool)
    cells[cheap] = 0
    total = soft_warp(cells, np.full(700, 9, np.float32), np.full(300, 9, np.float32), 2, True)
    assert total == pytest.approx(0, abs=1e-3)
    np.testing.assert_allclose(cells, cheap, atol=1e-3)


def test_is_symmetric_and_works_on_any_strides(isa):
    costs, by_row, by_column = problem(67, 130)
    turned = costs.copy().T
    assert soft_warp(turned, by_column, by_row) == pytest.approx(
        soft_warp(costs, by_row, by_column)
    )
    np.testing.assert_allclose(turned.T, costs, atol=1e-4)


def log_totals(costs, by_row, by_column):
    """For each cell, -log of the weight of all paths to it, by anti-diagonals in float64."""
    n, m = costs.shape
    totals = np.full((n + 1, m + 1), np.inf)
    totals[0, 0] = 0
    for d in range(n + m - 1):
        i = np.arange(max(0, d - m + 1), min(d + 1, n))
        j = d - i
        ways = (
            totals[i, j] + costs[i, j],
            totals[i, j + 1] + by_row[i],
            totals[i + 1, j] + by_column[j],
        )
        totals[i + 1, j + 1] = costs[i, j] - np.logaddexp.reduce(np.negative(ways))
    return totals[1:, 1:]


@pytest.mark.parametrize("shape", [(257, 256), (600, 513), (3, 700), (700, 1)])
def test_tiles_join_up_on_any_threads(shape):
    costs, by_row, by_column = problem(*shape)
    cells, again = costs.copy(), costs.copy()
    total = soft_warp(cells, by_row, by_column, 1)
    assert soft_warp(again, by_row, by_column, 3) == total
    np.testing.assert_array_equal(again, cells)

    before = log_totals(costs, by_row, by_column)
    assert total == pytest.approx(before[-1, -1], rel=1e-5)
    for row in 0, min(255, len(cells) - 1), min(256, len(cells) - 1):
        cell = row, cells[row].argmax()
        dearer = costs.astype(float)
        dearer[cell] = np.inf
        missed = np.exp(before[-1, -1] - log_totals(dearer, by_row, by_column)[-1, -1])
        assert cells[cell] == pytest.approx(1 - missed, abs=1e-3)
    assert min(cells.sum(axis=0).min(), cells.sum(axis=1).min()) > 0.999


def test_a_long_dear_path_does_not_underflow():
    cells = np.full((1500, 1500), 100, np.float32)
    cells[0], cells[:, -1] = 50, 50
    assert soft_warp(cells, *np.zeros((2, 1500), np.float32)) == pytest.approx(50 * 3000, rel=1e-4)
    assert min(cells[0, :-1].min(), cells[1:, -1].min()) > 0.999


@given(arrays(np.float32, st.tuples(st.integers(0, 20), st.integers(0, 20))), st.floats(width=32))
def test_any_input_gives_probabilities_or_an_error(cells, penalty):
    penalties = [np.full(side, penalty, np.float32) for side in cells.shape]
    if not (cells.size and abs(cells).max() <= 1e20 and abs(penalty) <= np.float32(1e20)):
        with pytest.raises(ValueError, match=r"finite|empty"):
            soft_warp(cells, *penalties)
        return
    assert np.isfinite(soft_warp(cells, *penalties))
    assert cells.min() >= 0
    assert cells.max() < 1.001
    assert min(cells.sum(axis=0).min(), cells.sum(axis=1).min()) > 0.999


def test_wrong_arguments_are_refused():
    costs, by_row, by_column = problem(3, 4)
    with pytest.raises(ValueError, match="one penalty for each"):
        soft_warp(costs, by_column, by_row)
    with pytest.raises(TypeError, match="float32"):
        soft_warp(costs.astype(float), by_row, by_column)
    costs.flags.writeable = False
    with pytest.raises(ValueError, match="writeable"):
        soft_warp(costs, by_row, by_column)
