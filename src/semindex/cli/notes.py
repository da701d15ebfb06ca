"""The `semindex notes` commands that use a trained model."""

import sys
from functools import partial
from itertools import tee
from pathlib import Path
from typing import Annotated

from msgspec.structs import replace
from typer import Option

import semindex
from semindex import SemindexError
from semindex.cli import note_options, options
from semindex.cli.formatting import print_report
from semindex.cli.note_reports import format_note_report, format_rules
from semindex.cli.progress import open_progress_bar, track_progress
from semindex.cli.streams import is_terminal_output, open_input, protect_inputs
from semindex.formats.note_writer import NOTE_FORMATS, resolve_note_format, write_note_stream

_MODEL_OPTION = Option("--model", metavar="DIR", help="A model from `notes train`.")

ModelDirectory = Annotated[Path, _MODEL_OPTION]
OptionalModelDirectory = Annotated[Path | None, _MODEL_OPTION]
OutputPath = Annotated[
    Path | None,
    Option(
        "--out",
        metavar="PATH",
        help="The output file, or a new directory for brat and i2b2. Default: standard output.",
    ),
]
OutputFormat = Annotated[str | None, options.declare_format_option(NOTE_FORMATS)]
Explain = Annotated[
    bool, Option("--explain", help="Add the words and tags that support each label.")
]
ConceptsPath = Annotated[
    str | None,
    Option(
        "--concepts",
        metavar="FILE",
        help="A vocabulary, or `mesh`. Its concepts are listed where they occur in a negated, "
        "historical or other-person context.",
    ),
]
ClassNames = Annotated[
    list[str] | None, Option("--label", metavar="CLASS", help="Show only this class. Repeatable.")
]
RuleLimit = Annotated[
    int,
    Option(
        "--limit", metavar="N", min=1, max=10, help="The number of tags, and of words, per class."
    ),
]
PredictionsPath = Annotated[
    Path | None,
    Option(
        "--predictions",
        metavar="PATH",
        help="Predictions from any tool: a directory of i2b2 XML, or the jsonl of `notes tag`.",
    ),
]


@note_options.with_note_read_options
def tag_notes(
    read: note_options.ReadNotesFunction,
    model_directory: ModelDirectory,
    files: options.OptionalFiles = None,
    texts: options.Texts = None,
    output_path: OutputPath = None,
    format_name: OutputFormat = None,
    explain: Explain = False,
    concepts_path: ConceptsPath = None,
    device: options.Device = "auto",
    thread_count: options.ThreadCount = None,
    cluster_address: options.ClusterAddress = None,
) -> None:
    """Label the notes and sentences in FILES or on standard input."""
    from semindex.storage.model_directory import STARTER_DIRECTORY

    is_terminal = is_terminal_output(output_path)
    note_format = resolve_note_format(
        output_path, format_name or ("table" if is_terminal else None)
    )
    if output_path is None and (
        note_format.is_directory or (note_format.is_binary and is_terminal)
    ):
        raise SemindexError(f"the format {note_format.name} requires an output path; specify --out")
    records, reader = open_input(partial(read, annotated=False), files, texts)
    input_paths = [*reader.input_paths, model_directory, concepts_path, STARTER_DIRECTORY]
    protect_inputs(output_path, input_paths)
    tagger = semindex.NoteTagger.load(model_directory, device=device)
    records_to_tag, records_to_write = tee(records)
    tagged_notes = tagger.tag(
        records_to_tag,
        explain=explain,
        concepts=concepts_path,
        threads=thread_count,
        cluster=cluster_address,
    )
    labels = tagger.manifest.scheme.labels
    with open_progress_bar() as progress:
        if not is_terminal:
            tagged_notes = track_progress(tagged_notes, reader, progress)
        if output_path is None:
            write_note_stream(
                sys.stdout.buffer, records_to_write, tagged_notes, note_format, labels
            )
            sys.stdout.buffer.flush()
        else:
            semindex.write_notes(
                output_path, records_to_write, tagged_notes, format=note_format.name, labels=labels
            )


def show_rules(
    model_directory: ModelDirectory,
    class_names: ClassNames = None,
    limit: RuleLimit = 3,
    report_format: options.ReportFormat = "table",
) -> None:
    """Show each class's best tags and words. Each is scored alone on held-out sentences."""
    all_rules = semindex.NoteTagger.load(model_directory).rules
    requested_names = {name.casefold() for name in class_names or ()}
    if unknown_names := requested_names - {rules.id.casefold() for rules in all_rules}:
        raise SemindexError(
            f"the model has no class {min(unknown_names)!r}; `semindex info` lists its classes"
        )
    selected_rules = [
        replace(rules, tags=rules.tags[:limit], words=rules.words[:limit])
        for rules in all_rules
        if not requested_names or rules.id.casefold() in requested_names
    ]
    print_report(selected_rules, report_format, format_rules)


@note_options.with_note_read_options
def evaluate_tagger(
    read: note_options.ReadNotesFunction,
    files: options.Files,
    model_directory: OptionalModelDirectory = None,
    predictions_path: PredictionsPath = None,
    attribute: note_options.Attribute = None,
    included_labels: note_options.IncludedLabels = None,
    report_format: options.ReportFormat = "table",
    device: options.Device = "auto",
    thread_count: options.ThreadCount = None,
) -> None:
    """Score a model or saved predictions against the labels in FILES."""
    reader = read(*files, attribute=attribute, only=options.split_names(included_labels))
    with open_progress_bar() as progress:
        report = semindex.evaluate_notes(
            track_progress(reader, reader, progress),
            semindex.NoteTagger.load(model_directory, device=device) if model_directory else None,
            predictions=semindex.read_note_labels(predictions_path) if predictions_path else None,
            threads=thread_count,
        )
    print_report(report, report_format, format_note_report)
