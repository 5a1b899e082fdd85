"""`pynmf demo`."""

from argparse import Namespace
from importlib.util import find_spec
from typing import Any

from pynmf.cli._messages import printable, say
from pynmf.cli._options import add_run_options
from pynmf.cli._output import output_folder
from pynmf.cli._phase_report import segment_table, write_phases


def register(subparsers: Any) -> None:
    about = "draw a clip of a smile, find its phases, and compare them with the truth"
    parser = subparsers.add_parser("demo", help=about, description=about.capitalize() + ".")
    parser.add_argument("--seed", type=int, default=0, help="which clip to draw (default: 0)")
    add_run_options(parser)
    parser.set_defaults(run=run)


def run(arguments: Namespace) -> None:
    import numpy as np

    from pynmf.media import read_video
    from pynmf.media._write import write_video
    from pynmf.phases import demo_clip, demo_parts, detect_phases, find_parts
    from pynmf.plots.lanes import plot_parts
    from pynmf.plots.phases import plot_phases

    with output_folder(arguments.out, {}) as scratch:
        clip = demo_clip(arguments.seed)
        frames, times = clip.frames, clip.times
        if find_spec("av"):
            write_video(scratch / "demo.mp4", frames, times)
            video = read_video(scratch / "demo.mp4", n_threads=arguments.threads)
            frames, times = video.frames, video.times
        result = detect_phases(frames, n_threads=arguments.threads)
        numbers = np.arange(len(frames))
        write_phases(scratch / "demo.csv", result, numbers, times)
        second = demo_parts(arguments.seed)
        parts = find_parts(second.frames, n_threads=arguments.threads)
        if find_spec("matplotlib"):
            title = "A drawn smile, with shake, flicker, noise and a blink"
            figure = plot_phases(result, frames, times, title=title, truth=clip.envelope)
            figure.savefig(scratch / "demo.png")
            title = "A smile and raised brows that overlap, found as parts"
            plot_parts(parts, second.times, title=title).savefig(scratch / "demo_parts.png")
        else:
            say(
                "for a video and a picture too, install the 'video' extra: pip install \".[video]\""
            )
        written = [str(arguments.out / file.name) for file in sorted(scratch.iterdir())]
    right = int((result.labels == clip.labels).sum())
    print(segment_table(result, numbers, times))
    print(f"\n{right} of {len(numbers)} frames have the phase that was drawn.")
    print(f"In a second clip two actions overlap. {len(parts.labels)} parts were found:")
    for name, truth in zip(("smile", "brows"), second.labels, strict=True):
        right = int((parts.labels == truth).sum(axis=1).max(initial=0))
        print(f"  {name}: the right phase in {right} of {len(truth)} frames")
    print(printable(f"Wrote {', '.join(written)}. Next, try: pynmf phases YOUR_VIDEO"))
