"""The picture of an alignment, and a video of its clips in step."""

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pynmf.alignment import Alignment, GroupAlignment
from pynmf.plots import literal, new_figure
from pynmf.plots._tiles import write_in_step

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_COLOURS = "#0072b2", "#d55e00"  # Okabe and Ito's, which stay apart for colour-blind readers.
_WIDTH, _HEIGHT = 12.0, 8.0  # Inches.
_KEY_FRAMES, _PARTS = 8, 3
_NAMED = 10  # The most clips in a legend.


def plot_alignment(
    result: Alignment,
    frames_a: ArrayLike,
    frames_b: ArrayLike,
    times_a: ArrayLike | None = None,
    times_b: ArrayLike | None = None,
    *,
    names: tuple[str, str] = ("", ""),
) -> "Figure":
    """Draw matched frames, the path, and the strongest shared parts before and after warping.

    Parameters
    ----------
    result : Alignment
        From `align`.
    frames_a, frames_b : arrays of shape (time, height, width)
        The frames that it was given.
    times_a, times_b : arrays of shape (time,), optional
        In seconds. Without them the axes count frames.
    names : pair of str
        Shown above each clip's frames.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> from pynmf.alignment import align
    >>> from pynmf.phases import demo_clip
    >>> a, b = demo_clip(0).frames, demo_clip(1).frames
    >>> plot_alignment(align(a, b), a, b).axes[0].get_xlabel()
    'A (frame)'
    """
    clips = _checked_pair(result, frames_a, frames_b, color=False)
    if result.parts_a.ndim != 3 or result.parts_b.ndim != 3:
        raise ValueError("only an alignment of images can be drawn; this one is of rows")
    if (times_a is None) != (times_b is None):
        raise ValueError("give both times_a and times_b, or neither")
    unit = "frame" if times_a is None else "s"
    clocks = _clock(times_a, len(clips[0]), 1), _clock(times_b, len(clips[1]), 1)
    figure = new_figure(_WIDTH, _HEIGHT)
    for n, name in enumerate(names):
        label = literal(f"{'AB'[n]}  {name}"[:100])
        place = 0.7 / _WIDTH, (7.7 - 1.6 * n) / _HEIGHT
        figure.text(*place, label, color=_COLOURS[n], size=12, weight="bold")

    keys = _key_cells(result)
    axes = _place(figure, 0.7, 0.6, 3.7, 3.7)
    _draw_path(axes, result, clocks, keys)
    axes.set(xlabel=f"A ({unit})", ylabel=f"B ({unit})")
    for n, clip in enumerate(clips):
        shown = clip[keys[:, n]]
        style = {"cmap": "gray", "vmin": shown.min(), "vmax": shown.max()}
        for column, (image, time) in enumerate(zip(shown, clocks[n][keys[:, n]], strict=True)):
            title = f"frame {time:.0f}" if unit == "frame" else f"{time:.2f} s"
            axes = _place(figure, 0.7 + 1.4 * column, 6.38 - 1.6 * n, 1.3, 1.05)
            _draw_image(axes, image, title, _COLOURS[n], **style)

    count = min(_PARTS, len(result.parts_a))
    for k in range(count):
        bottom = 3.2 - 1.3 * k
        for n, parts in enumerate((result.parts_a, result.parts_b)):
            axes = _place(figure, 4.7 + 1.2 * n, bottom, 1.1, 1.0)
            _draw_image(axes, parts[k], f"part {k + 1} of {'AB'[n]}", _COLOURS[n], cmap="inferno")
        before, after = (_place(figure, left, bottom, 2.2, 1.1) for left in (7.25, 9.6))
        curves = result.coefficients_a[:, k], result.coefficients_b[:, k]
        for axes, clock, curve in (
            (before, clocks[1], curves[1]),
            (after, clocks[0][result.span], result.resample(curves[1], onto="a", average=True)),
        ):
            axes.plot(clocks[0], curves[0], color=_COLOURS[0], lw=1.2)
            axes.plot(clock, curve, color=_COLOURS[1], lw=1.2)
            axes.set_yticks([])
            if k == 0:
                axes.set_title("as filmed" if axes is before else "on A's clock", size=10, y=1)
            if k == count - 1:
                axes.set_xlabel("frame" if unit == "frame" else "time (s)")
            else:
                axes.set_xticks([])
    return figure


def write_side_by_side(
    file: str | os.PathLike[str],
    result: Alignment,
    frames_a: ArrayLike,
    frames_b: ArrayLike,
    times_a: ArrayLike | None = None,
    *,
    sound: str | os.PathLike[str] | None = None,
) -> None:
    """Write an H.264 video with A on the left, as filmed, and B on the right, keeping step.

    Of a partial alignment, it shows the part of A that is matched.

    Parameters
    ----------
    file : path
        Its suffix chooses the container, such as ``.mp4``.
    result : Alignment
        From `align`.
    frames_a, frames_b : arrays of shape (time, height, width) or (time, height, width, 3)
        One image for each frame that was aligned, of any region and size, grey or RGB.
    times_a : array of shape (time,), optional
        Increasing, in seconds. 25 frames a second by default.
    sound : path, optional
        A's file. Its sound, if it has any, is taken at `times_a`, which must then be the file's.

    Examples
    --------
    >>> import tempfile
    >>> from pynmf import align, read_video
    >>> from pynmf.phases import demo_clip
    >>> a, b = demo_clip(0).frames, demo_clip(1).frames
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     write_side_by_side(f"{folder}/both.mp4", align(a, b), a, b)
    ...     read_video(f"{folder}/both.mp4").frames.shape
    (120, 240, 480)
    """
    clips = _checked_pair(result, frames_a, frames_b, color=True)
    write_in_step(file, clips, result.path, _clock(times_a, len(clips[0]), 1 / 25), sound)


def plot_group(
    result: GroupAlignment,
    times: Sequence[ArrayLike] | None = None,
    *,
    names: Sequence[str] | None = None,
) -> "Figure":
    """Draw each clip's path, and the strongest shared parts before and after warping.

    Parameters
    ----------
    result : GroupAlignment
        From `align_group`.
    times : list of arrays, optional
        For each clip, the times of its frames in seconds. Without them the axes count frames.
    names : list of str, optional
        For the legend.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> from pynmf.alignment import align_group
    >>> from pynmf.phases import demo_clip
    >>> result = align_group([demo_clip(seed).frames for seed in range(3)])
    >>> plot_group(result).axes[0].get_xlabel()
    'common clock (frames)'
    """
    count, unit = len(result.coefficients), "frames" if times is None else "s"
    names = [f"clip {n}" for n in range(count)] if names is None else names
    given = [None] * count if times is None else times
    if len(given) != count or len(names) != count:
        raise ValueError(f"times and names must each have an item for each of the {count} clips")
    clocks = [_clock(own, len(W), 1) for own, W in zip(given, result.coefficients, strict=True)]
    shown = [clock[frames] for clock, frames in zip(clocks, result.frames.T, strict=True)]
    common = np.mean(shown, axis=0)

    figure = new_figure(_WIDTH, 5.2, layout="constrained")
    parts = min(_PARTS, result.course.shape[1])
    cells = figure.add_gridspec(parts, 3, width_ratios=(1.3, 1, 1))
    axes = figure.add_subplot(cells[:, 0], xlabel=f"common clock ({unit})", ylabel=f"clip ({unit})")
    for name, own, score, matched in zip(names, shown, result.scores, result.matched, strict=True):
        label = literal(f" {name[:40]} (score {score:.2f})")
        axes.plot(common, own, "-" if matched else ":", lw=1.2, label=label)
    if count <= _NAMED:
        axes.legend(loc="upper left", frameon=False, fontsize=8)
    for k in range(parts):
        before, after = (figure.add_subplot(cells[k, column], yticks=[]) for column in (1, 2))
        for clock, W, frames in zip(clocks, result.coefficients, result.frames.T, strict=True):
            before.plot(clock, W[:, k], lw=0.9)
            after.plot(common, W[frames, k], lw=0.9)
        after.plot(common, result.course[:, k], color="black", lw=2)
        before.set_ylabel(f"part {k + 1}")
        if k == 0:
            before.set_title("as filmed", size=10)
            after.set_title("on the common clock, with the mean", size=10)
    before.set_xlabel(f"clip ({unit})")
    after.set_xlabel(f"common clock ({unit})")
    return figure


def write_group(
    file: str | os.PathLike[str],
    result: GroupAlignment,
    clips: Sequence[ArrayLike],
    times: ArrayLike | None = None,
    *,
    sound: str | os.PathLike[str] | None = None,
) -> None:
    """Write an H.264 video with the first clip as filmed, and the others keeping step beside it.

    Parameters
    ----------
    file : path
    result : GroupAlignment
        From `align_group`.
    clips : list of arrays
        The images of each clip, as for `write_side_by_side`.
    times, sound : optional
        Those of the first clip, as for `write_side_by_side`.

    Examples
    --------
    >>> import tempfile
    >>> from pynmf import read_video
    >>> from pynmf.alignment import align_group
    >>> from pynmf.phases import demo_clip
    >>> clips = [demo_clip(seed).frames for seed in range(4)]
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     write_group(f"{folder}/all.mp4", align_group(clips), clips)
    ...     read_video(f"{folder}/all.mp4").frames.shape
    (120, 480, 480)
    """
    if len(clips) != len(result.coefficients):
        raise ValueError(f"clips must be the {len(result.coefficients)} that were aligned")
    images = [
        _checked_clip(f"clips[{n}]", clip, len(W), color=True)
        for n, (clip, W) in enumerate(zip(clips, result.coefficients, strict=True))
    ]
    write_in_step(file, images, result.frames, _clock(times, len(images[0]), 1 / 25), sound)


def _checked_pair(
    result: Alignment, frames_a: ArrayLike, frames_b: ArrayLike, color: bool
) -> list[NDArray[Any]]:
    return [
        _checked_clip("frames_a", frames_a, len(result.coefficients_a), color),
        _checked_clip("frames_b", frames_b, len(result.coefficients_b), color),
    ]


def _checked_clip(name: str, frames: ArrayLike, count: int, color: bool) -> NDArray[Any]:
    clip = np.asarray(frames)
    if not (clip.ndim == 3 or (color and clip.shape[3:] == (3,))) or len(clip) != count:
        raise ValueError(f"{name} must be the {count} images that were aligned; got {clip.shape}")
    return clip


def _clock(times: ArrayLike | None, count: int, step: float) -> NDArray[np.float64]:
    clock = np.asarray(np.arange(count) * step if times is None else times, np.float64)
    if clock.shape != (count,) or not np.isfinite(clock).all():
        raise ValueError(f"times must be {count} finite numbers; got shape {clock.shape}")
    return clock


def _key_cells(result: Alignment) -> NDArray[np.intp]:
    """Cells of the path, closer together where more happens."""
    codes = result.coefficients_a[result.path[:, 0]] + result.coefficients_b[result.path[:, 1]]
    steps = np.linalg.norm(np.diff(codes, axis=0, prepend=codes[:1]), axis=1)
    travelled = np.cumsum(steps + (0.2 * steps.mean() or 1))
    marks = (np.arange(_KEY_FRAMES) + 0.5) / _KEY_FRAMES * travelled[-1]
    return result.path[np.unique(np.searchsorted(travelled, marks))]


def _place(figure: "Figure", left: float, bottom: float, width: float, height: float) -> "Axes":
    return figure.add_axes((left / _WIDTH, bottom / _HEIGHT, width / _WIDTH, height / _HEIGHT))


def _draw_image(axes: "Axes", image: NDArray[Any], title: str, colour: str, **style: Any) -> None:
    axes.imshow(image, interpolation="bilinear", **style)
    axes.set_axis_off()
    axes.set_title(title, size=9, color=colour, y=1, pad=3)


def _draw_path(
    axes: "Axes",
    result: Alignment,
    clocks: tuple[NDArray[Any], NDArray[Any]],
    keys: NDArray[np.intp],
) -> None:
    x, y = clocks
    axes.update_datalim([(x[0], y[0]), (x[-1], y[-1])])
    axes.plot(
        x[result.path[[0, -1], 0]], y[[0, -1]], "--", color="#999999", lw=1, label="even pace"
    )
    axes.plot(x[result.path[:, 0]], y[result.path[:, 1]], color="black", lw=1.5, label="path")
    axes.plot(x[keys[:, 0]], y[keys[:, 1]], "o", color="black", mfc="white", label="frames above")
    axes.legend(loc="upper left", frameon=False, fontsize=9)
