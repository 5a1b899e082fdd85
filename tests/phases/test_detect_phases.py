import csv
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as npst

from pynmf import detect_phases, read_video
from pynmf.phases import PHASES, demo_clip

pytestmark = pytest.mark.filterwarnings("error")
drawn = cache(demo_clip)


def story(result):
    return [run.phase for run in result.segments]


@pytest.mark.parametrize("seed", range(4))
def test_the_drawn_smile(seed):
    clip = drawn(seed)
    result = detect_phases(clip.frames)
    assert story(result) == [*PHASES, "neutral"]
    assert (result.labels == clip.labels).mean() > 0.92
    assert np.corrcoef(result.envelope, clip.envelope)[0, 1] > 0.99
    y, x = np.unravel_index(result.part.argmax(), (96, 96))
    assert (62 < y < 78, 30 < x < 66) == (True, True)
    for phase, start, stop in result.segments:
        assert set(result.labels[start:stop]) == {PHASES.index(phase)}


def test_accuracy_on_the_scored_cases(cases):
    scores = cases.phase_scores(lambda frames: detect_phases(frames).labels, seed=700, n=15)
    assert scores.pop("real") >= 0.86
    assert min(scores.values()) >= 0.97


def test_several_different_expressions_in_a_raw_video(data):
    result = detect_phases(
        read_video(data / "expressions/video/lp_d19.mp4", region="mouth", size=48).frames
    )
    with open(data / "expressions/events.csv") as file:
        events = [row for row in csv.DictReader(file) if row["clip"] == "lp_d19"]
    assert len(events) == 4
    for event in events:
        assert result.labels[(int(event["apex_start"]) + int(event["offset_start"])) // 2] == 2
        assert result.labels[int(event["neutral_again"]) + 4] == 0


def test_several_events():
    result = detect_phases(np.concatenate([drawn(0).frames, drawn(1).frames, drawn(2).frames]))
    truth = np.concatenate([drawn(seed).labels for seed in range(3)])
    assert story(result) == [*PHASES * 3, "neutral"]
    assert (result.labels == truth).mean() > 0.92


@pytest.mark.parametrize("last", ["onset", "apex", "offset"])
def test_a_clip_that_ends_in_the_expression(last):
    clip = drawn(0)
    stop = int(np.median(np.flatnonzero(clip.labels == PHASES.index(last)))) + 1
    assert story(detect_phases(clip.frames[:stop])) == list(PHASES[: PHASES.index(last) + 1])


def test_a_clip_that_starts_on_the_onset():
    clip = drawn(0)
    result = detect_phases(clip.frames[np.argmax(clip.envelope > 0.4) :])
    assert story(result) == ["onset", "apex", "offset", "neutral"]


@pytest.mark.parametrize("neutral", [-1, slice(-5, None), [62, 63], np.arange(65) > 55])
def test_the_caller_names_the_neutral_frames(neutral):
    result = detect_phases(drawn(0).frames[55:], neutral=neutral)
    assert story(result) == ["apex", "offset", "neutral"]


def still_clips():
    random, clip = np.random.default_rng(0), drawn(0)
    calm = clip.frames[(clip.envelope == 0) & (clip.frames[:, 36:46, 28:68].max(axis=(1, 2)) > 205)]
    yield pytest.param(calm, id="shake and flicker")
    for count in (4, 12, 300):
        yield pytest.param(
            abs(calm[0] + random.normal(0, 12, (count, 96, 96))), id=f"noise {count}"
        )
    yield pytest.param(calm[0] * np.linspace(0.5, 1, 40)[:, None, None], id="fading light")
    yield pytest.param(np.array([calm[0]] * 30), id="frozen")
    yield pytest.param(np.zeros((30, 8, 8)), id="black")
    yield pytest.param(random.random((60, 20, 20)), id="snow")


@pytest.mark.parametrize("frames", list(still_clips()))
def test_nothing_happens(frames):
    result = detect_phases(frames)
    assert result.segments == [("neutral", 0, len(frames))]
    assert not result.envelope.any()


def test_min_change_shuts_out_a_faint_movement():
    clip = drawn(0)
    frames = clip.frames[0] + np.multiply.outer(clip.envelope, np.pad(np.full((10, 10), 6), 43))
    assert (detect_phases(frames).labels == clip.labels).mean() > 0.95
    assert not detect_phases(frames, min_change=0.15).labels.any()


def test_frames_without_the_face_are_missing():
    clip = drawn(0)
    frames = np.concatenate([255 - clip.frames[:9], clip.frames])
    result = detect_phases(frames, visible=np.arange(129) >= 9)
    np.testing.assert_array_equal(result.labels[9:], detect_phases(clip.frames).labels)
    assert result.segments[0] == ("missing", 0, 9)
    assert np.isnan(result.envelope[:9]).all()


@given(st.integers(0, 119), st.sampled_from([(0, 0), (0, 16), (0, 255), (0.1, 0)]))
def test_a_blank_or_dark_frame_changes_nothing_else(frame, light):
    frames = drawn(0).frames.copy()
    frames[frame] = light[0] * frames[frame] + light[1]
    assert (detect_phases(frames).labels != detect_phases(drawn(0).frames).labels).sum() <= 2


def test_rows_of_features():
    clip = drawn(0)
    result = detect_phases(np.c_[5 + 3 * clip.envelope, 9 - clip.envelope, np.ones(120)])
    assert (result.labels == clip.labels).mean() > 0.97
    np.testing.assert_allclose(result.part, [3, 1, 0], atol=0.1)


@pytest.mark.parametrize(
    "convert",
    [
        lambda a: a / 255,
        lambda a: a * np.float32(1e-30),
        lambda a: a * np.float32(1e30),
        lambda a: a.astype(np.uint16) * 257,
        lambda a: a.astype(np.int64),
        np.asfortranarray,
    ],
)
def test_types_and_units_do_not_matter(convert):
    frames = drawn(0).frames
    np.testing.assert_allclose(
        detect_phases(convert(frames)).envelope, detect_phases(frames).envelope, atol=0.02
    )


def test_threads_and_concurrent_calls_give_the_same_bits():
    frames = drawn(0).frames
    expected = detect_phases(frames, n_threads=1).envelope
    with ThreadPoolExecutor(3) as pool:
        for result in pool.map(lambda n: detect_phases(frames, n_threads=n), [1, 2, 3]):
            np.testing.assert_array_equal(result.envelope, expected)


def test_no_extra_is_needed():
    script = (
        "import sys\n"
        "sys.modules.update(dict.fromkeys('av PIL skimage tifffile matplotlib'.split()))\n"
        "from pynmf.phases import *; print(detect_phases(demo_clip().frames).labels.tolist())"
    )
    printed = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert printed.strip() == str(detect_phases(drawn(0).frames).labels.tolist())


@given(
    frames=st.sampled_from(["u1", "u2", "f4", "f8"]).flatmap(
        lambda dtype: npst.arrays(
            dtype,
            st.tuples(st.integers(2, 20), st.integers(1, 14), st.integers(1, 5)),
            elements={"min_value": 0, "max_value": {"f4": 2.0**100, "f8": 1e100}.get(dtype, 255)},
        )
    ),
    options=st.fixed_dictionaries(
        {},
        optional={
            "stabilize": st.booleans(),
            "n_components": st.integers(1, 30),
            "smoothness": st.floats(0, 1e6),
            "rule": st.just("smoothest"),
            "neutral": st.just(-1),
            "min_change": st.just(0),
        },
    ),
)
def test_any_clip_gives_a_finite_result(frames, options):
    result = detect_phases(frames, **options)
    assert result.labels.shape == result.envelope.shape == frames.shape[:1]
    assert ((result.envelope >= 0) & (result.envelope <= 1)).all()
    assert np.isfinite(result.part).all()
    assert result.part.shape == frames.shape[1:]


def with_value(value):
    frames = np.ones((4, 5, 6))
    frames[2, 3, 1] = value
    return frames


@pytest.mark.parametrize(
    ("frames", "options", "message"),
    [
        (with_value(np.nan), {}, r"NaN at \(2, 3, 1\)"),
        (with_value(np.inf), {}, r"infinity at \(2, 3, 1\)"),
        (with_value(-1), {}, r"-1.0 at \(2, 3, 1\)"),
        (np.ones((1, 5, 5)), {}, "at least two"),
        (np.ones((0, 5, 5)), {}, "no side of 0"),
        (np.ones((4, 5, 5, 3)), {}, "make colour grey"),
        ("clip.mp4", {}, r"read_video\(path\).frames"),
        (with_value(1), {"neutral": 4}, "neutral must index the 4 frames"),
        (with_value(1), {"neutral": 0.5}, "neutral must index"),
        (with_value(1), {"neutral": slice(0)}, "neutral names none"),
        (with_value(1), {"neutral": 0, "visible": np.arange(4) > 0}, "not visible"),
        (with_value(1), {"visible": [0, 1]}, "visible must be a mask"),
        (with_value(1), {"n_components": 0}, "n_components"),
        (with_value(1), {"smoothness": -1}, "smoothness"),
        (with_value(1), {"prominence": 2}, "prominence"),
        (with_value(1), {"rule": "paper"}, "rule"),
        (with_value(1), {"n_threads": 0}, "n_threads"),
    ],
)
def test_bad_input(frames, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        detect_phases(frames, **options)
