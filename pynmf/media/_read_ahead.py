"""Decoding images on threads, in order."""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Sequence
from pathlib import Path
from typing import Any

from pynmf import _core

THREADED_BYTES = 8192  # Smaller images spend their time in Python, which threads only slow down.
_MOST_THREADS = 16  # Each holds up to two decoded images.


def read_each[Result](
    read: Callable[[Path], Result], files: Sequence[Path], threads: int
) -> Generator[Result]:
    """``read(file)`` for each file in turn. Threads read a few files ahead."""
    threaded = len(files) > 1 and files[0].stat().st_size >= THREADED_BYTES
    return read_ahead(read, files, threads if threaded else 1)


def read_ahead[Result](
    read: Callable[[Any], Result], items: Iterable[Any], threads: int
) -> Generator[Result]:
    workers = min(threads or _core.default_threads(), _MOST_THREADS)
    if workers < 2:
        yield from map(read, items)
        return
    from concurrent.futures import Future, ThreadPoolExecutor

    pool = ThreadPoolExecutor(workers)
    pending: deque[Future[Result]] = deque()
    try:
        for item in items:
            pending.append(pool.submit(read, item))
            if len(pending) == 2 * workers:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
