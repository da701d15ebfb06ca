"""`semindex suggest`."""

import os
from itertools import tee
from pathlib import Path
from typing import Annotated, Any

from typer import Option

import semindex
from semindex import SemindexError
from semindex.cli import options
from semindex.cli.progress import open_progress_bar, track_progress
from semindex.cli.streams import is_terminal_output, open_input, protect_inputs, write_results

_SELECTOR_HELP = "a heading, a tree branch such as C04, under:HEADING, or check-tags. Repeatable."

# A string, because a Path drops the trailing slash that marks a directory.
Destination = Annotated[
    str | None,
    Option(
        "--out",
        metavar="PATH",
        help="The output file, or a directory for one output per input file. With a directory, a "
        "rerun indexes only new and changed files. Default: standard output.",
    ),
]
Limit = Annotated[
    int | None, Option("--limit", metavar="N", help="Return the N highest-scoring headings.")
]
Threshold = Annotated[
    float | None,
    Option("--threshold", metavar="SCORE", help="Return all headings that score at least SCORE."),
]
IncludedSelectors = Annotated[
    list[str] | None, Option("--only", metavar="SELECTOR", help=f"Allow only {_SELECTOR_HELP}")
]
ExcludedSelectors = Annotated[
    list[str] | None, Option("--exclude", metavar="SELECTOR", help=f"Exclude {_SELECTOR_HELP}")
]
Explain = Annotated[bool, Option("--explain", help="Add each heading's evidence.")]


@options.with_read_options
def suggest_headings(
    read: options.ReadFunction,
    files: options.OptionalFiles = None,
    texts: options.Texts = None,
    model_directory: options.ModelDirectory = None,
    destination: Destination = None,
    format_name: options.OutputFormat = None,
    limit: Limit = None,
    threshold: Threshold = None,
    included_selectors: IncludedSelectors = None,
    excluded_selectors: ExcludedSelectors = None,
    explain: Explain = False,
    device: options.Device = "auto",
    thread_count: options.ThreadCount = None,
    cluster_address: options.ClusterAddress = None,
) -> None:
    """Assign headings to each document in FILES or on standard input."""
    from semindex.storage.model_directory import STARTER_DIRECTORY

    documents, reader = open_input(read, files, texts)
    suggest_options: dict[str, Any] = {
        "limit": limit,
        "threshold": threshold,
        "explain": explain,
        "only": included_selectors or (),
        "exclude": excluded_selectors or (),
        "threads": thread_count,
    }
    if destination and files and _is_output_directory(destination, files):
        with open_progress_bar() as progress:
            report = semindex.suggest_files(
                reader,
                destination,
                model_directory,
                format=format_name,
                device=device,
                cluster=cluster_address,
                progress=progress,
                **suggest_options,
            )
        counts = f"{report.indexed:,} files indexed, {report.up_to_date:,} up to date"
        if report.failures:
            raise SemindexError(f"{len(report.failures):,} files failed, as listed above; {counts}")
        print(f"{destination}: {counts}")
        return
    if cluster_address:
        raise SemindexError("--cluster indexes whole files; set --out to a directory")
    output_path = Path(destination) if destination else None
    protect_inputs(output_path, [*reader.input_paths, model_directory or STARTER_DIRECTORY])
    documents_to_index, documents_to_write = tee(documents)
    indexer = semindex.Indexer.load(model_directory, device=device)
    suggestions = indexer.suggest(documents_to_index, **suggest_options)
    with open_progress_bar() as progress:
        if not is_terminal_output(output_path):
            suggestions = track_progress(suggestions, reader, progress)
        write_results(documents_to_write, suggestions, output_path, format_name)


def _is_output_directory(destination: str, files: list[str]) -> bool:
    """A new path is a directory if it ends in a slash, or has no extension and an input is one."""
    if os.path.exists(destination):
        return os.path.isdir(destination)
    if destination.endswith(("/", os.sep)):
        return True
    return not Path(destination).suffix and any(map(os.path.isdir, files))
