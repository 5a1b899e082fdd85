"""What a mask hides must never be read as data."""

import numpy as np
import pytest

from pynmf.media import find_face
from pynmf.phases import detect_phases, envelope_of, segment, segments_of, stabilize

FRAMES = np.random.default_rng(0).random((6, 30, 30))
CALLS = [
    ("frames", detect_phases, FRAMES),
    ("frames", stabilize, FRAMES),
    ("visible", lambda mask: detect_phases(FRAMES, visible=mask), np.ones(6, bool)),
    ("neutral", lambda indices: detect_phases(FRAMES, neutral=indices), np.arange(2)),
    ("image", find_face, FRAMES[0]),
    ("envelope", segment, FRAMES[0, 0]),
    ("labels", segments_of, np.arange(4)),
    ("coefficients", lambda W: envelope_of(W, FRAMES[1]), FRAMES[0]),
    ("basis", lambda H: envelope_of(FRAMES[0], H), FRAMES[1]),
]


@pytest.mark.parametrize(("name", "call", "values"), CALLS)
def test_masked_entries_are_refused(name, call, values):
    values = np.ma.masked_array(values, False)
    call(values)
    values[(-1,) * values.ndim] = np.ma.masked
    with pytest.raises(ValueError, match=f"{name} has masked"):
        call(values)


def test_a_list_of_masked_frames_is_refused():
    with pytest.raises(ValueError, match="frames has masked"):
        detect_phases(list(np.ma.masked_greater(FRAMES, 0.9)))
