"""From the images of Pillow and tifffile to upright pictures, grey or in colour."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from pynmf._core import vision
from pynmf._runtime import require
from pynmf.media._source import Picture, VideoError, core_pixels, upright

ORIENTATION = 274  # The number of the tag, in EXIF and in TIFF.
# The display matrix of each EXIF orientation but the first.
_TURNS = {
    2: (-1, 0, 0, 1),
    3: (-1, 0, 0, -1),
    4: (1, 0, 0, -1),
    5: (0, 1, 1, 0),
    6: (0, 1, -1, 0),
    7: (0, -1, -1, 0),
    8: (0, -1, 1, 0),
}
_NEVER = {"EPS", "WMF", "BUFR", "GRIB", "HDF5", "MPEG"}  # Pillow names these but cannot read them.


def open_image(file: BinaryIO) -> Any:
    """Pillow's image, not yet decoded."""
    return require("PIL.Image", "video").open(file, formats=_formats())


@cache
def _formats() -> list[str]:
    names = require("PIL.Image", "video").registered_extensions().values()
    return sorted(set(names) & (set(require("PIL.Image", "video").OPEN) - _NEVER))


def from_pillow(image: Any, color: bool = False) -> Picture:
    if image.mode == "I" and image.format == "PPM":  # Pillow widens its 16 bits to 32.
        return from_array(np.asarray(image).astype(np.uint16), color)
    if image.mode.startswith(("I", "F")):
        return from_array(np.asarray(image), color)
    image.info.pop("transparency", None)
    if color:
        return Picture(np.asarray(image.convert("RGB")))
    grey = image if image.mode == "L" else image.convert("L")
    return Picture(np.frombuffer(grey.tobytes(), np.uint8).reshape(grey.size[::-1]))


def from_array(pixels: NDArray[Any], color: bool = False) -> Picture:
    pixels = core_pixels(pixels)
    if color:
        channels = np.atleast_3d(pixels)
        kept = channels[..., : 3 if channels.shape[2] >= 3 else 1]
        return Picture(np.broadcast_to(kept, (*pixels.shape[:2], 3)))
    if pixels.ndim == 2:
        return Picture(pixels)
    return Picture(vision.luma(pixels) if pixels.shape[2] >= 3 else pixels[..., 0])


def oriented(picture: Picture, orientation: int | None) -> Picture:
    """The picture as it is shown under this EXIF orientation."""
    turn = _TURNS.get(orientation or 1)
    return Picture(upright(picture.pixels, *turn)) if turn else picture


def like(first: Picture, picture: Picture, name: str | Path) -> Picture:
    if (picture.pixels.shape, picture.pixels.dtype) != (first.pixels.shape, first.pixels.dtype):
        ours, theirs = (
            f"{p.pixels.shape[1]} x {p.pixels.shape[0]} {p.pixels.dtype}" for p in (picture, first)
        )
        raise VideoError(f"{name} is {ours}, but the first frame is {theirs}; all must agree")
    if picture.pixels.dtype.kind == "f" and not np.isfinite(picture.pixels).all():
        raise VideoError(f"{name} holds NaN or infinity")
    return picture


@contextmanager
def decoding(file: Path) -> Iterator[None]:
    """Image decoders raise errors of many kinds, and seldom name the file."""
    try:
        yield
    except VideoError, ImportError, MemoryError, FileNotFoundError, PermissionError:
        raise
    except Exception as error:
        raise VideoError(f"{file} is not an image, or is truncated ({error})") from error
