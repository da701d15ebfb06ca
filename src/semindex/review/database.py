"""The review database: one SQLite file with a versioned schema."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from semindex.errors import SemindexError
from semindex.utils.files import translate_write_errors
from semindex.utils.surrogates import encode_json

_APPLICATION_ID = 0x534D4458  # "SMDX"
_BUSY_TIMEOUT_SECONDS = 60
# Script i upgrades the schema from version i to version i + 1. A released script never changes.
_MIGRATIONS = [
    """
    create table batches (
        id integer primary key autoincrement, project text not null, name text not null,
        encoding text not null, created text not null default current_timestamp,
        progress real not null default 0, is_ready integer not null default 0, error text
    );
    create table uploads (
        batch integer primary key references batches on delete cascade, content blob not null
    );
    create table records (
        batch integer not null references batches on delete cascade, number integer not null,
        certainty real not null, revision integer not null default 0, verdicts text,
        suggested text not null, document text not null, primary key (batch, number)
    );
    create index queue on records (batch, certainty, number);
    create index reviewed on records (batch, number) where verdicts is not null;
    create table lessons (project text not null, document text not null, concepts text not null);
    create table versions (
        model text not null, number integer not null, documents integer not null,
        created text not null default current_timestamp, primary key (model, number)
    );
    create table in_use (model text primary key, number integer not null)
    """
]


class DatabaseError(SemindexError):
    """SQLite failed, for a reason other than the request, such as a full disk."""


class NotFoundError(SemindexError):
    """The project, batch, record or version does not exist."""


class ConflictError(SemindexError):
    """Another client changed the record or the batch after the revision in the request."""


class Database:
    """Each operation opens its own connection, so threads and processes may share the file."""

    def __init__(self, data_directory: Path) -> None:
        self.directory = data_directory
        self.path = data_directory / "review.sqlite"
        with translate_write_errors(data_directory):
            data_directory.mkdir(0o700, parents=True, exist_ok=True)
        with self.open_transaction() as connection:
            self._migrate_schema(connection)
        with self.open_connection() as connection:
            connection.execute("pragma journal_mode = wal")  # readers then never wait for a writer

    @contextmanager
    def open_connection(self) -> Iterator[sqlite3.Connection]:
        """Yield a connection in autocommit mode: each statement is durable when it returns."""
        try:
            connection = sqlite3.connect(
                self.path, timeout=_BUSY_TIMEOUT_SECONDS, isolation_level=None
            )
            with closing(connection):
                connection.executescript(
                    "pragma synchronous = full; pragma foreign_keys = on; pragma secure_delete = on"
                )
                yield connection
        except sqlite3.DatabaseError as error:
            hint = "check the file and the disk's free space"
            raise DatabaseError(f"{self.path}: the database failed ({error}); {hint}") from error

    @contextmanager
    def open_transaction(self) -> Iterator[sqlite3.Connection]:
        """Yield a connection that holds the write lock, and commits if the block succeeds."""
        with self.open_connection() as connection, connection:
            connection.execute("begin immediate")
            yield connection

    def _migrate_schema(self, connection: sqlite3.Connection) -> None:
        [[application_id]] = connection.execute("pragma application_id")
        [[schema_version]] = connection.execute("pragma user_version")
        [[object_count]] = connection.execute("select count(*) from sqlite_master")
        if object_count and application_id != _APPLICATION_ID:
            raise SemindexError(
                f"{self.path}: this is not a review database; set --data to another directory"
            )
        if schema_version > len(_MIGRATIONS):
            raise SemindexError(
                f"{self.path}: the database has the newer format {schema_version}, and this "
                f"semindex reads format {len(_MIGRATIONS)}; upgrade semindex"
            )
        for script in _MIGRATIONS[schema_version:]:
            for statement in script.split(";"):  # `executescript` would commit the transaction
                connection.execute(statement)
        connection.execute(f"pragma application_id = {_APPLICATION_ID}")
        connection.execute(f"pragma user_version = {len(_MIGRATIONS)}")


def encode_json_column(value: object) -> str:
    """Return `value` as the text of a JSON column."""
    return encode_json(value).decode()
