"""The options for training a network."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Option

import semindex
from semindex.cli.options import Device, inject_options
from semindex.cli.streams import protect_inputs

if TYPE_CHECKING:
    from semindex.scorers.options import Aids

# The arguments are the model's output directory, and the path of a CRF.
type OpenAidsFunction = Callable[[Path, Path | None], AbstractContextManager[Aids]]

Encoder = Annotated[
    str | None,
    Option("--encoder", metavar="NAME|DIR", help="A Hugging Face encoder to fine-tune and add."),
]
WordVectorsPath = Annotated[
    Path | None,
    Option(
        "--word-vectors",
        metavar="FILE",
        help="A word2vec file for a network. Default: vectors trained on FILES.",
    ),
]
WikipediaPath = Annotated[
    Path | None,
    Option(
        "--wikipedia",
        metavar="FILE",
        help="A MediaWiki dump, or a table of titles and categories, for a network.",
    ),
]
CrfPath = Annotated[
    Path | None, Option("--crf", metavar="FILE", help="A CRF from `entities train`, for a network.")
]
EpochCount = Annotated[
    int | None, Option("--epochs", metavar="N", help="A network's maximum number of epochs.")
]
LearningRate = Annotated[
    float | None, Option("--learning-rate", metavar="RATE", help="A network's learning rate.")
]
Activation = Annotated[
    Literal["relu", "sigmoid"] | None,
    Option("--activation", help="A network's activation function."),
]
Resume = Annotated[
    bool, Option("--resume", help="Resume an interrupted training from its checkpoints.")
]


def load_aids(wikipedia_path: Path | None, crf_path: Path | None, **fields: Any) -> Aids:
    """Return `Aids` with the content of the two files, and the other `fields`."""
    return semindex.Aids(
        wikipedia=semindex.read_wikipedia(wikipedia_path) if wikipedia_path else None,
        crf=semindex.EntityTagger.load(crf_path) if crf_path else None,
        **fields,
    )


@inject_options
def with_network_options(
    encoder: Encoder = None,
    word_vectors_path: WordVectorsPath = None,
    wikipedia_path: WikipediaPath = None,
    epoch_count: EpochCount = None,
    learning_rate: LearningRate = None,
    activation: Activation = None,
    device: Device = "auto",
    resume: Resume = False,
) -> OpenAidsFunction:
    """Give a command a context manager that yields these options as `Aids`.

    Checkpoints are written beside the model, and removed if the block succeeds.
    """

    @contextmanager
    def open_aids(output_directory: Path, crf_path: Path | None) -> Iterator[Aids]:
        from semindex.storage.checkpoints import remove_checkpoints

        protect_inputs(output_directory, [word_vectors_path, wikipedia_path, crf_path])
        checkpoint_directory = Path(f"{output_directory.resolve()}.checkpoints")
        yield load_aids(
            wikipedia_path,
            crf_path,
            encoder=encoder,
            word_vectors=word_vectors_path,
            epochs=epoch_count,
            learning_rate=learning_rate,
            activation=activation,
            device=device,
            checkpoints=checkpoint_directory,
            resume=resume,
        )
        remove_checkpoints(checkpoint_directory)

    return open_aids
