"""TIFF stacks and folders of images."""

import math
import mmap
import os
import re
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from pynmf import _core
from pynmf._core import vision
from pynmf._runtime import require
from pynmf.media._source import Box, Picture, VideoError, core_pixels

DEFAULT_FPS = 25.0
TIFF_SUFFIXES = {".tif", ".tiff"}
IMAGE_SUFFIXES = {".bmp", ".jpeg", ".jpg", ".pgm", ".png", ".ppm", ".webp", *TIFF_SUFFIXES}
_SECONDS = {"ms": 1e-3, "msec": 1e-3, "min": 60.0, "hour": 3600.0}  # ImageJ's units of time.
_ZERO_IS_WHITE, _ZERO_IS_BLACK, _PALETTE = 0, 1, 3  # TIFF's photometric interpretations.
_THREADED_BYTES = 8192  # Smaller files spend their time in Python, which threads only slow down.
_COPIED_BYTES = 1 << 19  # At a time, so that they are checked while in cache.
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

    def __init__(self, path: Path, threads: int = 1) -> None:
        self._path, self._threads = path, threads
        with _decoding(path), ExitStack() as stack:
            self._tiff = tiff = stack.enter_context(require("tifffile", "video").TiffFile(path))
            series, notes = tiff.series[0], tiff.imagej_metadata or {}
            key = series.keyframe
            if len(series.shape) > len(key.shape) + 1:
                raise VideoError(
                    f"{path} has axes {series.axes} of sizes {series.shape}; "
                    "save one channel and one depth as a plain stack"
                )
            # Above 4 GB, ImageJ lists the first page only.
            count = series.shape[0] if series.is_truncated else len(tiff.pages)
            if count < notes.get("images", 0) or _ends_early(tiff):
                raise VideoError(f"{path} is truncated: it ends early. Copy or export it again")
            interval = notes.get("finterval", 0) * _SECONDS.get(notes.get("tunit", ""), 1.0)
            self.times = np.arange(count) * (interval or 1 / (notes.get("fps") or DEFAULT_FPS))

            whole = series.shape == (count, *key.shape)
            self._listed = series if whole else tiff.pages  # A series parses less of each page.
            plain = len(key.shape) == 2 and key.photometric == _ZERO_IS_BLACK
            self._pixels: NDArray[Any] | None = None  # All pages, if they lie back to back.
            if whole and series.dataoffset is not None and (plain or series.is_truncated):
                dtype = series.dtype.newbyteorder(tiff.byteorder)
                mapped = mmap.mmap(tiff.filehandle.fileno(), 0, access=mmap.ACCESS_READ)
                pixels = np.frombuffer(mapped, dtype, series.size, series.dataoffset)
                self._pixels = pixels.reshape(series.shape)
            self._plain, self._offset = plain, series.dataoffset
            (self.first,) = self._pages([0])
            self._file = stack.pop_all()

    def pictures(self, numbers: Sequence[int]) -> Generator[tuple[int, Picture]]:
        with closing(self._pages(numbers)) as pages:
            for number, page in zip(numbers, pages, strict=True):
                yield number, _like(self.first, page, f"page {number} of {self._path}")

    def copy(self, numbers: range, box: Box, frames: NDArray[Any]) -> bool:
        """Fill `frames` many at a time, if they need no decoding or scaling, and are finite."""
        x, y, width, height = box
        if self._pixels is None or not self._plain or frames.shape[1:] != (height, width):
            return False
        stored = self._pixels[numbers.start : numbers.stop, y : y + height, x : x + width]
        as_stored = (frames.dtype, frames.shape[1:]) == (stored.dtype, self._pixels.shape[1:])
        file, step = self._tiff.filehandle, max(1, _COPIED_BYTES // frames[0].nbytes)
        file.seek(self._offset + numbers.start * self._pixels[0].nbytes)
        for first in range(0, len(frames), step):
            block = frames[first : first + step]
            if not as_stored:
                block[:] = stored[first : first + step]
            elif file.readinto(block) != block.nbytes:  # Twice as fast as through the mapping.
                raise VideoError(f"{self._path} is truncated: it was cut while it was read")
            if not vision.all_finite(block.reshape(-1)):
                return False
        return True

    def close(self) -> None:
        self._file.close()

    def _pages(self, numbers: Sequence[int]) -> Generator[Picture]:
        tiff, key = self._tiff, self._tiff.pages.first
        with _decoding(self._path):
            if self._pixels is not None:
                yield from (_from_array(self._pixels[number]) for number in numbers)
            elif key.compression in require("tifffile", "video").TIFF.DECOMPRESSORS:
                threaded = len(numbers) > 1 and sum(key.databytecounts) >= _THREADED_BYTES
                tiff.filehandle.set_lock(threaded)
                pages = (self._page(number) for number in numbers)
                yield from _read_ahead(_from_page, pages, self._threads if threaded else 1)
            else:  # tifffile leaves LZW and JPEG to a further package; Pillow has both.
                with _pillow().open(self._path) as image:
                    for number in numbers:
                        image.seek(number)
                        yield _from_pillow(image)

    def _page(self, number: int) -> Any:
        with self._tiff.filehandle.lock:
            return self._listed[number]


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
    threaded = len(files) > 1 and files[0].stat().st_size >= _THREADED_BYTES
    return _read_ahead(read, files, threads if threaded else 1)


def _read_ahead(
    read: Callable[[Any], Result], items: Iterable[Any], threads: int
) -> Generator[Result]:
    workers = min(threads or _core.default_threads(), _MOST_THREADS)
    if workers < 2:
        yield from map(read, items)
        return
    from concurrent.futures import Future, ThreadPoolExecutor

    pool = ThreadPoolExecutor(workers)
    pending: deque[Future[Result]] = deque()
    try:
        for item in items:
            pending.append(pool.submit(read, item))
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
        stack.close()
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
    pixels, page = page.asarray(maxworkers=1), page.keyframe
    if page.axes[0] == "S":
        pixels = np.moveaxis(pixels, 0, -1)
    if page.photometric == _PALETTE:  # Its colours have 16 bits.
        pixels = (page.colormap.T >> 8).astype(np.uint8)[pixels]
    if page.photometric == _ZERO_IS_WHITE and pixels.dtype.kind == "u":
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
    if picture.pixels.dtype.kind == "f" and not vision.all_finite(picture.pixels):
        raise VideoError(f"{name} holds NaN or infinity")
    return picture


@contextmanager
def _decoding(file: Path) -> Iterator[None]:
    """Image decoders raise errors of many kinds, and seldom name the file."""
    try:
        yield
    except (VideoError, ImportError, MemoryError, FileNotFoundError, PermissionError):
        raise
    except Exception as error:
        raise VideoError(f"{file} is not an image, or is truncated ({error})") from error
