"""A copy of a video with the followed box and the phases drawn on it."""

from argparse import Namespace
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from pynmf._core import vision
from pynmf._runtime import require, thread_count
from pynmf.media import Video
from pynmf.media._finder import Placement
from pynmf.media._open import Pictures, with_clip
from pynmf.media._source import Source
from pynmf.media._write import write_video
from pynmf.phases._segment import NAMES
from pynmf.plots.phases import COLOURS

_HEIGHT, _LINE = 540, 24  # Pixels.
_INKS = [tuple(bytes.fromhex(COLOURS.get(name, "#ff4040")[1:])) for name in NAMES]


def write_overlay(
    file: Path, path: Path, arguments: Namespace, video: Video, tiers: Mapping[str, np.ndarray]
) -> None:
    """The clip is read again, a frame at a time. The box has the colour of the first tier."""
    cv2 = require("cv2", "video")

    def drawn(source: Source, pictures: Pictures) -> Iterator[np.ndarray]:
        height, width = source.first.pixels.shape
        across = 2 * round(np.clip(width * source.aspect / height, 0.3, 4) * _HEIGHT / 2)
        small = np.empty((_HEIGHT, across), source.first.pixels.dtype)
        white = 255 if small.dtype == np.uint8 else float(video.frames.max()) or 1
        for index, (_, picture) in enumerate(pictures):
            vision.resize(picture.pixels, small, *picture[1:])
            grey = small if white == 255 else (small * (255 / white)).clip(0, 255).astype(np.uint8)
            image = cv2.cvtColor(grey, cv2.COLOR_GRAY2RGB)
            image[: _LINE * len(tiers) + 8, :230] //= 3
            for row, (name, labels) in enumerate(tiers.items(), 1):
                text, ink = f"{name}: {NAMES[labels[index]]}", _INKS[labels[index]]
                cv2.putText(image, text, (6, _LINE * row - 3), 0, 0.55, ink, 1, cv2.LINE_AA)
                if row == 1:
                    corners = _corners(video, index, source.aspect) * (
                        across / width,
                        _HEIGHT / height,
                    )
                    cv2.polylines(
                        image, [corners.round().astype(np.int32)], True, ink, 2, cv2.LINE_AA
                    )
            yield image

    def write(source: Source, numbers: range, times: np.ndarray, pictures: Pictures) -> None:
        write_video(file, drawn(source, pictures), times)

    options: Any = (getattr(arguments, n) for n in ("start", "stop", "fps", "series", "channel"))
    with_clip(path, write, thread_count(arguments.threads), *options)


def _corners(video: Video, index: int, aspect: float) -> np.ndarray:
    across, down = np.array([0, 1, 1, 0]), np.array([0, 0, 1, 1])
    if video.placements is None:
        x, y, width, height = video.box
        return np.c_[x + width * across, y + height * down]
    return np.transpose(
        Placement(*video.placements[index])._replace(aspect=aspect).at(across, down)
    )
