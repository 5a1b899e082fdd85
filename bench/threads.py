"""How each call gains from threads, up to all of the machine's."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse
from threadpoolctl import threadpool_limits

import pynmf
from bench._common import cases, table, timed
from bench._nmf import matrix
from pynmf.factorization import neighbor_graph
from pynmf.phases import demo_clip

Call = Callable[..., Any]  # Takes `n_threads`.


def fit(Model: Any, rank: int, *data: Any, **settings: Any) -> Call:
    return lambda n_threads: Model(rank, n_threads=n_threads, **settings).fit(*data)


def method(model: Any, name: str, X: Any) -> Call:
    return lambda n_threads: getattr(model.set_params(n_threads=n_threads), name)(X)


def calls() -> Iterator[tuple[str, Call]]:
    rng = np.random.default_rng(0)
    _, video = next(cases().benchmark_videos())
    for Model in (pynmf.NMF, pynmf.SFNMF):
        for rank in (10, 50):
            yield f"{Model.__name__}({rank}), video 200 x 28,899", fit(Model, rank, video)
    yield 'SFNMF(50), "mu", the same', fit(pynmf.SFNMF, 50, video, solver="mu", max_iter=50, tol=0)
    yield "NMF(250), 530 x 530", fit(pynmf.NMF, 250, matrix(530, 530))
    yield "NMF(17), 400 x 1,024", fit(pynmf.NMF, 17, matrix(400, 1024))
    yield "NMF(17), 3,000 x 3,000", fit(pynmf.NMF, 17, matrix(3000, 3000))
    long = np.tile(matrix(2000, 8192, np.uint8), 8)
    yield "SFNMF(20), 2,000 x 65,536 in uint8", fit(pynmf.SFNMF, 20, long)
    tall = matrix(300_000, 100)
    yield "NMF(10), 300,000 x 100", fit(pynmf.NMF, 10, tall)
    yield "SFNMF(10), 30,000 x 100", fit(pynmf.SFNMF, 10, tall[:30_000])
    yield "GNMF(10), 10,000 x 100", fit(pynmf.GNMF, 10, tall[:10_000])
    text = sparse.random_array((50_000, 10_000), density=0.01, format="csr", dtype="f", rng=rng)
    yield "NMF(20), sparse 50,000 x 10,000", fit(pynmf.NMF, 20, text, max_iter=20, tol=0)
    counts = matrix(2000, 1025)
    yield "NMF(20), KL, 2,000 x 1,025", fit(pynmf.NMF, 20, counts, beta_loss=1, max_iter=30, tol=0)
    yield "MiniBatchNMF(10), 300,000 x 100", fit(pynmf.MiniBatchNMF, 10, tall)
    model = pynmf.NMF(10).fit(tall)
    yield "transform, 300,000 x 100", method(model, "transform", tall)
    yield "inverse_transform, the same", method(model, "inverse_transform", model.transform(tall))
    yield "transform, video", method(pynmf.NMF(50).fit(video), "transform", video)
    yield "neighbor_graph, 10,000 x 100", partial(neighbor_graph, tall[:10_000])
    yield "neighbor_graph, video", partial(neighbor_graph, video)
    for count, shape in [(1000, (100, 64)), (64, (150, 4096))]:
        name = "fit_many, {} of {} x {}".format(count, *shape)
        yield name, partial(pynmf.fit_many, pynmf.NMF(5), [matrix(*shape) for _ in range(count)])

    clip = demo_clip().frames.repeat(3, 0).repeat(2, 1).repeat(2, 2)
    yield "detect_phases, 360 x 192 x 192", partial(pynmf.detect_phases, clip)
    yield "align, that and half of it", partial(pynmf.align, clip, clip[::2])
    walks = rng.standard_normal((2, 30_000)).cumsum(1)
    yield "dtw_distance, 30,000", partial(pynmf.dtw_distance, *walks)
    yield "dtw, 30,000", partial(pynmf.dtw, *walks)
    series = rng.standard_normal((2000, 256)).cumsum(1)
    yield "dtw_matrix, 300 of 256", partial(pynmf.dtw_matrix, series[:300])
    yield "dtw_nearest, 100 among 1,900", partial(pynmf.dtw_nearest, series[:100], series[100:])
    labels = np.arange(600) % 20
    faces = (matrix(20, 1024)[labels] + matrix(600, 1024)).reshape(-1, 32, 32)
    yield "MaxMarginNMF(30), 600 of 32 x 32", fit(pynmf.MaxMarginNMF, 30, faces, labels)
    yield "predict, the same", method(pynmf.MaxMarginNMF(30).fit(faces, labels), "predict", faces)
    yield "SpatialNMF(30), the same", fit(pynmf.SpatialNMF, 30, faces)


def gains(call: Call, counts: list[int]) -> list[float]:
    """Milliseconds on the first count of threads, and the speed-up on each of the others."""
    times = []
    for threads in counts:
        with threadpool_limits(threads, "blas"):
            times.append(timed(partial(call, n_threads=threads), 0.3)[0])
    return [1e3 * times[0], *(round(times[0] / time, 1) for time in times[1:])]


if __name__ == "__main__":
    most = pynmf.build_info()["threads"]
    counts = sorted({1, most} | {count for count in (2, 4, 8) if count < most})
    header = ["call", "one thread, ms", *(f"{count}, x" for count in counts[1:])]
    table("Threads", header, ([name, *gains(call, counts)] for name, call in calls()))
