"""Many small fits, data on disk, and Dask."""

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import dask.array as da
import numpy as np
from distributed import Client, LocalCluster, wait
from joblib import Parallel, delayed

import pynmf
from bench._common import table, timed
from bench._nmf import iteration_time, matrix, peer
from pynmf.phases import demo_clip


def frames(columns: int, first: int = 0, rows: int = 2000) -> np.ndarray:
    """Columns of one noisy matrix of rank 12."""
    rng = np.random.default_rng(first + 1)
    X = (
        np.random.default_rng(0).random((rows, 12), np.float32) ** 2
        @ rng.random((12, columns), np.float32) ** 2
    )
    X += 0.2 * rng.random(X.shape, np.float32)
    return X


def mean_error(models: list[Any]) -> float:
    return float(np.mean([model.reconstruction_err_ for model in models]))


def small_fits() -> Iterator[list[Any]]:
    rng = np.random.default_rng(0)
    matrices = list(
        rng.random((2000, 100, 5)) @ rng.random((2000, 5, 64)) + 0.1 * rng.random((2000, 100, 64))
    )
    for threads in (1, 2):
        with Parallel(threads) as parallel:
            parallel(delayed(peer_fit)(5, X) for X in matrices[:20])  # Starts the workers.
            slow, errors = timed(lambda: parallel(delayed(peer_fit)(5, X) for X in matrices))
        enough = next(
            n
            for n in range(1, 200)
            if mean_error(pynmf.fit_many(pynmf.NMF(5, max_iter=n, tol=0), matrices))
            <= np.mean(errors)
        )
        for name, model in [
            ("default", pynmf.NMF(5)),
            (f"max_iter={enough}", pynmf.NMF(5, max_iter=enough, tol=0)),
        ]:
            fast, models = timed(partial(pynmf.fit_many, model, matrices, n_threads=threads), 2)
            ratio = mean_error(models) / np.mean(errors)
            yield [threads, name, slow, fast, slow / fast, float(ratio)]


def peer_fit(rank: int, X: np.ndarray) -> float:
    return peer(rank).fit(X.astype(np.float32) if X.dtype == np.uint8 else X).reconstruction_err_


def batches() -> Iterator[list[Any]]:
    """On all threads. The analyses have no peer, so they stand beside a loop of single calls."""
    with Parallel(-1) as parallel:
        parallel(delayed(peer_fit)(1, np.eye(2)) for _ in range(50))  # Starts the workers.
        for count, shape, rank, dtype, order in [
            (500, (12, 9), 1, np.float64, "C"),
            (500, (12, 9), 3, np.float32, "F"),
            (16, (90, 3100), 17, np.uint8, "C"),
            (16, (3100, 90), 3, np.float64, "F"),
            (3, (31_000, 90), 1, np.float32, "C"),
            (2, (300, 300), 250, np.float32, "C"),
        ]:
            items = [np.asarray(matrix(*shape, dtype), order=order) for _ in range(count)]
            slow = timed(partial(parallel, [delayed(peer_fit)(rank, X) for X in items]))[0]
            fast = timed(partial(pynmf.fit_many, pynmf.NMF(rank), items))[0]
            name = "{} of {} x {}, {}, {} order".format(count, *shape, np.dtype(dtype), order)
            yield [f"fit_many, rank {rank}", name, "joblib", slow, fast, slow / fast]
    clips = [demo_clip(seed).frames for seed in range(8)]
    for name, items in [
        ("200 of 20 x 24 x 24", [clip[::6, ::4, ::4] for clip in clips] * 25),
        ("8 of 120 x 96 x 96", clips),
        ("3 of 1,200 x 96 x 96", [clip.repeat(10, 0) for clip in clips[:3]]),
    ]:
        pairs = [(clip, clip[::2]) for clip in items]
        for many, one, given in [
            (pynmf.detect_phases_many, pynmf.detect_phases, items),
            (pynmf.align_many, lambda pair: pynmf.align(*pair), pairs),
        ]:
            slow = timed(partial(lambda one, given: list(map(one, given)), one, given))[0]
            fast = timed(partial(many, given))[0]
            yield [many.__name__, name, "a loop", slow, fast, slow / fast]


def on_disk() -> Iterator[list[Any]]:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "x.npy")
        mapped = np.lib.format.open_memmap(path, "w+", np.float32, (2000, 500_000))
        for first in range(0, 500_000, 20_000):
            mapped[:, first : first + 20_000] = frames(20_000, first)
        mapped.flush()
        mapped, X = np.load(path, mmap_mode="r"), np.load(path)
        for rank in (10, 50):
            held, expected = timed(partial(pynmf.NMF(rank).fit, X), 13)
            streamed, model = timed(partial(pynmf.NMF(rank, max_memory=500e6).fit, mapped), 11)
            yield [
                rank,
                held,
                streamed,
                streamed / held,
                np.array_equal(model.components_, expected.components_),
            ]


def on_dask() -> Iterator[list[Any]]:
    def block(block_id: tuple[int, int]) -> np.ndarray:
        return frames(15_625, block_id[1])

    lazy = da.map_blocks(block, chunks=((2000,), (15_625,) * 16), meta=np.empty((0, 0), np.float32))
    X = lazy.compute(scheduler="synchronous")
    cluster = LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    )
    with cluster, Client(cluster):
        wait(held := lazy.persist())
        for rank in (10, 50):
            make = partial(pynmf.NMF, rank, n_threads=2)
            (here, expected), (there, model) = (
                timed(partial(make().fit, data), 8) for data in (X, held)
            )
            ratio = model.reconstruction_err_ / expected.reconstruction_err_
            steps = [
                iteration_time(partial(make, solver="mu", init="random"), data)
                for data in (X, held)
            ]
            yield [rank, here, there, there / here, ratio, 1e3 * steps[0], 1e3 * steps[1]]


if __name__ == "__main__":
    table(
        "2,000 fits of 100 x 64 at rank 5, float64",
        ["threads", "setting", "scikit-learn and joblib, s", "fit_many, s", "x", "error ratio"],
        small_fits(),
    )
    table(
        "Other batches, on all threads",
        ["call", "input", "peer", "peer, s", "pynmf, s", "x"],
        batches(),
    )
    table(
        "A 4 GB memmap under a 500 MB budget, warm page cache",
        ["rank", "in memory, s", "streamed, s", "time ratio", "same bits"],
        on_disk(),
    )
    table(
        "2 GB on two one-thread Dask workers, against two threads",
        [
            "rank",
            "threads, s",
            "Dask, s",
            "time ratio",
            "error ratio",
            "iteration: threads, ms",
            "Dask, ms",
        ],
        on_dask(),
    )
