"""MiniBatchNMF against scikit-learn's, and the CSV reader against NumPy's."""

import tempfile
import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse
from sklearn import decomposition

from bench._common import DATA, clock, table, timed
from pynmf import NMF
from pynmf.files import read_matrix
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


def reads() -> Iterator[list[object]]:
    X = 100 * np.random.default_rng(0).random((30_000, 100))
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "table.csv")
        for name, pattern in (("counts", "%d"), ("2 decimals", "%.2f"), ("17 digits", "%.17g")):
            np.savetxt(path, X, pattern, ",")
            ours, read = timed(partial(read_matrix, path))
            plain, expected = timed(partial(np.loadtxt, path, delimiter=","))
            assert np.array_equal(read.values, expected)
            yield [name, path.stat().st_size / 1e6, ours, plain, f"{plain / ours:.1f}x"]


def main() -> None:
    warnings.filterwarnings("ignore", "Maximum number of iterations")
    shared = ["data", "scikit-learn, s", "its loss", "pynmf, s", "its loss", "speed-up"]
    table("MiniBatchNMF.fit, to the same loss", [*shared, "by default, s", "its loss"], fits())
    table("MiniBatchNMF.partial_fit, to within 0.1% of scikit-learn's best loss", shared, streams())
    table("Reading CSV", ["cells", "MB", "pynmf, s", "np.loadtxt, s", "speed-up"], reads())


if __name__ == "__main__":
    main()
