from itertools import islice

import numpy as np
import pytest
from alignment_reference import assert_is_path, clock_error, sequences, warped_views
from hypothesis import given, settings

from pynmf import align
from pynmf.phases import demo_clip
from pynmf.plots.alignment import plot_alignment


@pytest.mark.parametrize("cut", [slice(0, 120), slice(20, 60), slice(70, 120), slice(33, 34)])
def test_a_cut_is_found_frame_for_frame(cut):
    frames = demo_clip().frames
    result = align(frames, frames[cut], partial=True)
    assert result.span == cut
    np.testing.assert_array_equal(result.resample(np.arange(120), onto="b"), np.arange(120)[cut])


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("pace", [0.6, 1.7])
def test_finds_a_retimed_part_in_other_light(seed, pace):
    a = warped_views((300, 2), seed=seed)[0] + 9 * np.random.default_rng(9).random((12, 10))
    shown = (90 + 20 * seed + pace * np.arange(60)).round().astype(int)
    b = 3 * a[shown] + 0.1 * np.random.default_rng(seed).random((60, 12, 10))
    found = align(a, b, partial=True).resample(np.arange(300), onto="b", average=True)
    assert abs(found - shown).mean() < 3


@pytest.mark.parametrize("shapes", [((12, 10), (9, 14)), ((40,), (7,))])
def test_finds_a_part_with_no_pixel_in_common(shapes):
    a, b, clock_a, clock_b = warped_views((140, 140), shapes, seed=1)
    result = align(a, b[50:120], partial=True)
    assert clock_error(result.path, clock_a, clock_b[50:120]) < 0.02
    assert result.matched


def test_lead_ins_may_differ():
    a, b = demo_clip(0), demo_clip(1)
    first, last = np.flatnonzero(b.labels)[[0, -1]]
    cut = slice(first - 3, last + 4)
    labels = align(a.frames, b.frames[cut], partial=True).resample(a.labels, onto="b")
    assert np.mean(labels == b.labels[cut]) > 0.9


def test_the_result_describes_all_of_a_and_resamples_onto_the_span():
    frames = demo_clip().frames
    result = align(frames, frames[20:60], partial=True, n_components=3)
    assert repr(result).startswith("Alignment(20:60 of 120 with 40 frames, 3 parts, score 1.00")
    assert result.start[0].tolist() == [20, 0]
    np.testing.assert_array_equal(result.resample(frames[20:60], onto="a"), frames[result.span])
    with pytest.raises(ValueError, match="each of the 120 frames of a"):
        result.resample(np.arange(40), onto="b")
    # The fall lies outside the span, and mirrors the rise within it.
    course, envelope = result.coefficients_a[:, 0], demo_clip().envelope
    assert abs(np.corrcoef(course, envelope)[0, 1]) > 0.9
    assert plot_alignment(result, frames, frames[20:60]).axes[0].get_xlim()[1] >= 119


def test_threads_change_nothing():
    a, b, *_ = warped_views()
    one, three = (align(a, b[20:60], partial=True, n_threads=n) for n in (1, 3))
    np.testing.assert_array_equal(one.path, three.path)
    np.testing.assert_array_equal(one.coefficients_a, three.coefficients_a)
    assert one.score == three.score


@pytest.mark.filterwarnings("error")
@settings(max_examples=60)
@given(sequences(), sequences())
def test_any_pair_gives_a_path_over_all_of_b(a, b):
    result = align(a, b, partial=True, n_components=2)
    assert 0 <= result.span.start < result.span.stop <= len(a)
    assert_is_path(result.path - result.path[0], len(a[result.span]), len(b))
    assert result.path[0, 1] == 0
    assert result.coefficients_a.shape == (len(a), 2)
    assert np.isfinite(result.coefficients_a).all()
    assert 0 <= result.score <= 1


def test_finds_words_in_a_sentence(cases):
    errors = []
    for _, a, b, in_a, in_b in islice(cases.speech_pairs(), 0, None, 3):
        first = int(in_b[0])
        result = align(a, b[first : int(in_b[4]) + 1], partial=True)
        found = result.resample(np.arange(len(a)), onto="b", average=True)
        errors.append(
            abs(np.interp(in_b[1:4] - first, range(len(found)), found) - in_a[1:4]).mean()
        )
    assert np.mean(errors) < 2
