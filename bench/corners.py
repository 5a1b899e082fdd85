"""The factorisations on shapes, types and options that nothing was tuned to, each beside its peer.

The other topics' benchmarks cover their own corners.
"""

import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.neighbors import kneighbors_graph
from threadpoolctl import threadpool_limits

import pynmf
from bench._common import table, timed
from bench._nmf import matrix, peer
from pynmf import _core
from pynmf.factorization import neighbor_graph

HEADER = ["call", "input", "peer, ms", "pynmf, ms", "x", "error ratio"]
rng = np.random.default_rng(7)


def row(
    call: str, name: str, theirs: Callable[[], Any], ours: Callable[[], Any], error: Any = None
) -> list[Any]:
    (slow, expected), (fast, result) = timed(theirs, 0.2), timed(ours, 0.2)
    return [
        call,
        name,
        1e3 * slow,
        1e3 * fast,
        slow / fast,
        float(error(result) / error(expected)) if error else "",
    ]


def fit(
    name: str, X: Any, rank: int, Model: Any = pynmf.NMF, threads: int = 1, **shared: Any
) -> list[Any]:
    """A default fit beside scikit-learn's NMF, with the `shared` settings for both."""
    call = ", ".join(
        [f"{Model.__name__}({rank})", *(f"{key}={value}" for key, value in shared.items())]
    )
    floats = X.astype(np.float32) if X.dtype == np.uint8 else X
    theirs, ours = peer(rank, **shared), Model(rank, n_threads=threads, random_state=0, **shared)

    def their_fit() -> Any:
        if Model is pynmf.GNMF:
            kneighbors_graph(floats, 5)
        return theirs.fit(floats)

    with threadpool_limits(threads):
        return row(
            call,
            name,
            their_fit,
            partial(ours.fit, X),
            lambda m: m.reconstruction_err_,
        )


def fits() -> Iterator[list[Any]]:
    for shape in [(12, 9), (90, 3100), (3100, 90), (530, 530), (290, 9700), (31_000, 90)]:
        for rank in (1, 3, 17):
            if rank < min(shape):
                yield fit("{} x {}".format(*shape), matrix(*shape), rank)
    yield fit("530 x 530", matrix(530, 530), 250)
    X = matrix(90, 3100)
    yield fit("90 x 3100, uint8", X.astype(np.uint8), 17)
    yield fit("90 x 3100, float64", X.astype(np.float64), 17)
    yield fit("90 x 3100, Fortran order", np.asfortranarray(X), 17)
    yield fit("90 x 3100, strided", np.repeat(X, 2, axis=1)[:, ::2], 17)
    yield fit("290 x 9700, two threads", matrix(290, 9700), 17, threads=2)
    for layout in (sparse.csr_array, sparse.csc_array):
        for rank in (1, 3, 17):
            yield fit(
                f"2100 x 900, {layout.__name__}",
                layout(np.maximum(matrix(2100, 900), 90) - 90),
                rank,
            )
    for settings in [
        {"init": "nndsvda"},
        {"init": "random"},
        {"solver": "mu", "init": "random", "tol": 0},
        {"alpha_W": 1e-3, "l1_ratio": 0.5},
    ]:
        yield fit("90 x 3100", X, 17, **settings)
    for Model in (pynmf.SFNMF, pynmf.GNMF):  # Beside plain NMF, and its graph for GNMF.
        for shape in [(12, 9), (90, 3100), (3100, 90)]:
            yield fit("{} x {}".format(*shape), matrix(*shape), 3 if shape[1] < 17 else 17, Model)
    best = pynmf.build_info()["isa"]
    if best == "avx512":
        _core.use_isa("avx2")
        yield fit("90 x 3100, AVX2", X, 17)
        yield fit("3100 x 90, AVX2", X.T.copy(), 17)
        _core.use_isa(best)


def others() -> Iterator[list[Any]]:
    for shape, rank in [
        ((1, 90), 3),
        ((3100, 90), 1),
        ((3100, 90), 17),
        ((90, 3100), 3),
        ((300, 530), 250),
    ]:
        X, name = matrix(*shape), "{} x {}, rank {}".format(*shape, rank)
        ours = pynmf.NMF(rank, n_threads=1).fit(matrix(300, shape[1]))
        theirs = peer(rank, max_iter=1).fit(matrix(300, shape[1])).set_params(max_iter=200)
        theirs.components_ = H = ours.components_
        residual = partial(lambda X, H, W: np.linalg.norm(X - W @ H), X, H)
        yield row(
            "transform", name, partial(theirs.transform, X), partial(ours.transform, X), residual
        )
    W = ours.transform(X)
    yield row(
        "inverse_transform",
        name,
        partial(theirs.inverse_transform, W),
        partial(ours.inverse_transform, W),
    )
    for shape in [(12, 9), (200, 9700), (3100, 90), (3100, 20), (31_000, 3)]:
        X = rng.random(shape, np.float32)
        theirs = partial(lambda X: (graph := kneighbors_graph(X, 5)).maximum(graph.T), X)
        yield row(
            "neighbor_graph",
            "{} x {}".format(*shape),
            theirs,
            partial(neighbor_graph, X, n_threads=1),
        )


def command() -> Iterator[list[Any]]:
    """The whole process, beside a script that does the same with scikit-learn and matplotlib."""
    script = """
import numpy as np, sklearn.decomposition as d, matplotlib.figure as f
m = d.NMF(17, init="nndsvd"); W = m.fit_transform(np.load("x.npy"))
np.savetxt("W.csv", W, "%.9g", ","); np.savetxt("H.csv", m.components_, "%.9g", ",")
g = f.Figure(); a, b = g.subplots(2); a.plot(W); b.plot(m.components_.T); g.savefig("f.png")
"""
    with tempfile.TemporaryDirectory() as folder:
        run = partial(subprocess.run, cwd=folder, check=True, capture_output=True)
        for shape in [(90, 310), (290, 31_000)]:
            np.save(Path(folder, "x.npy"), matrix(*shape))
            ours = [sys.executable, "-m", "pynmf", "factorize", "x.npy", "--rank", "17"]
            yield row(
                "pynmf factorize",
                "{} x {}".format(*shape),
                partial(run, [sys.executable, "-c", script]),
                partial(run, ours),
            )


if __name__ == "__main__":
    with threadpool_limits(1):
        table("Default fits, beside scikit-learn's NMF", HEADER, fits())
        table("Other calls, beside scikit-learn's", HEADER, others())
    table("The command", HEADER, command())
