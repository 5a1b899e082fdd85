import csv

import numpy as np
import pytest
import tifffile
from alignment_reference import assert_is_path, warped_group, warped_views

from pynmf import align, read_video
from pynmf.cli import main
from pynmf.plots.alignment import plot_alignment, write_side_by_side


def read_path(folder):
    with open(folder / "path.csv") as file:
        header, *rows = csv.reader(file)
    assert header == ["frame_a", "frame_b", "time_a", "time_b"]
    table = np.array(rows, float)
    return table[:, :2].astype(np.intp), table[:, 2:]


def test_aligns_two_people_saying_one_sentence(data, cases, tmp_path, capsys):
    names = "s1_swwp2n", "s2_swwp2s"
    videos = [str(data / f"grid/video/{name}.mpg") for name in names]
    assert main(["align", *videos, "--region", "mouth", "--out", str(tmp_path)]) == 0
    assert "Matched 75 frames" in capsys.readouterr().out
    path, times = read_path(tmp_path)
    assert_is_path(path, 75, 75)
    np.testing.assert_allclose(times, path / 25)
    # The starts of the five words that they share.
    words = [np.loadtxt(data / f"grid/align/{name}.align", usecols=0)[1:6] / 1000 for name in names]
    assert cases.boundary_error(path, *words) < 2
    assert read_video(tmp_path / "aligned.mp4").frames.shape == (75, 288, 720)
    assert (tmp_path / "alignment.png").read_bytes().startswith(b"\x89PNG")


@pytest.fixture
def stacks(tmp_path):
    files = tmp_path / "$a^$.tif", tmp_path / "b.tif"
    for file, video in zip(files, warped_views((20, 30)), strict=False):
        tifffile.imwrite(file, (video * 5000).astype(np.uint16))
    return [*map(str, files), "--region", "full", "--out", str(tmp_path / "out")]


def test_each_clip_has_its_own_range_and_keeps_its_frame_numbers(stacks, tmp_path):
    assert (
        main(["align", *stacks, "--start", "0.2", "--start-b", "0", "--stop-b", "1", "--no-video"])
        == 0
    )
    assert read_path(tmp_path / "out")[0][[0, -1]].tolist() == [[5, 0], [19, 24]]
    assert sorted(file.name for file in (tmp_path / "out").iterdir()) == [
        "alignment.png",
        "path.csv",
    ]


def test_it_says_when_two_clips_do_not_match(stacks, tmp_path, capsys):
    noise = np.random.default_rng(0).integers(0, 255, (30, 9, 9), np.uint8)
    tifffile.imwrite(tmp_path / "b.tif", noise)
    assert main(["align", *stacks, "--no-video"]) == 0
    output = capsys.readouterr()
    assert "A and B do not match" in output.out
    assert "Matched" not in output.out
    assert "b.tif do not match" in output.err


def test_a_group_is_written_on_one_clock_and_a_stray_clip_is_named(tmp_path, capsys):
    clips, clocks = warped_group(3)
    clips.append(np.random.default_rng(0).random((50, 9, 9)))
    files = [str(tmp_path / f"{n}.tif") for n in range(4)]
    for file, clip in zip(files, clips, strict=True):
        tifffile.imwrite(file, (clip * 5000).astype(np.uint16))
    command = ["align", *files, "--region", "full", "--out", str(tmp_path / "out")]
    assert main([*command, "--partial"]) == 1
    assert "--partial takes two" in capsys.readouterr().err
    assert main(command) == 0
    output = capsys.readouterr()
    assert "Matched 3 of 4 clips" in output.out
    assert [file in output.err for file in files] == [False, False, False, True]

    table, course = (
        np.genfromtxt(tmp_path / "out" / name, delimiter=",", names=True, dtype=None)
        for name in ("path.csv", "course.csv")
    )
    assert len(course) == len(table)
    assert abs(clocks[0][table["frame_a"]] - clocks[2][table["frame_c"]]).mean() < 0.02
    np.testing.assert_allclose(table["time_d"], table["frame_d"] / 25)
    assert read_video(tmp_path / "out/aligned.mp4").frames.shape[:2] == (len(clips[0]), 480)


def test_a_failure_names_the_file_and_writes_nothing(stacks, tmp_path, capsys):
    (tmp_path / "b.tif").unlink()
    assert main(["align", *stacks]) == 1
    assert "b.tif" in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


def test_the_video_keeps_the_times_of_a_and_shows_the_matching_frame_of_b(tmp_path):
    result = align(*warped_views((20, 30))[:2])
    a = np.arange(0, 200, 10, np.uint8)[:, None, None] * np.ones((9, 9), np.uint8)
    b = np.arange(30.0)[:, None, None] * np.ones((5, 11))
    times = 7 + np.linspace(0, 1, 20) ** 1.5
    write_side_by_side(tmp_path / "both.mp4", result, a, b, times)
    video = read_video(tmp_path / "both.mp4")
    np.testing.assert_allclose(video.times, times - 7, atol=1e-3)
    np.testing.assert_allclose(video.frames[:, 100, 10], a[:, 0, 0], atol=3)
    matched = result.resample(b[:, 0, 0], onto="a") * 255 / 29
    np.testing.assert_allclose(video.frames[:, 100, -10], matched, atol=3)


@pytest.mark.filterwarnings("error")
def test_the_smallest_clips_can_be_drawn(tmp_path):
    a, b = np.zeros((2, 1, 1)), np.ones((3, 1, 40))
    result = align(a, b, n_components=1)
    plot_alignment(result, a, b).savefig(tmp_path / "picture.png")
    write_side_by_side(tmp_path / "both.mp4", result, a, b)
    assert len(read_video(tmp_path / "both.mp4").frames) == 2
    with pytest.raises(ValueError, match="frames_a must be the 2 images"):
        plot_alignment(result, b, a)
