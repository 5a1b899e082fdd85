"""Text that several docstrings share."""

from inspect import cleandoc
from typing import Any


def paste(documented: Any, **parts: str) -> None:
    """Replace each ``{name}``."""
    for name, part in parts.items():
        if documented.__doc__ and f"{{{name}}}" in documented.__doc__:
            documented.__doc__ = documented.__doc__.replace(f"{{{name}}}", cleandoc(part))
