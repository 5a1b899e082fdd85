"""`pynmf phases`."""

from __future__ import annotations

from argparse import ArgumentTypeError, Namespace
from pathlib import Path
from threading import Lock
from typing import TYPE_CHECKING, Any

from pynmf.cli._many import find_clips, run_many
from pynmf.cli._messages import Note, printable, say
from pynmf.cli._options import (
    add_run_options,
    add_video_options,
    note_lost_face,
    read_clip,
    seconds,
)
from pynmf.cli._output import identities, output_folder
from pynmf.cli._phase_report import MEASURES, measures, segment_table, write_phases

if TYPE_CHECKING:
    from pynmf.media import Video
    from pynmf.phases import Phases

_SIZE = 96
_FRAME_BYTES = 128 << 20  # At the default size, longer clips get smaller frames to stay near this.
_DRAWING = Lock()  # matplotlib is not safe in several threads at once.


def register(subparsers: Any) -> None:
    parser = subparsers.add_parser(
        "phases",
        help="find the onset, apex and offset of the expressions in a video",
        description="Find the onset, apex and offset of the expressions in a video, and write "
        "phases.csv and phases.png. Several videos get a folder each, and summary.csv; "
        "run the same command again to resume.",
    )
    parser.add_argument(
        "videos",
        nargs="+",
        type=Path,
        metavar="VIDEO",
        help="a video, a GIF, a TIFF stack, a folder of images, or a folder of videos",
    )
    add_run_options(parser)
    add_video_options(parser, size=_SIZE)
    group = parser.add_argument_group("what counts as an expression")
    group.add_argument(
        "--neutral",
        type=_time_range,
        metavar="TIME[-TIME]",
        help="when the face is neutral (default: at the start)",
    )
    group.add_argument(
        "--prominence",
        type=_share,
        metavar="SHARE",
        help="ignore swings below this share of the strongest (default: 0.25)",
    )
    group.add_argument(
        "--min-change",
        type=_share,
        metavar="SHARE",
        help="a clip is still if it changes by less than this share of its brightness"
        " (default: 0.15)",
    )
    parser.set_defaults(run=run)


def _time_range(text: str) -> tuple[float, float]:
    first, dash, last = text.partition("-")
    start, stop = seconds(first), seconds(last if dash else first)
    if start > stop:
        raise ArgumentTypeError(f"expected the earlier time first; got {text!r}")
    return start, stop


def _share(text: str) -> float:
    if not (text.replace(".", "", 1).isdecimal() and 0 < float(text) <= 1):
        raise ArgumentTypeError(f"expected a number above 0 and at most 1; got {text!r}")
    return float(text)


def run(arguments: Namespace) -> int:
    clips = find_clips(arguments.videos)
    if len(clips) > 1 or clips[0] not in arguments.videos:
        return run_many(clips, arguments, _summarise, MEASURES)
    with output_folder(arguments.out, identities(clips)) as scratch:
        video, result = _analyse(clips[0], arguments, scratch, say)
    print(segment_table(result, video.numbers, video.times))
    if not result.labels.any():
        print("\nNo expression found. For a slight one, try a smaller --region or --min-change.")
    print(
        "\nWrote", printable(f"{arguments.out / 'phases.csv'} and {arguments.out / 'phases.png'}")
    )
    return 0


def _summarise(path: Path, arguments: Namespace, folder: Path, note: Note) -> dict[str, Any]:
    video, result = _analyse(path, arguments, folder, note)
    return measures(result, video.times)


def _analyse(path: Path, arguments: Namespace, folder: Path, note: Note) -> tuple[Video, Phases]:
    from pynmf.phases import detect_phases
    from pynmf.plots.phases import plot_phases

    budget = _FRAME_BYTES if arguments.size == _SIZE else None
    video = read_clip(path, arguments, note, shrink_to_bytes=budget)
    note_lost_face(path, video, "they count as neutral", note)
    given = {name: getattr(arguments, name) for name in ("prominence", "min_change")}
    result = detect_phases(
        video.frames,
        neutral=arguments.neutral and _frames_during(video, *arguments.neutral),
        visible=video.visible,
        n_threads=arguments.threads,
        **{name: value for name, value in given.items() if value is not None},
    )
    write_phases(folder / "phases.csv", result, video.numbers, video.times)
    with _DRAWING:
        figure = plot_phases(
            result, video.frames, video.times, title=path.name, visible=video.visible
        )
        figure.savefig(folder / "phases.png")
    return video, result


def _frames_during(video: Video, start: float, stop: float) -> slice:
    times = video.times
    step = times[-1] - times[-2]
    if stop <= times[0] - step or start > times[-1] + step:
        raise ValueError(
            f"--neutral {start:g} s lies outside the frames read, "
            f"{times[0]:.2f} to {times[-1]:.2f} s"
        )
    return slice(abs(times - start).argmin(), abs(times - stop).argmin() + 1)
