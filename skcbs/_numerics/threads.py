"""Threads of our own in place of BLAS's, as many as BLAS was allowed."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import copy_context
from functools import cache
from typing import Any

from joblib import cpu_count
from threadpoolctl import ThreadpoolController


class _BlasHold:
    """Holds BLAS to one thread. The limit is global to the process, so the last holder to leave restores it."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.holders = 0
        self.limits: list[int] = []

    @contextmanager
    def __call__(self) -> Iterator[int]:
        with self.lock:
            if not self.holders:
                self.limits = [library.num_threads for library in _blas_libraries()]
                for library in _blas_libraries():
                    library.set_num_threads(1)
            self.holders += 1
        try:
            yield min(self.limits) if self.limits else cpu_count()
        finally:
            with self.lock:
                self.holders -= 1
                if not self.holders:
                    for library, limit in zip(_blas_libraries(), self.limits, strict=True):
                        library.set_num_threads(limit)


hold_blas = _BlasHold()


def map_threads(function: Callable[[Any], Any], items: Sequence[Any]) -> list[Any]:
    """``[function(item) for item in items]``, shared between this thread and helpers."""
    results: list[Any] = [None] * len(items)
    queue = iter(list(enumerate(items)))

    def work() -> None:
        for position, item in queue:
            results[position] = function(item)

    with hold_blas() as n_threads:
        # The copied context carries numpy's error state.
        helpers = [_pool(os.getpid()).submit(copy_context().run, work) for _ in range(min(n_threads, len(items)) - 1)]
        try:
            work()
        finally:
            for helper in helpers:
                if not helper.cancel():
                    helper.result()
    return results


@cache
def _blas_libraries() -> list[Any]:
    return ThreadpoolController().select(user_api="blas").lib_controllers


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One pool a process, since threads do not survive a fork."""
    return ThreadPoolExecutor(thread_name_prefix="skcbs")
