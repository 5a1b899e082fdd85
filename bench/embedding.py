"""What each way in costs: Python and Cython against C++, and the first call after import."""

import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from importlib import import_module
from pathlib import Path

import numpy as np

import pynmf
from bench._common import cases, table, timed
from pynmf._runtime import get_cmake_dir

HERE = Path(__file__).parent
Row = list[object]
Timer = Callable[[], tuple[float, float]]


def run(*command: object, **options: object) -> bytes:
    return subprocess.check_output([str(part) for part in command], **options)


def build_callers(folder: Path) -> None:
    """A C++ program and a Cython extension, built as a user would build them."""
    tools = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    settings = "-GNinja", "-DCMAKE_BUILD_TYPE=Release", f"-Dpynmf_DIR={get_cmake_dir()}"
    run("cmake", *settings, "-S", HERE / "_native", "-B", folder, env=tools)
    run("cmake", "--build", folder, env=tools)
    shutil.copytree(HERE.parent / "tests/embedding/extension", folder, dirs_exist_ok=True)
    run(sys.executable, "setup.py", "-q", "build_ext", "--inplace", cwd=folder)
    sys.path.append(str(folder))


def in_cpp(folder: Path, task: str, X: np.ndarray, *settings: int) -> tuple[float, float]:
    seconds, answer = run(folder / "timer", task, *X.shape, *settings, input=X.tobytes()).split()
    return float(seconds), float(answer)


def best_times(*timers: Timer, rounds: int) -> np.ndarray:
    """They take turns, so that a drifting machine favours none. Their answers must agree.

    Python rounds the basis to float32 before its last solve, which moves the error a little.
    """
    results = np.array([[timer() for timer in timers] for _ in range(rounds)])
    np.testing.assert_allclose(results[..., 1], results[0, 0, 1], rtol=2e-3)
    return results[..., 0].min(axis=0)


def video_fits(folder: Path) -> Iterator[Row]:
    def fit(X: np.ndarray, rank: int, threads: int) -> float:
        return pynmf.SFNMF(rank, smoothness=0.3, n_threads=threads).fit(X).reconstruction_err_

    name, X = next(cases().benchmark_videos())
    for rank in 10, 50:
        for threads in sorted({1, pynmf.build_info()["threads"]}):
            cpp, python = best_times(
                partial(in_cpp, folder, "fit", X, rank, threads),
                partial(timed, partial(fit, X, rank, threads)),
                rounds=3,
            )
            yield [name, rank, threads, 1e3 * cpp, 1e3 * python, f"{python / cpp - 1:+.1%}"]


def small_calls(folder: Path) -> Iterator[Row]:
    outside = import_module("outside")
    for length in 4, 32, 256:
        X = np.random.default_rng(0).random((500, length))
        series = list(X)
        times = best_times(
            partial(in_cpp, folder, "dtw", X),
            partial(timed, lambda X=X: outside.distances(X, X[0], 1).sum()),
            partial(timed, lambda S=series: sum(pynmf.dtw_distance(one, S[0]) for one in S)),
            rounds=1,
        )
        yield [length, *(1e6 * times / len(X))]


def start_up() -> Iterator[Row]:
    def seconds(code: str) -> tuple[float, float]:
        clocked = f"from time import perf_counter as now; t = now(); {code}; print(now() - t, cost)"
        return tuple(map(float, run(sys.executable, "-c", clocked).split()))

    numpy, ours = 1e3 * best_times(
        partial(seconds, "import numpy; cost = 18"),
        partial(seconds, "import pynmf; cost = pynmf.dtw([1, 3, 4, 9, 8, 2], [2, 7, 6, 0]).cost"),
        rounds=15,
    )
    yield [numpy, ours, ours - numpy]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        build_callers(Path(name))
        table(
            "SFNMF of a video, with its error: Python against C++",
            ["video", "rank", "threads", "C++, ms", "Python, ms", "Python's extra"],
            video_fits(Path(name)),
        )
        table(
            "One `dtw_distance` of a short pair, in microseconds",
            ["length", "C++", "Cython", "Python"],
            small_calls(Path(name)),
        )
    table(
        "Start-up, in milliseconds",
        ["`import numpy`", "`import pynmf` and a first `dtw`", "difference"],
        start_up(),
    )
