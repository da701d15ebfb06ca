"""Read word2vec's text and binary formats.

Both start with the line "WORD_COUNT DIMENSIONS". Each entry is a word, a space and its vector: a
line of decimal numbers, or little-endian float32 values with an optional line feed after them.
"""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import IO

import numpy as np
from numpy.typing import NDArray

from semindex.formats.source import MAX_RECORD_BYTES, open_source

_MAX_DIMENSIONS = 10_000
_MAX_WORD_BYTES = 10_000
_HEADER_PATTERN = re.compile(rb"(?:\xef\xbb\xbf)?[ \t]*(\d{1,30})[ \t]+(\d{1,30})[ \t\r]*\n")
_TEXT_ENTRY_PATTERN = re.compile(rb"[^ \n]* [-+.\deE \r]{3,}\n")

type _Entry = tuple[bytes, NDArray[np.float32]]


def read_word2vec(path: Path, max_word_count: int) -> Iterator[tuple[str, NDArray[np.float32]]]:
    """Yield the first `max_word_count` words and vectors. A binary file has .bin in its name."""
    with open_source(path.absolute()) as source:
        if not (header := _HEADER_PATTERN.match(source.head)):
            raise source.build_error(
                None,
                "cannot read it as word2vec's format: the first line must be the word count and "
                "the number of dimensions",
            )
        word_count, dimensions = map(int, header.groups())
        if not 0 < dimensions <= _MAX_DIMENSIONS:
            raise source.build_error(
                None, f"its header gives {dimensions:,} dimensions, not 1 to {_MAX_DIMENSIONS:,}"
            )
        # Any bytes are valid floats, so a misnamed text file must not be parsed as binary.
        first_entry = _TEXT_ENTRY_PATTERN.match(source.head, header.end())
        is_text = first_entry is not None and len(first_entry[0].split()) == dimensions + 1
        is_binary = ".bin" in path.suffixes and not is_text
        read_entry = _read_binary_entry if is_binary else _read_text_entry
        source.stream.read(header.end())
        for entry_number in range(1, min(word_count, max_word_count) + 1):
            try:
                word, vector = read_entry(source.stream, dimensions)
            except ValueError as error:
                raise source.build_error(
                    None,
                    f"cannot read it as word2vec's {'binary' if is_binary else 'text'} format: "
                    f"entry {entry_number:,} of {word_count:,} is not a word and {dimensions:,} "
                    "numbers; check that the file is complete, and that only a binary file's name "
                    "has .bin",
                ) from error
            # The original tool truncates long words, even inside a UTF-8 sequence.
            yield word.decode(errors="replace"), vector


def _read_text_entry(stream: IO[bytes], dimensions: int) -> _Entry:
    word, _, numbers = stream.readline(MAX_RECORD_BYTES).partition(b" ")
    with np.errstate(over="ignore"):
        return word, np.array(numbers.split(), np.float32).reshape(dimensions)


def _read_binary_entry(stream: IO[bytes], dimensions: int) -> _Entry:
    word = bytearray()
    while (byte := stream.read(1)) != b" ":
        if not byte or len(word) > _MAX_WORD_BYTES:
            raise ValueError("no space terminates the word")
        word += byte
    return bytes(word).lstrip(b"\n"), np.frombuffer(stream.read(4 * dimensions), "<f4", dimensions)
