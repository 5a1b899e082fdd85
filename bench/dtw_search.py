"""Searches, video and near copies under DTW, on one thread: python -m bench dtw_search."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from threadpoolctl import threadpool_limits

from bench._common import table, timed
from pynmf.warping import dtw, dtw_from_costs, dtw_matrix, dtw_nearest, dtw_search

rng = np.random.default_rng(0)
POINTS = 1_000_000


def walks(count: int, length: int) -> np.ndarray:
    return rng.normal(size=(count, length)).cumsum(axis=1)


def standardised(rows: np.ndarray) -> np.ndarray:
    out = np.empty(rows.shape)
    for first in range(0, len(rows), 256):
        part = rows[first : first + 256]
        out[first : first + 256] = (part - part.mean(1, keepdims=True)) / part.std(1, keepdims=True)
    return out


def searches() -> Iterator[list[Any]]:
    """The mean over five patterns. The windows of 1,024 take 8 GB; making them is not timed."""
    series = walks(1, POINTS)[0]
    for length in 128, 1024:
        patterns = standardised(walks(5, length))
        windows = standardised(sliding_window_view(series, length))
        for radius in length // 20, length // 10:
            times = []
            for pattern in patterns:
                own, found = timed(partial(dtw_search, pattern, series, radius, n_threads=1), 0.1)
                nearest = partial(dtw_nearest, [pattern], windows, radius, n_threads=1)
                other, same = timed(nearest, 0)
                assert found.starts == same.indices
                np.testing.assert_allclose(found.distances, same.distances[0], rtol=1e-9)
                times.append([own, other])
            own, other = 1e3 * np.mean(times, axis=0)
            yield [length, radius, own, other, other / own]


def neighbours() -> Iterator[list[Any]]:
    queries, candidates = walks(200, 100), walks(20_000, 100)
    for what, *problem in [
        ("walks", queries, candidates),
        ("standardised walks", standardised(queries), standardised(candidates)),
        ("white noise", *(rng.normal(size=x.shape) for x in (queries, candidates))),
    ]:
        own, found = timed(partial(dtw_nearest, *problem, 3, n_threads=1), 0.5)
        full, matrix = timed(partial(dtw_matrix, *problem, 3, n_threads=1), 0)
        np.testing.assert_array_equal(found.indices[:, 0], matrix.argmin(axis=1))
        yield [what, 1e3 * own, 1e3 * full, full / own]


def by_product(a: np.ndarray, b: np.ndarray, dtype: type) -> Any:
    x, y = a.astype(dtype), b.astype(dtype)
    return dtw_from_costs(np.vecdot(x, x)[:, None] + np.vecdot(y, y) - 2 * (x @ y.T), n_threads=1)


def videos() -> Iterator[list[Any]]:
    a, b = rng.integers(0, 256, (2, 140, 29_000), np.uint8)
    own, result = timed(partial(dtw, a, b, n_threads=1))
    for dtype in np.float64, np.float32:
        other, expected = timed(partial(by_product, a, b, dtype))
        error = abs(expected.cost / result.cost - 1)
        yield [dtype.__name__, 1e3 * own, 1e3 * other, other / own, error]


def long_pairs() -> Iterator[list[Any]]:
    a, other = walks(2, 20_000)
    times = np.arange(len(a))
    for what, b in [
        ("another walk", other),
        ("a copy with noise", a + 0.05 * rng.normal(size=len(a))),
        ("a copy warped by up to 30 frames", np.interp(times + 30 * np.sin(times / 700), times, a)),
    ]:
        yield [what, 1e3 * timed(partial(dtw, a, b, n_threads=1), 0.3)[0]]


if __name__ == "__main__":
    threadpool_limits(1)
    header = ["pattern", "radius", "dtw_search, ms", "dtw_nearest on the windows, ms", "ratio"]
    table("A pattern in a walk of a million points", header, searches())
    header = ["series", "dtw_nearest, ms", "dtw_matrix, ms", "ratio"]
    table("200 queries among 20,000 of length 100, radius 3", header, neighbours())
    header = ["product in", "dtw, ms", "NumPy product, ms", "ratio", "error of the product"]
    table("Two uint8 videos of 140 x 29,000", header, videos())
    table("The path from a walk of 20,000 points", ["to", "ms"], long_pairs())
