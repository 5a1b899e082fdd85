"""Many problems at once. Each result is that of the single call, bit for bit.

An item that fails leaves its exception in its place in the list, and the call gives one
`BatchWarning`. With a Dask `client` the items go to its workers, and `n_threads` is not used.
"""

import copy
import warnings
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import pynmf
from pynmf.engine.pool import spread


class BatchWarning(UserWarning):
    """Some items of a batch failed."""


def fit_many(
    estimator: Any, matrices: Iterable[Any], *, n_threads: int | None = None, client: Any = None
) -> list[Any]:
    """Fit a copy of an estimator to each matrix.

    Parameters
    ----------
    estimator : any estimator of pynmf
    matrices : iterable
        Each is the argument of one ``fit``. A tuple is several arguments, such as ``(X, y)``.
    n_threads : int, optional
    client : dask.distributed.Client, optional

    Returns
    -------
    list
        The fitted copies, in order, with the exception in place of any that failed.

    Examples
    --------
    >>> import numpy as np
    >>> matrices = np.random.default_rng(0).random((8, 20, 10))
    >>> [model.components_.shape for model in fit_many(pynmf.NMF(2), matrices)][:2]
    [(2, 10), (2, 10)]
    """
    from sklearn.base import clone

    return _run(partial(_fit, clone(estimator)), matrices, n_threads, client)


def detect_phases_many(
    clips: Iterable[Any], *, n_threads: int | None = None, client: Any = None, **options: Any
) -> list[Any]:
    """`detect_phases` on each clip, with the same `options`. Otherwise as `fit_many`.

    Examples
    --------
    >>> from pynmf.phases import demo_clip
    >>> [len(result.segments) for result in detect_phases_many([demo_clip().frames] * 2)]
    [5, 5]
    """
    return _run(partial(_detect, options), clips, n_threads, client)


def align_many(
    pairs: Iterable[tuple[Any, Any]],
    *,
    n_threads: int | None = None,
    client: Any = None,
    **options: Any,
) -> list[Any]:
    """`align` on each pair of clips, with the same `options`. Otherwise as `fit_many`.

    Examples
    --------
    >>> from pynmf.phases import demo_clip
    >>> frames = demo_clip().frames
    >>> align_many([(frames, frames[::2])])[0].path[0].tolist()
    [0, 0]
    """
    return _run(partial(_align, options), pairs, n_threads, client)


def _fit(template: Any, item: Any, threads: int) -> Any:
    model = object.__new__(type(template))  # A shallow copy, without the pickling protocol.
    vars(model).update(vars(template))
    if hasattr(getattr(template, "random_state", None), "randint"):  # Fits must not share one.
        model.random_state = copy.deepcopy(template.random_state)
    threaded = hasattr(template, "n_threads")
    if threaded:
        model.n_threads = threads
    model.fit(*item) if isinstance(item, tuple) else model.fit(item)
    if threaded:
        model.n_threads = template.n_threads
    return model


def _detect(options: dict[str, Any], clip: Any, threads: int) -> Any:
    return pynmf.detect_phases(clip, n_threads=threads, **options)


def _align(options: dict[str, Any], pair: tuple[Any, Any], threads: int) -> Any:
    return pynmf.align(*pair, n_threads=threads, **options)


def _run(
    call: Callable[[Any, int], Any], items: Iterable[Any], n_threads: int | None, client: Any
) -> list[Any]:
    results = spread(call, items, n_threads, client)
    if failed := [index for index, result in enumerate(results) if isinstance(result, Exception)]:
        warnings.warn(
            f"{len(failed)} of {len(results)} items failed, and the list holds their exceptions. "
            f"The first is item {failed[0]}: {results[failed[0]]}",
            BatchWarning,
            stacklevel=3,
        )
    return results
