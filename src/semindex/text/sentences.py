"""Split clinical notes into sentences."""

import re
from collections.abc import Iterator, Sequence
from itertools import compress, pairwise

import numpy as np

from semindex.numeric.jit import BoolArray, IntArray, compile_kernel
from semindex.numeric.sparse import build_indptr
from semindex.text.normalization import SPACE, encode_code_points
from semindex.text.sections import FIELD_LABEL_PATTERN, SECTION_TITLE_PATTERN

type TextRange = tuple[int, int]  # the start and end offsets in a text

# No sentence ends after one of these.
_NONFINAL_ABBREVIATIONS = "dr mr mrs prof vs cf e.g i.e approx fig figs st"
# A sentence ends after one of these only if an uppercase letter or a list item follows.
_AMBIGUOUS_ABBREVIATIONS = (
    "al appt bid caps cc dept dx etc hr hrs hx inc inj jr lb lbs mcg mg min ml mo mos ms no oz po "
    "prn pt pts qd qhs qid ref resp rx sec sp spp sr tab tabs temp tid wk wks wt yo yr yrs"
)
_IS_NONFINAL_BY_ABBREVIATION = {
    **dict.fromkeys(_NONFINAL_ABBREVIATIONS.split(), True),
    **dict.fromkeys(_AMBIGUOUS_ABBREVIATIONS.split(), False),
}
_TERMINATOR = r"""[.!?][.!?"'”’)\]]{0,4}"""
# Transcripts often have commas in place of line breaks.
_BOUNDARY_PATTERN = re.compile(rf"({_TERMINATOR})(?:\s[\s,]*+|,[\s,]*+(?=[A-Z]|\d\d?\.\s))(?=\S)")
_FINAL_TERMINATOR_PATTERN = re.compile(rf"{_TERMINATOR}\Z")
_LAST_WORD_PATTERN = re.compile(r"(?<![^\s(\[,/-])[\w.]{1,8}\Z")
_DOTTED_ABBREVIATION_PATTERN = re.compile(r"(?:\w{1,2}\.)+[^\W\d]")  # as in "b.i.d"
_LINE_PATTERN = re.compile(r"[^\r\n\f\v\x85\u2028\u2029]+")
_BLANK_LINE_PATTERN = re.compile(r"(?>\r\n|\r|\n)[^\S\r\n]*+[\r\n]")
_LIST_ITEM_PATTERN = re.compile(r"[-*•·▪‣–>#]+\s*\w|\(?(?:\d\d?|[A-Za-z])[.)]\s")
# The end of a line whose sentence must continue on the next line.
_CONTINUATION_PATTERN = re.compile(
    r"(?i)(?:,|\b(?:an|and|any|are|at|by|denied|denies|for|from|had|has|her|his|in|is|nor|not|of"
    r"|on|or|the|to|was|were|with|without))\Z"
)
# The lengths in characters of hard-wrapped lines.
_MIN_PROSE_LINE_LENGTH = 20
_MIN_WRAP_WIDTH = 50
_MAX_WRAP_WIDTH = 135

# Code points for `_detect_split_candidates`.
_DELETE = 127  # the end of printable ASCII
_TERMINAL_PUNCTUATION = tuple(map(ord, ".!?"))
_CLOSING_PUNCTUATION = tuple(map(ord, "\"')]"))
_SENTENCE_SEPARATORS = tuple(map(ord, " ,"))
_UNICODE_LINE_BREAKS = tuple(map(ord, "\x85\u2028\u2029"))


def split_sentences(text: str) -> list[TextRange]:
    """Return the range of each sentence of `text`, without surrounding whitespace."""
    sentence_ranges = []
    for start, end in _unwrap_lines(text):
        for boundary in _BOUNDARY_PATTERN.finditer(text, start, end):
            if _is_sentence_end(text, start, boundary):
                sentence_ranges.append((start, boundary.end(1)))
                start = boundary.end()
        sentence_ranges.append((start, end))
    return sentence_ranges


def split_texts(
    texts: Sequence[str], is_single_sentence: Sequence[bool] | None = None
) -> tuple[IntArray, IntArray, IntArray, list[str]]:
    """Return the `indptr` of each text's sentences, and their starts, ends and strings.

    A text flagged in `is_single_sentence` is not split.
    """
    text_lengths = np.fromiter(map(len, texts), np.int64, len(texts))
    # Many records are one sentence, which a kernel detects much faster than the patterns do.
    is_split = _detect_split_candidates(
        encode_code_points("".join(texts)), build_indptr(text_lengths)
    )
    if is_single_sentence is not None:
        is_split &= ~np.array(is_single_sentence)
    splits = [(text, split_sentences(text)) for text in compress(texts, is_split.tolist())]
    sentence_counts = np.ones(len(texts), np.int64)
    sentence_counts[is_split] = [len(ranges) for _, ranges in splits]

    # Each sentence starts out as its whole text, and those of the split texts are overwritten.
    sentences = np.array(texts, object).repeat(sentence_counts)
    offsets = np.column_stack(
        [np.zeros(len(sentences), np.int64), text_lengths.repeat(sentence_counts)]
    )
    is_substring = is_split.repeat(sentence_counts)
    if is_substring.any():
        offsets[is_substring] = [text_range for _, ranges in splits for text_range in ranges]
        substrings = (text[start:end] for text, ranges in splits for start, end in ranges)
        sentences[is_substring] = np.fromiter(substrings, object)
    return build_indptr(sentence_counts), offsets[:, 0], offsets[:, 1], sentences.tolist()


def has_blank_line(text: str, start: int, end: int) -> bool:
    """Return whether `text[start:end]` contains a blank line."""
    return bool(_BLANK_LINE_PATTERN.search(text, start, end))


@compile_kernel
def _detect_split_candidates(code_points: IntArray, text_offsets: IntArray) -> BoolArray:
    """Return False for each text that `split_sentences` would certainly return whole."""
    is_candidate = np.ones(len(text_offsets) - 1, np.bool_)
    for i in range(len(is_candidate)):
        text = code_points[text_offsets[i] : text_offsets[i + 1]]
        is_whole = len(text) > 0 and SPACE < text[0] < _DELETE and SPACE < text[-1] < _DELETE
        follows_terminator = False
        for character in text:
            is_whole &= character >= SPACE and character not in _UNICODE_LINE_BREAKS
            is_whole &= not follows_terminator or (
                character < _DELETE and character not in _SENTENCE_SEPARATORS
            )
            follows_terminator = character in _TERMINAL_PUNCTUATION or (
                follows_terminator and character in _CLOSING_PUNCTUATION
            )
        is_candidate[i] = not is_whole
    return is_candidate


def _is_sentence_end(text: str, sentence_start: int, boundary: re.Match[str]) -> bool:
    """Return False if `boundary` is the period of an abbreviation or of a list item's number."""
    offset = boundary.start()
    if text[offset] != ".":
        return True
    word_match = _LAST_WORD_PATTERN.search(text, max(sentence_start, offset - 8), offset)
    if not word_match:
        return True
    word = word_match[0]
    is_first_word = word_match.start() == sentence_start
    if is_first_word and len(word) < 3 and (word.isdecimal() or len(word) == 1):
        return False
    is_nonfinal = _IS_NONFINAL_BY_ABBREVIATION.get(word.lower())
    if word in ("Ms", "Pt") or (is_nonfinal and not word.isupper()):
        return False
    if (
        is_nonfinal is not None
        or _DOTTED_ABBREVIATION_PATTERN.fullmatch(word)
        or (len(word) == 1 and word.isalpha())
    ):
        next_start = boundary.end()
        return text[next_start].isupper() or bool(_LIST_ITEM_PATTERN.match(text, next_start))
    return True


def _unwrap_lines(text: str) -> Iterator[TextRange]:
    """Yield the lines of `text`, with hard-wrapped lines joined into one range."""
    for lines in _group_lines(text):
        if len(lines) == 1:  # fast path: nothing to join
            yield lines[0]
            continue
        width = max(end - start for start, end in lines)
        last_start, last_end = lines[-1]
        is_prose = bool(_FINAL_TERMINATOR_PATTERN.search(text[last_start:last_end][-5:]))
        joined_start = lines[0][0]
        for (start, end), (next_start, next_end) in pairwise(lines):
            next_word = text[next_start : min(next_end, next_start + 30)].split()[0]
            is_full = width >= _MIN_WRAP_WIDTH and end - start + len(next_word) >= 0.9 * width
            if next_word[0].islower():
                is_wrapped = is_full or (is_prose and end - start >= _MIN_PROSE_LINE_LENGTH)
            else:
                is_wrapped = is_full and is_prose and width <= _MAX_WRAP_WIDTH
            if not is_wrapped and not _CONTINUATION_PATTERN.search(text, max(start, end - 8), end):
                yield joined_start, end
                joined_start = next_start
        yield joined_start, last_end


def _group_lines(text: str) -> Iterator[list[TextRange]]:
    """Yield the runs of stripped lines that no blank line, list item or heading interrupts."""
    lines: list[TextRange] = []
    follows_heading = False
    for line_match in _LINE_PATTERN.finditer(text):
        line = line_match[0].strip()
        if not line:
            continue
        start = line_match.start() + line_match[0].index(line[0])
        is_title = bool(
            SECTION_TITLE_PATTERN.match(line) and not _CONTINUATION_PATTERN.search(line)
        )
        label = FIELD_LABEL_PATTERN.match(line) if ":" in line else None
        if line[0].islower():
            # "of the following:" and "family history" can be the end of a wrapped sentence.
            is_heading = not is_title and label is not None and " " not in label[1]
        else:
            is_heading = is_title or label is not None
        if lines and (
            follows_heading
            or is_heading
            or _LIST_ITEM_PATTERN.match(line)
            or has_blank_line(text, lines[-1][1], start)
        ):
            yield lines
            lines = []
        lines.append((start, start + len(line)))
        follows_heading = (is_heading and is_title) or line[-1] == ":"
    if lines:
        yield lines
