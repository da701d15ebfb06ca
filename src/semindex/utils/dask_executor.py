"""Run tasks on a Dask cluster."""

import logging
import secrets
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path
from typing import Any

from semindex._version import __version__
from semindex.errors import SemindexError
from semindex.utils.extras import require_extra
from semindex.utils.warning_filters import preserve_warning_filters

logger = logging.getLogger(__name__)

_CONNECT_TIMEOUT_SECONDS = 15


class DaskExecutor:
    """An `OrderedExecutor` and `IsolatedExecutor`. Dask reruns the tasks of a lost worker."""

    def __init__(self, client: Any) -> None:
        self._client = client

    def map_ordered[Item, Result](
        self, function: Callable[[Item], Result], items: Iterable[Item]
    ) -> Iterator[Result]:
        with self._register_function(function) as submit_item:
            futures: deque[Any] = deque()
            buffer_size = self._get_buffer_size()
            for item in items:
                futures.append(submit_item(item))
                if len(futures) > buffer_size:
                    yield _get_result(futures.popleft())
            while futures:
                yield _get_result(futures.popleft())

    def map_unordered[Item, Result](
        self, function: Callable[[Item], Result], items: Iterable[Item]
    ) -> Iterator[tuple[Item, Result | BaseException]]:
        from distributed import as_completed

        with self._register_function(function) as submit_item:
            remaining_items = iter(items)
            items_by_future: dict[Any, Item] = {}
            completed_futures = as_completed(loop=self._client.loop)
            while True:
                free_slot_count = max(self._get_buffer_size() - len(items_by_future), 0)
                for item in islice(remaining_items, free_slot_count):
                    future = submit_item(item)
                    items_by_future[future] = item
                    completed_futures.add(future)
                if not items_by_future:
                    return
                future = next(completed_futures)
                yield items_by_future.pop(future), _get_result_or_error(future)

    def check_shared_directory(self, directory: Path) -> None:
        """Raise unless every worker sees `directory` at the same path."""
        if not all(self._client.run(Path.is_dir, directory.resolve(), on_error="ignore").values()):
            raise SemindexError(
                f"{directory}: the workers cannot access this directory; use a shared file system"
            )

    def _get_buffer_size(self) -> int:
        return max(3 * int(sum(self._client.nthreads().values())), 4)

    @contextmanager
    def _register_function(self, function: Callable[[Any], Any]) -> Iterator[Callable[[Any], Any]]:
        """Yield a function that submits one item.

        `function` may hold a whole model, so a plugin sends it once to each worker, new ones too.
        """
        import cloudpickle
        from distributed import WorkerPlugin

        plugin_name = f"semindex-{secrets.token_hex(8)}"
        plugin = WorkerPlugin()
        plugin.pickled_function = cloudpickle.dumps(function)
        # The scheduler and the live workers have the plugin even if one worker dies meanwhile.
        with suppress(OSError):
            self._client.register_plugin(plugin, plugin_name)
        try:
            # An item is sent as bytes, because Dask would search its strings for task keys.
            yield lambda item: self._client.submit(
                _run_task, plugin_name, cloudpickle.dumps(item), pure=False
            )
        finally:
            if self._client.status == "running":
                with suppress(OSError):
                    self._client.unregister_worker_plugin(plugin_name)


@contextmanager
def connect_cluster(address: str | None) -> Iterator[DaskExecutor | None]:
    """Yield an executor for the scheduler at `address`, or None if `address` is None."""
    if address is None:
        yield None
        return
    require_extra("cluster")
    import dask.config
    from distributed import Client

    try:
        client = Client(address, timeout=_CONNECT_TIMEOUT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise SemindexError(
            f"{address}: cannot connect to a Dask scheduler; check cluster (--cluster)"
        ) from error
    with client, dask.config.set({"distributed.admin.large-graph-warning-threshold": "1GB"}):
        responses = client.run(_get_package_version, on_error="return").values()
        versions = {str(response) for response in responses if not isinstance(response, OSError)}
        if versions - {__version__}:
            raise SemindexError(f"{address}: install semindex {__version__} on every worker")
        if not versions:
            logger.warning("the cluster has no worker yet; waiting for one")
        yield DaskExecutor(client)


def _get_package_version() -> str:
    return __version__


def _run_task(plugin_name: str, pickled_item: bytes) -> Any:
    """Return the result or the exception: Dask would log a raised one with the item's note text."""
    import cloudpickle
    from distributed import get_worker

    try:
        plugin: Any = get_worker().plugins[plugin_name]
        if not hasattr(plugin, "function"):
            plugin.function = cloudpickle.loads(plugin.pickled_function)
        with preserve_warning_filters():  # a worker runs several tasks at once, and outlives them
            return plugin.function(cloudpickle.loads(pickled_item))
    except Exception as error:
        return error


def _get_result_or_error(future: Any) -> Any:
    from distributed import KilledWorker

    try:
        return future.result()
    except KilledWorker:
        return SemindexError("the task killed several workers, possibly for lack of memory")
    except (CancelledError, OSError) as error:
        raise SemindexError(
            "the connection to the cluster was lost; restart it, and run the command again"
        ) from error


def _get_result(future: Any) -> Any:
    result = _get_result_or_error(future)
    if isinstance(result, BaseException):
        raise result
    return result
