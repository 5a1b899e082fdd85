"""Photographs, folders of them, and the animations that Pillow reads."""

import math
from collections.abc import Generator, Sequence
from contextlib import closing
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from pynmf._core import vision
from pynmf._runtime import require
from pynmf.media._clock import DEFAULT_FPS, frame_times
from pynmf.media._listing import entries, is_image, named, others, warn_left_out
from pynmf.media._movie import Movie
from pynmf.media._pixels import (
    ORIENTATION,
    decoding,
    from_array,
    from_pillow,
    like,
    open_image,
    oriented,
)
from pynmf.media._read_ahead import read_each
from pynmf.media._source import Picture, VideoError
from pynmf.media._tiff import Stack, is_tiff


class Folder:
    """One image for each frame, in natural order: 2.png comes before 10.png."""

    aspect = 1.0

    def __init__(self, path: Path, threads: int, color: bool = False) -> None:
        files = [file for file in entries(path) if not file.is_dir()]
        self._files, self._threads, self._color = frames_among(files), threads, color
        skipped = others(files, self._files)
        if not self._files:
            raise VideoError(f"{path} holds no images" + f", but {named(skipped)}" * bool(skipped))
        warn_left_out({"what cannot be read as one frame": skipped}, stacklevel=4)
        self.count = len(self._files)
        self.times = np.arange(self.count) / DEFAULT_FPS
        self.first = read_picture(self._files[0], color=color)

    def pictures(self, numbers: Sequence[int]) -> Generator[tuple[int, Picture]]:
        def read(file: Path) -> Picture:
            return like(self.first, read_picture(file, color=self._color), file)

        files = [self._files[number] for number in numbers]
        with closing(read_each(read, files, self._threads)) as pictures:
            yield from zip(numbers, pictures, strict=True)

    def close(self) -> None:
        """No file stays open."""


def frames_among(files: Sequence[Path]) -> list[Path]:
    """The images, but for animated GIFs, which are videos."""

    def is_animated(file: Path) -> bool:
        with decoding(file), file.open("rb") as stream:
            return getattr(open_image(stream), "is_animated", False)

    images = filter(is_image, files)
    return [file for file in images if file.suffix.lower() != ".gif" or not is_animated(file)]


class Animation:
    """A WebP or AVIF file. FFmpeg reads their animations in part, or not at all."""

    aspect = 1.0

    def __init__(self, path: Path, color: bool = False) -> None:
        self._path, self._color = path, color
        with decoding(path), path.open("rb") as file:
            self._image = open_image(file)  # It holds all of the file.
            self.count = self._image.n_frames
        self.first = self._picture(0)

    @cached_property
    def times(self) -> NDArray[np.float64]:
        """A frame's duration is known only once it is decoded."""
        durations = [0]
        for number in range(self.count - 1):
            self._picture(number)
            durations.append(self._image.info["duration"])
        return frame_times(np.cumsum(durations).tolist(), 1e-3, DEFAULT_FPS)

    def pictures(self, numbers: Sequence[int]) -> Generator[tuple[int, Picture]]:
        return ((number, self._picture(number)) for number in numbers)

    def close(self) -> None:
        """No file stays open."""

    def _picture(self, number: int) -> Picture:
        with decoding(self._path):
            self._image.seek(number)
            return oriented(
                from_pillow(self._image, self._color), self._image.getexif().get(ORIENTATION)
            )


def is_animation(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(12)[8:] in (b"WEBP", b"avis")


def read_picture(file: Path, enough: int | None = None, color: bool = False) -> Picture:
    """A JPEG file may come smaller, but keeps `enough` pixels on each side."""
    if is_tiff(file):
        with closing(Stack(file, series="all", channel="all", color=color)) as stack:
            if stack.count > 1:
                raise VideoError(
                    f"{file} holds {stack.count} frames or channels; name it, not its folder"
                )
            return stack.first
    with decoding(file), file.open("rb") as stream:
        try:
            image = open_image(stream)
        except require("PIL.Image", "video").DecompressionBombError:
            # Pillow's limit is below the largest cameras', and belongs to the whole process.
            with closing(Movie(file, 1, color=color)) as movie:
                if color:
                    return movie.first
                whole = np.empty_like(movie.first.pixels, order="C")
                vision.resize(movie.first.pixels, whole, *movie.first[1:])
                return Picture(whole)
        deep = image.format == "PNG" and image.tile[0][3] in ("RGB;16B", "RGBA;16B", "LA;16B")
        # JPEG need not decode its colour, nor all its detail. An uneven division would shift it.
        least = min(image.size) // math.gcd(*image.size, 8)
        image.draft("RGB" if color else "L", enough and (max(enough, least),) * 2)
        if deep:
            av = require("av", "video")  # Pillow would drop the lower 8 bits.
            (frame,) = av.CodecContext.create("png", "r").decode(av.Packet(file.read_bytes()))
        picture = (
            from_array(frame.to_ndarray(format="rgb48le"), color)
            if deep
            else from_pillow(image, color)
        )
        return oriented(picture, image.getexif().get(ORIENTATION) if image.info else None)
