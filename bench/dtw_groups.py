"""Barycentres and k-means under DTW, beside three peers: python -m bench dtw_groups.

Each library runs from its own start to its own end, on one thread. Local minima differ by a few
percent, so a row is a mean over several data sets, of which a slow peer gets fewer. A peer's
inertia is relative to ours: above 1 its result is worse. Ratios are to the fastest peer. "To its
inertia" is our time with the fewest iterations that match it. aeon takes minutes; to run only some
peers, name them: python -m bench.dtw_groups dtaidistance tslearn.
"""

import contextlib
import io
import random
import sys
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from aeon.clustering import TimeSeriesKMeans as AeonKMeans
from aeon.clustering.averaging import elastic_barycenter_average
from dtaidistance.clustering.kmeans import KMeans as DtaiKMeans
from dtaidistance.dtw_barycenter import dba_loop
from tslearn.barycenters import dtw_barycenter_averaging
from tslearn.clustering import TimeSeriesKMeans

from bench._common import table, timed
from pynmf.warping import DTWKMeans, dtw_average, dtw_matrix

Fit = Callable[[np.ndarray, int], Any]  # From the series and a seed to the centres.
CLUSTERS = 4
DATA_SETS = 6


def warped_copies(count: int, length: int, shapes: int, rng: np.random.Generator) -> np.ndarray:
    """Smooth shapes, each played at a changing speed, with noise."""
    knots = [np.convolve(rng.normal(size=60), np.hanning(9), "valid") for _ in range(shapes)]
    clocks = np.pad(rng.uniform(0.4, 1.6, (count, 5)).cumsum(axis=1), [(0, 0), (1, 0)])
    series = []
    for index, clock in enumerate(clocks):
        shape = knots[index % shapes]
        times = np.interp(np.linspace(0, 5, length), range(6), clock / clock[-1])
        series.append(np.interp(times, np.linspace(0, 1, len(shape)), shape / shape.std()))
    return np.array(series) + 0.1 * rng.normal(size=(count, length))


def walks(count: int, length: int, shapes: int, rng: np.random.Generator) -> np.ndarray:
    return rng.normal(size=(count, length)).cumsum(axis=1)


def dtai_kmeans(X: np.ndarray, seed: int) -> Any:
    random.seed(seed)
    np.random.seed(seed)  # noqa: NPY002
    model = DtaiKMeans(CLUSTERS, dists_options={"use_c": True}, show_progress=False)
    with contextlib.redirect_stdout(io.StringIO()):
        model.fit(X, use_parallel=False)
    return model.means


def our_average(X: np.ndarray, seed: int, **options: Any) -> Any:
    return [dtw_average(X, n_threads=1, **options)]


def our_kmeans(X: np.ndarray, seed: int, **options: Any) -> Any:
    return DTWKMeans(CLUSTERS, random_state=seed, n_threads=1, **options).fit(X).cluster_centers_


AVERAGES: dict[str, Fit] = {
    "aeon": lambda X, seed: [elastic_barycenter_average(X[:, None])],
    "dtaidistance": lambda X, seed: [dba_loop(X, use_c=True)],
    "tslearn": lambda X, seed: [dtw_barycenter_averaging(X)],
}
CLUSTERINGS: dict[str, Fit] = {
    "aeon": lambda X, seed: (
        AeonKMeans(CLUSTERS, distance="dtw", n_init=1, random_state=seed).fit(X).cluster_centers_
    ),
    "dtaidistance": dtai_kmeans,
    "tslearn": lambda X, seed: (
        TimeSeriesKMeans(CLUSTERS, metric="dtw", random_state=seed).fit(X).cluster_centers_
    ),
}


def measured(fit: Fit, sets: list[np.ndarray], **options: Any) -> tuple[float, np.ndarray]:
    """The mean time in milliseconds, and the inertia on each data set that fits in ten seconds."""
    times, inertias = [], []
    for seed, X in enumerate(sets):
        time, centers = timed(lambda X=X, seed=seed: fit(X, seed, **options), 0.03)
        times.append(time)
        distances = dtw_matrix(X, list(map(np.ravel, centers)), n_threads=1).min(axis=1)
        inertias.append(np.square(distances).sum())
        if sum(times) > 10:
            break
    return 1e3 * float(np.mean(times)), np.array(inertias)


def relative(inertias: np.ndarray, ours: np.ndarray) -> float:
    return float(np.mean(inertias / ours[: len(inertias)]))


def race(ours: Fit, peers: list[Fit], shapes: int) -> Iterator[list[Any]]:
    rng = np.random.default_rng(1)
    for fit in peers:
        fit(walks(12, 8, shapes, rng), 0)  # Compiles it.
    for count, length in (400, 24), (100, 400):
        for make in warped_copies, walks:
            sets = [make(count, length, shapes, rng) for _ in range(DATA_SETS)]
            time, inertias = measured(ours, sets)
            theirs = [measured(fit, sets) for fit in peers]
            fastest, goal = min(theirs, key=lambda result: result[0])
            shorter = (measured(ours, sets, max_iter=n) for n in (1, 2, 3, 4, 6, 8, 12, 20, 100))
            equal = next((own for own, found in shorter if relative(goal, found) >= 1), np.nan)
            yield [
                f"{count} {make.__name__.replace('_', ' ')} of {length}",
                time,
                *(f"{own:.0f} ({relative(found, inertias):.3f})" for own, found in theirs),
                fastest / time,
                equal,
                fastest / equal,
            ]


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    names = sys.argv[1:] or list(AVERAGES)
    header = ["series", "pynmf, ms", *(f"{name}, ms (inertia)" for name in names)]
    header += ["ratio", "to its inertia, ms", "ratio"]
    table("dtw_average", header, race(our_average, [AVERAGES[name] for name in names], 1))
    rows = race(our_kmeans, [CLUSTERINGS[name] for name in names], CLUSTERS)
    table(f"DTWKMeans, {CLUSTERS} clusters", header, rows)
