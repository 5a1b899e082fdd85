"""Phases as files for ELAN and Praat."""

import os
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from pathlib import Path
from xml.etree.ElementTree import Element, ElementTree, SubElement, indent

import numpy as np
from numpy.typing import ArrayLike

from pynmf.phases._segment import edges_of, segments_of

Tiers = Mapping[str, ArrayLike]
_SCHEMA = {
    "xmlns:xsi": "http://www.w3.org/2001/XMLSchema-instance",
    "xsi:noNamespaceSchemaLocation": "http://www.mpi.nl/tools/elan/EAFv2.8.xsd",
}


def write_textgrid(path: str | os.PathLike[str], tiers: Tiers, times: ArrayLike) -> None:
    """Write a Praat TextGrid with an interval tier for each action. Neutral is left empty.

    Parameters
    ----------
    path : path
    tiers : dict of array of shape (time,)
        Phases by name, such as ``face_actions(...).labels``.
    times : array of shape (time,)
        In seconds.

    Examples
    --------
    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     write_textgrid(f"{folder}/a.TextGrid", {"smile": [0, 1, 2]}, [0, 0.5, 1])
    ...     Path(folder, "a.TextGrid").read_text().split()[-7:]
    ['1.0', 'xmax', '=', '1.5', 'text', '=', '"apex"']
    """
    edges = edges_of(times)
    extent = f"xmin = {edges[0]}\nxmax = {edges[-1]}"
    lines = ['File type = "ooTextFile"', 'Object class = "TextGrid"', "", extent]
    lines += ["tiers? <exists>", f"size = {len(tiers)}", "item []:"]
    for number, (name, labels) in enumerate(tiers.items(), 1):
        spans, quoted = list(_spans(labels, edges)), name.replace('"', '""')
        lines += [f"item [{number}]:", 'class = "IntervalTier"', f'name = "{quoted}"', extent]
        lines.append(f"intervals: size = {len(spans)}")
        for count, (start, stop, text) in enumerate(spans, 1):
            lines += [
                f"intervals [{count}]:",
                f"xmin = {start}",
                f"xmax = {stop}",
                f'text = "{text}"',
            ]
    Path(path).write_text("\n".join(lines) + "\n", "utf-8")


def write_eaf(
    path: str | os.PathLike[str],
    tiers: Tiers,
    times: ArrayLike,
    media: str | os.PathLike[str] | None = None,
) -> None:
    """Write an ELAN file, as `write_textgrid` does. ELAN opens the `media` file beside it.

    Examples
    --------
    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     write_eaf(f"{folder}/a.eaf", {"smile": [0, 1, 2]}, [0, 0.5, 1])
    ...     Path(folder, "a.eaf").read_text().count("<ANNOTATION_VALUE>")
    2
    """
    now = datetime.now(UTC).isoformat(timespec="seconds")
    root = Element("ANNOTATION_DOCUMENT", _SCHEMA, AUTHOR="", DATE=now, FORMAT="2.8", VERSION="2.8")
    header = SubElement(root, "HEADER", MEDIA_FILE="", TIME_UNITS="milliseconds")
    if media is not None:
        address = Path(media).absolute().as_uri()
        SubElement(header, "MEDIA_DESCRIPTOR", MEDIA_URL=address, MIME_TYPE="video/*")
    slots, edges = SubElement(root, "TIME_ORDER"), edges_of(times)
    for name, labels in tiers.items():
        tier = SubElement(root, "TIER", LINGUISTIC_TYPE_REF="phase", TIER_ID=name)
        for *span, text in _spans(labels, edges):
            start, stop = (round(1000 * float(time)) for time in span)
            if text and start < stop:
                facts = {"ANNOTATION_ID": f"a{len(slots) // 2 + 1}"}
                for end, time in enumerate((start, stop), 1):
                    slot = facts[f"TIME_SLOT_REF{end}"] = f"ts{len(slots) + 1}"
                    SubElement(slots, "TIME_SLOT", TIME_SLOT_ID=slot, TIME_VALUE=str(time))
                annotation = SubElement(
                    SubElement(tier, "ANNOTATION"), "ALIGNABLE_ANNOTATION", facts
                )
                SubElement(annotation, "ANNOTATION_VALUE").text = text
    SubElement(root, "LINGUISTIC_TYPE", LINGUISTIC_TYPE_ID="phase", TIME_ALIGNABLE="true")
    indent(root)
    ElementTree(root).write(path, "UTF-8", xml_declaration=True)


def _spans(labels: ArrayLike, edges: np.ndarray) -> Iterator[tuple[float, float, str]]:
    if np.shape(labels) != (len(edges) - 1,):
        raise ValueError(f"each tier needs {len(edges) - 1} labels; got shape {np.shape(labels)}")
    for phase, start, stop in segments_of(labels):
        yield float(edges[start]), float(edges[stop]), "" if phase == "neutral" else phase
