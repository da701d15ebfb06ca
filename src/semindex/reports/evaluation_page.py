"""The HTML report of `evaluate --report`."""

from pathlib import Path

from semindex.evaluation.indexing import Evaluation
from semindex.evaluation.report import Report
from semindex.reports import charts, html, sections
from semindex.utils.files import open_atomic_file


def write_evaluation_page(path: Path, name: str, evaluation: Evaluation, *, quote: bool) -> None:
    """Write the page atomically. `name` identifies the model or the predictions."""
    report, accumulator, label_frequencies, sample = evaluation
    reliability_curves = {name: accumulator.merge_score_counts().compute_calibration_bins()[:, :2]}
    calibration_figure = html.render_figure(
        charts.plot_curves(reliability_curves, "Score", "Share that is true", show_diagonal=True),
        f"Calibration of scores above 0.1. The expected error is {report.calibration_error:.3f}.",
    )
    curve_figures = sections.render_curve_figures({name: accumulator}, None, label_frequencies)
    elements = [
        _render_score_table(report),
        html.render_grid([*curve_figures, calibration_figure]),
        *sections.render_label_analysis(name, accumulator, sample, quote=quote),
    ]
    introduction = (
        f"{report.documents:,} documents, {report.automated:,} marked as labelled by software."
    )
    with open_atomic_file(path) as file:
        file.write(
            html.render_page("Evaluation", introduction, [html.render_section(name, elements)])
        )


def _render_score_table(report: Report) -> str:
    averages = (
        ("Micro", report.micro, report.micro_similarity),
        ("Macro", report.macro, report.macro_similarity),
        ("Example-based", report.example, None),
        ("Hierarchical", report.hierarchical, None),
        ("LCA", report.lca, None),
        ("Major topics", report.major, None),
    )
    rows = (
        [title, scores.precision, scores.recall, scores.f1, similarity]
        for title, scores, similarity in averages
        if scores
    )
    caption = "" if report.auc is None else f"AUC is {report.auc:.3f}."
    return html.render_table(["Average", "Precision", "Recall", "F1", "Similarity"], rows, caption)
