"""Checks of the two sequences that a joint fit takes."""

from typing import Any

from numpy.typing import ArrayLike, NDArray

from pynmf.engine.checks import refuse_masked
from pynmf.phases._stabilize import checked_frames


def checked_sequence(frames: ArrayLike, name: str) -> NDArray[Any]:
    """Finite, nonnegative images or rows. An error says which of the two is at fault."""
    refuse_masked(frames, name)
    try:
        return checked_frames(frames)
    except (TypeError, ValueError) as error:
        raise type(error)(f"{name}: {error}") from None
