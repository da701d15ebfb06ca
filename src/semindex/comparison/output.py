"""A comparison's output directory: the HTML report, the CSV, the JSON, and the cached runs."""

from collections.abc import Sequence
from pathlib import Path

import msgspec

from semindex.comparison.page import render_comparison_page
from semindex.comparison.results import Comparison
from semindex.comparison.summary import DatasetSummary
from semindex.errors import SemindexError
from semindex.formats.tables.delimited import write_rows
from semindex.utils.files import translate_write_errors
from semindex.utils.stamps import StampedOutput
from semindex.utils.surrogates import encode_json, replace_surrogates

REPORT_FILE_NAME = "report.html"
_CSV_FILE_NAME = "results.csv"
_JSON_FILE_NAME = "results.json"
OUTPUT_FILE_NAMES = REPORT_FILE_NAME, _CSV_FILE_NAME, _JSON_FILE_NAME
_CACHE_DIRECTORY_NAME = "cells"


def prepare_output_directory(output_directory: Path) -> Path:
    """Create and return the cache directory. Raise if an output would overwrite a user's file."""
    cache_directory = output_directory / _CACHE_DIRECTORY_NAME
    outputs = [StampedOutput(output_directory, name) for name in OUTPUT_FILE_NAMES]
    with translate_write_errors(output_directory):
        for output in outputs:
            if not cache_directory.is_dir() and output.path.exists():
                raise SemindexError(
                    f"{output.path}: this file is not from a comparison; set out (--out) to "
                    "another directory"
                )
        cache_directory.mkdir(parents=True, exist_ok=True)
        for output in outputs:
            output.back_up_if_unstamped()
            output.check_unedited()
    return cache_directory


def write_output_files(
    output_directory: Path,
    comparison: Comparison,
    summaries: Sequence[DatasetSummary],
    *,
    quote: bool,
) -> None:
    """Write `OUTPUT_FILE_NAMES`. The CSV has a row for each dataset, method and split."""
    rows = [
        {"dataset": table.dataset, "method": result.method, "split": split_number, **metrics}
        for table in comparison.tables
        for result in table.standings
        for split_number, metrics in enumerate(result.split_metrics, 1)
    ]
    rows = replace_surrogates(rows)
    columns = list(rows[0]) if rows else []
    with StampedOutput(output_directory, _CSV_FILE_NAME).replace_unless_edited() as file:
        write_rows(columns, (list(row.values()) for row in rows), file, ",")
    with StampedOutput(output_directory, _JSON_FILE_NAME).replace_unless_edited() as file:
        file.write(msgspec.json.format(encode_json(comparison)) + b"\n")
    page = render_comparison_page(comparison, summaries, quote=quote)
    with StampedOutput(output_directory, REPORT_FILE_NAME).replace_unless_edited() as file:
        file.write(page)
