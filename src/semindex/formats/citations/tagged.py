"""Records of tagged lines, as in RIS and MEDLINE, and the mark on the headings added to them."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import BinaryIO

from semindex.data.document import Document, TaggedRecord
from semindex.data.suggestion import Heading
from semindex.formats.file_format import OutputPairs, Tags
from semindex.formats.source import MAX_RECORD_BYTES, Source
from semindex.utils.surrogates import replace_surrogates

MACHINE_ASSIGNED_MARK = "[machine-assigned by semindex]"
DOI_PATTERN = re.compile(r"10\.\d{4,9}/\S+")
_MAX_PREAMBLE_LENGTH = 4000  # characters before the first record of an export
_LINE_OVERHEAD_BYTES = 8  # so that empty lines also count toward the size limit


def search_preamble(source: Source, pattern: re.Pattern[str]) -> re.Match[str] | None:
    """Search the start of `source`, where every line, even the first, follows a line break."""
    text = source.head_text.lstrip()[:_MAX_PREAMBLE_LENGTH]
    return pattern.search(f"\n{text}", 0, _MAX_PREAMBLE_LENGTH)


def split_records(
    source: Source, start_pattern: re.Pattern[str]
) -> Iterator[tuple[int, list[str]]]:
    """Yield the number of each line that matches `start_pattern`, and the lines up to the next.

    The first record also includes the lines before it.
    """
    lines: list[str] = []
    start_line_number = record_bytes = 0
    for line_number, line in source.read_lines():
        if start_pattern.match(line):
            if start_line_number:
                yield start_line_number, lines
                lines = []
                record_bytes = 0
            start_line_number = line_number
        lines.append(line)
        record_bytes += len(line) + _LINE_OVERHEAD_BYTES
        if record_bytes > MAX_RECORD_BYTES:
            raise source.build_size_error(start_line_number)
    if start_line_number:
        yield start_line_number, lines


def get_first_value(tags: Tags, *names: str) -> str:
    """Return the first non-empty value of the tags `names`, tried in order, or ""."""
    return next((value for name in names for value in tags.get(name, ()) if value), "")


def remove_marked_lines(lines: list[str]) -> list[str]:
    """Return `lines` without the machine-assigned headings of a previous run."""
    return [line for line in lines if not line.rstrip().endswith(MACHINE_ASSIGNED_MARK)]


def format_keyword(heading: Heading, *, with_star: bool = True) -> str:
    """Return the heading's name, marked as machine-assigned unless a reviewer accepted it."""
    name = collapse_whitespace(heading.starred_name if with_star else heading.name)
    return name if heading.accepted else f"{name} {MACHINE_ASSIGNED_MARK}"


def insert_lines(lines: list[str], index: int, new_lines: Iterable[str]) -> str:
    """Return the record `lines` as text, with `new_lines` inserted at `index`.

    They get the record's line ending. One that the record already has is skipped, unless empty.
    """
    line_ending = lines[0][len(lines[0].rstrip("\r\n")) :] or "\n"
    if not lines[-1].endswith(("\r", "\n")):
        lines = [*lines[:-1], lines[-1] + line_ending]
    terminated_lines = (line + line_ending for line in new_lines)
    added_lines = (line for line in terminated_lines if line == line_ending or line not in lines)
    return "".join([*lines[:index], *added_lines, *lines[index:]])


def collapse_whitespace(value: object) -> str:
    """Return `value` on one line, because text after a line break could be read as another tag."""
    return " ".join(str(value).split())


def write_records(
    pairs: OutputPairs,
    stream: BinaryIO,
    format_name: str,
    build_lines: Callable[[Document], list[str]],
    insert_headings: Callable[[list[str], Sequence[Heading]], str],
) -> None:
    """Write each document's input record if it is in `format_name`, or else `build_lines` of it.

    A suggestion's headings replace the machine-assigned headings of a previous run.
    """
    for document, suggestion in pairs:
        record = document.record
        if isinstance(record, TaggedRecord) and record.format == format_name:
            lines = record.lines
        else:
            lines = build_lines(document)
        if suggestion:
            lines = remove_marked_lines(lines)
        text = insert_headings(lines, suggestion.headings if suggestion else ())
        stream.write(replace_surrogates(text).encode())
