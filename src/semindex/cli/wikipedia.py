"""`semindex wikipedia`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from semindex import read_wikipedia
from semindex.cli.streams import protect_inputs
from semindex.formats.tables.delimited import write_rows
from semindex.utils.files import open_atomic_compressed_file

DumpPath = Annotated[
    Path, Argument(metavar="DUMP", help="A MediaWiki XML dump, compressed or not.")
]
OutputPath = Annotated[
    Path, Option("--out", metavar="FILE", help="The .tsv or .tsv.gz output file.")
]


def extract_categories(dump_path: DumpPath, output_path: OutputPath) -> None:
    """Convert a dump to a table of anchors and categories. `train` reads it much faster."""
    protect_inputs(output_path, [dump_path])
    with open_atomic_compressed_file(output_path) as file:
        write_rows(("title", "category"), read_wikipedia(dump_path), file, "\t")
