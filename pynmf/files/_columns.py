"""Which columns of a table are data, and which label its rows.

A column of numbers is data if it is like the others. It is a label if its heading and its values
both say so. If only one of the two sets it apart, the user is asked.
"""

import re
import shlex
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

_WORD = re.compile(r"[A-Z]+(?![a-z])|[^\W\d_][a-z]*|\d+|#")
_UNIT = re.compile(r"\s*[(\[].*|[ _./-]+([mnuµ]?s|sec(onds)?|min|hr?|[cmnuµ]m|cm-1|hz|ev)$", re.I)
_IDS = {"id", "geneid"}
_AXES = {"#", "index", "idx", "no", "number", "row", "sample", "frame", "step", "trial", "t"}
_AXES |= {"time", "timestamp", "date", "day", "month", "year", "wavelength", "wavenumber", "shift"}
_FACTS = {"label", "class", "target", "group", "cluster", "batch", "subject", "gene", "name", "age"}
_FACTS |= {"chr", "start", "end", "position", "length", "frequency", "mz", "mean", "sum", "total"}
KEY_WORDS = _IDS | _AXES | _FACTS
TOTAL = re.compile(r"(grand )?totals?:?|sum:?", re.I)
_ENOUGH_ROWS = 6  # Fewer are too often in order, or whole, by chance.
_END_COLUMNS = 100  # So many at each end stand for a wide table.


@dataclass(frozen=True)
class Choice:
    """What the user says of the columns. See `read_matrix`."""

    columns: Sequence[str] = ()
    drop: Sequence[str] = ()
    keep: Sequence[str] = ()
    label_columns: int | None = None


def sort_columns(
    values: np.ndarray, names: list[str], numeric: np.ndarray, textual: np.ndarray, choice: Choice
) -> tuple[list[int], list[int], list[str]]:
    """The columns of data, those of labels, and notes. `values` are the first rows, NaN in text."""
    width, notes = len(numeric), []
    only, drop, keep = (
        find(part, names, width) for part in (choice.columns, choice.drop, choice.keep)
    )
    drop[: choice.label_columns or 0] = True
    keep |= only & ~drop
    mixed = textual & ~(drop | keep | only.any()) & ~np.isnan(values).all(0)
    for j in np.flatnonzero(mixed).tolist():
        if j > 0:
            raise ValueError(
                f"column {listed([j], names)} mixes text and numbers: pass "
                f"{option('drop', j, names)} if it is not data, or else replace the text"
            )
    labels = (textual | drop) & ~keep
    open_ = numeric & ~labels & ~keep
    if choice.label_columns is None:
        keys = [j for j, name in enumerate(names) if open_[j] and _is_key(j, name, values)]
        if len(keys) < (open_ | keep).sum():
            labels[keys], open_[keys] = True, False
    data = np.flatnonzero(keep if only.any() else open_ | keep).tolist()
    if not data:
        raise ValueError("no column of numbers is left")
    if open_[data[-1]] and adds_up(values[:, data].T, names[data[-1] : data[-1] + 1]):
        notes.append(f"left out column {listed([data.pop()], names)}, the total of the others")
    if choice.label_columns is None:
        _ask_if_in_doubt(values, names, [j for j in data if open_[j]], labels & numeric, data)
    if labels.any():
        notes.insert(0, f"rows are labelled by column {listed(np.flatnonzero(labels), names)}")
    return data, np.flatnonzero(labels).tolist(), notes


def find(wanted: Sequence[str], names: list[str], width: int) -> np.ndarray:
    """Marks the columns of these names or numbers, lists (``a,b``) and ranges (``a:f``)."""

    def places(name: str) -> list[int]:
        if name in known:
            return known[name]
        if name.isdecimal() and 0 < int(name) <= width:
            return [int(name) - 1]
        if "," in name:
            return [j for part in name.split(",") for j in places(part.strip())]
        if name.count(":") == 1:
            ends = [j for end in name.split(":") for j in places(end)]
            return list(range(min(ends), max(ends) + 1))
        raise ValueError(f"there is no column {name!r} among {listed(range(width), names)}")

    known: dict[str, list[int]] = {}
    for j, name in enumerate(names if len(wanted) else ()):
        known.setdefault(name, []).append(j)
    marks = np.zeros(width, bool)
    for name in [wanted] if isinstance(wanted, str) else wanted:
        marks[places(str(name))] = True
    return marks


def listed(columns: Sequence[int] | np.ndarray, names: list[str]) -> str:
    shown = [repr(names[j][:40]) if names and names[j] else str(j + 1) for j in columns[:12]]
    return ", ".join(shown + ["..."] * (len(columns) > 12))


def option(flag: str, j: int, names: list[str]) -> str:
    """The option for column `j`, as it is typed in a shell."""
    usable = names and names.count(names[j]) == 1 and names[j][:1] not in ("", "-")
    return f"--{flag} {shlex.quote(names[j]) if usable else j + 1}"


def _words(name: str) -> list[str]:
    """A heading's words, without its unit. The last says what the column holds."""
    return [word.lower() for word in _WORD.findall(_UNIT.sub("", name))] or [""]


def _is_key(j: int, name: str, values: np.ndarray) -> bool:
    if name in ("", "Unnamed: 0"):  # The corner that R and pandas write above row names.
        return j == 0
    if (noun := "" if name[-1].isdigit() else _words(name)[-1]) in _IDS:
        return bool(whole(values[:, j])) and (len(name) > 2 or len({*values[:, j]}) == len(values))
    return noun in _AXES and bool(evenly_spaced(values[:, j]))


def _ask_if_in_doubt(
    values: np.ndarray, names: list[str], rest: list[int], keys: np.ndarray, data: list[int]
) -> None:
    doubtful: list[int] = []
    del rest[_END_COLUMNS:-_END_COLUMNS]
    while len(rest) > 1:
        apart = stand_apart(values[:, rest], [names[j] for j in rest] if names else [])
        if apart.all() or not apart.any():
            break
        doubtful = sorted(doubtful + np.compress(apart, rest).tolist())
        rest = np.compress(~apart, rest).tolist()
    if not doubtful:
        return
    yes, no = (" ".join(option(flag, j, names) for j in doubtful) for flag in ("drop", "keep"))
    if doubtful == data[: len(doubtful)] and not keys[doubtful[0] :].any():
        yes = f"--label-columns {doubtful[-1] + 1} (or {yes})"
        no = f"--label-columns {doubtful[0]} (or {no})"
    raise ValueError(
        f"column {listed(doubtful, names)} differs from the others, and may describe the rows: "
        f"pass {yes} if it does, or {no} if it is data"
    )


def stand_apart(values: np.ndarray, names: list[str]) -> np.ndarray:
    """Marks the columns that their headings or their values set apart. Such columns come first or
    last, and a trait that is also found between them says nothing."""
    words = [_words(name) for name in names] or [[str(j)] for j in range(values.shape[1])]
    stems, nouns = (Counter(each[end] for each in words) for end in (0, -1))
    named = np.array([w[-1] in KEY_WORDS and nouns[w[-1]] == 1 for w in words])
    named[1:] &= [w != ["t"] for w in words[1:]]
    alone = np.array([stems[w[0]] == 1 for w in words])  # Not one of sample_1, sample_2, ...
    apart = _at_the_ends(named) | (named & ordered(values) & (len(values) >= _ENOUGH_ROWS))
    traits = [np.array([not re.search(r"\d", name) for name in names])] if len(names) > 3 else []
    if len(values) >= _ENOUGH_ROWS:
        steps = np.diff(values, axis=0)
        blocks = whole(values) & (steps >= 0).all(0) & (steps > 0).any(0) & (values[-2] > 0)
        even, rising = evenly_spaced(values), ordered(values) | blocks
        for trait, counts in ((even, True), (rising, alone)):
            if 2 * trait.sum() <= len(trait):
                apart |= np.logical_and.accumulate(trait) & counts
        traits += [whole(values), ~whole(values)]
    levels = np.sort(np.nan_to_num(values), axis=0)[len(values) // 2]
    usual = np.median(np.nan_to_num(values).mean(0))
    traits.append(levels > usual * (10 if len(values) >= _ENOUGH_ROWS else 100))
    for trait in traits:
        if np.array_equal(trait, _at_the_ends(trait)) and (~trait).sum() >= max(
            2, int(trait.sum())
        ):
            apart |= trait & alone & (values > 0).any(0)
    return apart


def _at_the_ends(trait: np.ndarray) -> np.ndarray:
    return np.logical_and.accumulate(trait) | np.logical_and.accumulate(trait[::-1])[::-1]


def adds_up(values: np.ndarray, names: list[str]) -> bool:
    """Whether the last row, which has these names, is the total of the others."""
    if len(values) < 3 or not names or not (given := values[-1] > 0).any():
        return False
    named = any(map(TOTAL.fullmatch, names))
    if not named and (len(values) < 6 or given.sum() < 3):
        return False
    known = ~np.isnan(values[-1])
    return all(
        np.allclose(
            np.nansum(values[:-1, part], axis=0)[known[part]],
            values[-1, part][known[part]],
            1e-2 if named else 1e-4,
            0,
        )
        for part in (slice(2), slice(None))  # Most tables fail on their first columns.
    )


def whole(values: np.ndarray) -> Any:
    return ((values == values.round()) | np.isnan(values)).all(0)


def ordered(values: np.ndarray) -> Any:
    return (values[1:] > values[:-1]).all(0) | (values[1:] < values[:-1]).all(0)


def evenly_spaced(values: np.ndarray) -> np.ndarray:
    """Whether each column takes equal steps. It may go back to its start, as trials do."""
    if len(values) < 3:
        return np.zeros(values.shape[1:], bool)
    steps = np.diff(values, axis=0)
    even = np.abs(steps - steps[0]) < 0.05 * np.abs(steps[0])
    return (even | (values[1:] == values[0])).all(0) & even[1] & (2 * even.sum(0) > len(even))
