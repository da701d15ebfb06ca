"""`semindex train`."""

from typing import Annotated

from typer import Context, Option

import semindex
from semindex import SemindexError, Vocabulary, read_vocabulary
from semindex.cli import network_options, options
from semindex.cli.info import format_manifest
from semindex.cli.progress import open_progress_bar
from semindex.cli.streams import protect_inputs

VocabularySource = Annotated[
    str | None,
    Option(
        "--vocabulary",
        metavar="FILE",
        help="A vocabulary file, or `mesh` for the packaged MeSH. Default: the labels in FILES.",
    ),
]
Language = Annotated[
    str, Option("--language", metavar="CODE", help="The language of the vocabulary's names.")
]
PresetName = Annotated[
    str,
    Option(
        "--preset",
        metavar="NAME",
        help="The preset: default or fast; best, bcnn or bcnn-paper, which require the extra "
        "`neural`; or any other method of `compare`.",
    ),
]
SkipUnknownLabels = Annotated[
    bool,
    Option("--skip-unknown-labels", help="Count and skip labels that are not in the vocabulary."),
]
MemoryLimit = Annotated[
    str | None,
    Option(
        "--memory",
        metavar="SIZE",
        help="The memory limit, such as 8GB. Default: the machine's memory.",
    ),
]


@network_options.with_network_options
@options.with_read_options
def train_indexer(
    read: options.ReadFunction,
    open_aids: network_options.OpenAidsFunction,
    context: Context,
    output_directory: options.OutputModelDirectory,
    files: options.OptionalFiles = None,
    vocabulary_source: VocabularySource = None,
    language: Language = "en",
    preset_name: PresetName = "default",
    crf_path: network_options.CrfPath = None,
    seed: options.Seed = 0,
    skip_unknown_labels: SkipUnknownLabels = False,
    description: options.Description = "",
    thread_count: options.ThreadCount = None,
    memory_limit: MemoryLimit = None,
    cluster_address: options.ClusterAddress = None,
) -> None:
    """Train a model on labeled documents. Without FILES, build one from a vocabulary alone."""
    from semindex.storage.model_directory import check_model_destination
    from semindex.storage.vocabularies import PACKAGED_VOCABULARY

    vocabulary_path = None if vocabulary_source == PACKAGED_VOCABULARY else vocabulary_source
    if vocabulary_source and not files:
        _reject_ignored_options(context, has_vocabulary_file=bool(vocabulary_path))
    check_model_destination(output_directory)  # fail before the training starts
    with (
        open_aids(output_directory, crf_path) as aids,
        open_progress_bar(delay_seconds=0) as progress,
    ):
        progress("Reading", 0, None)
        reader = read(*files or ())
        protect_inputs(output_directory, [*reader.input_paths, vocabulary_path])
        vocabulary: Vocabulary | str | None = vocabulary_source
        if vocabulary_path:
            encoding = reader.options.encoding
            vocabulary = read_vocabulary(vocabulary_path, language=language, encoding=encoding)
        indexer = semindex.Indexer.train(
            reader if files else None,
            vocabulary,
            preset=preset_name,
            seed=seed,
            threads=thread_count,
            skip_unknown_labels=skip_unknown_labels,
            description=description,
            progress=progress,
            aids=aids if files else aids._replace(checkpoints=None),
            memory=memory_limit,
            cluster=cluster_address,
        )
        indexer.save(output_directory)
    print(format_manifest(indexer.manifest, str(output_directory)))


def _reject_ignored_options(context: Context, *, has_vocabulary_file: bool) -> None:
    """Raise if an option that has no effect without FILES differs from its default."""
    effective_options = {"--vocabulary", "--out", "--description", "--threads"}
    if has_vocabulary_file:
        effective_options |= {"--language", "--encoding"}
    ignored_options = [
        parameter.opts[0]
        for parameter in context.command.params
        if parameter.param_type_name == "option"
        and parameter.opts[0] not in effective_options
        and context.params[str(parameter.name)] != parameter.default
    ]
    if ignored_options:
        raise SemindexError(
            f"{', '.join(ignored_options)} would be ignored without FILES, because a model built "
            "from a vocabulary alone only matches names; provide labeled files or omit the option"
        )
