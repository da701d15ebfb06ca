"""Reading ZIP archives of exports."""

import zipfile
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import PurePath

from semindex.formats.discovery import select_document_files
from semindex.formats.signatures import OFFICE_MANIFEST_NAME, is_zip
from semindex.formats.source import Source, open_source


def read_zip[Record](
    source: Source,
    read_office_document: Callable[[Source], Iterable[Record]],
    read_member: Callable[[Source], Iterable[Record]],
) -> Iterator[Record]:
    """Yield the records of an Office document, or else those of each member of the archive."""
    with source.open_seekable() as file:
        try:
            with zipfile.ZipFile(file) as archive:
                if OFFICE_MANIFEST_NAME in archive.namelist():
                    yield from read_office_document(source)
                else:
                    yield from _read_members(source, archive, read_member)
        except (NotImplementedError, RuntimeError, ValueError, OSError) as error:
            raise source.build_error(
                None,
                "the archive is corrupt, encrypted or of an unsupported type; extract it, or save "
                "it again",
            ) from error


def _read_members[Record](
    source: Source, archive: zipfile.ZipFile, read_member: Callable[[Source], Iterable[Record]]
) -> Iterator[Record]:
    entries = {PurePath(info.filename): info for info in archive.infolist() if not info.is_dir()}
    source.check_expansion(
        sum(entry.file_size for entry in entries.values()),
        sum(entry.compress_size for entry in entries.values()),
    )
    for path in select_document_files(list(entries), source.name):
        opener = partial(archive.open, entries[path])
        with open_source(f"{source.name}/{path}", source.options, opener) as member:
            if is_zip(member) or member.head != member.raw_stream.head:
                message = "the member is compressed twice; extract the archive first"
                raise member.build_error(None, message)
            yield from read_member(member)
