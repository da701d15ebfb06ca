"""Indexing an uploaded file into the records of its batch."""

import threading
from collections.abc import Iterator

from semindex.data.document import Document
from semindex.errors import SemindexError, format_error
from semindex.indexing.indexer import Indexer
from semindex.review.batch_repository import BatchRepository
from semindex.review.records import StoredDocument, StoredSuggestion
from semindex.text.batch import batch_documents

_MAX_RECORD_COUNT = 100_000
_MAX_CHARACTER_COUNT = 500_000_000  # of a batch's titles and texts, after decompression
_MIN_SUGGESTION_SCORE = 0.15  # of a heading that is shown although it is not assigned
_RECORD_CHUNK_SIZE = 256


def index_upload(
    repository: BatchRepository,
    batch_id: int,
    indexer: Indexer,
    stop_event: threading.Event | None = None,
) -> None:
    """Store the batch's records, and mark it as ready or failed.

    If `stop_event` is set, the batch is left unfinished. A later call reads it from the start.
    """
    try:
        with repository.open_upload(batch_id) as reader:
            record_count = 0
            character_count = 0
            for documents in batch_documents(reader, _RECORD_CHUNK_SIZE):
                character_count += sum(len(d.title) + len(d.text) for d in documents)
                _check_batch_size(record_count + len(documents), character_count)
                records = list(_index_documents(documents, indexer))
                progress = reader.bytes_read / (reader.total_bytes or 1)
                repository.add_records(batch_id, record_count, records, progress)
                record_count += len(records)
                if stop_event and stop_event.is_set():
                    return
        repository.mark_ready(batch_id)
    except Exception as error:  # the page polls until the batch is ready or has an error
        repository.mark_failed(batch_id, format_error(error))


def _check_batch_size(record_count: int, character_count: int) -> None:
    if record_count > _MAX_RECORD_COUNT or character_count > _MAX_CHARACTER_COUNT:
        raise SemindexError(
            f"a batch is limited to {_MAX_RECORD_COUNT:,} records and "
            f"{_MAX_CHARACTER_COUNT // 10**6} MB of text; split the file"
        )


def _index_documents(
    documents: list[Document], indexer: Indexer
) -> Iterator[tuple[StoredDocument, list[StoredSuggestion]]]:
    manifest = indexer.manifest
    threshold = min(manifest.threshold or _MIN_SUGGESTION_SCORE, _MIN_SUGGESTION_SCORE)
    results = indexer.suggest(documents, threshold=threshold, threads=1)
    for document, result in zip(documents, results, strict=True):
        suggestions = [
            StoredSuggestion(h.id, h.name, h.score, manifest.is_assigned(rank, h.score), h.is_major)
            for rank, h in enumerate(result.headings)
        ]
        yield StoredDocument.from_document(document, is_unknown_text=result.unfamiliar), suggestions
