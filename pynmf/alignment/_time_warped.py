"""Time-warped NMF."""

import math
import warnings
from collections.abc import Sequence
from typing import Any, Self

from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from pynmf._core import nmf as core
from pynmf._core.alignment import WarpSolver
from pynmf._runtime import thread_count
from pynmf.alignment._input import checked_sequence, shared_order
from pynmf.alignment._paths import Path, first_path, shared_clock
from pynmf.alignment._start import search_path
from pynmf.engine import checks
from pynmf.engine.data import Dense
from pynmf.engine.labels import keep_columns
from pynmf.engine.problem import Problem
from pynmf.factorization import GNMF, SFNMF

Array = NDArray[Any]
Graphs = tuple[Any, Any]
SEARCH_TETHER = 1.0


class TimeWarpedNMF(BaseEstimator):
    """Factorise two sequences and align their coefficients, in one objective (SFNMF-TW).

    Each sequence is scaled to unit variance. With r a frame's squared error, the objective is
    ``r1[i] + r2[j] + coupling * |W1[i] - W2[j]|^2`` summed over the path, plus each sequence's
    penalty, as in `SFNMF` or `GNMF`. No step raises it, the DTW step included.

    Bases with many pixels can fit almost any path, so the result stays near its start.
    For video, `align` prepares the frames and chooses these parameters.

    Parameters
    ----------
    n_components : int, default 10
    penalty : {"slow", "graph", None}, default "slow"
        On changes from frame to frame, on differences between similar frames, or nothing.
    smoothness : float, default 0.03
        The penalty's weight: the paper's lambda.
    phi : float or sequence of floats, default 1
        As in `SFNMF`.
    n_neighbors : int, default 5
        As in `GNMF`.
    coupling : float, default 1
    step_penalty : float, default 0
        Added to the objective for each step of the path that is not diagonal.
    tether : float, optional
        Adds this much, for each step, times the square of its distance in frames from the first
        path. By default 1 after ``init="search"``, whose path is better than the free fit's, and
        0 for other starts and for the published formulation.
    formulation : {"invariant", "published"}, default "invariant"
        "published" is the paper's Algorithm 2, step for step. It implies ``solver="mu"``, does not
        scale the sequences, gives the components unit sum, and its objective can rise.
    solver : {"cd", "mu"}, default "cd"
    init : "search", "straight" or array of shape (steps, 2), default "search"
        The first path. "search" looks for it as `align` does, without stabilising.
    max_iter : int, default 200
    tol : float, default 0.003
        Stop when recent iterations each change the objective by less than this share of it.
        0 runs all `max_iter` iterations.
    random_state : int or RandomState, optional
        Draws the first components at random, in place of the most distinct frames.
    n_threads : int, optional
        The most threads to use. The result does not depend on it.

    Attributes
    ----------
    path_ : ndarray of shape (steps, 2)
        The matched frames.
    coefficients_, components_ : pairs of ndarrays
        Sequence n is about ``coefficients_[n] @ components_[n]``, in its own units.
    scales_ : pair of floats
        The objective takes sequence n, and so its coefficients, times ``scales_[n]``.
    objective_history_ : ndarray of shape (n_iter_,)
    reconstruction_err_ : float
        The root of the squared errors of both sequences, in their own units.
    n_iter_ : int
    converged_ : bool

    Examples
    --------
    >>> import numpy as np
    >>> rng, time = np.random.default_rng(0), np.linspace(0, 1, 50)
    >>> first, second = (np.c_[t, np.sin(5 * t) ** 2] for t in (time, time**1.5))
    >>> model = TimeWarpedNMF(2).fit(first @ rng.random((2, 30)), second @ rng.random((2, 40)))
    >>> i, j = model.path_.T
    >>> bool(abs(time[i] - time[j] ** 1.5).mean() < 0.03)
    True
    """

    def __init__(
        self,
        n_components: int = 10,
        *,
        penalty: str | None = "slow",
        smoothness: float = 0.03,
        phi: float | Sequence[float] = 1.0,
        n_neighbors: int = 5,
        coupling: float = 1.0,
        step_penalty: float = 0.0,
        tether: float | None = None,
        formulation: str = "invariant",
        solver: str = "cd",
        init: str | ArrayLike = "search",
        max_iter: int = 200,
        tol: float = 0.003,
        random_state: Any = None,
        n_threads: int | None = None,
    ) -> None:
        self.n_components = n_components
        self.penalty = penalty
        self.smoothness = smoothness
        self.phi = phi
        self.n_neighbors = n_neighbors
        self.coupling = coupling
        self.step_penalty = step_penalty
        self.tether = tether
        self.formulation = formulation
        self.solver = solver
        self.init = init
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state
        self.n_threads = n_threads

    def fit(self, X1: ArrayLike, X2: ArrayLike, *, graphs: Graphs = (None, None)) -> Self:
        """Factorise and align two sequences.

        Parameters
        ----------
        X1, X2 : arrays of shape (time, features) or (time, height, width)
            Nonnegative. They may differ in length and in size.
        graphs : pair of adjacency matrices, optional
            For ``penalty="graph"``, in place of each sequence's nearest neighbours.
        """
        sequences = checked_sequence(X1, "X1"), checked_sequence(X2, "X2")
        problems = self._problems(sequences, graphs)
        path = self._first_path((sequences[0], sequences[1][..., shared_order(X1, X2)]))
        solver, converged = self._solve(problems, path)
        dtypes = [problem.data.dtype for problem in problems]
        coefficients = tuple(solver.coefficients(n).astype(dtypes[n]) for n in (0, 1))
        bases = tuple(solver.basis(n).astype(dtypes[n]) for n in (0, 1))
        error = math.hypot(*(problems[n].error(coefficients[n], bases[n]) for n in (0, 1)))

        keep_columns(self, [X1, X2], reset=True)
        self.coefficients_, self.components_, self.reconstruction_err_ = coefficients, bases, error
        self.path_, self.scales_ = solver.path(), (solver.scale(0), solver.scale(1))
        self.objective_history_ = solver.history()
        self.n_iter_, self.converged_ = len(self.objective_history_), converged
        if not converged and self.tol > 0:
            message = f"TimeWarpedNMF had not converged after max_iter={self.max_iter} iterations"
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        return self

    def transform(
        self, X1: ArrayLike, X2: ArrayLike, *, graphs: Graphs = (None, None)
    ) -> tuple[Array, Array]:
        """The coefficients of each sequence for its own components and penalty, uncoupled."""
        check_is_fitted(self)
        keep_columns(self, [X1, X2], reset=False)
        problems = self._problems((checked_sequence(X1, "X1"), checked_sequence(X2, "X2")), graphs)
        for n, (problem, basis) in enumerate(zip(problems, self.components_, strict=True), 1):
            if (features := problem.data.shape[1]) != basis.shape[1]:
                raise ValueError(
                    f"X{n} has {features} features, but was fitted with {basis.shape[1]}"
                )
        return problems[0].encode(self.components_[0]), problems[1].encode(self.components_[1])

    def fit_transform(
        self, X1: ArrayLike, X2: ArrayLike, *, graphs: Graphs = (None, None)
    ) -> tuple[Array, Array]:
        """`fit`, then `transform`."""
        return self.fit(X1, X2, graphs=graphs).transform(X1, X2, graphs=graphs)

    def _problems(self, sequences: Sequence[Array], graphs: Graphs = (None, None)) -> list[Problem]:
        """Each sequence as it would be fitted alone."""
        rank = checks.whole("n_components", self.n_components, 1, checks.MAX_RANK)
        kind = checks.choice("penalty", self.penalty, ("slow", "graph", None))
        if not isinstance(graphs, tuple | list) or len(graphs) != 2:
            raise ValueError("graphs must be a pair of adjacency matrices")
        if kind != "graph" and any(graph is not None for graph in graphs):
            raise ValueError(f"graphs need penalty='graph'; got penalty={kind!r}")
        slow = SFNMF(
            smoothness=self.smoothness,
            phi=self.phi,
            formulation=self.formulation,
            solver=self.solver,
        )
        neighbors = GNMF(smoothness=self.smoothness, n_neighbors=self.n_neighbors)
        problems = []
        for frames, graph in zip(sequences, graphs, strict=True):
            data = Dense(frames.reshape(len(frames), -1), thread_count(self.n_threads))
            if kind == "graph":
                penalty = neighbors._penalty(data, graph)
            else:
                penalty = slow._penalty(data) if kind else core.Penalty()
            options = core.Options(rank, penalty, slow._method(), checks.number("tol", self.tol))
            problems.append(Problem(data, options))
        return problems

    def _searches(self) -> bool:
        return isinstance(self.init, str) and self.init == "search"

    def _first_path(self, sequences: tuple[Array, Array]) -> Path:
        if self._searches():
            return search_path([sequences], self.n_threads)
        return first_path(self.init, (len(sequences[0]), len(sequences[1])), "'search', 'straight'")

    def _solve(self, problems: list[Problem], path: Path) -> tuple[WarpSolver, bool]:
        options, threads = problems[0].options, problems[0].data.threads
        max_iter = checks.whole("max_iter", self.max_iter, 1)
        tether = self.tether
        if tether is None:
            tether = SEARCH_TETHER if self._searches() and self.formulation == "invariant" else 0
        pull = math.sqrt(checks.number("tether", tether, 0, 1e30))
        seed = 0
        if self.random_state is not None:
            seed = check_random_state(self.random_state).randint(1, 2**31 - 1)
        solver = WarpSolver(
            problems[0].data.source(False),
            problems[1].data.source(False),
            options.rank,
            [problem.options.penalty for problem in problems],
            checks.number("coupling", self.coupling, 0, 1e6),
            checks.number("step_penalty", self.step_penalty, 0, 1e30),
            [pull * clock if pull else None for clock in shared_clock(path)],
            options.method,
            options.tol,
            threads,
        )
        solver.start(path, seed, threads)
        return solver, solver.advance(max_iter, threads)
