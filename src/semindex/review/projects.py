"""A served model, and the versions that are trained from it."""

import shutil
import threading
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

import msgspec
from msgspec import field

from semindex.data.document import Document
from semindex.data.vocabulary import Concept, Vocabulary
from semindex.errors import SemindexError
from semindex.indexing.indexer import Indexer
from semindex.review.autocomplete import AutocompleteIndex
from semindex.review.batch_repository import BatchRepository
from semindex.review.database import Database, NotFoundError, encode_json_column
from semindex.review.export import iter_training_documents
from semindex.storage.vocabularies import decode_vocabulary, encode_vocabulary

_MAX_VERSION_COUNT = 5  # besides the base model
_SET_ACTIVE_VERSION = "replace into in_use values (?, ?)"


class ModelVersion(msgspec.Struct, frozen=True):
    """Number 0 is the base model."""

    number: int
    document_count: int = field(name="documents")
    created_at: str = field(name="created")


class ActiveModel(NamedTuple):
    """A request reads this once, so that it uses one version even if another is activated."""

    version_number: int
    indexer: Indexer
    autocomplete_index: AutocompleteIndex
    activation_time: datetime


class ApiExample(NamedTuple):
    """A labeled document from the `learn` route, and the concepts that it adds to the model."""

    document: Document
    new_concepts: list[Concept]


class _StoredApiDocument(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The fields of `ApiExample.document` that `lessons.document` stores."""

    title: str = field(name="title")
    text: str = field(name="text")
    journal: str | None = field(name="journal")
    year: int | None = field(name="year")
    labels: Sequence[str] | None = field(name="labels")


class Project:
    """Each version is trained from the base model, so that no example is learned twice."""

    def __init__(self, project_id: str, base_indexer: Indexer, database: Database) -> None:
        self.id = project_id
        self._base_indexer = base_indexer
        self._database = database
        # With the checksum in the key, a retrained base model starts without versions.
        self._model_key = f"{project_id}-{base_indexer.manifest.checksum:08x}"
        self._lock = threading.Lock()
        self.active_model = self._load_version(self._read_active_version_number(), None)

    def list_versions(self) -> list[ModelVersion]:
        """Return the available versions, oldest first."""
        query = "select number, documents, created from versions where model = ? order by number"
        with self._database.open_connection() as connection:
            rows = connection.execute(query, (self._model_key,))
            return [ModelVersion(0, 0, ""), *(ModelVersion(*row) for row in rows)]

    def activate_version(self, version_number: int) -> None:
        """Serve an existing version, also after a restart."""
        with self._lock:
            if version_number not in [version.number for version in self.list_versions()]:
                raise NotFoundError(f"there is no version {version_number} of this model")
            model = self._load_version(version_number, self.active_model)
            with self._database.open_connection() as connection:
                connection.execute(_SET_ACTIVE_VERSION, (self._model_key, version_number))
            self.active_model = model

    def train_version(self, new_examples: Sequence[ApiExample] = ()) -> None:
        """Train and activate a version on all decisions, all stored examples and `new_examples`.

        `new_examples` are stored only if the training succeeds.
        """
        with self._lock:
            examples = [*self._read_api_examples(), *new_examples]
            documents = list(iter_training_documents(BatchRepository(self._database), self.id))
            documents += [example.document for example in examples]
            if not documents:
                raise SemindexError("there is nothing to learn from yet; review some records first")
            concepts_by_id = {c.id: c for example in examples for c in example.new_concepts}
            previous_numbers = [version.number for version in self.list_versions()]
            version_number = previous_numbers[-1] + 1
            self._base_indexer.learn(documents, Vocabulary(concepts_by_id.values())).save(
                self._get_version_directory(version_number)
            )
            model = self._load_version(version_number, self.active_model)
            expired_numbers = [*previous_numbers[1:], version_number][:-_MAX_VERSION_COUNT]
            self._commit_version(version_number, len(documents), new_examples, expired_numbers)
            self.active_model = model
            for number in expired_numbers:
                shutil.rmtree(self._get_version_directory(number), ignore_errors=True)

    def _commit_version(
        self,
        version_number: int,
        document_count: int,
        new_examples: Sequence[ApiExample],
        expired_numbers: Sequence[int],
    ) -> None:
        with self._database.open_transaction() as connection:
            connection.executemany(
                "insert into lessons values (?, ?, ?)",
                [(self.id, *_encode_example(example)) for example in new_examples],
            )
            connection.execute(
                "insert into versions (model, number, documents) values (?, ?, ?)",
                (self._model_key, version_number, document_count),
            )
            connection.execute(_SET_ACTIVE_VERSION, (self._model_key, version_number))
            connection.executemany(
                "delete from versions where model = ? and number = ?",
                [(self._model_key, number) for number in expired_numbers],
            )

    def _read_active_version_number(self) -> int:
        query = "select number from in_use where model = ?"
        with self._database.open_connection() as connection:
            row = connection.execute(query, (self._model_key,)).fetchone()
        # The user may have deleted the version's directory.
        return int(row[0]) if row and self._get_version_directory(row[0]).is_dir() else 0

    def _read_api_examples(self) -> list[ApiExample]:
        query = "select document, concepts from lessons where project = ? order by rowid"
        with self._database.open_connection() as connection:
            return [_decode_example(*row) for row in connection.execute(query, (self.id,))]

    def _get_version_directory(self, version_number: int) -> Path:
        return self._database.directory / "models" / f"{self._model_key}-{version_number}"

    def _load_version(self, version_number: int, previous: ActiveModel | None) -> ActiveModel:
        """Also index one text, so that no request waits for the kernels to load."""
        indexer = self._base_indexer
        if version_number:
            indexer = Indexer.load(self._get_version_directory(version_number))
        warmup_text = f"A study of {indexer.vocabulary.concepts[0].name}."
        list(indexer.suggest(warmup_text, limit=5, explain=True, threads=1))
        if previous and previous.indexer.manifest.vocabulary == indexer.manifest.vocabulary:
            autocomplete_index = previous.autocomplete_index
        else:
            autocomplete_index = AutocompleteIndex(indexer.vocabulary, indexer.label_frequencies)
        return ActiveModel(version_number, indexer, autocomplete_index, datetime.now(UTC))


def _encode_example(example: ApiExample) -> tuple[str, str]:
    """Return the columns `lessons.document` and `lessons.concepts`."""
    document = example.document
    stored_document = _StoredApiDocument(
        document.title, document.text, document.journal, document.year, document.labels
    )
    concepts_json = encode_vocabulary(Vocabulary(example.new_concepts)).decode()
    return encode_json_column(stored_document), concepts_json


def _decode_example(document_json: str, concepts_json: str) -> ApiExample:
    stored_document = msgspec.json.decode(document_json, type=_StoredApiDocument)
    document = Document(**msgspec.structs.asdict(stored_document))
    return ApiExample(document, decode_vocabulary(concepts_json.encode(), "").concepts)
