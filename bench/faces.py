"""Facial actions on real footage, parts and damaged clips on staged ones, and the time taken."""

import runpy
import sys
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path
from types import SimpleNamespace

import numpy as np

from bench._common import DATA, table, timed
from pynmf import SFNMF, detect_phases, face_actions, find_parts, read_video
from pynmf.actions._motion import spot
from pynmf.actions._signals import SPOTS
from pynmf.actions._watcher import Watcher

Row = list[object]
GRID = [
    spot(x, y, 0.03, 0.03) for x in np.linspace(0.2, 0.8, 11) for y in np.linspace(0.2, 0.95, 14)
]
RANK = 10


@cache
def scorers() -> SimpleNamespace:
    sys.path.append(str(DATA.parent / "tools"))
    return SimpleNamespace(**runpy.run_path(str(DATA.parent / "tools/face_cases.py")))


def by_pca(X: np.ndarray) -> np.ndarray:
    left, sizes, right = np.linalg.svd(X - X.mean(axis=0), full_matrices=False)
    return left[:, :RANK] * sizes[:RANK] @ right[:RANK]


def by_sfnmf(X: np.ndarray) -> np.ndarray:
    """Of the movement from the median, split by direction."""
    X = X - np.median(X, axis=0)
    model = SFNMF(RANK, smoothness=0.03)
    forth, back = np.hsplit(model.fit_transform(np.hstack([X, -X]).clip(0)) @ model.components_, 2)
    return forth - back


@cache
def watched(video: Path) -> tuple[Watcher, object, np.ndarray]:
    """With the flow all over the face, for a factorisation to work on."""
    watcher = Watcher(np.concatenate([SPOTS, GRID]))
    clip = read_video(video, region="face", size=(1, 1), watch=watcher)
    return watcher, clip, watcher.displacements()


def actions() -> Iterator[Row]:
    def through(rebuild: Callable, video: Path) -> tuple[dict, np.ndarray]:
        watcher, clip, field = watched(video)
        rebuilt = rebuild(field.reshape(len(field), -1)).reshape(field.shape)
        watcher.displacements = lambda: rebuilt[:, : len(SPOTS)]
        found = watcher.actions(clip, None)
        return found.signals, found.blinks

    every = list(scorers().footage())
    for name, rebuild, clips in [
        ("`face_actions`: fixed places", np.asarray, every),
        (
            "the same, 14 clips used in tuning",
            np.asarray,
            [c for c in every if c not in every[2::3]],
        ),
        ("the same, the other 7", np.asarray, every[2::3]),
        (f"after PCA of the flow, rank {RANK}", by_pca, every),
        (f"after SFNMF of the flow, rank {RANK}", by_sfnmf, every),
    ]:
        scores = list(scorers().action_scores(partial(through, rebuild), clips).values())
        pairs = (f"{a:.2f} / {b:.2f}" for a, b in zip(scores[2::2], scores[3::2], strict=True))
        yield [name, f"{scores[0]:.2f}", f"{scores[1]:.2f}", *pairs]


def staged() -> Iterator[Row]:
    for seed in (0, 3000, 3001, 3002):
        parts = scorers().part_scores(lambda frames: find_parts(frames).envelopes, seed)
        phases = scorers().hard_phase_scores(lambda frames: detect_phases(frames).labels, seed)
        yield [str(seed), *(f"{score:.2f}" for score in (parts | phases).values())]


def speed() -> Iterator[Row]:
    for name in ("expressions/video/lp_d13.mp4", "footage/pexels_crying.mp4", "footage/asl_no.mkv"):
        reading, clip = timed(partial(read_video, DATA / name, region="face", n_threads=1), 3)
        measuring = timed(partial(face_actions, DATA / name, n_threads=1), 3)[0]
        size = "{1} x {0}".format(*read_video(DATA / name, stop=0.01).frames.shape[1:])
        yield [size, *(1e3 * time / len(clip.times) for time in (reading, measuring))]


if __name__ == "__main__":
    header = ["method", "frames followed", "blink F1", "smile", "mouth open", "brow raise"]
    table("Against model-made labels: in a clip / pooled", header, actions())
    header = ["seed", "parts, studio", "parts, handheld", "one blank frame", "dark opening"]
    table("Staged clips", [*header, "a tenth of the movement", "still"], staged())
    table("Milliseconds a frame, one thread", ["video", "`read_video`", "`face_actions`"], speed())
