"""Many pairs, against one pair at a time."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from warping_reference import METRICS, generators, lengths, on_each_isa, options, precisions

from pynmf.warping import dtw_distance, dtw_matrix, dtw_nearest


@st.composite
def problems(draw):
    """Two lists of series, and options."""
    rng, dtype, longest = draw(generators), draw(precisions), draw(lengths(90))
    dims = draw(st.sampled_from([1, 1, 2, 7, 9, 19, 130]))
    shortest = max(1, int(longest * draw(st.sampled_from([1, 0.8, 0.1]))))
    kind = draw(st.sampled_from(["walks", "walks", "ties", "extreme"]))

    def series():
        values = rng.normal(size=(rng.integers(shortest, longest + 1), dims)).cumsum(axis=0)
        if kind == "ties":
            values = np.sign(values)
        if kind == "extreme":
            values *= 2.0 ** (rng.choice([-0.8, -0.5, 0, 0.47, 0.8]) * np.finfo(dtype).maxexp)
        return values.astype(dtype)[:: rng.choice([1, -1])]

    A, B = ([series() for _ in range(draw(st.integers(1, most)))] for most in (6, 50))
    return A, B, {**draw(options()), "metric": draw(st.sampled_from(["squared", *METRICS]))}


def one_by_one(A, B, chosen):
    """The matrix, or None if a pair has no path."""
    try:
        return np.array([[dtw_distance(a, b, **chosen) for b in B] for a in A])
    except ValueError:
        return None


@on_each_isa
@given(problems(), st.sampled_from(["wide", "tall", "self"]), st.sampled_from([1, 3]))
def test_a_matrix_has_the_bits_of_single_calls(isa, problem, shape, n_threads):
    A, B, chosen = problem
    A, B = {"wide": (A, B), "tall": (B, A), "self": (B[:20], None)}[shape]
    expected = one_by_one(A, B or A, chosen)
    if expected is None:
        with pytest.raises(ValueError, match="no path"):
            dtw_matrix(A, B, n_threads=n_threads, **chosen)
    else:
        np.testing.assert_array_equal(dtw_matrix(A, B, n_threads=n_threads, **chosen), expected)


@on_each_isa
@given(problems(), st.sampled_from([1, 1, 3, 50]), st.sampled_from([1, 3]))
def test_pruning_never_changes_the_neighbours(isa, problem, k, n_threads):
    A, B, chosen = problem
    A, k = [*A, B[-1]], min(k, len(B))
    expected = one_by_one(A, B, chosen)
    if expected is None:
        with pytest.raises(ValueError, match="no path"):
            dtw_nearest(A, B, k=k, n_threads=n_threads, **chosen)
        return
    found = dtw_nearest(A, B, k=k, n_threads=n_threads, **chosen)
    np.testing.assert_array_equal(found.distances, np.sort(expected)[:, :k])
    np.testing.assert_array_equal(found.indices, np.argsort(expected, kind="stable")[:, :k])


@pytest.mark.parametrize("shape", [(70, 120), (40, 60, 3), (3, 2500), (3, 8000)])
def test_threads_and_blocks_give_the_same_matrix(shape):
    A = np.random.default_rng(0).normal(size=shape).cumsum(axis=1)
    whole = dtw_matrix(A, n_threads=1)
    np.testing.assert_array_equal(dtw_matrix(A, n_threads=8), whole)
    np.testing.assert_array_equal(dtw_matrix(A[1:30], A[2:], n_threads=2), whole[1:30, 2:])
    found = dtw_nearest(A[:1], A[1:], k=2, n_threads=4)
    np.testing.assert_array_equal(found.indices[0], np.argsort(whole[0, 1:])[:2])


def test_every_form_of_collection_gives_the_same_matrix():
    pandas = pytest.importorskip("pandas")
    A = np.random.default_rng(0).integers(0, 255, (9, 12))
    boxed = np.empty(9, object)
    boxed[:] = list(A)
    mixed = [A[0].astype(np.float32), *A[1:]]
    forms = A.tolist(), iter(A), A[..., None], A[..., None, None], np.asfortranarray(A * 1.0)
    for form in (*forms, A.astype(np.uint8), pandas.DataFrame(A), boxed, mixed):
        np.testing.assert_array_equal(dtw_matrix(form), one_by_one(A, A, {}))
    np.testing.assert_array_equal(dtw_matrix((A * 1.0)[::-1, ::-1]), dtw_matrix(A)[::-1, ::-1])


def test_no_series_give_an_empty_answer():
    assert dtw_matrix([]).shape == (0, 0)
    assert dtw_matrix(np.ones((0, 5)), [[1.0]]).shape == (0, 1)
    assert dtw_nearest([], [[1.0]]).indices.shape == (0, 1)


@pytest.mark.parametrize("n_threads", [1, 2])
def test_blocks_of_queries_among_many_candidates(n_threads):
    rng = np.random.default_rng(0)
    queries = [rng.normal(size=length).cumsum() for length in rng.integers(14, 19, 27)]
    candidates = rng.normal(size=(30_001, 16)).cumsum(axis=1)
    found = dtw_nearest(queries, candidates, 1, k=2, n_threads=n_threads)
    expected = dtw_matrix(queries, candidates, 1)
    np.testing.assert_array_equal(found.distances, np.sort(expected)[:, :2])
    np.testing.assert_array_equal(found.indices[:, 0], expected.argmin(axis=1))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_rounded_means_rule_out_no_neighbour(isa, dtype):
    """The series differ in their last bits, by less than the error of a mean."""
    steps = np.random.default_rng(0).integers(0, 3, (300, 50))
    series = (1000 * (1 + steps * np.finfo(dtype).eps)).astype(dtype)
    for radius in 0, 1:
        found = dtw_nearest(series[:20], series[20:], radius)
        expected = dtw_matrix(series[:20], series[20:], radius).argmin(axis=1)
        np.testing.assert_array_equal(found.indices[:, 0], expected)
