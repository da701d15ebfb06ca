"""MeSH descriptor ids, check tags and qualifiers, and the notation of headings in exports."""

import re
from bisect import bisect
from collections.abc import Iterable
from typing import NamedTuple

DESCRIPTOR_ID_PATTERN = re.compile(r"(?:^|/)D\d{6}(?:\d{3})?$")  # alone, or at the end of a URI
PUBLICATION_TREES = ("V01", "V02", "V03", "V04")
# MEDLINE's check tags for species, sex, pregnancy and age. Some have no tree number.
CHECK_TAGS = {
    "D006801": "Humans", "D000818": "Animals", "D008297": "Male", "D005260": "Female",
    "D011247": "Pregnancy", "D007231": "Infant, Newborn", "D007223": "Infant",
    "D002675": "Child, Preschool", "D002648": "Child", "D000293": "Adolescent",
    "D055815": "Young Adult", "D000328": "Adult", "D008875": "Middle Aged", "D000368": "Aged",
    "D000369": "Aged, 80 and over", "D051379": "Mice", "D051381": "Rats", "D004285": "Dogs",
    "D002415": "Cats", "D002417": "Cattle", "D011817": "Rabbits", "D006168": "Guinea Pigs",
    "D006224": "Cricetinae", "D002642": "Chick Embryo",
}  # fmt: skip
# NLM numbers descriptors sequentially. These are the approximate first numbers of each year.
_YEAR_BY_FIRST_NUMBER = {
    15_200: 1989, 16_000: 1991, 17_000: 1993, 18_000: 1994, 19_000: 1997, 20_000: 1999,
    21_000: 2001, 30_000: 2002, 38_000: 2003, 43_000: 2004, 47_000: 2005, 50_000: 2006,
    52_500: 2007, 54_000: 2008, 55_000: 2009, 56_000: 2010, 57_500: 2011, 59_000: 2012,
    61_000: 2013, 63_000: 2014, 65_000: 2015, 66_400: 2016, 70_000: 2017, 73_000: 2018,
    76_000: 2019, 79_000: 2020, 82_000: 2021, 86_000: 2022, 91_000: 2023, 94_000: 2024,
}  # fmt: skip
_FIRST_NUMBERS = list(_YEAR_BY_FIRST_NUMBER)
_INTRODUCTION_YEARS = [0, *_YEAR_BY_FIRST_NUMBER.values()]
# Current and retired qualifiers. The list is required because descriptor names can contain a slash.
_QUALIFIER_NAMES = (
    "abnormalities|administration & dosage|adverse effects|agonists|analogs & derivatives|analysis|"
    "anatomy & histology|antagonists & inhibitors|biosynthesis|blood|blood supply|"
    "cerebrospinal fluid|chemical synthesis|chemically induced|chemistry|classification|"
    "complications|congenital|contraindications|cytology|deficiency|diagnosis|diagnostic imaging|"
    "diagnostic use|diet therapy|drug effects|drug therapy|economics|education|embryology|"
    "enzymology|epidemiology|ethics|ethnology|etiology|genetics|growth & development|history|"
    "immunology|injuries|innervation|instrumentation|isolation & purification|"
    "legislation & jurisprudence|manpower|metabolism|methods|microbiology|mortality|nursing|"
    "organization & administration|parasitology|pathogenicity|pathology|pharmacokinetics|"
    "pharmacology|physiology|physiopathology|poisoning|prevention & control|psychology|"
    "radiation effects|radiography|radionuclide imaging|radiotherapy|rehabilitation|secondary|"
    "secretion|standards|statistics & numerical data|supply & distribution|surgery|"
    "therapeutic use|therapy|toxicity|transmission|transplantation|trends|ultrasonography|"
    "ultrastructure|urine|utilization|veterinary|virology"
)
_QUALIFIERS = frozenset(_QUALIFIER_NAMES.split("|"))
_MAX_HEADING_LENGTH = 1000  # in characters, including qualifiers
_BRACKETED_QUALIFIERS_PATTERN = re.compile(
    r"(?:/\*?[a-z]{2}(?:, ?\*?[a-z]{2})*)? \[([^\[\]]*)\]\*?$"
)


class ParsedHeadings(NamedTuple):
    """A citation's descriptors, its major topics, and the qualifiers by descriptor."""

    labels: list[str]
    major: list[str]
    qualifiers: dict[str, list[str]]


def estimate_introduction_year(concept_id: str) -> int:
    """Return the year in which a descriptor was added to MeSH, to within about two years.

    Return 0 for the oldest descriptors, and for ids of other vocabularies.
    """
    match = DESCRIPTOR_ID_PATTERN.search(concept_id)
    return _INTRODUCTION_YEARS[bisect(_FIRST_NUMBERS, int(match[0].lstrip("/D")))] if match else 0


def parse_heading(heading: str) -> tuple[str, bool, list[str]]:
    """Return the descriptor name, whether it or a qualifier is starred, and the qualifiers.

    PubMed writes `Asthma/*therapy`, Ovid `*Asthma/th [Therapy]`, and Cochrane `Asthma [*therapy]`.
    """
    name = heading.strip()
    qualifiers: list[str] = []
    if len(name) > _MAX_HEADING_LENGTH:
        return name, False, qualifiers
    if "[" in name and (match := _BRACKETED_QUALIFIERS_PATTERN.search(name)):
        bracketed_qualifiers = [_normalize_qualifier(part) for part in match[1].split(",")]
        if _QUALIFIERS.issuperset(bracketed_qualifiers):
            name = name.removesuffix(match[0])
            qualifiers = bracketed_qualifiers
    parts = name.rstrip("/").split("/")
    while len(parts) > 1 and _normalize_qualifier(parts[-1]) in _QUALIFIERS:
        qualifiers.insert(0, _normalize_qualifier(parts.pop()))
    name = "/".join(parts).strip("* ")
    return name, heading.count("*") > name.count("*"), qualifiers


def parse_headings(headings: Iterable[str]) -> ParsedHeadings:
    """Parse `headings` and merge repeated descriptors, which Ovid lists once for each qualifier."""
    qualifiers_by_name: dict[str, list[str]] = {}
    starred_names = set()
    for name, is_starred, qualifiers in map(parse_heading, headings):
        if name:
            qualifiers_by_name.setdefault(name, []).extend(qualifiers)
            if is_starred:
                starred_names.add(name)
    return ParsedHeadings(
        list(qualifiers_by_name),
        [name for name in qualifiers_by_name if name in starred_names],
        {name: qualifiers for name, qualifiers in qualifiers_by_name.items() if qualifiers},
    )


def _normalize_qualifier(text: str) -> str:
    return " ".join(text.strip("* ").lower().split()).replace(" and ", " & ")
