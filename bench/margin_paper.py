"""Figures 2 and 4 of the max-margin paper, redrawn into out/ with baselines and standard errors."""

import argparse
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy import linalg
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.svm import LinearSVC
from threadpoolctl import threadpool_limits

from bench._common import table
from bench.recognition import SHARES, lda, nmf_and_svm, on_rows, scores, split, summary
from pynmf import GNMF, NMF, MaxMarginNMF, SemiNMF, SpatialNMF
from pynmf._core import margin
from pynmf.plots import new_figure

OUT = Path(__file__).parents[1] / "out"
SETS = ("Yale A", "ORL")
RANKS = (5, 10, 15, 20, 25, 30)

FACTORISATIONS: dict[str, Callable[[int], Any]] = {
    "NMF": NMF,
    "Semi-NMF": SemiNMF,
    "SpaNMF": partial(SpatialNMF, spatial=0.01),
    "GNMF": GNMF,
    "MNMF": partial(MaxMarginNMF, method="mnmf"),
    "MNMF_FA": partial(MaxMarginNMF, method="mnmf_fa"),
    "MNMF_SGR on codes": partial(MaxMarginNMF, method="mnmf_sgr", margin_on="codes"),
    "MNMF_SGR": partial(MaxMarginNMF, method="mnmf_sgr"),
    "whitened (default)": MaxMarginNMF,
}
BASELINES: dict[str, Callable[[int], Any]] = {
    "scikit-learn NMF + LinearSVC": nmf_and_svm,
    "pixels + LinearSVC": lambda rank: on_rows(LinearSVC()),
    "shrinkage LDA": lambda rank: lda(),
}
RANKLESS = ("pixels + LinearSVC", "shrinkage LDA")
NAMES = (*FACTORISATIONS, *BASELINES)
COLOURS = ("C0", "C9", "C2", "C8", "C1", "C5", "C6", "C4", "C3", "0.65", "0.4", "0")

Results = dict[str, np.ndarray]  # For each method: splits by ranks by shares occluded.


class Afterwards:
    """MaxMarginNMF's features and classifier, on a basis that was learnt without labels."""

    def __init__(self, basis: np.ndarray, images: np.ndarray, labels: np.ndarray):
        self.mean, self.projection = images.mean(axis=0), linalg.orth(basis.T)
        self.projection /= np.sqrt(self.features(images).var(axis=0).sum())
        self.classes, numbers = np.unique(labels, return_inverse=True)
        self.weights = margin.fit_margin(self.features(images), numbers, 1e-3, tolerance=1e-4)[0]

    def features(self, images: np.ndarray) -> np.ndarray:
        return (images - self.mean).reshape(len(images), -1) @ self.projection

    def score(self, images: np.ndarray, labels: np.ndarray) -> float:
        values = self.features(images) @ self.weights[:, :-1].T + self.weights[:, -1]
        return float(np.mean(self.classes[values.argmax(axis=1)] == labels))


def fitted(name: str, rank: int, images: np.ndarray, labels: np.ndarray, starts: int) -> Any:
    if name in BASELINES:
        return BASELINES[name](rank).fit(images, labels)
    model = FACTORISATIONS[name](rank)
    if starts:  # The best random start after 20 iterations runs for 1,000 more.
        model.set_params(init="random", tol=0, max_iter=20)
        trials = (clone(model).set_params(random_state=seed) for seed in range(starts))
        model = min(trials, key=lambda trial: trial.fit(images, labels).objective_history_[-1])
        model.set_params(max_iter=1020)
    model.fit(images, labels)
    return model if hasattr(model, "score") else Afterwards(model.components_, images, labels)


def measure(data: str, splits: int, starts: int) -> Results:
    results = {name: np.empty((splits, len(RANKS), len(SHARES))) for name in NAMES}
    for seed in range(splits):
        images, labels, *_ = split(data, seed)
        for name, values in results.items():
            for i, rank in enumerate(RANKS[:1] if name in RANKLESS else RANKS):
                values[seed, i:] = scores(fitted(name, rank, images, labels, starts), data, seed)
    return results


def mean_and_error(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return values.mean(axis=0), values.std(axis=0, ddof=1) / len(values) ** 0.5


def draw_ranks(axes: Any, results: Results) -> None:
    for i, (name, colour) in enumerate(zip(NAMES, COLOURS, strict=True)):
        style = "--" if name in BASELINES else "o-"
        shifted = np.add(RANKS, 0.07 * (i - len(NAMES) / 2))  # Keeps the error bars apart.
        axes.errorbar(
            shifted,
            *mean_and_error(results[name][:, :, 0]),
            fmt=style,
            color=colour,
            label=name,
            markersize=3,
            linewidth=1.2,
        )
    axes.set(xlabel="components, k", xticks=RANKS)


def draw_occlusion(axes: Any, results: Results) -> None:
    width = 0.9 / len(NAMES)
    for i, (name, colour) in enumerate(zip(NAMES, COLOURS, strict=True)):
        mean, error = mean_and_error(results[name][:, -1, 1:])
        places = np.arange(2) + width * (i - (len(NAMES) - 1) / 2)
        axes.bar(places, mean, width, yerr=error, color=colour, ecolor="0.2", label=name)
    axes.set(xlabel="share of each test image occluded, at k = 30", ylim=(0, 100))
    axes.set_xticks(range(2), [f"{share:.0%}" for share in SHARES[1:]])


def save(number: int, draw: Callable[[Any, Results], None], results: dict[str, Results]) -> None:
    figure = new_figure(13, 5, layout="constrained")
    for axes, data in zip(figure.subplots(1, len(SETS)), SETS, strict=True):
        draw(axes, results[data])
        axes.set(title=data, ylabel="accuracy, % (mean and standard error)", axisbelow=True)
        axes.grid(axis="y", color="0.9")
    figure.legend(*axes.get_legend_handles_labels(), loc="outside center right", frameon=False)
    figure.savefig(path := OUT / f"margin_figure_{number}.png")
    print(f"\nWrote {path}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--splits", type=int, default=10)
    parser.add_argument(
        "--starts", type=int, default=0, help="20 is the paper's protocol; 0 uses the default start"
    )
    options = parser.parse_args()
    if options.splits < 2 or options.starts < 0:
        parser.error("--splits must be at least 2, and --starts at least 0")
    warnings.simplefilter("ignore", ConvergenceWarning)  # scikit-learn's NMF, at its defaults.

    results = {}
    header = ["", *(f"k = {rank}" for rank in RANKS), *(f"{s:.0%} occluded" for s in SHARES[1:])]
    for data in SETS:
        with threadpool_limits(1, "blas"):
            results[data] = found = measure(data, options.splits, options.starts)
        rows = [[name, *summary(np.c_[v[:, :, 0], v[:, -1, 1:]])] for name, v in found.items()]
        for other in ("NMF", "MNMF"):
            lead = found["MNMF_SGR"] - found[other]
            rows.append([f"MNMF_SGR less {other}", *summary(np.c_[lead[:, :, 0], lead[:, -1, 1:]])])
        table(f"The max-margin paper on {data}: accuracy, %", header, rows)
    OUT.mkdir(exist_ok=True)
    save(2, draw_ranks, results)
    save(4, draw_occlusion, results)


if __name__ == "__main__":
    main()
