"""Reading documents from files, directories and archives in any input format."""

import logging
import os
from array import array
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property, partial
from itertools import batched, chain, compress, count
from pathlib import Path

from semindex.data.columns import ColumnOverrides
from semindex.data.document import Deletion, Document
from semindex.errors import SemindexError
from semindex.formats.archive import read_zip
from semindex.formats.citations import plain, pubmed_scan
from semindex.formats.detection import detect_format
from semindex.formats.discovery import InputFile, find_input_files, find_sidecar_paths
from semindex.formats.file_format import FileFormat
from semindex.formats.pubmed_updates import apply_current_mask, build_current_masks, get_record_key
from semindex.formats.registry import get_input_format, validate_input_format
from semindex.formats.signatures import ZIP_SUFFIX
from semindex.formats.source import STANDARD_INPUT, ReadOptions, Source, open_source
from semindex.utils.files import AnyPath

logger = logging.getLogger(__name__)

_KEY_CHUNK_SIZE = 1 << 16


class Reader:
    """A stream of the documents in `paths`, in order. It can be iterated more than once.

    With several PubMed files, it omits each citation that another record revises or deletes.
    """

    def __init__(self, paths: tuple[AnyPath, ...], options: ReadOptions) -> None:
        for path in paths:
            if not isinstance(path, str | os.PathLike):
                raise SemindexError(
                    f"a path has the type {type(path).__name__}; pass each as a string or a Path"
                )
        self.paths = paths
        self.options = options
        self._completed_bytes = 0
        self._current_source: Source | None = None
        self._masks: dict[int, bytes] | None = None  # by file index; None builds them on iteration

    def __iter__(self) -> Iterator[Document]:
        masks = self._build_masks() if self._masks is None else self._masks
        deletion_count = 0
        for record in self._read_records(masks):
            if isinstance(record, Document):
                yield record
            else:
                deletion_count += 1
        if deletion_count:
            logger.warning("skipped %d notices of deleted citations", deletion_count)

    @property
    def name(self) -> str:
        """The paths as one string, for messages."""
        return ", ".join(map(str, self.paths))

    @cached_property
    def files(self) -> list[InputFile]:
        """The files to read, in order. Directories are listed once."""
        return find_input_files(self.paths)

    @property
    def input_paths(self) -> list[AnyPath]:
        """Every file that is read, including those that hold labels or annotations."""
        return [*(file.path for file in self.files), *find_sidecar_paths(self.files)]

    @cached_property
    def total_bytes(self) -> int | None:
        """The size of `files` on disk, or None if one of them is a pipe."""
        paths = [file.path for file in self.files]
        if all(str(path) != STANDARD_INPUT and os.path.isfile(path) for path in paths):
            return sum(map(os.path.getsize, paths))
        return None

    @property
    def bytes_read(self) -> int:
        """The part of `total_bytes` that the current iteration has consumed."""
        source = self._current_source
        return self._completed_bytes + (source.raw_stream.position if source else 0)

    def list_current_documents(self, *, keep_records: bool = False) -> list[Document]:
        """Return the documents after PubMed's revisions and deletions, even within one file.

        `Document.record` is dropped to save memory, unless `keep_records` is set.
        """
        documents: list[Document] = []

        def add_document(document: Document) -> None:
            if not keep_records:
                document.record = None
            documents.append(document)

        return [documents[index] for index in self.collect_documents(add_document)]

    def collect_documents(self, add_document: Callable[[Document], object]) -> Sequence[int]:
        """Call `add_document` with every document, and return the indices of the current ones."""

        def generate_keys() -> Iterator[int]:
            for record in self._read_records({}):
                if isinstance(record, Document):
                    add_document(record)
                yield get_record_key(record)

        key_chunks = batched(generate_keys(), _KEY_CHUNK_SIZE, strict=False)
        masks = build_current_masks(array("q", keys) for keys in key_chunks)
        return array("q", compress(count(), chain.from_iterable(masks)))

    def select_file(self, path: Path, directory: Path | None, mask: bytes | None = None) -> Reader:
        """Return a reader of one of `files`, whose documents have the same ids as in this one.

        It omits the PubMed citations whose byte in `mask` is 0.
        """
        reader = Reader((path,), self.options)
        reader.files = [InputFile(path, directory)]
        reader._masks = {} if mask is None else {0: mask}
        return reader

    def has_pubmed_records(self, file_index: int = 0) -> bool:
        """Return whether `files[file_index]` is PubMed XML, or an archive that may contain it."""
        path, directory = self.files[file_index]
        if not pubmed_scan.may_contain_pubmed(path):
            return False
        try:
            with open_source(path, self.options) as source:
                file_format = self._resolve_format(source, directory)
        except SemindexError:
            return False  # the error is reported when the file is read
        return file_format.is_versioned or file_format.is_zip

    def read_pubmed_keys(self, file_index: int = 0) -> array[int]:
        """Return the keys of the PubMed records in `files[file_index]`, as `pack_key` gives."""
        path, directory = self.files[file_index]
        with open_source(path, self.options) as source:
            if source.is_blank:
                return array("q")  # this is reported when the file is read
            if (keys := pubmed_scan.scan_keys(source)) is not None:
                return keys
        with open_source(path, self.options) as source:
            records = self._read_source(source, directory)
            return array("q", (get_record_key(r) for r in records if r.version is not None))

    def _build_masks(self) -> dict[int, bytes]:
        """A single file argument, like a pipe, is streamed unmasked, with no first pass."""
        if len(self.files) == 1:
            [(path, directory)] = self.files
            if directory is None and Path(path).suffix.lower() != ZIP_SUFFIX:
                return {}
        file_indices = list(filter(self.has_pubmed_records, range(len(self.files))))
        masks = build_current_masks(map(self.read_pubmed_keys, file_indices))
        return dict(zip(file_indices, masks, strict=True))

    def _read_records(self, masks: dict[int, bytes]) -> Iterator[Document | Deletion]:
        self._completed_bytes = 0
        self._current_source = None
        document_count = title_only_count = blank_count = 0
        for file_index, (path, directory) in enumerate(self.files):
            with open_source(path, self.options) as source:
                self._completed_bytes = self.bytes_read
                self._current_source = source
                records = self._read_source(source, directory)
                if file_index in masks:
                    records = apply_current_mask(records, masks[file_index], source)
                for record in records:
                    if isinstance(record, Document):
                        document_count += 1
                        if not record.text:
                            title_only_count += bool(record.title)
                            blank_count += bool(record.record and not record.title)
                    yield record
        if blank_count:
            logger.warning("%d records have neither a title nor a text", blank_count)
        if title_only_count:
            logger.warning(
                "%d of %d records have a title but no abstract, which lowers accuracy; "
                "`semindex fetch citations --pmids FILE` downloads the abstracts that PubMed has",
                title_only_count,
                document_count,
            )

    def _resolve_format(self, source: Source, directory: Path | None) -> FileFormat:
        if self.options.format:
            return get_input_format(self.options.format)
        return self._detect_format(source, directory)

    def _detect_format(self, source: Source, directory: Path | None) -> FileFormat:
        """Subclasses override this to change detection."""
        return detect_format(source)

    def _read_source(self, source: Source, directory: Path | None) -> Iterator[Document | Deletion]:
        """Yield the records of one file or archive member. Subclasses override this too."""
        file_format = self._resolve_format(source, directory)
        assert file_format.read
        if not file_format.is_single_document and source.is_blank:
            if len(self.files) == 1:
                raise source.build_error(None, "the file is empty; export it again")
            logger.warning("%s is empty", source.name)
            return
        records: Iterable[Document | Deletion]
        if file_format.is_zip:
            read_member = partial(self._read_source, directory=None)
            records = read_zip(source, file_format.read, read_member)
        else:
            records = file_format.read(source)
        text_directory = directory if file_format.is_single_document else None
        is_empty = True
        for record in records:
            if text_directory is not None and isinstance(record, Document):
                plain.add_directory_fields(record, source, text_directory)
            is_empty = False
            yield record
        if is_empty:
            raise source.build_error(
                None,
                f"read as {file_format.name}, it has no record; check it, or set --input-format",
            )


def read(
    *paths: AnyPath,
    format: str | None = None,
    encoding: str = "utf-8",
    id_column: str | None = None,
    title_column: str | None = None,
    text_column: str | None = None,
    labels_column: str | None = None,
    patient_column: str | None = None,
) -> Reader:
    """Stream the documents in files and directories. Format and columns are detected by default."""
    columns = ColumnOverrides(
        id_column, title_column, text_column, labels_column, patient=patient_column
    )
    return Reader(paths, ReadOptions(validate_input_format(format), encoding, columns))
