"""Check that the offsets of an annotation select the text that it quotes."""

import re
from bisect import bisect_left
from functools import cached_property

OFFSET_MISMATCH_MESSAGE = (
    "the annotation's offsets do not match the text; check whether the text was edited, or saved "
    "in another encoding"
)

type Fragment = tuple[int, int]  # start and end offsets


class SpanAligner:
    """Aligns annotations with one text."""

    def __init__(self, text: str) -> None:
        self._text = text

    def align_fragments(
        self, fragments: list[Fragment], quote: str | None
    ) -> list[Fragment] | None:
        """Return the offsets that select `quote`, or None if there are none.

        They differ from `fragments` if the text's line endings were converted from LF to CRLF.
        """
        if self._matches_quote(fragments, quote):
            return fragments
        shifted = [(self._shift_offset(start), self._shift_offset(end)) for start, end in fragments]
        return shifted if self._matches_quote(shifted, quote) else None

    def _matches_quote(self, fragments: list[Fragment], quote: str | None) -> bool:
        if not all(0 <= start <= end <= len(self._text) for start, end in fragments):
            return False
        selected_text = "".join(self._text[start:end] for start, end in fragments)
        return not quote or _remove_separators(selected_text) == _remove_separators(quote)

    def _shift_offset(self, offset: int) -> int:
        return offset + bisect_left(self._line_end_offsets, offset)

    @cached_property
    def _line_end_offsets(self) -> list[int]:
        """The offset that each CRLF would have if every CRLF were one character."""
        return [match.start() - i for i, match in enumerate(re.finditer("\r\n", self._text))]


def _remove_separators(text: str) -> str:
    return "".join(text.replace("[...]", "").split())
