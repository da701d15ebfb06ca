"""The arguments and options that several commands share."""

import functools
import inspect
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option

from semindex import read
from semindex.formats.reader import Reader
from semindex.formats.registry import list_input_formats, list_output_formats

type Command = Callable[..., None]
type ReadFunction = Callable[..., Reader]

_FILES_HELP = (
    "Files or directories in any supported format, compressed or not. - is standard input."
)


def declare_column_option(option_name: str, content: str) -> Any:
    """Return the option that names the column with `content`."""
    return Option(option_name, metavar="NAME", help=f"The column or JSON key with {content}.")


def declare_format_option(format_names: Iterable[str]) -> Any:
    """Return the option that selects one of the output formats `format_names`."""
    return Option(
        "--format",
        metavar="FORMAT",
        help=f"The output format: {', '.join(format_names)}. Default: inferred from the extension "
        "of --out; otherwise table on a terminal and jsonl elsewhere.",
    )


Files = Annotated[list[str], Argument(metavar="FILES", help=_FILES_HELP)]
OptionalFiles = Annotated[list[str] | None, Argument(metavar="FILES", help=_FILES_HELP)]
Texts = Annotated[
    list[str] | None,
    Option("--text", metavar="TEXT", help="A text to process instead of FILES. Repeatable."),
]
ModelDirectory = Annotated[
    Path | None,
    Option("--model", metavar="DIR", help="A model from `train`. Default: the starter MeSH model."),
]
OutputModelDirectory = Annotated[
    Path, Option("--out", metavar="DIR", help="A new or empty directory, or a model to replace.")
]
OutputFormat = Annotated[str | None, declare_format_option(list_output_formats())]
ReportFormat = Annotated[Literal["table", "json"], Option("--format", help="The output format.")]
Quote = Annotated[
    bool, Option("--quote", help="Allow the report to quote notes and texts without a title.")
]
Seed = Annotated[
    int,
    Option(
        "--seed", metavar="N", help="The random seed. The same data and seed give the same model."
    ),
]
Description = Annotated[
    str, Option("--description", metavar="TEXT", help="A description that `info` shows.")
]
ThreadCount = Annotated[
    int | None,
    Option("--threads", metavar="N", min=1, help="The number of threads. Default: all cores."),
]
Device = Annotated[
    str, Option("--device", metavar="NAME", help="The device for networks: auto, cpu, cuda or mps.")
]
ClusterAddress = Annotated[
    str | None,
    Option("--cluster", metavar="ADDRESS", help="A Dask scheduler, such as tcp://HOST:8786."),
]

InputFormat = Annotated[
    str | None,
    Option(
        "--input-format",
        metavar="FORMAT",
        help=f"The input format: {', '.join(list_input_formats())}. Default: detected from the "
        "content.",
    ),
]
Encoding = Annotated[
    str,
    Option(
        "--encoding", metavar="NAME", help="The encoding of text files. Excel often uses cp1252."
    ),
]
IdColumn = Annotated[str | None, declare_column_option("--id-column", "the id")]
TitleColumn = Annotated[str | None, declare_column_option("--title-column", "the title")]
TextColumn = Annotated[str | None, declare_column_option("--text-column", "the text")]
LabelsColumn = Annotated[str | None, declare_column_option("--labels-column", "the labels")]
PatientColumn = Annotated[str | None, declare_column_option("--patient-column", "the patient id")]


def inject_options(factory: Callable[..., Any]) -> Callable[[Command], Command]:
    """Return a decorator that adds the parameters of `factory` to a command as options.

    The command receives the factory's result as its first argument. If such decorators are stacked,
    the innermost one supplies the first argument.
    """
    factory_parameters = inspect.signature(factory).parameters

    def decorate_command(command: Command) -> Command:
        @functools.wraps(command)
        def run_command(*injected_values: Any, **options: Any) -> None:
            factory_options = {name: options.pop(name) for name in factory_parameters}
            command(factory(**factory_options), *injected_values, **options)

        _, *parameters = inspect.signature(command).parameters.values()
        parameters += factory_parameters.values()
        run_command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        run_command.__annotations__ = {p.name: p.annotation for p in parameters}
        return run_command

    return decorate_command


@inject_options
def with_read_options(
    input_format: InputFormat = None,
    encoding: Encoding = "utf-8",
    id_column: IdColumn = None,
    title_column: TitleColumn = None,
    text_column: TextColumn = None,
    labels_column: LabelsColumn = None,
    patient_column: PatientColumn = None,
) -> ReadFunction:
    """Give a command `semindex.read` with these options bound."""
    return functools.partial(
        read,
        format=input_format,
        encoding=encoding,
        id_column=id_column,
        title_column=title_column,
        text_column=text_column,
        labels_column=labels_column,
        patient_column=patient_column,
    )


def split_names(values: Iterable[str] | None) -> list[str]:
    """Return the names in comma-separated option values."""
    return [name.strip() for value in values or () for name in value.split(",") if name.strip()]
