"""From labels of any type to class numbers."""

from contextlib import suppress
from typing import Any

import numpy as np
from sklearn.utils import column_or_1d

MAX_SCORES = 2**28  # Samples times classes: a fit holds a few float64 matrices of this size.


def number_classes(y: Any, samples: int) -> tuple[np.ndarray, np.ndarray]:
    """The distinct labels, sorted if they can be, and each sample's index into them."""
    if y is None:
        raise ValueError("MaxMarginNMF requires y to be passed, but the target y is None")
    if np.ma.is_masked(y):
        raise ValueError("y has masked entries; label every sample")
    if not (type(y) is np.ndarray and y.ndim == 1 and y.dtype.kind in "biuSU"):
        y = column_or_1d(y, warn=True)
    if len(y) != samples:
        raise ValueError(f"X has {samples} samples, but y has {len(y)} labels; give one for each")
    classes, numbers = _distinct(y) if y.dtype == object else np.unique(y, return_inverse=True)
    for label in classes:
        inexact = isinstance(label, float | np.floating)
        if label is None or (inexact and not np.isfinite(label)):
            raise ValueError(
                f"Input y contains NaN, infinity or None ({label}); label every sample"
            )
        if inexact and label % 1:
            raise ValueError(
                f"Unknown label type: y is continuous ({label}), but must name classes"
            )
    if len(classes) < 2:
        raise ValueError(f"y holds only one class, {classes[0]}; a classifier needs two or more")
    if samples * len(classes) > MAX_SCORES:
        raise ValueError(
            f"{samples:,} samples times {len(classes):,} classes is above the limit of "
            f"{MAX_SCORES:,}; use fewer samples of each class"
        )
    return classes, numbers


def _distinct(y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    classes = list(dict.fromkeys(y))
    with suppress(TypeError):  # Such as enumerations, which have no order.
        classes = sorted(classes)
    numbers = {label: number for number, label in enumerate(classes)}
    return np.fromiter(classes, object), np.array([numbers[label] for label in y])
