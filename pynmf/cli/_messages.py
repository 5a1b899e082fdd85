"""Notes and errors, one line each, on standard error."""

import sys
from collections.abc import Callable

Note = Callable[[str], None]  # `say`, or something that collects the messages.

# Failures that the user can mend. Anything else is a bug, and keeps its traceback.
USER_ERRORS = (OSError, ValueError, MemoryError, ModuleNotFoundError)


def describe(error: BaseException) -> str:
    """The cause of a failure, in one line."""
    if isinstance(error, OSError) and error.filename and error.strerror:
        return f"{error.filename}: {error.strerror}"
    return " ".join(str(error).splitlines()) or type(error).__name__


def printable(text: str) -> str:
    """`text` with control characters escaped, so that a file's name cannot drive the terminal."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def say(message: str) -> None:
    """Tell the user something that is not a result, without tearing a progress bar."""
    from tqdm import tqdm

    tqdm.write(f"pynmf: {printable(message)}", file=sys.stderr)


def shows_progress(quiet: bool) -> bool:
    """Whether to draw progress bars: they would clutter a log."""
    return not quiet and sys.stderr.isatty()
