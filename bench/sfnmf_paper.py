"""The evaluation of the slow-feature NMF paper, on cases with known answers or on your own videos.

python -m bench.sfnmf_paper [FOLDER] [--region REGION] [--components K]
"""

import argparse
import itertools
import warnings
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from sklearn.decomposition import PCA
from sklearn.exceptions import ConvergenceWarning

from bench._common import cases, table
from pynmf import CTW, GNMF, NMF, SFA, SFNMF, TimeWarpedNMF, align, detect_phases, dtw
from pynmf.alignment import straight_path
from pynmf.cli._messages import USER_ERRORS, describe, printable
from pynmf.cli._options import positive, region
from pynmf.evaluation import (
    alignment_accuracy,
    alignment_error,
    basis_correlation,
    labelled_clips,
    phase_errors,
)
from pynmf.phases import PHASES, envelope_of, segment, stabilize

# The paper's settings. It gives neither phi nor a number of iterations.
PUBLISHED = {"formulation": "published", "smoothness": 100, "phi": 0.9, "max_iter": 100, "tol": 0}
PUBLISHED_RANK = 50

Scores = dict[str, float]
Factors = tuple[np.ndarray, np.ndarray]
Warp = tuple[np.ndarray, tuple[np.ndarray, ...] | None]  # A path, and the features that gave it.


class Clip(NamedTuple):
    frames: np.ndarray
    truth: np.ndarray  # Phase labels, word boundaries, or the source time of each frame.


def factorisations(frames: np.ndarray, rank: int) -> Iterator[tuple[str, Factors]]:
    """Coefficients and basis by each method of the paper's Table I, and by PCA."""
    X = frames.reshape(len(frames), -1)
    for name, model in [
        ("SFNMF", SFNMF(rank)),
        ("GNMF", GNMF(rank)),
        ("NMF", NMF(rank)),
        ("PCA", PCA(min(rank, *X.shape), random_state=0)),
        ("published SFNMF", SFNMF(PUBLISHED_RANK, **PUBLISHED)),
    ]:
        yield name, (model.fit_transform(X), model.components_)
    slow = SFA(pca=rank).fit_transform(X)
    yield (
        "SFA",
        (slow, slow.T @ (X - X.mean(axis=0)) / len(X)),
    )  # The images that the features explain.


def phase_scores(clip: Clip, rank: int) -> Iterator[tuple[str, Scores]]:
    frames = stabilize(clip.frames)
    for name, factors in factorisations(frames, rank):
        if name == "SFA":  # Its features come slowest first, and the paper takes that one.
            rules = {"smoothest": (factors[0][:, :1], factors[1][:1]), "leading": factors}
        else:
            rules = {"smoothest": factors, "leading": factors}
        for rule, chosen in rules.items():
            envelope, part = envelope_of(*chosen, rule=rule)
            scores = phase_errors(envelope, clip.truth)
            if {0, 2} <= set(clip.truth):
                scores["basis correlation"] = basis_correlation(part, frames, clip.truth)
            scores["frames right"] = np.mean(segment(envelope) == clip.truth)
            yield f"{name}, {rule}", scores


def slowest_first(codes: np.ndarray) -> np.ndarray:
    """Separate fits have unrelated components: pair them by slowness, at unit total variance."""
    codes = codes - codes.mean(axis=0)
    roughness = np.square(np.diff(codes, axis=0)).sum(axis=0) / (codes.var(axis=0) + 1e-30)
    return codes[:, np.argsort(roughness)] / np.sqrt(codes.var(axis=0).sum() + 1e-30)


def warps(first: np.ndarray, second: np.ndarray, rank: int) -> Iterator[tuple[str, Warp]]:
    """The eight methods of the paper's Table VI, then others. All see stabilised frames."""
    clips = stabilize(first), stabilize(second)
    joint = partial(TimeWarpedNMF, init="straight")
    for name, model in [
        ("SFNMF-TW", joint(rank)),
        ("jointly GNMF + DTW", joint(rank, penalty="graph")),
        ("jointly NMF + DTW", joint(rank, penalty=None)),
        ("published SFNMF-TW", joint(PUBLISHED_RANK, **PUBLISHED)),
    ]:
        model.fit(*clips)
        codes = zip(model.coefficients_, model.scales_, strict=True)
        yield name, (model.path_, tuple(W * scale for W, scale in codes))

    for name, model in [("SFNMF", SFNMF(rank)), ("GNMF", GNMF(rank)), ("NMF", NMF(rank))]:
        features = tuple(slowest_first(model.fit_transform(clip)) for clip in clips)
        yield f"{name} + DTW", (dtw(*features).path, features)
    slow = [SFA(pca=rank).fit_transform(clip) for clip in clips]
    features = tuple(slowest_first(each[:, : min(s.shape[1] for s in slow)]) for each in slow)
    yield "SFA + DTW", (dtw(*features).path, features)
    model = CTW().fit(*clips)
    yield "CTW", (model.path_, model.transform(*clips))

    yield "straight line", (straight_path(len(first), len(second)), None)
    envelopes = tuple(detect_phases(clip, stabilize=False).envelope for clip in clips)
    yield "phase envelopes + DTW", (dtw(*envelopes).path, envelopes)
    result = align(first, second, n_components=rank)
    yield "align's start", (result.start, None)
    yield "align", (result.path, (result.coefficients_a, result.coefficients_b))


def pair_scores(
    group: str, a: Clip, b: Clip, rank: int, labelled: bool
) -> Iterator[tuple[str, Scores]]:
    for name, (path, features) in warps(a.frames, b.frames, rank):
        scores = {} if features is None else {"alignment error": alignment_error(*features, path)}
        if labelled:
            accuracy = alignment_accuracy(path, a.truth, b.truth)
            scores |= accuracy | {"all phases": np.mean(list(accuracy.values()))}
        elif group == "two views":
            scores["error (frames)"] = abs(a.truth[path[:, 0]] - b.truth[path[:, 1]]).mean()
        else:
            scores["error (frames)"] = cases().boundary_error(path, a.truth, b.truth)
        yield name, scores


def report(title: str, results: list[list[tuple[str, Scores]]]) -> None:
    """Print each method's mean scores."""
    values: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for name, scores in itertools.chain(*results):
        for measure, score in scores.items():
            values[name][measure].append(score)
    found = dict.fromkeys(itertools.chain(*values.values()))
    measures = [
        *(phase for phase in PHASES if phase in found),
        *(m for m in found if m not in PHASES),
    ]
    rows = (
        [name, *(f"{np.mean(row[m]):.3g}" if m in row else "" for m in measures)]
        for name, row in values.items()
    )
    table(f"{printable(title)} ({len(results)})", ["method", *measures], rows)


def evaluate(group: str, clips: list[Clip], pairs: list[tuple[Clip, Clip]], rank: int) -> None:
    """`clips` have phase labels. Without any, the truth of each pair is in frames."""
    if clips:
        results = [list(phase_scores(clip, rank)) for clip in clips]
        report(f"Phases, {group}: DTW error by phase (lower is better), then scores", results)
    if pairs:
        results = [list(pair_scores(group, a, b, rank, bool(clips))) for a, b in pairs]
        report(f"Alignment, {group}{': accuracy by phase (eq. 37)' if clips else ''}", results)


def evaluate_known_answers(count: int, rank: int) -> None:
    def staged(person: int, i: int, condition: str) -> Clip:
        frames, _, labels = cases().staged_clip(person % 15, i % 4, i, condition, 1 + (i % 5 == 4))
        return Clip(frames, labels)

    for condition in cases().CONDITIONS:
        pairs = [(staged(i, i, condition), staged(i + 7, i, condition)) for i in range(count)]
        evaluate(condition, [a for a, _ in pairs], pairs, rank)
    evaluate("filmed", [Clip(*event) for event in cases().real_events()], [], rank)

    speech = defaultdict(list)
    for kind, a, b, in_a, in_b in cases().speech_pairs():
        speech[kind].append((Clip(a, in_a), Clip(b, in_b)))
    for kind, pairs in speech.items():
        evaluate(kind, [], pairs, rank)

    views = []
    for i, name in zip(range(count), itertools.cycle(["lp_d9", "lp_d13", "lp_d19"])):
        video = np.load(cases().DATA / f"expressions/aligned/{name}.npz")["frames"]
        a, b, in_a, in_b = cases().two_views(video, i)
        views.append((Clip(a, in_a), Clip(b, in_b)))
    evaluate("two views", [], views, rank)


def evaluate_folder(arguments: argparse.Namespace) -> None:
    groups = defaultdict(list)
    for clip in labelled_clips(arguments.folder, region=arguments.region, size=arguments.size):
        if (clip.frames == clip.frames[0]).all():
            raise ValueError(f"nothing changes in {clip.name}")
        groups[clip.group].append(Clip(clip.frames, clip.labels))
    for group, clips in groups.items():
        # Neighbours in name order come first, so that a limit on pairs still uses most clips.
        pairs = [
            pair for gap in range(1, len(clips)) for pair in zip(clips, clips[gap:], strict=False)
        ]
        name = arguments.folder.name if group == "." else group
        evaluate(name, clips, pairs[: arguments.pairs or 100], arguments.components)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument(
        "folder", nargs="?", type=Path, help="videos, each with a CSV of its phases"
    )
    parser.add_argument("--region", type=region, default="face", help="as for pynmf phases")
    parser.add_argument("--size", type=positive, default=64, help="as for pynmf phases")
    parser.add_argument("--components", type=positive, default=10, help="the paper takes 50")
    parser.add_argument("--pairs", type=positive, help="the most in a group (100; 12 if drawn)")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", ConvergenceWarning)
    if arguments.folder is None:
        return evaluate_known_answers(arguments.pairs or 12, arguments.components)
    try:
        evaluate_folder(arguments)
    except USER_ERRORS as error:
        parser.exit(1, f"error: {printable(describe(error))}\n")


if __name__ == "__main__":
    main()
