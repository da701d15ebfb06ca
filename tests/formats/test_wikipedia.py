import bz2
from xml.sax.saxutils import escape

import pytest

from semindex import SemindexError, read_wikipedia


def make_page(title, text="", namespace=0, redirect=""):
    target = f'<redirect title="{redirect}"/>' if redirect else ""
    revision = f"<revision><text>{escape(text)}</text></revision>"
    return f"<page><title>{title}</title><ns>{namespace}</ns>{target}{revision}</page>"


PAGES = [
    make_page("Knee", "Prone to [[podagra|the rich man's ill]]. [[File:Knee.png|a knee]]"),
    make_page("Podagra", "#REDIRECT [[Gout]] [[Category:Old names]]", redirect="Gout"),
    make_page(
        "Gout",
        "[[category: joint_diseases|G]] [[Category:Articles with dead links]] [[Category:To do]]"
        "<!-- [[Category:Fish]] -->",
    ),
    make_page("Mercury (element)", "[[Kategorie:Metals]]"),
    make_page("Category:To do", "__HIDDENCAT__", 14),
    make_page("Talk:Gout", "[[Category:Chatter]]", 1),
]
DUMP = (
    '<mediawiki xmlns="http://www.mediawiki.org/xml/export-0.11/"><siteinfo><namespaces>'
    f'<namespace key="14">Kategorie</namespace></namespaces></siteinfo>{"".join(PAGES)}</mediawiki>'
)
EXPECTED_PAIRS = {
    ("gout", "Joint diseases"),
    ("podagra", "Joint diseases"),
    ("the rich man's ill", "Joint diseases"),
    ("mercury", "Metals"),
}


def test_dump_yields_titles_redirects_and_anchors_with_their_categories(cli, tmp_path):
    dump_path = tmp_path / "pages.xml.bz2"
    table_path = tmp_path / "table.tsv.gz"
    dump_path.write_bytes(bz2.compress(DUMP.encode()))
    assert set(read_wikipedia(dump_path)) == EXPECTED_PAIRS
    assert cli("wikipedia", dump_path, "--out", table_path).exit_code == 0
    assert set(read_wikipedia(table_path)) == EXPECTED_PAIRS


def test_table_may_have_a_preamble_blank_rows_and_underscores(tmp_path):
    (tmp_path / "a.csv").write_text("My export\n\nCATEGORY;Title\n\nCategory:Joint_pain;Sore_toe\n")
    assert list(read_wikipedia(tmp_path / "a.csv")) == [("Sore toe", "Joint pain")]


@pytest.mark.parametrize("content", ["<html></html>", DUMP[:400], "a,b\n1,2\n"])
def test_other_content_is_rejected_with_its_path(tmp_path, content):
    (tmp_path / "a").write_text(content)
    with pytest.raises(SemindexError, match=str(tmp_path)):
        list(read_wikipedia(tmp_path / "a"))
