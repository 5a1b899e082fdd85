"""A face's place in each frame, from a caller's landmarks."""

import csv
import os
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pynmf._input import unmasked

# Where the eyes, from the picture's left, and the base of the nose lie in a face's square.
EYES_AND_NOSE = np.array([0.32 + 0.4j, 0.68 + 0.4j, 0.5 + 0.67j])
_MESH = [33, 133], [362, 263], [2]
# For each count of landmarks, those that lie around these points.
_LAYOUTS = {
    2: ([0], [1]),
    5: ([0], [1], [2]),
    68: ([36, 39], [42, 45], [33]),
    468: _MESH,
    478: _MESH,
}


def placements_of(track: Any, face: Any, aspect: float) -> NDArray[np.float64]:
    """x, y, side and tilt for each frame of the file, or NaN where there are no landmarks."""
    if isinstance(track, str | os.PathLike):
        track = _read_openface(Path(track), face)
    points = np.asarray(
        np.ma.filled(track, np.nan) if np.ma.isMA(track) else unmasked("track", track), float
    )
    if points.ndim != 3 or points.shape[1] not in _LAYOUTS or points.shape[2] not in (2, 3):
        raise ValueError(
            "track must be OpenFace's CSV file, or have shape (frames, landmarks, 2) with "
            f"{', '.join(map(str, _LAYOUTS))} landmarks; got shape {points.shape}"
        )
    marks = points[..., 0] * aspect + 1j * points[..., 1]
    seen = np.stack([marks[:, group].mean(axis=1) for group in _LAYOUTS[points.shape[1]]], axis=1)
    usual = EYES_AND_NOSE[: seen.shape[1]] - (0.5 + 0.5j)
    centred = usual - usual.mean()
    edge = seen @ centred.conj() / np.square(abs(centred)).sum()  # The least-squares similarity.
    centre = seen.mean(axis=1) - edge * usual.mean()
    result = np.column_stack([centre.real / aspect, centre.imag, abs(edge), np.angle(edge)])
    result[~(abs(edge) >= 4)] = np.nan  # Trackers write zeros for a face that they have lost.
    if np.isnan(result).all():
        raise ValueError("track shows no face; its landmarks must be in pixels, not from 0 to 1")
    return result


def _read_openface(path: Path, face: Any) -> NDArray[np.float32]:
    """Its frames count from 1. A file of several faces has a row for each that it found."""
    from pynmf.files._cells import any_number
    from pynmf.files._csv_layout import split_rows

    wanted = [f"{axis}_{n}" for n in range(68) for axis in "xy"]
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        lines = (line for line in file if "x_67" in line.lower())
        header = next(lines, "")
        mark = max(",;\t", key=header.count)
        # Capitals set apart the landmarks in millimetres, X_0, from those in pixels.
        names = [name.strip() for name in next(csv.reader([header], delimiter=mark), [])]
        if missing := [name for name in ("frame", *wanted) if name not in names]:
            raise ValueError(f"{path} has no column {missing[0]!r}; run OpenFace with -2Dfp")
        columns = [names.index(name) for name in ("frame", *wanted)]
        facts = {name: names.index(name) for name in ("success", "face_id") if name in names}
        faces: dict[float, dict[int, NDArray[np.float32]]] = {}
        last = 0
        for line, cells in split_rows(file, mark, 1):
            row = [any_number(cells[j]) for j in (*columns, *facts.values()) if j < len(cells)]
            numbers = np.array(row, float)
            if len(row) < len(columns) + len(facts) or None in row or not 0 < numbers[0] < 1e7:
                raise ValueError(f"{path}: row {line} below the header is not a row of OpenFace's")
            known, last = (
                dict(zip(facts, numbers[len(columns) :], strict=True)),
                max(last, int(numbers[0])),
            )
            if known.get("success", 1):
                frames = faces.setdefault(known.get("face_id", 0), {})
                frames[int(numbers[0]) - 1] = numbers[1 : len(columns)].astype(np.float32)
    if face is None and len(faces) == 1:
        (face,) = faces
    if np.ndim(face) or face not in faces:
        listed = ", ".join(f"{number:g}" for number in faces) or "none"
        raise ValueError(f"choose a face_id of {path} with --face (face=): it has {listed}")
    points = np.full((last, len(wanted)), np.nan, np.float32)
    points[list(faces[face])] = list(faces[face].values())
    return points.reshape(last, -1, 2)
