import struct
from fractions import Fraction

import av
import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from media_reference import counter, numbers_of, write_video
from PIL import Image, ImageCms

from pynmf import load_image_folder, read_video
from pynmf.media import VideoError
from pynmf.media._clock import frame_times

STACK = np.random.default_rng(0).integers(0, 256, (6, 20, 30), np.uint8)
SHARP = {"crf": "4", "b": "2M"}
PROFILE = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()


@pytest.mark.parametrize("name", ["a.png", "a.webp"])
@pytest.mark.parametrize("count", [1, 8])
def test_pictures_with_a_colour_profile(tmp_path, name, count):
    first, *rest = (Image.fromarray(frame).convert("RGB") for frame in counter(count))
    options = {"save_all": True, "append_images": rest, "duration": 50, "lossless": True}
    first.save(tmp_path / name, icc_profile=PROFILE, **options)
    video = read_video(tmp_path / name)
    assert numbers_of(video.frames) == list(range(count))
    np.testing.assert_allclose(video.times, np.arange(count) / 20)


def test_one_repeated_stamp_leaves_the_others(tmp_path):
    stamps = np.r_[np.arange(30) * 33, 990 + np.arange(30) * 100]
    stamps[10] = stamps[9]
    source = write_video(tmp_path / "a.webm", counter(60), "libvpx", options=SHARP)
    with av.open(source) as read, av.open(tmp_path / "b.webm", "w") as written:
        stream = written.add_stream_from_template(read.streams.video[0], opaque=True)
        for packet, stamp in zip(read.demux(), stamps.tolist(), strict=False):
            packet.stream, packet.time_base = stream, Fraction(1, 1000)
            packet.pts = packet.dts = stamp
            written.mux(packet)
    video = read_video(tmp_path / "b.webm")
    assert numbers_of(video.frames) == list(range(60))
    np.testing.assert_allclose(video.times, stamps / 1000, atol=0.0011)
    assert numbers_of(read_video(tmp_path / "b.webm", start=0.99).frames) == list(range(30, 60))


@given(st.lists(st.none() | st.integers(0, 40), min_size=1, max_size=30))
def test_any_stamps_give_increasing_times(stamps):
    times = frame_times(stamps, 0.01, 25)
    assert (len(times), times[0]) == (len(stamps), 0)
    assert (np.diff(times) > 0).all()


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.asf", {"g": "12", "bf": "2"}),
        ("a.mp4", {"x264-params": "intra-refresh=1:keyint=20:bframes=0:scenecut=0"}),
    ],
)
@pytest.mark.parametrize("first", [0, 41])
def test_frames_are_counted_as_they_are_decoded(tmp_path, name, options, first):
    video = read_video(write_video(tmp_path / name, counter(60), options=options), start=first / 25)
    assert numbers_of(video.frames) == video.numbers.tolist() == list(range(first, 60))


def test_a_packet_that_gives_no_frame_is_not_counted(tmp_path):
    """As with one field of an interlaced frame. VP8 can mark a frame as not to be shown."""
    source = write_video(tmp_path / "a.webm", counter(30), "libvpx", options=SHARP)
    with av.open(source) as read, av.open(tmp_path / "b.webm", "w") as written:
        stream = written.add_stream_from_template(read.streams.video[0], opaque=True)
        for number, packet in enumerate(packet for packet in read.demux() if packet.size):
            copy = av.Packet(bytes([bytes(packet)[0] & ~(16 * (number % 2))]) + bytes(packet)[1:])
            copy.pts = copy.dts = packet.pts
            copy.stream, copy.time_base, copy.is_keyframe = stream, packet.time_base, number == 0
            written.mux(copy)
    video = read_video(tmp_path / "b.webm")
    assert numbers_of(video.frames) == (2 * video.numbers).tolist() == list(range(0, 30, 2))
    np.testing.assert_allclose(video.times, np.arange(0, 30, 2) / 25)


@pytest.mark.parametrize(("name", "codec"), [("a.flv", "flv"), ("a.wmv", "wmv2")])
@pytest.mark.parametrize("share", [0.5, 0.9])
def test_cut_flash_and_windows_media_are_refused(tmp_path, name, codec, share):
    path = write_video(tmp_path / name, np.tile(STACK, (10, 4, 4)), codec)
    assert len(read_video(path).frames) == 60
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(VideoError, match="truncated"):
        read_video(path)


def test_an_avi_cut_in_a_later_chunk_is_refused(tmp_path):
    path = write_video(tmp_path / "a.avi", counter(10), "mjpeg")
    path.write_bytes(path.read_bytes() + b"RIFF" + struct.pack("<I", 5000) + b"AVIX" + bytes(90))
    with pytest.raises(VideoError, match="truncated"):
        read_video(path)


def test_a_gif_with_bytes_after_its_end(tmp_path):
    path = write_video(tmp_path / "a.gif", counter(10), "gif")
    path.write_bytes(path.read_bytes() + b"\0\0made with love")
    assert numbers_of(read_video(path).frames) == list(range(10))


def test_an_avi_stored_bottom_up(tmp_path):
    with av.open(tmp_path / "a.avi", "w") as file:
        codec = (stream := file.add_stream("rawvideo", rate=25)).codec_context
        codec.height, codec.width, codec.pix_fmt = 20, 28, "bgr24"
        for frame in STACK[:, ::-1, :28]:
            colours = np.repeat(frame[..., None], 3, 2)
            file.mux(stream.encode(av.VideoFrame.from_ndarray(colours, format="bgr24")))
    data = bytearray((tmp_path / "a.avi").read_bytes())
    struct.pack_into("<i", data, data.index(b"strf") + 16, 20)  # A positive height.
    (tmp_path / "a.avi").write_bytes(data)
    np.testing.assert_allclose(read_video(tmp_path / "a.avi").frames, STACK[..., :28], atol=1)


def test_a_photograph_past_pillows_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 100)
    exif = Image.Exif()
    exif[274] = 6  # To be turned a quarter clockwise.
    Image.fromarray(STACK[0]).convert("RGB").save(tmp_path / "1.jpg", exif=exif, quality=100)
    np.testing.assert_allclose(read_video(tmp_path).frames[0], np.rot90(STACK[0], -1), atol=3)


def test_the_series_of_a_tiff_file_are_not_joined(tmp_path):
    with tifffile.TiffWriter(path := tmp_path / "a.ome.tif", ome=True) as file:
        for part in (STACK, STACK // 2):
            file.write(part, metadata={"axes": "TYX"})
    with pytest.raises(VideoError, match="2 series"):
        read_video(path)
    np.testing.assert_array_equal(read_video(path, series=1).frames, STACK // 2)


def test_a_microscopes_colour_table_only_says_how_to_show_it(tmp_path):
    blue = np.outer([0, 0, 256], np.arange(256)).astype(np.uint16)
    tifffile.imwrite(
        tmp_path / "a.btf", STACK, imagej=True, colormap=blue, metadata={"axes": "TYX"}
    )
    np.testing.assert_array_equal(read_video(tmp_path / "a.btf").frames, STACK)


@pytest.mark.parametrize("mode", ["CMYK", "YCbCr", "P"])
def test_colours_of_tiff(tmp_path, mode):
    image = Image.fromarray(np.stack(STACK[:3], 2)).convert(mode)
    image.save(tmp_path / "a.tif")
    grey = image.convert("L")
    np.testing.assert_allclose(read_video(tmp_path / "a.tif").frames[0], grey, atol=1.5)


@pytest.mark.parametrize(
    ("kind", "metadata", "step"),
    [
        ("imagej", {"finterval": 2, "tunit": "hr"}, 7200),
        ("imagej", {"finterval": 2, "tunit": "Minutes"}, 120),
        ("ome", {"TimeIncrement": 50, "TimeIncrementUnit": "ms"}, 0.05),
        ("ome", {"Plane": {"DeltaT": [1, 4, 7, 10, 13, 16]}}, 3),
    ],
)
def test_times_of_tiff(tmp_path, kind, metadata, step):
    tifffile.imwrite(tmp_path / "a.tif", STACK, metadata=metadata | {"axes": "TYX"}, **{kind: True})
    np.testing.assert_allclose(read_video(tmp_path / "a.tif").times, step * np.arange(6))


def test_large_integers_keep_their_differences(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", STACK.astype(np.int64) + 2**31)
    np.testing.assert_array_equal(read_video(tmp_path / "a.tif").frames - 2**31, STACK)


@pytest.mark.parametrize("suffix", ["pgm", "png"])
def test_sixteen_bits_are_scaled_alike(tmp_path, suffix):
    (tmp_path / "a").mkdir()
    Image.fromarray(STACK[0].astype(np.uint16) * 257).save(tmp_path / f"a/1.{suffix}")
    np.testing.assert_allclose(load_image_folder(tmp_path)[0][0], STACK[0] / 255, atol=1e-6)


@pytest.mark.parametrize(
    "names", [[f"t_{round(0.04 * i, 2)}" for i in range(12)], [f"1.{i}" for i in range(1, 13)]]
)
def test_decimals_and_counters_in_names(tmp_path, names):
    for name, frame in zip(names, counter(12), strict=True):
        Image.fromarray(frame).save(tmp_path / f"{name}.png")
    assert numbers_of(read_video(tmp_path).frames) == list(range(12))


@pytest.mark.parametrize("people", [False, True])
def test_no_image_is_passed_over_in_silence(tmp_path, people):
    (folder := tmp_path / "a").mkdir()
    kinds = {"1.jpg": "JPEG", "2.jfif": "JPEG", "3.pnm": "PPM", "4.happy": "GIF", "5.avif": "AVIF"}
    for (name, kind), frame in zip(kinds.items(), counter(5), strict=True):
        Image.fromarray(frame).save(folder / name, kind)
    (folder / "6.heic").write_bytes(b"\0\0\0\x18ftypheic" + bytes(40))
    with pytest.warns(UserWarning, match=r"6\.heic") as caught:
        frames = load_image_folder(tmp_path)[0] if people else read_video(folder).frames
    assert (numbers_of(frames), len(caught)) == (list(range(5)), 1)
