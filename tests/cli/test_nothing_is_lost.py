import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from media_reference import counter, write_video
from PIL import Image

from pynmf.cli import main


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    "command",
    [
        "align out/aligned.mp4 b.mp4 --out out",
        "align b.mp4 link.mp4 --out out/../out",
        "align frames b.mp4 --out frames",
        "phases frames --out frames",
        "factorize frames --rank 2 --out frames",
    ],
)
def test_no_command_replaces_its_input(tmp_path, monkeypatch, capsys, command):
    monkeypatch.chdir(tmp_path)
    for folder in ("out", "frames"):
        os.mkdir(folder)
    for name in ("out/aligned.mp4", "b.mp4"):
        write_video(name, counter(12))
    os.symlink("out/aligned.mp4", "link.mp4")
    for name, frame in zip(("alignment", "factors", "phases", "z"), counter(4), strict=True):
        Image.fromarray(frame).save(f"frames/{name}.png")
    before = contents()
    assert main([*command.split(), "--region", "full"]) == 1
    assert "would replace" in capsys.readouterr().err
    assert contents() == before


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_leaves_no_scratch_folder(tmp_path, number):
    np.save(tmp_path / "x.npy", np.random.default_rng(0).random((300, 300)))
    words = "-m pynmf factorize x.npy --rank 9 --tol 0 --max-iter 10000000"
    with subprocess.Popen([sys.executable, *words.split()], cwd=tmp_path) as process:
        while process.poll() is None and not any(tmp_path.glob("out/.pynmf-*")):
            time.sleep(0.01)
        time.sleep(0.1)
        process.send_signal(number)
    assert process.returncode == 128 + number
    assert os.listdir(tmp_path) == ["x.npy"]
