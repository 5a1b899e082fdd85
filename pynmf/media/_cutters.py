"""Cutting a box, or a part of what is followed, from each picture."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

from pynmf._core import vision
from pynmf.media._face import Follower, Part
from pynmf.media._finder import Placement, within
from pynmf.media._source import Box, Picture, Source

Watch = Callable[[int, NDArray[Any], Placement | None], None]


@dataclass(frozen=True)
class Fixed:
    """Cuts the same box from each picture."""

    box: Box

    @property
    def shape(self) -> tuple[int, int]:
        return self.box.height, self.box.width

    def cut(self, number: int, picture: Picture, result: NDArray[Any]) -> bool:
        x, y, width, height = self.box
        pixels = picture.pixels[y : y + height, x : x + width]
        if pixels.ndim == 3:
            for k in range(3):
                vision.resize(pixels[..., k], result[..., k], picture.gain, picture.offset)
        elif (
            pixels.shape == result.shape
            and pixels.strides[1] == pixels.itemsize
            and picture[1:] == (1, 0)
        ):
            result[:] = pixels
        else:
            vision.resize(pixels, result, picture.gain, picture.offset)
        return True


class Moving:
    """Cuts a part of what is followed, upright and in square pixels. Where that is lost, it cuts
    the place where it last was."""

    def __init__(
        self, follower: Follower, part: Part, source: Source, watch: Watch | None = None
    ) -> None:
        self._watch = watch
        self.follower, self._part, first = follower, part, follower.placement
        self.box = within(first.box(part), source.first.pixels.shape)
        self.shape = max(1, round(part[3] * first.side)), max(1, round(part[2] * first.side))
        self.placements: list[tuple[float, ...]] = []

    def cut(self, number: int, picture: Picture, result: NDArray[Any]) -> bool:
        found = self.follower.follow(number, picture.pixels)
        vision.crop(picture.pixels, self.follower.placement, self._part, result, *picture[1:])
        if self._watch:
            self._watch(number, picture.pixels, self.follower.placement if found else None)
        self.placements.append(self.follower.placement[:4])
        return found
