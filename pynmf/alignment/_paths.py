"""Warping paths: rows (i, j) that run from corner to corner in unit steps."""

from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pynmf._input import unmasked

Path = NDArray[np.intp]


def straight_path(length_a: int, length_b: int) -> Path:
    """The path that stretches one sequence evenly over the other.

    Parameters
    ----------
    length_a, length_b : int
        The numbers of frames.

    Returns
    -------
    ndarray of shape (max(length_a, length_b), 2)

    Examples
    --------
    >>> straight_path(2, 4).tolist()
    [[0, 0], [0, 1], [1, 2], [1, 3]]
    """
    if min(length_a, length_b) < 1:
        raise ValueError(f"both lengths must be at least 1; got {length_a} and {length_b}")
    ends = [length_a - 1, length_b - 1]
    return np.linspace([0, 0], ends, max(length_a, length_b)).round().astype(np.intp)


def checked_path(
    path: ArrayLike, lengths: tuple[int, int] | None = None, name: str = "path"
) -> Path:
    """A copy of `path`, if it is a warping path between sequences of these lengths."""
    cells = np.asarray(path)
    if cells.dtype.kind not in "iu" or cells.ndim != 2 or cells.shape[1] != 2 or not len(cells):
        raise ValueError(
            f"{name} must be integers of shape (steps, 2); got {cells.dtype} of shape {cells.shape}"
        )
    cells = cells.astype(np.intp)
    first, last = cells[[0, -1]].tolist()
    end = last if lengths is None else [length - 1 for length in lengths]
    if first != [0, 0] or last != end:
        raise ValueError(f"{name} must run from [0, 0] to {end}; it runs from {first} to {last}")
    steps = np.diff(cells, axis=0)
    wrong = (steps.min(axis=1) < 0) | (steps.max(axis=1) != 1)
    if wrong.any():
        before, after = cells[wrong.argmax() :][:2].tolist()
        raise ValueError(
            f"{name} must advance one frame at a time; it goes from {before} to {after}"
        )
    return cells


def first_path(init: str | ArrayLike, lengths: tuple[int, int], names: str = "'straight'") -> Path:
    """The path that an estimator's `init` gives. `names` lists its choices, for the error."""
    if not isinstance(init, str):
        return checked_path(init, lengths, "init")
    if init != "straight":
        raise ValueError(f"init must be {names} or a path; got {init!r}")
    return straight_path(*lengths)


def pair_path(frames: Path) -> Path:
    """A path from the frames of two sequences at each tick of a finer clock.

    A step in one and then in the other becomes one step in both.
    """
    cells = np.unique(frames, axis=0).tolist()
    kept = cells[:1]
    for cell in cells[1:]:
        if len(kept) > 1 and cell == [kept[-2][0] + 1, kept[-2][1] + 1]:
            kept.pop()
        kept.append(cell)
    return np.array(kept, np.intp)


def shared_clock(path: Path) -> list[NDArray[np.float64]]:
    """For each column of `path`, its frames' times on a clock that runs midway between all."""
    times = path.mean(axis=1)
    return [np.bincount(frames, times) / np.bincount(frames) for frames in path.T]


def resample(
    values: ArrayLike, path: ArrayLike, *, onto: Literal["a", "b"], average: bool = False
) -> NDArray[Any]:
    """Put one sequence, or its labels, on the other's clock.

    Parameters
    ----------
    values : array
        One item for each frame of the sequence that `onto` does not name: frames, labels, times.
    path : array of shape (steps, 2)
        The matched frames of a and b.
    onto : {"a", "b"}
        The sequence whose clock the result follows.
    average : bool
        Where a frame has several matches, take their mean instead of the middle one.

    Returns
    -------
    ndarray
        One item for each frame of `onto`. It keeps the type of `values`, unless averaged.

    Examples
    --------
    >>> path = [[0, 0], [1, 0], [2, 1], [2, 2]]
    >>> resample(["rest", "smile", "smile"], path, onto="a").tolist()
    ['rest', 'rest', 'smile']
    >>> resample([0, 1, 2], path, onto="a", average=True)
    array([0. , 0. , 1.5])
    """
    if onto not in ("a", "b"):
        raise ValueError(f"onto must be 'a' or 'b'; got {onto!r}")
    clock, source = checked_path(path).T[:: 1 if onto == "a" else -1]
    items = unmasked("values", values)
    if items.shape[:1] != (source[-1] + 1,):
        raise ValueError(
            f"values must have one item for each of the {source[-1] + 1} frames of "
            f"{'b' if onto == 'a' else 'a'} to go onto {onto}; got shape {items.shape}"
        )
    counts = np.bincount(clock)
    starts = np.cumsum(counts) - counts
    if not average:
        return items[source[starts + (counts - 1) // 2]]
    if items.dtype.kind not in "biuf":
        raise TypeError(f"only numbers can be averaged; values holds {items.dtype}")
    runs = zip(source[starts], counts, strict=True)
    return np.array([items[first : first + count].mean(axis=0) for first, count in runs])
