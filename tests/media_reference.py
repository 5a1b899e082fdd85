"""Clips for the tests of reading, and the plain way to read them."""

from fractions import Fraction

import av
import numpy as np
from scipy.ndimage import affine_transform
from skimage.data import astronaut


def write_video(path, frames, codec="libx264", times=None, options=None, muxer=None):
    """Encode grey frames, 25 a second unless `times` are given in seconds."""
    with av.open(f"file:{path}", "w", options=muxer or {}) as container:
        stream = container.add_stream(codec, rate=25, options=options or {})
        stream.codec_context.height, stream.codec_context.width = frames[0].shape
        stream.codec_context.pix_fmt = {"gif": "gray", "mjpeg": "yuvj420p"}.get(codec, "yuv420p")
        stream.codec_context.thread_count = 1
        if times is not None:
            stream.time_base = stream.codec_context.time_base = Fraction(1, 1000)
        for t, pixels in enumerate(frames):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels), format="gray")
            frame.pts = t if times is None else round(times[t] * 1000)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def decode(path):
    """Every frame as FFmpeg makes it grey, and its time."""
    with av.open(str(path)) as container:
        frames = list(container.decode(video=0))
    deep = frames[0].format.components[0].bits > 8
    images = [frame.to_ndarray(format="gray16le" if deep else "gray") for frame in frames]
    times = np.array([frame.time for frame in frames])
    return np.rot90(images, frames[0].rotation // 90, (1, 2)), times - times[0]


def counter(count, shape=(48, 64)):
    """Frames whose brightness, 3 for each frame, tells their number. A bar moves across them."""
    frames = np.empty((count, *shape), np.uint8)
    frames[:] = 3 * np.arange(count)[:, None, None]
    for t, frame in enumerate(frames):
        frame[-8:, t % shape[1] :][:, :4] = 255
    return frames


def numbers_of(frames):
    return np.round(frames[:, :16].mean(axis=(1, 2)) / 3).astype(int).tolist()


def portrait(x=0.0, y=0.0, tilt=0.0, zoom=1.0):
    """NASA's public-domain portrait of Eileen Collins, 200 x 240, with her face moved from the
    middle."""
    turn = np.array([[np.cos(tilt), -np.sin(tilt)], [np.sin(tilt), np.cos(tilt)]]) / zoom
    offset = (120, 225) - turn @ (100 + y, 120 + x)
    image = affine_transform(_GREY, turn, offset, (200, 240), order=1, mode="nearest")
    return image.round().astype(np.uint8)


_GREY = astronaut()[:300, :400].mean(axis=2)
