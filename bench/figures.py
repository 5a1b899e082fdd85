"""The plots, and choosing a parameter. `bench.phases` times `plot_phases`."""

import warnings
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from threadpoolctl import threadpool_limits

import pynmf
from bench._common import table, timed
from bench._nmf import matrix
from bench.losses import weighted_updates
from bench.phases import png
from pynmf.phases import demo_clip
from pynmf.plots.alignment import plot_alignment
from pynmf.plots.factors import plot_factors
from pynmf.plots.recognition import plot_basis, plot_repair
from pynmf.plots.selection import plot_selection


def redrawn(figure: Figure) -> bytes:
    """The figure's images and lines, on a grid of subplots with matplotlib's defaults."""
    plain = Figure(figure.get_size_inches(), figure.dpi, layout="constrained")
    side = int(np.ceil(len(figure.axes) ** 0.5))
    for place, source in enumerate(figure.axes, 1):
        axes = plain.add_subplot(side, side, place)
        for image in source.images:
            axes.imshow(image.get_array())
            axes.set_axis_off()
        for line in source.lines:
            axes.plot(*line.get_data())
    return png(plain)


def plots() -> Iterator[list[Any]]:
    frames = demo_clip().frames
    draws = {}
    for repeats in (1, 10):
        clip = frames.repeat(repeats, 0)
        result, model = pynmf.align(clip, clip[::2]), pynmf.NMF(17)
        W = model.fit_transform(clip)
        name = f", {len(clip):,} frames"
        draws["plot_alignment" + name] = partial(plot_alignment, result, clip, clip[::2])
        draws["plot_factors" + name] = partial(plot_factors, W, model.components_)
    faces = frames[:, ::3, ::3]
    classifier = pynmf.MaxMarginNMF(17).fit(faces, demo_clip().labels)
    draws["plot_basis"] = partial(plot_basis, classifier)
    draws["plot_repair"] = partial(plot_repair, classifier, faces[:8])
    draws["plot_selection"] = partial(
        plot_selection, pynmf.select_rank(matrix(40, 30), range(1, 9))
    )
    for name, draw in draws.items():
        ours = timed(lambda draw=draw: png(draw()))[0]
        theirs = timed(partial(redrawn, draw()))[0]
        yield [name, 1e3 * ours, 1e3 * theirs, theirs / ours]


def selections() -> Iterator[list[Any]]:
    for shape in [(12, 9), (90, 3100), (3100, 90)]:
        X = matrix(*shape)
        kept = (np.random.default_rng(0).random(shape) > 0.1).astype(X.dtype)
        for name, ranks, select in [
            (
                "select_rank",
                (1, 3, 8),
                partial(pynmf.select_rank, X, (1, 3, 8), pynmf.NMF(n_threads=1)),
            ),
            (
                "select_smoothness",
                (3, 3, 3),
                partial(pynmf.select_smoothness, X, (0, 0.1, 3), pynmf.SFNMF(3, n_threads=1)),
            ),
        ]:
            ours = timed(partial(select, n_repeats=1), 0.3)[0]
            theirs = sum(
                timed(partial(weighted_updates, X, kept, rank, 100), 0.1)[0] for rank in ranks
            )
            yield ["{}, {} x {}".format(name, *shape), 1e3 * ours, 1e3 * theirs, theirs / ours]


if __name__ == "__main__":
    warnings.filterwarnings("ignore", "Maximum number of iterations|the best")
    with threadpool_limits(1):
        table("Plots, to PNG", ["call", "pynmf, ms", "plain matplotlib, ms", "x"], plots())
        table("Choosing among three values", ["call", "pynmf, ms", "NumPy, ms", "x"], selections())
