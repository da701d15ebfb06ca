"""UMLS's MRCONSO.RRF, which has one line for each name of a concept."""

from collections.abc import Iterator

from semindex.data.vocabulary import Concept, build_concept
from semindex.formats.source import Source

# Field indices.
_CUI = 0
_LANGUAGE = 1
_TERM_STATUS = 2
_STRING_TYPE = 4
_IS_PREFERRED = 6
_NAME = 14
_SUPPRESS = 16

_UMLS_LANGUAGES = {
    "en": "ENG", "de": "GER", "es": "SPA", "fr": "FRE", "it": "ITA", "nl": "DUT", "pt": "POR",
    "sv": "SWE", "fi": "FIN", "ru": "RUS", "ja": "JPN", "zh": "CHI",
}  # fmt: skip


def read_concepts(source: Source, language: str) -> Iterator[Concept]:
    """Yield a concept for each CUI, from its names in `language` that are not suppressed."""
    umls_language = _UMLS_LANGUAGES.get(language, language.upper())
    names_by_cui: dict[str, list[str]] = {}
    for line_number, line in source.read_lines():
        fields = line.split("|")
        if len(fields) <= _SUPPRESS:
            if line.strip():
                raise source.build_error(
                    line_number, "expected MRCONSO's 18 fields; copy the file again"
                )
        elif fields[_LANGUAGE] == umls_language and fields[_SUPPRESS] in ("N", ""):
            status = fields[_TERM_STATUS], fields[_STRING_TYPE], fields[_IS_PREFERRED]
            is_preferred = status == ("P", "PF", "Y")
            names = names_by_cui.setdefault(fields[_CUI], [])
            names.insert(0 if is_preferred else len(names), fields[_NAME])
    for cui, (name, *synonyms) in names_by_cui.items():
        yield build_concept(cui, name, synonyms)
