"""The public entry point of a comparison."""

from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np

from semindex.comparison.datasets import Dataset, PreparedDataset
from semindex.comparison.output import prepare_output_directory, write_output_files
from semindex.comparison.results import Comparison
from semindex.comparison.runner import ComparisonRunner
from semindex.comparison.runs import Method, RunResult
from semindex.comparison.summary import compare_method_ranks, summarize_dataset
from semindex.corpus.examples import check_seed
from semindex.data.suggestion import Suggestion
from semindex.errors import SemindexError, check_positive_count
from semindex.evaluation.matching import LabelEncoder
from semindex.evaluation.predictions import PredictionTable
from semindex.indexing.presets import PRESETS
from semindex.notes.presets import NOTE_PRESETS
from semindex.scorers.options import DEFAULT_AIDS, Aids
from semindex.utils.dask_executor import connect_cluster
from semindex.utils.executors import ProcessExecutor
from semindex.utils.files import AnyPath
from semindex.utils.progress import ProgressCallback, ignore_progress
from semindex.utils.resources import resolve_thread_count

METHODS: dict[str, Method] = PRESETS | {f"notes-{name}": p for name, p in NOTE_PRESETS.items()}
_MAX_DEFAULT_WORKER_COUNT = 4  # each worker holds a complete training run in memory


def compare(
    datasets: Mapping[str, Dataset],
    methods: Iterable[str] | Mapping[str, Method],
    out: AnyPath,
    *,
    splits: int = 10,
    top_labels: int | None = None,
    quote: bool = False,
    aids: Aids = DEFAULT_AIDS,
    seed: int = 0,
    workers: int | None = None,
    cluster: str | None = None,
    progress: ProgressCallback = ignore_progress,
) -> Comparison:
    """Train and test each method on each dataset, and write the report into the directory `out`.

    `methods` lists preset names, or maps names to custom presets. Finished runs are cached in
    `out`, and are not repeated. `quote` lets the page show the start of example texts.
    """
    if not isinstance(datasets, Mapping) or not all(
        isinstance(dataset, Dataset) for dataset in datasets.values()
    ):
        raise SemindexError("datasets must map names to Datasets: {'name': Dataset(documents)}")
    check_seed(seed)
    methods_by_name = dict(methods) if isinstance(methods, Mapping) else _resolve_methods(methods)
    _check_counts(splits=splits, top_labels=top_labels, workers=workers)
    _check_method_names(datasets, methods_by_name)
    output_directory = Path(out)
    cache_directory = prepare_output_directory(output_directory)
    prepared_datasets = [
        PreparedDataset(name, dataset, split_count=splits, top_labels=top_labels, seed=seed)
        for name, dataset in datasets.items()
    ]
    # Predictions are read before any training, so that an invalid file fails early.
    label_encoders = {d.name: LabelEncoder(d.vocabulary) for d in prepared_datasets}
    tool_results = {
        d.name: _read_tool_results(d, datasets[d.name].predictions, label_encoders[d.name])
        for d in prepared_datasets
    }

    core_count = resolve_thread_count(None)
    worker_count = workers or min(core_count, _MAX_DEFAULT_WORKER_COUNT)
    thread_count = 1 if cluster else max(core_count // worker_count, 1)
    runner = ComparisonRunner(methods_by_name, cache_directory, aids, seed, thread_count)
    with connect_cluster(cluster) as dask_executor:
        executor = dask_executor or ProcessExecutor(worker_count, thread_count)
        runner.execute_missing_runs(prepared_datasets, executor, progress)

    progress("Writing the report", 0, 1)
    summaries = [
        summarize_dataset(
            dataset,
            label_encoders[dataset.name],
            runner.load_results(dataset) | tool_results[dataset.name],
            runner.failures[dataset.name],
            seed,
        )
        for dataset in prepared_datasets
    ]
    tables = [summary.result for summary in summaries]
    comparison = Comparison(tables, compare_method_ranks(summaries, seed), thread_count)
    write_output_files(output_directory, comparison, summaries, quote=quote)
    if not any(table.standings for table in tables):
        raise SemindexError("every method failed; see the reasons above")
    return comparison


def _resolve_methods(names: Iterable[str]) -> dict[str, Method]:
    names = [name.casefold() for name in ([names] if isinstance(names, str) else names)]
    for name in names:
        if name not in METHODS:
            raise SemindexError(f"there is no method {name!r}; choose from {', '.join(METHODS)}")
    return {name: METHODS[name] for name in names}


def _check_counts(**counts: int | None) -> None:
    for name, count in counts.items():
        check_positive_count(count, name)


def _check_method_names(datasets: Mapping[str, Dataset], methods: Mapping[str, Method]) -> None:
    tool_names = {name for dataset in datasets.values() for name in dataset.predictions}
    if not datasets or not (methods or tool_names):
        raise SemindexError("nothing to compare; provide labeled files and --methods")
    if conflicting_names := tool_names & methods.keys():
        raise SemindexError(
            f"{min(conflicting_names)!r} names a method and a tool in predictions (--predictions); "
            "rename the tool"
        )


def _read_tool_results(
    dataset: PreparedDataset,
    predictions: Mapping[str, Iterable[Suggestion]],
    label_encoder: LabelEncoder,
) -> dict[str, list[RunResult]]:
    """Return each other tool's result on each split. `top_labels` limits its labels too."""
    results = {}
    for tool_name, suggestions in predictions.items():
        prediction_table = PredictionTable(suggestions, label_encoder)
        rankings = prediction_table.pop_rankings(dataset.select_documents(dataset.tested_indices))
        prediction_table.report_mismatches()
        if dataset.has_label_limit:
            added_label_count = len(label_encoder.label_names) - len(dataset.label_mask)
            label_mask = np.pad(dataset.label_mask, (0, added_label_count))
            rankings = rankings.filter_entries(label_mask[rankings.labels])
        split_rows = (dataset.tested_indices.searchsorted(s.test_indices) for s in dataset.splits)
        results[tool_name] = [RunResult(rankings.select_documents(rows)) for rows in split_rows]
    return results
