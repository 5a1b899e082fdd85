"""The build, its threads and its optional packages."""

from importlib import import_module
from numbers import Integral
from types import ModuleType
from typing import Any

from pynmf import _core

MAX_THREADS = 1024


def build_info() -> dict[str, Any]:
    """Describe the compiled core.

    Returns
    -------
    dict
        ``version``, ``compiler``, ``openmp``, the default number of ``threads``, the ``isa``
        whose kernels are in use, and the ``available_isas`` of this processor.

    Examples
    --------
    >>> "baseline" in build_info()["available_isas"]
    True
    """
    return _core.build_info()


def thread_count(n_threads: int | None) -> int:
    """Turn a caller's `n_threads` into the core's count, where 0 asks for the default."""
    if n_threads is None or n_threads == -1:
        return 0
    if not isinstance(n_threads, Integral) or not 1 <= n_threads <= MAX_THREADS:
        raise ValueError(
            f"n_threads must be from 1 to {MAX_THREADS}, or None for all cores; got {n_threads!r}"
        )
    return int(n_threads)


def require(module: str, extra: str) -> ModuleType:
    """Import an optional package, or say which extra brings it."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f"{error.name} is missing: this needs pynmf's '{extra}' extra. "
            f'Install it from the pynmf folder with: pip install ".[{extra}]"',
            name=error.name,
        ) from error
