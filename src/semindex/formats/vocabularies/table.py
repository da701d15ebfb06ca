"""Vocabularies as CSV or TSV, with this package's columns or with Annif's."""

import logging
from collections.abc import Iterator

from semindex.data.columns import normalize_column_name
from semindex.data.vocabulary import Concept, build_concept
from semindex.formats.source import Source
from semindex.formats.tables.delimited import find_header, read_rows

logger = logging.getLogger(__name__)

_DEFAULT_COLUMNS = ["id", "name", "synonyms", "treenumbers"]
_ANNIF_COLUMNS = ["id", "name", "notation"]
_COLUMN_ALIASES = {"uri": "id", "label": "name", "treenumber": "treenumbers", "synonym": "synonyms"}


def read_concepts(source: Source, language: str) -> Iterator[Concept]:
    """Yield one concept for each row.

    A file without a header is TSV, with `_ANNIF_COLUMNS` if its ids are URIs, and otherwise with
    `_DEFAULT_COLUMNS`.
    """
    header = find_header(source, _score_header)
    is_annif = source.head_text.lstrip().startswith(("<", "http"))
    if header.score:
        rows = read_rows(source, header.separator, header.line_number)
        columns = _normalize_header(next(rows)[1])
    else:
        rows = read_rows(source, "\t", 1)
        columns = _ANNIF_COLUMNS if is_annif else _DEFAULT_COLUMNS
    language_columns = [column for column in columns if column.startswith("label")]
    name_columns = ["name", f"label{normalize_column_name(language)}"]
    if len(language_columns) == 1:
        name_columns += language_columns
    name_column = next((column for column in name_columns if column in columns), None)
    if name_column is None:
        raise source.build_error(
            header.line_number,
            f"there is no column name or label_{language}; add one, or specify --language",
        )

    seen_ids = set()
    deprecated_count = 0
    for line_number, cells in rows:
        if not any(cell.strip() for cell in cells):
            continue
        row = {column: " ".join(cell.split()) for column, cell in zip(columns, cells, strict=False)}
        concept_id = row.get("id", "").removeprefix("<").removesuffix(">")
        name = row.get(name_column)
        # Annif marks a deprecated concept with an empty name.
        if concept_id and not name and (language_columns or is_annif):
            deprecated_count += 1
            continue
        if not concept_id or not name or any(cell.strip() for cell in cells[len(columns) :]):
            raise source.build_error(
                line_number, f"expected the columns {', '.join(columns)}; correct this row"
            )
        if concept_id in seen_ids:
            raise source.build_error(line_number, f"the id {concept_id!r} occurs twice; keep one")
        seen_ids.add(concept_id)
        yield build_concept(
            concept_id,
            name,
            row.get("synonyms", "").split("|"),
            tree_numbers=row.get("treenumbers", "").split("|"),
            aliases=row.get("notation", "").split("|"),
        )
    if deprecated_count:
        logger.warning(
            "%s: skipped %d concepts with no name in %r", source.name, deprecated_count, language
        )


def _score_header(cells: list[str]) -> int:
    """Return the number of recognized columns, or 0 if there is no id column."""
    columns = _normalize_header(cells)
    if "id" not in columns:
        return 0
    return sum(column in _DEFAULT_COLUMNS or column.startswith("label") for column in columns)


def _normalize_header(cells: list[str]) -> list[str]:
    return [_COLUMN_ALIASES.get(name, name) for name in map(normalize_column_name, cells)]
