"""Lone surrogates in each part of a request."""

import json

import pytest
from support.server_process import ServerProcess

TEXT = "Wheeze\ud83d and asthma. He has \udc00 diabetes."
REPLACED_TEXT = "Wheeze\ufffd and asthma. He has \ufffd diabetes."
URL_ENCODED_SURROGATE = "%ED%A0%80"


def send_json(server, method, path, content):
    headers = {"content-type": "application/json"}
    return server.http.request(method, path, content=json.dumps(content), headers=headers)


@pytest.mark.parametrize(
    ("path", "create_body"),
    [
        ("/api/projects/invented/headings", lambda text: {"title": text, "text": text, text: 1}),
        ("/api/projects/notes/tags", lambda text: {"text": text}),
        (
            "/v1/projects/invented/suggest-batch?explain=true",
            lambda text: {
                "documents": [{"text": text, "document_id": text, "metadata": {"journal": text}}]
            },
        ),
    ],
)
def test_json_surrogate_is_read_as_replacement_character(server, path, create_body):
    response = send_json(server, "POST", path, create_body(TEXT))
    assert response.status_code == 200
    assert response.json() == send_json(server, "POST", path, create_body(REPLACED_TEXT)).json()


def test_learn_stores_replaced_text_and_subjects(model_directory, tmp_path):
    with ServerProcess(tmp_path, "--model", model_directory, "--allow-learn") as server:
        body = [{"text": TEXT, "subjects": [{"uri": "urn:new:\ud800", "label": "Quorbel\ud800"}]}]
        for _ in range(2):  # the second call reads the first from the database
            assert send_json(server, "POST", "/v1/projects/invented/learn", body).status_code == 204
        [completion] = server.http.get("/api/projects/invented/completions?typed=quorbel").json()
        assert (completion["id"], completion["name"]) == ("urn:new:\ufffd", "Quorbel\ufffd")


def test_errors_that_echo_input_are_client_errors(server):
    batch = server.upload_batch("a.csv", b"title\nWheeze\n")
    record_path = f"/api/batches/{batch['id']}/records/0"
    for method, path, body in [
        ("PATCH", record_path, {"revision": 0, "verdicts": {TEXT: True}}),
        ("PATCH", record_path, {"revision": 0, "verdicts": {TEXT: TEXT}}),
        ("PUT", "/api/projects/invented/version", {"number": TEXT}),
        ("POST", "/v1/projects/invented/suggest-batch", TEXT),
    ]:
        assert send_json(server, method, path, body).status_code == 400


@pytest.mark.parametrize(
    ("method", "path", "form", "expected_status"),
    [
        ("GET", "/v1/projects/{}", "", 404),
        ("GET", "/page/{}", "", 404),
        ("GET", "/api/batches/{}/queue", "", 400),
        ("GET", "/api/projects/invented/completions?typed={}", "", 200),
        ("POST", "/v1/projects/invented/suggest", "text=asthma{}&explain=1", 200),
        ("POST", "/v1/projects/invented/suggest", "text=asthma&only={}", 400),
        ("POST", "/v1/projects/invented/suggest", "text=asthma&language={}", 400),
    ],
)
def test_url_encoded_surrogate(server, method, path, form, expected_status):
    path, form = (part.format(URL_ENCODED_SURROGATE) for part in (path, form))
    assert server.http.request(method, path, content=form).status_code == expected_status


@pytest.mark.parametrize(
    ("query", "content", "expected_error"),
    [
        (f"name=a{URL_ENCODED_SURROGATE}.txt", b"Wheeze", None),
        (f"name=a.txt&encoding={URL_ENCODED_SURROGATE}", b"Wheeze", "there is no encoding"),
        ("name=a.txt&encoding=utf-7", b"Wheeze +2AA-", "is not UTF-7"),
        ("name=a.txt", b"Wheeze \xed\xa0\x80", "is not UTF-8"),
        ("name=a.jsonl", b'{"text": "a"}\n{"text": "\\ud800"}\n', "half a character"),
    ],
)
def test_uploaded_surrogate(server, query, content, expected_error):
    response = server.http.post(f"/api/projects/invented/batches?{query}", content=content)
    batch = server.wait_for_batch(response.json()["id"])
    if expected_error:
        assert expected_error in batch["error"]
    else:
        assert server.http.get(f"/api/batches/{batch['id']}/file").status_code == 200
