"""Matching of column names, or JSON keys, to the fields of a document."""

import re
from functools import cache, lru_cache
from itertools import product
from typing import NamedTuple

# A patient id column is named by an entity and an identifier suffix, or by a medical record number.
# Names of visits and encounters are excluded: one patient has several.
_PATIENT_ALIASES = (
    "patientid patient subjectid personid mrn",
    *map(
        "".join,
        product(
            ("", "deid", "deidentified", "anon", "hashed", "pseudo", "unique", "source", "study"),
            ("patient", "pat", "pt", "subject", "subj", "person", "participant", "member", "bene"),
            ("id", "identifier", "key", "durablekey", "sk", "uid", "uuid", "guid", "sid", "icn",
             "num", "number", "no", "nr", "nbr", "code", "ref", "hash", "mrn", "mrnid", "ide"),
        ),
    ),
    *map(
        "".join,
        product(
            ("", "patient", "primary", "enterprise"),
            ("mrn", "empi", "mpi", "medicalrecord", "medrec", "healthrecord", "nhs", "chi", "nhi"),
            ("id", "number", "num", "no", "nbr"),
        ),
    ),
    "empi mpi primarymrn enterprisemrn masterpatientindex masterpatientid idpatient uniquepid "
    "usubjid beneficiaryid enrolid personsourcevalue hospitalnumber hospitalno chartnumber chartno",
)  # fmt: skip

# Each field's normalized column names, in order of preference. Keyword columns are excluded,
# because they mix MeSH headings with author keywords.
COLUMN_ALIASES = {
    "pmid": "pmid pubmedid medlinepmid",
    "id": "id documentid recordid noteid docid",
    "doi": "doi",
    "title": "title articletitle documenttitle primarytitle titleprimary ti t1",
    "text": "text abstract abstracttext abstractnote ab n2 body content "
    "sentence notetext reporttext clinicalnote notebody notecontent documenttext",
    "journal": "journal sourcetitle journaltitle journalbook publicationtitle periodicalfull",
    "year": "year publicationyear pubyear py publicationdate date",
    "labels": "labels label subjecturis",
    "subjects": "subjects",  # labels only in Annif's structure; keywords in other exports
    "mesh": "meshmajor meshterms meshheadings meshsubjectheadings mesh mh",
    "major": "major",
    "qualifiers": "qualifiers",
    "undecided": "undecidedlabels",
    "indexing_method": "indexingmethod",
    "note": "noteid docid reportid",
    "patient": " ".join(_PATIENT_ALIASES),
    "remarks": "note notes report narrative",  # the text of a note, but not of a citation
}
# Overriding the column of a field also disables its fallback.
_FALLBACK_FIELDS = {"text": "remarks", "labels": "mesh"}
_NON_ALPHANUMERIC_PATTERN = re.compile(r"[\W_]+")


class ColumnOverrides(NamedTuple):
    """Column names that the user specified. Each one replaces the aliases of its field."""

    id: str | None = None
    title: str | None = None
    text: str | None = None
    labels: str | None = None
    note: str | None = None
    patient: str | None = None


NO_OVERRIDES = ColumnOverrides()


def normalize_column_name(name: object) -> str:
    """Return `name` in lower case, without whitespace and punctuation."""
    return _NON_ALPHANUMERIC_PATTERN.sub("", str(name).casefold())


@lru_cache(maxsize=256)
def match_columns(column_names: tuple[str, ...], overrides: ColumnOverrides) -> dict[str, int]:
    """Return the column index of each field of `COLUMN_ALIASES` that has a column."""
    alias_table = _build_alias_table(overrides)
    normalized_names = list(map(normalize_column_name, column_names))
    matches: dict[str, tuple[int, int]] = {}  # the lowest (alias rank, column index) by field
    for index, name in enumerate(normalized_names):
        for field, rank in alias_table.get(name, ()):
            matches[field] = min(matches.get(field, (rank, index)), (rank, index))
    is_note = "title" not in matches or "patient" in matches or "noteid" in normalized_names
    if is_note and "remarks" in matches and "text" not in matches:
        matches["text"] = matches.pop("remarks")
    return {field: index for field, (_, index) in matches.items()}


@cache
def _build_alias_table(overrides: ColumnOverrides) -> dict[str, list[tuple[str, int]]]:
    """Map each normalized column name to (field, rank) pairs. Rank 0 is the preferred alias."""
    aliases_by_field = {field: aliases.split() for field, aliases in COLUMN_ALIASES.items()}
    for field, column_name in overrides._asdict().items():
        if column_name is not None:
            aliases_by_field[field] = [normalize_column_name(column_name)]
            if field in _FALLBACK_FIELDS:
                del aliases_by_field[_FALLBACK_FIELDS[field]]
    alias_table: dict[str, list[tuple[str, int]]] = {}
    for field, aliases in aliases_by_field.items():
        for rank, alias in enumerate(aliases):
            alias_table.setdefault(alias, []).append((field, rank))
    return alias_table
