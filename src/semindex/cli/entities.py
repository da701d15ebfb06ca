"""`semindex entities`."""

import sys
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

import semindex
from semindex import Document, read_entities
from semindex.cli import options
from semindex.cli.formatting import SCORE_HEADER, format_scores, join_lines, print_report
from semindex.cli.progress import open_progress_bar, track_progress
from semindex.cli.streams import is_terminal_output, open_input, protect_inputs
from semindex.formats.jsonl import write_lines
from semindex.utils.files import open_atomic_compressed_file, open_atomic_file

if TYPE_CHECKING:
    from semindex.entities.crf import EntityTagger
    from semindex.evaluation.entities import EntityReport

ModelPath = Annotated[Path, Option("--model", metavar="FILE", help="A CRF from `entities train`.")]
OutputModelPath = Annotated[Path, Option("--out", metavar="FILE", help="The file for the CRF.")]
OutputPath = Annotated[
    Path | None,
    Option("--out", metavar="FILE", help="The JSON Lines output file. Default: standard output."),
]


def train_tagger(
    files: options.Files, output_path: OutputModelPath, encoding: options.Encoding = "utf-8"
) -> None:
    """Train a CRF on IOB, brat or PubTator files."""
    reader = read_entities(*files, encoding=encoding)
    protect_inputs(output_path, reader.input_paths)
    # Opening the file first reports an invalid path before the training starts.
    with open_atomic_file(output_path) as file, open_progress_bar(delay_seconds=0) as progress:
        progress("Learning", 0, None)
        tagger = semindex.EntityTagger.train(reader)
        file.write(tagger.content)
    print(join_lines([f"{output_path}: finds {', '.join(tagger.classes)}"]))


@options.with_read_options
def tag_entities(
    read: options.ReadFunction,
    model_path: ModelPath,
    files: options.OptionalFiles = None,
    texts: options.Texts = None,
    output_path: OutputPath = None,
) -> None:
    """Find the entities in each document in FILES or on standard input."""
    documents, reader = open_input(read, files, texts)
    protect_inputs(output_path, [*reader.input_paths, model_path])
    tagger = semindex.EntityTagger.load(model_path)
    output = (
        open_atomic_compressed_file(output_path) if output_path else nullcontext(sys.stdout.buffer)
    )
    with output as stream, open_progress_bar() as progress:
        if not texts and not is_terminal_output(output_path):
            documents = track_progress(documents, reader, progress)
        write_lines((_build_entity_record(tagger, document) for document in documents), stream)
        stream.flush()


def evaluate_tagger(
    files: options.Files,
    model_path: ModelPath,
    report_format: options.ReportFormat = "table",
    encoding: options.Encoding = "utf-8",
) -> None:
    """Score a CRF against the entities in FILES. The class and both offsets must match."""
    from semindex.evaluation.entities import evaluate_entities

    tagger = semindex.EntityTagger.load(model_path)
    report = evaluate_entities(read_entities(*files, encoding=encoding), tagger)
    print_report(report, report_format, _format_report)


def _build_entity_record(tagger: EntityTagger, document: Document) -> dict[str, Any]:
    entities = [
        {"label": label, "text": text[start:end], "field": field, "start": start, "end": end}
        for field, text in (("title", document.title), ("text", document.text))
        for label, start, end in tagger.find(text)
    ]
    return {"id": document.id, "entities": entities}


def _format_report(report: EntityReport) -> str:
    rows = [("micro", report.micro), *report.classes.items()]
    lines = [f"{name:24}{format_scores(scores)}" for name, scores in rows]
    return join_lines([f"{'':24}{SCORE_HEADER}", *lines])
