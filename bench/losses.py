"""Beta losses against scikit-learn, and missing values against multiplicative updates in NumPy."""

import warnings
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

import numpy as np
from scipy import signal, sparse
from sklearn import decomposition
from sklearn.decomposition._nmf import _beta_divergence
from threadpoolctl import threadpool_limits

from bench._common import DATA, table, timed
from bench._nmf import matrix
from pynmf import NMF, SFNMF, _core
from pynmf.factorization import select_rank


def spectrogram(frames: int, seed: int = 0) -> np.ndarray:
    """Magnitudes (frames x 1,025) of decaying notes on 36 pitches, over faint noise."""
    rng = np.random.default_rng(seed)
    time, harmonics = np.arange(44100) / 22050, np.arange(1, 13)[:, None]
    decays = np.exp(-time * (2 + 0.7 * harmonics)) / harmonics
    notes = [
        rng.uniform(0.3, 1, 12) @ (decays * np.sin(2 * np.pi * pitch * harmonics * time))
        for pitch in 110 * 2 ** (np.arange(36) / 12)
    ]
    sound = 1e-3 * rng.normal(size=512 * frames + len(time))
    for start in rng.integers(0, 512 * frames, frames // 6):
        sound[start : start + len(time)] += rng.lognormal(0, 0.5) * notes[rng.integers(36)]
    spectra = signal.stft(sound, nperseg=2048, noverlap=1536)[2][:, :frames]
    # Loud enough that scikit-learn, which ignores entries under 1e-7, has the same loss.
    return np.ascontiguousarray(3e4 * np.abs(spectra.T), np.float32)


def word_counts() -> Any:
    return sparse.load_npz(DATA / "matrices/basehock_counts.npz").astype(np.float32)


def topic_counts(rows: int, columns: int, words: int, rank: int) -> sparse.csr_array:
    """Documents of `words` words, each from a few of `rank` topics."""
    rng = np.random.default_rng(0)
    lengths = rng.multinomial(words, rng.dirichlet(np.full(rank, 0.1), rows))
    topics = rng.dirichlet(np.full(columns, 0.05), rank)
    documents = np.concatenate([np.repeat(np.arange(rows), n) for n in lengths.T])
    terms = np.concatenate(
        [rng.choice(columns, n, p=p) for n, p in zip(lengths.sum(0), topics, strict=True)]
    )
    return sparse.csr_array((np.ones(len(terms), np.float32), (documents, terms)), (rows, columns))


def time_to(
    target: float,
    make: Callable[..., Any],
    loss: Callable[..., float],
    X: Any,
    budget: float = 1,
    **given: Any,
) -> tuple[float, float]:
    """The time and loss of the shortest whole fit that reaches `target`; NaN if none does."""
    probe = make(tol=0, callback=lambda step: step.objective <= target).fit(X, **given)
    model = make(tol=0, max_iter=probe.n_iter_)
    seconds, W = timed(lambda: model.fit_transform(X, **given), budget)
    reached = loss(W, model.components_)
    return seconds if reached <= target * (1 + 1e-4) else np.nan, reached


def race(name: str, X: Any, rank: int, beta: float) -> list[Any]:
    def loss(W: np.ndarray, H: np.ndarray) -> float:
        return 2 * _beta_divergence(X.astype(float), W.astype(float), H.astype(float), beta)

    runs = []
    for init in ("nndsvda", "random"):
        peer = decomposition.NMF(
            rank, beta_loss=beta, solver="mu", init=init, tol=0, random_state=0
        )
        seconds, W = timed(partial(peer.fit_transform, X), 0)
        runs.append((loss(W, peer.components_), seconds))
    target, theirs = min(runs)
    ours = time_to(target, partial(NMF, rank, beta_loss=beta), loss, X)[0]
    model = NMF(rank, beta_loss=beta)
    default, W = timed(lambda: model.fit_transform(X))
    shape = f"{X.shape[0]} x {X.shape[1]}"
    return [
        name,
        shape,
        rank,
        beta,
        theirs,
        ours,
        theirs / ours,
        default,
        loss(W, model.components_) / target,
    ]


def fits() -> Iterator[list[Any]]:
    yield race("spectrogram", spectrogram(2000), 20, 1)
    yield race("spectrogram, long", spectrogram(8000, 1).T.copy(), 16, 1)
    yield race("spectrogram, float64", spectrogram(1000, 2).astype(float), 10, 1)
    yield race("power spectrogram", spectrogram(1000, 3) ** 2, 10, 0)
    yield race("spectrogram", spectrogram(1000, 4), 10, 0.5)
    yield race("word counts, sparse", word_counts(), 20, 1)
    yield race("drawn topics, sparse", topic_counts(5000, 10000, 60, 20), 20, 1)


def steps() -> Iterator[list[Any]]:
    for name, X in [("spectrogram", spectrogram(1000)), ("word counts", word_counts())]:
        options = {"beta_loss": 1, "solver": "mu", "init": "random", "random_state": 0, "tol": 0}
        ours, theirs = (kind(20, max_iter=100, **options) for kind in (NMF, decomposition.NMF))
        times = [timed(partial(model.fit, X))[0] for model in (theirs, ours)]
        assert ours.reconstruction_err_ < 1.001 * theirs.reconstruction_err_
        yield [f'{name}: 100 iterations of "mu"', *times, times[0] / times[1]]
        theirs.set_params(tol=1e-4, max_iter=200).components_ = H = ours.components_
        for rows in (X[500:501], X):
            (slow, V), (quick, W) = (timed(partial(m.transform, rows)) for m in (theirs, ours))
            assert _beta_divergence(rows, W, H, 1) < 1.001 * _beta_divergence(rows, V, H, 1)
            yield [f"{name}: transform of {rows.shape[0]}", slow, quick, slow / quick]


def weighted_updates(
    X: np.ndarray, weights: np.ndarray, rank: int, iterations: int = 200
) -> tuple[np.ndarray, np.ndarray]:
    """The weighted multiplicative rule."""
    rng, kept = np.random.default_rng(0), weights.astype(np.result_type(X, np.float32))
    W, H = (rng.random(shape, kept.dtype) for shape in [(len(X), rank), (rank, X.shape[1])])
    seen = kept * X
    for _ in range(iterations):
        W *= seen @ H.T / ((kept * (W @ H)) @ H.T + 1e-9)
        H *= W.T @ seen / (W.T @ (kept * (W @ H)) + 1e-9)
    return W, H


def completion(share: float, rank: int) -> list[Any]:
    X = np.load(DATA / "expressions/aligned/lp_d9.npz")["frames"][:200].reshape(200, -1)
    mask = np.random.default_rng(0).random(X.shape) < share

    def loss(W: np.ndarray, H: np.ndarray) -> float:
        return float(np.square(X - W @ H, dtype=float)[~mask].sum())

    theirs, factors = timed(lambda: weighted_updates(X, ~mask, rank), 0)
    ours = time_to(loss(*factors), partial(NMF, rank, gap_prior=0), loss, X, mask=mask)[0]
    row = [share, rank, theirs, ours, theirs / ours]
    for model in (NMF(rank), SFNMF(rank)):
        seconds, W = timed(partial(model.fit_transform, X, mask=mask))
        row += [seconds, float(np.sqrt(np.mean((X - W @ model.components_)[mask] ** 2)))]
    return [*row, float(np.sqrt(np.mean((X - factors[0] @ factors[1])[mask] ** 2)))]


def untuned() -> Iterator[tuple[str, np.ndarray, int]]:
    for shape, ranks in [
        ((12, 9), (1, 3)),
        ((90, 3100), (1, 3, 17)),
        ((3100, 90), (1, 3, 17)),
        ((20_000, 12), (3,)),
        ((530, 530), (17, 250)),
        ((290, 9700), (3,)),
    ]:
        X = matrix(*shape).clip(1)
        yield from (("{} x {}".format(*shape), X, rank) for rank in ranks)
    X = matrix(90, 6200).clip(1)
    yield "90 x 3100, uint8", X[:, :3100].astype(np.uint8), 3
    yield "90 x 3100, float64", X[:, :3100].astype(float), 3
    yield "90 x 3100, Fortran order", np.asfortranarray(X[:, :3100]), 3
    yield "90 x 3100, strided", X[:, ::2], 3
    if (isa := _core.build_info()["isa"]) == "avx512":
        _core.use_isa("avx2")
        yield from (("90 x 3100, AVX2", X[:, :3100].copy(), rank) for rank in (3, 17))
        _core.use_isa(isa)


def cell(theirs: tuple[float, float], ours: tuple[float, float]) -> str:
    """The speed-up, from two times and losses. A loss that is over 1% apart is shown."""
    ratio = float(ours[1] / theirs[1])
    return f"{theirs[0] / ours[0]:.3g}" + f" ({ratio:.2f})" * (abs(ratio - 1) > 0.01)


def raced(
    theirs: tuple[float, float], make: Callable[..., Any], loss: Any, X: Any, **given: Any
) -> str:
    """The speed-up to the peer's loss or, if a fit never gets there, that of the default fit."""
    shortest = time_to(theirs[1] * (1 + 1e-4), make, loss, X, 0.05, **given)
    if np.isfinite(shortest[0]):
        return cell(theirs, shortest)
    model = make()
    seconds, W = timed(partial(model.fit_transform, X, **given), 0.05)
    return cell(theirs, (seconds, loss(W, model.components_)))


def beta_cells(X: np.ndarray, rank: int, beta: float) -> Iterator[str]:
    floats = X.astype(np.float32) if X.dtype == np.uint8 else X

    def loss(W: np.ndarray, H: np.ndarray) -> float:
        return 2 * _beta_divergence(X.astype(float), W, H, beta)

    def run(model: Any, method: str) -> tuple[float, float]:
        seconds, W = timed(partial(getattr(model, method), X if model is ours else floats), 0.05)
        return seconds, loss(W, model.components_)

    shared = {"beta_loss": beta, "solver": "mu", "random_state": 0}
    fixed = shared | {"init": "random", "tol": 0, "max_iter": 100}
    ours, theirs = NMF(rank, **fixed), decomposition.NMF(rank, **shared)
    yield cell(run(decomposition.NMF(rank, **fixed), "fit_transform"), run(ours, "fit_transform"))
    yield raced(run(theirs, "fit_transform"), partial(NMF, rank, beta_loss=beta), loss, X)
    ours.components_ = theirs.components_
    yield cell(run(theirs, "transform"), run(ours, "transform"))


def weighted_cell(X: np.ndarray, rank: int, weights: np.ndarray) -> str:
    def loss(W: np.ndarray, H: np.ndarray) -> float:
        return float(np.sum(weights * np.square(X - W @ H, dtype=float)))

    slow, factors = timed(partial(weighted_updates, X, weights, rank, 100), 0.05)
    given = {"mask": ~weights} if weights.dtype == bool else {"weights": weights}
    return raced((slow, loss(*factors)), partial(NMF, rank, gap_prior=0), loss, X, **given)


def corners(cases: Iterable[tuple[str, np.ndarray, int]]) -> Iterator[list[Any]]:
    for name, X, rank in cases:
        draws = np.random.default_rng(0).random(X.shape, np.float32)
        cells = [*beta_cells(X, rank, 1), *beta_cells(X, rank, 0)]
        yield [name, rank, *cells, *(weighted_cell(X, rank, m) for m in (draws > 0.2, draws))]


def caught_up(peer: Callable[[int], Any], ours: Callable[[], Any], loss: Any) -> list[Any]:
    """Bounds on the speed-up, from ever longer runs of the peer towards 1% above our loss."""
    seconds, factors = timed(ours, 0)
    least, iterations = 0.0, 100
    while least < 3:
        slow, found = timed(partial(peer, iterations), 0)
        if (ratio := loss(*found) / loss(*factors)) < 1.01:
            return [seconds, slow, f"{least:.2g} to {slow / seconds:.2g}", ratio]
        least, iterations = slow / seconds, iterations * 3 // 2
    return [seconds, slow, f"over {least:.2g}", ratio]


def high_rank() -> Iterator[list[Any]]:
    X, rank = matrix(530, 530).clip(1), 250
    seen = np.random.default_rng(0).random(X.shape) > 0.2
    shared = {"beta_loss": 1, "tol": 0, "random_state": 0}

    def fit(kind: Any, iterations: int, mask: Any = None, **options: Any) -> Any:
        model = kind(rank, max_iter=iterations, **shared | options)
        return model.fit_transform(X, **{} if mask is None else {"mask": mask}), model.components_

    def transform(model: Any, iterations: int) -> Any:
        return model.set_params(max_iter=iterations).transform(X), model.components_

    def divergence(W: np.ndarray, H: np.ndarray) -> float:
        return float(_beta_divergence(X.astype(float), W, H, 1))

    def squares(W: np.ndarray, H: np.ndarray) -> float:
        return float(np.square(X - W @ H, dtype=float)[seen].sum())

    mu = {"solver": "mu", "init": "random"}
    theirs = decomposition.NMF(rank, max_iter=100, **shared, **mu).fit(X)
    ours = NMF(rank, max_iter=1, **shared, **mu).fit(X)
    ours.components_, peer = theirs.components_, partial(fit, decomposition.NMF, **mu)
    yield ['KL: 100 iterations of "mu"', *caught_up(peer, partial(fit, NMF, 100, **mu), divergence)]
    yield ["KL: shortest fit", *caught_up(peer, partial(fit, NMF, 1), divergence)]
    calls = partial(transform, theirs), partial(transform, ours, 1)
    yield ["KL: transform", *caught_up(*calls, divergence)]
    calls = (
        partial(weighted_updates, X, seen, rank),
        partial(fit, NMF, 10, ~seen, beta_loss=2, gap_prior=0),
    )
    yield ["mask: 10 iterations", *caught_up(*calls, squares)]


def planted_ranks() -> Iterator[list[Any]]:
    for noise in (0, 0.1, 0.4):
        found = 0
        for seed in range(20):
            rng, rank = np.random.default_rng(seed), 2 + seed % 7
            X = rng.gamma(1, 1, (100, rank)) @ rng.gamma(1, 1, (rank, 120))
            X = np.maximum(X + noise * X.mean() * rng.normal(size=X.shape), 0)
            found += select_rank(X, range(1, rank + 3)).best == rank
        yield [noise, f"{found} of 20"]


def main() -> None:
    warnings.simplefilter("ignore")
    table(
        'Time to the loss of scikit-learn\'s better start ("mu", 200 iterations), in seconds',
        [
            "data",
            "shape",
            "rank",
            "beta",
            "scikit-learn",
            "pynmf",
            "speed-up",
            "default fit",
            "its loss / theirs",
        ],
        fits(),
    )
    table(
        "Kullback-Leibler, rank 20, in seconds", ["", "scikit-learn", "pynmf", "speed-up"], steps()
    )
    table(
        "A 200 x 4,096 video with hidden pixels: seconds, and RMS error on them in grey levels",
        [
            "hidden",
            "rank",
            "NumPy",
            "pynmf, same loss",
            "speed-up",
            "NMF",
            "error",
            "SFNMF",
            "error",
            "NumPy's error",
        ],
        (completion(share, rank) for share, rank in [(0.1, 10), (0.5, 10), (0.2, 50)]),
    )
    calls = [f"{loss}: {call}" for loss in ("KL", "IS") for call in ("mu", "fit", "transform")]
    table(
        'Untuned inputs: speed-up (and loss / the peer\'s) of 100 iterations of "mu", and of a fit '
        "to the loss of scikit-learn's default. Masks and weights race 100 iterations in NumPy",
        ["input", "rank", *calls, "mask", "weights"],
        corners(untuned()),
    )
    table(
        "Rank 250 on 530 x 530, where the answers above differ: the peer runs on towards our loss",
        ["call", "pynmf, s", "peer, s", "speed-up", "its loss / ours"],
        high_rank(),
    )
    table("Planted ranks of 2 to 8 in 100 x 120", ["noise / mean", "found"], planted_ranks())


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
