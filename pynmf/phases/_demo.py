"""A drawn face that smiles, with a known answer."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pynmf.phases._segment import APEX, NEUTRAL, OFFSET, ONSET

Floats = NDArray[np.float32]
_FRAMES = np.arange(120)


class DemoClip(NamedTuple):
    """Frames, with the true intensity and phase of each."""

    frames: NDArray[np.uint8]
    envelope: NDArray[np.float64]
    labels: NDArray[np.intp]
    times: NDArray[np.float64]


def demo_clip(seed: int = 0) -> DemoClip:
    """Draw four seconds of a smile, with a blink, camera shake, flicker and sensor noise.

    Parameters
    ----------
    seed : int
        Chooses the timing and the disturbances.

    Returns
    -------
    DemoClip
        120 ``frames`` of 96 x 96 pixels, their ``times``, and the true ``envelope`` and ``labels``.

    Examples
    --------
    >>> demo_clip().frames.shape
    (120, 96, 96)
    """
    random = np.random.default_rng(seed)
    envelope, labels = _event(np.array([22, 42, 74, 100]) + random.integers(-5, 6, 4))
    return DemoClip(_filmed(envelope, envelope, True, random), envelope, labels, _FRAMES / 30)


def demo_parts(seed: int = 0) -> DemoClip:
    """As `demo_clip`, but the brows rise while the smile lasts, and fall after it, with no blink.

    The ``envelope`` and ``labels`` have two rows: for the smile, and for the brows.

    Examples
    --------
    >>> demo_parts().labels.shape
    (2, 120)
    """
    random = np.random.default_rng(seed)
    knots = np.array([[10, 26, 60, 76], [40, 52, 92, 108]]) + random.integers(-3, 4, (2, 4))
    envelopes, labels = map(np.array, zip(*map(_event, knots), strict=True))
    frames = _filmed(envelopes[0], 2.5 * envelopes[1], False, random)
    return DemoClip(frames, envelopes, labels, _FRAMES / 30)


def _event(knots: NDArray[Any]) -> tuple[NDArray[np.float64], NDArray[np.intp]]:
    envelope = (1 - np.cos(np.pi * np.interp(_FRAMES, knots, [0, 1, 1, 0]))) / 2
    ramp = np.where(knots[2] > _FRAMES, ONSET, OFFSET)
    return envelope, np.select([envelope < 0.1, envelope > 0.9], [NEUTRAL, APEX], ramp)


def _filmed(smile: Any, brows: Any, blinks: bool, random: np.random.Generator) -> NDArray[np.uint8]:
    t = _FRAMES

    def wander() -> NDArray[np.float64]:
        return np.sin(t / random.uniform(5, 15) + random.uniform(0, 6)) + random.normal(0, 0.3, 120)

    blink = blinks * np.exp(-0.5 * ((t - random.integers(8, 112)) / 1.2) ** 2)
    state = np.array([wander(), wander(), smile, brows, blink, 1 + 0.05 * wander()], np.float32)
    right, down, smile, brows, closed, light = state[..., None, None]
    pixels = np.arange(96, dtype=np.float32) - 47.5
    images = light * _face(pixels - right, pixels[:, None] - down, smile, brows, closed)
    images += 3 * random.standard_normal(images.shape, np.float32)
    return images.round().clip(0, 255).astype(np.uint8)


def _face(x: Floats, y: Floats, smile: Floats, brows: Floats, blink: Floats) -> Floats:
    """Grey levels at (x, y) pixels from the centre. The face is symmetric about x = 0."""
    x = abs(x)

    def oval(cx: float, cy: float | Floats, rx: float | Floats, ry: float | Floats) -> Floats:
        """1 inside and 0 outside, with an edge about two pixels wide."""
        radius = np.sqrt(((x - cx) / rx) ** 2 + ((y - cy) / ry) ** 2)
        return np.clip(0.5 + (1 - radius) * np.minimum(rx, ry) / 2, 0, 1)

    width = 12 + 4 * smile
    lips = 23 + smile * (1 - 5 * (x / width) ** 2)  # The corners rise.
    eye = oval(13, -7, 7, 3.6 - 2.2 * blink)
    layers: list[tuple[Floats, Any]] = [
        (oval(0, 62, 44, 22), 95),  # Shoulders
        (oval(0, -10, 36, 35), 45),  # Hair
        (oval(0, 3, 31, 38), 185 - 0.03 * x**2),  # Skin
        (oval(14, -16 + 0.04 * (x - 14) ** 2 - brows, 8, 1.5), 70),  # Brows
        (eye, 230 - 130 * blink),
        (eye * oval(13, -7, 3, 3), 40),  # Pupils
        (oval(0, 10, 5, 2.2), 135),  # Nose
        (oval(0, lips, width, 3.5 + 2.5 * smile), 75),
        (smile * oval(0, lips, 0.8 * width, 2.2 + smile), 235),  # Teeth
    ]
    image = 140 + 0.5 * y
    for cover, grey in layers:
        image = image + cover * (grey - image)
    return image
