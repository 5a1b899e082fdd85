"""What each way in costs: C++, Cython and Python beside the peer, and the first call."""

import ctypes
import math
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse
from threadpoolctl import threadpool_limits

import pynmf
from bench._common import cases, table, timed
from bench._nmf import matrix, peer
from bench.dtw import distance_calls, matrix_calls, path_calls, walks
from pynmf._runtime import get_cmake_dir

HERE = Path(__file__).parent
HEADER = ["call", "input", "C++, us", "Cython", "Python", "peer", "least ratio"]
Row = list[object]
Call = Callable[[], Any]
FORMS = {
    "uint8": lambda X: X.astype(np.uint8),
    "float32": lambda X: X.astype(np.float32),
    "float64": lambda X: X.astype(np.float64),
    "strided": lambda X: np.repeat(X, 2, axis=1)[:, ::2],
}


class Array(ctypes.Structure):
    _fields_ = [("data", ctypes.c_void_p), ("layout", 5 * ctypes.c_ssize_t)]


def run(*command: object, **options: object) -> bytes:
    return subprocess.check_output([str(part) for part in command], **options)


class Callers:
    """A C++ library and a Cython extension, built as a user would build them."""

    def __init__(self, folder: Path) -> None:
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        tool = partial(run, cwd=folder, env=os.environ | {"PATH": path})
        settings = "-GNinja", "-DCMAKE_BUILD_TYPE=Release", f"-Dpynmf_DIR={get_cmake_dir()}"
        tool("cmake", *settings, "-S", HERE / "_native", "-B", folder)
        tool("cmake", "--build", folder)
        shutil.copy(HERE.parent / "tests/embedding/extension/outside.pyx", folder)
        shutil.copy(HERE / "_native/cython_caller.pyx", folder)
        tool("cythonize", "-qi", "cython_caller.pyx")
        sys.path.append(str(folder))
        self.cython = import_module("cython_caller")
        self.library = ctypes.CDLL(folder / "libcaller.so")

    def in_cpp(self, task: str, *arrays: np.ndarray) -> Callable[[int], Any]:
        views = [
            Array(x.ctypes.data, (x.itemsize, *x.shape, *(s // x.itemsize for s in x.strides)))
            for x in arrays
        ]
        return lambda repeats: self.library.call(task.encode(), ctypes.c_ssize_t(repeats), *views)

    def in_cython(self, task: str, *arrays: np.ndarray) -> Callable[[int], Any]:
        return lambda repeats: self.cython.call(task, repeats, *arrays)


def microseconds(repeat: Callable[[int], Any], budget: float = 0.1) -> float:
    """The best time of one call. Short calls are timed in runs."""
    once = timed(partial(repeat, 1), budget / 10)[0]
    if once > 3 * budget:
        return 1e6 * once
    repeats = math.ceil(5e-3 / once)
    return 1e6 * timed(partial(repeat, repeats), budget)[0] / repeats


def in_python(call: Call) -> float:
    return microseconds(lambda repeats: [call() for _ in range(repeats)])


def row(call: str, name: str, ours: list[float | None], theirs: float) -> Row:
    """`ours` holds the times from C++, Cython and Python, where there is such a call."""
    return [call, name, *(time or "-" for time in ours), theirs, theirs / max(filter(None, ours))]


def warps(callers: Callers) -> Iterator[Row]:
    shapes = [(4, 1), (32, 1), (256, 3), (3000, 1), (20, 4096)]
    for shape, form in [
        *((s, "float64") for s in shapes),
        ((256, 3), "float32"),
        ((256, 3), "strided"),
    ]:
        pair, out = walks(2, *shape), np.zeros((1, 1))
        a, b = map(FORMS[form], pair)
        for task, calls in ("dtw_distance", distance_calls), ("dtw", path_calls):
            times = []
            for way in callers.in_cpp, callers.in_cython:
                times.append(microseconds(way(task, a, b, out)))
                np.testing.assert_allclose(out, pynmf.dtw_distance(a, b))
                out[:] = 0
            peers = calls(*(pair[..., 0] if shape[1] == 1 else pair), None)[1].values()
            times.append(in_python(partial(getattr(pynmf, task), a, b)))
            yield row(task, "{} x {}, {}".format(*shape, form), times, fastest(peers))
    for shape, form in [
        ((3, 8), "float64"),
        ((300, 16), "float32"),
        ((40, 256), "strided"),
        ((3, 3000), "float64"),
    ]:
        series, out = walks(*shape), np.zeros((shape[0], shape[0]))
        A = FORMS[form](series)
        times = [
            microseconds(callers.in_cpp("dtw_matrix", A, A, out)),
            None,
            in_python(partial(pynmf.dtw_matrix, A)),
        ]
        np.testing.assert_array_equal(out, pynmf.dtw_matrix(A))
        yield row(
            "dtw_matrix",
            "{} of {}, {}".format(*shape, form),
            times,
            fastest(matrix_calls(series, None)[1].values()),
        )


def fastest(peers: Any) -> float:
    for call in peers:
        call()  # Numba compiles it.
    return min(map(in_python, peers))


def fits(callers: Callers, X: np.ndarray, rank: int, name: str) -> Iterator[Row]:
    """Each way in must reach about the error of the Python call."""
    floats = X.astype(np.float32) if X.dtype == np.uint8 else X
    ours, theirs = pynmf.NMF(rank), peer(rank)
    W, H = np.zeros((len(X), rank)), np.zeros((rank, X.shape[1]))

    def checked(repeat: Callable[[int], Any]) -> float:
        time = microseconds(repeat)
        assert np.linalg.norm(floats - W @ H) < 1.03 * ours.reconstruction_err_
        W[:] = 0
        return time

    python, slow = in_python(partial(ours.fit, X)), in_python(partial(theirs.fit, floats))
    times = [checked(way("factorize", X, W, H)) for way in (callers.in_cpp, callers.in_cython)]
    yield row("factorize", name, [*times, python], slow)
    yield row("solver", name, [None, checked(callers.in_cython("solver", X, W, H)), python], slow)

    H[:] = theirs.components_ = ours.components_
    times = [
        checked(callers.in_cpp("encode", X, H, W)),
        None,
        in_python(partial(ours.transform, X)),
    ]
    yield row("encode", name, times, in_python(partial(theirs.transform, floats)))

    W[:] = ours.transform(X)
    ten = peer(rank, init="custom", max_iter=10, tol=0)
    slow = in_python(partial(ten.fit, floats, W=W.astype(floats.dtype), H=H.astype(floats.dtype)))
    yield row(
        "10 block steps",
        name,
        [None, checked(callers.in_cython("block steps", X, W, H)), None],
        slow,
    )


def all_fits(callers: Callers) -> Iterator[Row]:
    usual = (90, 3100)
    for shape, rank, form in [
        ((12, 9), 1, "float64"),
        ((12, 9), 3, "float64"),
        (usual, 1, "float32"),
        *((usual, 17, form) for form in FORMS),
        ((3100, 90), 3, "float32"),
        ((31_000, 90), 17, "float32"),
        ((290, 9700), 3, "uint8"),
        ((260, 300), 250, "float32"),
    ]:
        name = "{} x {}, rank {}, {}".format(*shape, rank, form)
        yield from fits(callers, FORMS[form](matrix(*shape)), rank, name)


def penalties(callers: Callers) -> Iterator[Row]:
    """Beside SciPy's sparse matrices. Making one is timed from Python, with that call's cost."""
    for frames, rank in (12, 1), (300, 17), (300, 250), (100_000, 3):
        W, out = np.random.default_rng(0).random((2, frames, rank))
        steps = np.ones(frames - 1)
        chain = sparse.diags_array([steps, steps], offsets=[-1, 1], format="csr")
        bands = np.array([chain.sum(axis=0), np.concatenate([-steps, [0.0]])])
        banded = partial(sparse.diags_array, [-steps, bands[0], -steps], offsets=[-1, 0, 1])
        L = banded(format="csr")
        for kind, given, make in [
            ("autoregressive", {"frames": frames, "phi": np.ones(1)}, banded),
            ("banded", {"bands": bands}, banded),
            ("laplacian", {"graph": chain}, partial(sparse.csgraph.laplacian, chain)),
        ]:
            ours, name = partial(callers.cython.Penalty, **given), f"{frames} frames"
            if rank < 250:
                yield row(f"precision_{kind}", name, [None, in_python(ours), None], in_python(make))
            if kind != "autoregressive":
                time = microseconds(partial(callers.cython.multiply, ours(), w=W, result=out))
                np.testing.assert_allclose(out, L @ W, atol=1e-12)
                slow = in_python(partial(L.__matmul__, W))
                yield row(
                    "precision_product", f"{name}, rank {rank}, {kind}", [None, time, None], slow
                )


def video_fits(callers: Callers) -> Iterator[Row]:
    """The two take turns, so that a drifting machine favours neither."""
    name, X = next(cases().benchmark_videos())
    for rank in 10, 50:
        model, error = pynmf.SFNMF(rank, smoothness=0.3), np.zeros((1, 1))
        calls = (
            partial(callers.in_cpp("slow fit", X, np.zeros((0, rank)), error), 1),
            partial(model.fit, X),
        )
        for threads in sorted({1, pynmf.build_info()["threads"]}):
            with threadpool_limits(threads):
                cpp, python = np.min([[timed(call)[0] for call in calls] for _ in range(3)], axis=0)
            # Python rounds the basis to float32 before its last solve.
            np.testing.assert_allclose(error, model.reconstruction_err_, rtol=2e-3)
            yield [name, rank, threads, 1e3 * cpp, 1e3 * python, f"{python / cpp - 1:+.1%}"]


def start_up() -> Iterator[Row]:
    def milliseconds(code: str) -> float:
        clocked = f"from time import perf_counter as now; t = now(); {code}; print(now() - t)"
        return 1e3 * float(run(sys.executable, "-c", clocked))

    first = "import pynmf; assert pynmf.dtw([1, 3, 4, 9, 8, 2], [2, 7, 6, 0]).cost == 18"
    numpy, ours = np.min([list(map(milliseconds, ("import numpy", first))) for _ in range(15)], 0)
    yield [numpy, ours, ours - numpy]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        callers = Callers(Path(name))
        table(
            "SFNMF of a video, with its error: Python against C++",
            ["video", "rank", "threads", "C++, ms", "Python, ms", "Python's extra"],
            video_fits(callers),
        )
        with threadpool_limits(1):
            table("DTW, beside the fastest peer: one thread", HEADER, warps(callers))
            table("Fits, beside scikit-learn's: one thread", HEADER, all_fits(callers))
            table("The penalty's matrix, beside SciPy's", HEADER, penalties(callers))
    table(
        "Start-up, in milliseconds",
        ["`import numpy`", "`import pynmf` and a first `dtw`", "difference"],
        start_up(),
    )
