"""Slow, literal forms of the alignment code, and clips with a known warp."""

import numpy as np
from hypothesis import strategies as st


def all_paths(n, m):
    if (n, m) == (1, 1):
        return [[(0, 0)]]
    before = [(n - i, m - j) for i, j in ((1, 1), (1, 0), (0, 1)) if n > i and m > j]
    return [[*path, (n - 1, m - 1)] for shape in before for path in all_paths(*shape)]


def assert_is_path(path, n, m):
    assert path.dtype == np.intp
    assert path[[0, -1]].tolist() == [[0, 0], [n - 1, m - 1]]
    assert {tuple(step) for step in np.diff(path, axis=0).tolist()} <= {(0, 1), (1, 0), (1, 1)}


def warped_views(lengths=(70, 90), shapes=((12, 10), (9, 14)), seed=0, noise=0.01):
    """Four sources seen through unrelated images, each view on its own clock.

    Returns both views, and the source time (0 to 1) of each of their frames.
    """
    rng = np.random.default_rng(seed)
    rates, shifts = rng.uniform(1, 4, 4) * max(1, lengths[0] / 150), rng.uniform(0, 1, 4)
    views, clocks = [], []
    for length, shape, bend in zip(lengths, shapes, (0.1, -0.1), strict=True):
        even = np.linspace(0, 1, length)
        clocks.append(even + bend * np.sin(2 * np.pi * even))
        sources = 1 + np.sin(2 * np.pi * (np.outer(clocks[-1], rates) + shifts))
        frames = np.tensordot(sources, rng.random((4, *shape)) ** 4, 1)
        views.append(frames + noise * rng.random(frames.shape))
    return *views, *clocks


def clock_error(path, clock_a, clock_b):
    """The mean gap between the source times of matched frames."""
    return abs(clock_a[path[:, 0]] - clock_b[path[:, 1]]).mean()


@st.composite
def sequences(draw, least=1, exponents=(0, 0, -30, 30)):
    """Short sequences of rows or images, of any content, type, magnitude and layout."""
    shape = (
        draw(st.integers(least, 12)),
        *draw(st.lists(st.integers(1, 7), min_size=1, max_size=2)),
    )
    rng = np.random.default_rng(draw(st.integers(0, 99)))
    values = rng.random(shape)
    values = draw(
        st.sampled_from(
            [values, values, values > 0.9, 0 * values, 0 * values + 0.7, 0 * values + values[0]]
        )
    )
    dtype = draw(st.sampled_from(["u1", "u2", "i8", "?", "f4", "f8", ">f8"]))
    factor = 10.0 ** draw(st.sampled_from(exponents)) if "f" in dtype else 255
    values = (values * factor).astype(dtype)
    values = draw(
        st.sampled_from(
            [values, np.asfortranarray(values), values[::-1], values.repeat(2, -1)[..., ::2]]
        )
    )
    values.flags.writeable = False
    return values


def warped_group(count, seed=0):
    """Views of four sources, of many lengths and sizes, and the source times of their frames."""
    rng = np.random.default_rng(seed)
    rates, shifts = rng.uniform(1, 4, 4), rng.uniform(0, 1, 4)
    views, clocks = [], []
    for _ in range(count):
        even = np.linspace(0, 1, rng.integers(60, 90))
        clocks.append(even + rng.uniform(-0.1, 0.1) * np.sin(2 * np.pi * even))
        sources = 1 + np.sin(2 * np.pi * (np.outer(clocks[-1], rates) + shifts))
        frames = np.tensordot(sources, rng.random((4, *rng.integers(8, 14, 2))) ** 4, 1)
        views.append(frames + 0.01 * rng.random(frames.shape))
    return views, clocks


def group_cost(series, path):
    """Twice the squared distances from the mean, over the ticks of a path."""
    along = np.array([rows[frames] for rows, frames in zip(series, path.T, strict=True)])
    return 2 * np.square(along - along.mean(axis=0)).sum()
