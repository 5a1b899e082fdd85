from itertools import combinations

import numpy as np
import pytest
from alignment_reference import (
    assert_is_path,
    clock_error,
    group_cost,
    sequences,
    warped_group,
)
from hypothesis import given, settings
from hypothesis import strategies as st

from pynmf import align, dtw
from pynmf._core import nmf as core
from pynmf._core.alignment import GroupSolver, warp_group
from pynmf.alignment import align_group


def even_path(lengths):
    ends = np.array(lengths) - 1
    return np.linspace(0 * ends, ends, max(lengths)).round().astype(np.intp)


def worst_error(result, clocks, clips):
    pairs = combinations(clips, 2)
    return max(clock_error(result.path_between(a, b), clocks[a], clocks[b]) for a, b in pairs)


@pytest.mark.parametrize("count", [3, 11])
def test_puts_unrelated_views_on_one_clock(count):
    clips, clocks = warped_group(count)
    result = align_group(iter(clips), n_components=4)
    assert worst_error(result, clocks, range(count)) < 0.02
    assert result.matched.all()
    assert [parts.shape for parts in result.parts] == [(4, *clip.shape[1:]) for clip in clips]
    along = [result.resample(W, clip=n) for n, W in enumerate(result.coefficients)]
    np.testing.assert_allclose(result.course, np.mean(along, axis=0))
    assert min(np.corrcoef(W[:, 0], result.course[:, 0])[0, 1] for W in along) > 0.9


@pytest.mark.parametrize("place", [0, 3])
def test_a_stray_clip_is_marked_and_leaves_the_rest_aligned(place):
    clips, clocks = warped_group(3)
    clips.insert(place, np.random.default_rng(0).random((200, 9, 9)))
    clocks.insert(place, None)
    result = align_group(clips)
    assert np.flatnonzero(~result.matched).tolist() == [place]
    assert worst_error(result, clocks, np.flatnonzero(result.matched)) < 0.02


def test_a_pair_is_a_group_of_two():
    clips, _ = warped_group(2)
    group, pair = align_group(clips), align(*clips)
    np.testing.assert_array_equal(group.frames, pair.path)
    np.testing.assert_array_equal(group.parts[1], pair.parts_b)
    assert group.scores.tolist() == [pair.score] * 2


def test_threads_change_nothing(isa):
    clips, _ = warped_group(4)
    one, three = (align_group(clips, n_threads=n) for n in (1, 3))
    for name in ("frames", "course", "scores"):
        np.testing.assert_array_equal(getattr(one, name), getattr(three, name))


@pytest.mark.filterwarnings("error")
@settings(max_examples=40)
@given(st.lists(sequences(), min_size=2, max_size=10))
def test_any_group_gives_paths_to_one_clock(clips):
    result = align_group(clips, n_components=2)
    for path, clip in zip(result.paths, clips, strict=True):
        assert_is_path(path, len(clip), len(result.course))
    assert_is_path(result.path_between(-1, 0), len(clips[-1]), len(clips[0]))
    assert np.isfinite(result.course).all()
    assert ((result.scores >= 0) & (result.scores <= 1)).all()


@given(st.lists(st.integers(1, 15), min_size=2, max_size=5), st.integers(0, 99))
def test_warping_never_raises_the_cost_and_is_exact_for_two(lengths, seed):
    series = [np.random.default_rng([seed, n]).random((t, 2)) for n, t in enumerate(lengths)]
    start = even_path(lengths)
    cost = group_cost(series, warp_group(series, start, 1))
    assert cost <= group_cost(series, start) + 1e-12
    if len(series) == 2:
        assert cost == pytest.approx(dtw(*series).cost)


@pytest.mark.parametrize("method", [core.Method.cd, core.Method.mu])
def test_the_joint_fit_descends_on_its_stated_objective(method):
    rng, lengths, coupling, wait = np.random.default_rng(0), (9, 14, 11, 6), 0.7, 0.05
    X = [rng.random((length, 5 + length)) * length for length in lengths]
    sources = tuple(core.Dataset(x).source(False) for x in X)
    solver = GroupSolver(sources, 3, [], coupling, wait, [], method, 0, 1)
    solver.start(even_path(lengths), 0, 1)
    solver.advance(15, 1)
    assert (np.diff(solver.history()) <= 1e-9).all()

    path, fit = solver.path(), (solver.coefficients(), solver.basis(), solver.scales())
    expected = wait * (path.size - sum(lengths))
    for x, W, H, scale, frames in zip(X, *fit, path.T, strict=True):
        expected += np.square(scale * (x - W @ H))[frames].sum()
    expected += coupling * group_cost([W * s for W, _, s in zip(*fit, strict=True)], path)
    assert solver.objective() == pytest.approx(expected)


@pytest.mark.parametrize(
    ("clips", "error", "message"),
    [
        ([], ValueError, "at least two clips; got 0"),
        ([np.ones((5, 4, 4))], ValueError, "at least two clips; got 1"),
        (np.ones((5, 4, 4)), ValueError, "single video"),
        ("a.mp4", TypeError, "list of arrays"),
        ([np.ones((5, 4))] * 2 + [-np.ones((5, 4))], ValueError, r"clips\[2\] must be finite"),
        ([np.ones((n, 1)) for n in (2, 10_001, 10_000)], ValueError, "too many to align"),
    ],
)
def test_errors_name_the_cause(clips, error, message):
    with pytest.raises(error, match=message):
        align_group(clips)
