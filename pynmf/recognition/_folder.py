"""Photographs as a classifier takes them."""

import math
import os
from collections.abc import Iterable
from contextlib import closing
from numbers import Integral
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pynmf._core import vision
from pynmf._runtime import thread_count
from pynmf.media import NoFaceError
from pynmf.media._finder import candidates, faces_among
from pynmf.media._listing import entries, is_image, named, others, warn_left_out
from pynmf.media._read import MAX_BYTES
from pynmf.media._read_ahead import read_each
from pynmf.media._stills import read_picture

_OVERSAMPLING = 4  # A JPEG file is decoded at this many times the size asked for, or more.


def load_image_folder(
    path: str | os.PathLike[str],
    *,
    size: int | tuple[int, int] | None = None,
    crop_faces: bool = False,
    max_bytes: int = MAX_BYTES,
    n_threads: int | None = None,
) -> tuple[NDArray[Any], NDArray[np.str_]]:
    """Read a folder that has one subfolder of images for each person.

    Subfolders and images are taken in natural order (``s2`` before ``s10``), at any depth within
    a subfolder. One warning names what is left out, but for hidden files and documents: images that
    cannot be read, lie beside the subfolders, or show no face to crop.

    Parameters
    ----------
    path : path
    size : int or (height, width), optional
        Scale every image to this shape; an integer means a square. Without it, the images must
        have one size.
    crop_faces : bool
        Cut the largest face from each photograph first. `size` then defaults to 32.
    max_bytes : int
        A result larger than this (8 GiB) is refused before it is read.
    n_threads : int, optional
        The most threads to decode with; all cores by default.

    Returns
    -------
    images : ndarray of shape (n, height, width)
        Upright and grey. uint8 if every file has 8 bits; otherwise float32, with whole-number
        pixels scaled to 0..1.
    labels : ndarray of shape (n,)
        The name of each image's subfolder.

    Examples
    --------
    >>> import tempfile, PIL.Image
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     for name in ("Ada", "Bo"):
    ...         Path(folder, name).mkdir()
    ...         PIL.Image.new("RGB", (60, 80)).save(Path(folder, name, "1.jpg"))
    ...     images, labels = load_image_folder(folder, size=(20, 15))
    >>> images.shape, labels.tolist()
    ((2, 20, 15), ['Ada', 'Bo'])
    """
    labels, left_out = _list(Path(path))
    images, faceless = _read(list(labels), size, crop_faces, max_bytes, n_threads)
    if not len(images):
        raise NoFaceError(f"found no face in {named(faceless)}; crop the faces yourself")
    warn_left_out(left_out | {"photographs in which no face was found": faceless}, stacklevel=2)
    for file in faceless:
        del labels[file]
    return images, np.array(list(labels.values()))


def load_images(
    paths: Iterable[str | os.PathLike[str]] | str | os.PathLike[str],
    *,
    size: int | tuple[int, int] | None = None,
    crop_faces: bool = False,
    max_bytes: int = MAX_BYTES,
    n_threads: int | None = None,
) -> NDArray[Any]:
    """Read image files that have no labels, just as `load_image_folder` reads its own.

    Parameters
    ----------
    paths : path or iterable of paths
    size, crop_faces, max_bytes, n_threads
        As for `load_image_folder`. Give the first two as they were for the training images.

    Returns
    -------
    ndarray of shape (n, height, width)

    Examples
    --------
    >>> import tempfile, PIL.Image
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     PIL.Image.new("RGB", (60, 80)).save(file := Path(folder, "visitor.jpg"))
    ...     load_images(file, size=32).shape
    (1, 32, 32)
    """
    files = [Path(paths)] if isinstance(paths, str | os.PathLike) else list(map(Path, paths))
    if not files:
        raise ValueError("paths is empty; name at least one image file")
    images, faceless = _read(files, size, crop_faces, max_bytes, n_threads)
    if faceless:  # The images must stay in step with the paths.
        raise NoFaceError(
            f"found no face in {named(faceless)}; remove it, or crop the faces yourself"
        )
    return images


def _read(
    files: list[Path], size: Any, crop_faces: bool, max_bytes: int, n_threads: int | None
) -> tuple[NDArray[Any], list[Path]]:
    """The images, and the files that gave none since they show no face."""
    shape = _shape(32 if size is None and crop_faces else size)
    threads = thread_count(n_threads)
    fixed = shape or read_picture(files[0]).pixels.shape
    images = _allocate((len(files), *fixed), np.uint8, max_bytes)
    enough = _OVERSAMPLING * max(shape) if shape and not crop_faces else None

    def read(file: Path) -> NDArray[Any] | None:
        pixels = read_picture(file, enough).pixels
        if shape is None and pixels.shape != fixed:
            raise ValueError(
                f"{file} is {pixels.shape[1]} x {pixels.shape[0]}, but {files[0]} is "
                f"{fixed[1]} x {fixed[0]}; pass size=(height, width) to scale them to one shape"
            )
        if crop_faces:
            if not (found := faces_among(candidates(pixels, 1, 1))):
                return None
            vision.crop(pixels, found[0].face, (0, 0, 1, 1), face := np.empty(fixed, pixels.dtype))
            return face
        if pixels.shape == fixed and pixels.dtype.kind == "u":
            return pixels
        vision.resize(pixels, scaled := np.empty(fixed, pixels.dtype))
        return scaled

    faceless: list[Path] = []
    with closing(read_each(read, files, threads)) as each:
        for number, scaled in enumerate(each):
            if scaled is None:
                faceless.append(files[number])
                continue
            i = number - len(faceless)
            if scaled.dtype != np.uint8 and images.dtype == np.uint8:
                images, earlier = _allocate(images.shape, np.float32, max_bytes), images[:i]
                images[:i] = earlier / np.float32(255)
            widened = scaled.dtype.kind == "u" and images.dtype != np.uint8
            images[i] = scaled / np.iinfo(scaled.dtype).max if widened else scaled
    return images[: len(files) - len(faceless)], faceless


def _shape(size: Any) -> tuple[int, ...] | None:
    if size is None:
        return None
    sides = tuple(size) if np.ndim(size) else (size, size)
    if len(sides) != 2 or not all(isinstance(side, Integral) and int(side) > 0 for side in sides):
        raise ValueError(f"size must be a positive integer or (height, width); got {size!r}")
    return tuple(map(int, sides))


def _list(path: Path) -> tuple[dict[Path, str], dict[str, list[Path]]]:
    """Each image's label, and what is left out for each reason."""
    if path.is_file():
        raise ValueError(
            f"{path} is a file, not a folder of people; load_images reads single files"
        )
    labels: dict[Path, str] = {}
    unread, top = [], entries(path)
    for person in filter(Path.is_dir, top):
        found = _files_within(person)
        images = list(filter(is_image, found))
        if found and not images:
            raise ValueError(
                f"{person} holds {found[0].name} but no images that can be read; "
                "convert its files to JPEG or PNG, or move it away"
            )
        labels |= dict.fromkeys(images, person.name)
        unread += others(found, images)
    if not labels:
        raise ValueError(
            f"{path} has no subfolder with images; put each person's in a folder of their own, "
            f"such as {path / 'ada' / '1.png'}"
        )
    beside = [file for file in others(top, []) if file.suffix and not file.is_dir()]
    return labels, {"what cannot be read as an image": unread, "what has no subfolder": beside}


def _files_within(folder: Path) -> list[Path]:
    """At any depth. A link to a folder could lead back up, so it counts as a file."""
    files = []
    for entry in entries(folder):
        files += _files_within(entry) if entry.is_dir() and not entry.is_symlink() else [entry]
    return files


def _allocate(shape: tuple[int, ...], dtype: type, max_bytes: int) -> NDArray[Any]:
    if (needed := math.prod(shape) * np.dtype(dtype).itemsize) > max_bytes:
        raise ValueError(
            f"{shape[0]:,} images of {shape[2]} x {shape[1]} would take {needed / 2**30:.3g} GiB, "
            f"above the limit of {max_bytes / 2**30:.3g} GiB; give a smaller size"
        )
    return np.empty(shape, dtype)
