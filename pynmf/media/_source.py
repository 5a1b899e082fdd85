"""What every kind of input provides."""

from collections.abc import Generator, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray


class VideoError(ValueError):
    """A file is not a video, is damaged, or does not hold what was asked for."""


class UnknownFormatError(VideoError):
    """No pictures were found in a file."""


class Box(NamedTuple):
    """A rectangle in pixels from the top left of the upright picture."""

    x: int
    y: int
    width: int
    height: int


class Picture(NamedTuple):
    """An upright grey image, still in the decoder's memory: ``gain * pixels + offset``.

    From a source that was opened in colour, it has red, green and blue along a third axis.
    """

    pixels: NDArray[Any]
    gain: float = 1.0
    offset: float = 0.0


def core_pixels(pixels: NDArray[Any]) -> NDArray[Any]:
    """`pixels` in a type that the core reads: as they are, or as floats that can hold them."""
    dtype = pixels.dtype.newbyteorder("=")
    if dtype not in (np.uint8, np.uint16, np.float32, np.float64):
        dtype = np.dtype(np.float64 if dtype.itemsize > 2 else np.float32)
    return np.require(pixels, dtype, "A")


def upright(pixels: NDArray[Any], a: int, b: int, c: int, d: int) -> NDArray[Any]:
    """Apply a display matrix, which sends (x, y) to (a x + c y, b x + d y), by quarter turns."""
    if abs(b) > abs(a):
        pixels, a, d = pixels.swapaxes(0, 1), c, b
    return pixels[:: -1 if d < 0 else 1, :: -1 if a < 0 else 1]


class Source(Protocol):
    """A sequence of pictures whose times are known before they are decoded."""

    first: Picture
    """Every other picture has this one's shape and type."""

    aspect: float = 1.0
    """A pixel's width over its height."""

    @property
    def count(self) -> int:
        """The number of frames."""

    @property
    def times(self) -> NDArray[np.float64]:
        """Seconds from the first frame, increasing."""

    def pictures(self, numbers: Sequence[int]) -> Generator[tuple[int, Picture]]:
        """Decode the frames with these increasing numbers."""

    def close(self) -> None:
        """Release any open file."""
