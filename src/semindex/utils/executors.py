"""Run independent tasks on threads or processes. `dask_executor` adds a cluster.

Results never depend on the executor or on its number of workers.
"""

import os
import threading
import time
import warnings
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from itertools import islice
from typing import Any, NamedTuple, Protocol

from semindex.errors import SemindexError
from semindex.utils.resources import resolve_thread_count
from semindex.utils.warning_filters import preserve_warning_filters

POOL_THREAD_PREFIX = "semindex"
_THREAD_COUNT_VARIABLES = "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"
_PARENT_POLL_SECONDS = 0.2
_WORKER_KILLED_MESSAGE = "the worker process was killed, possibly for lack of memory"


class OrderedExecutor(Protocol):
    """An executor for streams, where the first failure ends the work."""

    def map_ordered[Item, Result](
        self, function: Callable[[Item], Result], items: Iterable[Item]
    ) -> Iterator[Result]:
        """Yield `function(item)` in order, reading only a few `items` ahead of the consumer."""


class IsolatedExecutor(Protocol):
    """An executor for long tasks, where a failure or a crash affects only its own item."""

    def map_unordered[Item, Result](
        self, function: Callable[[Item], Result], items: Iterable[Item]
    ) -> Iterator[tuple[Item, Result | BaseException]]:
        """Yield each item with its result or its exception, in order of completion."""


class ThreadExecutor:
    """An `OrderedExecutor` for functions that release the GIL. None selects every core."""

    def __init__(self, threads: int | None) -> None:
        self.thread_count = resolve_thread_count(threads)

    def map_ordered[Item, Result](
        self, function: Callable[[Item], Result], items: Iterable[Item]
    ) -> Iterator[Result]:
        if self.thread_count == 1:
            yield from map(function, items)
            return
        pool = ThreadPoolExecutor(self.thread_count, POOL_THREAD_PREFIX)
        try:
            yield from pool.map(function, items, buffersize=2 * self.thread_count)
        finally:
            pool.shutdown(cancel_futures=True)


class ProcessExecutor(NamedTuple):
    """An `IsolatedExecutor` with one single-process pool for each worker."""

    worker_count: int
    threads_per_worker: int = 1  # of OpenMP and BLAS

    def map_unordered[Item, Result](
        self, function: Callable[[Item], Result], items: Iterable[Item]
    ) -> Iterator[tuple[Item, Result | BaseException]]:
        # The standalone loky package would break joblib, and so scikit-learn, in the same program.
        from joblib.externals.loky import BrokenProcessPool

        remaining_items = iter(items)
        pools = [self._start_pool() for _ in range(self.worker_count)]
        running_tasks: dict[Future[Result], tuple[int, Item]] = {}

        def submit_next(pool_index: int) -> None:
            for item in islice(remaining_items, 1):
                running_tasks[pools[pool_index].submit(function, item)] = pool_index, item

        with preserve_warning_filters():
            # loky mistakes a loaded model for a memory leak, and harmlessly restarts the worker.
            warnings.filterwarnings("ignore", "A worker (was restarted|stopped) while")
            try:
                for pool_index in range(self.worker_count):
                    submit_next(pool_index)
                while running_tasks:
                    for future in wait(running_tasks, return_when=FIRST_COMPLETED).done:
                        pool_index, item = running_tasks.pop(future)
                        error = future.exception()
                        if isinstance(error, BrokenProcessPool):
                            pools[pool_index] = self._start_pool()
                            error = SemindexError(_WORKER_KILLED_MESSAGE)
                        submit_next(pool_index)
                        yield item, error or future.result()
            finally:
                for pool in pools:
                    pool.shutdown(kill_workers=bool(running_tasks))

    def _start_pool(self) -> Any:
        from joblib.externals.loky import ProcessPoolExecutor

        environment = dict.fromkeys(_THREAD_COUNT_VARIABLES, str(self.threads_per_worker))
        return ProcessPoolExecutor(
            1, initializer=_exit_with_parent, initargs=(os.getpid(),), env=environment
        )


def prefetch_items[Item](items: Iterator[Item]) -> Iterator[Item]:
    """Yield `items`, producing the next one on another thread while the consumer works."""
    with ThreadPoolExecutor(1) as pool:
        pending = pool.submit(list, islice(items, 1))
        while next_items := pending.result():
            pending = pool.submit(list, islice(items, 1))
            yield next_items[0]


def _exit_with_parent(parent_pid: int) -> None:
    """End this worker when its parent ends, even if the parent receives SIGKILL."""

    def poll_parent() -> None:
        while os.getppid() == parent_pid:
            time.sleep(_PARENT_POLL_SECONDS)
        os._exit(1)

    threading.Thread(target=poll_parent, daemon=True).start()
