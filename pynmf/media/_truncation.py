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
    size = path.stat().st_size
    with path.open("rb") as file:
        if container.startswith("mov"):
            return _end_of_boxes(file, size) > size
        if container.startswith("matroska"):
            _end_of_element(file)  # The EBML header, which the segment follows.
            return _end_of_element(file) > size
        if container == "avi":
            (length,) = struct.unpack("<4xI", file.read(8))
            return length != 0xFFFFFFFF and 8 + length > size  # All ones: written to a pipe.
        if container == "gif":
            file.seek(max(size - 1024, 0))
            return not file.read().rstrip(b"\0\r\n").endswith(b"\0;")
    return False


def _end_of_boxes(file: BinaryIO, size: int) -> int:
    """Where the first MP4 box that holds frames or their index and overruns the file ends."""
    position = 0
    while position + 16 <= size:
        file.seek(position)
        length, kind, long_length = struct.unpack(">I4sQ", file.read(16))
        length = long_length if length == 1 else length
        if length < 8:  # Zero means "to the end of the file".
            break
        position += length
        if position > size and kind in (b"mdat", b"moov", b"moof"):
            return position
    return size


def _end_of_element(file: BinaryIO) -> int:
    """Skip a Matroska element with a four-byte name. An unknown length counts as none."""
    file.seek(4, os.SEEK_CUR)
    lead = file.read(1)
    width = 9 - int.from_bytes(lead).bit_length()
    unknown = (1 << 7 * width) - 1
    length = int.from_bytes(lead + file.read(width - 1)) & unknown
    return file.seek(0 if length == unknown else length, os.SEEK_CUR)
