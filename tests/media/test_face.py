from fractions import Fraction

import av
import numpy as np
import pytest
import tifffile
from media_reference import portrait, write_video
from PIL import Image
from scipy.ndimage import zoom

from pynmf import _core, load_images, read_video
from pynmf.media import NoFaceError, VideoError, find_face, find_faces


def read(tmp_path, frames, **options):
    tifffile.imwrite(tmp_path / "a.tif", np.array(frames), photometric="minisblack")
    return read_video(tmp_path / "a.tif", **options)


def likeness(frames):
    return np.corrcoef(frames.reshape(len(frames), -1))[0]


@pytest.mark.parametrize(("x", "y", "scale"), [(0, 0, 1), (-50, 20, 0.5), (20, -10, 1.5)])
def test_the_face_is_found(isa, x, y, scale):
    face = find_face(portrait(x, y, zoom=scale))
    centre = face.x + face.width / 2, face.y + face.height / 2
    np.testing.assert_allclose(centre, (120 + x, 100 + y), atol=10 * scale)
    assert face.width == pytest.approx(95 * scale, rel=0.15)


def test_the_answer_ignores_type_units_and_layout():
    image = portrait()
    expected = find_face(image)
    for other in (image * np.float32(1e-30), image * 1e200, image.astype(np.uint16) * 16):
        np.testing.assert_allclose(find_face(other), expected, atol=1)
    np.testing.assert_allclose(find_face(np.asfortranarray(image)), expected, atol=1)
    assert find_face(image, n_threads=1) == find_face(image, n_threads=3)


def test_the_larger_of_two_faces_is_chosen():
    face = find_face(np.hstack([portrait(zoom=0.6), portrait(zoom=1.2), portrait(zoom=0.5)]))
    assert 240 < face.x < 480


def test_the_cascade_agrees_with_its_definition(isa):
    random = np.random.default_rng(0)
    codes = random.integers(-(2**31), 2**31, 8).tolist()
    cascade = _core.vision.Cascade([(0.5, [((2, 1, 5, 3), codes, (1, 0))])])
    image = random.integers(0, 256, (30, 59), np.uint8)
    expected = set()
    for y, x in np.ndindex(7, 36):
        cells = image[y + 1 : y + 10, x + 2 : x + 17].reshape(3, 3, 3, 5).sum(axis=(1, 3)).ravel()
        code = np.packbits(cells[[0, 1, 2, 5, 8, 7, 6, 3]] >= cells[4])[0].item()
        if codes[code // 32] >> code % 32 & 1:
            expected.add((x, y, 24, 24))
    assert set(map(tuple, cascade.detect(image, 24, 24))) == expected


def test_no_face(tmp_path):
    noise = np.random.default_rng(0).random((6, 120, 160))
    for image in (noise[0], zoom(noise[0, :30, :40], 8), np.zeros((50, 50)), np.ones((3, 1))):
        assert find_face(image) is None
    with pytest.raises(NoFaceError, match="found no face"):
        read(tmp_path, noise, region="mouth")
    with pytest.raises(ValueError, match="shape"):
        find_face(noise)


def test_the_parts_lie_where_they_should(tmp_path):
    features = {"mouth": (120, 126), "eyes": (100, 82), "brows": (100, 72), "face": (120, 100)}
    for name, (x, y) in features.items():
        box = read(tmp_path, [portrait()] * 2, region=name).box
        assert box.x < x < box.x + box.width
        assert box.y < y < box.y + box.height


@pytest.mark.parametrize("region", ["face", "mouth"])
def test_a_moving_head_is_followed(isa, tmp_path, region):
    way = np.linspace(0, 1, 15)
    frames = [portrait(55 * s, -20 * s, 0.4 * s, 1 + 0.4 * s) * (1 - 0.4 * s) for s in way]
    video = read(tmp_path, frames, region=region, size=32)
    assert video.visible.all()
    assert video.frames.min() >= 0
    assert likeness(video.frames).min() > 0.97
    assert likeness(read(tmp_path, frames, region=video.box, size=32).frames).min() < 0.5


def test_a_face_that_comes_goes_and_returns_elsewhere(tmp_path):
    wall = np.full((200, 240), 90, np.uint8)
    frames = [wall] * 20 + [portrait(-50)] * 10 + [wall] * 10 + [portrait(60, 20)] * 10
    path = write_video(tmp_path / "a.mp4", frames, options={"g": "3"})
    video = read_video(path, region="face", size=32)
    assert video.visible.tolist() == [False] * 20 + [True] * 10 + [False] * 10 + [True] * 10
    assert likeness(video.frames[video.visible]).min() > 0.95


@pytest.mark.parametrize("name", ["lp_d0", "lp_d9", "lp_d13", "lp_d19", "pyfeat_single_face"])
def test_filmed_faces_are_never_lost(data, name):
    assert read_video(data / f"expressions/video/{name}.mp4", region="eyes", size=16).visible.all()


@pytest.mark.parametrize("degrees", [-30, 15, 30])
def test_a_tilted_face_is_found_and_cut_upright(tmp_path, degrees):
    upright = read(tmp_path, [portrait()] * 2, region="face", size=(40, 30))
    video = read(
        tmp_path, [image := portrait(tilt=np.radians(degrees))] * 2, region="face", size=(40, 30)
    )
    assert abs(np.degrees(video.placements - upright.placements)[0, 3]) == pytest.approx(
        abs(degrees), abs=5
    )
    assert likeness(np.stack([upright.frames[0], video.frames[0]]))[1] > 0.85
    for name, pixels in (("a.png", portrait()), ("b.png", image)):
        Image.fromarray(pixels).save(tmp_path / name)
    assert (
        likeness(load_images([tmp_path / "a.png", tmp_path / "b.png"], crop_faces=True))[1] > 0.85
    )


def test_a_face_that_fills_the_picture():
    face = find_face(portrait()[65:140, 82:158])
    assert min(face.width, face.height) > 70


def test_pixels_that_are_not_square(tmp_path):
    with av.open(tmp_path / "a.mp4", "w") as file:
        codec = (stream := file.add_stream("libx264", rate=25)).codec_context
        codec.height, codec.width, codec.sample_aspect_ratio = 200, 120, Fraction(2)
        for x in range(8):
            file.mux(
                stream.encode(av.VideoFrame.from_ndarray(portrait(3 * x)[:, ::2].copy(), "gray"))
            )
        file.mux(stream.encode())
    video = read_video(tmp_path / "a.mp4", region="face")
    np.testing.assert_allclose(np.diff(video.placements[:, 0]), 1.5, atol=0.3)
    assert video.frames.shape[1] / video.frames.shape[2] == pytest.approx(0.82 / 0.62, rel=0.05)


def test_the_caller_chooses_among_faces(tmp_path):
    pair = np.hstack([portrait(zoom=0.8), portrait(zoom=1.2)[:, ::-1]])
    assert [face.x < 240 for face in find_faces(pair)] == [True, False]
    for face, left in ((None, False), (0, True), (1, False), ((120, 100), True)):
        video = read(tmp_path, [pair] * 3, region="face", face=face)
        assert (video.box.x < 240, video.other_faces) == (left, int(face is None))
    with pytest.raises(VideoError, match="no face 2"):
        read(tmp_path, [pair] * 3, region="face", face=2)


def test_a_box_is_followed(tmp_path):
    texture = zoom(np.random.default_rng(0).random((20, 30)), 8)
    frames = [np.roll(texture, (t, 3 * t), (0, 1)) for t in range(20)]
    video = read(tmp_path, frames, region=(40, 50, 60, 30), follow=True)
    assert video.visible.all()
    np.testing.assert_allclose(video.frames, [texture[50:80, 40:100]] * 20, atol=0.03)


@pytest.mark.parametrize("as_file", [False, True])
def test_a_given_track_is_followed(tmp_path, as_file):
    shifts = np.outer(np.arange(6), [7, -3])
    marks = np.zeros((6, 68, 2)) + shifts[:, None]
    marks[:, [36, 39, 42, 45, 33]] += [[95, 82], [109, 82], [131, 82], [145, 82], [120, 109]]
    track = marks.copy()
    track[4] = np.nan
    if as_file:
        names = [f"{axis}_{n}" for axis in "xy" for n in range(68)]
        rows = [[t + 1, 0, int(t != 4), *marks[t].T.ravel()] for t in range(6)]
        lines = [
            ", ".join(map(str, row)) for row in [["frame", "face_id", "success", *names], *rows]
        ]
        (track := tmp_path / "openface.csv").write_text("\n".join(lines))
    video = read(tmp_path, [portrait(*shift) for shift in shifts], region="mouth", track=track)
    assert video.visible.tolist() == [True] * 4 + [False, True]
    assert likeness(video.frames[video.visible]).min() > 0.99
    assert video.box.y < 126 < video.box.y + video.box.height
    with pytest.raises(ValueError, match="one for each frame"):
        read(tmp_path, [portrait()] * 7, region="mouth", track=marks)


@pytest.mark.parametrize("name", ["interview", "close_up", "pexels_crying", "lp_d12"])
def test_the_track_stays_on_the_nose(data, name):
    video = read_video(path := data / f"footage/{name}.mp4", region="face", size=8)
    labels = np.genfromtxt(path.with_suffix(".csv"), delimiter=",", names=True)
    height, width = read_video(path, stop=0.01).frames.shape[1:]
    x, y, side, _ = video.placements.T
    assert video.visible.mean() > 0.95
    away = np.hypot(labels["nose_x"] * width - x, labels["nose_y"] * height - y) / side
    assert away[video.visible].max() < 0.25


@pytest.mark.parametrize("names", [("address", "lp_d10"), ("lp_d10", "lp_d20")])
def test_a_cut_to_another_person_is_not_followed(data, tmp_path, names):
    first, other = (
        read_video(data / f"footage/{name}.mp4", stop=1, size=(300, 300)).frames[:25]
        for name in names
    )
    seen = read(tmp_path, [*first, *other, *first], region="face", size=8).visible
    assert seen.reshape(3, -1).mean(axis=1) == pytest.approx([1, 0, 1], abs=0.2)
