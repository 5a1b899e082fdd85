"""The labels of data frames and xarrays, by which one argument is put in the order of another."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from pynmf._input import unmasked


class Axis(NamedTuple):
    """What an array says of one of its axes."""

    labels: Any = None
    dimension: Any = None


def axes_of(values: Any) -> list[Axis]:
    """One for each axis of a labelled array, and none for any other."""
    if type(values) is np.ndarray:
        return []
    if hasattr(values, "dims") and hasattr(values, "indexes"):
        return [Axis(values.indexes.get(name), name) for name in values.dims]
    if hasattr(values, "iloc"):
        return [Axis(labels) for labels in values.axes]
    return [Axis(), Axis(values.columns)] if hasattr(values, "columns") else []


def matched(name: str, values: Any, wanted: Sequence[Axis]) -> Any:
    """`values`, with its last axes in the order of the `wanted` ones where both have labels."""
    axes = axes_of(values) if wanted else []
    for back, (own, other) in enumerate(zip(axes[::-1], wanted[::-1], strict=False), 1):
        if own.dimension not in (None, other.dimension) and any(
            own.dimension == axis.dimension for axis in wanted
        ):
            raise ValueError(f"{name} has its dimension {own.dimension!r} elsewhere; transpose it")
        what = "columns" if back == 1 and len(axes) > 1 else "rows"
        if (places := order(f"the {what} of {name}", own.labels, other.labels)) is not None:
            values = np.take(unmasked(name, values), places, -back)
    return values


def order(what: str, labels: Any, wanted: Any) -> list[int] | None:
    """Where each wanted label is, or None if positions can be trusted."""
    if labels is None or wanted is None or len(labels) != len(wanted) or labels is wanted:
        return None
    own, other = _texts(labels), _texts(wanted)
    if own == other:
        return None
    places = {label: place for place, label in enumerate(own)}
    same, counted = places.keys() == set(other), _counts(labels) or _counts(wanted)
    if same and len(places) == len(own) and not counted:
        return [places[label] for label in other]
    moved = [b for a, b in zip(own, other, strict=True) if a != b and b in places]
    if moved and (same or not counted):
        raise ValueError(
            f"{what} are in another order than those they go with: {moved[0]!r} has moved. "
            "Put them in the same order, or pass an array without labels"
        )
    return None


def shared_order(a: Any, b: Any) -> list[int] | slice:
    """The columns of `b` in the order of `a`, if both have the same labels. They need not."""
    first, second = axes_of(a), axes_of(b)
    if len(first) == len(second) == 2:
        with suppress(ValueError):
            return order("columns", second[1].labels, first[1].labels) or slice(None)
    return slice(None)


def keep_columns(model: Any, matrices: Sequence[Any], reset: bool) -> None:
    """Record the columns' labels in a fit, and afterwards refuse them in another order.

    scikit-learn does so only for a data frame whose labels are strings.
    """
    given = [axes[1].labels if len(axes := axes_of(X)) == 2 else None for X in matrices]
    if len(matrices) == 1 and _named(matrices[0]):
        given = given if not reset and hasattr(model, "_columns") else [None]
    if reset:
        vars(model).pop("_columns", None)
        if any(labels is not None for labels in given):
            model._columns = [None if labels is None else _texts(labels) for labels in given]
        return
    fitted = getattr(model, "_columns", None) or [getattr(model, "feature_names_in_", None)]
    if any(order("the columns", *pair) for pair in zip(given, fitted, strict=False)):
        raise ValueError("the columns must be in the same order as they were in fit")


def _named(X: Any) -> bool:
    return hasattr(X, "columns") and all(isinstance(label, str) for label in X.columns)


def _texts(labels: Any) -> list[str]:
    return list(map(str, labels.tolist() if hasattr(labels, "tolist") else labels))


def _counts(labels: Any) -> bool:
    """Whether these are 0, 1, 2, ..., which a data frame has when it is given no labels."""
    return all(str(label) == str(place) for place, label in enumerate(labels))
