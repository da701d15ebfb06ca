"""The options for reading notes."""

from collections.abc import Callable
from functools import partial
from typing import Annotated

from typer import Option

from semindex import read_notes
from semindex.cli import options
from semindex.formats.note_reader import NoteReader

type ReadNotesFunction = Callable[..., NoteReader]

NoteColumn = Annotated[
    str | None, options.declare_column_option("--note-column", "the id of a sentence's note")
]
Attribute = Annotated[
    str | None,
    Option(
        "--attribute",
        metavar="NAME",
        help="A brat attribute whose value is appended to the label, as in Tobacco:past.",
    ),
]
IncludedLabels = Annotated[
    list[str] | None,
    Option(
        "--only", metavar="LABELS", help="Keep only these comma-separated labels or brat types."
    ),
]


@options.inject_options
def with_note_read_options(
    input_format: options.InputFormat = None,
    encoding: options.Encoding = "utf-8",
    id_column: options.IdColumn = None,
    text_column: options.TextColumn = None,
    labels_column: options.LabelsColumn = None,
    note_column: NoteColumn = None,
    patient_column: options.PatientColumn = None,
) -> ReadNotesFunction:
    """Give a command `semindex.read_notes` with these options bound."""
    return partial(
        read_notes,
        format=input_format,
        encoding=encoding,
        id_column=id_column,
        text_column=text_column,
        labels_column=labels_column,
        note_column=note_column,
        patient_column=patient_column,
    )
