"""Parsing PubMed XML."""

import gzip

import pytest

from semindex import SemindexError, read


def format_citation(pmid, article="<ArticleTitle>T</ArticleTitle>", other_elements="", version=1):
    return (
        f'<PubmedArticle><MedlineCitation><PMID Version="{version}">{pmid}</PMID>'
        f"<Article>{article}</Article>{other_elements}</MedlineCitation></PubmedArticle>\n"
    )


def build_xml(*records, doctype=""):
    body = "".join(records)
    return f'<?xml version="1.0"?>{doctype}\n<PubmedArticleSet>\n{body}</PubmedArticleSet>'.encode()


@pytest.fixture
def read_pubmed(tmp_path):
    def read_records(*records, **options):
        (tmp_path / "a.xml.gz").write_bytes(gzip.compress(build_xml(*records, **options)))
        return list(read(tmp_path / "a.xml.gz"))

    return read_records


FULL_CITATION = format_citation(
    11,
    """<Journal><JournalIssue><PubDate><MedlineDate>Winter 1998-1999</MedlineDate></PubDate>
    </JournalIssue><Title>Invented Letters</Title></Journal>
    <ArticleTitle><i>Danio</i> and CO<sub>2</sub> &amp; light</ArticleTitle>
    <Abstract><AbstractText Label="AIM">To <b>see</b>.</AbstractText><AbstractText Label="EMPTY"/>
    <AbstractText Label="">Fish swam.</AbstractText><CopyrightInformation>c</CopyrightInformation>
    </Abstract>""",
    """<CommentsCorrectionsList><CommentsCorrections><PMID>99</PMID></CommentsCorrections>
    </CommentsCorrectionsList><MeshHeadingList>
    <MeshHeading><DescriptorName UI="D1" MajorTopicYN="Y" AutoHM="Y">A</DescriptorName>
    </MeshHeading>
    <MeshHeading><DescriptorName UI="D2" MajorTopicYN="N">B</DescriptorName>
    <QualifierName UI="Q1" MajorTopicYN="N">x</QualifierName>
    <QualifierName UI="Q2" MajorTopicYN="Y">y</QualifierName></MeshHeading>
    <MeshHeading><DescriptorName>Old Name</DescriptorName></MeshHeading></MeshHeadingList>
    <OtherAbstract><AbstractText>Lay summary.</AbstractText></OtherAbstract>
    <KeywordList><Keyword>not MeSH</Keyword></KeywordList>""",
)


def test_citation_gives_every_field(read_pubmed):
    [document] = read_pubmed(FULL_CITATION)
    assert (document.id, document.year, document.journal) == ("11", 1998, "Invented Letters")
    assert (document.title, document.text) == ("Danio and CO2 & light", "AIM: To see. Fish swam.")
    assert (document.labels, document.major) == (["D1", "D2", "Old Name"], ["D1", "D2"])
    assert document.qualifiers == {"D2": ["x", "y"]}


def test_missing_title_and_abstract_use_fallbacks_and_labels_are_unknown(read_pubmed):
    [document] = read_pubmed(
        format_citation(
            1,
            "<ArticleTitle>[Not Available].</ArticleTitle><VernacularTitle>Fisk</VernacularTitle>",
            '<OtherAbstract Language="nor"><AbstractText>Nei</AbstractText></OtherAbstract>'
            '<OtherAbstract Language="eng"><AbstractText>Yes</AbstractText></OtherAbstract>',
        )
    )
    assert (document.title, document.text, document.labels) == ("Fisk", "Yes", None)


def test_books_and_chapters_are_documents(read_pubmed):
    book = (
        "<PubmedBookArticle><BookDocument><PMID>5</PMID><Book><BookTitle>Fish</BookTitle>"
        "<PubDate><Year>2001</Year></PubDate></Book>{}</BookDocument></PubmedBookArticle>"
    )
    chapter = "<ArticleTitle>Fins</ArticleTitle><Abstract><AbstractText>A</AbstractText></Abstract>"
    documents = read_pubmed(book.format(""), book.format(chapter))
    fields = [(document.title, document.text, document.year) for document in documents]
    assert fields == [("Fish", "", 2001), ("Fins", "A", 2001)]


def test_updates_apply_across_files_but_not_within_a_single_file(tmp_path, caplog):
    revised_title = "<ArticleTitle>New</ArticleTitle>"
    deletion = "<DeleteCitation><PMID>2</PMID><PMID>8</PMID></DeleteCitation>"
    (tmp_path / "1.xml").write_bytes(
        build_xml(format_citation(1), format_citation(2), format_citation(3, version=2))
    )
    (tmp_path / "2.xml").write_bytes(
        build_xml(format_citation(1, revised_title), format_citation(3, revised_title), deletion)
    )
    reader = read(tmp_path / "1.xml", tmp_path / "2.xml")
    assert [(d.id, d.title) for d in reader] == [("3", "T"), ("1", "New")]
    assert reader.list_current_documents() == list(reader)
    assert "PubMed updates replaced 2 citations and deleted 1" in caplog.messages
    assert [document.id for document in read(tmp_path / "2.xml")] == ["1", "3"]
    assert "skipped 2 notices of deleted citations" in caplog.messages


def test_external_entities_are_not_loaded(read_pubmed, tmp_path):
    (tmp_path / "secret").write_text("hidden")
    doctype = f'<!DOCTYPE PubmedArticleSet [<!ENTITY e SYSTEM "{(tmp_path / "secret").as_uri()}">]>'
    [document] = read_pubmed(
        format_citation(1, "<ArticleTitle>a &e;</ArticleTitle>"), doctype=doctype
    )
    assert "hidden" not in document.title


def test_dtd_is_not_loaded(read_pubmed, tmp_path):
    (tmp_path / "a.dtd").write_text("<!broken")
    doctype = f'<!DOCTYPE PubmedArticleSet SYSTEM "{(tmp_path / "a.dtd").as_uri()}">'
    assert [document.id for document in read_pubmed(format_citation(1), doctype=doctype)] == ["1"]


def test_invalid_xml_error_gives_the_line_number(read_pubmed):
    with pytest.raises(SemindexError, match=r"a\.xml\.gz, line 4: invalid XML"):
        read_pubmed(format_citation(1), format_citation(2, "<ArticleTitle>"))
