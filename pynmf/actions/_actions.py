"""`face_actions`."""

import os
from typing import Any

from pynmf._runtime import thread_count
from pynmf.actions._motion import flow_threads
from pynmf.actions._result import Actions
from pynmf.actions._watcher import Watcher
from pynmf.media import read_video
from pynmf.phases._envelope import FrameIndex


def face_actions(
    video: str | os.PathLike[str], *, neutral: FrameIndex | None = None, **options: Any
) -> Actions:
    """Measure the smile, mouth opening, brow raise, eye closure and blinks of a filmed face.

    The face is followed, and the movement of its lips, cheeks, brows and lids is taken from
    optical flow. The clip need not start at rest. It needs the ``video`` extra.

    Parameters
    ----------
    video : path
        Anything that `read_video` reads.
    neutral : int, slice, indices or mask, optional
        Frames at rest, among those read. By default rest is where each action is low.
    **options
        `read_video`'s ``face``, ``track``, ``start``, ``stop``, ``fps``, ``series``, ``channel``,
        ``progress`` and ``n_threads``.

    Returns
    -------
    Actions
        With ``signals``, ``labels``, ``blinks``, ``events`` and ``doubts``.

    Raises
    ------
    NoFaceError
        If no face is found. Other errors are those of `read_video`.

    Examples
    --------
    >>> import tempfile, numpy as np, skimage.data, tifffile
    >>> still = np.stack([skimage.data.astronaut()[:250, 100:350, 1]] * 10)
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     tifffile.imwrite(f"{folder}/clip.tif", still)
    ...     found = face_actions(f"{folder}/clip.tif")
    >>> found.events, found.doubts, found.signals["smile"].shape
    ([], [], (10,))
    """
    watcher = Watcher()
    with flow_threads(thread_count(options.get("n_threads"))):
        clip = read_video(video, region="eyes", size=(1, 1), watch=watcher, **options)
    return watcher.actions(clip, neutral)
