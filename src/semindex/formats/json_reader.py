"""Reading documents from JSON Lines, a JSON array, or an array under a key (BioASQ and BioC)."""

import json
import re
from collections.abc import Iterator
from typing import Any

import msgspec

from semindex.data.document import Document
from semindex.data.field_mapping import build_document, build_table_record
from semindex.errors import SemindexError
from semindex.formats.annotations import bioc
from semindex.formats.jsonl import SURROGATE_ESCAPE_MESSAGE, decode_lines
from semindex.formats.source import MAX_RECORD_BYTES, Source

type _NumberedRecord = tuple[int, dict[str, Any]]  # the line number, and the object

_COLLECTION_KEY = re.compile(
    "articles|documents|records|citations|items|data|results", re.IGNORECASE
)
_COLLECTION_START = re.compile(
    rf"""["']({_COLLECTION_KEY.pattern})["']\s*[:=]\s*\[\s*[{{\]]""", re.IGNORECASE
)
_DOCUMENT_KEY = re.compile(r'"(title|text|abstract)"\s*:', re.IGNORECASE)
_BIOASQ_2013_START = re.compile(r"\A\s*\{'articles'=")  # its training files are not valid JSON
_WHITESPACE = re.compile(r"\s*")
_MIN_READ_LENGTH = 1 << 16
_MAX_TOKEN_LENGTH = 16  # an error this near the end of the buffer may be an incomplete token


def read_documents(source: Source) -> Iterator[Document]:
    for record_number, (line_number, record) in enumerate(_read_records(source), 1):
        if "passages" in record:
            yield bioc.convert_json_record(record, record_number, source, line_number)
        else:
            yield build_document(
                build_table_record(record),
                record_number,
                source.format_location(line_number),
                source.options.columns,
                is_table=False,
            )


def _read_records(source: Source) -> Iterator[_NumberedRecord]:
    text = source.head_text.lstrip()
    match = _COLLECTION_START.search(text)
    is_wrapped = match is not None and not _DOCUMENT_KEY.search(text, 0, match.start())
    if not is_wrapped and _is_first_line_object(text):  # the common case, and several times faster
        return decode_lines(source, dict[str, Any])
    return _JsonScanner(source, is_wrapped=is_wrapped).read_records()


def _is_first_line_object(text: str) -> bool:
    try:
        msgspec.json.decode(text.splitlines()[0], type=dict[str, Any])
    except msgspec.DecodeError, RecursionError, IndexError:
        return False
    return True


class _JsonScanner:
    """Stream records by scanning the brackets around them. `json` parses each record.

    `is_wrapped` means that the records are in an array under a key of a top-level object.
    """

    def __init__(self, source: Source, *, is_wrapped: bool) -> None:
        self._source = source
        self._is_wrapped = is_wrapped
        self._file = source.open_text()
        self._decode_value = json.JSONDecoder().raw_decode
        self._buffer = ""
        self._offset = 0
        self._line_number = 1
        self._refill_buffer()
        self._buffer = _BIOASQ_2013_START.sub('{"articles":', self._buffer)

    def read_records(self) -> Iterator[_NumberedRecord]:
        while character := self._peek_character():
            if character == "[":
                for _ in self._iterate_members("[", "]"):
                    yield from self._read_object()
            else:
                yield from self._read_object()

    def _read_object(self) -> Iterator[_NumberedRecord]:
        if not self._is_wrapped:
            yield self._read_record()
            return
        for _ in self._iterate_members("{", "}"):
            key = str(self._read_value())
            self._expect_character(":")
            if _COLLECTION_KEY.fullmatch(key) and self._peek_character() == "[":
                yield from (self._read_record() for _ in self._iterate_members("[", "]"))
            else:
                self._read_value()

    def _iterate_members(self, opening_bracket: str, closing_bracket: str) -> Iterator[None]:
        """Yield at the start of each member, which the caller must consume."""
        self._expect_character(opening_bracket)
        while self._peek_character() != closing_bracket:
            yield
            if self._peek_character() != closing_bracket:
                self._expect_character(",")
        self._expect_character(closing_bracket)

    def _read_record(self) -> _NumberedRecord:
        if self._peek_character() != "{":
            raise self._build_syntax_error(self._line_number, "expected an object")
        line_number = self._line_number
        record = self._read_value()
        try:
            msgspec.json.encode(record)
        except UnicodeEncodeError:
            raise self._build_syntax_error(line_number, SURROGATE_ESCAPE_MESSAGE) from None
        return line_number, record

    def _read_value(self) -> Any:
        self._peek_character()
        while True:
            try:
                value, end = self._decode_value(self._buffer, self._offset)
            except json.JSONDecodeError as error:
                is_near_end = error.pos > len(self._buffer) - _MAX_TOKEN_LENGTH
                if (is_near_end or error.msg.startswith("Unterminated")) and self._refill_buffer():
                    continue
                line_number = self._line_number + self._buffer.count("\n", self._offset, error.pos)
                cause = error.msg.removesuffix(" at")
                raise self._build_syntax_error(line_number, cause) from error
            except (RecursionError, ValueError) as error:
                cause = "a value is nested too deeply, or too long"
                raise self._build_syntax_error(self._line_number, cause) from error
            # A number at the end of the buffer may have more digits.
            if end < len(self._buffer) or not self._refill_buffer():
                self._advance_offset(end)
                return value

    def _peek_character(self) -> str:
        """Skip whitespace, and return the next character, or "" at the end of the input."""
        while True:
            whitespace = _WHITESPACE.match(self._buffer, self._offset)
            self._advance_offset(whitespace.end())  # type: ignore[union-attr]
            if self._offset < len(self._buffer) or not self._refill_buffer():
                return self._buffer[self._offset : self._offset + 1]

    def _expect_character(self, expected: str) -> None:
        if (character := self._peek_character()) != expected:
            cause = f"expected {expected}" if character else "the input is truncated"
            raise self._build_syntax_error(self._line_number, cause)
        self._offset += 1

    def _advance_offset(self, end: int) -> None:
        self._line_number += self._buffer.count("\n", self._offset, end)
        self._offset = end

    def _refill_buffer(self) -> bool:
        """Return whether there was more input.

        The unread text doubles in length, so that a long record is parsed only a few times.
        """
        unread_text = self._buffer[self._offset :]
        if len(unread_text) >= MAX_RECORD_BYTES:
            raise self._source.build_size_error(self._line_number)
        read_length = min(len(unread_text), MAX_RECORD_BYTES - len(unread_text))
        new_text = self._file.read(max(read_length, _MIN_READ_LENGTH))
        self._source.check_decoding(new_text, self._line_number + unread_text.count("\n"))
        if new_text:
            self._buffer = unread_text + new_text
            self._offset = 0
        return bool(new_text)

    def _build_syntax_error(self, line_number: int, cause: str) -> SemindexError:
        message = f"invalid JSON: {cause}; correct the file, or export it again"
        return self._source.build_error(line_number, message)
