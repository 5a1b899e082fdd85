import numpy as np
import pytest
from embedding_reference import longest_deaf_spell, python
from numpy.lib.stride_tricks import sliding_window_view
from scipy import sparse

import pynmf
from pynmf import phases, warping


def noise(*shape):
    """Bytes that cost little to make, however many."""
    return np.resize(np.random.default_rng(0).integers(0, 256, 1_000_003, np.uint8), shape)


def sliding(frames, *shape):
    """Frames that overlap in memory, so that they take almost none."""
    pixels = sliding_window_view(noise(frames + np.prod(shape) - 1), np.prod(shape))
    return pixels.reshape(frames, *shape)


def scattered(rows, columns, each):
    indices = np.arange(rows * each) % each * (columns // each) + noise(rows * each) % 50
    starts = np.arange(rows + 1) * each
    return sparse.csr_array((noise(rows * each) + 1.0, indices, starts), (rows, columns))


def fitting(model, rank, **params):
    return lambda *data: model(rank, max_iter=10**6, tol=0, n_threads=1, **params).fit(*data)


def calling(function, **params):
    return lambda *data: function(*data, n_threads=1, **params)


# A call that would take far longer than the test waits, and what makes its arguments.
LONG_CALLS = {
    "small fit": (fitting(pynmf.NMF, 5, solver="mu"), lambda: [noise(30, 40)]),
    "wide fit": (fitting(pynmf.SFNMF, 50), lambda: [noise(300, 300_000)]),
    "tall fit": (fitting(pynmf.NMF, 20), lambda: [noise(1_000_000, 50)]),
    "tall slow fit": (fitting(pynmf.SFNMF, 20), lambda: [noise(300_000, 50)]),
    "high rank": (fitting(pynmf.NMF, 1000), lambda: [noise(2000, 3000)]),
    "sparse fit": (fitting(pynmf.NMF, 100), lambda: [scattered(50_000, 20_000, 100)]),
    "graph fit": (fitting(pynmf.GNMF, 5), lambda: [noise(30_000, 500)]),
    "beta loss": (fitting(pynmf.NMF, 30, beta_loss=1), lambda: [noise(1000, 2000)]),
    "spatial fit": (fitting(pynmf.SpatialNMF, 100), lambda: [noise(1000, 100, 100)]),
    "signed fit": (fitting(pynmf.SemiNMF, 50), lambda: [noise(3000, 3000)]),
    "margin fit": (
        fitting(pynmf.MaxMarginNMF, 60),
        lambda: [noise(2000, 32, 32), np.arange(2000) % 100],
    ),
    "time-warped fit": (fitting(pynmf.TimeWarpedNMF, 10), lambda: [noise(1500, 2000)] * 2),
    "align": (calling(pynmf.align), lambda: [noise(7000, 64, 64)] * 2),
    "transform": (
        lambda model, X: model.transform(X),
        lambda: [
            pynmf.NMF(150, max_iter=1, tol=0, n_threads=1).fit(noise(200, 300)),
            noise(200_000, 300),
        ],
    ),
    "dtw": (calling(pynmf.dtw), lambda: [noise(10**6), noise(10**6)]),
    "dtw of images": (calling(pynmf.dtw), lambda: [noise(4000, 5000) / 1] * 2),
    "dtw_distance": (calling(pynmf.dtw_distance), lambda: [noise(10**5), noise(10**7)]),
    "dtw_matrix, many": (calling(pynmf.dtw_matrix), lambda: [noise(4000, 200)]),
    "dtw_matrix, long": (calling(pynmf.dtw_matrix), lambda: [noise(32, 100_000)]),
    "dtw_nearest": (calling(warping.dtw_nearest), lambda: [~noise(1000, 701), noise(10_000, 701)]),
    "stabilize": (calling(phases.stabilize), lambda: [sliding(20_000, 240, 320)]),
    "detect_phases": (calling(pynmf.detect_phases), lambda: [sliding(60_000, 96, 96)]),
}


@pytest.mark.parametrize("name", LONG_CALLS)
def test_a_long_call_stops_within_half_a_second(name):
    call, make_arguments = LONG_CALLS[name]
    arguments = make_arguments()
    assert longest_deaf_spell(lambda: call(*arguments)) < 0.5


def test_a_real_interrupt_stops_every_thread_and_the_next_call_works():
    script = """
import os, signal, threading, time
import numpy as np
import pynmf

def interrupt():
    global sent
    sent = time.process_time()
    os.kill(os.getpid(), signal.SIGINT)

signal.signal(signal.SIGINT, signal.default_int_handler)  # Background jobs start with it ignored.
dtw, series = pynmf.dtw, np.random.default_rng(0).random((2, 10**6))
threading.Timer(0.3, interrupt).start()
try:
    dtw(*series, n_threads=2)
except KeyboardInterrupt:
    time.sleep(0.6)
    print(time.process_time() - sent, dtw([0, 0, 0], [1, 1, 1]).cost)
"""
    spent, cost = map(float, python(script).split())
    assert spent < 0.5
    assert cost == 3
