import numpy as np
import pytest
from alignment_reference import warped_views

from pynmf import align
from pynmf.phases import demo_clip


def wandering(seed, length=80):
    """A smooth clip that has nothing to do with any other."""
    rng = np.random.default_rng(seed)
    knots = rng.random((length // 4 + 1, 6))
    levels = np.array([np.interp(np.arange(length) / 4, range(len(knots)), k) for k in knots.T])
    return np.tensordot(levels.T, rng.random((6, 10, 10)), 1)


def test_views_of_one_action_match_and_other_clips_seldom_do():
    by_chance = 0
    for seed in range(20):
        a, b, *_ = warped_views(seed=seed)
        true, other = align(a, b), align(a, wandering(seed))
        assert true.matched
        assert true.score > other.score
        by_chance += other.matched
    assert by_chance <= 2


def test_noise_and_a_still_clip_match_nothing():
    a, b, *_ = warped_views()
    assert align(a, np.random.default_rng(0).random(b.shape)).score < 0.05
    assert align(a, np.ones_like(b)).score == 0


def test_a_copy_scores_one_in_any_units_and_order_does_not_matter():
    a, b = demo_clip(0).frames, demo_clip(1).frames
    assert align(a, a * 1e-9).score == pytest.approx(1, abs=0.01)
    assert align(a, b).score == pytest.approx(align(b, a).score, abs=0.02)


def test_the_same_frames_in_another_order_do_not_match():
    frames = demo_clip().frames
    assert not align(frames, np.random.default_rng(0).permutation(frames)).matched


@pytest.mark.parametrize("length", [1, 4, 8, 16, 32])
def test_short_noise_does_not_match_by_chance(length):
    pairs = np.random.default_rng(length).random((10, 2, length, 12, 12))
    assert sum(align(a, b).matched for a, b in pairs) <= 1
