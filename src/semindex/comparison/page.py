"""The HTML report of a comparison."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from semindex.comparison.results import Comparison, DatasetResult, MethodResult
from semindex.comparison.summary import DatasetSummary
from semindex.evaluation.statistics import SIGNIFICANCE_LEVEL, FriedmanResult
from semindex.reports import charts, html, sections

_MAX_PLOTTED_METHOD_COUNT = 10
_MAX_LISTED_DUPLICATE_COUNT = 5
_METRIC_TITLES = {
    "micro_precision": "P", "micro_recall": "R", "micro_similarity": "S",
    "macro_f1": "Macro F1", "macro_precision": "P", "macro_recall": "R",
    "macro_similarity": "S", "auc": "AUC", "hierarchical_f": "HiF", "lca_f": "LCA-F",
}  # fmt: skip


def render_comparison_page(
    comparison: Comparison, summaries: Sequence[DatasetSummary], *, quote: bool
) -> bytes:
    """Return the page in UTF-8. The rank test comes first if there are several datasets."""
    page_sections = [
        html.render_section(summary.dataset.name, _render_dataset(summary, quote=quote))
        for summary in summaries
    ]
    if comparison.friedman:
        rank_test = _render_rank_test(comparison.friedman, len(summaries))
        page_sections.insert(0 if len(summaries) > 1 else 1, rank_test)
    introduction = (
        f"Figures are means over the splits. Threads for each method: {comparison.thread_count}. "
        "Others may have run beside it. Training time includes the search for its settings."
    )
    return html.render_page("Comparison of methods", introduction, page_sections)


def _render_rank_test(test: FriedmanResult, dataset_count: int) -> str:
    block_kind = "data sets" if dataset_count > 1 else "disjoint parts of the test documents"
    conclusion = "differ" if test.p < SIGNIFICANCE_LEVEL else "are not shown to differ"
    description = (
        f"By micro-F1 over {test.blocks} {block_kind}, the methods {conclusion}: Friedman's χ² is "
        f"{test.chi_square:.1f}, Iman and Davenport's F is {test.f:.1f}, and p is {test.p:.2g}."
    )
    caption = (
        f"Mean ranks; 1 is best. A bar joins methods within {test.critical_difference:.2f} "
        "ranks, Nemenyi's critical difference at 5%."
    )
    diagram = charts.plot_critical_difference(test.mean_ranks, test.critical_difference)
    elements = html.render_paragraph(description), html.render_figure(diagram, caption)
    return html.render_section("Do the methods differ?", elements)


def _render_dataset(summary: DatasetSummary, *, quote: bool) -> Iterator[str]:
    dataset = summary.dataset
    result = summary.result
    protocol = "the given test set"
    if dataset.has_random_splits:
        protocol = f"random 70/30 splits: {result.split_count}"
    yield html.render_paragraph(
        f"{result.document_count:,} documents, {result.label_count:,} labels, {protocol}."
    )
    if duplicate_ids := max(result.duplicate_ids, key=len):
        yield html.render_notice(
            f"Up to {len(duplicate_ids):,} test documents of a split have the text of a training "
            "document, which flatters every method. "
            f"Among them: {', '.join(duplicate_ids[:_MAX_LISTED_DUPLICATE_COUNT])}."
        )
    for method_name, message in result.failures.items():
        yield html.render_notice(f"{method_name} failed: {message}")
    if not result.standings:
        return
    yield _render_method_table(result)
    yield html.render_grid(_render_method_figures(summary))
    training_indices = dataset.splits[0].training_indices.tolist()
    sample = [(dataset.documents[i], dataset.label_lists[i]) for i in training_indices]
    yield from sections.render_label_analysis(
        result.standings[0].method, summary.pooled_accumulators[0], sample, quote=quote
    )


def _render_method_figures(summary: DatasetSummary) -> Iterator[str]:
    dataset = summary.dataset
    standings = summary.result.standings
    plotted_names = (result.method for result in standings[:_MAX_PLOTTED_METHOD_COUNT])
    accumulators = dict(zip(plotted_names, summary.pooled_accumulators, strict=False))
    frequencies = np.mean([dataset.count_training_labels(s) for s in dataset.splits], axis=0)
    yield from sections.render_curve_figures(accumulators, summary.result.label_count, frequencies)
    throughput_points = {
        result.method: (throughput, result.means["micro_f1"] or 0)
        for result in standings
        if (throughput := result.means["documents_per_second"])
    }
    if throughput_points:
        yield html.render_figure(
            charts.plot_throughput(throughput_points), "Accuracy against speed"
        )


def _render_method_table(dataset_result: DatasetResult) -> str:
    best_result = dataset_result.standings[0]
    metric_names = [name for name in _METRIC_TITLES if best_result.means[name] is not None]
    titles = [
        *("Method", "Micro F1", "95% interval", "Behind the best"),
        *(_METRIC_TITLES[name] for name in metric_names),
        *("Training", "Docs/s", "Size"),
    ]
    rows = (
        _build_method_row(result, metric_names, is_best=result is best_result)
        for result in dataset_result.standings
    )
    caption = (
        "Intervals are by a paired bootstrap over documents, or notes. Where the one for “Behind "
        "the best” starts at or below 0, the gap may be chance. P, R and S are precision, recall "
        "and similarity: TP / (TP + FP + FN)."
    )
    return html.render_table(titles, rows, caption)


def _build_method_row(
    result: MethodResult, metric_names: Iterable[str], *, is_best: bool
) -> list[html.TableCell]:
    training_seconds = result.means["training_seconds"]
    throughput = result.means["documents_per_second"]
    model_bytes = result.means["model_bytes"]
    return [
        result.method,
        result.means["micro_f1"],
        _format_interval(*result.interval),
        None if is_best else _format_interval(*result.gap_interval),
        *(result.means[name] for name in metric_names),
        training_seconds and f"{training_seconds:,.1f} s",
        throughput and f"{throughput:,.0f}",
        model_bytes and f"{model_bytes / 1e6:,.1f} MB",
    ]


def _format_interval(lower_bound: float, upper_bound: float) -> str:
    return f"{lower_bound:.3f} to {upper_bound:.3f}"
