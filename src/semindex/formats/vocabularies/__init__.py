"""Read a vocabulary in any supported format."""

import re
from collections.abc import Iterator
from pathlib import Path

from semindex.data.vocabulary import Concept, Vocabulary
from semindex.formats.source import ReadOptions, Source, open_source
from semindex.formats.vocabularies import mesh, obo, skos, table, umls
from semindex.utils.files import AnyPath

_MESH_ASCII_PATTERN = re.compile(r"^\*NEWRECORD", re.MULTILINE)
_OBO_PATTERN = re.compile(r"^(format-version:|\[Term\])", re.MULTILINE)
_MRCONSO_PATTERN = re.compile(r"C\w{7}\|[A-Z]{3}\|")


def read_vocabulary(path: AnyPath, *, language: str = "en", encoding: str = "utf-8") -> Vocabulary:
    """Read MeSH XML or ASCII, SKOS, OBO, UMLS's MRCONSO.RRF or a table, detected by content.

    `language` selects the names in a multilingual file.
    """
    with open_source(path, ReadOptions(encoding=encoding)) as source:
        concepts = list(_read_concepts(source, language.lower()))
    if not concepts:
        hint = f"provide concepts with an id and a name (in the language {language!r})"
        raise source.build_error(None, f"the vocabulary is empty; {hint}")
    return Vocabulary(concepts, Path(source.name).name)


def _read_concepts(source: Source, language: str) -> Iterator[Concept]:
    head_text = source.head_text.lstrip()
    if head_text.startswith("<") and "<DescriptorRecord" in head_text:
        return mesh.read_xml(source)
    if _MESH_ASCII_PATTERN.search(head_text):
        return mesh.read_ascii(source)
    if _OBO_PATTERN.search(head_text):
        return obo.read_concepts(source)
    if _MRCONSO_PATTERN.match(head_text):
        return umls.read_concepts(source, language)
    if syntax := skos.detect_syntax(source):
        return skos.read_concepts(source, syntax, language)
    return table.read_concepts(source, language)
