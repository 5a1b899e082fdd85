"""One worker's share of a Dask array, and its part in each pass.

Here X is turned so that it is sharded by columns. A shard's sources are a cache: a shard that was
recomputed or moved has none, says so, and is sent the commands that rebuild them.
"""

from collections.abc import Iterator
from threading import Lock
from typing import Any

import numpy as np
from distributed import get_worker

from pynmf._core import nmf as core
from pynmf._input import native
from pynmf.engine.streamed import merged

UNLIMITED = 2**62

# ("run", step), ("accept",) or ("write", scales, each block's basis by its first column).
Command = tuple[Any, ...]
Sums = dict[str, np.ndarray]


def added(parts: list[Sums]) -> Sums:
    """The sums of a pass, from those over disjoint columns."""
    return {name: sum((part[name] for part in parts[1:]), parts[0][name]) for name in parts[0]}


class Shard:
    """Blocks of whole columns. Block i starts at column ``firsts[i]``."""

    def __init__(self, firsts: list[int], transposed: bool, *blocks: np.ndarray):
        self.firsts, self.transposed = firsts, transposed
        self.blocks = [native("X", block) for block in blocks]  # As the caller has them.
        self._lock = Lock()
        self._name, self._position = "", 0
        self._sources: list[tuple[slice, core.Source]] = []
        self._sums: list[Sums] = []

    def __reduce__(self) -> tuple[Any, ...]:
        return Shard, (self.firsts, self.transposed, *self.blocks)

    def __sizeof__(self) -> int:
        return sum(block.nbytes for block in self.blocks)

    def _each(self) -> Iterator[tuple[int, np.ndarray]]:
        return zip(self.firsts, self.blocks, strict=True)

    def survey(self) -> tuple[float, int]:
        return merged(
            core.survey(block, _threads(), *((first, 0) if self.transposed else (0, first)))
            for first, block in self._each()
        )

    def _turned(self) -> Iterator[tuple[slice, np.ndarray]]:
        for first, block in self._each():
            turned = block.T if self.transposed else block
            yield slice(first, first + turned.shape[1]), turned

    def sample(self, columns: np.ndarray) -> list[tuple[slice, np.ndarray]]:
        """Each block's span, and those of its columns that are listed."""
        return [
            (span, block[:, columns[(columns >= span.start) & (columns < span.stop)] - span.start])
            for span, block in self._turned()
        ]

    def follow(
        self,
        name: str,
        scale: float,
        widened: bool,
        position: int,
        commands: list[Command],
        read: bool,
    ) -> list[Any] | None:
        """Carry out the commands from `position` in the log of the source `name`.

        Returns the last pass's sums or, with `read`, the pieces of the basis. Returns None if the
        commands before `position` have not been seen here.
        """
        with self._lock:
            if name != self._name:
                if position > 0:
                    return None
                self._sources, self._name, self._position = [], name, 0
                budget = _budget() // len(self.blocks)
                self._sources = [
                    (place, core.dense_source(part, scale, False, budget))
                    for place, part in self._turned()
                ]
                if widened:
                    self._sources = [(place, own.in_double()) for place, own in self._sources]
            if position > self._position:
                return None
            # Dask may run a task twice, so what was already done is skipped.
            for command in commands[self._position - position :]:
                self._obey(command)
                self._position += 1
            if read:
                return [(place, source.read_basis()) for place, source in self._sources]
            return [added(self._sums)]

    def _obey(self, command: Command) -> None:
        if command[0] == "run":
            self._sums = [source.run(command[1], _threads()) for _, source in self._sources]
        for place, source in self._sources:
            if command[0] == "accept":
                source.accept()
            elif command[0] == "write":
                source.write_basis(command[2][place.start], command[1])

    def project(
        self, survey: tuple[float, int], bases: dict[int, np.ndarray]
    ) -> list[tuple[int, np.ndarray]]:
        """Each block's projection on ``bases[first]``; their sum, if they share their rows."""
        parts = [
            (first, core.Dataset.trusting(block, survey, _threads()).project(bases[first]))
            for first, block in self._each()
        ]
        return (
            parts if self.transposed else [(0, sum((part for _, part in parts[1:]), parts[0][1]))]
        )

    def residual_norms(
        self, survey: tuple[float, int], factors: dict[int, tuple[np.ndarray, np.ndarray]]
    ) -> list[float]:
        return [
            core.Dataset.trusting(block, survey, _threads()).error(*factors[first])
            for first, block in self._each()
        ]


def _threads() -> int:
    return get_worker().state.nthreads


def _budget() -> int:
    """A packed copy may take about a quarter of the worker's memory."""
    return (get_worker().memory_manager.memory_limit or UNLIMITED) // 3
