import os

import numpy as np
import pandas as pd
import pympi
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from media_reference import portrait, write_video
from praatio import textgrid
from scipy.ndimage import map_coordinates

from pynmf import face_actions, read_video
from pynmf.actions import ACTIONS, _motion, write_eaf, write_textgrid
from pynmf.cli import main
from pynmf.phases import MISSING, segments_of

T = np.arange(100)
FACE, WIDTH = portrait(zoom=1.7), 120  # Pixels from cheek to cheek.
Y, X = np.mgrid[:200, :240]


def ramp(*knots):
    return np.interp(T, knots, [0, 1, 1, 0])


def patch(x, y, width, height):
    return np.exp(-((((X - x) / width) ** 4) + ((Y - y) / height) ** 4))


def drawn(smile=(0, 0), jaw=0, brows=0, lids=0, sway=0):
    """The portrait with parts moved by so many pixels; `smile` on the picture's left and right."""
    frames = []
    amounts = np.transpose(np.broadcast_arrays(*smile, jaw, brows, lids, sway))
    for left, right, jaw_, brows_, lids_, sway_ in amounts:
        cheeks = left * patch(88, 128, 18, 20), right * patch(150, 128, 18, 20)
        down = jaw_ * patch(120, 168, 40, 24) - brows_ * patch(120, 48, 60, 13) - sum(cheeks) / 2
        down += lids_ * (patch(86, 69, 14, 6) + patch(154, 71, 14, 6))
        still = map_coordinates(
            FACE, [Y - down, X - cheeks[1] + cheeks[0]], order=1, mode="nearest"
        )
        frames.append(np.roll(still, round(sway_), axis=1))
    return np.array(frames)


SMILE, JAW, BROWS = ramp(5, 15, 40, 50), ramp(60, 68, 80, 88), ramp(30, 40, 62, 72)
BLINKS = np.exp(-(((T - 20) / 2) ** 2)) + np.exp(-(((T - 93) / 2) ** 2))


@pytest.fixture(scope="module")
def frames():
    return drawn((6 * SMILE,) * 2, 8 * JAW, 5 * BROWS, 4 * BLINKS, 10 * np.sin(T / 9))


@pytest.fixture
def measure(tmp_path):
    def measure(frames, **options):
        tifffile.imwrite(tmp_path / "a.tif", frames)
        return face_actions(tmp_path / "a.tif", **options)

    return measure


def test_each_action_has_its_own_timing(frames, measure):
    found = measure(frames)
    for name, truth in (("smile", SMILE), ("mouth_open", JAW), ("brow_raise", BROWS)):
        assert np.corrcoef(found.signals[name], truth)[0, 1] > 0.95
    np.testing.assert_allclose(found.blinks, [20, 93], atol=1)
    np.testing.assert_allclose(found.signals["head_x"] * WIDTH, 10 * np.sin(T / 9) - 1.5, atol=2.5)
    assert [event.action for event in found.events if event.action != "blink"] == [
        "smile",
        "brow_raise",
        "mouth_open",
    ]
    (jaw,) = (event for event in found.events if event.action == "mouth_open")
    times = jaw.onset_start, jaw.apex_start, jaw.offset_start, jaw.offset_end
    np.testing.assert_allclose(times, np.array([61, 68, 81, 88]) / 25, atol=0.09)
    assert jaw.amplitude == pytest.approx(8 / WIDTH, rel=0.3)
    assert jaw.speed == pytest.approx(25 / WIDTH, rel=0.4)
    assert found.doubts == []


def test_values_do_not_depend_on_size_depth_or_threads(frames, measure):
    expected = measure(frames, n_threads=1).signals
    np.testing.assert_array_equal(measure(frames, n_threads=2).signals["smile"], expected["smile"])
    larger = measure(frames.repeat(2, 1).repeat(2, 2) * np.uint16(16)).signals
    for name in ACTIONS:
        np.testing.assert_allclose(larger[name], expected[name], atol=0.012)


def test_a_clip_that_starts_in_a_smile_is_not_inverted(frames, measure):
    found = measure(frames[25:])
    assert np.corrcoef(found.signals["smile"], SMILE[25:])[0, 1] > 0.95
    (smile,) = (event for event in found.events if event.action == "smile")
    assert np.isnan(smile.onset_start)
    assert smile.offset_end == pytest.approx(1, abs=0.1)


@pytest.mark.parametrize(
    ("amounts", "side"), [((0, 7), "left"), ((7, 0), "right"), ((6, 6), "both")]
)
def test_a_smile_on_one_side(measure, amounts, side):
    (event,) = measure(drawn(np.outer(amounts, SMILE))[:60]).events
    assert (event.action, event.side) == ("smile", side)


def test_a_still_face_in_a_moving_head_does_nothing(measure):
    rng = np.random.default_rng(0)
    frames = [
        portrait(20 * s, 5 * s, 0.2 * s, 1.5 + 0.1 * s) * (1 + 0.2 * s) for s in np.sin(T / 8)
    ]
    assert measure(frames + rng.normal(0, 3, (100, 200, 240))).events == []


def test_lost_frames_are_missing_and_doubted(frames, measure):
    found = measure(np.where(((T > 25) & (T < 45))[:, None, None], 0, frames))
    assert np.isnan(found.signals["smile"]).tolist() == (~found.visible).tolist()
    assert (found.labels["smile"][26:45] == MISSING).all()
    assert "lost" in found.doubts[0]


def test_a_hand_over_the_face_is_doubted(data):
    assert "covered" in " ".join(face_actions(data / "footage/pexels_crying.mp4").doubts)


def test_a_long_clip_is_solved_in_blocks_and_does_not_drift(frames, measure, monkeypatch):
    monkeypatch.setattr(_motion, "_BLOCK", 70)
    monkeypatch.setattr(_motion, "_KEPT", 40)
    smile = measure(np.concatenate([frames] * 4)).signals["smile"]
    np.testing.assert_allclose(smile[300:], smile[:100], atol=0.01)


def test_what_the_command_writes(frames, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_video("a.mp4", frames, options={"crf": "12"})
    write_video("wall.mp4", [np.tile(np.arange(64, dtype=np.uint8), (48, 1))] * 10)
    assert main(["phases", "a.mp4", "wall.mp4", "--region", "mouth", "--overlay"]) == 0
    summary, events = pd.read_csv("out/summary.csv"), pd.read_csv("out/events.csv")
    assert summary["status"].tolist() == ["ok", "doubtful"]
    assert "no face" in summary["note"][1]
    found = face_actions("a.mp4")
    pd.testing.assert_frame_equal(events.iloc[:, 1:], pd.DataFrame(found.events), atol=1e-4)
    np.testing.assert_allclose(
        pd.read_csv("out/a/signals.csv")["smile"], found.signals["smile"], atol=1e-4
    )
    assert np.corrcoef(pd.read_csv("out/a/phases.csv")["envelope"], SMILE + JAW)[0, 1] > 0.95
    assert read_video("out/a/overlay.mp4").frames.shape == (100, 540, 648)
    assert os.path.getsize("out/a/actions.png") > 10_000
    assert list(pympi.Eaf("out/a/phases.eaf").get_tier_names()) == ["expression", *ACTIONS, "blink"]


@given(st.lists(st.integers(0, 4), min_size=2, max_size=20), st.sampled_from(["a", 'é "<&>']))
def test_elan_and_praat_files_read_back(tmp_path_factory, labels, name):
    folder, times = tmp_path_factory.getbasetemp(), 3 + np.arange(len(labels)) / 25
    write_eaf(folder / "a.eaf", {name: labels}, times, "my clip.mp4")
    write_textgrid(folder / "a.TextGrid", {name: labels}, times)
    runs = [run for run in segments_of(labels) if run.phase != "neutral"]
    expected = [(3000 + 40 * start, 3000 + 40 * stop, phase) for phase, start, stop in runs]
    assert sorted(pympi.Eaf(folder / "a.eaf").get_annotation_data_for_tier(name)) == expected
    tier = textgrid.openTextgrid(str(folder / "a.TextGrid"), False).getTier(name)
    assert [(round(1e3 * a), round(1e3 * b), text) for a, b, text in tier.entries] == expected


def test_filmed_actions(face_cases):
    def measure(video):
        found = face_actions(video)
        return found.signals, found.blinks

    least = [0.95, 0.82, 0.80, 0.75, 0.85, 0.75, 0.70, 0.62]
    scores = face_cases.action_scores(measure)
    assert all(np.greater(list(scores.values()), least)), scores
