"""Index many files, each into its own output, so that an interrupted run can resume.

A first pass lists the PMIDs of each PubMed file, so that a citation is only in the output of the
file that has its current version.
"""

import logging
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import msgspec

from semindex.errors import SemindexError, format_error
from semindex.formats.pubmed_updates import build_current_masks
from semindex.formats.reader import Reader
from semindex.formats.writer import resolve_output_format
from semindex.indexing.file_tasks import (
    FileJob,
    FileOperation,
    FileResult,
    FileTask,
    run_file_tasks,
)
from semindex.indexing.indexer import Indexer
from semindex.indexing.selection import list_selectors
from semindex.utils.dask_executor import connect_cluster
from semindex.utils.executors import IsolatedExecutor, ProcessExecutor
from semindex.utils.files import AnyPath, translate_write_errors
from semindex.utils.progress import ProgressCallback, ignore_progress
from semindex.utils.resources import resolve_thread_count
from semindex.utils.stamps import STAMP_DIRECTORY, StampedOutput
from semindex.utils.temporary import remove_stale_temporaries

logger = logging.getLogger(__name__)

# Small files are sent to a worker in groups, which end at either limit.
_GROUP_BYTES = 1 << 20
_MAX_GROUP_SIZE = 200
_MAX_INLINE_SCAN_BYTES = 16 << 20  # scanning less is faster than starting worker processes


class BulkReport(msgspec.Struct):
    """The numbers of indexed and up-to-date files, and the error message of each failed file."""

    indexed: int = 0
    up_to_date: int = 0
    failures: dict[str, str] = {}


def suggest_files(
    files: Reader,
    out: AnyPath,
    model: AnyPath | None = None,
    *,
    format: str | None = None,
    device: str = "auto",
    threads: int | None = None,
    cluster: str | None = None,
    progress: ProgressCallback = ignore_progress,
    **options: Any,
) -> BulkReport:
    """Write `out/NAME.jsonl` for each file `NAME` that `read` finds, unless it is up to date.

    `options` are those of `Indexer.suggest`. A file that fails is reported, and does not stop the
    others.
    """
    if not isinstance(files, Reader):
        raise SemindexError(f"files must be the result of read(path), got {type(files).__name__}")
    file_format = resolve_output_format(None, format)
    output_directory = Path(out).resolve()
    thread_count = resolve_thread_count(threads)
    indexer = Indexer.load(model)
    for name in options.keys() & {"only", "exclude"}:
        options[name] = list_selectors(options[name])
    indexer.suggest((), **options)  # an invalid option gives one error, and not one for each file

    tasks = list(_create_tasks(files, output_directory, file_format.get_output_suffix()))
    _prepare_output_directory(output_directory)
    worker_count = max(min(thread_count, len(list(_group_tasks(tasks)))), 1)
    job = FileJob(
        output_directory=output_directory,
        model_directory=None if model is None else Path(model).resolve(),
        model_checksum=indexer.manifest.checksum,
        device=device,
        format_name=file_format.name,
        suggest_options=options,
        thread_count=1 if cluster else thread_count // worker_count,
    )
    report = BulkReport()
    with connect_cluster(cluster) as cluster_executor:
        if cluster_executor:
            cluster_executor.check_shared_directory(output_directory / STAMP_DIRECTORY)
        executor = cluster_executor or ProcessExecutor(worker_count, job.thread_count)
        masks = _scan_pubmed_files(job, tasks, executor, report, progress)
        pending_tasks = [
            task.apply_mask(masks[task.output_name]) if task.output_name in masks else task
            for task in tasks
            if task.reader.name not in report.failures
        ]
        for task, result in _dispatch_tasks(executor, job.refresh_output, pending_tasks):
            _record_result(report, task.reader.name, result)
            completed_count = report.indexed + report.up_to_date + len(report.failures)
            progress(f"{completed_count:,} of {len(tasks):,} files", completed_count, len(tasks))
    return report


def _create_tasks(files: Reader, output_directory: Path, suffix: str) -> Iterator[FileTask]:
    """Yield a task for each input. Its output keeps the whole name, so a.csv and a.ris differ."""
    inputs_by_output_name: dict[Path, Path] = {}
    for input_path, directory in files.files:
        absolute_path = Path(input_path).absolute()
        if not absolute_path.is_file():
            raise SemindexError(
                f"{input_path}: not a regular file; only files can be indexed into a directory"
            )
        resolved_path = absolute_path.resolve()
        if _is_previous_output(resolved_path, output_directory):
            continue
        input_name = Path(input_path).relative_to(directory) if directory else absolute_path.name
        output_name = Path(f"{input_name}{suffix}")
        if output_name not in inputs_by_output_name:
            inputs_by_output_name[output_name] = resolved_path
            reader = files.select_file(absolute_path, directory and directory.absolute())
            yield FileTask(reader, output_name)
        elif inputs_by_output_name[output_name] != resolved_path:
            raise SemindexError(
                f"{inputs_by_output_name[output_name]} and {input_path} have the same output name "
                f"{output_name}; rename one"
            )


def _is_previous_output(path: Path, output_directory: Path) -> bool:
    if not path.is_relative_to(output_directory):
        return False
    return StampedOutput(output_directory, path.relative_to(output_directory)).stamp_path.exists()


def _prepare_output_directory(output_directory: Path) -> None:
    """Create the directory, and remove the temporary files that a killed run left in it."""
    stamp_root = output_directory / STAMP_DIRECTORY
    with translate_write_errors(output_directory):
        stamp_root.mkdir(parents=True, exist_ok=True)
    for stamp_directory, *_ in stamp_root.walk():
        remove_stale_temporaries(output_directory / stamp_directory.relative_to(stamp_root))


def _scan_pubmed_files(
    job: FileJob,
    tasks: list[FileTask],
    executor: IsolatedExecutor,
    report: BulkReport,
    progress: ProgressCallback,
) -> dict[Path, bytes]:
    """Return each PubMed file's mask of current citations, by output name. Record any failure."""
    pubmed_tasks = [task for task in tasks if task.reader.has_pubmed_records()]
    results: Iterable[tuple[FileTask, FileResult]]
    if sum(task.reader.total_bytes or 0 for task in pubmed_tasks) < _MAX_INLINE_SCAN_BYTES:
        results = zip(pubmed_tasks, run_file_tasks(job.cache_keys, pubmed_tasks), strict=True)
    else:
        results = _dispatch_tasks(executor, job.cache_keys, pubmed_tasks)
    file_count = len(pubmed_tasks)
    for completed_count, (task, result) in enumerate(results, 1):
        if result.error_message is not None:
            _record_result(report, task.reader.name, result)
        progress(f"Listing the PMIDs of {file_count:,} files", completed_count, file_count)
    # A file that failed keeps its previous output, so its previous keys still apply.
    output_names = [task.output_name for task in pubmed_tasks]
    masks = build_current_masks(job.load_keys(name).keys for name in output_names)
    return dict(zip(output_names, masks, strict=True))


def _dispatch_tasks(
    executor: IsolatedExecutor, operation: FileOperation, tasks: list[FileTask]
) -> Iterator[tuple[FileTask, FileResult]]:
    """Yield each task with its result, in order of completion. A crash fails its whole group."""
    groups = list(_group_tasks(tasks))
    for group, results in executor.map_unordered(partial(run_file_tasks, operation), groups):
        if isinstance(results, BaseException):
            results = [FileResult(error_message=format_error(results))] * len(group)
        yield from zip(group, results, strict=True)


def _group_tasks(tasks: list[FileTask]) -> Iterator[list[FileTask]]:
    group = []
    group_bytes = 0
    for task in tasks:
        group.append(task)
        group_bytes += task.reader.total_bytes or 0
        if group_bytes > _GROUP_BYTES or len(group) == _MAX_GROUP_SIZE:
            yield group
            group = []
            group_bytes = 0
    if group:
        yield group


def _record_result(report: BulkReport, input_name: str, result: FileResult) -> None:
    for warning in result.warnings:
        logger.warning("%s: %s", input_name, warning)
    message = result.error_message
    if message is not None:
        report.failures[input_name] = message
        logger.warning("%s", message if input_name in message else f"{input_name}: {message}")
    elif result.was_up_to_date:
        report.up_to_date += 1
    else:
        report.indexed += 1
