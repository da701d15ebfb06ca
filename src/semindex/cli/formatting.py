"""Formatting of reports for a terminal."""

import textwrap
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

import msgspec

from semindex.data.scores import Scores
from semindex.formats.terminal import replace_unprintable

if TYPE_CHECKING:
    from semindex.scorers.base import ScorerSettings

SCORE_HEADER = f"{'precision':>10}{'recall':>10}{'F1':>10}"
_LINE_WIDTH = 100
_TITLE_WIDTH = 12


def print_report[Report](
    report: Report, report_format: str, format_table: Callable[[Report], str]
) -> None:
    """Print `report` as JSON if `report_format` is "json", and otherwise as a table."""
    print(msgspec.json.encode(report).decode() if report_format == "json" else format_table(report))


def format_scores(scores: Scores) -> str:
    """Return the cells that align with `SCORE_HEADER`."""
    return f"{scores.precision:10.3f}{scores.recall:10.3f}{scores.f1:10.3f}"


def join_lines(lines: Iterable[str]) -> str:
    """Join `lines`, replacing any control characters that come from the user's data."""
    return "\n".join(replace_unprintable(line).rstrip() for line in lines)


def format_fields(fields: dict[str, str]) -> str:
    """Return a wrapped paragraph for each title and text, omitting empty texts."""
    return "\n".join(
        textwrap.fill(
            replace_unprintable(text),
            _LINE_WIDTH,
            initial_indent=title.ljust(_TITLE_WIDTH),
            subsequent_indent=" " * _TITLE_WIDTH,
        )
        for title, text in fields.items()
        if text
    )


def describe_scorers(scorer_settings: Iterable[ScorerSettings]) -> dict[str, str]:
    """Return fields for `format_fields`. Texts with the same title are sorted and joined."""
    from semindex.scorers.registry import get_scorer_class

    texts_by_title: dict[str, list[str]] = {}
    for settings in scorer_settings:
        for title, text in get_scorer_class(settings.type_tag).describe_settings(settings).items():
            texts_by_title.setdefault(title, []).append(text)
    return {title: " ".join(sorted(texts)) for title, texts in texts_by_title.items()}
