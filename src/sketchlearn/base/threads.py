"""Run work on threads, in order, with bounded memory."""

import os
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar, copy_context
from functools import cache
from threading import Event
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController

from sketchlearn.base import limits

T = TypeVar("T")
R = TypeVar("R")

_n_jobs: ContextVar[int | None] = ContextVar("n_jobs", default=None)
_abandoned: ContextVar[Event | None] = ContextVar("abandoned", default=None)


def thread_count(n_jobs: int | None) -> int:
    """None and -1 mean every core that this process may use, -2 all but one, and so on."""
    cores = (
        len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    )
    if n_jobs is None or (isinstance(n_jobs, int) and n_jobs < 0):
        return max(1, cores + 1 + (n_jobs or -1))
    return limits.check_count(n_jobs, "the number of threads", limits.THREADS)


def serial_blas() -> AbstractContextManager[Any]:
    """Our matrices are small or already spread over threads, so BLAS's own threads only spin."""
    return _libraries("scipy.linalg" in sys.modules).limit(limits=1, user_api="blas")


@cache
def _libraries(with_scipy: bool) -> ThreadpoolController:
    """Finding them takes milliseconds. NumPy has one BLAS, and SciPy loads another."""
    return ThreadpoolController()


def ordered_map(function: Callable[[T], R], items: Iterable[T], threads: int) -> Iterator[R]:
    """Like `map`. The caller's thread produces items while the others work on earlier ones.

    They see the caller's context variables, such as the GPU in use. Errors come in order too, and
    a long item must call `stop_if_abandoned` now and then.
    """
    if threads == 1:
        yield from map(function, items)
        return
    pool, abandoned = ThreadPoolExecutor(threads), Event()
    pending: deque[Future[R]] = deque()

    def run(item: T) -> R:
        _abandoned.set(abandoned)
        return function(item)

    def submitted() -> Iterator[Future[R]]:
        try:
            for item in items:
                yield pool.submit(copy_context().run, run, item)
        except Exception as error:
            (failure := Future[R]()).set_exception(error)
            yield failure

    try:
        for future in submitted():
            pending.append(future)
            if len(pending) > 2 * threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        abandoned.set()
        pool.shutdown(cancel_futures=True)


@contextmanager
def at_most(n_jobs: int | None) -> Iterator[None]:
    """Limit the threads of `side_by_side` within a block."""
    token = _n_jobs.set(n_jobs)
    try:
        yield
    finally:
        _n_jobs.reset(token)


def side_by_side(function: Callable[..., R], *arguments: Iterable[Any]) -> list[R]:
    """Like `map`, for a few independent parts of a fit that spend their time in compiled code.

    Each part must have its own random generator, so that threads never change the result. A long
    one must call `stop_if_abandoned` now and then.
    """
    calls = list(zip(*arguments, strict=True))
    threads = max(min(thread_count(_n_jobs.get()), len(calls)), 1)
    return list(ordered_map(lambda call: function(*call), calls, threads))


def stop_if_abandoned() -> None:
    """End a part whose caller has failed. Ctrl-C reaches only the main thread."""
    if (abandoned := _abandoned.get()) and abandoned.is_set():
        raise CancelledError
