"""What every kind of input provides."""

from collections.abc import Generator, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from pynmf._core import vision


class VideoError(ValueError):
    """A file is not a video, is damaged, or does not hold what was asked for."""


class Box(NamedTuple):
    """A rectangle in pixels from the top left of the upright picture."""

    x: int
    y: int
    width: int
    height: int


class Picture(NamedTuple):
    """An upright grey image, still in the decoder's memory: ``gain * pixels + offset``."""

    pixels: NDArray[Any]
    gain: float = 1.0
    offset: float = 0.0

    def copy_to(self, result: NDArray[Any], box: Box | None = None) -> None:
        """Crop to `box`, and scale to the shape of `result`."""
        pixels = self.pixels
        if box is not None:
            pixels = pixels[box.y : box.y + box.height, box.x : box.x + box.width]
        vision.resize(pixels, result, self.gain, self.offset)


class Source(Protocol):
    """A sequence of pictures whose times are known before they are decoded."""

    times: NDArray[np.float64]
    """Seconds from the first frame, increasing."""
    first: Picture
    """Every other picture has this one's shape and type."""

    def pictures(self, numbers: Sequence[int]) -> Generator[tuple[int, Picture]]:
        """Decode the frames with these increasing numbers, leaving out any that show nothing."""
