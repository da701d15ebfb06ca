"""`semindex compare`."""

from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

import semindex
from semindex import SemindexError
from semindex.cli import network_options, options
from semindex.cli.formatting import join_lines
from semindex.cli.progress import open_progress_bar
from semindex.cli.streams import protect_inputs
from semindex.utils.files import AnyPath

if TYPE_CHECKING:
    from semindex.comparison.datasets import Dataset
    from semindex.comparison.results import DatasetResult

_DEFAULT_DATASET_NAME = "data"  # the data set in FILES

OutputDirectory = Annotated[
    Path, Option("--out", metavar="DIR", help="The directory for the report. A rerun resumes.")
]
Methods = Annotated[
    str,
    Option(
        "--methods",
        metavar="NAMES",
        help="Comma-separated presets. For documents: pm; lda, nb, lr, svm-linear and svm-rbf, "
        "each optionally with the suffix -bow+ or -dse; mti-style, meshup-style, rdsm, hc, "
        "cnn-dbn, dbc, bcnn-paper, bcnn, fast, default and best. For sentences: notes-PRESET, "
        "such as notes-default or notes-paper.",
    ),
]
DatasetValues = Annotated[
    list[str] | None,
    Option("--dataset", metavar="NAME=FILE", help="Add a file to the data set NAME. Repeatable."),
]
TestValues = Annotated[
    list[str] | None,
    Option("--test", metavar="[NAME=]FILE", help="A test set, which replaces the random splits."),
]
VocabularyValues = Annotated[
    list[str] | None,
    Option("--vocabulary", metavar="[NAME=]FILE", help="A vocabulary file, or `mesh`."),
]
PredictionValues = Annotated[
    list[str] | None,
    Option(
        "--predictions",
        metavar="[NAME:]TOOL=FILE",
        help="Another tool's predictions, in the jsonl format of `suggest`. Repeatable.",
    ),
]
SplitCount = Annotated[
    int, Option("--splits", metavar="N", help="The number of random 70/30 splits.")
]
TopLabelCount = Annotated[
    int | None, Option("--top-labels", metavar="N", help="Use only the N most frequent labels.")
]
WorkerCount = Annotated[
    int | None,
    Option(
        "--workers",
        metavar="N",
        help="The number of methods to run in parallel. Default: the number of cores, up to 4.",
    ),
]


@options.with_read_options
def compare_methods(
    read: options.ReadFunction,
    output_directory: OutputDirectory,
    files: options.OptionalFiles = None,
    methods: Methods = "nb,lr,svm-linear,default",
    dataset_values: DatasetValues = None,
    test_values: TestValues = None,
    vocabulary_values: VocabularyValues = None,
    prediction_values: PredictionValues = None,
    split_count: SplitCount = 10,
    top_label_count: TopLabelCount = None,
    quote: options.Quote = False,
    word_vectors_path: network_options.WordVectorsPath = None,
    wikipedia_path: network_options.WikipediaPath = None,
    crf_path: network_options.CrfPath = None,
    epoch_count: network_options.EpochCount = None,
    device: options.Device = "auto",
    seed: options.Seed = 0,
    worker_count: WorkerCount = None,
    cluster_address: options.ClusterAddress = None,
) -> None:
    """Train and test several methods, and write a report. FILES form one data set."""
    from semindex.comparison.output import OUTPUT_FILE_NAMES, REPORT_FILE_NAME

    training_paths = {_DEFAULT_DATASET_NAME: list(files)} if files else {}
    for value in dataset_values or ():
        name, path = _parse_named_path(value, "--dataset")
        training_paths.setdefault(name, []).append(path)
    dataset_names = list(training_paths)
    test_paths = _group_by_dataset(test_values, dataset_names, "=")
    vocabularies = _group_by_dataset(vocabulary_values, dataset_names, "=")
    predictions = _group_by_dataset(prediction_values, dataset_names, ":")

    datasets: dict[str, Dataset] = {}
    input_paths: list[AnyPath | None] = [word_vectors_path, wikipedia_path, crf_path]
    input_paths += chain.from_iterable(vocabularies.values())
    for name in dataset_names:
        training_reader = read(*training_paths[name])
        test_reader = read(*test_paths[name]) if test_paths[name] else None
        tool_paths = [_parse_named_path(value, "--predictions") for value in predictions[name]]
        datasets[name] = semindex.Dataset(
            training_reader,
            test_reader,
            vocabularies[name][-1] if vocabularies[name] else None,
            {tool: semindex.read_suggestions(path) for tool, path in tool_paths},
        )
        input_paths += [path for _, path in tool_paths]
        input_paths += training_reader.input_paths
        if test_reader is not None:
            input_paths += test_reader.input_paths
    for file_name in OUTPUT_FILE_NAMES:
        protect_inputs(output_directory / file_name, input_paths)

    with open_progress_bar(delay_seconds=0) as progress:
        progress("Reading", 0, None)
        aids = network_options.load_aids(
            wikipedia_path,
            crf_path,
            word_vectors=word_vectors_path,
            epochs=epoch_count,
            device=device,
        )
        comparison = semindex.compare(
            datasets,
            options.split_names([methods]),
            output_directory,
            splits=split_count,
            top_labels=top_label_count,
            quote=quote,
            aids=aids,
            seed=seed,
            workers=worker_count,
            cluster=cluster_address,
            progress=progress,
        )
    tables = map(_format_result, comparison.tables)
    print(*tables, f"The report is {output_directory / REPORT_FILE_NAME}", sep="\n\n")


def _parse_named_path(value: str, option_name: str) -> tuple[str, str]:
    name, _, path = value.partition("=")
    if not name or not path:
        raise SemindexError(f"{option_name} must have the form NAME=FILE, got {value!r}")
    return name, path


def _group_by_dataset(
    values: list[str] | None, dataset_names: list[str], separator: str
) -> dict[str, list[str]]:
    """Group `values` by data set prefix. A value without one belongs to the first data set."""
    if not dataset_names:
        return {}
    groups: dict[str, list[str]] = {name: [] for name in dataset_names}
    for value in values or ():
        name, _, remainder = value.partition(separator)
        if name in groups and remainder:
            groups[name].append(remainder)
        else:
            groups[dataset_names[0]].append(value)
    return groups


def _format_result(result: DatasetResult) -> str:
    width = max([len(result.dataset), *(len(row.method) for row in result.standings)]) + 2
    lines = [f"{result.dataset:{width}}{'micro-F1':>10}{'95% interval':>18}{'macro-F1':>10}"]
    for row in result.standings:
        interval = "{:.3f} to {:.3f}".format(*row.interval)
        lines.append(
            f"{row.method:{width}}{row.means['micro_f1']:10.3f}{interval:>18}"
            f"{row.means['macro_f1']:10.3f}"
        )
    lines += [f"{method:{width}}{'failed':>10}" for method in result.failures]
    return join_lines(lines)
