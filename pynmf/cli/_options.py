"""Options that several commands share, and the reading of a clip by them."""

import re
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pynmf.cli._messages import Note, say, shows_progress

if TYPE_CHECKING:
    from pynmf.media import Video


def region(text: str) -> str | tuple[int, ...]:
    """Parse ``face|mouth|eyes|brows|full|X,Y,W,H``."""
    if text.lower() in ("face", "mouth", "eyes", "brows", "full"):
        return text.lower()
    if not re.fullmatch(r"\d+(, *\d+){3}", text):
        raise ArgumentTypeError(f"expected face, mouth, eyes, brows, full or X,Y,W,H; got {text!r}")
    return tuple(map(int, text.split(",")))


def which_face(text: str) -> int | tuple[int, ...]:
    """Parse ``N`` or ``X,Y``."""
    if not re.fullmatch(r"\d+(, *\d+)?", text):
        raise ArgumentTypeError(f"expected a number from 0, or X,Y; got {text!r}")
    return int(text) if text.isdecimal() else tuple(map(int, text.split(",")))


def seconds(text: str) -> float:
    """Parse ``SECONDS``, ``MM:SS`` or ``HH:MM:SS``."""
    if not re.fullmatch(r"(\d+:){0,2}(\d+\.?\d*|\.\d+)", text):
        raise ArgumentTypeError(f"expected seconds, MM:SS or HH:MM:SS; got {text!r}")
    return sum(float(part) * 60**i for i, part in enumerate(reversed(text.split(":"))))


def positive(text: str) -> int:
    """Parse a count."""
    if not text.isdecimal() or int(text) < 1:
        raise ArgumentTypeError(f"expected a positive whole number; got {text!r}")
    return int(text)


def part(text: str) -> int | str:
    """Parse the number of a series or channel, or ``all``."""
    if not (text.isdecimal() or text.lower() == "all"):
        raise ArgumentTypeError(f"expected a number from 0, or all; got {text!r}")
    return int(text) if text.isdecimal() else "all"


def add_video_options(parser: ArgumentParser, default_region: str = "face", size: int = 64) -> None:
    """Add the options of `read_clip`."""
    group = parser.add_argument_group("what to read")
    group.add_argument(
        "--region",
        type=region,
        default=default_region,
        help="face, mouth, eyes, brows, full, or X,Y,W,H in pixels (default: %(default)s)",
    )
    group.add_argument(
        "--face",
        type=which_face,
        metavar="N|X,Y",
        help="which face: its place from the left, from 0, or a point on it (default: the largest)",
    )
    group.add_argument(
        "--track", metavar="FILE", help="follow the landmarks in OpenFace's CSV file"
    )
    group.add_argument("--follow", action="store_true", help="follow what the box X,Y,W,H shows")
    group.add_argument("--start", type=seconds, metavar="TIME", help="seconds, or [HH:]MM:SS")
    group.add_argument("--stop", type=seconds, metavar="TIME", help="seconds, or [HH:]MM:SS")
    group.add_argument(
        "--size",
        type=positive,
        default=size,
        metavar="N",
        help="shrink the region to about N x N pixels (default: %(default)s)",
    )
    group.add_argument(
        "--fps", type=float, help="frames a second (default: the file's own times; 25 for images)"
    )
    for name in ("series", "channel"):
        about = f"which {name} of a TIFF file, from 0; 'all' takes them as frames"
        group.add_argument(f"--{name}", type=part, metavar="N", help=about)


def add_run_options(parser: ArgumentParser) -> None:
    """Add --out, --threads and --quiet."""
    parser.add_argument(
        "--out",
        type=Path,
        default=Path("out"),
        metavar="FOLDER",
        help="where to write the results (default: %(default)s)",
    )
    parser.add_argument(
        "--threads", type=positive, metavar="N", help="the most threads to use (default: all)"
    )
    parser.add_argument("--quiet", action="store_true", help="show no progress")


def read_clip(path: Path, arguments: Namespace, note: Note = say, **changes: Any) -> "Video":
    """Read a clip as the shared options say; `changes` override `read_video`'s arguments.

    Without a face it says so and reads the whole frame. A single frame is refused.
    """
    from pynmf.media import NoFaceError, VideoError, read_video

    names = "region", "face", "track", "follow", "start", "stop", "size", "fps", "series", "channel"
    options = {name: getattr(arguments, name) for name in names}
    options |= {"n_threads": arguments.threads, "progress": shows_progress(arguments.quiet)}
    options |= changes
    no_face = None
    try:
        video = read_video(path, **options)
    except NoFaceError as error:
        no_face = f"{error}; using the whole frame"
        options["region"] = "full"
        video = read_video(path, **options)
    if len(video.frames) < 2:
        within = "" if options["start"] is options["stop"] is None else " in the time range"
        raise VideoError(f"{path} has only one frame{within}; a clip needs at least two")
    if no_face:
        note(no_face)
    return video


def note_lost_face(path: Path, video: "Video", consequence: str, note: Note = say) -> None:
    """Say in which frames the face was lost, if any, and what follows from that."""
    if lost := video.times[~video.visible].tolist():
        note(
            f"no face in {len(lost)} frames of {path}, between {lost[0]:.2f} and {lost[-1]:.2f} s; "
            + consequence
        )
