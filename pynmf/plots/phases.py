"""The picture of a clip's phases."""

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pynmf.phases import MISSING, PHASES, Phases, Segment, segments_of
from pynmf.plots import literal, new_figure

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

# Okabe and Ito's colours, which stay apart for colour-blind readers.
COLOURS = dict(zip(PHASES, ["#bbbbbb", "#009e73", "#e69f00", "#56b4e9"], strict=True))

_WIDTH, _LEFT, _RIGHT, _GAP = 10.0, 0.7, 0.25, 0.15  # Inches.
_KEY_FRAMES = 5

Rectangle = tuple[float, float, float, float]  # Left, bottom, width, height, in shares of a figure.


def plot_phases(
    result: Phases,
    frames: ArrayLike,
    times: ArrayLike | None = None,
    *,
    title: str = "",
    visible: ArrayLike | None = None,
    truth: ArrayLike | None = None,
) -> "Figure":
    """Draw the envelope and its phases, under key frames and the part that moved.

    Parameters
    ----------
    result : Phases
        From `detect_phases`.
    frames : array of shape (time, height, width)
        The frames that it was given.
    times : array of shape (time,), optional
        In seconds. Without them the axis counts frames.
    title : str
    visible : mask of shape (time,), optional
        Frames marked False are hatched.
    truth : array of shape (time,), optional
        A known envelope, to draw beside the one found.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> from pynmf.phases import demo_clip, detect_phases
    >>> clip = demo_clip()
    >>> figure = plot_phases(detect_phases(clip.frames), clip.frames, clip.times)
    >>> figure.axes[0].get_xlabel()
    'time (s)'
    """
    images, count = np.asarray(frames), len(result.labels)
    if images.ndim != 3 or images.shape != (count, *result.part.shape):
        raise ValueError(
            f"frames must be the images that gave the result, {(count, *result.part.shape)}; "
            f"got shape {images.shape}"
        )
    for name, values in (("times", times), ("visible", visible), ("truth", truth)):
        if values is not None and np.shape(values) != (count,):
            raise ValueError(f"{name} must have shape ({count},); got {np.shape(values)}")
    x = np.arange(count) if times is None else np.asarray(times)
    seen = np.ones(count, bool) if visible is None else np.asarray(visible, bool)
    seen = seen & (result.labels != MISSING)
    keys = _key_frames(result, seen)

    # The layout is worked out here: matplotlib's own would draw everything twice.
    cell = (_WIDTH - _LEFT - _RIGHT - _KEY_FRAMES * _GAP) / (_KEY_FRAMES + 1)
    tall = cell * float(np.clip(images.shape[1] / images.shape[2], 0.2, 1.4))
    height = 4.25 + tall + (0.3 if title else 0)
    figure = new_figure(_WIDTH, height)

    def place(left: float, bottom: float, width: float, extent: float) -> Rectangle:
        return left / _WIDTH, bottom / height, width / _WIDTH, extent / height

    def thumbnail(column: int, image: NDArray[Any], text: str, colour: str, **style: Any) -> None:
        scale = min(cell / image.shape[1], tall / image.shape[0])
        across, down = scale * image.shape[1], scale * image.shape[0]
        left, bottom = (
            _LEFT + column * (cell + _GAP) + (cell - across) / 2,
            3.65 + (tall - down) / 2,
        )
        _draw_image(figure, place(left, bottom, across, down), image, colour, **style)
        x, y, *_ = place(left + across / 2, bottom + down + 0.07, 0, 0)
        figure.text(x, y, text, fontsize=10, ha="center")

    chart = figure.add_axes(place(_LEFT, 0.55, _WIDTH - _LEFT - _RIGHT, 2.6))
    _draw_envelope(chart, result, x, seen, truth)
    chart.set_xlabel("frame" if times is None else "time (s)")
    chart.plot(x[keys], result.envelope[keys], "o", color="black", mfc="white", clip_on=False)
    darkest, brightest = images[keys].min(), images[keys].max()
    for column, key in enumerate(keys):
        phase = PHASES[result.labels[key]]
        text = f"{phase}, frame {key}" if times is None else f"{phase}, {x[key]:.2f} s"
        thumbnail(
            column, images[key], text, COLOURS[phase], cmap="gray", limits=(darkest, brightest)
        )
    if result.labels[seen].any():
        thumbnail(_KEY_FRAMES, result.part, "what moved", "black", cmap="inferno", limits=(0, None))
    if title:
        figure.text(_LEFT / _WIDTH, 1 - 0.35 / height, literal(title), fontsize=13, weight="bold")
    return figure


def _draw_image(
    figure: "Figure", where: Rectangle, image: NDArray[Any], border: str, cmap: str, limits: Any
) -> None:
    """Straight on the figure: an Axes takes longer to make than the image does to draw."""
    from matplotlib import patches, transforms
    from matplotlib.image import BboxImage

    box = transforms.TransformedBbox(transforms.Bbox.from_bounds(*where), figure.transFigure)
    figure.add_artist(BboxImage(box, data=image, cmap=cmap, clim=limits, interpolation="bilinear"))
    figure.add_artist(patches.Rectangle(where[:2], *where[2:], fill=False, ec=border, lw=3))


def shade_phases(axes: "Axes", segments: list[Segment], x: NDArray[Any]) -> None:
    edges = np.r_[x[0], (x[1:] + x[:-1]) / 2, x[-1]]
    styles: dict[str, dict[str, Any]] = {
        phase: {"label": phase, "fc": colour, "alpha": 0.35} for phase, colour in COLOURS.items()
    }
    styles["missing"] = {"label": "no face", "fc": "white", "ec": "#999999", "hatch": "//"}
    for phase, style in styles.items():
        spans = [(edges[a], edges[b] - edges[a]) for name, a, b in segments if name == phase]
        if spans:
            axes.broken_barh(spans, (0, 1), transform=axes.get_xaxis_transform(), lw=0, **style)


def _draw_envelope(
    axes: "Axes", result: Phases, x: NDArray[Any], seen: NDArray[np.bool_], truth: ArrayLike | None
) -> None:
    shade_phases(axes, segments_of(np.where(seen, result.labels, MISSING)), x)
    if truth is not None:
        axes.plot(x, np.asarray(truth), "--", color="#d55e00", linewidth=1.5, label="true envelope")
    thin = len(result.segments) > 100
    axes.plot(x, np.where(seen, result.envelope, np.nan), color="black", lw=0.5 if thin else 1.5)
    if not result.labels[seen].any():
        axes.text(0.5, 0.5, "no expression found", ha="center", transform=axes.transAxes, size=13)
    axes.set(xlim=(x[0], x[-1]), ylim=(-0.04, 1.04), yticks=[0, 0.5, 1], ylabel="envelope")
    axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=6, frameon=False, borderaxespad=0.1)


def _key_frames(result: Phases, seen: NDArray[np.bool_]) -> list[int]:
    """The phases of a single event; or a neutral frame and the strongest apexes of many."""
    runs = [(run.phase, np.arange(run.start, run.stop)) for run in result.segments]
    runs = [(phase, frames[seen[frames]]) for phase, frames in runs if seen[frames].any()]
    keys = [
        frames[np.argmax(result.envelope[frames]) if phase == "apex" else len(frames) // 2]
        for phase, frames in runs
    ]
    if len(keys) > _KEY_FRAMES:
        apexes = [key for key, (phase, _) in zip(keys, runs, strict=True) if phase == "apex"]
        apexes.sort(key=lambda key: -result.envelope[key])
        keys = list(dict.fromkeys([keys[0], *apexes, *keys]))[:_KEY_FRAMES]
    return sorted(map(int, keys))
