"""MeSH descriptors as NLM publishes them. Entry terms of narrower concepts count as synonyms."""

import re
from collections.abc import Iterator

from semindex.data.vocabulary import Concept, build_concept
from semindex.formats.citations.tagged import get_first_value, split_records
from semindex.formats.file_format import Tags
from semindex.formats.source import Source

_RECORD_START_PATTERN = re.compile(r"\*NEWRECORD")


def read_xml(source: Source) -> Iterator[Concept]:
    """Yield the descriptors of a file such as desc2026.xml."""
    from semindex.formats.xml_stream import get_text, iterate_elements

    for record in iterate_elements(source, "DescriptorRecord"):
        # Paths are direct, because cross-references nest the ids and names of other descriptors.
        concept_id = get_text(record.find("DescriptorUI"))
        name = get_text(record.find("DescriptorName/String"))
        if not concept_id or not name:
            raise source.build_error(
                record.sourceline, "a descriptor lacks its id or name; download the file again"
            )
        entry_terms = map(get_text, record.iterfind("ConceptList/Concept/TermList/Term/String"))
        tree_numbers = map(get_text, record.iterfind("TreeNumberList/TreeNumber"))
        yield build_concept(concept_id, name, entry_terms, tree_numbers=tree_numbers)


def read_ascii(source: Source) -> Iterator[Concept]:
    """Yield the descriptors of a file such as d2025.bin."""
    for line_number, lines in split_records(source, _RECORD_START_PATTERN):
        tags: Tags = {}
        for tag, _, value in (line.partition(" = ") for line in lines):
            # An entry term's metadata follows the first "|".
            tags.setdefault(tag, []).append(value.partition("|")[0].strip())
        concept_id = get_first_value(tags, "UI")
        name = get_first_value(tags, "MH")
        if not concept_id or not name:
            raise source.build_error(
                line_number, "the record lacks UI or MH; provide the whole descriptor file"
            )
        entry_terms = tags.get("PRINT ENTRY", []) + tags.get("ENTRY", [])
        yield build_concept(concept_id, name, entry_terms, tree_numbers=tags.get("MN", ()))
