"""The peculiarities of each export format, on synthetic records and on real files."""

import json

import openpyxl
import pytest
from support.datasets import DATA_DIRECTORY, requires_datasets

from semindex import SemindexError, read, read_notes, read_vocabulary
from semindex.formats.pmids import read_pmids


@pytest.fixture
def read_export(tmp_path):
    def read_text(text, **options):
        (tmp_path / "export").write_bytes(text.encode())
        return list(read(tmp_path / "export", **options))

    return read_text


def format_ris(*lines):
    return "".join(f"{line}\r\n" for line in ("TY  - JOUR", *lines, "ER  - "))


@pytest.mark.parametrize(
    ("lines", "expected_id", "expected_labels"),
    [
        (
            ["DP  - NLM", "AN  - 11", "ID  - 3", "KW  - Animals", "Fins/*injuries", "Tails"],
            "11",
            ["Animals", "Fins", "Tails"],
        ),
        (
            ["DP  - NLM", "AN  - 11", "KW  - Humans", "Sleep", "Obesity", "Zinc"],
            "11",
            ["Humans", "Sleep"],
        ),
        (["DP  - NLM", "AN  - 11", "KW  - Obesity", "*Sleep"], "11", None),
        (
            ["DO  - https://doi.org/10.1234/x", "ID  - 3", "KW  - *Sleep/psychology"],
            "10.1234/x",
            None,
        ),
        (
            ["DB  - Ovid MEDLINE(R)", "L2  - x?T=JS&AN=11", "KW  - *Air/an [Analysis]"],
            "11",
            ["Air"],
        ),
        (["DB  - Ovid MEDLINE(R) PubMed-not-MEDLINE", "ID  - 11", "KW  - Air"], "11", None),
        (["ID  - 2019-1-001", "DO  - 10.1234/x", "KW  - *Anxiety"], "2019-1-001", None),
        (["DB  - Embase", "C5  - 11", "U2  - L5", "KW  - Humans"], "11", None),
        (["DB  - Scopus", "C2  - 11", "KW  - Humans"], "11", None),
        (["AN  -  CN-1", "C3  -  PUBMED 11", "KW  -  Child [*psychology]"], "11", None),
        (["C2  - 11"], "1", None),
    ],
)
def test_ris_dialect_determines_the_id_and_the_mesh_keywords(
    read_export, lines, expected_id, expected_labels
):
    [document] = read_export(format_ris("TI  - T", *lines))
    assert (document.id, document.labels) == (expected_id, expected_labels)


def test_ris_allows_byte_order_marks_preambles_and_wrapped_lines(read_export):
    first_record = format_ris("T1  - Fins", "N2  - They", "DO regrow.", "Y1  - 2019//", "JF  - J")
    second_record = format_ris("TI  - Tails", "AB  – Also.", "N2  - Also.")
    documents = read_export(
        f"\ufeffRecord #1 of 2\n1.\n{first_record}NL  - stray\nLink: x\n\n\ufeff{second_record}"
    )
    assert [(d.title, d.text, d.year) for d in documents] == [
        ("Fins", "They DO regrow.", 2019),
        ("Tails", "Also.", None),
    ]


MEDLINE = """\ufeff
PMID- 11
TI  - Fins
AB  - They regrow in
      MICE- and men.
DP  - 2019 Jan-Feb
MH  - Fins/*adverse
      effects/injuries
MH  - Animals
OT  - Regeneration

PMID- 12
BTI - A Book
OAB - Other.
PMC - PMC5
"""


def test_medline_reads_articles_books_and_pmc_records(read_export):
    article, book = read_export(MEDLINE)
    assert (article.id, article.text, article.year) == ("11", "They regrow in MICE- and men.", 2019)
    assert (article.labels, article.major) == (["Fins", "Animals"], ["Fins"])
    assert article.qualifiers == {"Fins": ["adverse effects", "injuries"]}
    assert (book.title, book.text, book.labels) == ("A Book", "Other.", None)
    documents = read_export("PMC - PMC1\nPMID- 11\nTI  - A\n\nPMC - PMC2\nTI  - B\n")
    assert [document.id for document in documents] == ["11", "PMC2"]


@pytest.mark.parametrize(
    "text",
    [
        'PMID,Title,Abstract,MeSH Terms\n011,"Fins, ""old""",A,"*Fins/injuries; Rats, Wistar"\n',
        '"SEARCH QUERY","title"\n----\n\nID;Medline PMID;TITLE;Abstract ;Mesh\n;;;;\n'
        '7;011;"Fins, ""old""";A;*Fins|Rats, Wistar\n',
        'Title Primary\tPubMed ID\tAbstract\tMH\t\nFins, "old"\t011\tA\t"*Fins\nRats, Wistar"\t\n',
    ],
)
def test_table_header_and_separator_are_detected(read_export, text):
    [document] = read_export(text)
    assert (document.id, document.title, document.text) == ("011", 'Fins, "old"', "A")
    assert (document.labels, document.major) == (["Fins", "Rats, Wistar"], ["Fins"])


@pytest.mark.parametrize(
    ("cell", "labels"),
    [
        ("", None),
        ("[]", []),
        ("\"['a', 'b, c']\"", ["a", "b, c"]),
        ('"D000001,D000002"', ["D000001", "D000002"]),
        ("<http://x/1> http://x/2", ["http://x/1", "http://x/2"]),
    ],
)
def test_labels_come_from_the_labels_column_and_not_from_keywords(read_export, cell, labels):
    [document] = read_export(f"text,Keywords,Subjects,labels\nA,Humans,Mice,{cell}\n")
    assert document.labels == labels


def test_cells_are_normalized_and_rows_without_text_are_reported(read_export, caplog):
    documents = read_export("PMID, Title, Abstract\n11.0, Fins , [No abstract available]\n12,,\n")
    assert [(d.id, d.title, d.text) for d in documents] == [("11", "Fins", ""), ("12", "", "")]
    assert "1 records have neither a title nor a text" in caplog.messages


def test_unbalanced_quote_in_tsv_is_text(read_export):
    documents = read_export('id\ttitle\n1\t"Fins" regrow\n2\tB\n')
    assert [document.title for document in documents] == ['"Fins" regrow', "B"]


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("id,title\n1,Fins, tails\n", {}, "line 2: the row has 3 cells, and the header 2"),
        ('id,title\n1,"Fins\n2,Tails\n', {}, "line 2: the row has unbalanced quotes"),
        ("id,title,Title\n1,A,B\n", {}, "two columns are named 'title'"),
        (
            "id,title\n1,A\n",
            {"text_column": "Notes"},
            "there is no column 'Notes'; it has id, title",
        ),
    ],
)
def test_ambiguous_table_is_rejected(read_export, text, options, message):
    with pytest.raises(SemindexError, match=message):
        read_export(text, **options)


def test_workbook_skips_sheets_without_a_header_and_limits_sheet_size(tmp_path, caplog):
    workbook = openpyxl.Workbook()
    workbook.active.append(["About this export"])
    sheet = workbook.create_sheet("Data")
    for row in (["Query"], [], [None, "ID", "ShortTitle", "Title"], [None, 102199191, "F", 1984]):
        sheet.append(row)
    workbook.save(tmp_path / "a")
    [document] = read(tmp_path / "a")
    assert (document.id, document.title) == ("102199191", "1984")
    assert document.origin.endswith("sheet Data, row 4")
    assert "skipped sheets" in caplog.text

    sheet["XFD1048576"] = "far"
    workbook.save(tmp_path / "a")
    with pytest.raises(SemindexError, match="spans over 12,000,000 cells"):
        list(read(tmp_path / "a"))


@pytest.mark.parametrize("prefix", ['{"articles": [', "{'articles'=[", '{"documents":['])
def test_bioasq_collections_are_read(read_export, prefix):
    record = {"abstractText": "A" * 900, "meshMajor": ["Fins"], "pmid": "11", "year": "2012 Win"}
    documents = read_export(prefix + "\n" + ",\n".join([json.dumps(record)] * 200) + "]}")
    assert {(d.id, len(d.text), d.year, *d.labels, d.major) for d in documents} == {
        ("11", 900, 2012, "Fins", None)
    }
    assert documents[-1].origin.endswith("line 201")


BIOC = {
    "id": "11",
    "passages": [
        {"infons": {"type": "Title"}, "text": "Fins\n", "annotations": [{"text": "Fins"}]},
        {
            "infons": {"type": "abstract"},
            "text": "",
            "sentences": [{"text": "A. "}, {"text": "B."}],
        },
        {"infons": {"type": "ref"}, "text": "Cited"},
    ],
}


@pytest.mark.parametrize(
    "text",
    [
        json.dumps({"source": "", "infons": {}, "documents": [BIOC]}),
        json.dumps([{"source": "", "documents": [BIOC]}]),
        '<collection><document><id>11</id><passage><infon key="type">title</infon><text>Fins</text>'
        "</passage><passage><sentence><text>A. </text></sentence><sentence><text>B.</text>"
        "<annotation><text>B</text></annotation></sentence></passage></document></collection>",
        "11|t|Fins\n11|a|A. B.\n11\t0\t4\tFins\tPart\tD1|D2\t\n11\tCID\tD1\tD2\n\n",
        '<pmc-articleset><article><front><article-meta><article-id pub-id-type="doi">10.1/x'
        '</article-id><article-id pub-id-type="pmid">11</article-id><title-group><article-title>'
        '<italic>Fins</italic></article-title></title-group><abstract abstract-type="graphical">'
        "<p>Picture</p></abstract><abstract><sec><p>A.</p></sec><sec><p>B.</p></sec></abstract>"
        "</article-meta></front><back><article-title>Cited</article-title></back></article>"
        "</pmc-articleset>",
    ],
    ids=["bioc json", "bioc list", "bioc xml", "pubtator", "jats"],
)
def test_text_mining_formats_give_the_title_and_abstract(read_export, text):
    assert [(d.id, d.title, d.text, d.labels) for d in read_export(text)] == [
        ("11", "Fins", "A. B.", None)
    ]


@pytest.mark.parametrize(
    "text",
    [
        '"Fins" regrow\t<http://x/1> http://x/2\n',
        'text,subject_uris,document_id\n"""Fins"" regrow",<http://x/1> <http://x/2>,1\n',
        json.dumps({"text": '"Fins" regrow', "subjects": [{"uri": f"http://x/{i}"} for i in "12"]}),
    ],
)
def test_annif_corpus_formats_give_uri_labels(read_export, text):
    [document] = read_export(text)
    assert (document.id, document.text) == ("1", '"Fins" regrow')
    assert document.labels == ["http://x/1", "http://x/2"]


@pytest.mark.parametrize(
    "text",
    ["PMID\n11\n12\n", "PMID: 11, 12", MEDLINE, "ID,Title,PubMed ID\n1,A,11\n2,B,\n3,C,12\n"],
    ids=range(4),
)
def test_read_pmids_accepts_lists_and_exports(tmp_path, text):
    (tmp_path / "a").write_bytes(text.encode())
    assert read_pmids(tmp_path / "a") == ["11", "12"]


def list_real_files():
    path = DATA_DIRECTORY / "formats" / "expected.tsv"
    lines = path.read_text("utf-8").splitlines()[1:] if path.exists() else []
    rows = [line.split("\t")[:5] for line in lines]
    return [pytest.param(*row, id=row[0]) for row in rows if not row[0].startswith("eutils")]


@requires_datasets
@pytest.mark.parametrize(
    ("name", "record_count", "first_id", "title", "heading_count"), list_real_files()
)
def test_real_file_has_the_expected_records(name, record_count, first_id, title, heading_count):
    if name.startswith(("mesh_", "skos", "obo")):
        concepts = read_vocabulary(DATA_DIRECTORY / "formats" / name)
        assert len(concepts) == int(record_count)
        first_concept = next(iter(concepts))
        assert (first_concept.id, first_concept.name) == (first_id, title)
    elif name.startswith("brat"):
        [note] = read_notes(DATA_DIRECTORY / "formats" / name)
        assert (note.id, note.text.splitlines()[0].strip()) == (first_id, title)
        assert len(note.annotations) in (23, 11)  # in the second, 2 of 9 spans are discontinuous
    else:
        documents = list(read(DATA_DIRECTORY / "formats" / name))
        assert len(documents) == int(record_count)
        assert (documents[0].id, documents[0].title) == (first_id or "1", title)
        assert len(documents[0].labels or ()) == (
            0 if heading_count == "NA" else int(heading_count)
        )
