import threading
import time
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pytest
from joblib import Parallel, delayed, parallel_config
from numpy.testing import assert_array_equal
from scipy import sparse
from threadpoolctl import threadpool_info, threadpool_limits

from skcbs import PopulationShares, WESMLClassifier
from skcbs._numerics.threads import map_threads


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
