"""Matrices in files, and saved models."""

from pynmf.files._csv_write import inert, write_table
from pynmf.files._matrices import is_matrix_file, read_matrix
from pynmf.files._models import ModelFileError, load, save
from pynmf.files._table import Table

__all__ = [
    "ModelFileError",
    "Table",
    "inert",
    "is_matrix_file",
    "load",
    "read_matrix",
    "save",
    "write_table",
]
