import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as npst
from scipy.ndimage import gaussian_filter, shift

from pynmf import _core
from pynmf.phases import stabilize


def scene(shape):
    texture = gaussian_filter(np.random.default_rng(0).normal(size=shape), min(shape) / 24)
    return 110 + 25 * texture / texture.std()


def shaken(shape=(50, 67), reach=2.0, count=21):
    """Frames, and each one's shift right, shift down and gain."""
    motions = np.random.default_rng(1).uniform(-1, 1, (count, 3)) * (reach, reach, 0.2) + (0, 0, 1)
    image = scene(shape)
    return np.array([g * shift(image, (y, x), mode="nearest") for x, y, g in motions]), motions


def assert_recovered(frames, motions, pixels):
    found = _core.vision.stabilize(frames, np.empty_like(frames))
    error = found[:, :2] - motions[:, :2]
    assert abs(error - error.mean(axis=0)).max() < pixels
    assert np.ptp(found[:, 2] / motions[:, 2]) < 0.02


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.float32, np.float64])
def test_shift_and_gain_are_undone(isa, dtype):
    frames, motions = shaken()
    frames = frames.astype(dtype)
    assert_recovered(frames, motions, 0.05)
    steady = stabilize(frames)
    assert steady.dtype == dtype
    assert steady.std(axis=0).mean() < 0.04 * frames.std(axis=0).mean()


@pytest.mark.parametrize(("shape", "reach", "pixels"), [((64, 64), 6, 0.1), ((200, 300), 12, 0.2)])
def test_large_shifts_and_large_frames(shape, reach, pixels):
    assert_recovered(*shaken(shape, reach), pixels)


def test_a_part_that_changes_is_kept_and_does_not_pull():
    frames, motions = shaken()
    frames[14:, 30:44, 20:45] *= 0.3
    assert_recovered(frames, motions, 0.1)
    steady = stabilize(frames)
    np.testing.assert_allclose(steady[14:, 37, 32] / steady[0, 37, 32], 0.3, atol=0.02)


def test_still_frames_are_unchanged():
    for image in (scene((20, 33)), np.zeros((8, 8)), np.full((8, 8), 9), np.indices((30, 30))[0]):
        frames = np.array([image] * 5, np.uint8)
        np.testing.assert_array_equal(stabilize(frames), frames)


def test_threads_and_layout_change_nothing():
    frames = shaken(count=60)[0].astype(np.uint8)
    before, expected = frames.copy(), stabilize(frames, n_threads=1)
    np.testing.assert_array_equal(stabilize(frames, n_threads=3), expected)
    for same in (np.asfortranarray(frames), np.repeat(frames, 2, axis=2)[..., ::2]):
        np.testing.assert_array_equal(stabilize(same), expected)
    np.testing.assert_array_equal(frames, before)


@pytest.mark.parametrize("unit", [np.float32(1e-30), np.float32(1e30), 1e-200, 1e200])
def test_units_change_nothing(unit):
    frames = shaken()[0].astype(np.float32)
    frames[3] = 0
    np.testing.assert_allclose(
        stabilize(frames * np.array([unit])) / unit, stabilize(frames), atol=0.5
    )


@given(
    st.sampled_from(["u1", ">u2", "i8", "?", "f2", "f4", "f8"]).flatmap(
        lambda dtype: npst.arrays(
            dtype,
            npst.array_shapes(min_dims=3, max_dims=3, max_side=30),
            elements={"min_value": 0, "allow_infinity": False},
        )
    )
)
def test_any_frames_give_finite_nonnegative_frames(frames):
    steady = stabilize(frames)
    assert steady.shape == frames.shape
    assert np.isfinite(steady).all()
    assert steady.min() >= 0
