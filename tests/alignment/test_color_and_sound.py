from fractions import Fraction

import av
import numpy as np
import pytest
import tifffile
from alignment_reference import warped_views
from PIL import Image

from pynmf import align, read_video
from pynmf.cli import main
from pynmf.media._sound import RATE, _gapless
from pynmf.plots.alignment import write_side_by_side


def tinted(frames, channel):
    """Grey frames of 48 x 60 in one primary colour."""
    pixels = np.zeros((len(frames), 48, 60, 3), np.uint8)
    large = np.array([Image.fromarray(frame.astype("f4")).resize((60, 48)) for frame in frames])
    pixels[..., channel] = 100 + 150 * large.clip(0) / large.max()
    return pixels


def film(path, frames, beep=None, delay=0):
    """At 25 frames a second, from `delay` seconds. A mono tone begins `beep` after the first."""
    with av.open(path, "w") as container:
        video = container.add_stream("libx264", 25, {"crf": "10"}, width=60, height=48)
        if beep is not None:
            audio = container.add_stream("pcm_s16le", 22_050, layout="mono")
            time = np.arange(round((len(frames) / 25 + delay) * 22_050)) / 22_050 - delay
            tone = 9000 * np.sin(3000 * time) * (abs(time - beep - 0.1) < 0.1)
            for first in range(0, len(tone), 1000):
                samples = tone[None, first : first + 1000].astype(np.int16)
                block = av.AudioFrame.from_ndarray(samples, "s16", "mono")
                block.sample_rate, block.time_base, block.pts = 22_050, Fraction(1, 22_050), first
                container.mux(audio.encode(block))
        for number, pixels in enumerate(frames):
            frame = av.VideoFrame.from_ndarray(pixels, "rgb24")
            frame.pts = number + round(25 * delay)
            container.mux(video.encode(frame))
        container.mux(video.encode())
    return str(path)


def heard(path):
    """When the tone begins, and how long the sound is, in seconds. None without sound."""
    with av.open(path) as container:
        if not container.streams.audio:
            return None
        blocks = list(container.decode(audio=0))
    samples = np.hstack([block.to_ndarray()[0] for block in blocks])
    return blocks[0].time + np.argmax(abs(samples) > 0.1) / RATE, len(samples) / RATE


@pytest.fixture(scope="module")
def clips():
    a, b, *_ = warped_views((50, 40))
    return tinted(a, 0), tinted(b, 2)


@pytest.mark.parametrize(
    ("delay", "options", "expected"),
    [
        (0, [], (1, 2)),
        (0.6, [], (1, 2)),
        (0.6, ["--start", "0.4", "--stop", "1.6"], (0.6, 1.2)),
        (0, ["--fps", "50"], None),
    ],
)
def test_the_video_has_both_colours_and_the_sound_of_a(clips, tmp_path, delay, options, expected):
    a, b = film(tmp_path / "a.mkv", clips[0], 1, delay), film(tmp_path / "b.mkv", clips[1], 0.2)
    assert main(["align", a, b, "--region", "full", "--out", str(tmp_path), *options]) == 0
    halves = np.split(read_video(tmp_path / "aligned.mp4", color=True).frames, 2, axis=2)
    assert [(half.mean(axis=(0, 1, 2)) > 50).tolist() for half in halves] == [
        [True, False, False],
        [False, False, True],
    ]
    assert heard(tmp_path / "aligned.mp4") == (expected and pytest.approx(expected, abs=0.03))


def test_a_partial_video_shows_and_sounds_the_matched_part(clips, tmp_path, capsys):
    a, b = film(tmp_path / "a.mkv", clips[0], 1), film(tmp_path / "b.mkv", clips[0][15:40])
    assert main(["align", a, "--partial", b, "--region", "full", "--out", str(tmp_path)]) == 0
    assert "Matched 25 frames of A, from 0.60 to 1.56 s" in capsys.readouterr().out
    assert len(read_video(tmp_path / "aligned.mp4").frames) == 25
    assert heard(tmp_path / "aligned.mp4") == pytest.approx((0.4, 1), abs=0.03)


def test_the_source_of_the_sound_may_be_silent_but_is_never_replaced(clips, tmp_path):
    result = align(*(clip.mean(axis=-1) for clip in clips))
    source = tmp_path / "a.mp4"
    film(source, clips[0])
    write_side_by_side(tmp_path / "both.mp4", result, clips[0], clips[1][..., 2], sound=source)
    assert heard(tmp_path / "both.mp4") is None
    before = source.read_bytes()
    with pytest.raises(ValueError, match="source of the sound"):
        write_side_by_side(source, result, *clips, sound=source)
    with pytest.raises(FileNotFoundError):
        write_side_by_side(source, result, *clips, sound=tmp_path / "missing.mp4")
    assert source.read_bytes() == before


@pytest.mark.parametrize("count", [1, 7000, 12_000, 30_000])
def test_gaps_in_the_sound_become_silence_and_overlaps_are_dropped(count):
    stamps = [-9000, -1000, 3010, 10_000, 11_000, None]  # The third is only a little off.
    blocks = [(at, np.full((2, 4000), n + 1, np.float32)) for n, at in enumerate(stamps)]
    expected = np.repeat([2, 3, 0, 4, 5, 6, 0], [3000, 4000, 3000, 4000, 1000, 4000, 11_000])
    np.testing.assert_array_equal(
        np.hstack(list(_gapless(iter(blocks), count)))[1], expected[:count]
    )


@pytest.mark.parametrize("name", ["a.tif", "a.gif", "a.webp", "a.mp4", "png", "jpg"])
def test_every_kind_of_clip_is_read_in_colour(tmp_path, name):
    frames = np.zeros((3, 48, 60, 3), np.uint8)
    frames[:, :, :30] = np.array([[200, 0, 0], [0, 200, 0], [0, 0, 200]])[:, None, None]
    path, images = tmp_path / name, list(map(Image.fromarray, frames))
    if name == "a.tif":
        tifffile.imwrite(path, frames, photometric="rgb")
    elif name == "a.mp4":
        film(path, frames)
    elif "." in name:
        images[0].save(path, save_all=True, append_images=images[1:], duration=40, lossless=True)
    else:
        path.mkdir()
        for number, image in enumerate(images):
            image.save(path / f"{number}.{name}")
    video = read_video(path, region=(4, 0, 20, 20), size=10, color=True)
    assert video.frames.shape == (3, 10, 10, 3)
    np.testing.assert_allclose(video.frames[:, 5, 5], frames[:, 0, 0], atol=6)
    with pytest.raises(ValueError, match="color needs"):
        read_video(path, region="face", color=True)


def test_a_turned_video_is_upright_in_colour(data):
    path = data / "formats/decord_video_90.mov"
    grey, colour = (read_video(path, size=40, color=color).frames for color in (False, True))
    assert abs(colour @ [0.299, 0.587, 0.114] - grey).mean() < 3
