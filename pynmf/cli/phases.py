"""`pynmf phases`."""

from __future__ import annotations

from argparse import ArgumentTypeError, Namespace
from contextlib import nullcontext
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
from pynmf.cli._phase_report import (
    MEASURES,
    measures,
    segment_table,
    write_events,
    write_phases,
    write_signals,
)

if TYPE_CHECKING:
    from pynmf.actions import Actions
    from pynmf.actions._watcher import Watcher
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
        "them as a table, a picture, and files for ELAN and Praat. For a face, also write each "
        "action's signal and events. Several videos get a folder each, and summary.csv; "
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
    parser.add_argument(
        "--overlay", action="store_true", help="also write overlay.mp4, with the box and the phases"
    )
    add_video_options(parser, size=_SIZE)
    group = parser.add_argument_group("what counts as an expression")
    group.add_argument(
        "--neutral",
        type=_time_range,
        metavar="TIME[-TIME]",
        help="when the face is neutral (default: at the start, unless it is then active)",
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
        " (default: 0.02)",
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
        if arguments.track:
            raise ValueError("--track holds the landmarks of one video; give the videos one by one")
        return run_many(clips, arguments, _summarise, (*MEASURES, "followed", "blinks"))
    with output_folder(arguments.out, identities([*clips, arguments.track])) as scratch:
        video, result, _, doubts = _analyse(clips[0], arguments, scratch, say)
        names = sorted(file.name for file in scratch.iterdir())
    print(segment_table(result, video.numbers, video.times))
    if not result.labels[video.visible].any():
        print("\nNo expression found. For a slight one, try a smaller --region or --min-change.")
    print("\nStatus:", printable(f"doubtful: {'; '.join(doubts)}") if doubts else "ok")
    print(printable(f"Wrote {', '.join(names)} in {arguments.out}"))
    return 0


def _summarise(path: Path, arguments: Namespace, folder: Path, note: Note) -> dict[str, Any]:
    video, result, actions, doubts = _analyse(path, arguments, folder, note)
    row = measures(result, video.times) | {"status": "doubtful" if doubts else "ok"}
    if actions:
        row |= {"followed": round(video.visible.mean(), 3), "blinks": len(actions.blinks)}
        for doubt in doubts:
            note(f"{path}: {doubt}")
    return row


def _analyse(
    path: Path, arguments: Namespace, folder: Path, note: Note
) -> tuple[Video, Phases, Actions | None, list[str]]:
    """Writes the clip's files. The last result says why it may not be trusted."""
    from pynmf.actions import write_eaf, write_textgrid
    from pynmf.actions._motion import flow_threads
    from pynmf.actions._watcher import Watcher
    from pynmf.cli._overlay import write_overlay
    from pynmf.media._face import PARTS
    from pynmf.plots.lanes import plot_actions
    from pynmf.plots.phases import plot_phases

    budget, watcher = _FRAME_BYTES if arguments.size == _SIZE else None, Watcher()
    with flow_threads(arguments.threads or 0) if arguments.region in PARTS else nullcontext():
        video = read_clip(path, arguments, note, shrink_to_bytes=budget, watch=watcher)
    note_lost_face(path, video, "they are written as missing", note)
    neutral = arguments.neutral and _frames_during(video, *arguments.neutral)
    of_face = arguments.region in PARTS and video.placements is not None
    actions = watcher.actions(video, neutral) if of_face else None
    result = _phases(video, arguments, neutral, watcher if of_face else None)
    doubts = actions.doubts if actions else ["no face was found"] * (arguments.region in PARTS)
    if not actions and video.visible.mean() < 0.9:
        doubts = ["the box was lost in over a tenth of the frames"]

    tiers = {"expression": result.labels} | (actions.labels if actions else {})
    write_phases(folder / "phases.csv", result, video.numbers, video.times)
    write_eaf(folder / "phases.eaf", tiers, video.times, path if path.is_file() else None)
    write_textgrid(folder / "phases.TextGrid", tiers, video.times)
    if actions:
        write_signals(folder / "signals.csv", actions)
        write_events(folder / "events.csv", actions)
    if arguments.overlay:
        write_overlay(folder / "overlay.mp4", path, arguments, video, tiers)
    with _DRAWING:
        plot_phases(result, video.frames, video.times, title=path.name).savefig(
            folder / "phases.png"
        )
        if actions:
            plot_actions(actions, title=path.name).savefig(folder / "actions.png")
    return video, result, actions, doubts


def _phases(video: Video, arguments: Namespace, neutral: Any, watcher: Watcher | None) -> Phases:
    """From the movement of a face, which tells it from the head's; or else from brightness."""
    from pynmf.phases import detect_phases

    given = {name: getattr(arguments, name) for name in ("prominence", "min_change")}
    options = {name: value for name, value in given.items() if value is not None}
    if watcher:
        return watcher.phases(video, arguments.region, neutral, **options)
    return detect_phases(
        video.frames, neutral=neutral, visible=video.visible, n_threads=arguments.threads, **options
    )


def _frames_during(video: Video, start: float, stop: float) -> slice:
    times = video.times
    step = times[-1] - times[-2]
    if stop <= times[0] - step or start > times[-1] + step:
        raise ValueError(
            f"--neutral {start:g} s lies outside the frames read, "
            f"{times[0]:.2f} to {times[-1]:.2f} s"
        )
    return slice(abs(times - start).argmin(), abs(times - stop).argmin() + 1)
