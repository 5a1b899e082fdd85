"""The factorisations, as scikit-learn estimators."""

from pynmf.factorization.graph import GNMF, neighbor_graph
from pynmf.factorization.nmf import NMF, non_negative_factorization
from pynmf.factorization.selection import Selection, select_rank, select_smoothness
from pynmf.factorization.slow import SFNMF

__all__ = [
    "GNMF",
    "NMF",
    "SFNMF",
    "Selection",
    "neighbor_graph",
    "non_negative_factorization",
    "select_rank",
    "select_smoothness",
]
