"""The resources of one training run."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace

from semindex.storage.array_cache import ArrayCache
from semindex.storage.checkpoints import CheckpointOptions
from semindex.text.terms import HASH_CHUNK_SIZE
from semindex.utils.dask_executor import DaskExecutor
from semindex.utils.executors import OrderedExecutor, ThreadExecutor
from semindex.utils.progress import ignore_progress


@dataclass(frozen=True, kw_only=True)
class TrainingContext:
    """Everything that a fit uses besides its data. Only `seed` and the sizes affect the model."""

    seed: int = 0
    thread_count: int | None = None  # None selects every core
    cluster: DaskExecutor | None = None
    cache: ArrayCache = field(default_factory=ArrayCache)
    checkpoints: CheckpointOptions = field(default_factory=CheckpointOptions)
    report_status: Callable[[str], None] = ignore_progress  # receives a scorer's status messages

    # The number of documents that each kind of work holds in memory.
    shard_size: int = 4096
    svm_chunk_size: int = 65_536
    network_partition_size: int = 100_000

    hash_chunk_size: int = HASH_CHUNK_SIZE  # term hashes in each task that merges the dictionary
    column_chunk_size: int = 4096  # left columns in each task of `count_top_pairs`

    def add_status_listener(self, listener: Callable[[str], None]) -> TrainingContext:
        """Return a copy whose `report_status` also calls `listener`."""

        def report_status(message: str) -> None:
            self.report_status(message)
            listener(message)

        return replace(self, report_status=report_status)

    def map_local[Item, Result](
        self, function: Callable[[Item], Result], items: Iterable[Item]
    ) -> Iterator[Result]:
        """Yield `function(item)` in order, computed on this process's threads."""
        return ThreadExecutor(self.thread_count).map_ordered(function, items)

    def map_distributed[Item, Result](
        self, function: Callable[[Item], Result], items: Iterable[Item]
    ) -> Iterator[Result]:
        """Yield `function(item)` in order, computed on the cluster if there is one.

        `function` is sent to each worker, so bind only the data that it reads, with `partial`: the
        kernels that a closure refers to would be compiled again there.
        """
        executor: OrderedExecutor = self.cluster or ThreadExecutor(self.thread_count)
        return executor.map_ordered(function, items)
