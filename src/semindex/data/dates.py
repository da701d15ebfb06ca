"""Extraction of the year from a date, which is either text or a number."""

import re
from collections.abc import Iterator
from datetime import date, timedelta

VALID_YEARS = range(1600, 2200)

# A year alone, or at the start of a compact date such as 20220131T0930.
_YEAR_PATTERN = re.compile(
    r"(?<!\d)((?:1[6-9]|2[01])\d\d)(?:(?:0\d|1[0-2])[0-3]\d(?:\d{4}|\d{6})?)?(?!\d)"
)
_NUMBER_PATTERN = re.compile(r"-?(?:\d{3,20}(?:\.\d*)?|\d(?:\.\d+)?[eE]\+?\d\d?)")
# After a date with a two-digit year, four digits are a time: "31/01/22 1830".
_SHORT_DATE_PATTERN = re.compile(r"\d\d?([-/.])\w{1,3}\1\d\d\s")

_UNIX_EPOCH = date(1970, 1, 1)
_EXCEL_EPOCH = date(1899, 12, 30)
_SECONDS_PER_DAY = 86_400
_TICKS_PER_SECOND = (1, 10**3, 10**6, 10**9)
# Any timestamp read in too fine a unit is close to 1970, so there only midnights are accepted.
_MIN_TIMESTAMP_SECONDS = 10**8
_TIMESTAMP_YEARS = range(1780, 2200)  # de-identification shifts dates up to the year 2200
_SENTINEL_YEARS = {1, 9999}  # databases store their minimum or maximum date for "no date"
_SERIAL_DAYS = range(10_000, 100_000)

_YEAR = r"(?:18|19|20)\d\d"
_MONTH = "(?:0[1-9]|1[0-2])"
_DAY = r"(?:0[1-9]|[12]\d|3[01])"
_YEAR_FIRST_PATTERN = re.compile(rf"({_YEAR}){_MONTH}(?:{_DAY}(?:[0-2]\d(?:[0-5]\d){{0,2}})?)?")
_YEAR_LAST_PATTERN = re.compile(rf"(?:{_DAY}{_MONTH}|{_MONTH}{_DAY})({_YEAR})")


def parse_year(text: str) -> int | None:
    """Return the year of a date such as "2019", "Winter 2019-2020", "31/12/2019" or a timestamp."""
    if len(text) == 4 and text.isdecimal() and (year := int(text)) in VALID_YEARS:  # fast path
        return year
    text = text.strip()
    if _NUMBER_PATTERN.fullmatch(text):
        number = int(text if text.lstrip("-").isdecimal() else float(text))
        return number if number in VALID_YEARS else _infer_year(number)
    match = None if _SHORT_DATE_PATTERN.match(text) else _YEAR_PATTERN.search(text)
    return int(match[1]) if match else None


def _infer_year(number: int) -> int | None:
    """Return the year of a compact date, an Excel serial date or a Unix timestamp in any unit.

    Return None unless all plausible interpretations of `number` give the same year.
    """
    years = {
        *_decode_compact_date(number),
        *_decode_serial_date(number),
        *_decode_timestamp(number),
    }
    return years.pop() if len(years) == 1 and years.isdisjoint(_SENTINEL_YEARS) else None


def _decode_compact_date(number: int) -> Iterator[int]:
    """Yield the year of YYYYMM[DD[hh[mm[ss]]]], DDMMYYYY or MMDDYYYY."""
    match = _YEAR_FIRST_PATTERN.fullmatch(str(number))
    if match := match or _YEAR_LAST_PATTERN.fullmatch(f"{number:08}"):
        yield int(match[1])


def _decode_serial_date(days: int) -> Iterator[int]:
    """Yield the year of an Excel serial date, unless `days` could count from 1970, as in Arrow."""
    if days in _SERIAL_DAYS:
        max_year = date.today().year + 2
        excel_year = (_EXCEL_EPOCH + timedelta(days)).year
        unix_year = (_UNIX_EPOCH + timedelta(days)).year
        if excel_year <= max_year < unix_year:
            yield excel_year


def _decode_timestamp(ticks: int) -> Iterator[int]:
    """Yield the year for each unit, from seconds to nanoseconds, in which `ticks` is plausible."""
    if ticks == 0 or ticks in _SERIAL_DAYS:
        return
    for ticks_per_second in _TICKS_PER_SECOND:
        days, remainder = divmod(ticks, ticks_per_second * _SECONDS_PER_DAY)
        ordinal = _UNIX_EPOCH.toordinal() + days
        is_near_epoch = abs(ticks) < _MIN_TIMESTAMP_SECONDS * ticks_per_second
        if 1 <= ordinal <= date.max.toordinal() and not (is_near_epoch and remainder):
            year = date.fromordinal(ordinal).year
            if year in _TIMESTAMP_YEARS or year in _SENTINEL_YEARS:
                yield year
