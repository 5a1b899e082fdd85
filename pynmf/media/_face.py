"""Finding a face, and its parts."""

from functools import cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pynmf._runtime import require
from pynmf.media._source import Box, Picture, VideoError

# x, y, width and height, as shares of the detector's square.
PARTS = {
    "face": (0.08, 0.08, 0.84, 0.96),
    "mouth": (0.2, 0.62, 0.6, 0.36),
    "eyes": (0.14, 0.26, 0.72, 0.22),
    "brows": (0.12, 0.1, 0.76, 0.26),
}
REGIONS = (*PARTS, "full")


class NoFaceError(VideoError):
    """A part of the face was asked for, and no face was found."""


@cache
def _cascade() -> Any:
    trained = require("skimage.data", "video").lbp_frontal_face_cascade_filename()
    return require("skimage.feature", "video").Cascade(trained)


def find_face(image: ArrayLike) -> Box | None:
    """Find the largest upright face that looks at the camera, in a grey image."""
    pixels = np.asarray(image)
    scale = min(1.0, 160 / min(pixels.shape))
    small = np.empty([max(1, round(side * scale)) for side in pixels.shape], pixels.dtype)
    Picture(pixels).copy_to(small)
    side = min(small.shape)
    found = _cascade().detect_multi_scale(
        small.astype(np.float32), 1.15, 1, (24, 24), (side, side), min_neighbor_number=6
    )
    if not found:
        return None
    face = max(found, key=lambda face: face["width"])
    return Box(*(round(face[key] / scale) for key in ("c", "r", "width", "height")))
