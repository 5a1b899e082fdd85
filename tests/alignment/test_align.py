import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from alignment_reference import assert_is_path, clock_error, sequences, warped_views
from hypothesis import given
from hypothesis import strategies as st

from pynmf import align
from pynmf.alignment import straight_path
from pynmf.phases import demo_clip

TARGETS = {"studio": 0.92, "office": 0.88, "handheld": 0.86}
ERROR_TARGETS = {"same speaker": 1.5, "two speakers": 3.0, "two views": 6.0}


def test_meets_its_targets_on_the_known_answers(cases):
    scores = cases.alignment_scores(lambda a, b: align(a, b).path)
    assert all(scores[name] >= least for name, least in TARGETS.items()), scores
    assert all(scores[name] <= most for name, most in ERROR_TARGETS.items()), scores


@pytest.mark.parametrize("shapes", [((12, 10), (9, 14)), ((40,), (7,)), ((30,), (8, 8))])
def test_finds_the_warp_between_unrelated_views(isa, shapes):
    a, b, *clocks = warped_views(shapes=shapes)
    result = align(a, b, n_components=4)
    assert clock_error(result.path, *clocks) < 0.2 * clock_error(straight_path(70, 90), *clocks)
    assert (result.parts_a.shape, result.parts_b.shape) == ((4, *shapes[0]), (4, *shapes[1]))
    i, j = result.path.T
    assert np.corrcoef(result.coefficients_a[i, 0], result.coefficients_b[j, 0])[0, 1] > 0.9


@pytest.mark.parametrize("shape", [(150, 100), (1, 6000)])
def test_the_parts_of_large_frames_show_what_moved_at_full_size(shape):
    moved = np.zeros(shape)
    moved[: shape[0] // 2 + 1, shape[1] // 3 : shape[1] // 2] = 1
    a, b = (np.sin(np.linspace(0, 3, length))[:, None, None] * moved + 1 for length in (20, 25))
    part = align(a, b, n_components=1, stabilize=False).parts_b[0]
    assert np.linalg.norm(part) == pytest.approx(1)
    assert np.corrcoef(part.ravel(), moved.ravel())[0, 1] > 0.95


def test_a_clip_matches_itself_frame_for_frame():
    frames = demo_clip().frames
    np.testing.assert_array_equal(align(frames, frames).path, straight_path(120, 120))


def test_recovers_a_retimed_copy():
    frames = demo_clip().frames
    shown = np.round(119 * np.linspace(0, 1, 200) ** 1.4).astype(int)
    found = align(frames, frames[shown]).resample(np.arange(120), onto="b")
    assert abs(found - shown).mean() < 0.5


def test_follows_movement_that_stabilising_removes():
    rng, (y, x) = np.random.default_rng(0), np.mgrid[:40, :40]
    clocks = np.linspace(0, 1, 60), np.linspace(0, 1, 70) ** 1.5

    def ball(t):
        squares = (x - 20 - 5 * np.sin(9 * t)) ** 2 + (y - 20 - 4 * np.cos(5 * t)) ** 2
        return np.exp(-squares / 60) + 0.02 * rng.random(x.shape)

    path = align(*([ball(t) for t in clock] for clock in clocks)).path
    assert clock_error(path, *clocks) < 0.02


def test_swapping_the_clips_mirrors_the_path():
    a, b, *_ = warped_views()
    frames = np.arange(len(b))
    forth, back = align(a, b).resample(frames, onto="a"), align(b, a).resample(frames, onto="b")
    assert abs(forth - back).max() <= 1


@pytest.mark.parametrize("change", [1e-300, 1e300, np.float32(1e-30), np.float32(1e30)])
@pytest.mark.parametrize("shape", [(12, 10), (90, 80)])
def test_units_do_not_matter(change, shape):
    a, b, *clocks = warped_views(shapes=(shape, (9, 14)))
    path = align(a.astype(type(change)) * change, b).path
    assert clock_error(path, *clocks) == pytest.approx(
        clock_error(align(a, b).path, *clocks), abs=1e-3
    )


def test_threads_change_nothing():
    a, b = demo_clip(0).frames, demo_clip(1).frames
    with ThreadPoolExecutor(3) as pool:
        results = list(pool.map(lambda threads: align(a, b, n_threads=threads), [1, 2, 3]))
    for result in results[1:]:
        np.testing.assert_array_equal(result.path, results[0].path)
        np.testing.assert_array_equal(result.parts_b, results[0].parts_b)


def test_two_clips_of_3000_frames():
    a, b, *clocks = warped_views((3000, 3000))
    tracemalloc.start()
    path = align(a, b).path
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert clock_error(path, *clocks) < 5 / 3000
    assert peak < 250e6


@pytest.mark.parametrize("lengths", [(10_001, 10_000), (2, 50_001)])
def test_longer_clips_are_refused(lengths):
    with pytest.raises(ValueError, match="too many to align"):
        align(*(np.zeros((length, 2, 2), np.uint8) for length in lengths))


@pytest.mark.filterwarnings("error")
@given(sequences(), sequences(), st.booleans(), st.integers(1, 12))
def test_any_pair_gives_a_path_and_finite_parts(a, b, stabilize, n_components):
    result = align(a, b, stabilize=stabilize, n_components=n_components)
    assert_is_path(result.path, len(a), len(b))
    assert_is_path(result.start, len(a), len(b))
    for values in (result.parts_a, result.parts_b, result.coefficients_a, result.coefficients_b):
        assert (np.isfinite(values) & (values >= 0)).all()


def test_still_clips_are_stretched_evenly():
    path = align(np.full((20, 8, 8), 0.3), np.zeros((40, 5, 9))).path
    assert abs(path[:, 0] / 19 - path[:, 1] / 39).max() < 0.1


@pytest.mark.parametrize(
    ("frames", "error", "message"),
    [
        ("clip.mp4", TypeError, "frames_b .*read_video"),
        (np.zeros((0, 4, 4)), ValueError, "frames_b .*shape"),
        (np.zeros((5, 4, 4, 3)), ValueError, "frames_b .*colour"),
        (np.full((5, 4, 4), np.inf), ValueError, r"frames_b .*infinity at \(0, 0, 0\)"),
    ],
)
def test_errors_name_the_clip_and_the_cause(frames, error, message):
    with pytest.raises(error, match=message):
        align(np.ones((5, 4, 4)), frames)
