"""Phases as text and tables."""

from __future__ import annotations

from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pynmf.cli._output import write_csv

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from pynmf.actions import Actions
    from pynmf.phases import Phases

FIRST_EVENT = ("onset_start", "apex_start", "offset_start", "offset_end")
MEASURES = ("frames", "duration", "events", "apexes", *FIRST_EVENT)


def write_phases(path: Path, result: Phases, numbers: NDArray[Any], times: NDArray[Any]) -> None:
    """One row for each frame."""
    from pynmf.phases._segment import NAMES

    rows = zip(numbers.tolist(), times.tolist(), result.envelope, result.labels, strict=True)
    write_csv(
        path,
        ["frame", "time", "envelope", "phase"],
        (
            (frame, round(time, 6), f"{level:.4f}" if level == level else "", NAMES[label])
            for frame, time, level, label in rows
        ),
    )


def segment_table(result: Phases, numbers: NDArray[Any], times: NDArray[Any]) -> str:
    """One line for each segment."""
    from pynmf.phases._segment import edges_of

    edges = edges_of(times)
    lines = [f"{'phase':8}{'frames':>15}{'from (s)':>11}{'to (s)':>10}"]
    for phase, start, stop in result.segments:
        frames = f"{numbers[start]}-{numbers[stop - 1]}"
        lines.append(f"{phase:8}{frames:>15}{edges[start]:11.2f}{edges[stop]:10.2f}")
    return "\n".join(lines)


def measures(result: Phases, times: NDArray[Any]) -> dict[str, Any]:
    """A clip's line in the summary. An event runs from one neutral segment to the next."""
    from pynmf.phases._segment import edges_of

    runs = [run for run in result.segments if run.phase != "missing"]
    edges, phases = edges_of(times).tolist(), [run.phase for run in runs]
    row: dict[str, Any] = {
        "frames": len(times),
        "duration": round(edges[-1] - edges[0], 6),
        "events": sum(a == "neutral" != b for a, b in pairwise(["neutral", *phases])),
        "apexes": phases.count("apex"),
    }
    began = False
    for before, (phase, start, _) in zip([None, *phases], runs, strict=False):
        if phase == "neutral" and began:
            if before == "offset":
                row["offset_end"] = round(edges[start], 6)
            break
        if phase != "neutral":
            began = True
            row.setdefault(f"{phase}_start", round(edges[start], 6))
    return row


def write_signals(path: Path, actions: Actions) -> None:
    """One row for each frame."""
    from pynmf.phases._segment import NAMES

    columns = [actions.numbers.tolist(), actions.times.round(6).tolist()]
    columns += [map(_number, signal.tolist()) for signal in actions.signals.values()]
    columns += [map(NAMES.__getitem__, labels) for labels in actions.labels.values()]
    header = ["frame", "time", *actions.signals, *(f"{name}_phase" for name in actions.labels)]
    write_csv(path, header, zip(*columns, strict=True))


def write_events(path: Path, actions: Actions) -> None:
    from pynmf.actions import Event

    rows = ((*event[:2], *map(_number, event[2:])) for event in actions.events)
    write_csv(path, Event._fields, rows)


def _number(value: Any) -> float | None:
    return None if value != value else round(value, 5)
