"""OBO ontologies. Imports are not followed."""

import logging
import re
from collections.abc import Iterator

from semindex.data.vocabulary import Concept, build_concept
from semindex.formats.citations.tagged import get_first_value, split_records
from semindex.formats.file_format import Tags
from semindex.formats.source import Source

logger = logging.getLogger(__name__)

_STANZA_START_PATTERN = re.compile(r"\[\w+\]")
_VALUE_PATTERN = re.compile(r"(?:\\.|[^\\!])*")  # up to a comment
_MODIFIERS_PATTERN = re.compile(r"\s\{[^{}]*=[^{}]*\}$")
_SYNONYM_PATTERN = re.compile(r'"(?P<name>(?:\\.|[^\\"])*)"\s*(?P<scope>\w*)')
# A text that uses a narrower name is about the term. With a broader or related one it may not be.
_SYNONYM_SCOPES = {"EXACT", "NARROW"}


def read_concepts(source: Source) -> Iterator[Concept]:
    """Yield each [Term] that has a name and is not obsolete."""
    skipped_count = 0
    for line_number, lines in split_records(source, _STANZA_START_PATTERN):
        start = next(i for i, line in enumerate(lines) if line.startswith("["))
        if not lines[start].startswith("[Term]"):
            continue
        tags: Tags = {}
        for tag, _, value in (line.partition(":") for line in lines[start:]):
            tags.setdefault(tag.strip(), []).append(value.strip())
        concept_id = _parse_value(get_first_value(tags, "id"))
        name = _parse_value(get_first_value(tags, "name"))
        if not concept_id:
            raise source.build_error(line_number, "the term has no id; correct the file")
        if not name or get_first_value(tags, "is_obsolete").startswith("true"):
            skipped_count += 1
            continue
        synonyms = [
            _unescape_text(match["name"])
            for tag in ("synonym", "exact_synonym", "narrow_synonym")
            for match in map(_SYNONYM_PATTERN.match, tags.get(tag, ()))
            if match and (tag != "synonym" or match["scope"] in _SYNONYM_SCOPES)
        ]
        broader = map(_parse_value, tags.get("is_a", ()))
        aliases = map(_parse_value, tags.get("alt_id", ()))
        yield build_concept(concept_id, name, synonyms, broader=broader, aliases=aliases)
    if skipped_count:
        logger.warning("%s: skipped %d obsolete or unnamed terms", source.name, skipped_count)


def _parse_value(raw_value: str) -> str:
    """Return a tag's value without its comment, trailing modifiers and escapes."""
    value = "".join(_VALUE_PATTERN.findall(raw_value)[:1]).strip()
    return _unescape_text(_MODIFIERS_PATTERN.sub("", value))


def _unescape_text(text: str) -> str:
    return re.sub(r"\\(.)", lambda match: " " if match[1] in "nWt" else match[1], text)
