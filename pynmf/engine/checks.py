"""Checks of parameters. Each returns the value, or names the parameter and what it may be."""

import math
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

MAX_RANK = 2048
_WHOLE, _REAL = (int, Integral), (float, int, Real)  # The plain types are far quicker to check.


def whole(name: str, value: Any, lowest: int, highest: int = 2**31 - 1) -> int:
    """An integer in a closed range."""
    if not isinstance(value, _WHOLE) or not lowest <= int(value) <= highest:
        raise ValueError(f"{name} must be an integer from {lowest} to {highest}; got {value!r}")
    return int(value)


def number(name: str, value: Any, lowest: float = 0, highest: float = math.inf) -> float:
    """A finite number in a closed range."""
    if not isinstance(value, _REAL) or not (
        math.isfinite(value) and lowest <= float(value) <= highest
    ):
        raise ValueError(f"{name} must be a finite number in [{lowest}, {highest}]; got {value!r}")
    return float(value)


def choice(name: str, value: Any, allowed: Collection[str | None]) -> Any:
    """One of a few names."""
    if not isinstance(value, str | None) or value not in allowed:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, allowed))}; got {value!r}")
    return value
