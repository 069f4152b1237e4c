"""Draws on several cores, with the results and messages of drawing one figure after another."""

import gc
import io
import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
from contextlib import redirect_stderr
from multiprocessing.connection import wait
from typing import Any, TypeVar

from .errors import WriteError

Result = TypeVar("Result")

_MOST_WORKERS = 8  # A cluster's login node has far more cores than one user should take.
_JOBS_WORTH_A_WORKER = 2
_jobs: Sequence[Callable[[], Any]] = ()  # Only a worker sets it.


def in_parallel(jobs: Sequence[Callable[[], Result]]) -> Iterator[Result]:
    """Yields the jobs' results in order, and raises a job's error where its result would be.

    Workers are forked, so a job may be any closure, but its result must be picklable, and what it
    changes is lost. Only Linux can fork safely, so other systems run the jobs here.
    """
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else 1
    workers = min(cores, _MOST_WORKERS, len(jobs) // _JOBS_WORTH_A_WORKER)
    if workers < 2:
        yield from (job() for job in jobs)
        return
    pool = ProcessPoolExecutor(workers, multiprocessing.get_context("fork"), _start, (jobs,))
    try:
        for result, messages in pool.map(_run, range(len(jobs))):
            sys.stderr.write(messages)
            yield result
    except BrokenProcessPool as error:
        raise WriteError(
            "a process that was drawing was killed, perhaps for want of memory; "
            "try again on one core, with `taskset -c 0`"
        ) from error
    finally:
        pool.shutdown(cancel_futures=True)


def _start(jobs: Sequence[Callable[[], Any]]) -> None:
    global _jobs  # noqa: PLW0603 (a closure cannot be sent to a worker, only inherited)
    _jobs = jobs
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent answers it.
    threading.Thread(target=_end_with_parent, daemon=True).start()
    # A figure is thousands of small objects. Collecting them while they are made, and searching
    # the inherited runs each time, takes a tenth of the time.
    gc.freeze()
    gc.set_threshold(100_000)


def _end_with_parent() -> None:
    """A worker whose parent was killed would otherwise wait for a job for ever."""
    if parent := multiprocessing.parent_process():
        wait([parent.sentinel])
        os._exit(1)


def _run(index: int) -> tuple[Any, str]:
    with redirect_stderr(io.StringIO()) as messages:
        return _jobs[index](), messages.getvalue()
