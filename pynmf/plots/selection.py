"""The picture of a search for the rank or the smoothness."""

from typing import TYPE_CHECKING

from pynmf.plots import new_figure

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from pynmf.factorization.selection import Selection


def plot_selection(selection: "Selection") -> "Figure":
    """Draw the held-out and the training loss against the parameter, and mark the choice.

    Lines are means over the repeats, and bands span them.

    Examples
    --------
    >>> import numpy as np
    >>> from pynmf.factorization import select_rank
    >>> X = np.outer(np.arange(1, 21), np.arange(1, 31))
    >>> plot_selection(select_rank(X, [1, 2, 3])).axes[0].get_xlabel()
    'rank'
    """
    figure = new_figure(6, 4, layout="constrained")
    axes, values = figure.add_subplot(), selection.values
    name = "rank" if selection.parameter == "n_components" else selection.parameter
    for label, losses, color in [
        ("held-out entries", selection.held_out, "C0"),
        ("training entries", selection.training, "0.55"),
    ]:
        axes.plot(values, losses.mean(1), "o-", color=color, label=label, markersize=4)
        axes.fill_between(values, losses.min(1), losses.max(1), color=color, alpha=0.2, lw=0)
    axes.axvline(selection.best, color="C3", linestyle="--", label=f"chosen: {selection.best:g}")
    if name == "rank":
        axes.locator_params(axis="x", integer=True)
    elif values.any():
        least = values[values > 0].min()
        axes.set_xscale("symlog", linthresh=least, linscale=0.5)
        axes.set_xlim(values[0] - 0.3 * least, 1.5 * values[-1])
    if 0 < 10 * selection.training.min() < selection.held_out.max():
        axes.set_yscale("log")
    axes.set(xlabel=name, ylabel="loss, as a share of a constant's")
    axes.legend(frameon=False)
    return figure
