"""Restoring the process-wide warning filters after work that may run on several threads."""

import threading
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

_lock = threading.Lock()
_saved_filters = ExitStack()
_active_block_count = 0


@contextmanager
def preserve_warning_filters() -> Iterator[None]:
    """Save the filters when the first of any overlapping blocks starts; restore after the last.

    `warnings.catch_warnings` is not thread-safe: when two blocks overlap, the one that exits last
    can reinstate the other's temporary filters permanently.
    """
    global _active_block_count
    with _lock:
        if not _active_block_count:
            _saved_filters.enter_context(warnings.catch_warnings())
        _active_block_count += 1
    try:
        yield
    finally:
        with _lock:
            _active_block_count -= 1
            if not _active_block_count:
                _saved_filters.close()
