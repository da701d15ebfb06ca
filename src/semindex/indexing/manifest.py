"""The schema of an indexer's manifest.json. The JSON keys and their order are stored format."""

from typing import Any

from msgspec import UNSET, Struct, UnsetType, field

from semindex.data.vocabulary import Vocabulary
from semindex.indexing.preset import Preset
from semindex.storage.model_directory import INDEXER_FORMAT
from semindex.storage.vocabularies import compute_vocabulary_sha256


class VocabularySummary(Struct, frozen=True, forbid_unknown_fields=True):
    """The identity of a vocabulary: equal summaries mean that two models share it."""

    name: str
    concept_count: int = field(name="size")
    sha256: str


class TrainingSummary(Struct, frozen=True, forbid_unknown_fields=True):
    """Statistics of the training data."""

    file_names: list[str] = field(name="files")  # never paths
    document_count: int = field(name="documents")
    seen_label_count: int = field(name="labels_seen")
    labels_per_document: float
    year_range: tuple[int, int] | None = field(name="years")  # inclusive
    seed: int
    # The documents added by `learn`, which the validation scores do not reflect.
    learned_document_count: int = field(default=0, name="learned")
    # The number of distinct patient ids. It is unset if no training document had one.
    patient_count: int | UnsetType = field(default=UNSET, name="patients")
    # `year_range` without its sparse tails. Where it is unset, `get_covered_years` estimates it.
    covered_years: tuple[int, int] | UnsetType | None = UNSET


class ValidationScores(Struct, frozen=True, forbid_unknown_fields=True):
    """Micro-averaged scores on training documents held out from the scorers and the ranker."""

    document_count: int = field(name="documents")
    precision: float
    recall: float
    f1: float
    candidate_recall: float
    major_f1: float | None = None


class Manifest(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A model's metadata. It has no timestamp, so the same data and seed give the same bytes."""

    format: str = INDEXER_FORMAT.name
    format_version: int = INDEXER_FORMAT.version
    package_version: str
    description: str
    vocabulary: VocabularySummary
    training: TrainingSummary
    validation: ValidationScores | None  # None for a model built from a vocabulary alone
    is_single_label: bool = field(name="single_label")
    threshold: float
    # For the probability that a heading applies and is major. None if the model marks none.
    major_threshold: float | None = None
    preset: Preset
    # Stored name to file name. A file name contains the file's checksum.
    component_files: dict[str, str] = field(default_factory=dict, name="files")
    checksum: int = 0  # of the other fields

    def is_assigned(self, rank: Any, score: Any) -> Any:
        """Return whether the model's rule assigns a heading, for numbers or arrays.

        `rank` is 0 for a document's best heading.
        """
        return (score >= self.threshold) & ((rank == 0) | (not self.is_single_label))


def summarize_vocabulary(vocabulary: Vocabulary) -> VocabularySummary:
    """Return the name, size and hash of `vocabulary`."""
    sha256 = compute_vocabulary_sha256(vocabulary)
    return VocabularySummary(vocabulary.name, len(vocabulary), sha256)
