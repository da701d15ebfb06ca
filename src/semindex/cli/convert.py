"""`semindex convert`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from semindex.cli import options
from semindex.cli.progress import open_progress_bar, track_progress
from semindex.cli.streams import is_terminal_output, open_input, protect_inputs, write_results

OutputPath = Annotated[
    Path | None, Option("--out", metavar="FILE", help="The output file. Default: standard output.")
]


@options.with_read_options
def convert_documents(
    read: options.ReadFunction,
    files: options.OptionalFiles = None,
    output_path: OutputPath = None,
    format_name: options.OutputFormat = None,
) -> None:
    """Show how FILES are parsed, or convert them to another format."""
    documents, reader = open_input(read, files)
    protect_inputs(output_path, reader.input_paths)
    with open_progress_bar() as progress:
        if not is_terminal_output(output_path):
            documents = track_progress(documents, reader, progress)
        write_results(documents, None, output_path, format_name)
