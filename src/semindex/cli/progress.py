"""Progress bars, which appear on standard error if it is a terminal."""

import math
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from semindex.formats.reader import Reader
from semindex.utils.progress import TransferCallback

_DOCUMENTS_PER_UPDATE = 256


@contextmanager
def open_progress_bar(*, delay_seconds: float = 1.0) -> Iterator[TransferCallback]:
    """Yield a callback that draws a bar once `delay_seconds` have passed. Erase the bar on exit."""
    display_time = time.monotonic() + delay_seconds if sys.stderr.isatty() else math.inf
    bar: Any = None

    def report_progress(description: str, completed: int, total: int | None) -> None:
        nonlocal bar
        if bar is None and time.monotonic() >= display_time:
            from rich.console import Console
            from rich.progress import Progress

            bar = Progress(console=Console(stderr=True), transient=True, redirect_stdout=False)
            stack.enter_context(bar).add_task(description, total=total)
        if bar is not None:
            bar.update(bar.task_ids[0], description=description, completed=completed, total=total)

    with ExitStack() as stack:
        yield report_progress


def track_progress[Item](
    items: Iterable[Item], reader: Reader, progress: TransferCallback
) -> Iterator[Item]:
    """Yield `items`, one for each document of `reader`, and report the bytes that it has read."""
    total_bytes = reader.total_bytes
    for count, item in enumerate(items):
        if count % _DOCUMENTS_PER_UPDATE == 0:
            progress(f"{count:,} documents", reader.bytes_read, total_bytes)
        yield item
