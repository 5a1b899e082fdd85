"""Time-warped NMF."""

import math
from collections.abc import Sequence
from typing import Any, Self

from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from pynmf._core.nmf import Dataset, Options, Penalty, Precision
from pynmf._input import checked_frames
from pynmf._runtime import thread_count
from pynmf.alignment._joint import TOL, as_dataset, fit_jointly
from pynmf.alignment._paths import first_path
from pynmf.alignment._start import check_lengths, search_of
from pynmf.engine import checks
from pynmf.engine.fitting import encode, in_type_of
from pynmf.engine.labels import keep_columns
from pynmf.engine.loop import Callback
from pynmf.engine.neighbors import graph_precision
from pynmf.engine.parameters import method_of, slow_precision
from pynmf.factorization._record import loop_of, record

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
    n_init : int, default 1
        How many starts of the components to try, from the same path. The lowest objective wins.
    random_state : int or RandomState, optional
        Draws the first components at random, in place of the most distinct frames. Later starts
        are always drawn.
    callback : callable, optional
        Called after each iteration with a `pynmf.engine.fitting.Step`, whose factors are pairs.
        Return True to stop.
    verbose : bool, default False
        Show a progress bar.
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
        tol: float = TOL,
        n_init: int = 1,
        random_state: Any = None,
        callback: Callback | None = None,
        verbose: bool | int = False,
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
        self.n_init = n_init
        self.random_state = random_state
        self.callback = callback
        self.verbose = verbose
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
        random = self.random_state is not None
        loop, a, b = loop_of(self, random), checked_frames("X1", X1), checked_frames("X2", X2)
        problems = self._problems((a, b), graphs)
        searches, tether = isinstance(self.init, str) and self.init == "search", self.tether
        if tether is None:
            tether = SEARCH_TETHER if searches and self.formulation == "invariant" else 0
        weights: dict[str, Any] = {
            "coupling": checks.number("coupling", self.coupling, 0, 1e6),
            "tether": checks.number("tether", tether, 0, 1e30),
            "step_penalty": checks.number("step_penalty", self.step_penalty, 0, 1e30),
        }
        if searches:
            check_lengths([len(a), len(b)])
            threads = thread_count(self.n_threads)
            path, _ = search_of([X1, X2], [[a], [b]], threads).run(threads)
        else:
            path = first_path(self.init, (len(a), len(b)), "'search', 'straight'")
        fit = fit_jointly(problems, path, loop, random=random, **weights)
        data = [problem[0] for problem in problems]
        W, H = (
            tuple(map(in_type_of, data, pair, strict=True))
            for pair in (fit.coefficients, fit.bases)
        )
        error = math.hypot(*map(Dataset.error, data, W, H, strict=True))

        keep_columns(self, [X1, X2], reset=True)
        self.coefficients_, self.components_, self.path_, self.scales_ = W, H, fit.path, fit.scales
        record(self, fit.history, fit.converged, error, depth=1)
        return self

    def transform(
        self, X1: ArrayLike, X2: ArrayLike, *, graphs: Graphs = (None, None)
    ) -> tuple[Array, Array]:
        """The coefficients of each sequence for its own components and penalty, uncoupled."""
        check_is_fitted(self)
        keep_columns(self, [X1, X2], reset=False)
        problems = self._problems((checked_frames("X1", X1), checked_frames("X2", X2)), graphs)
        coefficients = []
        for n, ((data, options), basis) in enumerate(
            zip(problems, self.components_, strict=True), 1
        ):
            if data.shape[1] != basis.shape[1]:
                raise ValueError(
                    f"X{n} has {data.shape[1]} features, but was fitted with {basis.shape[1]}"
                )
            coefficients.append(encode(data, basis, options))
        return coefficients[0], coefficients[1]

    def fit_transform(
        self, X1: ArrayLike, X2: ArrayLike, *, graphs: Graphs = (None, None)
    ) -> tuple[Array, Array]:
        """`fit`, then `transform`."""
        return self.fit(X1, X2, graphs=graphs).transform(X1, X2, graphs=graphs)

    def _problems(
        self, sequences: Sequence[Array], graphs: Graphs
    ) -> list[tuple[Dataset, Options]]:
        """Each sequence as it would be fitted alone."""
        rank = checks.whole("n_components", self.n_components, 1, checks.MAX_RANK)
        kind = checks.choice("penalty", self.penalty, ("slow", "graph", None))
        if not isinstance(graphs, tuple | list) or len(graphs) != 2:
            raise ValueError("graphs must be a pair of adjacency matrices")
        if kind != "graph" and any(graph is not None for graph in graphs):
            raise ValueError(f"graphs need penalty='graph'; got penalty={kind!r}")
        method, tol = method_of(self.solver, self.formulation), checks.number("tol", self.tol)
        problems = []
        for frames, graph in zip(sequences, graphs, strict=True):
            data = as_dataset(frames, thread_count(self.n_threads))
            if kind == "graph":
                precision = graph_precision(data, graph, self.n_neighbors)
            else:
                precision = slow_precision(len(frames), self.phi) if kind else Precision()
            penalty = Penalty(precision, checks.number("smoothness", self.smoothness))
            problems.append((data, Options(rank, penalty, method, tol)))
        return problems
