"""TIFF stacks and folders of images."""

import math
import os
import re
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from pynmf import _core
from pynmf._core import vision
from pynmf._runtime import require
from pynmf.media._source import Picture, VideoError, core_pixels

DEFAULT_FPS = 25.0
TIFF_SUFFIXES = {".tif", ".tiff"}
IMAGE_SUFFIXES = {".bmp", ".jpeg", ".jpg", ".pgm", ".png", ".ppm", ".webp", *TIFF_SUFFIXES}
_SECONDS = {"ms": 1e-3, "msec": 1e-3, "min": 60.0, "hour": 3600.0}  # ImageJ's units of time.
_THREADED_BYTES = 8192  # Smaller files spend their time in Python, which threads only slow down.
_MOST_THREADS = 16  # Each holds up to two decoded images.

Result = TypeVar("Result")


class Folder:
    """One image for each frame, in natural order: 2.png comes before 10.png."""

    def __init__(self, path: Path, threads: int) -> None:
        self._files, self._threads = files_in(path, IMAGE_SUFFIXES), threads
        if not self._files:
            raise VideoError(f"{path} holds no images ({', '.join(sorted(IMAGE_SUFFIXES))})")
        self.times = np.arange(len(self._files)) / DEFAULT_FPS
        self.first = read_picture(self._files[0])

    def pictures(self, numbers: Sequence[int]) -> Generator[tuple[int, Picture]]:
        def read(file: Path) -> Picture:
            return _like(self.first, read_picture(file), file)

        files = [self._files[number] for number in numbers]
        with closing(read_each(read, files, self._threads)) as pictures:
            yield from zip(numbers, pictures, strict=True)

    def close(self) -> None:
        """No file stays open."""


class Stack:
    """One page of a TIFF file for each frame."""

    def __init__(self, path: Path) -> None:
        self._path = path
        with _decoding(path), require("tifffile", "video").TiffFile(path) as tiff:
            series, notes = tiff.series[0], tiff.imagej_metadata or {}
            self._shape = series.keyframe.shape
            if len(series.shape) > len(self._shape) + 1:
                raise VideoError(
                    f"{path} has axes {series.axes} of sizes {series.shape}; "
                    "save one channel and one depth as a plain stack"
                )
            # Above 4 GB, ImageJ lists the first page only.
            self._packed = series.is_truncated
            count = series.shape[0] if self._packed else len(tiff.pages)
            if count < notes.get("images", 0) or _ends_early(tiff):
                raise VideoError(f"{path} is truncated: it ends early. Copy or export it again")
        interval = notes.get("finterval", 0) * _SECONDS.get(notes.get("tunit", ""), 1.0)
        self.times = np.arange(count) * (interval or 1 / (notes.get("fps") or DEFAULT_FPS))
        (self.first,) = self._pages([0])

    def pictures(self, numbers: Sequence[int]) -> Generator[tuple[int, Picture]]:
        for number, page in zip(numbers, self._pages(numbers), strict=True):
            yield number, _like(self.first, page, f"page {number} of {self._path}")

    def close(self) -> None:
        """No file stays open."""

    def _pages(self, numbers: Sequence[int]) -> Iterator[Picture]:
        tifffile = require("tifffile", "video")
        with _decoding(self._path), tifffile.TiffFile(self._path) as tiff:
            if self._packed:
                pages = tifffile.memmap(self._path, mode="r")
                yield from (_from_array(pages[number]) for number in numbers)
            elif tiff.pages.first.compression in tifffile.TIFF.DECOMPRESSORS:
                yield from (_from_page(tiff.pages[number]) for number in numbers)
            else:  # tifffile leaves LZW and JPEG to a further package; Pillow has both.
                with _pillow().open(self._path) as image:
                    for number in numbers:
                        image.seek(number)
                        yield _from_pillow(image)


def _ends_early(tiff: Any) -> bool:
    """Whether the last page that could be found points to another."""
    tiff.filehandle.seek(tiff.pages.next_page_offset)
    return any(tiff.filehandle.read(tiff.tiff.offsetsize))


def entries(folder: str | Path) -> list[os.DirEntry[str]]:
    """What a folder holds, but for hidden files, in natural order."""

    def natural_order(entry: os.DirEntry[str]) -> tuple[list[str | int], str]:
        parts = re.split(r"(\d+)", os.path.splitext(entry.name)[0].casefold())
        return [int(part) if i % 2 else part for i, part in enumerate(parts)], entry.name

    return sorted((e for e in os.scandir(folder) if not e.name.startswith(".")), key=natural_order)


def files_in(folder: Path, suffixes: set[str]) -> list[Path]:
    """The files of these kinds that are not hidden, in natural order."""
    files = (folder / entry.name for entry in entries(folder) if entry.is_file())
    return [file for file in files if file.suffix.lower() in suffixes]


def read_each(
    read: Callable[[Path], Result], files: Sequence[Path], threads: int
) -> Generator[Result]:
    """``read(file)`` for each file in turn. Threads read a few files ahead."""
    workers = min(threads or _core.default_threads(), len(files), _MOST_THREADS)
    if workers < 2 or files[0].stat().st_size < _THREADED_BYTES:
        yield from map(read, files)
        return
    from concurrent.futures import Future, ThreadPoolExecutor

    pool = ThreadPoolExecutor(workers)
    pending: deque[Future[Result]] = deque()
    try:
        for file in files:
            pending.append(pool.submit(read, file))
            if len(pending) == 2 * workers:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def read_picture(file: Path, enough: int | None = None) -> Picture:
    """A JPEG file may come smaller, but keeps `enough` pixels on each side."""
    if file.suffix.lower() in TIFF_SUFFIXES:
        stack = Stack(file)
        if len(stack.times) > 1:
            raise VideoError(f"{file} holds {len(stack.times)} frames; name it, not its folder")
        return stack.first
    with _decoding(file), open(file, "rb") as stream, _pillow().open(stream) as image:
        if image.format == "PNG" and image.tile[0][3] in ("RGB;16B", "RGBA;16B", "LA;16B"):
            av = require("av", "video")  # Pillow would drop the lower 8 bits.
            (frame,) = av.CodecContext.create("png", "r").decode(av.Packet(file.read_bytes()))
            return _from_array(frame.to_ndarray(format="rgb48le"))
        # JPEG need not decode its colour, nor all its detail. An uneven division would shift it.
        least = min(image.size) // math.gcd(*image.size, 8)
        image.draft("L", enough and (max(enough, least),) * 2)
        image.load()
        if image.info:  # Where an orientation would be.
            require("PIL.ImageOps", "video").exif_transpose(image, in_place=True)
        return _from_pillow(image)


@cache
def _pillow() -> Any:
    return require("PIL.Image", "video")


def _from_pillow(image: Any) -> Picture:
    if image.mode.startswith(("I", "F")):
        return _from_array(np.asarray(image))
    grey = image if image.mode == "L" else image.convert("L")
    return Picture(np.frombuffer(grey.tobytes(), np.uint8).reshape(grey.size[::-1]))


def _from_page(page: Any) -> Picture:
    pixels = page.asarray()
    if page.axes[0] == "S":
        pixels = np.moveaxis(pixels, 0, -1)
    if page.photometric == 3:  # A palette of 16-bit colours.
        pixels = (page.colormap.T >> 8).astype(np.uint8)[pixels]
    if page.photometric == 0 and pixels.dtype.kind == "u":  # Zero is white.
        pixels = 2**page.bitspersample - 1 - pixels
    return _from_array(pixels)


def _from_array(pixels: NDArray[Any]) -> Picture:
    pixels = core_pixels(pixels)
    if pixels.ndim == 2:
        return Picture(pixels)
    return Picture(vision.luma(pixels) if pixels.shape[2] >= 3 else pixels[..., 0])


def _like(first: Picture, picture: Picture, name: str | Path) -> Picture:
    if (picture.pixels.shape, picture.pixels.dtype) != (first.pixels.shape, first.pixels.dtype):
        ours, theirs = (
            f"{p.pixels.shape[1]} x {p.pixels.shape[0]} {p.pixels.dtype}" for p in (picture, first)
        )
        raise VideoError(f"{name} is {ours}, but the first frame is {theirs}; all must agree")
    if picture.pixels.dtype.kind == "f" and not np.isfinite(picture.pixels).all():
        raise VideoError(f"{name} holds NaN or infinity")
    return picture


@contextmanager
def _decoding(file: Path) -> Iterator[None]:
    """Image decoders raise errors of many kinds, and seldom name the file."""
    try:
        yield
    except (VideoError, ImportError, MemoryError):
        raise
    except Exception as error:
        raise VideoError(f"{file} is not an image, or is truncated ({error})") from error
