"""`pynmf align`."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pynmf.cli._messages import printable, say
from pynmf.cli._options import (
    add_run_options,
    add_video_options,
    note_lost_face,
    read_clip,
    region,
    seconds,
    which_face,
)
from pynmf.cli._output import identities, output_folder, write_csv

if TYPE_CHECKING:
    import numpy as np

    from pynmf.alignment import Alignment, GroupAlignment
    from pynmf.media import Video

_SHOWN_SIZE = 360
_SHOWN_BYTES = 512 << 20  # For all clips together. Longer ones are shown smaller.


def register(subparsers: Any) -> None:
    parser = subparsers.add_parser(
        "align",
        help="match the frames of videos of the same action",
        description="Match the frames of two or more videos of the same action, and write "
        "path.csv, alignment.png and aligned.mp4, in which the others keep step with A. The first "
        "frames are matched with each other and so are the last, unless B is a --partial clip.",
    )
    parser.add_argument(
        "a", type=Path, metavar="A", help="a video, GIF, TIFF stack or folder of images"
    )
    parser.add_argument("b", type=Path, metavar="B", help="another")
    parser.add_argument("more", type=Path, nargs="*", metavar="C", help="further ones")
    add_run_options(parser)
    parser.add_argument("--partial", action="store_true", help="B shows any part of A")
    parser.add_argument("--no-video", action="store_true", help="do not write aligned.mp4")
    add_video_options(parser)
    group = parser.add_argument_group("what to read of B, if it differs")
    group.add_argument("--region-b", type=region, metavar="REGION")
    group.add_argument("--face-b", type=which_face, metavar="N|X,Y")
    group.add_argument("--track-b", metavar="FILE")
    group.add_argument("--start-b", type=seconds, metavar="TIME")
    group.add_argument("--stop-b", type=seconds, metavar="TIME")
    parser.set_defaults(run=run)


def run(arguments: Namespace) -> None:
    if arguments.partial and arguments.more:
        raise ValueError("--partial takes two videos, of which the second is a part of the first")
    given = {
        name: getattr(arguments, f"{name}_b")
        for name in ("region", "face", "track", "start", "stop")
    }
    of_others = vars(arguments) | {"track": None}
    of_b = of_others | {name: value for name, value in given.items() if value is not None}
    sources = [(arguments.a, arguments), (arguments.b, Namespace(**of_b))]
    sources += [(path, Namespace(**of_others)) for path in arguments.more]
    files = [path for path, _ in sources]
    with output_folder(
        arguments.out, identities([*files, arguments.track, arguments.track_b])
    ) as scratch:
        videos = [_read(*source) for source in sources]
        analyse = _group if arguments.more else _pair
        frames, summary = analyse(scratch, videos, files, arguments)
        _write_path(scratch / "path.csv", frames, videos)
        if not arguments.no_video:
            _write_video(scratch / "aligned.mp4", frames, sources, videos[0])
        written = [str(arguments.out / file.name) for file in sorted(scratch.iterdir())]
    print(summary)
    print("Wrote", printable(", ".join(written)))


def _pair(
    folder: Path, videos: Sequence[Video], files: Sequence[Path], arguments: Namespace
) -> tuple[np.ndarray, str]:
    from pynmf.alignment import align
    from pynmf.plots.alignment import plot_alignment

    a, b = videos
    result = align(a.frames, b.frames, partial=arguments.partial, n_threads=arguments.threads)
    names = files[0].name, files[1].name
    figure = plot_alignment(result, a.frames, b.frames, a.times, b.times, names=names)
    figure.savefig(folder / "alignment.png")
    if not result.matched:
        hint = "" if arguments.partial else " --partial if B is a part of A, or"
        say(f"{files[0]} and {files[1]} do not match; try{hint} a --region that holds the action")
    return result.path, _pair_summary(result, a, b, arguments.partial)


def _group(
    folder: Path, videos: Sequence[Video], files: Sequence[Path], arguments: Namespace
) -> tuple[np.ndarray, str]:
    from pynmf.alignment import align_group
    from pynmf.plots.alignment import plot_group

    result = align_group([video.frames for video in videos], n_threads=arguments.threads)
    names = [f"{_letters(n).upper()}  {file.name}" for n, file in enumerate(files)]
    figure = plot_group(result, [video.times for video in videos], names=names)
    figure.savefig(folder / "alignment.png")
    header = [f"part_{k + 1}" for k in range(result.course.shape[1])]
    write_csv(folder / "course.csv", header, result.course.round(6).tolist())
    for file, matched in zip(files, result.matched, strict=True):
        if not matched:
            say(f"{file} does not match the others; leave it out, or cut all to the same action")
    return result.frames, _group_summary(result)


def _read(path: Path, arguments: Namespace) -> Video:
    video = read_clip(path, arguments)
    note_lost_face(path, video, "the path is a guess there")
    return video


def _write_video(
    file: Path, frames: np.ndarray, sources: Sequence[tuple[Path, Namespace]], first: Video
) -> None:
    from pynmf.plots._tiles import write_in_step

    whole: dict[str, Any] = {"region": "full", "face": None, "track": None, "follow": False}
    whole |= {"color": True, "size": _SHOWN_SIZE, "shrink_to_bytes": _SHOWN_BYTES // len(sources)}
    clips = [read_clip(path, options, **whole).frames for path, options in sources]
    path, options = sources[0]
    # At another rate than the file's, its sound would drift.
    write_in_step(file, clips, frames, first.times, path if options.fps is None else None)


def _letters(number: int) -> str:
    """a, b, ..., z, aa, ab, ..."""
    return (_letters(number // 26 - 1) if number >= 26 else "") + chr(ord("a") + number % 26)


def _write_path(file: Path, frames: np.ndarray, videos: Sequence[Video]) -> None:
    numbers = [video.numbers[own] for video, own in zip(videos, frames.T, strict=True)]
    times = [video.times[own].round(6) for video, own in zip(videos, frames.T, strict=True)]
    header = [f"{kind}_{_letters(n)}" for kind in ("frame", "time") for n in range(len(videos))]
    write_csv(file, header, zip(*(column.tolist() for column in numbers + times), strict=True))


def _pair_summary(result: Alignment, a: Video, b: Video, partial: bool) -> str:
    if not result.matched:
        return f"A and B do not match (score {result.score:.2f}), so the path is only a guess."
    times = a.times[result.span]
    lag = result.resample(b.times, onto="a", average=True) - times
    place = f", from {times[0]:.2f} to {times[-1]:.2f} s," if partial else ""
    return (
        f"Matched {len(times)} frames of A{place} with {len(b.times)} of B "
        f"(score {result.score:.2f}). "
        f"B's time minus A's runs from {lag.min():+.2f} to {lag.max():+.2f} s."
    )


def _group_summary(result: GroupAlignment) -> str:
    scores = ", ".join(
        f"{_letters(n).upper()} {score:.2f}" + " (does not match)" * (not matched)
        for n, (score, matched) in enumerate(zip(result.scores, result.matched, strict=True))
    )
    return (
        f"Matched {result.matched.sum()} of {len(result.scores)} clips, on a clock of "
        f"{len(result.frames)} ticks. Scores: {scores}."
    )
