"""MaxMarginNMF, SpatialNMF and SemiNMF beside their peers: accuracy, then speed on one thread."""

import runpy
import tempfile
import warnings
from collections.abc import Iterator
from functools import cache, partial
from itertools import product
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
from PIL import Image
from scipy import optimize
from scipy.ndimage import uniform_filter1d
from skimage.data import astronaut
from sklearn import decomposition
from sklearn.datasets import load_digits, load_wine
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.exceptions import ConvergenceWarning
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, Normalizer, StandardScaler
from sklearn.svm import LinearSVC
from threadpoolctl import threadpool_limits

from bench._common import DATA, table, timed
from pynmf import MaxMarginNMF, SemiNMF, SpatialNMF, load_image_folder
from pynmf._core import margin
from pynmf.recognition._methods import METHODS

reference = SimpleNamespace(
    **runpy.run_path(str(Path(__file__).parents[1] / "tests/recognition_reference.py"))
)
FILES = {"ORL": "orl_32", "Yale A": "yale_32", "COIL-20": "coil20_32"}
SHARES = (0.0, 0.05, 0.1)


@cache
def split(name: str, seed: int, share: float = 0.0, **options: Any) -> Any:
    """Seven images of each class train; for COIL-20 the same two thirds, 48."""
    options.setdefault("train", 48 if name == "COIL-20" else 7)
    return reference.split(DATA / f"faces/{FILES.get(name, name)}.npz", seed, share, **options)


def on_rows(*steps: Any) -> Any:
    """A scikit-learn pipeline that takes a stack of images from 0 to 255."""
    return make_pipeline(FunctionTransformer(lambda X: X.reshape(len(X), -1) / 255), *steps)


def nmf_and_svm(rank: int) -> Any:
    """Without the scaler, the small codes leave LinearSVC far behind."""
    return on_rows(
        decomposition.NMF(rank, init="nndsvd", random_state=0), StandardScaler(), LinearSVC()
    )


def lda(*steps: Any) -> Any:
    return on_rows(*steps, LinearDiscriminantAnalysis(solver="lsqr", shrinkage="auto"))


def scores(model: Any, name: str, seed: int, **options: Any) -> list[float]:
    """A fitted model's accuracy in per cent, at each share occluded."""
    return [100 * model.score(*split(name, seed, share, **options)[2:]) for share in SHARES]


def summary(values: Any) -> list[str]:
    """Mean and standard error down each column."""
    errors = np.std(values, axis=0, ddof=1) / len(values) ** 0.5
    return [
        f"{mean:.1f} ± {error:.1f}"
        for mean, error in zip(np.mean(values, axis=0), errors, strict=True)
    ]


def accuracy(name: str, **options: Any) -> Iterator[list[str]]:
    models = {
        "MaxMarginNMF": MaxMarginNMF,
        "without repair": partial(MaxMarginNMF, repair=False),
        "without whitening": partial(MaxMarginNMF, shrinkage=1),
        "without the margin term": partial(MaxMarginNMF, margin=0),
        "shrinkage LDA": lambda rank: lda(),
        "shrinkage LDA, unit length": lambda rank: lda(Normalizer()),
    }
    for label, make in models.items():
        rows = []
        for seed in range(10):
            known, labels, *new = split(name, seed, 0.0, **options)
            small, large = make(5), make(30).fit(known, labels)
            if "LDA" in label:  # Its five leading directions.
                small[-1].set_params(solver="eigen", n_components=5)
                small = make_pipeline(small, LinearDiscriminantAnalysis())
            rows.append(
                [100 * small.fit(known, labels).score(*new), *scores(large, name, seed, **options)]
            )
        yield [label, *summary(rows)]


def synthetic(classes: int, each: int, shape: tuple[int, int]) -> Any:
    images, labels = reference.people(classes, each + 2, shape)
    known = classes * each
    images[known:, : shape[0] // 3, : shape[1] // 3] = 0
    return images[:known], labels[:known], images[known:], labels[known:]


def classifier_cases() -> Iterator[tuple[str, int, Any]]:
    orl = split("ORL", 0, 0.1)
    for rank in (1, 3, 17, 30, 250):
        yield "ORL, 16 x 16", rank, orl
    yield "the same, float32", 30, [a.astype(np.float32) if a.ndim == 3 else a for a in orl]
    yield "the same, Fortran order", 30, [np.asfortranarray(a) for a in orl]
    yield "Yale A, 16 x 16", 30, split("Yale A", 0, 0.1)
    yield "COIL-20, 32 x 32, uint8", 30, split("COIL-20", 0, 0.1, halve=False)
    yield "ORL, 112 x 92, uint8", 30, split("orl_orig", 0, 0.1, halve=False)
    yield "synthetic, 9 of 6 x 5", 3, synthetic(3, 3, (6, 5))
    yield "synthetic, 3,000 of 12 x 12", 17, synthetic(10, 300, (12, 12))


def numpy_predictor(model: MaxMarginNMF) -> Any:
    """The same steps on whole batches, with the repair in float32 as in the core."""
    assert model.appearance_ is not None
    appearance = model.appearance_
    products = reference.pair_products(appearance["basis"].astype(np.float32))

    def predict(images: np.ndarray) -> np.ndarray:
        rows = images.reshape(len(images), -1).astype(np.float32)
        rows = np.maximum(reference.repair(rows, products, **appearance)[0], 0)
        rows /= np.linalg.norm(rows, axis=1, keepdims=True)
        features = (rows - model.mean_) @ model.projection_
        return model.classes_[(features @ model.coef_.T + model.intercept_).argmax(axis=1)]

    return predict


def race(ours: Any, theirs: Any) -> tuple[list[float], Any, Any]:
    """Milliseconds for each and their ratio, then both results."""
    (our_time, our_result), (their_time, their_result) = timed(ours, 0.3), timed(theirs, 0.3)
    return (
        [1e3 * our_time, 1e3 * their_time, round(their_time / our_time, 1)],
        our_result,
        their_result,
    )


def classifier_speed() -> None:
    fits, predictions = [], []
    for label, rank, (known, labels, new, truth) in classifier_cases():
        times, model, peer = race(
            partial(MaxMarginNMF(rank).fit, known, labels),
            partial(nmf_and_svm(rank).fit, known, labels),
        )
        fits.append(
            [label, rank, *times, *(round(100 * m.score(new, truth), 1) for m in (model, peer))]
        )
        if rank == 30 or "synthetic" in label:
            for batch in (new, new[:1]):
                times, ours, theirs = race(
                    partial(model.predict, batch), partial(numpy_predictor(model), batch)
                )
                assert np.mean(ours == theirs) > 0.98
                predictions.append([label, len(batch), *times])
    header = [
        "data",
        "k",
        "ms",
        "scikit-learn NMF + LinearSVC, ms",
        "ratio",
        "% right, occluded",
        "peer's",
    ]
    table("Fitting MaxMarginNMF", header, fits)
    table(
        "Predicting with repair",
        ["data", "images", "ms", "NumPy and SciPy, ms", "ratio"],
        predictions,
    )


def tables() -> dict[str, Any]:
    rng = np.random.default_rng(0)
    tall, wide = np.arange(30_000) % 3, np.arange(100) % 4
    return {
        "wine": load_wine(return_X_y=True),
        "digits": load_digits(return_X_y=True),
        "30,000 x 20": (rng.random((len(tall), 20)) + 0.1 * tall[:, None], tall),
        "100 x 20,000": (rng.random((len(wide), 20_000)), wide),
    }


def low_rank_speed() -> Iterator[list[Any]]:
    """At one rank the answers differ, so the peer also gets the least rank that is as accurate."""
    X, y = load_digits(return_X_y=True)
    for label, methods, (known, labels, *new) in [
        ("ORL, 16 x 16", METHODS, split("ORL", 0)),
        ("Yale A, 16 x 16", METHODS[:1], split("Yale A", 0)),
        ("COIL-20, 32 x 32", METHODS[:1], split("COIL-20", 0, halve=False)),
        ("digits, as a table", METHODS[:1], (X[::2], y[::2], X[1::2], y[1::2])),
    ]:
        peers: dict[int, tuple[float, float]] = {}  # Seconds and accuracy, by rank.
        for method, rank in product(methods, (1, 3)):
            seconds, model = timed(
                partial(MaxMarginNMF(rank, method=method).fit, known, labels), 0.3
            )
            score = model.score(*new)
            for enough in (1, 2, 3, 4, 5, 6, 8, 10, 12, 16, 24, 32):
                if enough not in peers:
                    time, peer = timed(partial(nmf_and_svm(enough).fit, known, labels), 0.2)
                    peers[enough] = time, peer.score(*new)
                if enough >= rank and max(right for _, right in peers.values()) >= score:
                    break
            equal = min(((t, k) for k, (t, right) in peers.items() if right >= score), default=None)
            yield [
                label,
                method,
                rank,
                1e3 * seconds,
                round(100 * score, 1),
                round(100 * peers[rank][1], 1),
                round(peers[rank][0] / seconds, 1),
                *((equal[1], round(equal[0] / seconds, 1)) if equal else ("above 32", "-")),
            ]


def table_speed() -> Iterator[list[Any]]:
    for label, (X, y) in tables().items():
        model = MaxMarginNMF(12).fit(X, y)

        def with_numpy(X: Any = X, m: Any = model) -> np.ndarray:
            scores = (X - m.mean_) @ m.projection_ @ m.coef_.T + m.intercept_
            return m.classes_[scores.argmax(axis=1)]

        times, ours, theirs = race(partial(model.predict, X), with_numpy)
        assert np.array_equal(ours, theirs)
        yield [label, *times]


def numpy_fit(X: np.ndarray, model: Any) -> float:
    """The same start and steps as `model` takes, in NumPy. Returns the last squared error."""
    (n, height, width), rank, spatial = X.shape, model.n_components, getattr(model, "spatial", 0)
    dtype = np.float64 if X.dtype == np.float64 else np.float32
    X = X.reshape(n, -1).astype(dtype)
    X /= (spread := np.sqrt(X.var(axis=0).sum()))
    rng = np.random.RandomState(0)
    codes, basis = (
        rng.random_sample((n, rank)).T.astype(dtype),
        rng.random_sample((rank, X.shape[1])).astype(dtype),
    )
    lengths = np.linalg.norm(basis, axis=1, keepdims=True)
    codes, basis = codes * lengths, basis / lengths
    codes *= np.vdot(codes, basis @ X.T) / np.vdot(codes @ codes.T, basis @ basis.T)
    down, across = (
        abs(np.arange(s)[:, None] - np.arange(s)).astype(dtype) for s in (height, width)
    )
    weight = n * spatial / rank / X.shape[1] / (down.mean() + across.mean())

    def disperse(images: np.ndarray) -> np.ndarray:
        stack = images.reshape(rank, height, width)
        sums = (stack.sum(axis=2) @ down)[:, :, None] + (stack.sum(axis=1) @ across)[:, None]
        return weight * sums.reshape(rank, -1)

    damping = 0.01 * n
    for _ in range(model.max_iter):
        gram, target = codes @ codes.T, codes @ X
        if spatial:
            target -= disperse(basis)
            while True:
                trial = reference.sweep_basis(basis, gram, target + damping * basis, False)
                change = trial - basis
                if np.vdot(change, disperse(change)) <= damping * np.vdot(change, change):
                    break
                damping *= 2
            basis, damping = trial, 0.8 * damping
        else:
            basis = reference.sweep_basis(basis, gram, target, True)
        codes = reference.sweep_codes(codes, basis @ basis.T, basis @ X.T)
    return float(np.linalg.norm(X - codes.T @ basis) * spread)


def transformer_speed() -> Iterator[list[Any]]:
    faces = np.load(DATA / "faces/orl_32.npz")["images"]
    spectra = uniform_filter1d(np.random.default_rng(0).random((20_000, 1, 64)), 8)
    cases = [("ORL, 32 x 32, uint8", rank, faces) for rank in (1, 3, 17, 250)] + [
        ("the same, float32", 17, faces.astype(np.float32)),
        ("the same, float64", 17, faces.astype(float)),
        ("float64, Fortran order", 17, np.asfortranarray(faces, float)),
        ("float64, strided", 17, faces.astype(float)[::2, :, ::2]),
        ("12 of 8 x 8", 3, faces[::34, ::4, ::4]),
        ("ORL, 112 x 92, uint8", 17, np.load(DATA / "faces/orl_orig.npz")["images"]),
        ("20,000 of 1 x 64, float64", 17, spectra),
    ]
    for label, rank, X in cases:
        for kind in (SpatialNMF, SemiNMF):
            model = kind(rank, init="random", random_state=0, max_iter=50, tol=0)
            times, _, error = race(partial(model.fit, X), partial(numpy_fit, X, model))
            assert model.reconstruction_err_ < 1.03 * error
            yield [kind.__name__, label, rank, *times]


def margin_speed() -> Iterator[list[Any]]:
    for classes, each, rank in ((2, 50, 3), (40, 7, 30), (10, 1000, 17)):
        rng, labels = np.random.default_rng(0), np.arange(classes * each) % classes
        features = rng.normal(size=(classes, rank))[labels] + rng.normal(size=(len(labels), rank))
        features /= np.sqrt(2 * rank)

        def objective(flat: np.ndarray, features: Any = features, labels: Any = labels) -> Any:
            value, gradient = reference.hinge(
                features, labels, flat.reshape(labels.max() + 1, -1), 1e-3
            )
            return value, gradient.ravel()

        times, ours, theirs = race(
            partial(margin.fit_margin, features, labels, 1e-3, tolerance=1e-5),
            partial(
                optimize.minimize,
                objective,
                np.zeros(classes * (rank + 1)),
                jac=True,
                method="L-BFGS-B",
            ),
        )
        assert ours[1] < theirs.fun * (1 + 1e-5)
        yield [f"{len(labels):,} x {rank}", classes, *times]


def with_pillow(folder: str, size: int | None, draft: bool) -> np.ndarray:
    images = []
    for file in sorted(Path(folder).glob("*/*")):
        with Image.open(file) as image:
            if draft and size:
                image.draft("L", (4 * size, 4 * size))
            grey = image.convert("L")
            images.append(np.asarray(grey.resize((size, size), Image.BOX) if size else grey))
    return np.array(images)


def folder_speed() -> Iterator[list[Any]]:
    faces = [*map(Image.fromarray, np.load(DATA / "faces/orl_orig.npz")["images"])]
    portrait = Image.fromarray(astronaut())
    for label, suffix, images, size in [
        ("400 PGM files of 92 x 112", "pgm", faces, None),
        ("the same as PNG, to 32", "png", faces, 32),
        ("100 JPEG files of 250 x 250, to 32", "jpg", [portrait.resize((250, 250))] * 100, 32),
        ("10 JPEG files of 3000 x 3000, to 64", "jpg", [portrait.resize((3000, 3000))] * 10, 64),
    ]:
        with tempfile.TemporaryDirectory() as folder:
            for i, image in enumerate(images):
                (person := Path(folder, f"{i // 10:03}")).mkdir(exist_ok=True)
                image.save(person / f"{i:03}.{suffix}", quality=90)
            ours = partial(load_image_folder, folder, size=size, n_threads=1)
            times, (found, _), expected = race(ours, partial(with_pillow, folder, size, False))
            assert abs(found - expected.astype(int)).mean() < 3
            drafted = timed(partial(with_pillow, folder, size, True), 0.3)[0]
            yield [label, *times, round(1e3 * drafted / times[0], 1)]


def main() -> None:
    warnings.simplefilter("ignore", ConvergenceWarning)  # scikit-learn's NMF, at its defaults.
    header = ["", "k = 5", "k = 30", "5% occluded", "10% occluded"]
    for name in FILES:
        table(f"Accuracy on {name}, %", header, accuracy(name))
    table(
        "Accuracy on COIL-20 from 7 views of each object, %", header, accuracy("COIL-20", train=7)
    )
    with threadpool_limits(1):
        classifier_speed()
        table(
            "Fitting at low ranks, beside scikit-learn's NMF + LinearSVC, tested on clean data",
            [
                "data",
                "method",
                "k",
                "ms",
                "% right",
                "peer's",
                "ratio",
                "peer's k for as many right",
                "ratio there",
            ],
            low_rank_speed(),
        )
        table("Predicting on tables, k = 12", ["data", "ms", "NumPy, ms", "ratio"], table_speed())
        table(
            "50 iterations from a random start",
            ["model", "data", "k", "ms", "NumPy, ms", "ratio"],
            transformer_speed(),
        )
        table(
            "The margin solve",
            ["features", "classes", "ms", "SciPy L-BFGS, ms", "ratio"],
            margin_speed(),
        )
        table(
            "`load_image_folder`",
            ["files", "ms", "Pillow, ms", "ratio", "ratio to Pillow with `draft`"],
            folder_speed(),
        )


if __name__ == "__main__":
    main()
