"""The one loop around the core's solvers: restarts, callbacks and progress."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from threading import Lock
from typing import Any, NamedTuple

import numpy as np

from pynmf.engine.pool import spread


@dataclass(frozen=True)
class Step:
    """What a callback gets after each iteration. The factors are copied out only if called for."""

    n_iter: int
    objective: float
    coefficients: Callable[[], Any]
    components: Callable[[], Any]


Callback = Callable[[Step], bool | None]


class Loop(NamedTuple):
    """How often and how long to fit. `rng` is needed for any start but the first default one."""

    max_iter: int
    n_init: int = 1
    rng: np.random.RandomState | None = None
    callback: Callback | None = None
    progress: bool = False

    def seed(self, attempt: int) -> int:
        """For a solver's default start."""
        return self.rng.randint(1, 2**31 - 1) if self.rng and attempt else 0

    def run[Solver: Any, Result](
        self,
        started: Callable[[int], Solver],
        read: Callable[[Solver, bool], Result],
        threads: int,
    ) -> Result:
        """Advance ``started(attempt)`` for each attempt.

        Returns ``read(solver, converged)`` for the one that reached the lowest objective.
        """
        return self.run_from(range(self.n_init), lambda n, _: started(n), read, threads, False)

    def run_from[Start, Solver: Any, Result](
        self,
        starts: Iterable[Start],
        started: Callable[[Start, int], Solver],
        read: Callable[[Solver, bool], Result],
        threads: int,
        apart: bool,
    ) -> Result:
        """As `run`, for ``started(start, threads)``. With `apart`, attempts may run at once."""
        best: list[tuple[tuple[float, int], Result]] = []
        lock = Lock()

        def attempt(numbered: tuple[int, Start], threads: int) -> None:
            solver = started(numbered[1], threads)
            with self._observer() as observer:
                converged = self._advance(solver, observer, threads)
            with lock:
                place = solver.objective(), numbered[0]
                if not best or place < best[0][0]:
                    best[:] = [(place, read(solver, converged))]

        if apart and not (self.callback or self.progress):
            for error in filter(None, spread(attempt, enumerate(starts), threads or None)):
                raise error
        else:
            for numbered in enumerate(starts):
                attempt(numbered, threads)
        return best[0][1]

    def _advance(self, solver: Any, observer: Callback | None, threads: int) -> bool:
        if observer is None:
            return solver.advance(self.max_iter, threads)
        for n_iter in range(1, self.max_iter + 1):
            converged = solver.advance(1, threads)
            if converged and len(solver.history()) < n_iter:  # Nothing was left to gain.
                return True
            step = Step(n_iter, solver.objective(), solver.coefficients, solver.basis)
            if observer(step) or converged:
                break
        return converged

    @contextmanager
    def _observer(self) -> Iterator[Callback | None]:
        if not self.progress:
            yield self.callback
            return
        from tqdm.auto import tqdm

        with tqdm(total=self.max_iter, desc="fitting") as bar:

            def observer(step: Step) -> bool | None:
                bar.set_postfix(objective=step.objective, refresh=False)
                bar.update()
                return self.callback(step) if self.callback else None

            yield observer
