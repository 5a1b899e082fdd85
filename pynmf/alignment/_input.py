"""Checks of the two sequences that a joint fit takes."""

from contextlib import suppress
from typing import Any

from numpy.typing import ArrayLike, NDArray

from pynmf.engine.checks import refuse_masked
from pynmf.engine.labels import axes_of, order
from pynmf.phases._stabilize import checked_frames


def checked_sequence(frames: ArrayLike, name: str) -> NDArray[Any]:
    """Finite, nonnegative images or rows. An error says which of the two is at fault."""
    refuse_masked(frames, name)
    try:
        return checked_frames(frames)
    except (TypeError, ValueError) as error:
        raise type(error)(f"{name}: {error}") from None


def shared_order(a: ArrayLike, b: ArrayLike) -> list[int] | slice:
    """The columns of `b` in the order of `a`, if both have the same labels. They need not."""
    first, second = axes_of(a), axes_of(b)
    if len(first) == len(second) == 2:
        with suppress(ValueError):
            return order("columns", second[1].labels, first[1].labels) or slice(None)
    return slice(None)
