"""Replacing lone surrogates, which UTF-8 cannot encode.

They come from JSON escapes, from Python callers, and from the bytes of file names and command-line
arguments that the file system encoding cannot decode.
"""

import os
import re
from typing import Any

import msgspec

from semindex.errors import SemindexError

_SURROGATE = re.compile("[\ud800-\udfff]")
_JSON_ESCAPE = re.compile(  # a surrogate pair, a lone surrogate, or any other escape
    r"\\(?:ud[89ab]\w\w\\ud[c-f]\w\w|(?P<lone>ud[89a-f]\w\w)|.)", re.IGNORECASE
)


def replace_surrogates[Value](value: Value) -> Value:
    """Replace each surrogate with U+FFFD, in a string or in the strings of a nested value.

    String lengths do not change, so offsets stay valid. `value` is not modified.
    """
    result: Any = value
    if isinstance(value, str):
        result = value if value.isascii() else _SURROGATE.sub("\ufffd", value)
    elif isinstance(value, dict):
        result = dict(map(replace_surrogates, value.items()))
    elif isinstance(value, list):
        result = list(map(replace_surrogates, value))
    elif isinstance(value, tuple):
        result = getattr(value, "_make", tuple)(map(replace_surrogates, value))
    elif isinstance(value, msgspec.Struct):
        fields = replace_surrogates(msgspec.structs.asdict(value))
        result = msgspec.structs.replace(value, **fields)
    return result  # type: ignore[no-any-return]


def encode_json(value: object) -> bytes:
    """Like `msgspec.json.encode`, with each surrogate written as U+FFFD."""
    try:
        return msgspec.json.encode(value)
    except UnicodeEncodeError:
        return msgspec.json.encode(replace_surrogates(value))


def check_path_encoding(path: str | os.PathLike[str]) -> None:
    """Reject a path that the file system encoding cannot represent."""
    try:
        os.fsencode(path)
    except UnicodeEncodeError as error:
        raise SemindexError(
            f"{os.fspath(path)!a}: the path cannot be encoded as {error.encoding}; correct it"
        ) from None


def has_surrogate_escape(json_text: str) -> bool:
    """Whether `json_text` escapes a lone surrogate, which msgspec reports as truncated input."""
    return any(match["lone"] for match in _JSON_ESCAPE.finditer(json_text))
