"""Timing, tables and data for the benchmarks."""

import runpy
import time
from collections.abc import Callable, Iterable
from functools import cache
from pathlib import Path
from types import SimpleNamespace
from typing import TypeVar

SHARED = Path(__file__).resolve().parents[2] / "shared"
DATA = SHARED / "data"

Result = TypeVar("Result")


@cache
def cases() -> SimpleNamespace:
    """The test cases and scorers that come with the data."""
    return SimpleNamespace(**runpy.run_path(str(SHARED / "tools/cases.py")))


def timed(call: Callable[[], Result], budget: float = 1.0) -> tuple[float, Result]:
    """The best time of as many calls as fit in `budget` seconds (one at least), and the result."""
    best, deadline = float("inf"), time.perf_counter() + budget
    while True:
        start = time.perf_counter()
        result = call()
        end = time.perf_counter()
        best = min(best, end - start)
        if end > deadline:
            return best, result


def table(title: str, header: list[str], rows: Iterable[Iterable[object]]) -> None:
    """Print a Markdown table, each row as soon as it is measured."""
    print(f"\n### {title}\n\n| {' | '.join(header)} |\n|{'---|' * len(header)}")
    for row in rows:
        cells = (f"{cell:.4g}" if isinstance(cell, float) else str(cell) for cell in row)
        print(f"| {' | '.join(cells)} |", flush=True)
