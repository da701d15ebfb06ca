"""Opening and decompressing an input, and building errors that give a location in it."""

import bz2
import codecs
import io
import lzma
import re
import shutil
import sys
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import IO, Any

from isal import igzip, isal_zlib

from semindex.data.columns import NO_OVERRIDES, ColumnOverrides
from semindex.errors import SemindexError
from semindex.utils.files import AnyPath, strip_compression_suffix
from semindex.utils.surrogates import check_path_encoding

STANDARD_INPUT = "-"
MAX_RECORD_BYTES = 16 << 20
MAX_COMPRESSION_RATIO = 300  # real exports have ratios from 3 to 30
_UNCHECKED_BYTES = 4 << 20  # the ratio is not limited up to this uncompressed size
_HEAD_BYTES = 1 << 16
_MAX_BLANK_BYTES = 1000
_BUFFER_BYTES = 1 << 20  # large, because each read releases the GIL and waits to reacquire it
_MAX_READ_BYTES = 1 << 13  # small, because a decompressor's read-ahead would hide the ratio
_DECOMPRESSORS: dict[bytes, Callable[[Any], Any]] = {  # by magic number
    b"\x1f\x8b": igzip.open,  # faster than the standard library's gzip
    b"\xfd7zXZ\x00": lzma.open,
    **{b"BZh%d1AY&SY" % level: bz2.open for level in range(1, 10)},
}
_READ_ERRORS: Any = (
    OSError,
    EOFError,
    zlib.error,
    isal_zlib.error,
    lzma.LZMAError,
    zipfile.BadZipFile,
)
_XML_COMMENT = re.compile(r"(?s)<!--.*?(-->|$)")
_XML_START_TAG = re.compile(r"<(?![?!])(?:[\w.-]+:)?([\w.-]+)[\s/>]")


@dataclass(frozen=True)
class ReadOptions:
    """Settings that cannot be detected from the input, or that override detection."""

    format: str | None = None
    encoding: str = "utf-8"
    columns: ColumnOverrides = NO_OVERRIDES
    annotated: bool = False  # whether to read and validate span annotations


class PeekableStream(io.RawIOBase):
    """A stream whose first bytes are available as `head` without being consumed.

    A pipe cannot seek, and its `peek` may return a single byte. `check_position` is called with
    the number of bytes consumed after each read.
    """

    def __init__(self, stream: Any, check_position: Callable[[int], None] = lambda _: None) -> None:
        self.head: bytes = stream.read(_HEAD_BYTES)
        self.position = 0
        self._head_stream = io.BytesIO(self.head)
        self._stream = stream
        self._check_position = check_position

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        buffer = memoryview(buffer)[:_MAX_READ_BYTES]
        byte_count: int = self._head_stream.readinto(buffer) or self._stream.readinto(buffer)
        self.position += byte_count
        self._check_position(self.position)
        return byte_count


@dataclass
class Source:
    """An open input. Its methods take line numbers that start at 1, or None for the whole file."""

    name: str
    head: bytes  # the first bytes of `stream`, for format detection
    stream: IO[bytes]  # decompressed
    raw_stream: PeekableStream  # not decompressed
    options: ReadOptions
    _seekable_copy: IO[bytes] | None = field(default=None, init=False)

    @cached_property
    def path(self) -> Path:
        """`name` without a compression suffix."""
        return strip_compression_suffix(Path(self.name))

    @cached_property
    def suffix(self) -> str:
        return self.path.suffix.lower()

    @cached_property
    def head_text(self) -> str:
        """`head` decoded, without a byte order mark."""
        return self.head.decode(self._codec_name, "replace").lstrip("\ufeff")

    @cached_property
    def xml_root_name(self) -> str | None:
        """The local name of the root element, or None if the input does not start like XML."""
        text = self.head_text.lstrip()
        match = _XML_START_TAG.search(_XML_COMMENT.sub("", text)) if text.startswith("<") else None
        return match[1] if match else None

    @property
    def is_blank(self) -> bool:
        """Whether the input is empty, or short and all whitespace."""
        return not self.head_text.strip() and len(self.head) < _MAX_BLANK_BYTES

    def open_text(self) -> io.TextIOWrapper:
        """Return `stream` as text, with line endings unchanged.

        Undecodable bytes become surrogates, so that `check_decoding` can report their line.
        """
        return io.TextIOWrapper(self.stream, self._codec_name, "surrogateescape", newline="")

    def check_decoding(self, text: str, line_number: int) -> None:
        """Raise if `text`, which starts at `line_number`, had undecodable bytes."""
        try:
            text.encode()
        except UnicodeEncodeError as error:
            error_line_number = line_number + text.count("\n", 0, error.start)
            raise self.build_encoding_error(error_line_number) from None

    def read_lines(self) -> Iterator[tuple[int, str]]:
        """Yield each line number and line, including its ending: LF, CRLF or CR."""
        read_line = self.open_text().readline
        line_number = 0
        while line := read_line(MAX_RECORD_BYTES + 1):
            line_number += 1
            if len(line) > MAX_RECORD_BYTES:
                raise self.build_size_error(line_number)
            if not line.isascii():
                self.check_decoding(line, line_number)
                line = line.lstrip("\ufeff")  # concatenated exports have inner byte order marks
            yield line_number, line

    @contextmanager
    def open_seekable(self) -> Iterator[IO[bytes]]:
        """Yield a temporary copy of `stream`, for formats whose index is at the end.

        Nested blocks share one copy.
        """
        with ExitStack() as stack:
            if self._seekable_copy is None:
                self._seekable_copy = stack.enter_context(tempfile.TemporaryFile())
                shutil.copyfileobj(self.stream, self._seekable_copy)
            self._seekable_copy.seek(0)
            yield self._seekable_copy

    def check_expansion(self, uncompressed_size: int, compressed_size: int) -> None:
        """Raise if the sizes, in bytes, indicate a decompression bomb."""
        if uncompressed_size > max(_UNCHECKED_BYTES, MAX_COMPRESSION_RATIO * compressed_size):
            raise self.build_error(
                None,
                f"the data expands over {MAX_COMPRESSION_RATIO} times; if the file is trusted, "
                "decompress it first",
            )

    def format_location(self, line_number: int | None) -> str:
        return f"{self.name}, line {line_number}" if line_number else self.name

    def build_error(self, line_number: int | None, message: str) -> SemindexError:
        return SemindexError(f"{self.format_location(line_number)}: {message}")

    def build_size_error(self, line_number: int | None) -> SemindexError:
        message = f"a record is over {MAX_RECORD_BYTES >> 20} MB; split it"
        return self.build_error(line_number, message)

    def build_encoding_error(self, line_number: int | None) -> SemindexError:
        return self.build_error(
            line_number,
            f"the text is not {self.options.encoding.upper()}; save it as UTF-8, or specify "
            "--encoding (Excel writes cp1252 or utf-16)",
        )

    @cached_property
    def _codec_name(self) -> str:
        try:
            "".encode(self.options.encoding)
        except LookupError, ValueError:  # ValueError is for a NUL or a surrogate in the name
            raise SemindexError(f"there is no encoding {self.options.encoding!r}") from None
        codec_name = codecs.lookup(self.options.encoding).name
        return "utf-8-sig" if codec_name == "utf-8" else codec_name


@contextmanager
def open_source(
    path: AnyPath, options: ReadOptions | None = None, opener: Callable[[], Any] | None = None
) -> Iterator[Source]:
    """Open a file, or standard input for "-". Read errors in the block become `SemindexError`.

    `opener` returns a binary stream to read instead of `path`, such as an archive member.
    """
    is_standard_input = str(path) == STANDARD_INPUT
    name = "standard input" if is_standard_input else str(path)
    check_path_encoding(path)
    opener = opener or partial(open, path, "rb", _BUFFER_BYTES)
    raw_stream = None
    try:
        with ExitStack() as stack:
            file = sys.stdin.buffer if is_standard_input else stack.enter_context(opener())
            stream = raw_stream = PeekableStream(file)
            for magic_number, open_decompressor in _DECOMPRESSORS.items():
                if raw_stream.head.startswith(magic_number):
                    stream = PeekableStream(
                        open_decompressor(raw_stream),
                        lambda size: source.check_expansion(size, source.raw_stream.position),
                    )
            buffered_stream = io.BufferedReader(stream, _HEAD_BYTES)
            source = Source(
                name, stream.head, buffered_stream, raw_stream, options or ReadOptions()
            )
            yield source
    except UnicodeError as error:
        raise source.build_encoding_error(None) from error
    except _READ_ERRORS as error:
        if isinstance(error, OSError) and error.strerror:
            raise build_read_error(name, error) from error
        raise SemindexError(
            f"{name}, near byte {raw_stream.position if raw_stream else 0:,}: the compressed data "
            "is truncated or corrupt; download or copy the file again"
        ) from error


def build_read_error(name: str, error: OSError) -> SemindexError:
    return SemindexError(f"{name}: cannot read it ({error.strerror}); check the path")
