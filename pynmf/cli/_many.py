"""One command over many clips: a folder for each, a summary, and resumption."""

import csv
import hashlib
import json
import os
from argparse import Namespace
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from pynmf import _core
from pynmf.cli._messages import Note, describe, printable, say, shows_progress
from pynmf.cli._output import identities, output_folder, write_csv
from pynmf.engine.pool import spread

Row = dict[str, Any]
# Writes one clip's files into a folder, may leave notes, and returns its row of the summary.
Analysis = Callable[[Path, Namespace, Path, Note], Row]

_SUMMARY, _EVENTS, _RECORD = "summary.csv", "events.csv", "record.json"
_LAYOUT = 2  # Of the results. Raise it when they change, so that earlier ones are not reused.
_NOT_SETTINGS = {"videos", "out", "threads", "quiet", "run"}  # These do not change a result.


def find_clips(paths: Sequence[Path]) -> list[Path]:
    """Each path once, with the videos of a folder in its place. A folder that holds more images
    than videos is one clip."""
    from pynmf.media._listing import VIDEO_SUFFIXES, entries, named, others
    from pynmf.media._stills import frames_among

    clips: dict[str, Path] = {}
    for path in paths:
        files = [file for file in entries(path) if not file.is_dir()] if path.is_dir() else []
        videos = [file for file in files if file.suffix.lower() in VIDEO_SUFFIXES]
        if videos and len(images := frames_among(files)) > len(set(videos) - set(images)):
            say(f"reading the {len(images)} images in {path} as one clip, and not its videos")
            videos = []
        if videos and (skipped := others(files, videos)):
            say(f"left out what is not named as a video: {named(skipped)}")
        for clip in videos or [path]:
            clips.setdefault(os.path.abspath(clip), clip)
    return list(clips.values())


def run_many(
    clips: list[Path], arguments: Namespace, analyse: Analysis, columns: Sequence[str]
) -> int:
    """Analyse the clips that are not yet done, and write the summary. Returns the exit status."""
    from tqdm import tqdm

    settings = {key: value for key, value in vars(arguments).items() if key not in _NOT_SETTINGS}

    inputs = identities(clips)
    header = ["video", "status", *columns, "folder", "note"]
    jobs = list(zip(clips, _folder_names(clips), strict=True))
    bar = tqdm(
        total=len(jobs), unit="video", leave=False, disable=not shows_progress(arguments.quiet)
    )

    def process(job: tuple[Path, str], threads: int) -> Row:
        clip, name = job
        each = Namespace(**vars(arguments) | {"quiet": True, "threads": threads})
        try:
            row = _process(clip, arguments.out / name, each, analyse, settings, inputs)
            row |= {"folder": name}
            if row["note"]:
                say(row["note"])
        except (OSError, ValueError, MemoryError) as error:
            row = {"status": "failed", "note": describe(error)}
            say("error: " + ("" if str(clip) in row["note"] else f"{clip}: ") + row["note"])
        bar.update()
        return row | {"video": str(clip)}

    with bar, output_folder(arguments.out, inputs) as scratch:
        rows: list[Row] = []
        for result in spread(process, jobs, arguments.threads):
            if isinstance(result, Exception):
                raise result
            rows.append(result)
        write_csv(scratch / _SUMMARY, header, ([row.get(key) for key in header] for row in rows))
        _join_events(scratch / _EVENTS, arguments.out, rows)
    doubtful = sum(row["status"] == "doubtful" for row in rows)
    failed = sum(row["status"] == "failed" for row in rows)
    reused = sum("reused" in row for row in rows)
    print(f"{len(rows) - failed - reused} analysed, {reused} already done, {failed} failed.")
    if doubtful:
        print(f"{doubtful} of the results are doubtful; the summary says why.")
    print("Wrote", printable(str(arguments.out / _SUMMARY)))
    return 1 if failed else 0


def _join_events(file: Path, out: Path, rows: list[Row]) -> None:
    """One table of the events of all clips, if any has a face."""
    header, joined = None, []
    for row in rows:
        if "blinks" in row:
            with (out / row["folder"] / _EVENTS).open(newline="") as table:
                header, *events = csv.reader(table)
            joined += [[row["video"], *event] for event in events]
    if header:
        write_csv(file, ["video", *header], joined)


def _process(
    clip: Path, folder: Path, arguments: Namespace, analyse: Analysis, settings: Row, inputs: Any
) -> Row:
    """The row that an earlier run recorded for this clip and these settings, or else a new one."""
    made_from = _fingerprint(clip, settings)
    with suppress(OSError, ValueError, KeyError, TypeError):
        record = json.loads((folder / _RECORD).read_bytes())
        if record["made_from"] == made_from and record["files"] == _digests(
            folder, record["files"]
        ):
            return record["row"] | {"reused": True}
    notes: list[str] = []
    with output_folder(folder, inputs) as scratch:
        row = analyse(clip, arguments, scratch, notes.append)
        row["note"] = "; ".join(notes)
        files = _digests(scratch, os.listdir(scratch))
        record = {"made_from": made_from, "files": files, "row": row}
        (scratch / _RECORD).write_text(json.dumps(record, indent=1))
    return row


def _fingerprint(clip: Path, settings: Row) -> str:
    """Changes with the clip's files, the settings and the version of pynmf."""
    files = sorted(clip.iterdir()) if clip.is_dir() else [clip]
    stamps = [(file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in files]
    facts = [os.path.abspath(clip), stamps, settings, _core.build_info()["version"], _LAYOUT]
    return _digest(json.dumps(facts, sort_keys=True).encode())


def _digests(folder: Path, names: Sequence[str]) -> dict[str, str]:
    return {name: _digest((folder / name).read_bytes()) for name in names}


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def _folder_names(clips: list[Path]) -> list[str]:
    """Each clip's name without its suffix. Names that would clash get a mark of the whole path."""
    paths = [Path(os.path.abspath(clip)) for clip in clips]
    names = [(path.name if path.is_dir() else path.stem).strip(". ") for path in paths]
    uses = Counter([*(name.casefold() for name in names), _SUMMARY, _EVENTS, ""])
    return [
        name if uses[name.casefold()] == 1 else f"{name}-{_digest(bytes(path))[:8]}"
        for name, path in zip(names, paths, strict=True)
    ]
