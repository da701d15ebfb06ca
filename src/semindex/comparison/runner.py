"""Scheduling the runs of a comparison that have no cached result."""

import logging
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from semindex.comparison.datasets import PreparedDataset
from semindex.comparison.runs import (
    Method,
    RunResult,
    RunTask,
    compute_run_key,
    execute_run,
    load_result,
    save_result,
)
from semindex.errors import SemindexError, format_error
from semindex.scorers.options import Aids
from semindex.scorers.pipeline import get_option_names
from semindex.utils.executors import IsolatedExecutor
from semindex.utils.progress import ProgressCallback

logger = logging.getLogger(__name__)


class _RunId(NamedTuple):
    dataset: PreparedDataset
    method_name: str
    split_index: int


class ComparisonRunner:
    """Run `methods`, and keep one result file for each run in `cache_directory`."""

    def __init__(
        self,
        methods: Mapping[str, Method],
        cache_directory: Path,
        aids: Aids,
        seed: int,
        thread_count: int,
    ) -> None:
        self._methods = methods
        self._cache_directory = cache_directory
        self._aids = aids
        self._seed = seed
        self._thread_count = thread_count
        self._option_names = {name: get_option_names(m.scorers) for name, m in methods.items()}
        if aids.encoder and not any("encoder" in names for names in self._option_names.values()):
            raise SemindexError(
                "aids.encoder is set, but no method has an encoder; use a preset's insert_encoder()"
            )
        self._option_digests = aids.get_network_options().compute_digests()
        # Error messages, by dataset name and method name.
        self.failures = defaultdict[str, dict[str, str]](dict)

    def execute_missing_runs(
        self,
        datasets: Sequence[PreparedDataset],
        executor: IsolatedExecutor,
        progress: ProgressCallback,
    ) -> None:
        """After a method fails on a dataset, its remaining splits of that dataset are skipped."""
        all_runs = (
            _RunId(dataset, method_name, split_index)
            for dataset in datasets
            for split_index in range(len(dataset.splits))
            for method_name in self._methods
        )
        missing_runs = [run for run in all_runs if load_result(self._get_result_path(run)) is None]
        runs_by_task_id: dict[int, _RunId] = {}

        def generate_tasks() -> Iterator[RunTask]:
            for index, run in enumerate(missing_runs):
                if run.method_name not in self.failures[run.dataset.name]:
                    description = (
                        f"{run.dataset.name}: {run.method_name}, split {run.split_index + 1}"
                    )
                    progress(description, index, len(missing_runs))
                    task = self._build_task(run)
                    runs_by_task_id[id(task)] = run
                    yield task

        for task, result in executor.map_unordered(execute_run, generate_tasks()):
            run = runs_by_task_id.pop(id(task))
            if isinstance(result, BaseException):
                self._record_failure(run, format_error(result))
            else:
                save_result(self._get_result_path(run), result)

    def load_results(self, dataset: PreparedDataset) -> dict[str, list[RunResult]]:
        """Return the result on each split, for each method that did not fail on `dataset`."""
        results = {}
        for method_name in self._methods:
            if method_name not in self.failures[dataset.name]:
                runs = (_RunId(dataset, method_name, i) for i in range(len(dataset.splits)))
                paths = map(self._get_result_path, runs)
                results[method_name] = list(filter(None, map(load_result, paths)))
        return results

    def _build_task(self, run: _RunId) -> RunTask:
        dataset = run.dataset
        split = dataset.splits[run.split_index]
        return RunTask(
            method=self._methods[run.method_name],
            training_documents=dataset.select_documents(split.training_indices),
            test_documents=dataset.select_documents(split.test_indices),
            vocabulary=dataset.vocabulary,
            label_mask=dataset.label_mask,
            aids=self._aids.select_options(self._option_names[run.method_name]),
            seed=self._seed,
            thread_count=self._thread_count,
        )

    def _record_failure(self, run: _RunId, message: str) -> None:
        failures = self.failures[run.dataset.name]
        if run.method_name not in failures:
            failures[run.method_name] = message
            logger.warning("%s failed on %s: %s", run.method_name, run.dataset.name, message)

    def _get_result_path(self, run: _RunId) -> Path:
        option_names = sorted(self._option_names[run.method_name])
        option_digests = [self._option_digests[name] for name in option_names]
        device = self._aids.device if option_names else ""
        key = compute_run_key(
            run.dataset,
            run.dataset.splits[run.split_index],
            self._methods[run.method_name],
            [option_digests, device, self._seed, self._thread_count],
        )
        return self._cache_directory / f"{key}.npz"
