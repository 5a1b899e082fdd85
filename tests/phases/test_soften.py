import numpy as np
import pytest

from pynmf._core import vision
from pynmf.phases._clip import softened


@pytest.mark.parametrize("dtype", ["u1", "u2", "f4", "f8"])
def test_halves_each_frame_and_shares_with_the_neighbours(dtype):
    clip = (200 * np.random.default_rng(0).random((40, 51, 27))).astype(dtype)[::-1].swapaxes(1, 2)
    halves = np.empty((40, 13, 25), dtype)
    for frame, half in zip(clip, halves, strict=True):
        vision.resize(frame, half)
    expected = halves.astype(float)
    for lines in (expected, expected.swapaxes(1, 2)):
        flow = 0.1 * np.diff(lines, axis=1)
        lines[:, :-1] += flow
        lines[:, 1:] -= flow
    np.testing.assert_allclose(softened(clip, 1), expected, rtol=1e-5)
    np.testing.assert_array_equal(softened(clip, 3), softened(clip, 1))
