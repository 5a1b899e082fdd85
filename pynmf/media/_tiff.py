"""TIFF stacks, through tifffile."""

import math
import mmap
from collections.abc import Generator, Sequence
from contextlib import ExitStack, closing
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from pynmf._runtime import require
from pynmf.media._pixels import (
    ORIENTATION,
    decoding,
    from_array,
    from_pillow,
    like,
    open_image,
    oriented,
)
from pynmf.media._read_ahead import THREADED_BYTES, read_ahead
from pynmf.media._source import Picture, VideoError
from pynmf.media._tiff_times import stack_times

Choice = int | Literal["all"] | None

_SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
# TIFF's photometric interpretations.
_ZERO_IS_WHITE, _ZERO_IS_BLACK, _RGB, _PALETTE, _CMYK, _YCBCR = 0, 1, 2, 3, 5, 6
_JPEG = 6, 7


def is_tiff(path: Path) -> bool:
    """By its first bytes, since microscopes give it many names."""
    with path.open("rb") as file:
        return file.read(4) in _SIGNATURES


class Stack:
    """One image of a TIFF file for each frame."""

    aspect = 1.0

    def __init__(
        self,
        path: Path,
        threads: int = 1,
        series: Choice = None,
        channel: Choice = None,
        color: bool = False,
    ) -> None:
        self._path, self._threads, self._color = path, threads, color
        with decoding(path), ExitStack() as stack:
            self._tiff = tiff = stack.enter_context(require("tifffile", "video").TiffFile(path))
            planes = sum(part.size // part.keyframe.size for part in tiff.series)
            if planes < (tiff.imagej_metadata or {}).get("images", 0) or _ends_early(tiff):
                raise VideoError(f"{path} is truncated: it ends early. Copy or export it again")
            self._mapped = mmap.mmap(tiff.filehandle.fileno(), 0, access=mmap.ACCESS_READ)
            # For each frame: its series, its page in that, and its sample if they are channels.
            self._frames = [
                (part, *place)
                for part in self._chosen_series(series)
                for place in self._places(part, channel)
            ]
            self.count = len(self._frames)
            (self.first,) = self._pages([0])
            self._file = stack.pop_all()

    @cached_property
    def times(self) -> NDArray[np.float64]:
        with decoding(self._path):
            return stack_times(self._path, self._tiff, self._frames[0][0], self.count)

    def pictures(self, numbers: Sequence[int]) -> Generator[tuple[int, Picture]]:
        with closing(self._pages(numbers)) as pages:
            for number, page in zip(numbers, pages, strict=True):
                yield number, like(self.first, page, f"page {number} of {self._path}")

    def close(self) -> None:
        self._file.close()

    def _chosen_series(self, choice: Choice) -> list[Any]:
        every = [part for part in self._tiff.series if not part.keyframe.is_reduced]
        every = every or self._tiff.series
        # A stack that was written a page at a time has a series for each.
        paged = not self._tiff.is_ome and all(part.size == part.keyframe.size for part in every)
        return every[
            self._choose("series", len(every), "all" if paged and choice is None else choice)
        ]

    def _choose(self, name: str, count: int, choice: Choice) -> slice:
        if choice == "all" or (choice is None and count == 1):
            return slice(None)
        if choice is None or choice >= count:
            raise VideoError(
                f"{self._path} holds {count} {name}{'s' * (name == 'channel' and count > 1)}: "
                f"choose one with --{name} N, from 0 to {count - 1}, or pass --{name} all if "
                f"they are frames of one clip ({name}= in Python)"
            )
        return slice(choice, choice + 1)

    def _places(self, part: Any, channel: Choice) -> list[tuple[int, int | None]]:
        key, axes = part.keyframe, part.axes[: part.ndim - part.keyframe.ndim]
        count = part.size // key.size
        if math.prod(part.shape[: len(axes)]) != count:  # The writer has reshaped its pages.
            axes = "Q"
        pages = np.arange(count).reshape(part.shape[: len(axes)] if len(axes) > 1 else count)
        others = [size for axis, size in zip(axes, pages.shape, strict=False) if axis != "C"]
        if sum(size > 1 for size in others) > 1:
            raise VideoError(
                f"{self._path} has axes {part.axes} of sizes {part.shape}; "
                "save one depth, or a projection, as a plain stack"
            )
        # Grey images can have their channels side by side in a page, where colours would be.
        samples = key.samplesperpixel - sum(kind != 0 for kind in key.extrasamples)
        if key.photometric == _ZERO_IS_BLACK and samples > 1:
            chosen = range(samples)[self._choose("channel", samples, channel)]
            return [(page, sample) for page in range(count) for sample in chosen]
        pages = np.moveaxis(pages, axes.index("C"), -1) if "C" in axes else pages[..., None]
        pages = pages[..., self._choose("channel", pages.shape[-1], channel)]
        return [(page, None) for page in pages.ravel().tolist()]

    def _pages(self, numbers: Sequence[int]) -> Generator[Picture]:
        frames = [self._frames[number] for number in numbers]
        key, known = frames[0][0].keyframe, require("tifffile", "video").TIFF.DECOMPRESSORS
        with decoding(self._path):
            if key.compression in known and key.compression not in _JPEG:
                large = len(frames) > 1 and sum(key.databytecounts) >= THREADED_BYTES
                threaded = large and frames[0][0].dataoffset is None
                self._tiff.filehandle.set_lock(threaded)
                yield from read_ahead(self._decode, frames, self._threads if threaded else 1)
            else:  # tifffile leaves LZW and JPEG to a further package; Pillow has both.
                with self._path.open("rb") as file, open_image(file) as image:
                    for part, page, sample in frames:
                        image.seek(part[page].index)
                        yield self._through_pillow(image, sample)

    def _decode(self, frame: tuple[Any, int, int | None]) -> Picture:
        part, number, sample = frame
        key = part.keyframe
        if part.dataoffset is not None:  # Pages lie back to back. Above 4 GB ImageJ lists only one.
            dtype = part.dtype.newbyteorder(self._tiff.byteorder)
            pixels = np.ndarray(
                key.shape, dtype, self._mapped, part.dataoffset + number * key.nbytes
            )
        else:
            with self._tiff.filehandle.lock:
                page = part[number]
            pixels, key = page.asarray(maxworkers=1), page.keyframe
        if key.axes[0] == "S":
            pixels = np.moveaxis(pixels, 0, -1)
        pixels = self._in_colour(pixels, key) if sample is None else pixels[..., sample]
        return oriented(from_array(pixels, self._color), key.tags.valueof(ORIENTATION))

    def _in_colour(self, pixels: NDArray[Any], key: Any) -> NDArray[Any]:
        """As grey, or as red, green and blue."""
        kind = key.photometric
        if kind in (_ZERO_IS_BLACK, _RGB) or (
            self._measured and kind in (_ZERO_IS_WHITE, _PALETTE)
        ):
            return pixels
        white = 2**key.bitspersample - 1 if pixels.dtype.kind in "ub" else 1
        if kind == _ZERO_IS_WHITE:
            return white - pixels.view(np.uint8 if pixels.dtype == bool else pixels.dtype)
        if kind == _PALETTE:  # Its colours should have 16 bits, and some writers give them 8.
            colours = key.colormap.T >> (8 if key.colormap.max() > 255 else 0)
            return colours.astype(np.uint8)[pixels.astype(np.intp)]
        if kind == _CMYK:
            light = (white - pixels[..., :3]) * (1 - pixels[..., 3:4] / white)
            return (light.round() if white > 1 else light).astype(pixels.dtype)
        if kind == _YCBCR:
            return pixels[..., 0]
        if pixels.ndim == 2:  # Such as a camera's raw values.
            return pixels
        raise VideoError(f"{self._path} has {kind!r} colours; save it as grey or RGB")

    def _through_pillow(self, image: Any, sample: int | None) -> Picture:
        if sample is not None:
            return from_array(np.asarray(image)[..., sample], self._color)
        if self._measured and image.mode == "P":
            return from_array(np.asarray(image), self._color)
        picture = from_pillow(image, self._color)
        inverted = image.mode == "L" and image.tag_v2.get(262) == _ZERO_IS_WHITE
        return Picture(255 - picture.pixels) if self._measured and inverted else picture

    @cached_property
    def _measured(self) -> bool:
        """Microscopes store measurements. Their colour tables only say how to show them."""
        return self._tiff.is_imagej or self._tiff.is_ome or self._tiff.is_lsm


def _ends_early(tiff: Any) -> bool:
    """Whether the last page that could be found points to another."""
    tiff.filehandle.seek(tiff.pages.next_page_offset)
    return any(tiff.filehandle.read(tiff.tiff.offsetsize))
