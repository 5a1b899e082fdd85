"""A Dask array as data. Its shards stay on the workers, and a pass sends only small matrices."""

import itertools
import math
import uuid
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from operator import methodcaller
from typing import Any

import numpy as np
from distributed import Client, futures_of, wait

from pynmf._core import nmf as core
from pynmf._input import FLOAT64, factor_type
from pynmf.engine.pool import submit
from pynmf.engine.shard import UNLIMITED, Command, Shard, Sums, added
from pynmf.engine.streamed import merged


class Sharded:
    """A 2-D Dask array, cut along its longer axis or along the one that the solver asks for."""

    def __init__(self, array: Any, client: Client):
        self.lazy, self.client = array, client
        self._cut(array.shape[0] > array.shape[1])
        self.survey = merged(self.ask("survey", lambda _: ()))

    def _cut(self, transposed: bool) -> None:
        """Make one shard from the blocks that each worker holds."""
        axis, array = int(not transposed), self.lazy
        workers = max(1, len(self.client.nthreads()))
        if array.numblocks[1 - axis] > 1 or array.numblocks[axis] < workers:
            count = workers * -(-array.nbytes // (workers * 2**27))
            array = array.rechunk({1 - axis: -1, axis: -(-array.shape[axis] // count)})
        array = self.client.persist(array)
        wait(array)
        blocks = sorted(futures_of(array), key=lambda block: block.key[1:])
        holders, edges = self.client.who_has(blocks), [0, *itertools.accumulate(array.chunks[axis])]
        groups: dict[Any, list[tuple[slice, Any]]] = defaultdict(list)
        for block, (first, last) in zip(blocks, itertools.pairwise(edges), strict=True):
            if last > first:
                groups[min(holders[block.key], default=None)].append((slice(first, last), block))
        self.transposed = transposed
        self.spans = [[span for span, _ in group] for group in groups.values()]
        self.shards = [
            submit(
                self.client,
                partial(Shard, [span.start for span, _ in group], transposed),
                *(block for _, block in group),
            )
            for group in groups.values()
        ]

    def ask(
        self,
        method: str,
        arguments: Callable[[list[slice]], tuple[Any, ...]],
        which: Sequence[int] = (),
    ) -> list[Any]:
        """Call a method of each `Shard`, or of those listed, with ``arguments(its spans)``."""
        calls = {
            i: methodcaller(method, *arguments(self.spans[i]))
            for i in which or range(len(self.shards))
        }
        return self.client.gather(
            [submit(self.client, call, self.shards[i]) for i, call in calls.items()]
        )

    def source(self, transpose: bool, scale: float, density: float) -> core.Source:
        self.scale, self.density = scale, density
        if transpose != self.transposed:
            self._cut(transpose)
        return _RemoteSource(self).wrapped()

    def project(self, basis: np.ndarray) -> np.ndarray:
        def arguments(spans: list[slice]) -> tuple[Any, ...]:
            return self.survey, {
                span.start: basis if self.transposed else basis[:, span] for span in spans
            }

        parts = [
            part
            for _, part in sorted(
                itertools.chain(*self.ask("project", arguments)), key=lambda p: p[0]
            )
        ]
        return np.hstack(parts) if self.transposed else np.sum(parts, axis=0)

    def residual_norm(self, coefficients: np.ndarray, basis: np.ndarray) -> float:
        def factors(span: slice) -> tuple[np.ndarray, np.ndarray]:
            return (
                (coefficients[span], basis) if self.transposed else (coefficients, basis[:, span])
            )

        norms = self.ask(
            "residual_norms",
            lambda spans: (self.survey, {span.start: factors(span) for span in spans}),
        )
        return math.hypot(*itertools.chain(*norms))


class _RemoteSource:
    """The core's `Source`, on the shards. It logs its commands, to repeat them after a failure."""

    def __init__(self, data: Sharded, widened: bool = False):
        self.data, self.widened, self.name = data, widened, uuid.uuid4().hex
        self.rows, self.total = data.lazy.shape[::-1] if data.transposed else data.lazy.shape
        self.dtype = FLOAT64 if widened else factor_type(data.lazy.dtype)
        self.log: list[Command] = []
        self.sent = 0

    def wrapped(self) -> core.Source:
        data, epsilon = self.data, float(np.finfo(self.dtype).eps)
        layout = self.rows, self.total, data.scale, data.density, epsilon, data.transposed
        return core.foreign_source(self, layout)

    def _flush(self, read: bool) -> list[Any]:
        def arguments(position: int, spans: list[slice]) -> tuple[Any, ...]:
            commands = [
                (*command[:2], {span.start: command[2][:, span] for span in spans})
                if command[0] == "write"
                else command
                for command in self.log[position:]
            ]
            return self.name, self.data.scale, self.widened, position, commands, read

        replies = self.data.ask("follow", partial(arguments, self.sent))
        if lost := [index for index, reply in enumerate(replies) if reply is None]:
            for index, reply in zip(
                lost, self.data.ask("follow", partial(arguments, 0), lost), strict=True
            ):
                replies[index] = reply
        self.sent = len(self.log)
        return list(itertools.chain(*replies))

    def run(self, step: dict[str, Any]) -> Sums:
        self.log.append(("run", step))
        return added(self._flush(read=False))

    def accept(self) -> None:
        self.log.append(("accept",))

    def write_basis(self, basis: np.ndarray, scales: list[float]) -> None:
        self.log.append(("write", scales, basis))

    def read_basis(self) -> np.ndarray:
        return _joined(self._flush(read=True))

    def in_double(self) -> core.Source:
        return _RemoteSource(self.data, widened=True).wrapped()

    def sample(self, columns: np.ndarray, scales: np.ndarray) -> core.Source:
        """It is fitted on the client, where an iteration needs no round trip."""
        data = self.data
        taken = _joined(list(itertools.chain(*data.ask("sample", lambda _: (columns,)))))
        taken = taken.astype(self.dtype, copy=False)
        taken *= data.scale
        taken *= scales.astype(self.dtype)
        return core.dense_source(
            taken.T if data.transposed else taken, 1, data.transposed, UNLIMITED, data.density
        )


def _joined(pieces: list[tuple[slice, np.ndarray]]) -> np.ndarray:
    return np.hstack([piece for _, piece in sorted(pieces, key=lambda piece: piece[0].start)])
