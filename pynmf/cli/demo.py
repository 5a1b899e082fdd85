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
    from pynmf.phases import demo_clip, detect_phases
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
        if find_spec("matplotlib"):
            title = "A drawn smile, with shake, flicker, noise and a blink"
            figure = plot_phases(result, frames, times, title=title, truth=clip.envelope)
            figure.savefig(scratch / "demo.png")
        else:
            say(
                "for a video and a picture too, install the 'video' extra: pip install \".[video]\""
            )
        written = [str(arguments.out / file.name) for file in sorted(scratch.iterdir())]
    right = int((result.labels == clip.labels).sum())
    print(segment_table(result, numbers, times))
    print(f"\n{right} of {len(numbers)} frames have the phase that was drawn.")
    print(printable(f"Wrote {', '.join(written)}. Next, try: pynmf phases YOUR_VIDEO"))
