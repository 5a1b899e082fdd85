"""The library inside someone else's process: threads, fork, and other users of OpenMP."""

import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from embedding_reference import python
from numpy.testing import assert_array_equal

import pynmf

openmp_on_linux = pytest.mark.skipif(
    sys.platform != "linux" or not pynmf.build_info()["openmp"], reason="counts OpenMP's threads"
)

# Each call is large enough to use the threads that it is allowed.
WORK = """
import os
import time
import numpy as np
import pynmf

X = np.random.default_rng(0).random((100, 10000), "f")

def work(n_threads=None):
    model = pynmf.SFNMF(6, max_iter=5, tol=0, n_threads=n_threads).fit(X)
    distances = pynmf.dtw_matrix(X[:40, :200], n_threads=n_threads)
    return model.components_.tobytes() + distances.tobytes()

def threads_added(call):
    pynmf.SFNMF  # Imports SciPy, whose BLAS has threads of its own.
    time.sleep(0.2)  # On a busy machine, the core may be resting its threads.
    before = set(os.listdir("/proc/self/task"))
    call()
    return len(set(os.listdir("/proc/self/task")) - before)
"""


def test_concurrent_calls_equal_serial_ones():
    X = np.random.default_rng(0).random((60, 4096))
    shared = pynmf.NMF(5).fit(X)
    calls = [
        lambda: pynmf.NMF(4, n_threads=2).fit_transform(X),
        lambda: pynmf.SFNMF(4, solver="mu", max_iter=9, tol=0).fit_transform(X.astype("f")),
        lambda: pynmf.GNMF(3).fit_transform(X),
        lambda: shared.transform(X),
        lambda: pynmf.dtw(X[0], X[1], n_threads=2).path,
        lambda: pynmf.dtw_matrix(X[:, :100]),
        lambda: pynmf.detect_phases(X.reshape(60, 64, 64)).envelope,
    ]
    expected = [call() for call in calls]
    with ThreadPoolExecutor(8) as pool:
        results = pool.map(lambda call: call(), calls * 4)
    for result, serial in zip(results, expected * 4, strict=True):
        assert_array_equal(result, serial)


@openmp_on_linux
def test_a_forked_pool_finishes_after_a_threaded_fit_and_beside_a_running_one():
    script = """
import multiprocessing, threading

def in_children():
    with multiprocessing.get_context("fork").Pool(2) as pool:
        return pool.map_async(work, [2, 2]).get(60)

assert threads_added(lambda: work(2)) == 1
expected = work(2)
assert in_children() == [expected] * 2

done, results = threading.Event(), []
def keep_working():
    while not done.is_set():
        results.append(work(2))
other = threading.Thread(target=keep_working, daemon=True)
other.start()
assert in_children() == [expected] * 2
done.set()
other.join()
assert set(results) == {expected, work(2)} == {expected}
"""
    python(WORK + script)


@pytest.mark.parametrize("first", ["pynmf._core", "sklearn.cluster"])
def test_beside_scikit_learns_openmp(first):
    script = """
from sklearn.cluster import KMeans

def cluster():
    return KMeans(3, random_state=0).fit(X.reshape(-1, 200)).labels_.tolist()

labels, expected = cluster(), work(1)
assert work(2) == expected and cluster() == labels
from concurrent.futures import ThreadPoolExecutor
with ThreadPoolExecutor() as pool:
    theirs, ours = pool.submit(cluster), pool.submit(work, 2)
assert theirs.result() == labels and ours.result() == expected
"""
    python(f"import {first}" + WORK + script, OMP_NUM_THREADS="2")


@openmp_on_linux
def test_thread_limits_are_respected():
    script = """
from threadpoolctl import threadpool_limits

pynmf.build_info()
with threadpool_limits(1):
    assert pynmf.build_info()["threads"] == 1 and threads_added(work) == 0
assert threads_added(lambda: work(1)) == 0
default = pynmf.build_info()["threads"]  # Lower than asked for, under a CPU quota.
assert default <= 2 and threads_added(work) == default - 1
assert threads_added(lambda: work(4)) == 4 - default
"""
    python(WORK + script, OMP_NUM_THREADS="2")
    python(WORK + "assert threads_added(work) == 0", OMP_NUM_THREADS="1")


@openmp_on_linux
def test_loops_of_different_sizes_keep_their_threads():
    script = """
pynmf.SFNMF
before, seen = set(os.listdir("/proc/self/task")), set()
for _ in range(4):
    threads_added(lambda: work(8))
    seen |= set(os.listdir("/proc/self/task")) - before
assert 0 < len(seen) < 8
"""
    python(WORK + script)


@openmp_on_linux
def test_the_default_follows_cpu_affinity():
    script = """
import os
os.environ.pop("OMP_NUM_THREADS", None)
os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
import pynmf
print(pynmf.build_info()["threads"])
"""
    assert python(script).strip() == "1"


def test_a_first_dtw_imports_nothing_heavy():
    loaded = python("import sys, pynmf; pynmf.dtw([1], [2]); print(*sys.modules)").split()
    assert not {"scipy", "sklearn", "matplotlib", "av", "dask"} & set(loaded)


@pytest.mark.parametrize("length", [2_000, 1_000_000])
def test_python_exits_cleanly_while_a_daemon_thread_is_in_the_core(length):
    script = f"""
import threading, time
import numpy as np
import pynmf

class SlowToGo:
    def __del__(self, sleep=time.sleep):
        sleep(0.3)

def forever(dtw=pynmf.dtw_distance, series=np.arange({length}.0)):
    while True:
        dtw(series, series[::-1])

threading.Thread(target=forever, daemon=True).start()
time.sleep(0.1)
time.slow_to_go = SlowToGo()
"""
    python(script)
