"""The figures and tables that the comparison report and the evaluation report share."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from semindex.data.document import Document
from semindex.evaluation.accumulator import MetricAccumulator
from semindex.evaluation.curves import downsample_curve
from semindex.evaluation.matching import compute_count_metrics
from semindex.reports import charts, html
from semindex.reports.label_map import LabeledSample, render_label_map

# Each band's minimum frequency. A frequency is fractional if it is a mean over splits.
_FREQUENCY_BANDS = {
    "0": 0, "1–9": 1e-9, "10–29": 10, "30–99": 30, "100–299": 100, "300–999": 300, "1,000+": 1000,
}  # fmt: skip
_MAX_WORST_LABEL_COUNT = 12


def render_curve_figures(
    accumulators: Mapping[str, MetricAccumulator],
    label_count: int | None,
    label_frequencies: NDArray[Any] | None,
) -> Iterator[str]:
    """Yield the figures of the ROC curve, the precision-recall curve, and F1 by label frequency."""
    roc_curves = {}
    precision_recall_curves = {}
    for name, accumulator in accumulators.items():
        roc_curve = accumulator.compute_roc_curve(label_count)
        if roc_curve is not None:
            roc_curves[name] = downsample_curve(roc_curve)
        support = int(accumulator.label_counts[:, 2].sum())
        curve = accumulator.merge_score_counts().compute_precision_recall_curve(support)
        precision_recall_curves[name] = downsample_curve(curve)
    if roc_curves:
        axis_labels = "False positive rate", "True positive rate"
        chart = charts.plot_curves(roc_curves, *axis_labels, show_diagonal=True)
        yield html.render_figure(chart, "ROC, over all pairs of a document and a label")
    chart = charts.plot_curves(precision_recall_curves, "Recall", "Precision")
    yield html.render_figure(chart, "Precision and recall")
    if label_frequencies is not None:
        yield _render_frequency_figure(accumulators, label_frequencies)


def render_label_analysis(
    method_name: str, accumulator: MetricAccumulator, sample: LabeledSample, *, quote: bool
) -> Iterator[str]:
    """Yield the table of the method's worst labels, and the label map of `sample`."""
    yield html.render_heading(f"The worst labels of {method_name}")
    yield _render_worst_labels(accumulator, quote=quote)
    if chart := render_label_map(sample, accumulator.label_names):
        yield html.render_heading("Clusters of labels")
        yield html.render_figure(
            chart,
            "The commonest labels, placed by t-SNE from the words of their documents. Colours are "
            "k-means clusters, and larger dots are commoner labels.",
        )


def _render_frequency_figure(
    accumulators: Mapping[str, MetricAccumulator], label_frequencies: NDArray[Any]
) -> str:
    supports = next(iter(accumulators.values())).label_counts[:, 2]
    frequencies = np.pad(label_frequencies, (0, len(supports) - len(label_frequencies)))
    band_indices = np.searchsorted(list(_FREQUENCY_BANDS.values()), frequencies, "right") - 1
    tested_bands = np.unique(band_indices[supports > 0]).tolist()
    f1_by_method = {
        name: [
            compute_count_metrics(accumulator.label_counts[band_indices == band].sum(axis=0))[2]
            for band in tested_bands
        ]
        for name, accumulator in accumulators.items()
    }
    band_names = [list(_FREQUENCY_BANDS)[band] for band in tested_bands]
    chart = charts.plot_frequency_bars(band_names, f1_by_method)
    return html.render_figure(chart, "F1 by label frequency")


def _render_worst_labels(accumulator: MetricAccumulator, *, quote: bool) -> str:
    true_positive_counts, predicted_counts, supports = accumulator.label_counts.T
    false_negative_counts = supports - true_positive_counts
    false_positive_counts = predicted_counts - true_positive_counts
    error_counts = false_negative_counts + false_positive_counts
    f1_scores = compute_count_metrics(accumulator.label_counts)[:, 2]
    row_count = min(np.count_nonzero(error_counts), _MAX_WORST_LABEL_COUNT)
    worst_labels = np.argsort(-error_counts * (1 - f1_scores), kind="stable")[:row_count]
    rows = (
        [
            accumulator.label_names[label],
            float(f1_scores[label]),
            int(supports[label]),
            int(false_negative_counts[label]),
            int(false_positive_counts[label]),
            _format_example(accumulator.false_negative_examples.get(label), quote=quote),
            _format_example(accumulator.false_positive_examples.get(label), quote=quote),
        ]
        for label in worst_labels.tolist()
    )
    titles = "Label", "F1", "True", "Missed", "Wrong", "Missed in", "Wrongly given to"
    caption = "By errors, weighted by how low the F1 is."
    return html.render_table(titles, rows, caption, wrap_text=True)


def _format_example(document: Document | None, *, quote: bool) -> str | None:
    if document is None:
        return None
    excerpt = document.title or (document.text if quote else "")
    return f"{document.id} {excerpt}"
