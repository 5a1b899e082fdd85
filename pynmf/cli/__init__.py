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
from collections.abc import Sequence
from importlib import import_module
from pkgutil import iter_modules
from typing import NoReturn

from pynmf import _core
from pynmf.cli._messages import USER_ERRORS, describe, say


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: error: {message} (see '{self.prog} --help')\n")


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
        return arguments.run(arguments) or 0
    except USER_ERRORS as error:
        say(f"error: {describe(error)}")
        return 1
    except KeyboardInterrupt:
        say("interrupted")
        return 130
