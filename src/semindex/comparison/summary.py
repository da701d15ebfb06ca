"""Metrics, confidence intervals and the rank test, from the results of runs."""

import logging
from collections.abc import Sequence
from typing import NamedTuple

import msgspec
import numpy as np

from semindex.comparison.datasets import PreparedDataset
from semindex.comparison.results import DatasetResult, MethodResult, Metrics
from semindex.comparison.runs import RunCosts, RunResult
from semindex.evaluation.accumulator import MetricAccumulator
from semindex.evaluation.hierarchy import build_evaluation_hierarchy
from semindex.evaluation.matching import LabelEncoder, compute_count_metrics, match_rankings
from semindex.evaluation.report import Report
from semindex.evaluation.statistics import (
    FriedmanResult,
    bootstrap_f1,
    compute_confidence_interval,
    run_friedman_test,
)
from semindex.numeric.jit import IntArray

logger = logging.getLogger(__name__)

_MAX_BLOCK_COUNT = 10


class DatasetSummary(NamedTuple):
    """`result`, with the data for charts and the rank test. Methods are in `standings` order."""

    dataset: PreparedDataset
    result: DatasetResult
    pooled_accumulators: list[MetricAccumulator]  # over all splits
    group_counts: IntArray  # (tested groups, methods, 3): true positives, predicted, support


def summarize_dataset(
    dataset: PreparedDataset,
    label_encoder: LabelEncoder,
    run_results: dict[str, list[RunResult]],
    failures: dict[str, str],
    seed: int,
) -> DatasetSummary:
    """`run_results` has each method's result on every split, and `failures` the other methods."""
    hierarchy = build_evaluation_hierarchy(dataset.vocabulary)
    label_count = int(dataset.label_mask.sum())
    test_sets = [dataset.select_documents(split.test_indices) for split in dataset.splits]
    true_labels = [
        label_encoder.encode_label_lists([document.labels or () for document in documents])
        for documents in test_sets
    ]
    method_names = list(run_results)
    group_counts = np.zeros((dataset.group_indices.max() + 1, len(method_names), 3), np.int64)
    pooled_accumulators = [MetricAccumulator(label_encoder.label_names, None) for _ in method_names]
    split_metrics: list[list[Metrics]] = [[] for _ in method_names]
    for method_index, results in enumerate(run_results.values()):
        for split, documents, labels, result in zip(
            dataset.splits, test_sets, true_labels, results, strict=True
        ):
            matched = match_rankings(result.rankings, *labels)
            accumulator = MetricAccumulator(label_encoder.label_names, hierarchy)
            accumulator.add_batch(documents, matched)
            pooled_accumulators[method_index].add_batch(documents, matched)
            report = accumulator.build_report(None, label_count)
            split_metrics[method_index].append(_collect_metrics(report, result.costs))
            groups = dataset.group_indices[split.test_indices]
            np.add.at(group_counts[:, method_index], groups, matched.count_by_document())
    group_counts = group_counts[np.unique(dataset.group_indices[dataset.tested_indices])]

    means = list(map(_average_metrics, split_metrics))
    order = sorted(range(len(method_names)), key=lambda i: -(means[i]["micro_f1"] or 0))
    f1_samples = bootstrap_f1(group_counts, seed)
    standings = [
        MethodResult(
            method=method_names[i],
            means=means[i],
            interval=compute_confidence_interval(f1_samples[:, i]),
            gap_interval=compute_confidence_interval(f1_samples[:, order[0]] - f1_samples[:, i]),
            split_metrics=split_metrics[i],
            split_settings=[result.settings for result in run_results[method_names[i]]],
        )
        for i in order
    ]
    dataset_result = DatasetResult(
        dataset=dataset.name,
        document_count=len(dataset.documents),
        label_count=label_count,
        split_count=len(dataset.splits),
        duplicate_ids=_report_duplicates(dataset),
        standings=standings,
        failures=failures,
    )
    ranked_accumulators = [pooled_accumulators[i] for i in order]
    return DatasetSummary(dataset, dataset_result, ranked_accumulators, group_counts[:, order])


def compare_method_ranks(summaries: Sequence[DatasetSummary], seed: int) -> FriedmanResult | None:
    """Run the Friedman test on the methods that never failed, or return None if it is undefined.

    Random splits overlap, so they are not used as blocks.
    """
    blocks = [
        {result.method: result.means["micro_f1"] or 0 for result in summary.result.standings}
        for summary in summaries
    ]
    if len(summaries) == 1:
        shuffled_counts = np.random.default_rng(seed).permutation(summaries[0].group_counts)
        partitions = np.array_split(shuffled_counts, min(_MAX_BLOCK_COUNT, len(shuffled_counts)))
        f1_rows = (
            compute_count_metrics(counts.sum(axis=0))[:, 2].tolist() for counts in partitions
        )
        blocks = [dict(zip(blocks[0], f1_row, strict=True)) for f1_row in f1_rows]
    method_names = [name for name in blocks[0] if all(name in block for block in blocks)]
    if len(method_names) < 2 or len(blocks) < 2:
        return None
    return run_friedman_test({name: [block[name] for block in blocks] for name in method_names})


def _report_duplicates(dataset: PreparedDataset) -> list[list[str]]:
    """Return `DatasetResult.duplicate_ids`, and log a warning if there are any."""
    duplicate_ids = [dataset.find_duplicate_ids(split) for split in dataset.splits]
    if max_count := max(map(len, duplicate_ids)):
        message = "%s: up to %d test documents of a split are also in its training set"
        logger.warning(message, dataset.name, max_count)
    return duplicate_ids


def _collect_metrics(report: Report, costs: RunCosts | None) -> Metrics:
    metrics: Metrics = {}
    for average, scores, similarity in (
        ("micro", report.micro, report.micro_similarity),
        ("macro", report.macro, report.macro_similarity),
    ):
        metrics[f"{average}_precision"] = scores.precision
        metrics[f"{average}_recall"] = scores.recall
        metrics[f"{average}_f1"] = scores.f1
        metrics[f"{average}_similarity"] = similarity
    metrics["auc"] = report.auc
    metrics["hierarchical_f"] = report.hierarchical.f1 if report.hierarchical else None
    metrics["lca_f"] = report.lca.f1 if report.lca else None
    if costs is None:
        return metrics | dict.fromkeys(RunCosts.__struct_fields__)
    return metrics | msgspec.structs.asdict(costs)


def _average_metrics(split_metrics: list[Metrics]) -> Metrics:
    """Return each metric's mean over the splits on which it is defined."""
    means: Metrics = {}
    for name in split_metrics[0]:
        values = [value for metrics in split_metrics if (value := metrics[name]) is not None]
        means[name] = sum(values) / len(values) if values else None
    return means
