"""The build, its threads and its optional packages."""

from importlib import import_module
from numbers import Integral
from os import path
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


def get_include() -> str:
    """The folder to put on a C++ compiler's include path, for ``<pynmf/pynmf.hpp>``.

    Examples
    --------
    >>> from pathlib import Path
    >>> Path(get_include(), "pynmf", "dtw.hpp").is_file()
    True
    """
    return _installed("include") or path.normpath(path.join(__file__, "../../cpp/include"))


def get_cmake_dir() -> str:
    """The value of ``pynmf_DIR`` with which CMake's ``find_package(pynmf)`` finds the C++ library.

    Examples
    --------
    >>> from pathlib import Path
    >>> Path(get_cmake_dir(), "pynmf-config.cmake").is_file()
    True
    """
    return _installed("lib/cmake/pynmf") or path.dirname(_core.__file__)


def _installed(name: str) -> str | None:
    """A folder of the wheel. An editable install has none: it uses the source and build trees."""
    folder = path.join(path.dirname(_core.__file__), name)
    return folder if path.isdir(folder) else None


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
