import numpy as np
import pytest
import tifffile
from media_reference import portrait, write_video
from scipy.ndimage import zoom

from pynmf import _core, read_video
from pynmf.media import NoFaceError, find_face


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
