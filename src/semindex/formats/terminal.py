"""Documents and suggestions as human-readable text: the output format `table`."""

from typing import BinaryIO

from semindex.data.document import Document
from semindex.data.suggestion import Evidence, Heading, Suggestion
from semindex.formats.file_format import OutputPairs

_MAX_TEXT_LENGTH = 90
_MAX_PHRASE_COUNT = 3


def write_blocks(pairs: OutputPairs, stream: BinaryIO) -> None:
    """Write each document's suggested headings or, without a suggestion, its text and labels."""
    for document, suggestion in pairs:
        lines = [f"{document.id}  {document.title}".rstrip()]
        lines += _format_suggestion(suggestion) if suggestion else _format_document(document)
        stream.write("".join(f"{replace_unprintable(line)}\n" for line in [*lines, ""]).encode())


def replace_unprintable(text: str) -> str:
    """Replace unprintable characters with spaces, so that input cannot control the terminal."""
    return text if text.isprintable() else "".join(c if c.isprintable() else " " for c in text)


def _format_document(document: Document) -> list[str]:
    text = document.text
    if len(text) >= _MAX_TEXT_LENGTH:
        text = f"{text[: _MAX_TEXT_LENGTH - 4]} ..."
    labels = "unknown" if document.labels is None else "; ".join(document.labels) or "none"
    return [f"  text:   {text}", f"  labels: {labels}"]


def _format_suggestion(suggestion: Suggestion) -> list[str]:
    lines = [] if suggestion.headings else ["  no headings"]
    id_width = max((len(heading.id) for heading in suggestion.headings), default=0)
    for heading in suggestion.headings:
        line = f"  {heading.score:.2f}  {heading.id:{id_width}}  {_format_name(heading)}"
        lines.append(line.rstrip())
        if heading.evidence:
            indent = " " * (id_width + 12)
            lines += [indent + line for line in _format_evidence(heading.evidence)]
    if suggestion.unfamiliar:
        lines.append("  (unfamiliar: not in the model's language)")
    return lines


def _format_name(heading: Heading) -> str:
    """A name that equals the id is not repeated."""
    if heading.name != heading.id:
        return heading.starred_name
    return "*" if heading.is_major else ""


def _format_evidence(evidence: Evidence) -> list[str]:
    phrases = [
        f'"{span.text}" ({span.field} {span.start}-{span.end})'
        for span in evidence.phrases[:_MAX_PHRASE_COUNT]
    ]
    if len(evidence.phrases) > _MAX_PHRASE_COUNT:
        phrases.append(f"{len(evidence.phrases) - _MAX_PHRASE_COUNT} more")
    sections = {"matched": phrases, "words": [word.text for word in evidence.words]}
    return [f"{title}: {', '.join(items)}" for title, items in sections.items() if items]
