"""Default fits against an expert's script, curves of loss against time, and reads of a stream."""

import runpy
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

import pynmf
from bench._common import SHARED, table, timed
from bench._nmf import matrix, peer

rival = runpy.run_path(str(SHARED / "tools/rival.py"))


def curve(make: Callable[..., Any], X: Any, counts: tuple[int, ...]) -> list[tuple[float, float]]:
    """The time and the loss of whole fits of so many iterations."""
    wide, points = X.astype(float), []
    for count in counts:
        model = make(max_iter=count, tol=0)
        seconds, W = timed(partial(model.fit_transform, X), 0.5)
        points.append((seconds, rival["loss"](wide, W, model.components_)))
    return points


def to_lowest(X: Any, rank: int) -> Iterator[list[Any]]:
    ours = curve(partial(pynmf.NMF, rank, n_threads=1), X, (1, 2, 4, 8, 16, 200))
    counts = (4, 6, 9, 13, 20, 30, 45, 65, 90, 130, 200)
    theirs = [
        point
        for init in ("nndsvd", "random")
        for point in curve(partial(peer, rank, init=init), X, counts)
    ]
    lowest = min(loss for _, loss in ours + theirs)
    for share in (0.01, 0.001):
        a, b = (
            min((t for t, loss in points if loss <= (1 + share) * lowest), default=np.nan)
            for points in (ours, theirs)
        )
        yield [rank, f"{share:.1%}", 1e3 * b, 1e3 * a, b / a]


class Counted:
    """A stored array that counts how often it is read."""

    chunks = None

    def __init__(self, values: np.ndarray):
        self.values, self.shape, self.dtype, self.reads = values, values.shape, values.dtype, 0.0

    def __getitem__(self, key: Any) -> np.ndarray:
        self.reads += self.values[key].size / self.values.size
        return self.values[key]


def reads(shape: tuple[int, int]) -> list[Any]:
    X = Counted(matrix(*shape))
    pynmf.NMF(40, max_iter=10, tol=0, max_memory=X.values.nbytes / 2).fit(X)
    return ["{:,} x {:,}".format(*shape), round(X.reads, 1)]


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    inputs = list(rival["inputs"]())
    with threadpool_limits(1):
        table(
            "The default fit against extrapolated HALS on a compression, in NumPy",
            ["data", "above the lowest loss, %", "pynmf, ms", "x"],
            ([name, *rival["race"](X, rank).values()] for name, X, rank in inputs),
        )
        table(
            "Sparse single-cell counts, to within a share of the lowest loss",
            ["rank", "within", "scikit-learn, ms", "pynmf, ms", "x"],
            (row for rank in (10, 20) for row in to_lowest(inputs[-1][1], rank)),
        )
    shapes = [(2000, 4000), (8000, 1500), (300, 40_000)]
    table("A streamed fit of ten iterations at rank 40", ["X", "reads"], map(reads, shapes))
