# cython: boundscheck=False, wraparound=False
# distutils: extra_compile_args = -fopenmp -Wno-maybe-uninitialized
# distutils: extra_link_args = -fopenmp
"""Someone else's extension, which calls the core from its own threads."""

import numpy as np

from cython.parallel cimport prange

cimport pynmf.cython_api as core


cdef core.Array borrow(array) except *:
    """A NumPy matrix as it lies in memory."""
    cdef size_t address = array.ctypes.data
    return core.Array(<void*>address, array.itemsize, array.shape[0], array.shape[1],
                      array.strides[0], array.strides[1])


cdef core.Array item(const double[:, :, :] stack, Py_ssize_t i) noexcept nogil:
    return core.strided(&stack[i, 0, 0], stack.shape[1], stack.shape[2], stack.strides[1],
                        stack.strides[2])


cdef class Penalty:
    cdef core.Precision* matrix

    def __cinit__(self, frames=0, const double[::1] phi=None, bands=None, graph=None):
        cdef Py_ssize_t[::1] starts, neighbors
        cdef double[::1] weights
        if phi is not None:
            self.matrix = core.precision_autoregressive(frames, &phi[0], len(phi))
        elif bands is not None:
            self.matrix = core.precision_banded(borrow(bands))
        elif graph is not None:
            starts, neighbors = graph.indptr.astype(np.intp), graph.indices.astype(np.intp)
            weights = graph.data
            self.matrix = core.precision_laplacian(
                graph.shape[0], &starts[0], &neighbors[0], &weights[0])

    def __dealloc__(self):
        core.precision_free(self.matrix)

    def times(self, w, out):
        core.precision_product(self.matrix, borrow(w), borrow(out))
        return out


def distances(const double[:, ::1] series, const double[::1] query, int threads=2):
    cdef double[::1] found = np.empty(len(series))
    cdef core.DtwOptions options = core.dtw_options()
    cdef Py_ssize_t i
    for i in prange(series.shape[0], nogil=True, num_threads=threads):
        found[i] = core.dtw_distance(core.contiguous(&series[i, 0], series.shape[1], 1),
                                     core.contiguous(&query[0], query.shape[0], 1), options)
    return np.asarray(found)


def warp(a, b, capacity=None, **given):
    cdef Py_ssize_t[:, ::1] path = np.empty((capacity or len(a) + len(b), 2), np.intp)
    cdef double cost
    defaults = core.dtw_options()
    length = core.dtw(borrow(a), borrow(b), <object>defaults | given, &path[0, 0], len(path), &cost)
    return np.asarray(path[:length]), cost


cdef core.FitOptions fit_options(rank, Penalty penalty, double weight) except *:
    cdef core.FitOptions options = core.fit_options(rank)
    options.precision, options.weight = penalty.matrix, weight
    return options


def fit(X, W, H, rank, max_iter=200, Penalty penalty=Penalty(), weight=0, tol=None):
    cdef core.FitOptions options = fit_options(rank, penalty, weight)
    cdef core.FitResult result
    if tol is not None:
        options.tol = tol
    core.factorize(borrow(X), options, max_iter, borrow(W), borrow(H), &result)
    return result


def fit_all(const double[:, :, :] X, rank, Penalty penalty, weight):
    cdef core.FitOptions options = fit_options(rank, penalty, weight)
    cdef double[:, :, :] W = np.empty((X.shape[0], X.shape[1], rank))
    cdef double[:, :, :] H = np.empty((X.shape[0], rank, X.shape[2]))
    cdef Py_ssize_t i
    for i in prange(X.shape[0], nogil=True, num_threads=2):
        core.factorize(item(X, i), options, 200, item(W, i), item(H, i), NULL)
    return np.asarray(W), np.asarray(H)


def step_all(const double[:, :, :] X, double[:, :, :] W, double[:, :, :] H, bint given):
    """The objectives at the start, after each block step, and at convergence."""
    cdef core.FitOptions options = core.fit_options(H.shape[1])
    cdef double[:, ::1] objectives = np.empty((X.shape[0], 4))
    cdef core.Solver* solver
    cdef Py_ssize_t i
    for i in prange(X.shape[0], nogil=True, num_threads=2):
        solver = core.solver_new(item(X, i), options)
        try:
            if given:
                core.start_from(solver, item(W, i), item(H, i))
            else:
                core.start(solver, 0)
            objectives[i, 0] = core.objective(solver)
            core.update_coefficients(solver)
            objectives[i, 1] = core.objective(solver)
            core.update_basis(solver)
            objectives[i, 2] = core.objective(solver)
            while not core.advance(solver, 10):
                pass
            objectives[i, 3] = core.objective(solver)
            core.read_factors(solver, item(W, i), item(H, i))
        finally:
            core.solver_free(solver)
    return np.asarray(objectives)
