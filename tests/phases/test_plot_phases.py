import io

import numpy as np
import pytest
from matplotlib.image import BboxImage

from pynmf.phases import Phases, segment, segments_of
from pynmf.plots.phases import plot_phases


def result_of(envelope, shape=(6, 8)):
    labels = segment(envelope)
    frames = np.multiply.outer(np.arange(len(labels)), np.ones(shape))
    return Phases(labels, np.asarray(envelope), segments_of(labels), np.ones(shape)), frames


def titles(figure):
    return [text.get_text() for text in figure.texts]


def test_key_frames_show_their_phases():
    result, frames = result_of([0, 0, 0, 0.5, 1, 1, 1, 0.5, 0, 0, 0])
    figure = plot_phases(result, frames, np.arange(11) / 10)
    assert titles(figure) == [
        *("neutral, 0.10 s", "onset, 0.30 s", "apex, 0.40 s", "offset, 0.70 s", "neutral, 0.90 s"),
        "what moved",
    ]
    assert [image.get_array()[0, 0] for image in figure.findobj(BboxImage)[:5]] == [1, 3, 4, 7, 9]


def test_of_many_events_the_strongest_are_shown():
    heights = [0.5, 1, 0.6, 0.9, 0.5, 0.8, 0.7]
    result, frames = result_of(np.kron(heights, [0, 0, 0, 0, 0.5, 1, 1, 1, 0.5, 0]))
    assert titles(plot_phases(result, frames))[1:5] == [
        f"apex, frame {t}" for t in (15, 35, 55, 65)
    ]


@pytest.mark.parametrize("shape", [(1, 1), (2, 300), (300, 2)])
def test_odd_clips_and_titles_are_drawn(shape):
    figure = plot_phases(*result_of([0, 0], shape), title=r"$\frac$ cost$" + "\n\udcff")
    figure.savefig(io.BytesIO())
    assert [text.get_text() for text in figure.axes[0].texts] == ["no expression found"]


def test_arguments_must_match_the_result():
    result, frames = result_of([0, 0, 1])
    with pytest.raises(ValueError, match="frames must be the images"):
        plot_phases(result, frames[1:])
    with pytest.raises(ValueError, match="times must have shape"):
        plot_phases(result, frames, [0, 1])
