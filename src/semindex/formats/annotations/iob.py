"""IOB, as in CoNLL: a token and its tag on each line, and a blank line after each sentence."""

import re
from collections.abc import Iterable, Iterator
from itertools import groupby

from semindex.data.document import Annotation, Document
from semindex.formats.source import Source

_TOKEN_LINE = re.compile(r"(?m)^\S+[ \t]+(?:\S+[ \t]+)*?(?:O|[BIESLU](?:-\S+)?)[ \t]*\r?$")
_DETECTION_LENGTH = 1000
_DOCUMENT_MARKERS = "-DOCSTART-", "###MEDLINE"
_TAG_PREFIXES = "B", "I", "O", "E", "S", "L", "U"


def is_iob(source: Source) -> bool:
    return bool(_TOKEN_LINE.search(source.head_text, 0, _DETECTION_LENGTH))


def read_documents(source: Source) -> Iterator[Document]:
    """Yield a document for each sentence, with a space between tokens."""
    rows = (
        (line_number, line.split())
        for line_number, line in source.read_lines()
        if not line.startswith(_DOCUMENT_MARKERS)
    )
    sentences = (group for has_token, group in groupby(rows, lambda row: bool(row[1])) if has_token)
    for sentence_number, sentence_rows in enumerate(sentences, 1):
        text, annotations = _parse_sentence(source, sentence_rows)
        yield Document(
            id=str(sentence_number), text=text, annotations=annotations, origin=source.name
        )


def _parse_sentence(
    source: Source, rows: Iterable[tuple[int, list[str]]]
) -> tuple[str, list[Annotation]]:
    """Return the text and its entities. Each row is a line number and columns, the tag last."""
    tokens = []
    annotations: list[Annotation] = []
    start = 0
    is_entity_open = False
    for line_number, (token, *columns) in rows:
        tag = columns[-1] if columns else ""
        prefix, _, label = tag.partition("-")
        if prefix not in _TAG_PREFIXES:
            raise source.build_error(
                line_number, "expected a token and a tag such as B-Disease; correct the line"
            )
        label = label or "Entity"
        end = start + len(token)
        if prefix in "IEL" and is_entity_open and annotations[-1].label == label:
            annotations[-1] = annotations[-1]._replace(end=end)
        elif prefix != "O":
            annotations.append(Annotation(label, start, end))
        tokens.append(token)
        start = end + 1
        is_entity_open = prefix in "BI"
    return " ".join(tokens), annotations
