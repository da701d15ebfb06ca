"""`semindex info`."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument

import semindex
from semindex.cli.formatting import describe_scorers, format_fields, print_report
from semindex.cli.note_reports import format_note_manifest
from semindex.cli.options import ReportFormat

if TYPE_CHECKING:
    from semindex.indexing.manifest import Manifest

ModelDirectory = Annotated[
    Path | None,
    Argument(
        metavar="MODEL", help="A model from `train` or `notes train`. Default: the starter model."
    ),
]


def describe_model(
    model_directory: ModelDirectory = None, report_format: ReportFormat = "table"
) -> None:
    """Show a model's training data, settings and validation scores."""
    from semindex.storage.model_directory import NOTE_TAGGER_FORMAT, detect_model_format

    name = str(model_directory or "the starter model")
    if model_directory and detect_model_format(model_directory) == NOTE_TAGGER_FORMAT:
        note_manifest = semindex.NoteTagger.load(model_directory).manifest
        print_report(note_manifest, report_format, partial(format_note_manifest, model_name=name))
    else:
        manifest = semindex.Indexer.load(model_directory).manifest
        print_report(manifest, report_format, partial(format_manifest, model_name=name))


def format_manifest(manifest: Manifest, model_name: str) -> str:
    """Return the summary of an indexer that `info`, `train` and `learn` print."""
    vocabulary = manifest.vocabulary
    training = manifest.training
    validation = manifest.validation
    fields = {
        "Model": model_name,
        "About": manifest.description,
        "Vocabulary": f"{vocabulary.name}: {vocabulary.concept_count:,} headings, "
        f"{training.seen_label_count:,} of them seen in training",
    }
    if training.document_count:
        years = " from {} to {}".format(*training.year_range) if training.year_range else ""
        fields["Trained on"] = (
            f"{training.document_count:,} documents{years}, "
            f"with {training.labels_per_document:g} labels each on average"
        )
    else:
        fields["Trained on"] = "the vocabulary alone"
    if training.learned_document_count:
        fields["Learned"] = f"{training.learned_document_count:,} more documents, since validation"
    fields["Files"] = ", ".join(training.file_names)
    fields["Settings"] = f"preset {manifest.preset.name}, seed {training.seed}"
    fields |= describe_scorers(manifest.preset.scorers)
    if manifest.is_single_label:
        fields["Assigns"] = "the best heading"
    else:
        fields["Assigns"] = f"headings that score {manifest.threshold:g} or more"
    if manifest.major_threshold:
        fields["Marks"] = "major topics"
        if validation and validation.major_f1:
            fields["Marks"] += f", with F1 {validation.major_f1:.3f}"
    if validation:
        fields["Validation"] = (
            f"micro-F1 {validation.f1:.3f} (precision {validation.precision:.3f}, recall "
            f"{validation.recall:.3f}) on {validation.document_count:,} held-out training documents"
        )
    else:
        fields["Validation"] = "none: it only matches names, and its scores are estimates"
    if training.patient_count:
        fields["Privacy"] = (
            f"its words are from three or more of {training.patient_count:,} patients, or from "
            "the list of public words if ids were missing. This is not de-identification."
        )
    fields["Made by"] = (
        f"semindex {manifest.package_version}, model format {manifest.format_version}"
    )
    return format_fields(fields)
