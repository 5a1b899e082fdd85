"""Timing, tables and data for the benchmarks."""

import os
import runpy
import time
from collections.abc import Callable, Iterable
from functools import cache
from pathlib import Path
from types import SimpleNamespace

SHARED = Path(__file__).resolve().parents[2] / "shared"
DATA = SHARED / "data"

# On a shared machine, CPU time is steadier. It suits only what runs on one thread of this process.
clock = time.process_time if os.environ.get("BENCH_CLOCK") == "cpu" else time.perf_counter


@cache
def cases() -> SimpleNamespace:
    """The test cases and scorers that come with the data."""
    return SimpleNamespace(**runpy.run_path(str(SHARED / "tools/cases.py")))


def timed[Result](call: Callable[[], Result], budget: float = 1.0) -> tuple[float, Result]:
    """The best time of as many calls as fit in `budget` seconds (one at least), and the result."""
    best, deadline = float("inf"), clock() + budget
    while True:
        start = clock()
        result = call()
        end = clock()
        best = min(best, end - start)
        if end > deadline:
            return best, result


def table(title: str, header: list[str], rows: Iterable[Iterable[object]]) -> None:
    """Print a Markdown table, each row as soon as it is measured."""
    print(f"\n### {title}\n\n| {' | '.join(header)} |\n|{'---|' * len(header)}")
    for row in rows:
        cells = (f"{cell:.4g}" if isinstance(cell, float) else str(cell) for cell in row)
        print(f"| {' | '.join(cells)} |", flush=True)
