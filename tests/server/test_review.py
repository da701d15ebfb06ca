"""The routes of the review page: uploads, decisions, exports and autocomplete."""

import gzip
import io
import json
import sqlite3
import zipfile
from contextlib import closing

import openpyxl
import pytest
from support.server_process import ServerProcess
from support.synthetic_citations import make_documents

from semindex import Document, read, write

DOCUMENTS = [
    Document(id="11", title="Wheeze and inhaler", text="Insulin, glucose. She is a woman."),
    Document(id="12", title="=SUM(A1)", text="A lump on a mammogram."),
]
PUBMED_ARTICLES = "".join(
    f"<PubmedArticle><MedlineCitation><PMID>{d.id}</PMID><Article><ArticleTitle>{d.title}"
    f"</ArticleTitle><Abstract><AbstractText>{d.text}</AbstractText></Abstract></Article>"
    "<CoiStatement/></MedlineCitation><PubmedData>preserved</PubmedData></PubmedArticle>"
    for d in DOCUMENTS
)
PUBMED_XML = f"<PubmedArticleSet>{PUBMED_ARTICLES}</PubmedArticleSet>"


def serialize_documents(documents, path):
    write(path, documents)
    return path.read_bytes()


@pytest.mark.parametrize(
    "suffix", ["ris", "nbib", "csv", "tsv", "xlsx", "parquet", "jsonl", "json", "xml"]
)
def test_reviewed_file_is_exported_in_the_upload_format(server, tmp_path, suffix):
    if suffix == "xml":
        content = PUBMED_XML.encode()
    else:
        content = serialize_documents(DOCUMENTS, tmp_path / f"a.{suffix}")
    batch = server.upload_batch(f"../my file.{suffix}.gz", gzip.compress(content))
    server.submit_decisions(batch, 0, 0, D01=True, D02=False, D90=True)
    response = server.http.get(f"/api/batches/{batch['id']}/file")
    assert response.headers["content-disposition"].endswith(f"my%20file-reviewed.{suffix}")
    path = tmp_path / f"exported.{suffix}"
    path.write_bytes(response.content)
    exported = list(read(path))
    assert [(d.id, d.title, d.text) for d in exported] == [
        (d.id, d.title, d.text) for d in DOCUMENTS
    ]
    record_text = response.text if suffix == "xml" else str(exported[0].record)
    assert all(name in record_text for name in ("Asthma", "Zebrafish", "Female"))
    assert "Diabetes" not in record_text
    if suffix in ("ris", "nbib", "xml"):
        assert "Female [machine" in record_text
        assert "Asthma [machine" not in record_text
        assert ('"Y">Asthma' if suffix == "xml" else "- *Asthma") in record_text
    if suffix == "xml":
        assert "</KeywordList><CoiStatement/></MedlineCitation><PubmedData>preserved" in record_text
    if suffix == "xlsx":
        sheet = openpyxl.load_workbook(io.BytesIO(response.content)).active
        assert "f" not in {cell.data_type for row in sheet for cell in row}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "a.csv: the file is empty"),
        (b"x,y\n1,2\n", "a.csv: no header"),
        (b"title\n" + b"a b\n" * 100_001, "split the file"),
    ],
    ids=["empty", "no-header", "too-many-records"],
)
def test_invalid_upload_reports_an_error_and_has_no_records(server, content, message):
    batch = server.upload_batch("a.csv", content)
    assert message in batch["error"]
    assert batch["records"] == 0


def test_stale_revision_unknown_heading_and_missing_record_are_rejected(server, tmp_path):
    batch = server.upload_batch("a.ris", serialize_documents(DOCUMENTS, tmp_path / "a.ris"))
    assert server.submit_decisions(batch, 0, 0, D01=True).status_code == 200
    assert server.submit_decisions(batch, 0, 0, D01=False).status_code == 409
    assert server.submit_decisions(batch, 0, 1, nothing=True).status_code == 400
    assert server.submit_decisions(batch, 7, 0, D01=True).status_code == 404


def test_decisions_and_uploads_survive_a_kill_and_export_as_training_data(
    model_directory, tmp_path
):
    large_content = serialize_documents(make_documents(30_000), tmp_path / "large.jsonl")
    with ServerProcess(tmp_path, "--model", model_directory) as server:
        batch = server.upload_batch("a.ris", serialize_documents(DOCUMENTS, tmp_path / "a.ris"))
        server.submit_decisions(batch, 0, 0, D01=True, D02=False, D90=True)
        large_batch = server.http.post(
            "/api/projects/invented/batches?name=b.jsonl", content=large_content
        ).json()
        server.kill()
        server.start()
        assert server.wait_for_batch(large_batch["id"])["records"] == 30_000
        exported = server.http.get("/api/projects/invented/training-data")
    [record] = map(json.loads, exported.text.splitlines())
    assert (record["labels"], record["undecided_labels"]) == (["D01", "D90"], ["D005260"])


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("pragma user_version = 99", "newer format 99"),
        ("create table unrelated (x)", "not a review database"),
    ],
)
def test_incompatible_database_is_not_modified(cli, tmp_path, statement, message):
    with closing(sqlite3.connect(tmp_path / "review.sqlite")) as connection:
        connection.execute(statement)
    original_content = (tmp_path / "review.sqlite").read_bytes()
    assert message in cli("serve", "--port", 0, "--data", tmp_path).error
    assert (tmp_path / "review.sqlite").read_bytes() == original_content


@pytest.mark.parametrize(
    ("query", "expected_name"),
    [
        ("heart att", "Myocardial Infarction"),
        ("neopl breast", "Breast Neoplasms"),
        ("SJÖGREN", "Sjogren's Syndrome"),
        ("d008288", "Malaria"),
        ("pain", "Pain"),
        ("zzzz(", None),
    ],
)
def test_autocomplete_ranks_the_best_match_first(starter_server, query, expected_name):
    completions = starter_server.http.get(
        "/api/projects/mesh/completions", params={"typed": query}
    ).json()
    assert next((completion["name"] for completion in completions), None) == expected_name


def test_delete_requires_the_current_revision_if_there_are_decisions(server):
    batch = server.upload_batch("a.csv", b"title\nWheeze\nInsulin\n")
    url = f"/api/batches/{batch['id']}"
    server.submit_decisions(batch, 0, 0, D01=True)
    stale_summary = server.http.get(f"{url}/decisions").json()
    server.submit_decisions(batch, 0, 1, D01=None)
    server.submit_decisions(batch, 1, 0, D02=True)
    summary = server.http.get(f"{url}/decisions").json()
    assert summary["reviewed_count"] == stale_summary["reviewed_count"] == 1

    for parameters in {}, {"revision": stale_summary["revision"]}:
        assert server.http.delete(url, params=parameters).status_code == 409
    assert server.get_record(batch, 1)["revision"] == 1
    assert server.http.delete(url, params={"revision": summary["revision"]}).status_code == 200
    assert server.http.delete(url).status_code == 404
    assert server.http.get(f"{url}/decisions").status_code == 404


def test_archive_keeps_one_record_for_each_citation_in_it(server):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name in "baseline.xml", "update.xml":
            archive.writestr(name, PUBMED_XML)
    batch = server.upload_batch("a.zip", content.getvalue())
    server.submit_decisions(batch, 3, 0, D90=True)
    lines = server.http.get(f"/api/batches/{batch['id']}/file").text.splitlines()
    assert ["Zebrafish" in line for line in lines] == [False, False, False, True]


@pytest.mark.parametrize("route", ["batches", "training-data"])
def test_unknown_project_is_not_found(server, route):
    assert server.http.get(f"/api/projects/unknown/{route}").status_code == 404
    assert server.http.get(f"/api/projects/invented/{route}").status_code == 200


def test_decisions_remain_downloadable_without_the_model(
    model_directory, notes_model_directory, tmp_path
):
    with ServerProcess(tmp_path, "--model", model_directory) as server:
        assert server.http.get("/api/projects/invented/batches").json() == []
        batch = server.upload_batch("a.ris", serialize_documents(DOCUMENTS, tmp_path / "a.ris"))
        server.submit_decisions(batch, 0, 0, D01=True)
    with ServerProcess(tmp_path, "--model", notes_model_directory) as server:
        assert len(server.http.get("/api/projects/invented/batches").json()) == 1
        assert server.http.get("/api/projects/invented/training-data").json()["labels"] == ["D01"]
