"""Exporting decisions: as the uploaded file with its headings, or as training data."""

from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from semindex.data.document import Document
from semindex.data.suggestion import Suggestion
from semindex.formats.reviewed import write_reviewed_file
from semindex.review.batch_repository import BatchRepository
from semindex.utils.files import strip_compression_suffix


def write_reviewed_batch(repository: BatchRepository, batch_id: int, stream: BinaryIO) -> str:
    """Write the upload with its headings, and return a file name for the output.

    The output has the upload's format if that can hold headings, and is JSON Lines otherwise.
    """
    suggestions = (
        # A stored id may be empty. The reader then uses the record's 1-based number.
        Suggestion(record.document.id or str(record.record_index + 1), record.build_headings())
        for record in repository.iter_records(batch_id)
    )
    with repository.open_upload(batch_id) as reader:
        suffix = write_reviewed_file(reader, suggestions, stream)
        return f"{strip_compression_suffix(Path(reader.paths[0])).stem}-reviewed{suffix}"


def iter_training_documents(repository: BatchRepository, project_id: str) -> Iterator[Document]:
    """Yield each of the project's records that has a decision, oldest batch first."""
    for batch in reversed(repository.list_batches()):
        if batch.project_id == project_id:
            for record in repository.iter_records(batch.id, reviewed_only=True):
                yield record.build_training_document()
