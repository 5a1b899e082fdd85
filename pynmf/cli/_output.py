"""Writing results: all of them or none."""

import csv
import errno
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

Identity = tuple[int, int]


def identities(inputs: Iterable[Path | str | None]) -> dict[Identity, Path]:
    """The files that a command reads, by what they are on disk under any name or link."""
    paths = map(Path, filter(None, inputs))
    files = [file for path in paths for file in (path.iterdir() if path.is_dir() else [path])]
    return {_identity(file): file for file in files if file.exists()}


def _identity(file: Path) -> Identity:
    status = file.stat()
    return status.st_dev, status.st_ino


@contextmanager
def output_folder(folder: Path, inputs: Mapping[Identity, Path]) -> Iterator[Path]:
    """Yield a scratch folder whose files move into `folder` if the block succeeds.

    They replace files of the same name, but never one of the `inputs`, and touch nothing else.
    After a failure or Ctrl-C, `folder` is as it was, or absent if it was. Enter it before the
    work, so that a folder that cannot be written is reported at once.
    """
    if folder.exists() and not folder.is_dir():
        raise NotADirectoryError(errno.ENOTDIR, "is a file; --out names a folder", str(folder))
    created = [parent for parent in (folder, *folder.parents) if not parent.exists()]
    folder.mkdir(parents=True, exist_ok=True)
    try:
        with TemporaryDirectory(prefix=".pynmf-", dir=folder) as scratch:
            yield Path(scratch)
            moves = [(file, folder / file.name) for file in sorted(Path(scratch).iterdir())]
            for _, target in moves:
                if target.is_dir():
                    raise IsADirectoryError(errno.EISDIR, "a folder is in the way", str(target))
                if target.exists() and (read := inputs.get(_identity(target))):
                    raise ValueError(f"the results would replace {read}; give another --out")
            for file, target in moves:
                os.replace(file, target)
    except BaseException:
        for parent in created:
            with suppress(OSError):
                parent.rmdir()
        raise


def write_csv(path: Path, header: Iterable[str], rows: Iterable[Iterable[object]]) -> None:
    """Write a table, whose text a spreadsheet will not run."""
    from pynmf.files import inert

    def safe(cell: object) -> object:
        return inert(cell) if isinstance(cell, str) else cell

    with path.open("w", newline="", encoding="utf-8", errors="backslashreplace") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(map(safe, header))
        writer.writerows(map(safe, row) for row in rows)
