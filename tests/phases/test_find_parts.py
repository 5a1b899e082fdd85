import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pynmf import detect_phases, find_parts
from pynmf.phases import MISSING, demo_parts

T = np.arange(160)


@given(st.integers(0, 1000), st.integers(0, 4))
def test_the_number_of_parts_is_chosen(seed, count):
    rng = np.random.default_rng(seed)
    frames = 100 + 20 * rng.random((32, 32)) + rng.normal(0, 2, (160, 32, 32))
    starts = 10 + 24 * rng.permutation(4)[:count]
    truth = [np.interp(T, start + np.array([0, 12, 40, 55]), [0, 1, 1, 0]) for start in starts]
    for k, envelope in enumerate(truth):
        frames[:, 8 * k : 8 * k + 8, 4:14] += (-1) ** k * (50 - 8 * k) * envelope[:, None, None]
    parts = find_parts(frames, stabilize=False)
    assert parts.envelopes.shape == parts.labels.shape == (count, 160)
    np.testing.assert_allclose(parts.envelopes, np.reshape(truth, (count, 160)), atol=0.12)
    assert [image.sum(axis=1).argmax() // 8 for image in parts.images] == list(range(count))


@pytest.mark.parametrize("seed", range(3))
def test_two_actions_that_overlap(seed):
    clip = demo_parts(seed)
    parts = find_parts(clip.frames)
    assert (parts.labels == clip.labels).mean() > 0.93
    np.testing.assert_array_equal(find_parts(clip.frames, n_threads=1).envelopes, parts.envelopes)


def test_rest_and_lost_frames_are_the_callers():
    clip = demo_parts()
    parts = find_parts(clip.frames[30:], neutral=slice(-5, None), visible=np.arange(90) != 3)
    assert (parts.labels[:, 3] == MISSING).all()
    assert (parts.labels == clip.labels[:, 30:]).mean() > 0.9


@given(
    st.integers(2, 9), st.integers(1, 5), st.sampled_from([0, 1e-30, 1, 1e200]), st.integers(0, 99)
)
def test_any_clip_gives_finite_parts(count, side, scale, seed):
    frames = scale * np.random.default_rng(seed).integers(0, 3, (count, side, side))
    parts = find_parts(frames)
    assert ((parts.envelopes >= 0) & (parts.envelopes <= 1)).all()
    assert parts.images.shape == (len(parts.labels), side, side)
    assert np.isfinite(parts.images).all()


def test_staged_faces(face_cases):
    assert min(face_cases.part_scores(lambda frames: find_parts(frames).envelopes).values()) > 0.9
    scores = face_cases.hard_phase_scores(lambda frames: detect_phases(frames).labels)
    assert min(scores.values()) > 0.95, scores


def test_a_black_field_at_rest_is_not_taken_for_blank_frames():
    frames, envelope = np.zeros((160, 16, 16)), np.interp(T, [10, 30, 130, 150], [0, 1, 1, 0])
    frames[:, 4:9, 4:9] = envelope[:, None, None]
    np.testing.assert_allclose(find_parts(frames, stabilize=False).envelopes, [envelope], atol=0.03)
