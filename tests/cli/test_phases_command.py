import csv
import os
import subprocess
import sys

import numpy as np
import pytest
from media_reference import portrait, write_video
from PIL import Image

from pynmf import read_video
from pynmf.cli import main
from pynmf.phases import PHASES, demo_clip

CLIP = demo_clip()


@pytest.fixture(scope="module")
def smile(tmp_path_factory):
    return write_video(tmp_path_factory.mktemp("clips") / "smile.mp4", CLIP.frames)


@pytest.fixture
def run(tmp_path, monkeypatch, capfd):
    """Runs the command in an empty folder, and returns its status, output and errors."""
    monkeypatch.chdir(tmp_path)

    def call(*words):
        capfd.readouterr()
        try:
            status = main([str(word) for word in words])
        except SystemExit as stop:
            status = stop.code
        return status, *capfd.readouterr()

    return call


def table(path):
    with open(path, newline="") as file:
        return list(csv.DictReader(file))


def test_the_demo(run):
    status, out, err = run("demo")
    assert (status, err) == (0, "")
    right = sum(
        row["phase"] == PHASES[p] for row, p in zip(table("out/demo.csv"), CLIP.labels, strict=True)
    )
    assert f"{right} of 120 frames" in out
    assert right > 110
    assert "2 parts were found" in out
    assert abs(read_video("out/demo.mp4").frames - CLIP.frames.astype(float)).mean() < 5
    with Image.open("out/demo.png") as picture:
        assert picture.width == 1000


def test_the_demo_without_extras(tmp_path):
    script = (
        "import sys\n"
        "sys.modules.update(dict.fromkeys('av PIL skimage tifffile matplotlib'.split()))\n"
        "from pynmf.cli import main; sys.exit(main(['demo', '--out', sys.argv[1]]))"
    )
    done = subprocess.run([sys.executable, "-c", script, tmp_path], capture_output=True, text=True)
    assert done.returncode == 0
    assert "'video' extra" in done.stderr
    assert os.listdir(tmp_path) == ["demo.csv"]


def test_one_video(run, smile):
    status, out, err = run("phases", smile, "--region", "full", "--out", "a/b")
    assert (status, err) == (0, "")
    assert sorted(os.listdir("a/b")) == [
        "phases.TextGrid",
        "phases.csv",
        "phases.eaf",
        "phases.png",
    ]
    rows = table("a/b/phases.csv")
    assert list(rows[0]) == ["frame", "time", "envelope", "phase"]
    assert [(int(r["frame"]), float(r["time"])) for r in rows] == [(t, t / 25) for t in range(120)]
    assert np.mean([PHASES.index(row["phase"]) for row in rows] == CLIP.labels) > 0.92
    assert [line.split()[0] for line in out.splitlines()[1:6]] == [*PHASES, "neutral"]


def test_a_filmed_smile(run, data):
    assert run("phases", data / "expressions/video/lp_d0.mp4", "--region", "mouth")[0] == 0
    phases = [row["phase"] for row in table("out/phases.csv")]
    np.testing.assert_allclose([phases.index(phase) for phase in PHASES[1:]], [17, 23, 65], atol=2)


def test_a_box_a_time_range_and_a_neutral_time(run, smile):
    words = ["--region=20,50,56,40", "--start=2.2", "--stop=0:04.6", "--neutral=4.4-4.5"]
    assert run("phases", smile, *words)[0] == 0
    rows = table("out/phases.csv")
    assert [(row["frame"], row["phase"]) for row in (rows[0], rows[-1])] == [
        ("55", "apex"),
        ("114", "neutral"),
    ]


def test_no_face_and_no_expression(run):
    write_video("wall.mp4", [np.tile(np.arange(64, dtype=np.uint8), (48, 1))] * 10)
    status, out, err = run("phases", "wall.mp4")
    assert (status, err) == (0, "pynmf: found no face in wall.mp4; using the whole frame\n")
    assert "No expression found" in out
    assert {row["phase"] for row in table("out/phases.csv")} == {"neutral"}


def test_a_face_that_leaves_is_not_an_expression(run):
    write_video("gone.mp4", [portrait()] * 10 + [np.zeros((200, 240), np.uint8)] * 5)
    status, _, err = run("phases", "gone.mp4")
    assert status == 0
    assert "no face in 5 frames of gone.mp4, between 0.40 and 0.56 s" in err
    assert [row["phase"] for row in table("out/phases.csv")] == ["neutral"] * 10 + ["missing"] * 5
    assert table("out/phases.csv")[-1]["envelope"] == ""


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("missing.mp4", "missing.mp4: No such file"),
        ("cut.mp4", "truncated"),
        ("cut.tif", "truncated"),
        ("text.txt", "not a video"),
        ("single.mp4", "only one frame"),
        ("single.png", "only one frame"),
        ("smile.mp4 --start 60", "no frame from 60 s"),
        ("smile.mp4 --region 90,0,10,10", "reaches outside"),
        ("smile.mp4 --region nose", "expected face, mouth"),
        ("smile.mp4 --start soon", "expected seconds"),
        ("smile.mp4 --region full --neutral 9", "--neutral 9 s lies outside"),
        ("smile.mp4 --prominence 5", "at most 1"),
        ("smile.mp4 --out text.txt", "text.txt: is a file"),
    ],
)
def test_a_failure_is_one_line_and_leaves_nothing(run, smile, tmp_path, words, message):
    (tmp_path / "smile.mp4").symlink_to(smile)
    (tmp_path / "cut.mp4").write_bytes(smile.read_bytes()[:5000])
    (tmp_path / "text.txt").write_text("words\n" * 1000)
    write_video("single.mp4", CLIP.frames[:1])
    first, *rest = map(Image.fromarray, CLIP.frames[:9])
    first.save("single.png")
    first.save("cut.tif", save_all=True, append_images=rest)
    os.truncate("cut.tif", 40000)
    before = sorted(os.listdir())
    status, out, err = run("phases", *words.split())
    assert status in (1, 2)
    assert (out, err.count("\n")) == ("", 1)
    assert message in err
    assert sorted(os.listdir()) == before


def test_earlier_results_and_other_files_survive(run, smile, tmp_path, monkeypatch):
    (tmp_path / "out").mkdir()
    for name in ("phases.csv", "thesis.txt"):
        (tmp_path / "out" / name).write_text("mine")

    def interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr("matplotlib.figure.Figure.savefig", interrupt)
        assert run("phases", smile, "--region", "full") == (130, "", "pynmf: interrupted\n")
    assert [file.read_text() for file in (tmp_path / "out").iterdir()] == ["mine"] * 2
    assert run("phases", smile)[0] == 0
    assert (tmp_path / "out/thesis.txt").read_text() == "mine"


def test_many_videos_with_a_bad_one(run, smile, tmp_path):
    for name in ("=a.mp4", "b/take.mp4", "c/Take.mov"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).symlink_to(smile)
    (tmp_path / "b/broken.mp4").write_text("no")
    status, out, err = run("phases", "=a.mp4", "b", "c/Take.mov", "b/take.mp4", "--region", "full")
    assert (status, err.count("\n")) == (1, 1)
    assert "3 analysed, 0 already done, 1 failed" in out
    rows = table("out/summary.csv")
    assert [row["video"] for row in rows] == ["'=a.mp4", "b/broken.mp4", "b/take.mp4", "c/Take.mov"]
    assert [row["status"] for row in rows] == ["ok", "failed", "ok", "ok"]
    assert "not a video" in rows[1]["note"]
    assert len({name.lower() for name in os.listdir("out")}) == 4

    run("phases", smile, "--region", "full", "--out", "alone")
    alone = table("alone/phases.csv")
    assert table(f"out/{rows[2]['folder']}/phases.csv") == alone
    assert (rows[2]["events"], rows[2]["duration"]) == ("1", "4.8")
    assert rows[2]["apex_start"] == next(row["time"] for row in alone if row["phase"] == "apex")


def test_an_interrupted_run_resumes(run, smile, tmp_path, monkeypatch):
    from pynmf.cli import phases

    for name in "abc":
        (tmp_path / f"{name}.mp4").write_bytes(smile.read_bytes())
    words = ["phases", "a.mp4", "b.mp4", "c.mp4", "--region=full", "--size=24", "--threads=1"]
    read_clip = phases.read_clip

    def interrupt_the_last(path, *arguments, **options):
        if path.name == "c.mp4":
            raise KeyboardInterrupt
        return read_clip(path, *arguments, **options)

    with monkeypatch.context() as patch:
        patch.setattr(phases, "read_clip", interrupt_the_last)
        assert run(*words)[0] == 130
    assert sorted(os.listdir("out")) == ["a", "b"]
    assert "1 analysed, 2 already done" in run(*words)[1]
    summary = table("out/summary.csv")

    os.utime("a.mp4", (0, 0))
    os.remove("out/b/phases.png")
    assert "2 analysed, 1 already done" in run(*words)[1]
    assert table("out/summary.csv") == summary
    assert "3 analysed, 0 already done" in run(*words, "--start", "0.1")[1]


def test_no_command_lists_the_commands(capsys):
    with pytest.raises(SystemExit, match="2"):
        main([])
    assert {"align", "demo", "factorize", "phases"} <= set(capsys.readouterr().err.split())
