"""NMF and SFNMF on video, beside scikit-learn, in float32."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

import pynmf
from bench._common import DATA, cases, table, timed
from bench._nmf import RACE_HEADER, iteration_time, peer, race, time_to

RANKS = (10, 50)


def races(videos: dict[str, np.ndarray]) -> Iterator[list[Any]]:
    rows = []
    for name, X in videos.items():
        for rank in RANKS:
            rows.append(race(name, X, rank))
            yield rows[-1]
    yield ["videos, geometric mean", "", *np.exp(np.log([row[2:] for row in rows]).mean(0))]
    faces = np.load(DATA / "faces/orl_32.npz")["images"].reshape(400, -1).astype(np.float32)
    for rank in RANKS:
        yield race("ORL", faces, rank)


def peak_flops() -> float:
    """BLAS on a large square product, which is within a few percent of the FMA peak."""
    square = np.ones((2304, 2304), np.float32)
    return 2 * len(square) ** 3 / timed(lambda: square @ square, 2)[0]


def iterations(X: np.ndarray) -> Iterator[list[Any]]:
    peak = peak_flops()
    for rank in RANKS:
        short, long = (
            timed(partial(peer(rank, solver="mu", init="random", tol=0, max_iter=n).fit, X), 2)[0]
            for n in (2, 32)
        )
        theirs = (long - short) / 30
        one, two = (
            iteration_time(partial(pynmf.SFNMF, rank, solver="mu", n_threads=n), X) for n in (1, 2)
        )
        flops = X.shape[1] * rank * (4 * len(X) + 3 * rank)  # W'X, XH', GH and half of HH'.
        yield [
            rank,
            1e3 * theirs,
            1e3 * one,
            theirs / one,
            flops / one / 1e9,
            flops / one / peak,
            one / two,
        ]


def solvers(videos: dict[str, np.ndarray]) -> Iterator[list[Any]]:
    for name, X in videos.items():
        for rank in RANKS:
            make = partial(pynmf.SFNMF, rank, n_threads=1)
            seconds, slow = timed(partial(make(solver="mu", max_iter=1000, tol=0).fit, X))
            one, fast = timed(partial(make().fit, X))
            two = timed(partial(make(n_threads=2).fit, X))[0]
            target = slow.objective_history_[-1]
            yield [
                name,
                rank,
                seconds,
                seconds / time_to(target, make, X),
                fast.objective_history_[-1] / target,
                one,
                one / two,
            ]


if __name__ == "__main__":
    videos = {name: X.astype(np.float32) for name, X in cases().benchmark_videos()}
    with threadpool_limits(1, "blas"):
        table("NMF on video (200 x 28,899) and faces (400 x 1,024)", RACE_HEADER, races(videos))
        table(
            'One SFNMF "mu" iteration',
            [
                "rank",
                "scikit-learn, ms",
                "pynmf, ms",
                "x",
                "GFLOP/s",
                "share of peak",
                "two threads, x",
            ],
            iterations(videos["lp_d9"]),
        )
        table(
            'SFNMF: "cd" against 1,000 iterations of "mu"',
            [
                "data",
                "rank",
                '"mu", s',
                "to its objective, x",
                "default's objective ratio",
                "default fit, s",
                "on two threads, x",
            ],
            solvers(videos),
        )
