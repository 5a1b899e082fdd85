"""Time warping, beside aeon, dtaidistance and tslearn: python -m bench dtw.

Each peer gets its fastest call that is correct: dtaidistance its C functions directly, without
pruning, and aeon the transposed view of a (time, dim) array. The ratio is to the fastest of them.
"""

import math
import subprocess
import sys
from collections.abc import Callable, Iterator
from importlib.metadata import version
from typing import Any

import numpy as np
from aeon import distances as aeon
from dtaidistance import dtw as dtai
from dtaidistance import dtw_cc
from tslearn import metrics as tslearn

import pynmf
from bench._common import DATA, table, timed
from pynmf.warping import dtw, dtw_distance, dtw_from_costs, dtw_matrix, dtw_nearest

Call = Callable[[], Any]
PEERS = ["aeon", "dtaidistance", "tslearn"]
HEADER = ["what", "pynmf, ms", *PEERS, "ratio"]
rng = np.random.default_rng(0)


def walks(count: int, length: int, *dims: int) -> np.ndarray:
    return rng.normal(size=(count, length, *dims)).cumsum(axis=1)


def milliseconds(call: Call, budget: float = 0.25) -> tuple[float, Any]:
    """The best time of a call, and its result. Short calls are timed in runs of 0.1 ms."""
    once, result = timed(call, budget / 5)
    if once > budget:
        return 1e3 * once, result
    repeats = range(math.ceil(1e-4 / once))
    return 1e3 * timed(lambda: [call() for _ in repeats], budget)[0] / len(repeats), result


def race(what: str, ours: Call, peers: dict[str, Call]) -> list[Any]:
    """A row of times. Every peer must return what we do."""
    own, expected = milliseconds(ours)
    times = {}
    for name, call in peers.items():
        times[name], answer = milliseconds(call)
        np.testing.assert_allclose(answer, expected, rtol=1e-9, err_msg=f"{what}: {name}")
    return [what, own, *(times.get(name, "-") for name in PEERS), min(times.values()) / own]


def bands(length: int, radius: int | None) -> tuple[float | None, dict[str, Any], dict[str, Any]]:
    """One band, as aeon, dtaidistance and tslearn each name it."""
    if radius is None:
        return None, {}, {}
    return (radius + 0.5) / length, {"window": radius + 1}, {"sakoe_chiba_radius": radius}


def distance_calls(
    a: np.ndarray, b: np.ndarray, radius: int | None
) -> tuple[Call, dict[str, Call]]:
    share, window, sakoe = bands(len(a), radius)
    x, y = a.T, b.T
    in_c = dtw_cc.distance if a.ndim == 1 else dtw_cc.distance_ndim
    peers = {
        "aeon": lambda: math.sqrt(aeon.dtw_distance(x, y, share, None)),
        "dtaidistance": lambda: in_c(a, b, **window),
        "tslearn": lambda: tslearn.dtw(a, b, **sakoe),
    }
    if len(a) > 10_000:
        del peers["tslearn"]  # It allocates every cell, also outside the band.
    return lambda: dtw_distance(a, b, radius, n_threads=1), peers


def path_calls(a: np.ndarray, b: np.ndarray, radius: int | None) -> tuple[Call, dict[str, Call]]:
    share, window, sakoe = bands(len(a), radius)
    in_c = dtw_cc.warping_path if a.ndim == 1 else dtw_cc.warping_path_ndim
    dims = a.shape[1:]
    return lambda: dtw(a, b, radius, n_threads=1).path, {
        "aeon": lambda: aeon.dtw_alignment_path(a.T, b.T, share, None)[0],
        "dtaidistance": lambda: in_c(a, b, *dims, **window),
        "tslearn": lambda: tslearn.dtw_path(a, b, **sakoe)[0],
    }


def matrix_calls(A: Any, radius: int | None) -> tuple[Call, dict[str, Call]]:
    share, window, sakoe = bands(len(A[0]), radius)
    channels_first = [np.atleast_2d(series.T) for series in A]
    settings = {"parallel": False, "use_pruning": False, "use_ndim": A[0].ndim > 1, **window}
    return lambda: dtw_matrix(A, radius=radius, n_threads=1), {
        "aeon": lambda: np.sqrt(aeon.dtw_pairwise_distance(channels_first, window=share, n_jobs=1)),
        "dtaidistance": lambda: dtai.distance_matrix_fast(A, **settings),
        "tslearn": lambda: tslearn.cdist_dtw(A, **sakoe),
    }


def compile_peers() -> None:
    tslearn.dtw_path_from_metric(np.ones((2, 2)), metric="precomputed")
    for A in walks(2, 9), walks(2, 9, 2):
        for radius in None, 1:
            for _, peers in (
                distance_calls(*A, radius),
                path_calls(*A, radius),
                matrix_calls(A, radius),
            ):
                for call in peers.values():
                    call()


def band_name(radius: int | None) -> str:
    return "" if radius is None else f", radius {radius}"


def pairs() -> Iterator[list[Any]]:
    scalars = [((n,), radius) for n in (128, 1000, 10_000) for radius in (None, n // 10)]
    vectors = [((128, 50), None), ((1000, 50), None), ((1000, 50), 5), ((1000, 3), None)]
    others = [((100_000, 3), 2), ((150, 4096), None), ((100_000,), 1), ((100_000,), 10)]
    others += [((1000, 12), 5), ((300, 64), 3), ((1000, 50), 0)]
    others += [((1000, 4096), 0), ((1000, 4096), 1)]
    for shape, radius in [
        ((4,), None),
        ((16,), None),
        ((8, 50), None),
        *scalars,
        *vectors,
        *others,
    ]:
        what = f"distance, {' x '.join(map(str, shape))}{band_name(radius)}"
        yield race(what, *distance_calls(*walks(2, *shape), radius))
    for shape, radius in [((16,), None), *scalars[:5], vectors[1]]:
        what = f"path, {' x '.join(map(str, shape))}{band_name(radius)}"
        yield race(what, *path_calls(*walks(2, *shape), radius))
    for dims in 1, 50, 4096:
        a, b = walks(1, 1000, dims)[0], walks(1, 3, dims)[0]
        yield race(f"distance, 1000 x {dims} against 3 frames", *distance_calls(a, b, None))
    for length in 150, 3000:
        costs = rng.random((length, length))
        yield race(
            f"path through a cost matrix, {length} x {length}",
            lambda costs=costs: dtw_from_costs(costs, n_threads=1).path,
            {"tslearn": lambda c=costs: tslearn.dtw_path_from_metric(c, metric="precomputed")[0]},
        )


def batches() -> Iterator[list[Any]]:
    yield race("200 series of 256", *matrix_calls(walks(200, 256), None))
    yield race("200 series of 256, radius 25", *matrix_calls(walks(200, 256), 25))
    yield race("200 series of 256, radius 2", *matrix_calls(walks(200, 256), 2))
    yield race("300 series of 16", *matrix_calls(walks(300, 16), None))
    unequal = [walks(1, length)[0] for length in rng.integers(50, 400, 80)]
    yield race("80 series of 50 to 400", *matrix_calls(unequal, None))
    yield race("40 series of 128 x 12", *matrix_calls(walks(40, 128, 12), None))


def searches() -> Iterator[list[Any]]:
    gun, pig = (np.load(DATA / f"sequences/ucr_{name}.npz") for name in ("GunPoint", "PigCVP"))
    for what, queries, candidates, radius in [
        ("GunPoint", gun["X_test"], gun["X_train"], None),
        ("PigCVP, 40 queries", pig["X_test"][:40], pig["X_train"], 220),
        ("20 walks of 256 among 5000", walks(20, 256), walks(5000, 256), None),
        ("20 walks of 256 among 5000", walks(20, 256), walks(5000, 256), 25),
    ]:
        problem = queries, candidates, radius
        full, matrix = milliseconds(lambda p=problem: dtw_matrix(*p, n_threads=1))
        pruned, found = milliseconds(lambda p=problem: dtw_nearest(*p, n_threads=1))
        np.testing.assert_array_equal(found.indices[:, 0], matrix.argmin(axis=1))
        yield [what + band_name(radius), pruned, full, full / pruned]


def scaling() -> Iterator[list[Any]]:
    ecg = tuple(np.load(DATA / "sequences/aami3.npz").values())
    for what, call, inputs in [
        ("all pairs of 200 series of 256", dtw_matrix, [walks(200, 256)]),
        ("distance, 10000", dtw_distance, walks(2, 10_000)),
        ("distance, 3000 x 50", dtw_distance, walks(2, 3000, 50)),
        ("path, two ECG traces of 43000", lambda *x, **k: dtw(*x, **k).path, ecg),
    ]:
        singles = [x.astype(np.float32) for x in inputs]
        (one, answer), (two, same), (single, _) = (
            milliseconds(lambda f=call, x=x, n=n: f(*x, n_threads=n), 0.7)
            for x, n in [(inputs, 1), (inputs, 2), (singles, 1)]
        )
        np.testing.assert_array_equal(answer, same)
        yield [what, one, two, one / two, single]


def fresh_process(code: str) -> float:
    """What a new interpreter prints."""
    return float(subprocess.check_output([sys.executable, "-c", code]))


def footprint() -> Iterator[list[Any]]:
    ecg = f"import numpy, pynmf; pynmf.dtw(*numpy.load('{DATA}/sequences/aami3.npz').values())\n"
    peak = "print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"
    if sys.platform == "linux":
        yield [
            "peak memory of a process that finds the ECG path, MB",
            fresh_process(ecg + peak) / 1e3,
        ]
    first_call = (
        "import numpy, time; start = time.perf_counter()\n"
        "import pynmf; pynmf.dtw([1, 2], [3]); print(time.perf_counter() - start)"
    )
    yield [
        "import and first call, after NumPy, ms",
        1e3 * min(map(fresh_process, [first_call] * 5)),
    ]


if __name__ == "__main__":
    print(pynmf.build_info()["isa"], {name: version(name) for name in PEERS})
    compile_peers()
    table("DTW of one pair: float64, one thread", HEADER, pairs())
    table("DTW of all pairs: float64, one thread", HEADER, batches())
    table("Nearest neighbour", ["what", "dtw_nearest, ms", "dtw_matrix, ms", "ratio"], searches())
    table(
        "Threads and precision", ["what", "one, ms", "two, ms", "ratio", "float32, ms"], scaling()
    )
    table("Footprint", ["what", "measured"], footprint())
