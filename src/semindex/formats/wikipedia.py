"""Anchors and their categories, from a MediaWiki dump or a table."""

import re
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from typing import Any

from semindex.data.columns import normalize_column_name
from semindex.formats.source import Source, open_source
from semindex.formats.tables.delimited import find_header, read_rows
from semindex.utils.files import AnyPath

_ARTICLE_NAMESPACE = "0"
_CATEGORY_NAMESPACE = "14"
_LINK_PATTERN = re.compile(
    r"\[\[([^\[\]|#\n]{1,255}+)(?:#[^\[\]|\n]{0,255}+)?(?:\|([^\[\]\n]{0,255}+))?\]\]"
)
_UNPARSED_MARKUP_PATTERN = re.compile(r"(?s)<!--.*?(?:-->|\Z)|<nowiki>.*?(?:</nowiki>|\Z)")
_HIDDEN_CATEGORY_PATTERN = re.compile(
    r"(?i)__HIDDENCAT__|\{\{\s*(?:hidden|tracking|maintenance|wikipedia) ?cat"
)
# A dump without category pages does not mark hidden categories, so they are matched by name.
_MAINTENANCE_CATEGORY_PATTERN = re.compile(
    r"(?i)\b(?:articles?|pages|stubs|wikipedia|wikidata|wikiproject|templates?|redirects"
    r"|disambiguation|cs1|use \w+ (?:dates|english))\b"
)
_DISAMBIGUATOR_PATTERN = re.compile(r" \([^()]*\)$")
_ANCHOR_COLUMNS = {"title", "anchor", "page", "word", "term"}
_SCHEMA = """
create table categories (page, category, primary key (page, category)) without rowid;
create table redirects (page primary key, target) without rowid;
create table hidden (category primary key) without rowid;
create table links (anchor, target, uses, primary key (anchor, target)) without rowid;
"""
# An anchor resolves to the page that it links to most often.
_ANCHOR_CATEGORIES_QUERY = """
with resolved as (
    select anchor, coalesce(redirects.target, links.target) as page, sum(uses) as uses
    from links left join redirects on redirects.page = links.target group by 1, 2
), top_pages as (select anchor, page, max(uses) from resolved group by anchor)
select anchor, category from top_pages join categories using (page) where category not in hidden
"""
_TITLE_USE_COUNT = 10**9  # so that a title or a redirect always resolves to its own page


@dataclass(frozen=True)
class _AnchorCategories:
    """An iterable that reads `path` again for each iteration."""

    path: AnyPath

    def __iter__(self) -> Iterator[tuple[str, str]]:
        with open_source(self.path) as source:
            is_dump = source.head_text.lstrip().startswith("<")
            for anchor, category in _read_dump(source) if is_dump else _read_table(source):
                if anchor and category and not _MAINTENANCE_CATEGORY_PATTERN.search(category):
                    yield _DISAMBIGUATOR_PATTERN.sub("", anchor), category


def read_wikipedia(path: AnyPath) -> _AnchorCategories:
    """Stream (anchor, subject category) pairs. Anchors are titles, redirects and link texts."""
    return _AnchorCategories(path)


def _read_table(source: Source) -> Iterator[tuple[str, str]]:
    header = find_header(source, lambda cells: len(_find_columns(cells)))
    if not header.score:
        raise source.build_error(
            None, "provide a MediaWiki dump, or a table with columns title and category"
        )
    rows = (cells for _, cells in read_rows(source, header.separator, header.line_number))
    anchor_column, category_column = _find_columns(next(rows))
    for cells in rows:
        if len(cells) > max(anchor_column, category_column):
            anchor = cells[anchor_column].replace("_", " ").strip()
            yield anchor, _normalize_title(cells[category_column].removeprefix("Category:"))


def _find_columns(header_cells: list[str]) -> list[int]:
    """Return the indices of the anchor and category columns, or [] if either is missing."""
    names = list(map(normalize_column_name, header_cells))
    anchor_columns = [i for i, name in enumerate(names) if name in _ANCHOR_COLUMNS]
    if not anchor_columns or "category" not in names:
        return []
    return [anchor_columns[0], names.index("category")]


def _read_dump(source: Source) -> Iterator[tuple[str, str]]:
    """Links can be resolved only after the last page, so a temporary database holds them."""
    import sqlite3

    from semindex.formats.xml_stream import iterate_elements

    try:
        with closing(sqlite3.connect("")) as database:
            database.executescript(_SCHEMA)
            category_prefixes = {"category"}
            has_pages = False
            for element in iterate_elements(source, "{*}namespace", "{*}page"):
                if element.get("key") == _CATEGORY_NAMESPACE:
                    category_prefixes.add((element.text or "").lower())
                elif element.get("key") is None:
                    has_pages = True
                    _insert_page(database, element, category_prefixes)
            if not has_pages:
                raise source.build_error(
                    None, "the file has no page; provide a MediaWiki dump of articles"
                )
            yield from database.execute(_ANCHOR_CATEGORIES_QUERY)
    except sqlite3.OperationalError as error:
        raise source.build_error(
            None, f"cannot write the temporary database ({error}); set TMPDIR"
        ) from error


def _insert_page(database: Any, page: Any, category_prefixes: set[str]) -> None:
    title = _normalize_title(page.findtext("{*}title") or "")
    namespace = page.findtext("{*}ns")
    revisions = page.findall("{*}revision/{*}text")
    text = _UNPARSED_MARKUP_PATTERN.sub("", revisions[-1].text or "") if revisions else ""
    if namespace == _CATEGORY_NAMESPACE and _HIDDEN_CATEGORY_PATTERN.search(text):
        database.execute("insert or ignore into hidden values (?)", [title.partition(":")[2]])
    if namespace != _ARTICLE_NAMESPACE:
        return
    if (redirect := page.find("{*}redirect")) is not None:
        target = _normalize_title(redirect.get("title", "").partition("#")[0])
        database.execute("insert or replace into redirects values (?, ?)", [title, target])
        text = ""
    links = [(title.lower(), title, _TITLE_USE_COUNT)]
    categories = []
    for target, link_text in _LINK_PATTERN.findall(text):
        prefix, colon, category = target.partition(":")
        if colon and prefix.strip().lower() in category_prefixes:
            categories.append((title, _normalize_title(category)))
        elif not colon:
            anchor = _normalize_title((link_text or target).strip("' ")).lower()
            links.append((anchor, _normalize_title(target), 1))
    database.executemany("insert or ignore into categories values (?, ?)", categories)
    database.executemany(
        "insert into links values (?, ?, ?) on conflict do update set uses = uses + excluded.uses",
        links,
    )


def _normalize_title(raw_title: str) -> str:
    """Return the form in which MediaWiki compares titles."""
    title = " ".join(raw_title.replace("_", " ").split())
    return title[:1].upper() + title[1:]
