"""What the readers share: unpacking a file, reporting its damage, and choosing among its parts."""

import bz2
import gzip
import lzma
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

BAD_PACKING = EOFError, OSError, RuntimeError, zlib.error, lzma.LZMAError, zipfile.BadZipFile
_OPENERS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}


@contextmanager
def reading(kind: str, damage: Any = Exception) -> Iterator[None]:
    """Each library has errors of its own for a damaged file. They become ValueError."""
    try:
        yield
    except ValueError, ImportError, MemoryError:
        raise
    except damage as error:
        raise ValueError(f"the file is damaged, cut short, or not {kind} ({error})") from error


def unpacked(path: Path) -> Any:
    """The file's bytes as a stream."""
    if path.suffix.lower() != ".zip":
        return _OPENERS.get(path.suffix.lower(), open)(path, "rb")
    with zipfile.ZipFile(path) as archive:
        names = [name for name in archive.namelist() if name.rpartition("/")[2][:1] not in "."]
        if len(names) != 1:
            raise ValueError(f"it holds {len(names)} files; unpack it, and name the table")
        return archive.open(names[0])


def chosen(key: str | None, names: Sequence[str], what: str, likely: Sequence[str] = ()) -> str:
    """The part that `key` names; without a key, the only one, or the only `likely` one."""
    if key is None and len(likely or names) == 1:
        return (likely or names)[0]
    if key is None or key not in names:
        listing = ", ".join(names[:40]) + ", ..." * (len(names) > 40)
        raise ValueError(
            f"pass --key with one of its {what}: {listing}" if names else f"it holds no {what}"
        )
    return key


def refuse_key(key: str | None) -> None:
    if key is not None:
        raise ValueError("--key is for files that hold several arrays, sheets or layers")
