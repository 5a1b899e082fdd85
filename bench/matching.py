"""Parts of clips, groups of clips, and the score: accuracy on known answers, and speed."""

import itertools
import sys
from collections.abc import Iterator
from functools import cache, partial

import numpy as np

from bench._common import DATA, SHARED, cases, table, timed
from pynmf.alignment import align, align_group
from pynmf.alignment._paths import pair_path

Row = list[object]
CONDITIONS = "studio", "office", "handheld"
FACES = "lp_d9", "lp_d13", "lp_d19"
one_thread = {"n_threads": 1}


@cache
def filmed(number: int) -> np.ndarray:
    return np.load(DATA / f"expressions/aligned/{FACES[number % 3]}.npz")["frames"]


def words_in_sentences() -> Iterator[Row]:
    sys.path.insert(0, str(SHARED / "tools"))
    from face_cases import partial_scores

    for seeds in ([0], range(11, 16)):
        for name, open_ends in (("partial", True), ("whole", False)):
            method = partial(align, partial=open_ends, **one_thread)
            scores = [partial_scores(lambda a, b, f=method: f(a, b).path, seed) for seed in seeds]
            yield [name, len(seeds), *np.mean([list(s.values()) for s in scores], axis=0).tolist()]


def other_parts(seed: int) -> Iterator[Row]:
    rng, known, errors = np.random.default_rng(seed), cases(), {}

    def record(name: str, a: np.ndarray, b: np.ndarray, in_a: np.ndarray, in_b: np.ndarray) -> None:
        matches = align(a, b, partial=True, **one_thread).resample(in_a, onto="b")
        wrong = 100 * (matches != in_b) if "%" in name else abs(matches - in_b)
        errors.setdefault(name, []).append(wrong.mean())

    for i in range(18):
        video, pace = filmed(i), 2 ** rng.uniform(-1, 1)
        shown = (rng.integers(len(video) - 120) + pace * np.arange(60)).astype(int)
        copy = 0.8 * video[shown] + 20 + rng.normal(0, 4, video[shown].shape)
        record("a noisy, retimed cut (frames)", video, copy.clip(0), np.arange(len(video)), shown)

        a, b, in_a, in_b = known.two_views(video, seed + i)
        cut = slice(first := rng.integers(len(b) // 2), first + len(b) // 2)
        record("half of another view (frames)", a, b[cut], in_a, in_b[cut])

        (a, _, in_a), (b, _, in_b) = (
            known.staged_clip(person % 15, i % 4, seed + i, CONDITIONS[i % 3])
            for person in (i, i + 7)
        )
        first, last = np.flatnonzero(in_b)[[0, -1]]
        cut, rise = slice(first - 4, last + 5), slice((first + last) // 2)
        record("another face, without lead-ins (% of phases)", a, b[cut], in_a, in_b[cut])
        record("another face, its first half (% of phases)", a, b[rise], in_a, in_b[rise])
    for name, values in errors.items():
        yield [name, float(np.median(values)), float(np.mean(values))]


def scores(seed: int) -> Iterator[Row]:
    """Each true pair, beside its first clip with a clip of something else."""
    known, rng = cases(), np.random.default_rng(seed)
    speech = list(known.speech_pairs())
    pairs = {
        "staged": [
            [known.staged_clip(p % 15, i % 4, seed + i, CONDITIONS[i % 3])[0] for p in (i, i + 7)]
            for i in range(24)
        ],
        "two views": [known.two_views(filmed(i), seed + i)[:2] for i in range(24)],
        "same speaker": [case[1:3] for case in speech if case[0] == "same speaker"],
        "two speakers": [case[1:3] for case in speech if case[0] == "two speakers"],
    }
    for name, own in pairs.items():
        true = [align(a, b, **one_thread) for a, b in own]
        kinds = [
            kind for kind in pairs if kind != name and not ("speak" in kind and "speak" in name)
        ]
        pool = [b for kind in kinds for _, b in pairs[kind]]
        rivals = {
            "another kind of clip": [pool[k] for k in rng.integers(len(pool), size=len(own))],
            "the next pair's": [b for _, b in own[1:] + own[:1]],
        }
        for rival, clips in rivals.items():
            false = [align(a, b, **one_thread) for (a, _), b in zip(own, clips, strict=True)]
            wins = [x.score > y.score for x, y in zip(true, false, strict=True)]
            shares = wins, [x.matched for x in true], [y.matched for y in false]
            yield [name, rival, len(own), *np.mean(shares, axis=1).tolist()]


def groups(seed: int) -> Iterator[Row]:
    known = cases()

    def overlaps(frames: np.ndarray, phases: list[np.ndarray]) -> list[float]:
        each = [
            known.phase_overlap(pair_path(frames[:, [a, b]]), phases[a], phases[b])
            for a, b in itertools.combinations(range(8), 2)
        ]
        return [float(np.mean(each[:7])), float(np.mean(each))]

    for condition in CONDITIONS:
        found = []
        for i in range(6):
            clips, _, phases = zip(
                *(
                    known.staged_clip((i + 2 * k) % 15, i % 4, seed + i, condition)
                    for k in range(8)
                ),
                strict=True,
            )
            group = align_group(clips, **one_thread)
            paths = [align(clips[0], clip, **one_thread).path for clip in clips[1:]]
            with_first = map(known.phase_overlap, paths, [phases[0]] * 7, phases[1:], strict=True)
            found.append(
                [
                    np.mean(list(with_first)),
                    overlaps(_through_the_first(paths), phases)[1],
                    *overlaps(group.frames, phases),
                    overlaps(group.start, phases)[1],
                ]
            )
        yield [condition, *np.mean(found, axis=0).tolist()]


def _through_the_first(paths: list[np.ndarray]) -> np.ndarray:
    """A common clock that keeps every match of each path: each frame of the first clip lasts for
    as many ticks as it has matches in any other."""
    ticks = []
    for frame in range(paths[0][-1, 0] + 1):
        runs = [path[path[:, 0] == frame, 1] for path in paths]
        count = max(map(len, runs))
        ticks += [[frame, *(run[k * len(run) // count] for run in runs)] for k in range(count)]
    return np.array(ticks)


def speed() -> Iterator[Row]:
    files = sorted((DATA / "grid/aligned").glob("s1_*.npz"))
    takes = [np.load(file)["frames"] for file in files]
    for length in (150, 1500):
        whole = np.concatenate(takes[1:])[:length]
        for name, part in (("a cut", whole[50:125]), ("another take", takes[0])):
            seconds, result = timed(partial(align, whole, part, partial=True, **one_thread))
            assert name != "a cut" or result.span == slice(50, 125)
            yield [f"{name} of 75 frames in {length}", seconds]
    for count in (2, 8, 32):
        seconds, group = timed(partial(align_group, takes[:count], **one_thread))
        assert group.frames[-1].tolist() == [len(take) - 1 for take in takes[:count]]
        yield [f"a group of {count}, of 75 frames each", seconds]


def main() -> None:
    table(
        "Three or four words within a sentence: error in frames",
        ["alignment", "seeds", "same speaker", "two speakers"],
        words_in_sentences(),
    )
    table("Other parts of clips: error", ["the second clip", "median", "mean"], other_parts(1300))
    table(
        "The score of true and unrelated pairs",
        ["true pair", "unrelated clip", "pairs", "true is higher", "true match", "unrelated match"],
        scores(1300),
    )
    table(
        "Eight staged clips: phase overlap",
        ["clips", "pairs: with the first", "all", "group: with the first", "all", "its start: all"],
        groups(1300),
    )
    table("At 64 x 64, one thread", ["what", "seconds"], speed())


if __name__ == "__main__":
    main()
