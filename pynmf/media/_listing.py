"""The images in a folder, and their order."""

import os
import re
import warnings
from collections.abc import Iterable, Sequence
from decimal import Decimal
from pathlib import Path

from pynmf._runtime import require
from pynmf.media._pixels import open_image

# A file with such a name must be an image. Others are known by what they hold.
IMAGE_SUFFIXES = {".bmp", ".jpeg", ".jpg", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp"}
VIDEO_SUFFIXES = {
    *(".3gp", ".asf", ".avi", ".dv", ".flv", ".gif", ".m2ts", ".m4v", ".mkv", ".mov", ".mp4"),
    *(".mpeg", ".mpg", ".mts", ".mxf", ".ogv", ".ts", ".vob", ".webm", ".wmv", ".y4m"),
}
DOCUMENT_SUFFIXES = {
    *(".csv", ".tsv", ".txt", ".md", ".json", ".xml", ".yaml", ".yml", ".log", ".html", ".xmp"),
    *(".xls", ".xlsx", ".ods", ".wav", ".pts"),
}
_CLUTTER = {"__macosx", "thumbs.db", "desktop.ini"}
_WHOLE = re.compile(r"((?:(?<![^_= ])-)?\d+)")
_DECIMAL = re.compile(r"((?:(?<![^_= ])-)?\d+(?:\.\d+)?)")
_COUNTERS = re.compile(r"\d\.\d+\.\d|\d\.\d+0(?!\d)")


def entries(folder: Path) -> list[Path]:
    """What a folder holds, but for hidden files and the system's own, in natural order.

    ``0.08`` comes before ``0.1``. But a ``1.10`` among them shows two counters, since a decimal
    ends in 0 only if all have one length, and then the two orders are the same.
    """
    names = [name for name in os.listdir(folder) if name[0] != "." and name.lower() not in _CLUTTER]
    stems = {name: re.sub(r"\.(?!\d+$)[^.]*$", "", name).casefold() for name in names}
    numbers = _WHOLE if any(map(_COUNTERS.search, stems.values())) else _DECIMAL

    def natural_order(name: str) -> tuple[list[str | Decimal], str]:
        parts = numbers.split(stems[name])
        return [Decimal(part) if i % 2 else part for i, part in enumerate(parts)], name

    return [folder / name for name in sorted(names, key=natural_order)]


def is_image(file: Path) -> bool:
    if (suffix := file.suffix.lower()) in IMAGE_SUFFIXES:
        return not file.is_dir()
    if suffix in DOCUMENT_SUFFIXES or not file.is_file():
        return False
    with file.open("rb") as stream:
        try:
            open_image(stream)
        except OSError, SyntaxError, ValueError:
            return False
        except require("PIL.Image", "video").DecompressionBombError:
            pass
    return True


def others(files: Iterable[Path], used: Iterable[Path]) -> list[Path]:
    """The files that are not used, and that may yet hold a picture."""
    taken = set(used)
    return [f for f in files if f not in taken and f.suffix.lower() not in DOCUMENT_SUFFIXES]


def named(files: Sequence[Path]) -> str:
    return ", ".join(map(str, files[:20])) + f" and {len(files) - 20:,} more" * (len(files) > 20)


def warn_left_out(reasons: dict[str, list[Path]], stacklevel: int) -> None:
    """One warning that names the files of each reason, if there are any."""
    if parts := [f"{reason}: {named(files)}" for reason, files in reasons.items() if files]:
        warnings.warn(f"left out {'; and '.join(parts)}", stacklevel=stacklevel + 1)
