import multiprocessing
import subprocess
import sys
import threading
import time
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cache

import numpy as np
import pandas as pd
import polars as pl
import pytest
from joblib import Parallel, delayed, parallel_config
from numpy.testing import assert_array_equal
from scipy import sparse
from threadpoolctl import threadpool_info, threadpool_limits

from skcbs import CosslettLogit, PopulationShares, WESMLClassifier
from skcbs._numerics import threads
from skcbs._numerics.caching import cached_property
from skcbs._numerics.threads import hold_blas, map_threads

PATIENCE = 60  # seconds after which a thread or a child is taken to be deadlocked


@pytest.fixture(scope="module")
def large(case_control):
    return case_control(150_000, 12)


def test_results_do_not_depend_on_the_number_of_threads(estimator, large):
    fits = []
    for limit in (1, 2, 3):
        with threadpool_limits(limit):
            fits.append(estimator(PopulationShares(0.01)).fit(*large))
    for fit in fits[1:]:
        assert_array_equal(fit.params_, fits[0].params_)
        assert_array_equal(fit.covariance_, fits[0].covariance_)


def test_a_limit_of_one_keeps_the_work_in_the_calling_thread():
    with threadpool_limits(1):
        assert set(map_threads(lambda _: threading.get_ident(), range(50))) == {threading.get_ident()}


def test_a_limit_of_two_runs_two_items_at_once():
    meeting = threading.Barrier(2, timeout=30)
    with threadpool_limits(2):
        assert sorted(map_threads(lambda _: meeting.wait(), range(2))) == [0, 1]


def test_joblib_workers_get_their_share_of_the_threads():
    def count_threads():
        return len(set(map_threads(lambda _: time.sleep(0.001) or threading.get_ident(), range(50))))

    with parallel_config("loky", inner_max_num_threads=1):
        assert Parallel(2)(delayed(count_threads)() for _ in range(2)) == [1, 1]


def test_concurrent_fits_are_right_and_restore_blas(large):
    def fit(share):
        return WESMLClassifier(PopulationShares(share)).fit(*large).params_

    shares = [0.01, 0.02, 0.05, 0.1]
    with threadpool_limits(2):
        before = threadpool_info()
        with ThreadPoolExecutor(4) as pool:
            together = list(pool.map(fit, shares))
        assert threadpool_info() == before
    assert_array_equal(together, [fit(share) for share in shares])


def test_an_error_in_a_helper_thread_reaches_the_caller_and_restores_blas():
    with threadpool_limits(2):
        before = threadpool_info()
        with pytest.raises(ZeroDivisionError):
            map_threads(lambda item: 1 / item, [1, 0, 1, 0])
        assert threadpool_info() == before


def blas_limits():
    """The limits of the libraries that a fit holds."""
    return {library.num_threads for library in threads._libraries()}


@contextmanager
def on_another_thread(context):
    """Enter and leave a context on a thread of its own."""
    with ThreadPoolExecutor(1) as thread:
        stack = ExitStack()
        entered = thread.submit(lambda: stack.enter_context(context())).result(PATIENCE)
        try:
            yield entered
        finally:
            thread.submit(stack.close).result(PATIENCE)


@pytest.fixture
def two_threads():
    """BLAS has two threads, and no thread owns its limit."""
    limiter = threadpool_limits(2)
    with threadpool_limits(None):  # leaving a block gives up the ownership
        pass
    yield
    with limiter:
        pass


@pytest.mark.parametrize("owner", [None, 2])
@pytest.mark.parametrize("first", [hold_blas, lambda: on_another_thread(hold_blas)])
def test_blas_is_held_until_the_last_of_overlapping_fits_ends(two_threads, first, owner):
    with threadpool_limits(owner), ExitStack() as earlier:
        earlier.enter_context(first())
        with on_another_thread(hold_blas) as n_threads:
            earlier.close()
            assert (n_threads, blas_limits()) == (2, {1})
        assert blas_limits() == {2}


def test_a_fit_on_a_worker_thread_is_the_same_under_the_main_threads_limit():
    rng = np.random.default_rng(0)
    X, y = rng.standard_normal((20_000, 100)), rng.integers(2, size=20_000)  # wide enough for BLAS to use its threads
    with threadpool_limits(1):
        expected = CosslettLogit(PopulationShares(0.01)).fit(X, y)
    with threadpool_limits(2), ThreadPoolExecutor(1) as thread:
        fit = thread.submit(CosslettLogit(PopulationShares(0.01)).fit, X, y).result()
    assert_array_equal(fit.covariance_, expected.covariance_)


def test_other_threads_can_set_limits_after_a_fit(two_threads, large):
    WESMLClassifier(PopulationShares(0.01)).fit(*large)
    with on_another_thread(lambda: threadpool_limits(1)):
        assert blas_limits() == {1}


@pytest.mark.parametrize("users_limit", [1, 3])
def test_a_users_limit_that_ends_during_a_fit_is_not_brought_back(two_threads, users_limit):
    with ExitStack() as user:
        user.enter_context(threadpool_limits(users_limit))
        with on_another_thread(hold_blas) as n_threads:
            user.close()
    assert (n_threads, blas_limits()) == (users_limit, {2})


class PerThreadBlas(threading.local):
    """Stands in for threadpoolctl's controller of MKL."""

    internal_api = "mkl"
    num_threads = 2

    def get_num_threads(self):
        return self.num_threads

    def set_num_threads(self, num_threads):
        self.num_threads = num_threads


def test_per_thread_limits_are_held_in_helpers_and_restored_by_each_thread(monkeypatch):
    library, meeting = PerThreadBlas(), threading.Barrier(2, timeout=PATIENCE)
    monkeypatch.setattr(threads, "_libraries", lambda: [library])
    monkeypatch.setattr(threads, "_process_limits", cache(threads._process_limits.__wrapped__))

    def limit_while_both_work(_):
        meeting.wait()
        return library.num_threads

    with on_another_thread(hold_blas):
        assert map_threads(limit_while_both_work, range(2)) == [1, 1]
        assert library.num_threads == 2


def in_forked_child(function):
    """What a function returns in a fork of this process."""
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)
    child = context.Process(target=lambda: sender.send(function()))
    child.start()
    sender.close()
    try:
        assert receiver.poll(PATIENCE), "the child is deadlocked"
        return receiver.recv()
    finally:
        child.kill()
        child.join()


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux can safely fork a process with threads")
@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.usefixtures("two_threads")
class TestFork:
    @pytest.mark.parametrize("hold", [hold_blas, lambda: on_another_thread(hold_blas)])
    def test_the_child_gets_its_limit_back_and_helpers_of_its_own(self, hold):
        meeting = threading.Barrier(2, timeout=PATIENCE)

        def meet():
            return blas_limits(), sorted(map_threads(lambda _: meeting.wait(), range(2))), blas_limits()

        meet()  # the parent's pool now has an idle thread
        with hold():
            assert in_forked_child(meet) == ({2}, [0, 1], {2})
            assert blas_limits() == {1}
        assert blas_limits() == {2}

    def test_a_fork_waits_for_a_limit_that_is_being_changed(self, monkeypatch):
        changing, lower = threading.Event(), threads._Limit.lower

        def slowly(limit):
            lower(limit)
            changing.set()
            time.sleep(0.1)

        monkeypatch.setattr(threads._Limit, "lower", slowly)
        with ThreadPoolExecutor(1) as thread:
            thread.submit(map_threads, abs, [-1])
            changing.wait(PATIENCE)
            assert in_forked_child(lambda: (map_threads(abs, [-1]), blas_limits())) == ([1], {2})

    def test_the_child_does_not_wait_for_a_property_that_another_thread_computes(self):
        computing, forked = threading.Event(), threading.Event()

        class Pending:
            def __init__(self, event):
                self.event = event

            @cached_property
            def value(self):
                computing.set()
                return self.event.wait(PATIENCE)

        with ThreadPoolExecutor(1) as thread:
            thread.submit(lambda: Pending(forked).value)
            computing.wait(PATIENCE)
            assert in_forked_child(lambda: Pending(computing).value)
            forked.set()


def test_a_thread_that_outlives_the_main_one_still_gets_its_results():
    script = """
import threading, numpy, threadpoolctl
from skcbs._numerics.threads import map_threads

def late():
    threading.main_thread().join()
    print(map_threads(abs, [-1, -2]))

threadpoolctl.threadpool_limits(2)
threading.Thread(target=late).start()
"""
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "[1, 2]\n"


def peak_of_fit(X, y):
    tracemalloc.start()
    with threadpool_limits(2):
        WESMLClassifier(PopulationShares(0.01)).fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


@pytest.mark.parametrize("hold", [np.asarray, np.asfortranarray, pd.DataFrame, pl.DataFrame])
def test_a_dense_fit_takes_under_half_the_memory_of_X(hold, case_control):
    X, y = case_control(400_000, 20)
    assert peak_of_fit(hold(X), y) < X.nbytes / 2


def test_sparse_input_stays_sparse():
    rng = np.random.default_rng(0)
    X = sparse.random_array((100_000, 300), density=0.01, format="csr", random_state=rng)
    assert peak_of_fit(X, rng.integers(2, size=100_000)) < 100_000 * 300 * 8 / 8
