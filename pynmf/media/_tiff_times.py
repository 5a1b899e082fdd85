"""The times that ImageJ and OME record for a stack."""

from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
from numpy.typing import NDArray

from pynmf.media._clock import DEFAULT_FPS
from pynmf.media._source import VideoError

_UNITS = {
    1e-12: "ps psec picosecond",
    1e-9: "ns nsec nanosecond",
    1e-6: "us usec \u03bcs \u03bcsec \\u00b5s \\u00b5sec microsec microsecond",
    1e-3: "ms msec millisec millisecond",
    1.0: "s sec second",
    60.0: "m min minute",
    3600.0: "h hr hour",
    86400.0: "d day",
}
_SECONDS = {name: seconds for seconds, names in _UNITS.items() for name in names.split()}


def stack_times(path: Path, tiff: Any, series: Any, count: int) -> NDArray[np.float64]:
    """Seconds from the first of the `count` frames that are read, which begin in this series."""

    def seconds(value: Any, unit: Any) -> float:
        name = str(unit).strip(". ").casefold()
        if not (scale := _SECONDS.get(name) or _SECONDS.get(name.removesuffix("s"))):
            raise VideoError(f"{path} counts time in {unit!r}, which is unknown; pass --fps (fps=)")
        return float(value) * scale

    notes, interval = tiff.imagej_metadata or {}, 0.0
    if series.kind == "ome":
        every = ElementTree.fromstring(tiff.ome_metadata).findall("{*}Image/{*}Pixels")
        pixels = every[tiff.series.index(series)]
        stamps: dict[int, float] = {}
        for plane in pixels.findall("{*}Plane[@DeltaT]"):
            time = seconds(plane.get("DeltaT"), plane.get("DeltaTUnit", "s"))
            stamps.setdefault(int(plane.get("TheT", 0)), time)
        times = np.array([stamps[number] for number in sorted(stamps)])
        if len(times) == count and (np.diff(times) > 0).all():
            return times - times[0]
        interval = seconds(pixels.get("TimeIncrement", 0), pixels.get("TimeIncrementUnit", "s"))
    if not interval > 0 and notes.get("finterval"):
        interval = seconds(notes["finterval"], notes.get("tunit", "s"))
    return np.arange(count) * (interval if interval > 0 else 1 / (notes.get("fps") or DEFAULT_FPS))
