"""Finds files that were cut short, which FFmpeg would read up to the cut without complaint.

Frame counts and durations in headers are often wrong in whole files, so they are not used. The
sizes that a container gives for its outermost parts are exact.
"""

import os
import struct
from pathlib import Path
from typing import BinaryIO


def is_truncated(path: Path, container: str) -> bool:
    """Whether the file ends before its structure does. `container` is FFmpeg's name for it."""
    if not (find_end := _ENDS.get(container.partition(",")[0])):
        return False
    size = path.stat().st_size
    with path.open("rb") as file:
        try:
            return find_end(file, size) > size
        except struct.error:  # It ends within a header.
            return True


def _fields(file: BinaryIO, position: int, layout: str) -> tuple:
    file.seek(position)
    return struct.unpack(layout, file.read(struct.calcsize(layout)))


def _end_of_mov(file: BinaryIO, size: int) -> int:
    """Where the first MP4 box that holds frames or their index and overruns the file ends."""
    position = 0
    while position + 16 <= size:
        length, kind, long_length = _fields(file, position, ">I4sQ")
        length = long_length if length == 1 else length
        if length < 8:  # Zero means "to the end of the file".
            break
        position += length
        if position > size and kind in (b"mdat", b"moov", b"moof"):
            return position
    return size


def _end_of_matroska(file: BinaryIO, size: int) -> int:
    """The end of the segment, which follows the header. An unknown length counts as none."""
    for _ in ("header", "segment"):
        file.seek(4, os.SEEK_CUR)
        lead = file.read(1)
        width = 9 - int.from_bytes(lead).bit_length()
        unknown = (1 << 7 * width) - 1
        length = int.from_bytes(lead + file.read(width - 1)) & unknown
        file.seek(0 if length == unknown else length, os.SEEK_CUR)
    return file.tell()


def _end_of_avi(file: BinaryIO, size: int) -> int:
    """There is a RIFF chunk for about each GiB."""
    end = 0
    while (position := end + end % 2) + 8 <= size:
        kind, length = _fields(file, position, "<4sI")
        if kind != b"RIFF" or length == 0xFFFFFFFF:  # All ones: written to a pipe.
            break
        end = position + 8 + length
    return end


def _end_of_asf(file: BinaryIO, size: int) -> int:
    """The end of the data object, which follows the header object. A broadcast gives no size."""
    (header,) = _fields(file, 16, "<Q")
    return header + _fields(file, min(header, size) + 16, "<Q")[0]


def _end_of_flv(file: BinaryIO, size: int) -> int:
    """The end of the last tag, or the size that the writer noted, if that is further."""
    noted = file.read(4096).partition(b"\x00\x08filesize\x00")[2][:8]
    position = _fields(file, 5, ">I")[0] + 4
    while position + 4 <= size:
        kind, length = divmod(_fields(file, position, ">I")[0], 1 << 24)
        if kind not in (8, 9, 18):  # Sound, video and script.
            break
        position += 11 + length + 4
    # Some writers leave out the length that follows the last tag.
    return max(position - 4, struct.unpack(">d", noted.ljust(8, b"\0"))[0])


def _end_of_gif(file: BinaryIO, size: int) -> int:
    """Where the blocks end. The closing mark must follow them."""

    def colour_table(flags: int) -> int:
        return 6 << (flags & 7) if flags & 128 else 0

    position = 13 + colour_table(*_fields(file, 10, "B"))
    while (kind := _fields(file, position, "c")[0]) in b",!":  # An image, or an extension.
        position += 2 if kind == b"!" else 11 + colour_table(*_fields(file, position + 9, "B"))
        while length := _fields(file, position, "B")[0]:
            position += 1 + length
        position += 1
    return position


_ENDS = {
    "mov": _end_of_mov,
    "matroska": _end_of_matroska,
    "avi": _end_of_avi,
    "asf": _end_of_asf,
    "flv": _end_of_flv,
    "gif": _end_of_gif,
}
