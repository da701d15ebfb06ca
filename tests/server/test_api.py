"""The Annif-compatible API, access control and metrics."""

import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from annif_client import AnnifClient
from support.server_process import ServerProcess

from semindex import Document

MESH_URI_PREFIX = "http://id.nlm.nih.gov/mesh/"
SUGGEST_PATH = "/v1/projects/invented/suggest"
TEXT = "Malaria in pregnant women in Kenya"


def test_annif_client_gets_the_indexers_suggestions(starter_server, starter):
    annif = AnnifClient(f"{starter_server.url}/v1/")
    assert annif.api_info["title"] == "Annif REST API"
    assert annif.projects == [annif.get_project("mesh")]
    hits = annif.suggest("mesh", TEXT)
    [expected] = starter.suggest(TEXT, limit=10)
    assert hits == [
        {"uri": MESH_URI_PREFIX + h.id, "label": h.name, "notation": None, "score": h.score}
        | ({"is_major": True} if h.is_major else {})
        for h in expected.headings
    ]
    assert annif.suggest("mesh", TEXT, threshold=hits[2]["score"]) == hits[:3]
    assert annif.suggest("mesh", TEXT, limit=0) == annif.suggest("mesh", "") == []
    assert annif.suggest_batch("mesh", [{"text": TEXT, "document_id": "a"}, {"text": ""}], 2) == [
        {"results": hits[:2], "document_id": "a"},
        {"results": [], "document_id": None},
    ]
    with pytest.raises(ValueError, match="'other' not found"):
        annif.suggest("other", TEXT)
    with pytest.raises(OSError, match="403"):
        annif.learn("mesh", [{"text": TEXT, "subjects": [{"uri": hits[0]["uri"]}]}])


def test_suggest_applies_metadata_explain_and_exclude(starter_server, starter):
    form = {"text": TEXT, "metadata_title": "Anemia", "metadata_year": "1978", "project": "x"}
    form |= {"explain": "true", "exclude": ["check-tags", f"{MESH_URI_PREFIX}D007630"]}
    hits = starter_server.http.post("/v1/projects/mesh/suggest", data=form).json()["results"]
    document = Document(title="Anemia", text=TEXT, year=1978)
    [expected] = starter.suggest(document, limit=10, exclude=["check-tags", "Kenya"])
    assert [(hit["label"], hit["score"]) for hit in hits] == [
        (h.name, h.score) for h in expected.headings
    ]
    [evidence] = (hit["evidence"] for hit in hits if hit["label"] == "Malaria")
    assert evidence["phrases"] == [{"text": "Malaria", "field": "text", "start": 0, "end": 7}]


def test_only_rejects_a_publication_type(starter_server):
    form = {"text": "A trial in asthma", "only": "Randomized Controlled Trial"}
    response = starter_server.http.post("/v1/projects/mesh/suggest", data=form)
    assert response.status_code == 400
    assert "publication types" in response.json()["detail"]


@pytest.mark.parametrize(
    ("path", "request_options", "expected_status"),
    [
        (SUGGEST_PATH, {"data": {"limit": "3"}}, 400),
        (SUGGEST_PATH, {"data": {"text": "a", "threshold": "nan"}}, 400),
        (SUGGEST_PATH, {"data": {"text": "a", "language": "fi"}}, 400),
        (SUGGEST_PATH, {"data": {"text": "a", "only": "Nothing"}}, 400),
        (f"{SUGGEST_PATH}-batch", {"json": {"documents": [{"text": "a"}] * 33}}, 400),
        (
            f"{SUGGEST_PATH}-batch",
            {"content": b"[" * 10**5, "headers": {"Content-Type": "application/json"}},
            400,
        ),
        ("/v1/projects/notes/suggest", {"data": {"text": "a"}}, 404),
        (SUGGEST_PATH, {"data": {"text": "a"}, "headers": {"Host": "rebound.example"}}, 403),
        (SUGGEST_PATH, {"data": {"text": "a"}, "headers": {"Host": "localhost.example"}}, 403),
        (SUGGEST_PATH, {"data": {"text": "a"}, "headers": {"Origin": "http://127.0.0.1:1"}}, 403),
        (SUGGEST_PATH, {"data": {"text": "a"}, "headers": {"Origin": "null"}}, 403),
        (SUGGEST_PATH, {"data": {"text": "a"}, "headers": {"Sec-Fetch-Site": "same-site"}}, 403),
        (f"{SUGGEST_PATH}-batch", {"content": (b" " * 10**6 for _ in range(33))}, 413),
    ],
)
def test_rejected_request_returns_problem_details(server, path, request_options, expected_status):
    response = server.http.post(path, **request_options)
    assert response.headers["content-type"] == "application/problem+json"
    assert response.status_code == response.json()["status"] == expected_status


def test_long_text_is_accepted(server):
    assert server.http.post(SUGGEST_PATH, data={"text": "wheeze " * 250_000}).json()["results"]


def test_oversized_upload_is_rejected_before_its_body_is_sent(server):
    with socket.create_connection(("127.0.0.1", httpx.URL(server.url).port)) as connection:
        connection.sendall(
            b"POST /api/projects/invented/batches?name=a HTTP/1.1\r\nHost: localhost\r\n"
            b"Content-Length: 200000001\r\n\r\n"
        )
        assert b" 413 " in connection.recv(100)


def test_metrics_log_and_database_contain_no_request_text(server):
    server.http.post(SUGGEST_PATH, data={"text": "Quorbel"})
    server.http.get("/api/projects/invented/completions", params={"typed": "Quorbel"})
    server.http.post("/api/projects/notes/tags", json={"text": "Mr. Quorbel smokes."})
    assert server.http.get("/health").json() == {"status": "ok"}
    metrics = server.http.get("/metrics").text
    assert 'semindex_request_seconds_count{route="suggest",status="200"}' in metrics
    paths = [server.log_path, *server.log_path.parent.glob("data/*.*")]
    assert b"Quorbel" not in b"".join(path.read_bytes() for path in paths) + metrics.encode()


def test_responses_conform_to_the_openapi_schema(server, tmp_path):
    (tmp_path / "schemathesis.toml").write_text('[parameters]\nproject_id = "invented"\n')
    command = [sys.executable, "-m", "schemathesis.cli", "run"]
    # A selector or a language may match the schema and still be unknown to the model.
    options = "--seed 1 --max-examples 25 --exclude-checks positive_data_acceptance"
    arguments = [*command, f"{server.url}/v1/openapi.json", *options.split()]
    result = subprocess.run(arguments, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout


def test_non_loopback_host_requires_a_token(cli, tmp_path):
    assert "SEMINDEX_TOKEN" in cli("serve", "--host", "0.0.0.0", "--data", tmp_path).error


def test_port_in_use_is_reported(cli, server, tmp_path):
    port = httpx.URL(server.url).port
    assert "another --port" in cli("serve", "--port", port, "--data", tmp_path).error


def test_authenticated_learn_swaps_the_model_under_load_and_persists(model_directory, tmp_path):
    def suggest_uris(text="quux blorp"):
        response = server.http.post(SUGGEST_PATH, data={"text": text, "threshold": 0.3})
        return [hit["uri"] for hit in response.json()["results"]]

    subjects = [{"uri": "https://example.org/new", "label": "Quux"}, {"uri": "urn:semindex:D01"}]
    examples = [{"text": f"Quux blorp study {i}", "subjects": subjects} for i in range(20)]
    with ServerProcess(
        tmp_path, "--model", model_directory, "--allow-learn", "--token", "sesame"
    ) as server:
        assert server.http.get("/health").status_code == 200
        for auth in None, ("", "wrong"):
            assert server.http.get("/v1/projects", auth=auth).status_code == 401
        assert server.http.get("/", auth=("any", "sesame")).status_code == 200
        server.http.headers["Authorization"] = "Bearer sesame"
        original_uris = suggest_uris()
        assert subjects[0]["uri"] not in original_uris
        with ThreadPoolExecutor() as pool:
            learn_future = pool.submit(
                server.http.post, "/v1/projects/invented/learn", json=[*examples, {}]
            )
            while not learn_future.done():
                assert "urn:semindex:D02" in suggest_uris("insulin glucose")
        assert learn_future.result().status_code == 204

        server.kill()
        server.start()
        server.http.headers["Authorization"] = "Bearer sesame"
        assert set(suggest_uris()[:2]) == {subject["uri"] for subject in subjects}
        server.http.put("/api/projects/invented/version", json={"number": 0})
        assert suggest_uris() == original_uris
