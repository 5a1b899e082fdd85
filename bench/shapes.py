"""NMF on sparse, tall and high-rank problems, and `transform`, beside scikit-learn."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse
from threadpoolctl import threadpool_limits

import pynmf
from bench._common import DATA, cases, table, timed
from bench._nmf import RACE_HEADER, peer, race

rng = np.random.default_rng(0)


def planted(rows: int, columns: int, rank: int) -> np.ndarray:
    X = rng.random((rows, rank), np.float32) ** 2 @ rng.random((rank, columns), np.float32) ** 2
    X += 0.2 * rng.random(X.shape, np.float32)
    return X


def topics(documents: int, words: int, count: int, length: int) -> sparse.csr_array:
    """Word counts. Each document draws on two of `count` topics."""
    pairs = rng.integers(count, size=(documents, 2))
    topic = np.where(rng.random((documents, length)) < 0.7, pairs[:, :1], pairs[:, 1:])
    vocabularies = np.array([rng.permutation(words) for _ in range(count)], np.int32)
    chosen = vocabularies[topic, (words * rng.random(topic.shape) ** 3).astype(np.int32)]
    rows = np.repeat(np.arange(documents, dtype=np.int32), length)
    return sparse.csr_array(
        (np.ones(chosen.size, np.float32), (rows, chosen.ravel())), (documents, words)
    )


def sparse_races() -> Iterator[list[Any]]:
    counts = sparse.load_npz(DATA / "matrices/basehock_counts.npz").astype(np.float32).tocsr()
    for rank in (10, 20, 50):
        yield race("BASEHOCK", counts, rank, slack=1e-3)
    yield race("topics, 100,000 x 20,000 at 0.5%", topics(100_000, 20_000, 30, 104), 20, slack=1e-3)
    noise = sparse.random_array(
        (100_000, 20_000), density=0.005, format="csr", dtype=np.float32, rng=rng
    )
    yield race("noise, 100,000 x 20,000 at 0.5%", noise, 20, slack=1e-5)


def dense_races(video: np.ndarray) -> Iterator[list[Any]]:
    cube = np.load(DATA / "matrices/jasper_ridge.npz")["X"].astype(np.float32)
    for rank in (4, 10):
        yield race("Jasper Ridge, 10,000 x 198", cube, rank)
    yield race("planted, 1,000,000 x 100", planted(1_000_000, 100, 10), 10)
    yield race("video, 300 x 28,899", video, 250)


def transforms(video: np.ndarray) -> Iterator[list[Any]]:
    tall = planted(100_000, 100, 10)
    for name, rank, train, X in [
        ("one row of 100", 10, tall[:2000], tall[-1:]),
        ("one frame of 28,899", 10, video[::6], video[1:2]),
        ("100,000 rows of 100", 10, tall[:2000], tall),
    ]:
        theirs, ours = peer(rank).fit(train), pynmf.NMF(rank, n_threads=1).fit(train)
        ours.components_ = H = np.ascontiguousarray(theirs.components_)
        (slow, W_slow), (fast, W_fast) = (
            timed(partial(model.transform, X)) for model in (theirs, ours)
        )
        ratio = np.linalg.norm(X - W_fast @ H) / np.linalg.norm(X - W_slow @ H)
        yield [name, rank, 1e3 * slow, 1e3 * fast, slow / fast, float(ratio)]


if __name__ == "__main__":
    # Rank 250 needs more than 200 frames, so half of a second clip is added.
    video = np.vstack([X for _, X in cases().benchmark_videos()])[:300].astype(np.float32)
    with threadpool_limits(1, "blas"):
        table("Sparse data, float32", RACE_HEADER, sparse_races())
        table("Tall data and high rank, float32", RACE_HEADER, dense_races(video))
        header = ["input", "rank", "scikit-learn, ms", "pynmf, ms", "x", "error ratio"]
        table("transform, with the same components", header, transforms(video))
