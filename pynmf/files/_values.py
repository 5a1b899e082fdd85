"""Python values as JSON and arrays. Each tag is part of the file format, and never changes."""

import datetime
import math
import sys
from collections.abc import Callable
from decimal import Decimal
from typing import Any

import numpy as np

from pynmf._input import to_host

# Types that are saved as text, and how to read it.
_TEXTUAL: dict[str, tuple[type, Callable[[Any], str], Callable[[str], Any]]] = {
    "float": (float, repr, float),
    "bytes": (bytes, bytes.hex, bytes.fromhex),
    "decimal": (Decimal, str, Decimal),
    "date": (datetime.date, datetime.date.isoformat, datetime.date.fromisoformat),
    "datetime": (datetime.datetime, datetime.datetime.isoformat, datetime.datetime.fromisoformat),
}
_GENERATORS = ("MT19937", "PCG64", "PCG64DXSM", "Philox", "SFC64")


def encode(value: Any, arrays: list[np.ndarray], name: str) -> Any:
    """JSON for a value, whose arrays are appended to `arrays`. `name` is for the error."""

    def each(items: Any) -> list[Any]:
        return [encode(item, arrays, name) for item in items]

    kind = type(value)
    if value is None or kind in (bool, int, str) or (kind is float and math.isfinite(value)):
        return value
    for tag, (textual, write, _) in _TEXTUAL.items():
        if kind is textual:
            return {tag: write(value)}
    if kind is list:
        return each(value)
    if kind in (tuple, range):
        return {"tuple": each(value)}
    if kind is dict:
        return {"dict": [each(pair) for pair in value.items()]}
    if kind is np.random.RandomState:
        return {"random_state": encode(value.get_state(legacy=False), arrays, name)}
    if kind is getattr(sys.modules.get("pandas"), "Timestamp", None) and not value.nanosecond:
        return encode(value.to_pydatetime(), arrays, name)
    if hasattr(value, "__array__") and not np.ma.is_masked(value):
        array = np.asarray(to_host(value))
        if tag_of_items := {"O": "objects", "T": "strings"}.get(array.dtype.kind):
            return {tag_of_items: [list(array.shape), each(array.ravel().tolist())]}
        if not array.dtype.hasobject:
            arrays.append(array)
            return {"scalar" if isinstance(value, np.generic) else "array": len(arrays) - 1}
    raise TypeError(
        f"{name} holds a {kind.__module__}.{kind.__qualname__}, which cannot be saved without "
        "pickle; use numbers, strings, dates or arrays there"
    )


def decode(node: Any, read_array: Callable[[int], np.ndarray]) -> Any:
    """The inverse of `encode`."""
    if isinstance(node, list):
        return [decode(item, read_array) for item in node]
    if not isinstance(node, dict):
        return node
    ((tag, content),) = node.items()
    content = decode(content, read_array)
    match tag:
        case "tuple":
            return tuple(content)
        case "dict":
            return dict(content)
        case "array":
            return read_array(content)
        case "scalar":
            return read_array(content)[()]
        case "objects":
            shape, items = content
            return np.fromiter(items, object, len(items)).reshape(shape)
        case "strings":
            shape, items = content
            return np.array(items, np.dtypes.StringDType()).reshape(shape)
        case "random_state" if content["bit_generator"] in _GENERATORS:
            rng = np.random.RandomState(getattr(np.random, content["bit_generator"])())
            rng.set_state(content)
            return rng
        case _ if tag in _TEXTUAL:
            return _TEXTUAL[tag][2](content)
    raise ValueError(f"unknown kind of value {tag!r}")
