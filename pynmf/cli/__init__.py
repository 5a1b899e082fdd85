"""The `pynmf` command.

Each public module here is a subcommand. Its ``register(subparsers)`` adds a parser and sets the
default ``run``, a function of the parsed arguments that may return an exit status. It imports
what it needs inside that function, so that ``--help`` is quick. To fail, it raises one of
`USER_ERRORS` with a message that names the cause.
"""

import argparse
import atexit
import gc
import logging
import signal
import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module
from pkgutil import iter_modules
from typing import Any, NoReturn

from pynmf import _core
from pynmf.cli._messages import USER_ERRORS, describe, say


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: error: {message} (see '{self.prog} --help')\n")


class _Terminated(KeyboardInterrupt):
    """Its argument is the signal."""


@contextmanager
def _as_a_command() -> Iterator[None]:
    """Show each warning as one line, and clean up after `kill` as after Ctrl-C."""

    def terminate(number: int, frame: Any) -> NoReturn:
        raise _Terminated(number)

    in_main = threading.current_thread() is threading.main_thread()
    endings = [n for n in (signal.SIGTERM, signal.SIGHUP) if signal.getsignal(n) == signal.SIG_DFL]
    before = {number: signal.signal(number, terminate) for number in endings if in_main}
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: say(str(message))
            yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command line, and return its exit status."""
    parser = _Parser(prog="pynmf", description="Factorise and align video and other sequences.")
    parser.add_argument("--version", action="version", version=_core.build_info()["version"])
    subparsers = parser.add_subparsers(title="commands", metavar="COMMAND")
    for module in iter_modules(__path__):
        if not module.name.startswith("_"):
            import_module(f"{__name__}.{module.name}").register(subparsers)
    arguments = parser.parse_args(argv)
    if "run" not in arguments:
        parser.exit(2, parser.format_help())
    logging.getLogger("tifffile").setLevel(logging.CRITICAL)  # It logs what we report anyway.
    atexit.register(gc.freeze)  # Spares a last search of every loaded module for cycles.
    try:
        with _as_a_command():
            return arguments.run(arguments) or 0
    except USER_ERRORS as error:
        say(f"error: {describe(error)}")
        return 1
    except KeyboardInterrupt as stop:
        say("interrupted")
        return 128 + (stop.args[0] if isinstance(stop, _Terminated) else signal.SIGINT)
