"""Detection of binary, XML and JSON formats.

These functions are apart from the formats' modules so that detection imports no parser.
"""

import re

from semindex.formats.source import Source

ZIP_MAGIC_NUMBER = b"PK\x03\x04"
ZIP_SUFFIX = ".zip"
OFFICE_MANIFEST_NAME = "[Content_Types].xml"  # the member that makes a ZIP archive a workbook
_PARQUET_MAGIC_NUMBER = b"PAR1\x15"  # a text can start with PAR1, which is the name of a receptor
_I2B2_TAG = re.compile(r"<(?:TEXT|TAGS)\s*/?>")
_JSON_START = re.compile(r"""\{\s*["'}]|\[\s*(?:\{|\]\s*$)""")


def is_zip(source: Source) -> bool:
    return source.head.startswith(ZIP_MAGIC_NUMBER)


def is_parquet(source: Source) -> bool:
    return source.head.startswith(_PARQUET_MAGIC_NUMBER)


def is_pubmed_xml(source: Source) -> bool:
    return (source.xml_root_name or "").startswith(("Pubmed", "Medline"))


def is_jats(source: Source) -> bool:
    return source.xml_root_name in ("article", "pmc-articleset", "OAI-PMH")


def is_bioc_xml(source: Source) -> bool:
    return source.xml_root_name == "collection"


def is_i2b2(source: Source) -> bool:
    """The name of the root element varies between i2b2 corpora."""
    return source.xml_root_name is not None and bool(_I2B2_TAG.search(source.head_text))


def is_json(source: Source) -> bool:
    return bool(_JSON_START.match(source.head_text.lstrip()))
