"""`semindex notes train`."""

from typing import Annotated

from typer import Option

import semindex
from semindex import read_notes
from semindex.cli import network_options, note_options, options
from semindex.cli.note_reports import format_note_manifest
from semindex.cli.progress import open_progress_bar
from semindex.cli.streams import protect_inputs

UnlabeledPaths = Annotated[
    list[str] | None,
    Option(
        "--unlabelled", metavar="PATH", help="A file or directory of unlabeled notes. Repeatable."
    ),
]
UnlabeledTextColumn = Annotated[
    str | None,
    options.declare_column_option("--unlabelled-text-column", "the text of unlabeled notes"),
]
UnlabeledPatientColumn = Annotated[
    str | None,
    options.declare_column_option(
        "--unlabelled-patient-column",
        "the patient id of unlabeled notes. Default: the value of --patient-column",
    ),
]
ExclusiveSets = Annotated[
    list[str] | None,
    Option(
        "--exclusive",
        metavar="LABELS",
        help="Comma-separated labels that are mutually exclusive in a note. Repeatable.",
    ),
]
PresetName = Annotated[
    str,
    Option(
        "--preset",
        metavar="NAME",
        help="The preset: default, paper, paper-bigrams, paper-trigrams, rde, bcnn, bcnn-paper or "
        "best.",
    ),
]
ReferenceCount = Annotated[
    int | None, Option("--references", metavar="R", help="RDSM's reference words per class.")
]
IntervalCount = Annotated[
    int | None, Option("--intervals", metavar="D", help="RDSM's intervals per distance.")
]
SubsetCount = Annotated[int | None, Option("--subsets", metavar="S", help="RDSM's tags per word.")]
SubsetSize = Annotated[
    int | None, Option("--merged", metavar="M", help="RDSM's references per tag.")
]


@network_options.with_network_options
@note_options.with_note_read_options
def train_tagger(
    read: note_options.ReadNotesFunction,
    open_aids: network_options.OpenAidsFunction,
    files: options.Files,
    output_directory: options.OutputModelDirectory,
    unlabeled_paths: UnlabeledPaths = None,
    unlabeled_text_column: UnlabeledTextColumn = None,
    unlabeled_patient_column: UnlabeledPatientColumn = None,
    attribute: note_options.Attribute = None,
    included_labels: note_options.IncludedLabels = None,
    exclusive_sets: ExclusiveSets = None,
    preset_name: PresetName = "default",
    reference_count: ReferenceCount = None,
    interval_count: IntervalCount = None,
    subset_count: SubsetCount = None,
    subset_size: SubsetSize = None,
    seed: options.Seed = 0,
    description: options.Description = "",
    thread_count: options.ThreadCount = None,
    cluster_address: options.ClusterAddress = None,
) -> None:
    """Train a notes model on labeled sentences, brat directories or i2b2 XML."""
    from semindex.notes.presets import get_note_preset
    from semindex.storage.model_directory import check_model_destination

    check_model_destination(output_directory)  # fail before the training starts
    preset = get_note_preset(preset_name).replace_tag_settings(
        reference_count=reference_count,
        interval_count=interval_count,
        subset_count=subset_count,
        subset_size=subset_size,
    )
    reader = read(*files, attribute=attribute, only=options.split_names(included_labels))
    # Unlabeled notes usually have another source, so they do not share the format and columns.
    unlabeled_reader = read_notes(
        *unlabeled_paths or (),
        annotated=False,
        encoding=reader.options.encoding,
        text_column=unlabeled_text_column,
        patient_column=unlabeled_patient_column or reader.options.columns.patient,
    )
    protect_inputs(output_directory, [*reader.input_paths, *unlabeled_reader.input_paths])
    with open_aids(output_directory, None) as aids, open_progress_bar(delay_seconds=0) as progress:
        progress("Reading", 0, None)
        tagger = semindex.NoteTagger.train(
            reader,
            unlabeled_reader,
            preset=preset,
            exclusive=[options.split_names([labels]) for labels in exclusive_sets or ()],
            seed=seed,
            threads=thread_count,
            description=description,
            progress=progress,
            aids=aids,
            cluster=cluster_address,
        )
        tagger.save(output_directory)
    print(format_note_manifest(tagger.manifest, str(output_directory)))
