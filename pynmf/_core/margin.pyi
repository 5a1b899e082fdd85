from collections.abc import Sequence

from numpy import ndarray

from pynmf._core.nmf import FactorSolver, Precision

APPEARANCE_RANK: int

class Solver(FactorSolver):
    def __init__(
        self,
        x: ndarray,
        *,
        signed_basis: bool = False,
        spatial: float = 0,
        image_width: int = 0,
        loadings: ndarray | None = None,
        smoothness: float = 0,
        graph: Precision | None = None,
        margin: float = 0,
        ridge: float = 1e-3,
        labels: Sequence[int] | ndarray = (),
        projected: ndarray | None = None,
        rank: int = 1,
        tol: float = 1e-3,
        threads: int = 0,
    ) -> None: ...
    def update_basis(self, threads: int = 0) -> None: ...
    def update_codes(self, threads: int = 0) -> None: ...
    def update_margin(self, threads: int = 0) -> None: ...
    def spread(self) -> float: ...
    def penalty(self, basis: ndarray, codes: ndarray) -> tuple[float, ndarray, ndarray]: ...

def unit_rows(x: ndarray, threads: int = 0) -> ndarray: ...
def split_classes(
    x: ndarray, scale: float, labels: ndarray, single: bool, threads: int = 0
) -> tuple[ndarray, ndarray, ndarray]: ...
def product(a: ndarray, b: ndarray, threads: int = 0) -> ndarray: ...
def shifted_gram_inverse(a: ndarray, threads: int = 0) -> ndarray: ...
def fit_margin(
    features: ndarray,
    labels: Sequence[int] | ndarray,
    ridge: float,
    max_iterations: int = 2000,
    tolerance: float = 1e-6,
    threads: int = 0,
) -> tuple[ndarray, float, bool]: ...
def nonnegative_codes(gram: ndarray, targets: ndarray, threads: int = 0) -> ndarray: ...
def dispersion_product(images: ndarray, image_width: int) -> ndarray: ...
def repair_occlusions(
    images: ndarray,
    basis: ndarray,
    precisions: Sequence[float] | ndarray,
    noise: Sequence[float] | ndarray,
    image_width: int,
    radius: int = 1,
    least_doubt: float = 0.01,
    threads: int = 0,
) -> tuple[ndarray, ndarray]: ...
