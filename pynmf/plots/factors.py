"""A picture of any factorisation: each component beside its coefficients."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from pynmf.plots import literal, new_figure

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

MOST_COMPONENTS = 12
_MOST_BARS, _MOST_NAMED, _MOST_POINTS = 60, 24, 2000


def plot_factors(
    coefficients: np.ndarray,
    components: np.ndarray,
    *,
    rows: Sequence[str] = (),
    columns: Sequence[str] = (),
    times: np.ndarray | None = None,
    title: str = "",
) -> "Figure":
    """Draw the strongest components, 12 at most, each beside its coefficients.

    Parameters
    ----------
    coefficients : array of shape (n_samples, n_components)
    components : array of shape (n_components, n_features) or (n_components, height, width)
    rows, columns : sequence of str, optional
        Names. Among many named columns, such as words, a component's largest are listed.
    times : array of shape (n_samples,), optional
        In seconds.
    title : str

    Examples
    --------
    >>> len(plot_factors(np.ones((30, 2)), np.ones((2, 8, 8))).axes)
    4
    """
    coefficients, components = np.asarray(coefficients), np.asarray(components)
    rank, images = len(components), components.ndim == 3
    if coefficients.ndim != 2 or coefficients.shape[1] != rank or components.ndim not in (2, 3):
        raise ValueError(
            f"coefficients of shape {coefficients.shape} do not fit components of shape "
            f"{components.shape}"
        )
    strengths = _lengths(coefficients.T) * _lengths(components.reshape(rank, -1))
    shown = np.sort(np.argsort(-strengths, kind="stable")[:MOST_COMPONENTS])
    if len(shown) < rank:
        title += f"\nthe {len(shown)} strongest of {rank} components"
    height = 1.0 * len(shown) + 1.9
    figure = new_figure(12, height)
    figure.suptitle("\n".join(map(literal, title.split("\n"))), y=1 - 0.1 / height, va="top")
    margins = {"left": 0.07, "right": 0.98, "top": 1 - 0.9 / height, "bottom": 1 / height}
    ratios = (1, 6) if images else (1, 1)
    grid = figure.subplots(
        len(shown), 2, squeeze=False, width_ratios=ratios, gridspec_kw=margins | {"wspace": 0.12}
    )
    lists = len(columns) > _MOST_NAMED and not all(name[:1].isdigit() for name in columns)
    for place, (k, (left, right)) in enumerate(zip(shown, grid, strict=True)):
        color, last = f"C{place % 10}", place == len(shown) - 1
        if images:
            left.imshow(components[k], cmap="gray", vmin=0)
            left.set(xticks=[], yticks=[])
        elif lists:
            _list_largest(left, components[k], columns, color)
        else:
            _profile(left, components[k], columns, None, color, "column" if last else "")
        left.set_ylabel(str(k + 1), rotation=0, ha="right", va="center", weight="bold", color=color)
        across = "row" if times is None else "seconds"
        _profile(right, coefficients[:, k], rows, times, color, across if last else "")
    grid[0, 0].set_title("component" + ": its largest entries" * lists, size=10)
    grid[0, 1].set_title("coefficients", size=10)
    return figure


def _lengths(rows: np.ndarray) -> np.ndarray:
    """Relative to the largest entry, so that nothing overflows."""
    return np.linalg.norm(rows / (np.abs(rows).max() or 1), axis=1)


def _short(name: str, length: int) -> str:
    return literal(name if len(name) <= length else name[: length - 1] + "…")


def _list_largest(axes: "Axes", values: np.ndarray, names: Sequence[str], color: str) -> None:
    largest = [j for j in np.argsort(-values, kind="stable")[:6] if values[j] > 0]
    axes.barh(range(len(largest)), values[largest], color=color, alpha=0.35)
    for place, j in enumerate(largest):
        where = axes.get_yaxis_transform()
        axes.text(0.01, place, _short(names[j], 60), transform=where, va="center", size=7)
    axes.set(xticks=[], yticks=[], ylim=(5.6, -0.6))
    axes.spines[["top", "right", "bottom"]].set_visible(False)


def _profile(
    axes: "Axes", values: np.ndarray, names: Sequence[str], times: Any, color: str, caption: str
) -> None:
    """Values along an axis, which is labelled only if it has a caption."""
    count = len(values)
    x = np.arange(1, count + 1) if times is None else np.asarray(times)
    if count > _MOST_POINTS:  # The range of each run of values, so that no peak is lost.
        starts = np.linspace(0, count, _MOST_POINTS // 2, endpoint=False).astype(int)
        low, high = np.minimum.reduceat(values, starts), np.maximum.reduceat(values, starts)
        axes.fill_between(x[starts], low, high, color=color, linewidth=0.8)
    elif count <= _MOST_BARS and times is None:
        edges = np.add.outer(x, [-0.4, 0.4]).ravel()
        axes.fill_between(
            edges,
            np.repeat(values, 2) * np.tile([1, 0], count),
            step="post",
            color=color,
            linewidth=0,
        )
    else:
        axes.plot(x, values, color=color, linewidth=1.2)
    axes.set_ylim(bottom=min(0, values.min()))
    axes.margins(x=0.01)
    axes.locator_params(axis="y", nbins=2)
    axes.spines[["top", "right"]].set_visible(False)
    axes.tick_params(labelsize=8)
    axes.yaxis.set_major_formatter("{x:.5g}")
    if not caption:
        axes.set_xticks([])
    elif len(names):
        ticks = range(0, count, 1 if count <= _MOST_NAMED else -(-count // 12))
        labels = [_short(names[i], 16) for i in ticks]
        axes.set_xticks(x[ticks], labels, rotation=45, ha="right", rotation_mode="anchor")
    else:
        axes.locator_params(axis="x", integer=times is None)
        axes.set_xlabel(caption)
