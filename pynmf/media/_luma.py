"""The upright brightness, or the colours, of FFmpeg's frames."""

import re
from functools import partial
from typing import Any

import numpy as np

from pynmf._core import vision
from pynmf._runtime import require
from pynmf.media._source import Picture, upright

# Pixel formats whose first plane is the brightness, in native integers.
_LUMA_FIRST = re.compile(r"(yuv[aj]?4\d\dp|gray|nv\d\d)((9|1\d)le)?")
_FULL_RANGE = 2  # AVCOL_RANGE_JPEG
_SIDE_DATA_KINDS = 40  # FFmpeg 8 has 32.


class Luma:
    """Turns each frame of a stream into a picture of the size and depth of its `first`."""

    def __init__(self, first: Any, color: bool = False) -> None:
        # One converter for all frames: setting it up takes longer than using it.
        converter = require("av.video.reformatter", "video").VideoReformatter()
        self._convert = partial(converter.reformat, threads=1)
        self._layout = (first.width, first.height, first.format.name)
        self._bits = max(component.bits for component in first.format.components)
        self._luma_first = _LUMA_FIRST.fullmatch(first.format.name)
        self._color = color
        self._turn = _display_matrix(first)
        self.on_its_side = bool(self._turn and abs(self._turn[1]) > abs(self._turn[0]))

    def __call__(self, frame: Any) -> Picture:
        """The brightness, on the full range of 8 bits or, if the frame has more, of 16."""
        if (frame.width, frame.height, frame.format.name) != self._layout:  # As in video calls.
            frame = self._convert(frame, *self._layout)
        name, bits, gain, offset = self._layout[2], self._bits, 1.0, 0.0
        dtype, white = (np.uint16, 65535) if bits > 8 else (np.uint8, 255)
        if self._color:
            pixels = self._convert(frame, format="rgb48le" if bits > 8 else "rgb24").to_ndarray()
        elif name == "bgra":  # As GIFs are.
            pixels = vision.luma(frame.to_ndarray()[..., 2::-1])
        elif not self._luma_first:
            pixels = self._convert(frame, format="gray16le" if bits > 8 else "gray").to_ndarray()
        else:
            plane = frame.planes[0]
            pixels = np.frombuffer(plane, dtype).reshape(plane.height, -1)[:, : plane.width]
            if frame.color_range == _FULL_RANGE or name.startswith(("gray", "yuvj")):
                gain = white / (2**bits - 1)
            else:
                gain, offset = white / (219 << bits - 8), -white * 16 / 219
        return Picture(upright(pixels, *self._turn) if self._turn else pixels, gain, offset)


def _display_matrix(frame: Any) -> list[int] | None:
    """The side data that PyAV cannot read goes first: it frees a colour profile twice, and
    raises for the kinds that are newer than its own list, such as EXIF."""
    known = require("av.sidedata.sidedata", "video").Type
    unread = (
        known.ICC_PROFILE.value,
        *range(max(kind.value for kind in known) + 1, _SIDE_DATA_KINDS),
    )
    graph = require("av.filter", "video").Graph()
    source = graph.add(
        "buffer",
        video_size=f"{frame.width}x{frame.height}",
        pix_fmt=frame.format.name,
        time_base="1",
    )
    without = [graph.add("sidedata", mode="delete", type=str(kind)) for kind in unread]
    graph.link_nodes(source, *without, graph.add("buffersink")).configure()
    graph.vpush(frame)
    matrix = graph.vpull().side_data.get("DISPLAYMATRIX")
    return np.frombuffer(matrix, np.int32)[[0, 1, 3, 4]].tolist() if matrix else None
