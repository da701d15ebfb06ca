"""Storage for batches: uploaded files, their records, and the decisions on those records."""

import shutil
import sqlite3
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import msgspec

from semindex.errors import SemindexError
from semindex.formats.reader import Reader, read
from semindex.review.database import ConflictError, Database, NotFoundError, encode_json_column
from semindex.review.records import (
    ReviewDecision,
    ReviewRecord,
    StoredDocument,
    StoredSuggestion,
    compute_expected_f1,
)
from semindex.utils.surrogates import replace_surrogates

_TEMPORARY_COPY_PREFIX = "semindex-copy-"
_SELECT_RECORDS = (
    "select number, revision, coalesce(verdicts, '{}'), suggested, document "
    "from records where batch = ?"
)


class BatchSummary(msgspec.Struct, frozen=True):
    """A batch's state. `reviewed_count` counts the records that have a decision."""

    id: int
    project_id: str = msgspec.field(name="project")
    file_name: str = msgspec.field(name="name")
    progress: float  # the fraction of the file that is indexed
    is_ready: int
    error: str | None
    record_count: int = msgspec.field(name="records")
    reviewed_count: int = msgspec.field(name="reviewed")


class DecisionSummary(msgspec.Struct, frozen=True):
    """`revision` is the sum of a batch's record revisions, so every change increases it."""

    reviewed_count: int
    revision: int


class ReviewQueue(msgspec.Struct, frozen=True):
    """A batch's record indices by ascending expected F1, and those that have a decision."""

    record_indices: list[int] = msgspec.field(name="numbers")
    reviewed_indices: list[int] = msgspec.field(name="reviewed")


class BatchRepository:
    """Each upload is stored unchanged, so that it can be exported with its headings."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def remove_temporary_copies(self) -> None:
        """Delete the files that `open_upload` left behind in a server that was killed."""
        for directory in self._database.directory.glob(f"{_TEMPORARY_COPY_PREFIX}*"):
            shutil.rmtree(directory, ignore_errors=True)

    def add_batch(self, project_id: str, file_name: str, encoding: str, content: bytes) -> int:
        """Store an upload, and return the batch's id. It has no records until it is indexed."""
        with self._database.open_transaction() as connection:
            [[batch_id]] = connection.execute(
                "insert into batches (project, name, encoding) values (?, ?, ?) returning id",
                (project_id, file_name, encoding),
            )
            connection.execute("insert into uploads values (?, ?)", (batch_id, content))
        return int(batch_id)

    @contextmanager
    def open_upload(self, batch_id: int) -> Iterator[Reader]:
        """Yield a reader of a temporary copy. It has the upload's name, for format detection."""
        with tempfile.TemporaryDirectory(
            prefix=_TEMPORARY_COPY_PREFIX, dir=self._database.directory, ignore_cleanup_errors=True
        ) as directory:
            query = (
                "select name, encoding, content from batches join uploads on id = batch "
                "where id = ?"
            )
            with self._database.open_connection() as connection:
                file_name, encoding, content = _fetch_row(connection, query, batch_id)
            path = Path(directory, file_name)
            path.write_bytes(content)
            del content
            try:
                # PubMed updates are not applied, so that record indices match the file's.
                yield read(path, encoding=encoding).select_file(path, None)
            except SemindexError as error:
                raise type(error)(str(error).replace(str(path), file_name)) from error

    def add_records(
        self,
        batch_id: int,
        first_index: int,
        records: Sequence[tuple[StoredDocument, list[StoredSuggestion]]],
        progress: float,
    ) -> None:
        """Store consecutive records, keeping those that an interrupted run already stored."""
        rows = [
            (
                batch_id,
                record_index,
                compute_expected_f1(suggestions),
                encode_json_column(suggestions),
                encode_json_column(document),
            )
            for record_index, (document, suggestions) in enumerate(records, first_index)
        ]
        with self._database.open_transaction() as connection:
            _update_batch(connection, batch_id, "progress", progress)
            connection.executemany(
                "insert or ignore into records (batch, number, certainty, suggested, document) "
                "values (?, ?, ?, ?, ?)",
                rows,
            )

    def mark_ready(self, batch_id: int) -> None:
        """Record that the batch has all of its records."""
        with self._database.open_transaction() as connection:
            _update_batch(connection, batch_id, "is_ready", True)

    def mark_failed(self, batch_id: int, message: str) -> None:
        """Record why indexing failed, and delete the batch's records."""
        message = replace_surrogates(message)  # it may contain the data directory's path
        with self._database.open_transaction() as connection:
            connection.execute("update batches set error = ? where id = ?", (message, batch_id))
            connection.execute("delete from records where batch = ?", (batch_id,))

    def list_batches(self) -> list[BatchSummary]:
        """Return the batches of all projects, newest first."""
        with self._database.open_connection() as connection:
            rows = connection.execute(
                "select id, project, name, progress, is_ready, error, "
                "(select count(*) from records where batch = id), "
                "(select count(*) from records where batch = id and verdicts is not null) "
                "from batches order by id desc"
            )
            return [BatchSummary(*row) for row in rows]

    def get_project_id(self, batch_id: int) -> str:
        """Return the batch's project. Raise `NotFoundError` unless the batch is ready."""
        query = "select project from batches where id = ? and is_ready"
        with self._database.open_connection() as connection:
            return str(_fetch_row(connection, query, batch_id)[0])

    def get_decision_summary(self, batch_id: int) -> DecisionSummary:
        """Return what `delete_batch` would discard, and the revision to pass to it."""
        with self._database.open_connection() as connection:
            return _fetch_decision_summary(connection, batch_id)

    def delete_batch(self, batch_id: int, confirmed_revision: int | None = None) -> None:
        """A batch that has decisions is deleted only if `confirmed_revision` is its current one."""
        with self._database.open_transaction() as connection:
            summary = _fetch_decision_summary(connection, batch_id)
            if summary.reviewed_count and summary.revision != confirmed_revision:
                raise ConflictError(
                    "this file has new decisions that were made elsewhere, so it was not deleted"
                )
            connection.execute("delete from batches where id = ?", (batch_id,))

    def get_review_queue(self, batch_id: int) -> ReviewQueue:
        """Return the order in which to review the batch's records."""
        query = "select number from records where batch = ?"
        with self._database.open_connection() as connection:
            record_indices, reviewed_indices = (
                [index for [index] in connection.execute(f"{query} {clause}", (batch_id,))]
                for clause in ("order by certainty, number", "and verdicts is not null")
            )
        return ReviewQueue(record_indices, reviewed_indices)

    def get_record(self, batch_id: int, record_index: int) -> ReviewRecord:
        """Return the record at `record_index` in the uploaded file."""
        with self._database.open_connection() as connection:
            return _fetch_record(connection, batch_id, record_index)

    def iter_records(self, batch_id: int, *, reviewed_only: bool = False) -> Iterator[ReviewRecord]:
        """Yield the batch's records in file order."""
        condition = "and verdicts is not null" if reviewed_only else ""
        query = f"{_SELECT_RECORDS} {condition} order by number"
        with self._database.open_connection() as connection:
            yield from map(_decode_record, connection.execute(query, (batch_id,)))

    def update_decisions(
        self,
        batch_id: int,
        record_index: int,
        expected_revision: int,
        changes: Mapping[str, ReviewDecision | None],
    ) -> ReviewRecord:
        """Apply `changes`, in which None clears a decision, and return the updated record."""
        with self._database.open_transaction() as connection:
            record = _fetch_record(connection, batch_id, record_index)
            if record.revision != expected_revision:
                raise ConflictError(
                    "this record was changed elsewhere, so your change was not saved"
                )
            decisions = {
                heading_id: decision
                for heading_id, decision in {**record.decisions, **changes}.items()
                if decision is not None
            }
            connection.execute(
                "update records set revision = revision + 1, verdicts = ? "
                "where batch = ? and number = ?",
                (encode_json_column(decisions) if decisions else None, batch_id, record_index),
            )
            return _fetch_record(connection, batch_id, record_index)


def _fetch_row(connection: sqlite3.Connection, query: str, *parameters: Any) -> Any:
    rows = connection.execute(query, parameters).fetchall()
    if not rows:
        raise NotFoundError("there is no such batch or record; it may have been deleted")
    return rows[0]


def _update_batch(connection: sqlite3.Connection, batch_id: int, column: str, value: float) -> None:
    """Raise `NotFoundError` if the batch was deleted, which ends its indexing."""
    query = f"update batches set {column} = ? where id = ? returning id"
    _fetch_row(connection, query, value, batch_id)


def _fetch_decision_summary(connection: sqlite3.Connection, batch_id: int) -> DecisionSummary:
    query = (
        "select count(verdicts), coalesce(sum(revision), 0) "
        "from batches left join records on id = batch where id = ? group by id"
    )
    return DecisionSummary(*_fetch_row(connection, query, batch_id))


def _fetch_record(connection: sqlite3.Connection, batch_id: int, record_index: int) -> ReviewRecord:
    row = _fetch_row(connection, f"{_SELECT_RECORDS} and number = ?", batch_id, record_index)
    return _decode_record(row)


def _decode_record(row: tuple[int, int, str, str, str]) -> ReviewRecord:
    record_index, revision, decisions_json, suggestions_json, document_json = row
    stored_document = msgspec.json.decode(document_json, type=StoredDocument)
    return ReviewRecord(
        record_index,
        revision,
        msgspec.json.decode(decisions_json, type=dict[str, ReviewDecision]),
        msgspec.json.decode(suggestions_json, type=list[StoredSuggestion]),
        stored_document.to_document(),
        stored_document.is_unknown_text,
    )
