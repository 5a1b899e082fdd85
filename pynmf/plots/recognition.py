"""Basis images, and images beside their repair."""

import math
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pynmf._input import unmasked
from pynmf.plots import literal, new_figure

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from pynmf.recognition import MaxMarginNMF

MAX_REPAIRS = 16


def plot_basis(model: Any, image_shape: tuple[int, int] | None = None) -> "Figure":
    """Draw a fitted model's basis images in a grid, row by row, each on its own scale.

    A nonnegative basis runs from black at zero to white. A signed one is blue below zero and red
    above.

    Parameters
    ----------
    model : fitted estimator with ``components_``
    image_shape : (height, width), optional
        Needed only if the model was fitted to flat rows.

    Examples
    --------
    >>> from pynmf import SpatialNMF
    >>> from sklearn.datasets import load_digits
    >>> figure = plot_basis(SpatialNMF(12).fit(load_digits().images))
    >>> figure.axes[0].get_title()
    '12 basis images of SpatialNMF'
    """
    if not hasattr(model, "components_"):
        raise ValueError("model has no components_; call its fit first")
    basis = model.components_.reshape(len(model.components_), -1)
    shape = image_shape or getattr(model, "image_shape_", None)
    if shape is None or len(shape) != 2 or math.prod(shape) != basis.shape[1]:
        raise ValueError(
            f"image_shape must be (height, width) of {basis.shape[1]} pixels, since the model was "
            f"not fitted to a stack of images; got {image_shape!r}"
        )
    peaks = np.abs(basis).max(axis=1, keepdims=True)
    images = (basis / np.where(peaks > 0, peaks, 1)).reshape(-1, *shape)
    columns = min(len(images), math.ceil(math.sqrt(2 * len(images) * shape[0] / shape[1])))
    sheet = _contact_sheet(images, columns)

    height = min(max(8 * sheet.shape[0] / sheet.shape[1], 1), 8)
    figure = new_figure(8, height + 0.5, layout="constrained")
    axes = figure.subplots()
    colours, low = ("RdBu_r", -1) if (basis < 0).any() else ("gray", 0)
    axes.imshow(sheet, cmap=colours, vmin=low, vmax=1, interpolation="nearest")
    axes.set_axis_off()
    noun = "image" if len(images) == 1 else "images"
    axes.set_title(f"{len(images)} basis {noun} of {type(model).__name__}")
    return figure


def plot_repair(model: "MaxMarginNMF", images: ArrayLike) -> "Figure":
    """Draw each image above its repair and what changed, under the name that the model predicts.

    Parameters
    ----------
    model : MaxMarginNMF, fitted with repair
    images : array of shape (height, width) or (n, height, width)
        At most 16 images.

    Examples
    --------
    >>> from pynmf import MaxMarginNMF
    >>> from sklearn.datasets import load_digits
    >>> digits = load_digits()
    >>> model = MaxMarginNMF(12).fit(digits.images[:300], digits.target[:300])
    >>> plot_repair(model, digits.images[1]).axes[0].get_title()
    '1'
    """
    stack = unmasked("images", images)
    if stack.shape == getattr(model, "image_shape_", None):
        stack = stack[None]
    if stack.ndim and len(stack) > MAX_REPAIRS:
        raise ValueError(f"images has shape {stack.shape}; draw at most {MAX_REPAIRS} at a time")
    repaired = model.repair_images(stack)
    names = model.predict(stack)
    assert model.image_shape_ is not None
    height, width = model.image_shape_
    stack, repaired = (
        array.reshape(-1, height, width).astype(float) for array in (stack, repaired)
    )

    side = 1.3 * min(max(height / width, 0.6), 2)
    figure = new_figure(1.3 * len(stack) + 0.5, 3 * side + 0.5, layout="constrained")
    grid = figure.subplots(3, len(stack), squeeze=False, subplot_kw={"xticks": [], "yticks": []})
    for column, before, after, name in zip(grid.T, stack, repaired, names, strict=True):
        low, high = min(0, before.min(), after.min()), max(before.max(), after.max())
        column[0].imshow(before, cmap="gray", vmin=low, vmax=high)
        column[1].imshow(after, cmap="gray", vmin=low, vmax=high)
        column[2].imshow(after - before, cmap="RdBu_r", vmin=low - high or -1, vmax=high - low or 1)
        text = str(name)
        column[0].set_title(literal(text if len(text) <= 15 else text[:14] + "…"), fontsize=10)
    for axes, label in zip(grid[:, 0], ("image", "repaired", "change"), strict=True):
        axes.set_ylabel(label)
    return figure


def _contact_sheet(images: NDArray[Any], columns: int) -> NDArray[Any]:
    """One picture, with NaN in the gaps: an Axes for each image would take seconds to draw."""
    count, height, width = images.shape
    rows, gap = -(-count // columns), max(1, round(min(height, width) / 20))
    cells = np.full((rows * columns, height + gap, width + gap), np.nan)
    cells[:count, :height, :width] = images
    return np.block([list(row) for row in cells.reshape(rows, columns, *cells.shape[1:])])[
        :-gap, :-gap
    ]
