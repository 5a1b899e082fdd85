# The core, for other extensions: `cimport pynmf.cython_api`. They may be C or C++, and link nothing.
#
# Every function may be called without the GIL, inside prange too. A failure raises ValueError or
# MemoryError, and Ctrl-C raises KeyboardInterrupt. No function keeps a pointer to its arguments,
# but for the data of a Solver.

ctypedef fused element:
    unsigned char
    float
    double

cdef enum DType:
    UINT8 = 1
    FLOAT32 = 4
    FLOAT64 = 8

# A matrix in the caller's memory, one row a frame. Strides count bytes, as in a memoryview.
cdef struct Array:
    void* data
    DType dtype
    Py_ssize_t rows, cols, row_stride, col_stride

cdef inline Array strided(const element* data, Py_ssize_t rows, Py_ssize_t cols,
                          Py_ssize_t row_stride, Py_ssize_t col_stride) noexcept nogil:
    return Array(<void*>data, <DType>sizeof(element), rows, cols, row_stride, col_stride)

# Row-major, without gaps. A scalar series has one column.
cdef inline Array contiguous(const element* data, Py_ssize_t rows, Py_ssize_t cols) noexcept nogil:
    return strided(data, rows, cols, cols * sizeof(element), sizeof(element))


# Dynamic time warping. The two series are both float or both double.

cdef enum Metric:
    SQUARED, ABSOLUTE, EUCLIDEAN, COSINE

cdef enum Steps:
    SYMMETRIC1, SYMMETRIC2, ASYMMETRIC

# As the arguments of pynmf.dtw.
cdef struct DtwOptions:
    Py_ssize_t radius  # Negative for none.
    double max_slope  # 0 for none.
    Metric metric
    Steps steps
    double penalty
    bint open_begin, open_end
    int threads  # 0 is OpenMP's count, or one inside a parallel region.

# The defaults.
cdef DtwOptions dtw_options() noexcept nogil

cdef double dtw_distance(Array a, Array b, DtwOptions options) except -1 nogil

# Writes i0, j0, i1, j1, ... to `path`, which has room for `capacity` pairs, and returns how many
# there are: fewer than a.rows + b.rows. `cost` may be NULL.
cdef Py_ssize_t dtw(Array a, Array b, DtwOptions options, Py_ssize_t* path,
                    Py_ssize_t capacity, double* cost) except -1 nogil


# The matrix L of the penalty w'Lw, with a row for each frame. Threads may share one.

cdef struct Precision

# That of w[t] = phi[0] w[t-1] + ... + phi[order-1] w[t-order] + noise, as in SFNMF.
cdef Precision* precision_autoregressive(Py_ssize_t frames, const double* phi,
                                         Py_ssize_t order) except NULL nogil

# bands[b, t] = L[t, t + b], in doubles. The caller vouches that L is positive semidefinite.
cdef Precision* precision_banded(Array bands) except NULL nogil

# The Laplacian of a symmetric graph in CSR form, as in GNMF.
cdef Precision* precision_laplacian(Py_ssize_t frames, const Py_ssize_t* starts,
                                    const Py_ssize_t* neighbors,
                                    const double* weights) except NULL nogil

cdef void precision_free(Precision* precision) noexcept nogil

# out = L w, for doubles of shape (frames, any). `out` may be `w`.
cdef int precision_product(const Precision* precision, Array w, Array out) except -1 nogil


# X (frames x pixels) ~ W (frames x rank) H (rank x pixels). W and H are float or double.

cdef enum Method:
    CD, MU, PUBLISHED

cdef struct FitOptions:
    Py_ssize_t rank
    const Precision* precision  # NULL for plain NMF.
    double weight  # Of the penalty.
    Method method
    double tol
    int threads  # As in DtwOptions.

cdef struct FitResult:
    Py_ssize_t iterations
    bint converged

# The defaults.
cdef FitOptions fit_options(Py_ssize_t rank) noexcept nogil

# A whole fit from the default start, written to W and H. `result` may be NULL.
cdef int factorize(Array X, FitOptions options, Py_ssize_t max_iter, Array W, Array H,
                   FitResult* result) except -1 nogil

# A fit in steps, for one thread at a time. X must outlive it. Start it first, and again after an
# exception.
cdef struct Solver

cdef Solver* solver_new(Array X, FitOptions options) except NULL nogil
cdef void solver_free(Solver* solver) noexcept nogil

# Seed 0 is the default start.
cdef int start(Solver* solver, unsigned long long seed) except -1 nogil
cdef int start_from(Solver* solver, Array W, Array H) except -1 nogil

# The two block steps of an iteration.
cdef int update_coefficients(Solver* solver) except -1 nogil
cdef int update_basis(Solver* solver) except -1 nogil

# At most this many more iterations, with extrapolation. Returns 1 once converged, and 0 before.
cdef int advance(Solver* solver, Py_ssize_t iterations) except -1 nogil

cdef double objective(const Solver* solver) except? -1 nogil
cdef int read_factors(const Solver* solver, Array W, Array H) except -1 nogil
