"""Spreads independent calls over threads, or over a Dask cluster."""

import itertools
import uuid
from collections.abc import Callable, Iterable, Sequence, Sized
from concurrent.futures import ThreadPoolExecutor, wait
from functools import partial
from threading import Lock
from typing import Any

from pynmf import _core
from pynmf._runtime import require, thread_count


def spread[Item, Result](
    call: Callable[[Item, int], Result],
    items: Iterable[Item],
    n_threads: int | None,
    client: Any = None,
) -> list[Result | Exception]:
    """``call(item, threads)`` for each item, in order. An item that fails gives its exception."""
    threads = thread_count(n_threads)
    if client is not None:
        return _on_cluster(call, list(items), client)
    threads = threads or _core.default_threads()
    # Items are drawn one at a time, so that a generator of large clips is never held whole.
    queue = enumerate(items)
    first = list(itertools.islice(queue, threads))
    workers = len(first)
    queue_in_full = itertools.chain((first.pop(0) for _ in range(workers)), queue)
    if workers <= 1:
        return [_attempt(call, item, threads) for _, item in queue_in_full]

    # The items of a last, short round share the threads that would otherwise be idle.
    count = len(items) if isinstance(items, Sized) else 0
    last_round = range(count - count % workers, count)
    results: dict[int, Result | Exception] = {}
    lock, stop, stopping = Lock(), _core.Stop(), False

    def work() -> None:
        while not stopping:
            with lock:
                entry = next(queue_in_full, None)
            if entry is None:
                return
            sharing = len(last_round) if entry[0] in last_round else workers
            results[entry[0]] = _attempt(call, entry[1], threads // sharing)

    with ThreadPoolExecutor(workers, initializer=stop.bind_thread) as pool:
        try:
            futures = {pool.submit(work) for _ in range(workers)}
            while futures:  # Signals are handled between waits.
                done, futures = wait(futures, timeout=0.1)
                for future in done:
                    future.result()
        finally:
            stopping = True
            stop.set()
    return [results[index] for index in range(len(results))]


def _attempt[Item, Result](
    call: Callable[[Item, int], Result], item: Item, threads: int
) -> Result | Exception:
    try:
        return call(item, threads)
    except Exception as error:
        return error.with_traceback(None)  # The traceback would keep the item's arrays alive.


def _attempt_all[Item, Result](
    call: Callable[[Item, int], Result], items: Sequence[Item]
) -> list[Result | Exception]:
    return [_attempt(call, item, 1) for item in items]


def submit(client: Any, call: Callable[..., Any], *futures: Any) -> Any:
    """One task. Its other arguments are bound in `call`, where Dask does not search them."""
    # Arguments go in the task and are not scattered, because only a task outlives its worker.
    quiet = {"distributed.admin.large-graph-warning-threshold": "1 PB"}
    with require("dask", "dask").config.set(quiet):
        return client.submit(call, *futures, key=f"pynmf-{uuid.uuid4().hex}")


def _on_cluster[Item, Result](
    call: Callable[[Item, int], Result], items: list[Item], client: Any
) -> list[Result | Exception]:
    # A few tasks for each of the cluster's threads: a task costs as much as several small fits.
    size = max(1, len(items) // (4 * max(1, sum(client.nthreads().values()))))
    groups = [items[first : first + size] for first in range(0, len(items), size)]
    futures = [submit(client, partial(_attempt_all, call, group)) for group in groups]
    results: list[Result | Exception] = []
    for future, group in zip(futures, groups, strict=True):
        error = future.exception()
        results += future.result() if error is None else [error] * len(group)
    return results
