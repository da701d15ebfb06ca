"""Which ids are written as PMIDs, and files that only list PMIDs."""

import json

import pytest
from support.synthetic_citations import make_documents

from semindex import Document, read, write
from semindex.formats.pmids import read_pmids
from semindex.review.batch_repository import BatchRepository
from semindex.review.database import Database
from semindex.review.upload_indexing import index_upload

JATS = (
    '<article><front><article-meta><article-id pub-id-type="{}">11</article-id><title-group>'
    "<article-title>A</article-title></title-group></article-meta></front></article>"
)
BIOC = (
    "<collection><source>{}</source><document><id>11</id><passage><text>A</text></passage>"
    "</document></collection>"
)
WITH_PMID = {
    "a.xml": "<PubmedArticleSet><MedlineCitation><PMID>11</PMID><Article><ArticleTitle>A"
    "</ArticleTitle></Article></MedlineCitation></PubmedArticleSet>",
    "a.nbib": "PMID- 11\nTI  - A\n",
    "a.ris": "TY  - JOUR\nDP  - NLM\nAN  - 11\nTI  - A\nER  - \n",
    "a.csv": "ID,PubMed ID,Title\n17,11.0,A\n",
    "a.jsonl": '{"id": "17", "pmid": 11, "title": "A"}',
    "url.jsonl": '{"pmid": "https://pubmed.ncbi.nlm.nih.gov/11", "title": "A"}',
    "a.pubtator": "11|t|A\n11|a|B\n",
    "a.nxml": JATS.format("pmid"),
    "bioc.xml": BIOC.format("PubTator"),
}
WITHOUT_PMID = {
    "row.csv": "Title\nA\n",
    "local.csv": "ID,Title\n17,A\n",
    "doi.csv": "DOI,Title\n10.5555/demo.1,A\n",
    "zero.csv": "PMID,Title\n0,A\n",
    "a.jsonl": '{"id": 17, "title": "A"}',
    "a.ris": "TY  - JOUR\nID  - 17\nTI  - A\nER  - \n",
    "a.nbib": "PMC - PMC17\nTI  - A\n",
    "a.nxml": JATS.format("pmc"),
    "bioc.xml": BIOC.format(""),
    "17.txt": "Some text.",
}
SUFFIXES = ["jsonl", "json", "csv", "xlsx", "parquet", "ris", "nbib"]


@pytest.mark.parametrize("name", [*WITH_PMID])
def test_pmid_survives_conversion(tmp_path, name):
    (tmp_path / name).write_text(WITH_PMID[name])
    for suffix in SUFFIXES:
        write(tmp_path / f"out.{suffix}", read(tmp_path / name))
        assert [document.pmid for document in read(tmp_path / f"out.{suffix}")] == ["11"], suffix


@pytest.mark.parametrize("name", [*WITHOUT_PMID])
def test_other_id_survives_conversion_and_never_becomes_a_pmid(tmp_path, name):
    (tmp_path / name).write_text(WITHOUT_PMID[name])
    [original] = read(tmp_path / name)
    for suffix in SUFFIXES:
        write(tmp_path / f"out.{suffix}", [original])
        assert [(d.id, d.pmid) for d in read(tmp_path / f"out.{suffix}")] == [(original.id, None)]
    assert "PMID" not in (tmp_path / "out.nbib").read_text()


@pytest.mark.parametrize("name", ["a.nbib", "a.ris", "a.jsonl", "a.json"])
def test_both_ids_of_mixed_records_are_kept(tmp_path, name):
    ids = [("17", None), ("11", "11"), ("18", "12"), ("10.5555/a", None)]
    write(
        tmp_path / name,
        [Document(id=document_id, pmid=pmid, title="A") for document_id, pmid in ids],
    )
    assert [(document.id, document.pmid) for document in read(tmp_path / name)] == ids


def test_id_column_does_not_hide_the_pmid(tmp_path):
    (tmp_path / "a.csv").write_text("Key,PMID,Title\nk1,11,A\n")
    assert [(d.id, d.pmid) for d in read(tmp_path / "a.csv", id_column="Key")] == [("k1", "11")]


def test_bioasq_answers_have_only_known_pmids_and_can_be_evaluated(cli, model_directory, tmp_path):
    documents = make_documents(3)
    input_path = tmp_path / "in.jsonl"
    for document, ids in zip(documents, [("11", "11"), ("17", None), ("18", "12")], strict=True):
        document.id, document.pmid = ids
    write(input_path, documents)
    reports = []
    for output_path in tmp_path / "out.jsonl", tmp_path / "out.json":
        result = cli("suggest", input_path, "--model", model_directory, "--out", output_path)
        arguments = "--model", model_directory, "--predictions", output_path, "--format", "json"
        reports += cli("evaluate", input_path, *arguments).records
    answers = json.loads(output_path.read_text())["documents"]
    assert [(a.get("id"), a.get("pmid")) for a in answers] == [(None, 11), ("17", None), ("18", 12)]
    assert "1 records have no PMID" in result.stderr
    assert reports[0]["micro"] == reports[1]["micro"]
    assert reports[1]["micro"]["f1"] > 0.5


PMID_LISTS = [
    "27797938\n28775130\n",
    "\ufeff27797938\r\n\r\n28775130",
    "27797938, 28775130",
    "27797938 28775130",
    "PMID: 27797938\npmid:28775130\n",
    "PubMed ID\n27797938.0\n28775130.0\n",
    "# search of 2024\n27797938\n28775130\n",
    '["27797938", "28775130"]',
    "27797938[uid] OR 28775130[UID]",
    "27797938[pmid] OR 28775130[pmid]",
    "https://pubmed.ncbi.nlm.nih.gov/27797938/\nhttps://www.ncbi.nlm.nih.gov/pubmed/28775130\n",
]


@pytest.mark.parametrize("content", PMID_LISTS)
def test_pmid_list_is_rejected_with_a_command_that_accepts_it(cli, tmp_path, content):
    for name in "ids.txt", "ids.csv", "ids":
        path = tmp_path / name
        path.write_bytes(content.encode())
        assert "fetch citations --pmids" in cli("convert", path).error
    assert "fetch citations --pmids" in cli("convert", tmp_path).error
    assert "fetch citations --pmids" in cli("convert", "-", stdin=content.encode()).error
    assert read_pmids(path) == ["27797938", "28775130"]


@pytest.mark.parametrize(
    "content",
    [
        "27797938",
        "PMID: 12",
        "PMID: 27797938, " * 9000,
        "PMID,Seen\n11,yes\n12,no\n",
        '{"pmid": 1}',
    ],
    ids=["one", "short", "long-line", "table", "json"],
)
def test_other_inputs_with_only_pmids_are_rejected(cli, content):
    assert "fetch citations --pmids" in cli("convert", "-", stdin=content.encode()).error


@pytest.mark.parametrize(
    "content", ["2019", "27797938 patients had malaria.", "PubMed is a database.\n2019\n"]
)
def test_text_with_numbers_is_a_document(cli, content):
    assert cli("convert", "-", stdin=content.encode()).records[0]["text"] == content


def test_review_database_keeps_the_pmid(indexer, tmp_path):
    repository = BatchRepository(Database(tmp_path))
    batch_id = repository.add_batch("project", "a.csv", "utf-8", b"ID,PMID,Title\n17,11,A\n18,,B\n")
    index_upload(repository, batch_id, indexer)
    documents = [record.document for record in repository.iter_records(batch_id)]
    assert [(document.id, document.pmid) for document in documents] == [("11", "11"), ("18", None)]


def test_pmid_list_with_a_title_is_not_read_as_prose(cli, tmp_path):
    path = tmp_path / "ids.txt"
    path.write_text("Included studies:\n27797938\n28775130\n9500320\n")
    assert "list of PMIDs" in cli("convert", path).error
    path.write_text("Included studies:\n27797938\n28775130\n9500320\nAll three are trials.\n")
    assert len(cli("convert", path).records) == 1
