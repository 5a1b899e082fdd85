"""`pynmf align`."""

from __future__ import annotations

from argparse import Namespace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pynmf.cli._messages import printable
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
    from pynmf.alignment import Alignment
    from pynmf.media import Video

_SHOWN_SIZE = 360
_SHOWN_BYTES = 128 << 20  # Longer clips are shown smaller.


def register(subparsers: Any) -> None:
    parser = subparsers.add_parser(
        "align",
        help="match the frames of two videos of the same action",
        description="Match the frames of two videos of the same action, and write path.csv, "
        "alignment.png and aligned.mp4, in which B keeps step with A. The first frames are "
        "matched with each other and so are the last, so cut both to the same action.",
    )
    parser.add_argument(
        "a", type=Path, metavar="A", help="a video, GIF, TIFF stack or folder of images"
    )
    parser.add_argument("b", type=Path, metavar="B", help="another")
    add_run_options(parser)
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
    from pynmf.alignment import align
    from pynmf.plots.alignment import plot_alignment, write_side_by_side

    given = {
        name: getattr(arguments, f"{name}_b")
        for name in ("region", "face", "track", "start", "stop")
    }
    of_b = (
        vars(arguments)
        | {"track": None}
        | {name: value for name, value in given.items() if value is not None}
    )
    sources = (arguments.a, arguments), (arguments.b, Namespace(**of_b))
    with output_folder(
        arguments.out, identities([arguments.a, arguments.b, arguments.track, arguments.track_b])
    ) as scratch:
        a, b = (_read(*source) for source in sources)
        result = align(a.frames, b.frames, n_threads=arguments.threads)
        _write_path(scratch / "path.csv", result, a, b)
        names = arguments.a.name, arguments.b.name
        figure = plot_alignment(result, a.frames, b.frames, a.times, b.times, names=names)
        figure.savefig(scratch / "alignment.png")
        if not arguments.no_video:
            shown_a, shown_b = (_read_whole(*source).frames for source in sources)
            write_side_by_side(scratch / "aligned.mp4", result, shown_a, shown_b, a.times)
        written = [str(arguments.out / file.name) for file in sorted(scratch.iterdir())]
    print(_summary(result, a, b))
    print("Wrote", printable(", ".join(written)))


def _read(path: Path, arguments: Namespace) -> Video:
    video = read_clip(path, arguments)
    note_lost_face(path, video, "the path is a guess there")
    return video


def _read_whole(path: Path, arguments: Namespace) -> Video:
    return read_clip(
        path,
        arguments,
        region="full",
        face=None,
        track=None,
        size=_SHOWN_SIZE,
        shrink_to_bytes=_SHOWN_BYTES,
    )


def _write_path(file: Path, result: Alignment, a: Video, b: Video) -> None:
    i, j = result.path.T
    columns = a.numbers[i], b.numbers[j], a.times[i].round(6), b.times[j].round(6)
    rows = zip(*(column.tolist() for column in columns), strict=True)
    write_csv(file, ["frame_a", "frame_b", "time_a", "time_b"], rows)


def _summary(result: Alignment, a: Video, b: Video) -> str:
    lag = result.resample(b.times, onto="a", average=True) - a.times
    return (
        f"Matched {len(a.times)} frames of A with {len(b.times)} of B. "
        f"B's time minus A's runs from {lag.min():+.2f} to {lag.max():+.2f} s."
    )
