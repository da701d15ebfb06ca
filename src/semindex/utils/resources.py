"""The CPU cores and memory that this process may use."""

import os
from pathlib import Path

from semindex.errors import check_positive_count

_CGROUP_MEMORY_LIMIT_PATH = Path("/sys/fs/cgroup/memory.max")


def resolve_thread_count(threads: int | None) -> int:
    """Return `threads`, or the number of available cores if it is None."""
    check_positive_count(threads, "threads")
    return threads or os.process_cpu_count() or 1


def get_memory_limit() -> int:
    """Return the physical memory in bytes, or the container's limit if that is lower."""
    import psutil

    physical_bytes = int(psutil.virtual_memory().total)
    if not _CGROUP_MEMORY_LIMIT_PATH.exists():
        return physical_bytes
    cgroup_limit = _CGROUP_MEMORY_LIMIT_PATH.read_text().strip()
    return min(physical_bytes, int(cgroup_limit)) if cgroup_limit.isdecimal() else physical_bytes
