import av
import numpy as np
import pytest
import tifffile
from media_reference import counter, numbers_of
from PIL import Image

from pynmf import read_video
from pynmf.media import VideoError

DEEP = np.random.default_rng(0).integers(0, 65536, (6, 20, 30), np.uint16)


@pytest.mark.parametrize("suffix", ["png", "JPG", "bmp", "tif", "webp", "pgm"])
def test_a_folder_is_read_in_natural_order(tmp_path, suffix):
    for t, frame in enumerate(counter(12)):
        Image.fromarray(frame).save(tmp_path / f"{'Ff'[t % 2]}rame{t}.{suffix}", quality=100)
    for litter in ("._frame3.png", "Thumbs.db", "notes.txt"):
        (tmp_path / litter).write_text("litter")
    video = read_video(tmp_path, fps=10, start=0.2)
    assert numbers_of(video.frames) == list(range(2, 12))
    np.testing.assert_allclose(video.times, np.arange(2, 12) / 10)


def test_photographs_are_turned_upright(tmp_path):
    exif = Image.Exif()
    exif[274] = 6  # To be turned a quarter clockwise.
    frame = counter(20)[19]
    Image.fromarray(frame).convert("RGB").save(tmp_path / "1.jpg", exif=exif, quality=100)
    np.testing.assert_allclose(read_video(tmp_path).frames[0], np.rot90(frame, -1), atol=3)


def test_png_keeps_sixteen_bits_in_grey_and_colour(tmp_path):
    Image.fromarray(DEEP[0]).save(tmp_path / "0.png")
    encoder = av.CodecContext.create("png", "w")
    encoder.width, encoder.height, encoder.pix_fmt = 30, 20, "rgb48be"
    colour = av.VideoFrame.from_ndarray(np.dstack([DEEP[1]] * 3), format="rgb48le")
    (tmp_path / "1.png").write_bytes(bytes(encoder.encode(colour)[0]))
    np.testing.assert_array_equal(read_video(tmp_path).frames, DEEP[:2])


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"byteorder": ">"},
        {"bigtiff": True},
        {"compression": "zlib"},
        {"imagej": True, "metadata": {"axes": "TYX"}},
        {"imagej": True, "metadata": {"axes": "ZYX"}, "truncate": True},
        {"ome": True, "metadata": {"axes": "TYX"}},
    ],
)
def test_stacks_keep_every_bit(tmp_path, options):
    tifffile.imwrite(tmp_path / "a.TIFF", DEEP, **options)
    frames = read_video(tmp_path / "a.TIFF").frames
    assert frames.dtype == np.uint16
    np.testing.assert_array_equal(frames, DEEP)


def test_lzw_stack(tmp_path):
    first, *rest = map(Image.fromarray, DEEP)
    first.save(tmp_path / "a.tif", save_all=True, append_images=rest, compression="tiff_lzw")
    np.testing.assert_array_equal(read_video(tmp_path / "a.tif").frames, DEEP)


@pytest.mark.parametrize("dtype", [np.int32, np.float32, np.float64])
def test_stacks_of_other_numbers(tmp_path, dtype):
    tifffile.imwrite(tmp_path / "a.tif", DEEP.astype(dtype) - 100)
    np.testing.assert_array_equal(read_video(tmp_path / "a.tif").frames, DEEP - 100.0)


def test_colour_and_inverted_stacks(tmp_path):
    path, rgb = tmp_path / "a.tif", np.stack([DEEP, DEEP // 2, DEEP // 4], axis=1)
    luma = np.einsum("tcyx,c->tyx", rgb, [0.299, 0.587, 0.114])
    tifffile.imwrite(path, rgb, photometric="rgb", planarconfig="separate")
    np.testing.assert_allclose(read_video(path).frames, luma, atol=0.51)
    tifffile.imwrite(path, np.moveaxis(rgb, 1, -1), photometric="rgb")
    np.testing.assert_allclose(read_video(path).frames, luma, atol=0.51)
    tifffile.imwrite(path, ~DEEP, photometric="miniswhite")
    np.testing.assert_array_equal(read_video(path).frames, DEEP)


def test_imagej_gives_the_times(tmp_path):
    metadata = {"axes": "TYX", "finterval": 20, "tunit": "ms"}
    tifffile.imwrite(tmp_path / "a.tif", DEEP, imagej=True, metadata=metadata)
    np.testing.assert_allclose(read_video(tmp_path / "a.tif").times, np.arange(6) * 0.02)


def test_channels_are_not_taken_for_frames(tmp_path):
    channels = DEEP.reshape(3, 2, 20, 30)
    tifffile.imwrite(tmp_path / "a.tif", channels, imagej=True, metadata={"axes": "TCYX"})
    with pytest.raises(VideoError, match=r"2 channels.*--channel"):
        read_video(tmp_path / "a.tif")
    np.testing.assert_array_equal(read_video(tmp_path / "a.tif", channel=1).frames, channels[:, 1])


@pytest.mark.parametrize("share", [0.3, 0.6, 0.9])
@pytest.mark.parametrize("options", [{}, {"imagej": True}, {"compression": "zlib"}])
def test_a_truncated_stack_is_refused(tmp_path, options, share):
    tifffile.imwrite(path := tmp_path / "a.tif", DEEP, **options)
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * share)])
    with pytest.raises(VideoError, match="truncated"):
        read_video(path)


def test_a_bad_folder_names_the_cause(tmp_path):
    with pytest.raises(VideoError, match="holds no images"):
        read_video(tmp_path)
    Image.new("L", (8, 6)).save(tmp_path / "1.png")
    Image.new("L", (6, 8)).save(tmp_path / "2.png")
    with pytest.raises(VideoError, match=r"2\.png is 6 x 8 uint8, but the first frame is 8 x 6"):
        read_video(tmp_path)
    (tmp_path / "2.png").write_text("not an image")
    with pytest.raises(VideoError, match=r"2\.png is not an image"):
        read_video(tmp_path)


def test_a_folder_of_stacks_is_not_one_clip(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", DEEP)
    with pytest.raises(VideoError, match="holds 6 frames"):
        read_video(tmp_path)


def test_a_missing_value_is_reported(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", np.where(np.arange(6)[:, None, None] == 4, np.nan, DEEP))
    with pytest.raises(VideoError, match=r"page 4 of .*a\.tif holds NaN"):
        read_video(tmp_path / "a.tif")


@pytest.mark.parametrize("region", ["full", (1, 0, 300, 299)])
def test_a_stack_of_many_blocks_is_read_and_checked_to_its_end(tmp_path, region):
    stack = np.arange(50 * 299 * 301, dtype=np.float32).reshape(50, 299, 301)
    tifffile.imwrite(path := tmp_path / "a.tif", stack)
    frames = read_video(path, region=region, start=0.04).frames
    assert np.array_equal(frames, stack[1:, :, region != "full" :])
    stack[-1, -1, -1] = -np.inf
    tifffile.imwrite(path, stack)
    with pytest.raises(VideoError, match=r"page 49 of .* infinity"):
        read_video(path, region=region)


def test_threads_keep_the_order_and_name_a_bad_file(tmp_path):
    frames = counter(15, (96, 128))
    for t, frame in enumerate(frames):
        Image.fromarray(frame).save(tmp_path / f"{t}.bmp")
    np.testing.assert_array_equal(read_video(tmp_path, n_threads=3).frames, frames)
    (tmp_path / "9.bmp").write_text("not an image")
    with pytest.raises(VideoError, match=r"9\.bmp is not an image"):
        read_video(tmp_path, n_threads=3)


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("compression", [None, "zlib"])
@pytest.mark.parametrize("one_by_one", [False, True])
def test_a_part_of_a_large_stack(tmp_path, one_by_one, compression, threads):
    stack = np.random.default_rng(0).random((40, 70, 64))
    for pages in stack if one_by_one else [stack]:
        tifffile.imwrite(tmp_path / "a.tif", pages, compression=compression, append=True)
    video = read_video(tmp_path / "a.tif", region=(1, 2, 60, 65), start=0.2, n_threads=threads)
    np.testing.assert_array_equal(video.frames, stack[5:, 2:67, 1:61])
    assert video.numbers.tolist() == list(range(5, 40))
    np.testing.assert_array_equal(read_video(tmp_path / "a.tif", start=0.2).frames, stack[5:])
    halved = read_video(tmp_path / "a.tif", size=(35, 32), n_threads=threads).frames
    np.testing.assert_allclose(halved, stack.reshape(40, 35, 2, 32, 2).mean((2, 4)), atol=1e-6)
