"""Threads of our own in place of BLAS's, as many as BLAS was allowed.

BLAS is held to one thread during a fit, since its sums round differently with each number of threads.
threadpoolctl 3.8 sets the limit of MKL, and of OpenBLAS built on OpenMP, for the calling thread alone. Each thread
lowers and restores those itself. Other limits are one for the whole process: the first thread in lowers them, and the
last one out restores them.
"""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager, nullcontext, suppress
from contextvars import copy_context
from functools import cache
from typing import Any

from joblib import cpu_count
from threadpoolctl import ThreadpoolController


class _Limit:
    """One library's limit on its threads, and the value that it had before it was lowered."""

    def __init__(self, read: Callable[[], int], write: Callable[[int], Any]) -> None:
        self.read, self.write = read, write
        self.allowed = 1

    def lower(self) -> None:
        current = self.read()
        if current > 1:
            self.allowed = current
            self.write(1)

    def restore(self) -> None:
        # A limit that someone else has set in the meantime stays.
        if self.allowed > 1 and self.read() == 1:
            self.write(self.allowed)
        self.allowed = 1


_lock = threading.RLock()
# The limits that each thread inside `hold_blas` has lowered, by the thread's identifier.
_holders: dict[int, list[_Limit]] = {}


@contextmanager
def hold_blas() -> Iterator[int]:
    """Hold BLAS to one thread, and give the number of threads that it was allowed. Holds may nest and overlap."""
    thread = threading.get_ident()
    if thread in _holders:
        yield _allowed_threads(_holders[thread])
        return
    try:
        with _lock:
            limits = _holders[thread] = [*_process_limits(), *_thread_limits()]
            for limit in limits:
                limit.lower()
        yield _allowed_threads(limits)
    finally:
        with _lock:
            _release(thread)


def map_threads(function: Callable[[Any], Any], items: Sequence[Any]) -> list[Any]:
    """``[function(item) for item in items]``, shared between this thread and helpers."""
    results: list[Any] = [None] * len(items)
    queue = iter(list(enumerate(items)))

    def work() -> None:
        for position, item in queue:
            results[position] = function(item)

    def help_out() -> None:
        # Limits for the whole process are held already, but a helper has per-thread limits of its own.
        with hold_blas() if _has_thread_limits() else nullcontext():
            work()

    helpers = []
    with hold_blas() as n_threads:
        try:
            # Pools refuse work once the main thread has ended. This thread then does all of it.
            with suppress(RuntimeError):
                for _ in range(min(n_threads, len(items)) - 1):
                    # The copied context carries numpy's error state.
                    helpers.append(_pool().submit(copy_context().run, help_out))
            work()
        finally:
            started = [helper for helper in helpers if not helper.cancel()]
            wait(started)
    for helper in started:
        helper.result()  # raises the helper's error
    return results


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(thread_name_prefix="skcbs")


def _release(thread: int) -> None:
    """Restore the calling thread's limits, but for those that another thread still holds."""
    for limit in _holders.pop(thread, []):
        if not any(limit in held for held in _holders.values()):
            limit.restore()


def _allowed_threads(limits: list[_Limit]) -> int:
    if not limits:  # a BLAS that threadpoolctl does not know, such as Apple's
        return cpu_count()
    return min(limit.allowed for limit in limits)


@cache
def _libraries() -> list[Any]:
    return ThreadpoolController().select(user_api="blas").lib_controllers


def _is_per_thread(library: Any) -> bool:
    if library.internal_api == "openblas":
        return library.threading_layer == "openmp"
    return library.internal_api == "mkl"


def _has_thread_limits() -> bool:
    return any(map(_is_per_thread, _libraries()))


def _thread_limits() -> list[_Limit]:
    libraries = filter(_is_per_thread, _libraries())
    return [_Limit(library.get_num_threads, library.set_num_threads) for library in libraries]


@cache
def _process_limits() -> list[_Limit]:
    libraries = [library for library in _libraries() if not _is_per_thread(library)]
    return [_Limit(library.get_num_threads, _process_setter(library)) for library in libraries]


def _process_setter(library: Any) -> Callable[[int], Any]:
    """A function that sets a library's limit from any thread.

    threadpoolctl makes the first thread that sets OpenBLAS's limit its owner, and ignores every other. A fit could
    then fail to lower the limit or to restore it, and would lock the user's own threads out. OpenBLAS's own function
    always acts, and leaves the ownership where it was.
    """
    if library.internal_api != "openblas":
        return library.set_num_threads
    getter = next(symbol for symbol in library.check_symbols if hasattr(library.dynlib, symbol))
    return getattr(library.dynlib, getter.replace("_get_", "_set_"))


def _reset_in_child() -> None:
    """Other threads do not survive a fork, so the child needs a new pool, and no fit will restore its limits."""
    _pool.cache_clear()
    if _holders:
        limits = _holders.get(threading.get_ident(), _process_limits())
        _holders.clear()
        for limit in limits:
            limit.restore()
    _lock.release()


if hasattr(os, "register_at_fork"):  # Windows cannot fork
    # The forking thread takes the lock, so that the child inherits neither a held lock nor a half-made change.
    os.register_at_fork(before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_reset_in_child)
