"""Pictures of results, one module for each analysis.

Each function returns a matplotlib ``Figure`` that pyplot does not know of, so drawing changes no
global state and needs no display. Write it with ``figure.savefig(path)``.
"""

from typing import TYPE_CHECKING, Any

from pynmf._runtime import require

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def new_figure(width: float, height: float, **options: Any) -> "Figure":
    """An empty figure, sized in inches at 100 pixels each; `options` go to ``Figure``."""
    return require("matplotlib.figure", "video").Figure((width, height), **{"dpi": 100} | options)


def literal(text: str) -> str:
    """A user's text, such as a file's name, escaped so that it is not drawn as maths."""
    return "".join(c if c.isprintable() else "?" for c in text).replace("$", r"\$")
