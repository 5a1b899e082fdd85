"""DTW as the textbook has it, and random problems to compare on."""

import math

import numpy as np
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st

# For each pattern: how far back a step starts, and how often it counts its cell. Ties go first.
STEPS = {
    "symmetric1": [(1, 1, 1), (1, 0, 1), (0, 1, 1)],
    "symmetric2": [(1, 1, 2), (1, 0, 1), (0, 1, 1)],
    "asymmetric": [(1, 1, 1), (1, 0, 1), (1, 2, 1)],
}
METRICS = ["squared", "absolute", "euclidean", "cosine"]


def local_costs(a, b, metric="squared"):
    a, b = (np.asarray(x, float).reshape(len(x), -1) for x in (a, b))
    if metric == "cosine":
        lengths = np.linalg.norm(a, axis=1)[:, None], np.linalg.norm(b, axis=1)
        cosines = a @ b.T / np.maximum(lengths[0] * lengths[1], 1e-300)
        return np.where(lengths[0] + lengths[1] == 0, 0, 1 - cosines)
    differences = np.abs(a[:, None] - b)
    if metric == "absolute":
        return differences.sum(axis=2)
    squares = (differences**2).sum(axis=2)
    return squares if metric == "squared" else np.sqrt(squares)


def band(n, m, radius=None, max_slope=None, open_begin=False, open_end=False):
    i, j = np.indices((n, m))
    inside = np.ones((n, m), bool)
    if radius is not None:
        inside &= (-radius - max(0, n - m) <= j - i) & (j - i <= radius + max(0, m - n))
        if open_end:
            inside &= j - i <= radius
        if open_begin and m > n:
            inside &= j - i >= m - n - radius
    if max_slope is not None:
        for x, y in (i * m, j * n), ((n - 1 - i) * m, (m - 1 - j) * n):
            inside &= (x <= max_slope * y) & (y <= max_slope * x)
    return inside


def warp(
    costs,
    radius=None,
    max_slope=None,
    steps="symmetric1",
    penalty=0.0,
    open_begin=False,
    open_end=False,
):
    """The least cost and its path; infinity and None if there is no path."""
    n, m = costs.shape
    cells = np.argwhere(
        band(n, m, radius, max_slope, open_begin, open_end) & (costs < math.inf)
    ).tolist()
    costs, total, before = costs.tolist(), {}, {}
    for i, j in cells:
        best = costs[i][j] if i == 0 and (j == 0 or open_begin) else math.inf
        for di, dj, weight in STEPS[steps]:
            extra = weight * costs[i][j] + (0 if di == dj else penalty)
            if (candidate := total.get((i - di, j - dj), math.inf) + extra) < best:
                best, before[i, j] = candidate, (i - di, j - dj)
        total[i, j] = best
    ends = range(m) if open_end else [m - 1]
    by_length = steps == "symmetric2" and not open_begin
    j = min(ends, key=lambda j: total.get((n - 1, j), math.inf) / (n + j + 1 if by_length else 1))
    cost = total.get((n - 1, j), math.inf)
    path = [(n - 1, j)]
    while path[-1] in before:
        path.append(before[path[-1]])
    return cost, (np.array(path[::-1]) if cost < math.inf else None)


def path_cost(
    costs,
    path,
    radius=None,
    max_slope=None,
    steps="symmetric1",
    penalty=0.0,
    open_begin=False,
    open_end=False,
):
    """Checks that a path obeys the options, and adds it up."""
    n, m = costs.shape
    assert (path[0, 0], path[-1, 0]) == (0, n - 1)
    assert open_begin or path[0, 1] == 0
    assert open_end or path[-1, 1] == m - 1
    assert path.min() >= 0
    assert band(n, m, radius, max_slope, open_begin, open_end)[*path.T].all()
    weight_of = {(di, dj): weight for di, dj, weight in STEPS[steps]}
    moves = [tuple(move) for move in np.diff(path, axis=0).tolist()]
    weights = [1] + [weight_of[move] for move in moves]
    return weights @ costs[*path.T].astype(float) + penalty * sum(di != dj for di, dj in moves)


@st.composite
def options(draw):
    """Any allowed combination of bands, steps, penalty and ends."""
    chosen = {
        "radius": draw(st.none() | st.integers(0, 6) | st.integers(0, 40)),
        "steps": draw(st.sampled_from(["symmetric1", *STEPS])),
        "penalty": draw(st.sampled_from([0.0, 0.0, 0.5, 3.0])),
    }
    ends = draw(st.sampled_from(["closed", "closed", "itakura", "open"]))
    if ends == "itakura":
        chosen["max_slope"] = draw(st.sampled_from([1.0, 1.5, 2.0, 3.7, 100.0]))
    if ends == "open":
        chosen["open_begin"], chosen["open_end"] = draw(st.sampled_from([(1, 0), (0, 1), (1, 1)]))
        if chosen["open_begin"] and chosen["open_end"]:
            chosen["radius"] = None
    return chosen


def second_length(n, most):
    """Often near n, since only then can a band be narrow."""
    return lengths(most) | st.integers(max(n - 4, 1), n + 4)


def lengths(most):
    """Lengths that favour the sides of strips and vectors."""
    edges = [n for n in (1, 2, 3, 8, 9, 16, 17, 31, 32, 33, 63, 64, 65, 129) if n <= most]
    return st.sampled_from(edges) | st.integers(1, most)


generators = st.integers(0, 2**32).map(np.random.default_rng)
precisions = st.sampled_from([np.float64, np.float32])
# The isa fixture holds for all of a test's examples.
on_each_isa = settings(
    max_examples=120, suppress_health_check=[HealthCheck.function_scoped_fixture]
)
