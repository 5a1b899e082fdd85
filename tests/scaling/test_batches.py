"""Batch calls give the single calls' results."""

import os
import signal
import threading
import time
import weakref

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import pynmf
from pynmf import NMF, SFNMF, BatchWarning, fit_many
from pynmf.engine.pool import spread
from pynmf.phases import demo_clip

MATRICES = np.random.default_rng(0).random((9, 30, 20))


@pytest.mark.parametrize("n_threads", [1, 3, 20])
@pytest.mark.parametrize(
    "make", [lambda: SFNMF(3), lambda: NMF(3, init="random", random_state=np.random.RandomState(1))]
)
def test_fit_many_equals_single_fits(make, n_threads):
    template = make()
    models = fit_many(template, iter(MATRICES), n_threads=n_threads)
    for model, X in zip(models, MATRICES, strict=True):
        assert_array_equal(model.components_, make().fit(X).components_)
        assert model.n_threads is None
    assert not hasattr(template, "components_")


@pytest.mark.parametrize("n_threads", [1, 2])
def test_a_bad_item_is_reported_and_the_others_kept(n_threads):
    with pytest.warns(BatchWarning, match="1 of 3 items failed.*item 1: Negative"):
        first, bad, last = fit_many(
            NMF(2), [MATRICES[0], -MATRICES[1], MATRICES[2]], n_threads=n_threads
        )
    assert isinstance(bad, ValueError)
    assert first.components_.shape == last.components_.shape == (2, 20)


def test_an_empty_batch():
    assert fit_many(NMF(2), []) == []


def test_a_generator_is_not_held_whole():
    alive, counts = weakref.WeakValueDictionary(), []

    def matrices():
        for index in range(30):
            alive[index] = X = MATRICES[0].copy()
            counts.append(len(alive))
            yield X

    assert len(fit_many(NMF(2), matrices(), n_threads=2)) == 30
    assert max(counts) <= 5


def test_analyses_in_batches():
    frames = demo_clip().frames[:, ::2, ::2]
    clips = [frames, frames[::2], frames[10:]]
    for result, clip in zip(
        pynmf.detect_phases_many(clips, n_components=4, n_threads=2), clips, strict=True
    ):
        assert_array_equal(result.envelope, pynmf.detect_phases(clip, n_components=4).envelope)
    pairs = [clips[:2], clips[1:]]
    for result, pair in zip(pynmf.align_many(pairs, n_threads=2), pairs, strict=True):
        assert_array_equal(result.path, pynmf.align(*pair).path)


def test_ctrl_c_stops_the_workers():
    threads = threading.active_count()
    timer = threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT))
    timer.start()
    start = time.monotonic()
    with pytest.raises(KeyboardInterrupt):
        fit_many(NMF(3, max_iter=10**7, tol=0), MATRICES, n_threads=2)
    assert time.monotonic() - start < 5  # The fits themselves would take minutes.
    timer.join()
    assert threading.active_count() <= threads


def test_a_short_last_round_gets_the_idle_threads():
    assert spread(lambda _, threads: threads, range(6), 4) == [1, 1, 1, 1, 2, 2]
    assert spread(lambda _, threads: threads, iter(range(6)), 4) == [1] * 6
