"""A matrix, with what its file says about it."""

from dataclasses import dataclass, field
from typing import Any


@dataclass
class Table:
    """Numbers and their labels.

    Attributes
    ----------
    values : ndarray or SciPy sparse array
        Missing cells are NaN. A stack of images has three dimensions.
    columns : list of str
        The name of each column, or none.
    labels : list of (str, list of str)
        The columns that label the rows: the heading of each, and its cells.
    separator, decimal : str
        Those of a text file.
    notes : list of str
        What was left out of the numbers, and why.
    """

    values: Any
    columns: list[str] = field(default_factory=list)
    labels: list[tuple[str, list[str]]] = field(default_factory=list)
    separator: str = ","
    decimal: str = "."
    notes: list[str] = field(default_factory=list)
