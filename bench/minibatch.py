"""MiniBatchNMF against scikit-learn's, and files against NumPy's and joblib's."""

import os
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import joblib
import numpy as np
from scipy import sparse
from sklearn import decomposition
from threadpoolctl import threadpool_limits

from bench._common import DATA, clock, table, timed
from bench._nmf import matrix
from pynmf import NMF
from pynmf.files import load, read_matrix, save
from pynmf.streaming import MiniBatchNMF

BATCH = 1024


def topics(rows: int, words: int, rank: int, rng: np.random.Generator) -> Any:
    """Counts of documents of 100 words, each on two topics."""
    edges = np.cumsum(rng.gamma(0.05, size=(rank, words)), axis=1)
    edges = edges / edges[:, -1:] + np.arange(rank)[:, None]
    topic = np.where(rng.random((rows, 100)) < 0.7, *rng.integers(rank, size=(2, rows, 1)))
    columns = np.searchsorted(edges.ravel(), topic + rng.random(topic.shape)) % words
    places = np.repeat(np.arange(rows, dtype=np.int32), 100), columns.ravel().astype(np.int32)
    return sparse.csr_array((np.ones(columns.size, np.float32), places), shape=(rows, words))


def problems() -> Iterator[tuple[str, Any, int, int]]:
    rng = np.random.default_rng(1)
    cube = np.load(DATA / "matrices/jasper_ridge.npz")["X"].astype(np.float32)
    counts = sparse.load_npz(DATA / "matrices/basehock_counts.npz").tocsr().astype(np.float32)
    tall = rng.random((100_000, 10)) ** 3 @ rng.random((10, 100)) ** 3
    tall = (tall + 0.1 * rng.random(tall.shape)).astype(np.float32)
    yield "Jasper Ridge", cube, 6, 2
    yield "100,000 x 100", tall, 10, 2
    yield "BASEHOCK, sparse", counts, 20, 2
    yield "30,000 x 20,000, sparse", topics(30_000, 20_000, 20, rng), 20, 2
    yield "Jasper Ridge, KL", cube, 6, 1
    yield "BASEHOCK, sparse, KL", counts, 20, 1


def loss(X: Any, components: np.ndarray, beta: int) -> float:
    """The root of the loss under the exact coefficients, so that only components are compared."""
    model = NMF(len(components), beta_loss=beta, fixed_components=components, max_iter=1, tol=0)
    return model.fit(X).reconstruction_err_


def fits() -> Iterator[list[object]]:
    """scikit-learn runs with its defaults. Ours gets the fewest passes that match its loss."""
    for name, X, rank, beta in problems():
        peer = decomposition.MiniBatchNMF(rank, beta_loss=beta, random_state=0)
        peer_time, _ = timed(partial(peer.fit, X), 0.5)
        target = loss(X, peer.components_, beta)
        for passes in (1, 2, 4, 8, 16, 200):
            model = MiniBatchNMF(rank, beta_loss=beta, max_iter=passes)
            seconds, _ = timed(partial(model.fit, X), 0.5)
            if (reached := loss(X, model.components_, beta)) <= target:
                break
        ratio = f"{peer_time / seconds:.1f}x" if reached <= target else "not reached"
        default_time, _ = timed(partial(model.set_params(max_iter=200).fit, X), 0.5)
        default_loss = loss(X, model.components_, beta)
        yield [name, peer_time, target, seconds, reached, ratio, default_time, default_loss]


def stream(model: Any, batches: list[Any]) -> Iterator[float]:
    """Feeds the batches round and round, and yields the time so far after 1, 2, 3, 4, 6, ..."""
    spent, due = 0.0, 1
    for step in range(10**9):
        start = clock()
        model.partial_fit(batches[step % len(batches)])
        spent += clock() - start
        if step + 1 >= due:
            due = max(due + 1, due * 3 // 2)
            yield spent


def streams() -> Iterator[list[object]]:
    """The best loss that scikit-learn's stream reaches in 2 s, and when each first has it."""
    for name, X, rank, beta in problems():
        X = X[np.random.default_rng(0).permutation(X.shape[0])]
        batches = [X[top : top + BATCH] for top in range(0, X.shape[0], BATCH)]
        scored, marks = X[:10_000], []
        peer = decomposition.MiniBatchNMF(rank, beta_loss=beta, random_state=0)
        for spent in stream(peer, batches):
            marks.append((loss(scored, peer.components_, beta), spent))
            if spent > 2:
                break
        target = 1.001 * min(marks)[0]
        peer_time = min(spent for value, spent in marks if value <= target)
        model = MiniBatchNMF(rank, beta_loss=beta)
        for spent in stream(model, batches):
            if (reached := loss(scored, model.components_, beta)) <= target or spent > 2:
                break
        ratio = f"{peer_time / spent:.1f}x" if reached <= target else "not reached"
        yield [name, peer_time, target, spent, reached, ratio]


def corners() -> Iterator[list[object]]:
    """Default fits, and a further step on 1,024 rows."""
    for shape, rank in [
        ((12, 9), 3),
        ((3100, 90), 1),
        ((3100, 90), 17),
        ((90, 3100), 3),
        ((20_000, 12), 3),
        ((530, 530), 17),
    ]:
        X = matrix(*shape)
        for beta in (2, 1):
            kinds = decomposition.MiniBatchNMF, MiniBatchNMF
            models = [kind(rank, beta_loss=beta, random_state=0) for kind in kinds]
            fit = [timed(partial(model.fit, X), 0.05)[0] for model in models]
            theirs, ours = (loss(X, model.components_, beta) for model in models)
            step = [timed(partial(model.partial_fit, X[:BATCH]), 0.05)[0] for model in models]
            name = "{} x {}".format(*shape)
            yield [name, rank, beta, fit[0] / fit[1], ours / theirs, step[0] / step[1]]


def tables(path: Path) -> Iterator[list[object]]:
    for shape, pattern in [
        ((30_000, 100), "%.4f"),
        ((12_500, 100), "%.17g"),
        ((150, 20_000), "%.4f"),
        ((250_000, 12), "%.4f"),
    ]:
        rng = np.random.default_rng(0)
        X = rng.gamma(1, 2, (shape[0], 10)) @ rng.gamma(1, 2, (10, shape[1]))
        np.savetxt(path, X * rng.gamma(20, 0.05, shape), pattern, ",")
        ours, read = timed(partial(read_matrix, path), 1)
        plain, X = timed(partial(np.loadtxt, path, delimiter=","), 1)
        assert np.array_equal(read.values, X)
        command = [sys.executable, "-m", "pynmf", "factorize", path, "--rank", "10"]
        run = partial(subprocess.run, command, check=True, capture_output=True, cwd=path.parent)
        megabytes = path.stat().st_size / 1e6
        yield ["{} x {}".format(*shape), pattern, megabytes, ours, plain / ours, timed(run, 5)[0]]


def save_npz(model: Any, path: Path) -> None:
    """The arrays alone, as safely as `save`: with CRCs, flushed to disk, and then renamed."""
    with (draft := path.with_suffix(".new")).open("wb") as file:
        np.savez(file, components_=model.components_, history=model.objective_history_)
        file.flush()
        os.fsync(file.fileno())
    draft.replace(path)


def load_npz(path: Path) -> Any:
    with np.load(path) as arrays:
        return SimpleNamespace(**arrays)


def saved_models(path: Path) -> Iterator[list[object]]:
    for rank, columns in [(3, 9), (17, 3100), (250, 28_899)]:
        model, times = NMF(rank, max_iter=1, tol=0).fit(matrix(rank, columns)), []
        for write, read in [(save, load), (joblib.dump, joblib.load), (save_npz, load_npz)]:
            seconds = timed(partial(write, model, path), 0.2)[0]
            reading, copy = timed(partial(read, path), 0.2)
            assert np.array_equal(copy.components_, model.components_)
            times.append(np.array([seconds, reading]))
        yield [f"{rank} x {columns}", *(1e3 * times[0]), *(times[1:] / times[0]).ravel()]


def main() -> None:
    warnings.filterwarnings("ignore", "Maximum number of iterations")
    shared = ["data", "scikit-learn, s", "its loss", "pynmf, s", "its loss", "speed-up"]
    table("MiniBatchNMF.fit, to the same loss", [*shared, "by default, s", "its loss"], fits())
    table("MiniBatchNMF.partial_fit, to within 0.1% of scikit-learn's best loss", shared, streams())
    header = ["input", "rank", "beta", "fit, x", "error ratio", "partial_fit, x"]
    table("MiniBatchNMF on untuned inputs", header, corners())
    with tempfile.TemporaryDirectory() as folder:
        header = ["table", "cells", "MB", "read, s", "x", "pynmf factorize, s"]
        table("CSV, beside np.loadtxt", header, tables(Path(folder, "table.csv")))
        header = ["components", "save, ms", "load, ms", "joblib: save, x", "load, x"]
        header += ["np.savez and fsync: save, x", "load, x"]
        title = "Saved models. joblib has no checksum, and does not wait for the disk"
        table(title, header, saved_models(Path(folder, "model")))


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
