"""The picture of several actions or parts, with a lane for each."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from pynmf.actions import ACTIONS, Actions
from pynmf.phases import Parts, segments_of
from pynmf.plots import literal, new_figure
from pynmf.plots.phases import shade_phases

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_LANE, _MARGIN = 1.15, 0.7  # Inches.
_LEAST_HEIGHT = 0.04  # Face widths. A lane is not stretched to show noise.


def plot_actions(actions: Actions, *, title: str = "") -> "Figure":
    """Draw each action with its phases, the blinks, and the head's movement.

    Parameters
    ----------
    actions : Actions
        From `face_actions`.
    title : str

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> plot_actions(face_actions("smile.mp4")).savefig("actions.png")  # doctest: +SKIP
    """
    signals, times = actions.signals, actions.times
    lanes = {name: (signals[name], actions.labels[name]) for name in ACTIONS}
    figure = _lanes(lanes, times, "time (s)", title, extra=1, right=0.98)
    for name, axes in zip(ACTIONS, figure.axes, strict=False):
        for side, style in (("left", "--"), ("right", ":")):
            if f"{name}_{side}" in signals:
                axes.plot(times, signals[f"{name}_{side}"], style, c="black", lw=0.6, label=side)
        axes.set_ylim(min(0, axes.dataLim.y0), max(axes.get_ylim()[1], _LEAST_HEIGHT))
    eyes, head = figure.axes[-2:]
    eyes.plot(times[actions.blinks], signals["eye_closure"][actions.blinks], "v", label="blink")
    _legend(figure)
    for name in ("x", "y", "turn", "nod"):
        head.plot(times, signals[f"head_{name}"], lw=1, label=name)
    head.legend(ncols=4, loc="upper right", fontsize=8)
    head.set_ylabel("head")
    figure.supylabel("face widths", size=10)
    return figure


def plot_parts(parts: Parts, times: ArrayLike | None = None, *, title: str = "") -> "Figure":
    """Draw each part's envelope and phases beside its image.

    Parameters
    ----------
    parts : Parts
        From `find_parts`.
    times : array of shape (time,), optional
        In seconds. Without them the axis counts frames.
    title : str

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> from pynmf.phases import demo_parts, find_parts
    >>> len(plot_parts(find_parts(demo_parts().frames)).axes)
    4
    """
    if not len(parts.labels):
        raise ValueError("there are no parts to draw: nothing moves in that clip")
    x = np.arange(parts.labels.shape[1]) if times is None else np.asarray(times)
    rows = enumerate(zip(parts.envelopes, parts.labels, strict=True), 1)
    unit = "frame" if times is None else "time (s)"
    figure = _lanes({f"part {k}": row for k, row in rows}, x, unit, title, extra=0, right=0.86)
    _legend(figure)
    for axes, image in zip(figure.axes, parts.images, strict=True):
        box = axes.get_position()
        beside = figure.add_axes((0.87, box.y0, 0.12, box.height), xticks=[], yticks=[])
        beside.imshow(
            np.atleast_2d(image), cmap="inferno", aspect=None if image.ndim > 1 else "auto"
        )
    return figure


def _lanes(
    lanes: Mapping[str, tuple[np.ndarray, np.ndarray]],
    x: np.ndarray,
    unit: str,
    title: str,
    extra: int,
    right: float,
) -> "Figure":
    height = _LANE * (len(lanes) + extra) + 2 * _MARGIN
    figure = new_figure(10, height)
    room = {"left": 0.11, "right": right, "bottom": 0.55 / height, "top": 1 - 0.85 / height}
    grid = figure.subplots(len(lanes) + extra, sharex=True, squeeze=False, gridspec_kw=room)[:, 0]
    for axes, (name, (level, labels)) in zip(grid, lanes.items(), strict=False):
        shade_phases(axes, segments_of(labels), x)
        axes.plot(x, level, color="black", lw=1.3 if len(x) < 3000 else 0.5)
        axes.set(ylabel=name.replace("_", " "), xlim=(x[0], x[-1]))
    grid[-1].set_xlabel(unit)
    figure.text(0.11, 1 - 0.35 / height, literal(title), fontsize=13, weight="bold")
    return figure


def _legend(figure: "Figure") -> None:
    pairs = (zip(*axes.get_legend_handles_labels()[::-1], strict=True) for axes in figure.axes)
    handles = {label: handle for pair in pairs for label, handle in pair}
    figure.axes[0].legend(
        handles.values(), handles, loc="lower left", bbox_to_anchor=(0, 1), ncols=8, frameon=False
    )
