"""Whether a change is a movement, or only noise and what stabilising left behind."""

import numpy as np

from pynmf.phases._envelope import Change, Floats

MIN_CHANGE = 0.02
_LARGE = 0.25  # Of the picture's brightness. Stabilising leaves less.
_ABOVE_NOISE, _FAR_ABOVE_NOISE = 2.5, 6.0
# Correlations of the envelope from one frame to the next. Leftovers jump about.
_STEADY, _FAIRLY_STEADY = 0.95, 0.8


def is_movement(change: Change, mean_frame: Floats, error: float, min_change: float) -> bool:
    """`error` is the norm of the fit's residual. The fainter a change, the steadier it must be."""
    envelope, part = change
    handful = min(1 + part.size // 200, 20)
    size = np.partition(part, -handful)[-handful]
    brightness = min(mean_frame.mean(), np.ptp(mean_frame))
    if not (size > min_change * brightness and np.ptp(envelope)):
        return False
    # The largest singular value of noise that is as strong as the residual.
    noise = error * (len(envelope) ** -0.5 + part.size**-0.5) / part.max()
    signal = np.linalg.norm(envelope - envelope.mean()) * np.linalg.norm(part / part.max())
    steadiness = 1 - np.square(np.diff(envelope)).mean() / (2 * envelope.var())
    if size > _LARGE * brightness or steadiness > _STEADY:
        return bool(signal > _ABOVE_NOISE * noise)
    return bool(steadiness > _FAIRLY_STEADY and signal > _FAR_ABOVE_NOISE * noise)
