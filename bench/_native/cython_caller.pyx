# cython: boundscheck=False, wraparound=False
"""The Cython side of bench/embedding.py. Tasks and arguments are as in caller.cpp."""

include "outside.pyx"


cdef in_steps(core.Array X, core.Array W, core.Array H, bint blocks):
    """A default fit; or ten rounds of block steps, from W and H."""
    cdef core.Solver* solver = core.solver_new(X, core.fit_options(H.rows))
    if blocks:
        core.start_from(solver, W, H)
        for _ in range(10):
            core.update_coefficients(solver)
            core.update_basis(solver)
    else:
        core.start(solver, 0)
        core.advance(solver, 200)
    core.objective(solver)
    core.read_factors(solver, W, H)
    core.solver_free(solver)


def call(str task, Py_ssize_t repeats, first, second, double[:, ::1] result):
    cdef core.Array x = borrow(first), y = borrow(second)
    cdef core.Array out = core.contiguous(&result[0, 0], result.shape[0], result.shape[1])
    cdef Py_ssize_t[::1] path = np.empty(2 * (x.rows + y.rows), np.intp)
    cdef double cost
    if task == "dtw_distance":
        for _ in range(repeats):
            result[0, 0] = core.dtw_distance(x, y, core.dtw_options())
    elif task == "dtw":
        for _ in range(repeats):
            core.dtw(x, y, core.dtw_options(), &path[0], x.rows + y.rows, &cost)
        result[0, 0] = cost**0.5
    elif task == "factorize":
        for _ in range(repeats):
            core.factorize(x, core.fit_options(out.rows), 200, y, out, NULL)
    else:
        for _ in range(repeats):
            in_steps(x, y, out, task == "block steps")


def multiply(Penalty penalty, Py_ssize_t repeats, w, result):
    cdef core.Array x = borrow(w), out = borrow(result)
    for _ in range(repeats):
        core.precision_product(penalty.matrix, x, out)
