"""`semindex evaluate`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

import semindex
from semindex.cli import options
from semindex.cli.formatting import SCORE_HEADER, format_scores, print_report
from semindex.cli.progress import open_progress_bar
from semindex.cli.streams import protect_inputs
from semindex.data.scores import Scores
from semindex.utils.extras import require_extra

if TYPE_CHECKING:
    from semindex.evaluation.report import Report

PredictionsPath = Annotated[
    Path | None,
    Option(
        "--predictions",
        metavar="FILE",
        help="Predictions from any tool, in the format of `suggest --format jsonl`.",
    ),
]
SkipAutomated = Annotated[
    bool, Option("--skip-automated", help="Skip records that NLM's software indexed.")
]
ReportPath = Annotated[
    Path | None,
    Option(
        "--report",
        metavar="FILE",
        help="Also write an HTML report with charts. Requires the extra `compare`.",
    ),
]


@options.with_read_options
def evaluate_indexer(
    read: options.ReadFunction,
    files: options.Files,
    model_directory: options.ModelDirectory = None,
    predictions_path: PredictionsPath = None,
    skip_automated: SkipAutomated = False,
    report_format: options.ReportFormat = "table",
    report_path: ReportPath = None,
    quote: options.Quote = False,
    device: options.Device = "auto",
    thread_count: options.ThreadCount = None,
) -> None:
    """Score a model or saved predictions against the labels in FILES."""
    from semindex.evaluation.indexing import run_evaluation
    from semindex.storage.model_directory import STARTER_DIRECTORY

    reader = read(*files)
    if report_path:
        require_extra("compare")
        input_paths = [*reader.input_paths, model_directory or STARTER_DIRECTORY, predictions_path]
        protect_inputs(report_path, input_paths)
    with open_progress_bar() as progress:
        evaluation = run_evaluation(
            reader,
            semindex.Indexer.load(model_directory, device=device) if model_directory else None,
            predictions=semindex.read_suggestions(predictions_path) if predictions_path else None,
            skip_automated=skip_automated,
            thread_count=thread_count,
            progress=lambda count: progress(
                f"{count:,} documents", reader.bytes_read, reader.total_bytes
            ),
        )
    print_report(evaluation.report, report_format, _format_report)
    if report_path:
        from semindex.reports.evaluation_page import write_evaluation_page

        evaluated_path = predictions_path or model_directory
        name = evaluated_path.name if evaluated_path else "the starter model"
        write_evaluation_page(report_path, name, evaluation, quote=quote)


def _format_report(report: Report) -> str:
    from semindex.evaluation.report import FREQUENCY_BANDS

    lines = [
        f"{report.documents:,} documents",
        f"{report.automated:,} of them are marked as labelled by NLM's software",
        "",
        f"{'':18}{SCORE_HEADER}",
        _format_row("micro", report.micro),
        _format_row("macro", report.macro),
        _format_row("example-based", report.example),
    ]
    if report.hierarchical and report.lca:
        lines += [_format_row("hierarchical", report.hierarchical), _format_row("LCA", report.lca)]
    if report.major:
        lines.append(_format_row("major topics", report.major))
    if report.by_frequency:
        lines += ["", f"{'by training documents':48}{'true labels':>13}"]
    for band_name, scores in report.by_frequency.items():
        min_frequency = FREQUENCY_BANDS[band_name]
        title = f"{band_name} ({min_frequency}+)" if min_frequency else band_name
        lines.append(f"{_format_row(title, scores)}{scores.support:13,}")
    lines += [
        "",
        f"{'k':18}" + "".join(f"{k:10}" for k in report.precision_at),
        f"{'P@k':18}" + "".join(f"{value:10.3f}" for value in report.precision_at.values()),
        f"{'nDCG@k':18}" + "".join(f"{value:10.3f}" for value in report.ndcg_at.values()),
        "",
        f"{'calibration error':18}{report.calibration_error:10.3f}",
        f"{'candidate recall':18}{report.candidate_recall:10.3f}",
        f"{'micro similarity':18}{report.micro_similarity:10.3f}",
        f"{'macro similarity':18}{report.macro_similarity:10.3f}",
    ]
    if report.auc is not None:
        lines.append(f"{'AUC':18}{report.auc:10.3f}")
    return "\n".join(lines)


def _format_row(title: str, scores: Scores) -> str:
    return f"{title:18}{format_scores(scores)}"
