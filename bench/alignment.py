"""Aligning two clips: accuracy on known answers, speed beside peers, and growth."""

import itertools
import warnings
from collections.abc import Iterator
from functools import cache, partial

import numpy as np
import scipy.linalg
from sklearn.cross_decomposition import CCA
from sklearn.decomposition import NMF, PCA
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import threadpool_limits

from bench._common import DATA, cases, table, timed
from pynmf import CTW, SFA, TimeWarpedNMF, align, dtw
from pynmf.alignment import straight_path
from pynmf.phases import stabilize

Row = list[object]
Retimed = tuple[np.ndarray, np.ndarray, np.ndarray]
FAMILIES = ["studio", "office", "handheld", "same speaker", "two speakers", "two views"]


def accuracy(seed: int) -> Iterator[Row]:
    """The scorer draws its cases anew on each call, so the second call is given stored paths."""
    starts = []

    def aligned(a: np.ndarray, b: np.ndarray) -> np.ndarray:
        result = align(a, b)
        starts.append(result.start)
        return result.path

    for name, method in [
        ("align", aligned),
        ("its start", lambda a, b: starts.pop(0)),
        ("straight line", lambda a, b: straight_path(len(a), len(b))),
    ]:
        scores = cases().alignment_scores(method, seed)
        yield [name, seed, *(scores[family] for family in FAMILIES)]


def rough_starts() -> Iterator[Row]:
    """What the joint fit alone makes of a path that wanders up to 3 frames from `align`'s."""
    fitted = []

    def disturbed(a: np.ndarray, b: np.ndarray) -> np.ndarray:
        frames = np.arange(len(a))
        matches = align(a, b).resample(np.arange(len(b)), onto="a", average=True)
        wander = 3 * np.sin(4 * np.pi * frames / frames[-1])
        path = dtw(np.interp(frames + wander, frames, matches), np.arange(len(b))).path
        moving = (clip - clip.min(axis=0) for clip in map(stabilize, (a, b)))
        fitted.append(TimeWarpedNMF(4, coupling=0.5, init=path).fit(*moving).path_)
        return path

    for name, method in [("rough path", disturbed), ("TimeWarpedNMF", lambda a, b: fitted.pop(0))]:
        scores = cases().alignment_scores(method)
        yield [name, *(scores[family] for family in FAMILIES)]


def other_sentences() -> Iterator[Row]:
    """Pairs of recordings that the scorer does not use, by how many of six words differ."""
    names = sorted(file.stem for file in (DATA / "grid/align").glob("s1_*.align"))
    listed = (DATA / "grid/pairs.csv").read_text()

    @cache
    def clip(name: str) -> tuple[np.ndarray, np.ndarray]:
        lines = np.loadtxt(DATA / f"grid/align/{name}.align", str)
        words = lines[~np.isin(lines[:, 2], ["sil", "sp"])]
        frames = np.load(DATA / f"grid/aligned/{name}.npz")["frames"][:, 38:, 14:50]
        return frames, np.append(words[:, 0], words[-1, 1]).astype(float) / 1000

    for differing in (2, 3):
        errors = []
        for first, second in itertools.combinations(names, 2):
            differences = sum(x != y for x, y in zip(first, second, strict=True))
            if differences == differing and f"{first},{second}" not in listed:
                (a, in_a), (b, in_b) = clip(first), clip(second)
                paths = align(a, b).path, straight_path(len(a), len(b))
                errors.append([cases().boundary_error(path, in_a, in_b) for path in paths])
        yield [differing, len(errors), *np.mean(errors, axis=0).tolist()]


def retimed(video: np.ndarray) -> Retimed:
    """A clip, a noisy copy at a varying speed, and the source frame of each frame of the copy."""
    even = np.linspace(0, 1, len(video))
    shown = np.round((even + 0.06 * np.sin(4 * np.pi * even)) * (len(video) - 1)).astype(int)
    noise = np.random.default_rng(0).integers(0, 8, video.shape, np.uint8)
    return video, np.minimum(video[shown], 248) + noise, shown


def error(path: np.ndarray, shown: np.ndarray) -> float:
    return float(abs(path[:, 0] - shown[path[:, 1]]).mean())


def against_one_fit() -> Iterator[Row]:
    for name, video in cases().benchmark_videos():
        a, b, shown = retimed(video[:150].reshape(150, 171, 169))
        peer, _ = timed(partial(NMF(10).fit, video[:150].astype(np.float32)))
        forms = {"uint8": np.asarray}
        if name == "lp_d9":
            forms |= {"float32": np.float32, "float64": np.float64, "Fortran": np.asfortranarray}
        for form, convert in forms.items():
            ours, result = timed(partial(align, convert(a), convert(b)))
            assert error(result.path, shown) < 1
            yield [name, form, ours, peer, peer / ours]


def growth() -> Iterator[Row]:
    files = sorted((DATA / "grid/aligned").glob("s1_*.npz"))
    speech = np.concatenate([np.load(file)["frames"] for file in files])
    for length in (30, 300, 1000, 3000):
        a, b, shown = retimed(speech[:length])
        seconds, result = timed(partial(align, a, b))
        yield [
            length,
            seconds,
            error(result.path, shown),
            error(straight_path(length, length), shown),
        ]


def numpy_joint_fit(clips: list[np.ndarray], iterations: int) -> np.ndarray:
    """Multiplicative updates of equation 29 without a penalty. It borrows pynmf's DTW."""
    rng = np.random.default_rng(0)
    W = [rng.random((len(X), 10), X.dtype) for X in clips]
    H = [rng.random((10, X.shape[1]), X.dtype) for X in clips]
    for _ in range(iterations):
        path = dtw(W[0], W[1]).path
        cells = np.zeros((len(W[0]), len(W[1])), W[0].dtype)
        cells[tuple(path.T)] = 1
        for n, (X, M) in enumerate(zip(clips, (cells, cells.T), strict=True)):
            d = M.sum(axis=1, keepdims=True)
            W[n] *= (d * (X @ H[n].T) + M @ W[1 - n]) / (d * (W[n] @ (H[n] @ H[n].T) + W[n]) + 1e-8)
            H[n] *= (d * W[n]).T @ X / ((d * W[n]).T @ W[n] @ H[n] + 1e-8)
    return path


def sklearn_sfa(X: np.ndarray, keep: int) -> np.ndarray:
    scores = PCA(keep, whiten=True).fit_transform(X)
    return scores @ scipy.linalg.eigh(np.cov(np.diff(scores, axis=0).T))[1]


def sklearn_ctw(clips: list[np.ndarray], iterations: int) -> np.ndarray:
    a, b = (PCA(3).fit_transform(X) for X in clips)
    path = straight_path(len(a), len(b))
    for _ in range(iterations):
        path = dtw(*CCA(3).fit(a[path[:, 0]], b[path[:, 1]]).transform(a, b)).path
    return path


def estimators() -> Iterator[Row]:
    video = next(cases().benchmark_videos())[1][:150]
    clips = [X.astype(np.float32) for X in retimed(video)[:2]]
    joint = TimeWarpedNMF(penalty=None, solver="mu", init="straight", max_iter=100, tol=0)
    ours, peer = (
        timed(partial(joint.fit, *clips))[0],
        timed(partial(numpy_joint_fit, clips, 100))[0],
    )
    assert joint.objective_history_[-1] < joint.objective_history_[0]
    yield ["TimeWarpedNMF, 100 mu iterations", "NumPy", ours, peer, peer / ours]

    ours, features = timed(partial(SFA(pca=12).fit_transform, clips[0]))
    peer, expected = timed(partial(sklearn_sfa, clips[0], 12))
    assert abs(np.corrcoef(features[:, 0], expected[:, 0])[0, 1]) > 0.99
    yield ["SFA", "scikit-learn's PCA, SciPy", ours, peer, peer / ours]

    ours, model = timed(partial(CTW(pca=3).fit, *clips))
    peer, _ = timed(partial(sklearn_ctw, clips, model.n_iter_))
    assert model.converged_
    yield ["CTW", "scikit-learn's PCA and CCA", ours, peer, peer / ours]


def main() -> None:
    warnings.simplefilter("ignore", ConvergenceWarning)
    scorers = cases().alignment_scores.__globals__
    scorers["staged_clip"] = cache(scorers["staged_clip"])  # Drawing takes longer than aligning.
    with threadpool_limits(1):
        table(
            "Two clips of 150 frames at 169 x 171, and NMF(10).fit of one in float32, one thread",
            ["clip", "input", "align (s)", "scikit-learn (s)", "ratio"],
            against_one_fit(),
        )
        table(
            "Estimators on 150 x 28,899 in float32, one thread",
            ["what", "peer", "pynmf (s)", "peer (s)", "ratio"],
            estimators(),
        )
        table(
            "Growth of align at 64 x 64, one thread",
            ["frames", "seconds", "error (frames)", "straight line's error"],
            growth(),
        )
        table(
            "Phase overlap (first three, higher is better), then error in frames",
            ["method", "seed", *FAMILIES],
            (row for seed in (0, 500, 700) for row in accuracy(seed)),
        )
        table("The joint fit from a rough path, seed 0", ["path", *FAMILIES], rough_starts())
        table(
            "Error in frames on further pairs by one speaker",
            ["words that differ", "pairs", "align", "straight line"],
            other_sentences(),
        )


if __name__ == "__main__":
    main()
