"""Extraction of the year from a date field."""

import datetime
import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from semindex import Document, read, write


def write_and_read_year(directory, document):
    write(directory / "a.jsonl", [document])
    return json.loads((directory / "a.jsonl").read_text())["year"]


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (2022, 2022),
        (2022.0, 2022),
        ("Winter 2019-2020", 2019),
        ("31/12/2019", 2019),
        ("12.2019", 2019),
        (1649980800, 2022),
        (1649980800000, 2022),
        (1649980800123456, 2022),
        (1649980800123456789, 2022),
        ("1.6499808E+12", 2022),
        (-378691200000, 1958),
        (-1893456000, 1910),
        (31536000000, 1971),
        (44592, 2022),
        (44592.75, 2022),
        (20220131, 2022),
        (31012022, 2022),
        (1312022, 2022),
        (202201, 2022),
        (20220131093000, 2022),
        ("20220131T0930", 2022),
        (19023, None),  # 1952 in Excel, 2022 in Arrow
        (1641600000, None),  # a midnight both in seconds and in milliseconds
        (253402214400000, None),  # 9999-12-31
        (-62135596800000, None),  # 0001-01-01
        (-(2**63), None),  # NaT
        (0, None),
        (10**30, None),
        ("31/01/22 1830", None),
        ("NaT", None),
    ],
)
def test_date_field_gives_the_correct_year_or_none(tmp_path, value, expected):
    (tmp_path / "a.jsonl").write_text(json.dumps({"title": "A", "date": value}))
    (tmp_path / "a.csv").write_text(f"title,date\nA,{value}\n")
    assert [document.year for document in read(tmp_path)] == [expected, expected]


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (datetime.date(1958, 1, 31), 1958),
        (pd.Timestamp("2022-01-31", tz="UTC"), 2022),
        (np.datetime64("1970-01-20T01:00", "ns"), 1970),
        (np.int16(1999), 1999),
        (1649980800000, 2022),
        (pd.NaT, None),
        (np.datetime64("NaT", "ns"), None),
        (float("nan"), None),
    ],
)
def test_date_object_in_a_dict_or_document_gives_its_year(tmp_path, value, expected):
    assert write_and_read_year(tmp_path, {"title": "A", "date": value}) == expected
    assert write_and_read_year(tmp_path, Document(title="A", year=value)) == expected


@given(st.dates(datetime.date(1800, 1, 1), datetime.date(2199, 1, 1)), st.sampled_from([3, 6, 9]))
@example(datetime.date(1970, 1, 20), 3)
def test_timestamp_never_gives_a_wrong_year(tmp_path_factory, date, exponent):
    ticks = (date - datetime.date(1970, 1, 1)).days * 86_400 * 10**exponent
    year = write_and_read_year(tmp_path_factory.getbasetemp(), {"title": "A", "date": ticks})
    assert year in (date.year, None)
