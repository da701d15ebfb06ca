"""The records that an unfinished `fetch citations` has received, so that a rerun resumes."""

import sqlite3
import zlib
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path

from semindex.errors import SemindexError
from semindex.utils.files import translate_write_errors

_MAX_AGE_DAYS = 7  # NLM revises records, so older ones are fetched again
_SETUP_SQL = f"""
CREATE TABLE IF NOT EXISTS records (
    pmid TEXT PRIMARY KEY, fetched_at TEXT DEFAULT CURRENT_TIMESTAMP, xml BLOB NOT NULL
);
DELETE FROM records WHERE fetched_at < datetime('now', '-{_MAX_AGE_DAYS} days');
"""


class DownloadCheckpoint:
    """Compressed XML by PMID. Each batch is a transaction, so a crash loses at most one batch."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database

    def add_records(self, records: Mapping[str, bytes]) -> None:
        """Store each PMID's XML."""
        rows = [(pmid, zlib.compress(xml, 1)) for pmid, xml in records.items()]
        with self._database:
            self._database.executemany("REPLACE INTO records (pmid, xml) VALUES (?, ?)", rows)

    def read_record(self, pmid: str) -> bytes:
        """Return the XML of a stored PMID."""
        query = "SELECT xml FROM records WHERE pmid = ?"
        return zlib.decompress(self._database.execute(query, [pmid]).fetchone()[0])

    def list_pmids(self) -> set[str]:
        """Return every stored PMID."""
        return {pmid for (pmid,) in self._database.execute("SELECT pmid FROM records")}

    def get_latest_pmid(self) -> str | None:
        """Return the PMID that was stored last, or None if the checkpoint is empty."""
        query = "SELECT pmid FROM records ORDER BY rowid DESC LIMIT 1"
        return next((pmid for (pmid,) in self._database.execute(query)), None)


@contextmanager
def open_checkpoint(output_path: Path) -> Iterator[DownloadCheckpoint]:
    """Yield a checkpoint in a hidden file beside `output_path`.

    The file is kept only if the block raises and the checkpoint contains records.
    """
    path = None  # a pipe or device has no directory: SQLite then uses a temporary file
    if output_path.is_file() or not output_path.exists():
        target = output_path.resolve()
        path = target.with_name(f".{target.name[:100]}.download")
        with translate_write_errors(output_path):
            path.touch()
    should_keep = True
    try:
        with closing(sqlite3.connect(path or "")) as database:
            database.executescript(_SETUP_SQL)
            checkpoint = DownloadCheckpoint(database)
            try:
                yield checkpoint
            except BaseException:
                should_keep = checkpoint.get_latest_pmid() is not None
                raise
            should_keep = False
    except (sqlite3.Error, zlib.error) as error:
        raise SemindexError(
            f"{path or output_path}: cannot use the download checkpoint ({error}); "
            "check the free space, or delete the checkpoint to start again"
        ) from error
    finally:
        if path and not should_keep:
            path.unlink(missing_ok=True)
