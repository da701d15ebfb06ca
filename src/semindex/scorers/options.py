"""The options that users give for training a network."""

import hashlib
from collections.abc import Callable, Container, Iterable
from io import BufferedReader
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple

from semindex.errors import SemindexError
from semindex.storage.checkpoints import CheckpointOptions
from semindex.utils.files import AnyPath
from semindex.utils.progress import ignore_progress

if TYPE_CHECKING:
    from semindex.entities.crf import EntityTagger

SOURCE_OPTION_NAMES = frozenset({"word_vectors", "wikipedia", "crf"})
OPTIMIZER_OPTION_NAMES = frozenset({"epochs", "learning_rate"})


class NetworkOptions(NamedTuple):
    """The fields of `Aids` that scorers read. All but `device` affect the model."""

    word_vectors: AnyPath | None = None
    wikipedia: Iterable[tuple[str, str]] | None = None
    crf: EntityTagger | None = None
    epochs: int | None = None
    learning_rate: float | None = None
    activation: Literal["relu", "sigmoid"] | None = None
    encoder: AnyPath | None = None
    device: str = "auto"

    def get_model_option_names(self) -> list[str]:
        """Return the names of the options that are set and affect the model."""
        return [name for name in _MODEL_OPTION_NAMES if getattr(self, name) is not None]

    def compute_digests(self) -> dict[str, str]:
        """Return, for each option that affects the model, a string that identifies its content."""
        digests = {name: repr(getattr(self, name)) for name in _MODEL_OPTION_NAMES}
        if self.word_vectors is not None:
            with _open_word_vectors(self.word_vectors) as file:
                digests["word_vectors"] = hashlib.file_digest(file, "sha256").hexdigest()
        if self.crf is not None:
            digests["crf"] = hashlib.sha256(self.crf.content).hexdigest()
        if self.wikipedia is not None:
            digest = hashlib.sha256()
            for anchor_and_category in self.wikipedia:
                digest.update(repr(anchor_and_category).encode())
            digests["wikipedia"] = digest.hexdigest()
        return digests

    def validate_values(self) -> None:
        """Raise if a number is out of range, or if `word_vectors` cannot be read."""
        if self.word_vectors is not None:
            _open_word_vectors(self.word_vectors).close()
        for name in sorted(OPTIMIZER_OPTION_NAMES):
            value = getattr(self, name)
            if value is not None and not value > 0:
                raise SemindexError(
                    f"{name} (--{name.replace('_', '-')}) must be greater than 0, got {value}"
                )


_MODEL_OPTION_NAMES = [name for name in NetworkOptions._fields if name != "device"]


class Aids(NamedTuple):
    """Optional inputs and settings for training: the `aids` argument of the public functions."""

    word_vectors: AnyPath | None = None  # a word2vec file
    wikipedia: Iterable[tuple[str, str]] | None = None  # (anchor, category) pairs
    crf: EntityTagger | None = None
    epochs: int | None = None
    learning_rate: float | None = None
    activation: Literal["relu", "sigmoid"] | None = None
    encoder: AnyPath | None = None  # a name on the Hugging Face Hub, or a directory
    device: str = "auto"
    checkpoints: AnyPath | None = None  # a directory
    resume: bool = False
    report: Callable[[str], None] = ignore_progress  # receives a network's status messages

    def get_network_options(self) -> NetworkOptions:
        """Return the fields that scorers read."""
        return NetworkOptions._make(getattr(self, name) for name in NetworkOptions._fields)

    def get_checkpoint_options(self) -> CheckpointOptions:
        """Return the fields that control checkpoints."""
        return CheckpointOptions(Path(self.checkpoints) if self.checkpoints else None, self.resume)

    def select_options(self, names: Container[str]) -> Aids:
        """Return a copy with only `device` and the model options in `names`."""
        values = {name: getattr(self, name) for name in _MODEL_OPTION_NAMES if name in names}
        return Aids(device=self.device, **values)


DEFAULT_AIDS = Aids()


def _open_word_vectors(path: AnyPath) -> BufferedReader:
    try:
        return open(path, "rb")
    except OSError as error:
        raise SemindexError(
            f"{path}: cannot read word_vectors (--word-vectors): {error.strerror}"
        ) from error
