"""A folder of videos, each with a table of its phases."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pynmf.files._csv_layout import split_rows
from pynmf.media import read_video
from pynmf.phases import PHASES

_TABLES = "[!.]*.[cC][sS][vV]"
_FRAME = re.compile(r"\d+(\.0)?|\d(\.\d+)?e\+\d+")  # Not 1.000, which may be a thousand.
# What may lie beside a video under the same name.
_NOT_CLIPS = {".csv", ".json", ".txt", ".xls", ".xlsx", ".ods", ".xml", ".wav"}


class LabelledClip(NamedTuple):
    """A clip and the phase of each frame."""

    name: str
    """Its path within the folder."""
    group: str
    """Its subfolder. Clips of one group show the same action, so they can be aligned."""
    frames: NDArray[Any]
    labels: NDArray[np.intp]


def labelled_clips(folder: str | os.PathLike[str], **options: Any) -> Iterator[LabelledClip]:
    """Read, one at a time, each video in or below `folder` that has a CSV file of the same name.

    Every table is checked before the first video is decoded.

    Parameters
    ----------
    folder : path
        ``smile/anna.csv`` labels ``smile/anna.mp4``, or the folder of images ``smile/anna``.
        `read_labels` describes the table.
    **options
        For `read_video`, such as ``region`` and ``size``.

    Examples
    --------
    >>> import tempfile, tifffile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     tifffile.imwrite(f"{folder}/anna.tif", np.zeros((5, 8, 8), np.uint8))
    ...     _ = Path(folder, "anna.csv").write_text("frame,phase\\n0,neutral\\n3,onset\\n")
    ...     [(clip.name, clip.labels) for clip in labelled_clips(folder)]
    [('anna.tif', array([0, 0, 0, 1, 1]))]
    """
    root = Path(folder)
    if not root.is_dir():
        raise NotADirectoryError(f"{root} is not a folder")
    tables = [table for table in sorted(root.rglob(_TABLES)) if table.is_file()]
    if not tables:
        raise ValueError(f"{root} holds no labels: each video needs a CSV file of the same name")
    found = [(table, _clip_beside(table), _changes(table)) for table in tables]
    for table, clip, changes in found:
        video = read_video(clip, **options)
        if options.get("stop") is None:
            _check_length(table, changes, int(video.numbers[-1]) + 1)
        name = clip.relative_to(root)
        labels = _phases_at(video.numbers, changes)
        yield LabelledClip(name.as_posix(), name.parent.as_posix(), video.frames, labels)


def read_labels(path: str | os.PathLike[str], n_frames: int) -> NDArray[np.intp]:
    """Read a table of phases, such as the ``phases.csv`` that ``pynmf phases`` writes.

    It is UTF-8 text with the columns ``frame``, counted from 0, and ``phase``: neutral, onset,
    apex or offset. A phase lasts until the next one listed, so a row for each change is enough.

    Parameters
    ----------
    path : path
        Cells may be separated by commas, semicolons or tabs. Letter case, other columns, empty
        rows and rows above the header are ignored.
    n_frames : int
        The length of the video.

    Returns
    -------
    ndarray of shape (n_frames,)
        0 neutral, 1 onset, 2 apex, 3 offset.

    Examples
    --------
    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     _ = Path(folder, "a.csv").write_text("Frame;Phase\\n0;Neutral\\n2;Onset\\n3;Apex\\n")
    ...     read_labels(f"{folder}/a.csv", 5)
    array([0, 0, 1, 2, 2])
    """
    changes = _changes(Path(path))
    _check_length(Path(path), changes, n_frames)
    return _phases_at(np.arange(n_frames), changes)


def _clip_beside(table: Path) -> Path:
    clips = [
        path
        for path in sorted(table.parent.iterdir())
        if table.stem.casefold() in (path.stem.casefold(), path.name.casefold())
        and (
            not any(path.glob(_TABLES)) if path.is_dir() else path.suffix.lower() not in _NOT_CLIPS
        )
    ]
    if len(clips) != 1:
        names = ", ".join(clip.name for clip in clips) or "none"
        raise ValueError(f"{table} must have one video of the same name beside it; found {names}")
    return clips[0]


def _rows(table: Path) -> list[tuple[int, str, str]]:
    """The line number, frame and phase of each row below the header."""
    lines = table.read_text("utf-8-sig", errors="replace").lower().splitlines(keepends=True)
    for separator in ",;\t":
        try:
            rows = [(n, [c.strip() for c in cells]) for n, cells in split_rows(lines, separator, 1)]
        except ValueError as error:
            raise ValueError(f"{table}: {error}") from None
        top, header = next((row for row in rows if {"frame", "phase"} <= set(row[1])), (0, []))
        if header.count("frame") + header.count("phase") > 2:
            raise ValueError(f"{table} has more than one column named frame or phase")
        if header:
            below = [
                (n, dict(zip(header, row, strict=False)))
                for n, row in rows
                if n > top and row != header
            ]
            return [(n, cells.get("frame", ""), cells.get("phase", "")) for n, cells in below]
    raise ValueError(f"{table} must be UTF-8 text with the columns frame and phase")


def _changes(table: Path) -> dict[int, int]:
    """The phase that holds from each listed frame on."""
    changes: dict[int, int] = {}
    for line, frame, phase in _rows(table):
        where, number = f"{table}, line {line}", float(frame) if _FRAME.fullmatch(frame) else 0.5
        if not number.is_integer():
            raise ValueError(f"{where}: frame must be a whole number from 0; got {frame!r}")
        if phase not in PHASES:
            raise ValueError(f"{where}: phase must be one of {', '.join(PHASES)}; got {phase!r}")
        if changes.setdefault(int(number), PHASES.index(phase)) != PHASES.index(phase):
            raise ValueError(f"{where}: frame {frame} already has another phase")
    if 0 not in changes:
        raise ValueError(f"{table} gives no phase for frame 0; frames are counted from 0")
    return changes


def _check_length(table: Path, changes: dict[int, int], n_frames: int) -> None:
    if max(changes) >= n_frames:
        raise ValueError(f"{table} labels frame {max(changes)}, but the last is {n_frames - 1}")


def _phases_at(numbers: NDArray[np.intp], changes: dict[int, int]) -> NDArray[np.intp]:
    frames, phases = zip(*sorted(changes.items()), strict=True)
    return np.array(phases, np.intp)[np.searchsorted(frames, numbers, side="right") - 1]
