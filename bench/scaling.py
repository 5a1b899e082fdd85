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
from bench._nmf import iteration_time, peer


def frames(columns: int, first: int = 0, rows: int = 2000) -> np.ndarray:
    """Columns of one noisy matrix of rank 12."""
    rng = np.random.default_rng(first + 1)
    X = (
        np.random.default_rng(0).random((rows, 12), np.float32) ** 2
        @ rng.random((12, columns), np.float32) ** 2
    )
    X += 0.2 * rng.random(X.shape, np.float32)
    return X


def peer_error(X: np.ndarray) -> float:
    return peer(5).fit(X).reconstruction_err_


def mean_error(models: list[Any]) -> float:
    return float(np.mean([model.reconstruction_err_ for model in models]))


def small_fits() -> Iterator[list[Any]]:
    rng = np.random.default_rng(0)
    matrices = list(
        rng.random((2000, 100, 5)) @ rng.random((2000, 5, 64)) + 0.1 * rng.random((2000, 100, 64))
    )
    for threads in (1, 2):
        with Parallel(threads) as parallel:
            parallel(delayed(peer_error)(X) for X in matrices[:20])  # Starts the workers.
            slow, errors = timed(lambda: parallel(delayed(peer_error)(X) for X in matrices))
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
