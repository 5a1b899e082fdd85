# cython: language_level=3
"""The core's functions for other Cython extensions. cython_api.pxd documents them."""

# `except +` turns a C++ exception into Python's, and leaves a pending KeyboardInterrupt as it is.
cdef extern from "cython_api.hpp" namespace "pynmf::cython" nogil:
    const double default_tol
    double distance(Array, Array, DtwOptions) except +
    Py_ssize_t warp(Array, Array, DtwOptions, Py_ssize_t*, Py_ssize_t, double*) except +
    void* autoregressive(Py_ssize_t, const double*, Py_ssize_t) except +
    void* banded(Array) except +
    void* laplacian(Py_ssize_t, const Py_ssize_t*, const Py_ssize_t*, const double*) except +
    void free_precision(void*)
    void product(const void*, Array, Array) except +
    void fit(Array, FitOptions, Py_ssize_t, Array, Array, FitResult*) except +

    cppclass Fit:
        Fit(Array, FitOptions) except +
        void start(unsigned long long) except +
        void start_from(Array, Array) except +
        void update_coefficients() except +
        void update_basis() except +
        bint advance(Py_ssize_t) except +
        double objective() except +
        void read_factors(Array, Array) except +


cdef DtwOptions dtw_options() noexcept nogil:
    return DtwOptions(radius=-1, max_slope=0, metric=SQUARED, steps=SYMMETRIC1, penalty=0,
                      open_begin=False, open_end=False, threads=0)


cdef double dtw_distance(Array a, Array b, DtwOptions options) except -1 nogil:
    return distance(a, b, options)


cdef Py_ssize_t dtw(Array a, Array b, DtwOptions options, Py_ssize_t* path,
                    Py_ssize_t capacity, double* cost) except -1 nogil:
    return warp(a, b, options, path, capacity, cost)


cdef Precision* precision_autoregressive(Py_ssize_t frames, const double* phi,
                                         Py_ssize_t order) except NULL nogil:
    return <Precision*>autoregressive(frames, phi, order)


cdef Precision* precision_banded(Array bands) except NULL nogil:
    return <Precision*>banded(bands)


cdef Precision* precision_laplacian(Py_ssize_t frames, const Py_ssize_t* starts,
                                    const Py_ssize_t* neighbors,
                                    const double* weights) except NULL nogil:
    return <Precision*>laplacian(frames, starts, neighbors, weights)


cdef void precision_free(Precision* precision) noexcept nogil:
    free_precision(precision)


cdef int precision_product(const Precision* precision, Array w, Array out) except -1 nogil:
    product(precision, w, out)
    return 0


cdef FitOptions fit_options(Py_ssize_t rank) noexcept nogil:
    return FitOptions(rank=rank, precision=NULL, weight=0, method=CD, tol=default_tol, threads=0)


cdef int factorize(Array X, FitOptions options, Py_ssize_t max_iter, Array W, Array H,
                   FitResult* result) except -1 nogil:
    fit(X, options, max_iter, W, H, result)
    return 0


cdef Solver* solver_new(Array X, FitOptions options) except NULL nogil:
    return <Solver*>new Fit(X, options)


cdef void solver_free(Solver* solver) noexcept nogil:
    cdef Fit* owned = <Fit*>solver
    del owned


cdef Fit* unwrap(const Solver* solver) except NULL nogil:
    if not solver:
        with gil:
            raise ValueError("solver is NULL; make one with solver_new")
    return <Fit*>solver


cdef int start(Solver* solver, unsigned long long seed) except -1 nogil:
    unwrap(solver).start(seed)
    return 0


cdef int start_from(Solver* solver, Array W, Array H) except -1 nogil:
    unwrap(solver).start_from(W, H)
    return 0


cdef int update_coefficients(Solver* solver) except -1 nogil:
    unwrap(solver).update_coefficients()
    return 0


cdef int update_basis(Solver* solver) except -1 nogil:
    unwrap(solver).update_basis()
    return 0


cdef int advance(Solver* solver, Py_ssize_t iterations) except -1 nogil:
    return unwrap(solver).advance(iterations)


cdef double objective(const Solver* solver) except? -1 nogil:
    return unwrap(solver).objective()


cdef int read_factors(const Solver* solver, Array W, Array H) except -1 nogil:
    unwrap(solver).read_factors(W, H)
    return 0
