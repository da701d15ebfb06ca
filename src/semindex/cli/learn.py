"""`semindex learn`."""

from typing import Annotated

from typer import Option

import semindex
from semindex import SemindexError
from semindex.cli import options
from semindex.cli.info import format_manifest
from semindex.cli.streams import protect_inputs

VocabularyPath = Annotated[
    str | None,
    Option(
        "--vocabulary", metavar="FILE", help="A vocabulary with the names of new labels, or `mesh`."
    ),
]


@options.with_read_options
def update_indexer(
    read: options.ReadFunction,
    files: options.Files,
    output_directory: options.OutputModelDirectory,
    model_directory: options.ModelDirectory = None,
    vocabulary_path: VocabularyPath = None,
    thread_count: options.ThreadCount = None,
    device: options.Device = "auto",
) -> None:
    """Update a model with the labeled documents in FILES.

    The original training data is not required. --out must differ from --model.
    """
    from semindex.storage.model_directory import STARTER_DIRECTORY, check_model_destination

    if output_directory.resolve() == (model_directory or STARTER_DIRECTORY).resolve():
        raise SemindexError(
            f"{output_directory}: --out must differ from --model, because the base model is kept"
        )
    check_model_destination(output_directory)
    reader = read(*files)
    protect_inputs(output_directory, [*reader.input_paths, vocabulary_path])
    base_indexer = semindex.Indexer.load(model_directory, device=device)
    indexer = base_indexer.learn(reader, vocabulary_path, threads=thread_count)
    indexer.save(output_directory)
    print(format_manifest(indexer.manifest, str(output_directory)))
