"""`semindex fetch citations`."""

import logging
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing
from itertools import pairwise

import pytest
from support.nlm_server import ERROR_PAGE, build_article_set

from semindex import read
from semindex.nlm import citations
from semindex.nlm.client import MAX_ATTEMPT_COUNT


def build_error_response(message, status=400):
    return f"<eFetchResult><ERROR>{message}</ERROR></eFetchResult>".encode(), status


API_KEY = "0123secret"
TIMEOUT_MESSAGE = "Error: External viewer error: Empty Response. Bytes read: 0 Status: Timeout"
TIMEOUT_RESPONSE = build_error_response(TIMEOUT_MESSAGE)
EMPTY_RESPONSE = build_article_set([]), 200
PMIDS = [str(pmid) for pmid in range(1, 451)]
PMID_ARGUMENTS = "citations", "--pmids", "ids"
QUERY_ARGUMENTS = "citations", "--query", "fins"


@pytest.fixture(autouse=True)
def set_api_key(monkeypatch):
    monkeypatch.setenv("NCBI_API_KEY", API_KEY)


@pytest.fixture
def three_batches(server, tmp_path):
    server.entry_dates = dict.fromkeys(PMIDS, "2020/01/01")
    (tmp_path / "ids").write_text("\n".join(PMIDS))


@pytest.fixture
def checkpoint_path(three_batches, run_fetch, server, tmp_path):
    """The checkpoint of a run that failed after its first batch."""
    server.faults = [None] + [TIMEOUT_RESPONSE] * MAX_ATTEMPT_COUNT
    assert "resumes after 200" in run_fetch(*PMID_ARGUMENTS).error
    server.requests.clear()
    return tmp_path / ".citations.xml.download"


def read_output_pmids():
    return [document.id for document in read("citations.xml")]


def list_requested_pmids(server):
    id_lists = (request.fields["id"] for request in server.requests if "id" in request.fields)
    return [pmid for id_list in id_lists for pmid in id_list.split(",")]


def list_file_names(directory):
    return sorted(path.name for path in directory.iterdir())


def test_output_keeps_pmid_order_and_missing_pmids_are_reported(run_fetch, tmp_path):
    (tmp_path / "ids").write_text("3\n99\n1\n3\n")
    result = run_fetch(*PMID_ARGUMENTS, "--out", "a.xml.gz")
    assert [document.id for document in read("a.xml.gz")] == ["3", "1"]
    assert "no record for 1 PMIDs: 99" in result.stderr
    assert "disclaimer" in result.stderr


def test_query_above_the_result_limit_is_split_by_date(run_fetch, server, monkeypatch):
    monkeypatch.setattr(citations, "FETCH_BATCH_SIZE", 5000)
    server.entry_dates = {str(i): f"{1980 + i % 45}/06/01" for i in range(1, 10_500)}
    assert run_fetch(*QUERY_ARGUMENTS).exit_code == 0
    assert sorted(read_output_pmids()) == sorted(server.entry_dates)


def test_single_day_above_the_result_limit_is_an_error(run_fetch, server):
    server.entry_dates = dict.fromkeys(map(str, range(1, 10_500)), "2020/01/01")
    assert "entered PubMed on 2020-01-01" in run_fetch(*QUERY_ARGUMENTS).error


@pytest.mark.parametrize(("api_key", "max_rate"), [("", 3), (API_KEY, 10)])
def test_retries_respect_the_rate_limit(run_fetch, server, monkeypatch, api_key, max_rate):
    monkeypatch.setenv("NCBI_API_KEY", api_key)
    server.faults = [
        (b'{"error":"API rate limit exceeded"}', 429),
        (ERROR_PAGE, 200),
        (ERROR_PAGE, 502),
    ]
    assert run_fetch("citations", "--query", "a&db=b #c").exit_code == 0
    assert all(b.time - a.time >= 1 / max_rate for a, b in pairwise(server.requests))
    fields = server.requests[0].fields
    assert fields["term"] == "a&db=b #c"
    assert fields["tool"] == "semindex"
    assert fields.get("api_key", "") == api_key


@pytest.mark.parametrize(
    ("faults", "message"),
    [
        (
            [(f"<eSearchResult><ERROR>Bad {API_KEY}</ERROR></eSearchResult>".encode(), 200)],
            "NCBI says 'Bad ***'",
        ),
        (
            [(f'{{"error":"API key invalid","api-key":"{API_KEY}"}}'.encode(), 400)],
            "refused the API key",
        ),
        ([(f'{{"api-key":"{API_KEY}"}}'.encode(), 429)] * 6, "failed 6 times, last with HTTP 429"),
        ([(b"<eSearchResult><Count>0</Count></eSearchResult>", 200)], "nothing matches"),
    ],
)
def test_failure_keeps_the_previous_file_and_redacts_the_api_key(
    run_fetch, server, tmp_path, caplog, faults, message
):
    caplog.set_level(logging.DEBUG)
    (tmp_path / "citations.xml").write_text("previous")
    server.faults = list(faults)
    error = run_fetch(*QUERY_ARGUMENTS).error
    assert message in error
    assert API_KEY not in error + caplog.text
    assert [path.read_text() for path in tmp_path.iterdir()] == ["previous"]


@pytest.mark.usefixtures("three_batches")
@pytest.mark.parametrize("batch_index", [0, 1])
@pytest.mark.parametrize(
    "fault",
    [
        pytest.param(TIMEOUT_RESPONSE, id="timeout as 400"),
        pytest.param(build_error_response(TIMEOUT_MESSAGE, 200), id="timeout as 200"),
        pytest.param(
            build_error_response("proxy_stream(): <html>502 <br>invalid response"), id="proxy"
        ),
        pytest.param(build_error_response("Unable to obtain query #1", 200), id="unknown error"),
        pytest.param((b"", 400), id="400 without a cause"),
        pytest.param((b"", 200), id="empty body"),
        pytest.param((build_article_set(PMIDS)[:500], 200), id="truncated body"),
        pytest.param(EMPTY_RESPONSE, id="empty batch"),
        pytest.param((build_article_set(["2", "202"]), 200), id="short batch"),
    ],
)
def test_transient_efetch_failure_is_retried(run_fetch, server, tmp_path, fault, batch_index):
    server.faults = [None] * batch_index + [fault] * 2
    result = run_fetch(*PMID_ARGUMENTS)
    assert result.exit_code == 0
    assert read_output_pmids() == PMIDS
    assert "no record" not in result.stderr
    assert list_file_names(tmp_path) == ["citations.xml", "ids"]


@pytest.mark.parametrize("content", ["", "<Count>3</Count><IdList/>"])
def test_incomplete_search_result_is_retried(run_fetch, server, content):
    server.faults = [(f"<eSearchResult>{content}</eSearchResult>".encode(), 200)]
    assert run_fetch(*QUERY_ARGUMENTS).exit_code == 0
    assert read_output_pmids() == ["1", "2", "3"]


@pytest.mark.usefixtures("three_batches")
@pytest.mark.parametrize(
    "fault",
    [
        build_error_response(f"Invalid id parameter {API_KEY}"),
        (f'{{"error":"Invalid id parameter {API_KEY}"}}'.encode(), 400),
        (f"Invalid id parameter {API_KEY}".encode(), 400),
    ],
)
def test_client_error_fails_without_a_retry(run_fetch, server, fault):
    server.faults = [fault]
    assert "NCBI says 'Invalid id parameter ***'" in run_fetch(*PMID_ARGUMENTS).error
    assert len(server.requests) == 1


@pytest.mark.usefixtures("three_batches")
@pytest.mark.parametrize(
    ("fault", "cause"), [(TIMEOUT_RESPONSE, "Timeout"), (EMPTY_RESPONSE, "empty batch")]
)
@pytest.mark.parametrize(
    ("arguments", "success_count"), [(PMID_ARGUMENTS, 2), (QUERY_ARGUMENTS, 3)]
)
def test_rerun_resumes_after_an_outage(
    run_fetch, server, tmp_path, arguments, success_count, fault, cause
):
    (tmp_path / "citations.xml").write_text("previous")
    server.faults = [None] * success_count + [fault] * 20
    error = run_fetch(*arguments).error
    assert cause in error
    assert "resumes after 400 of 450" in error
    assert (tmp_path / "citations.xml").read_text() == "previous"

    server.faults.clear()
    server.requests.clear()
    assert "400 of 450 citations were already fetched" in run_fetch(*arguments).stderr
    assert list_requested_pmids(server) == PMIDS[400:]
    assert read_output_pmids() == PMIDS
    assert list_file_names(tmp_path) == ["citations.xml", "ids"]


@pytest.mark.usefixtures("three_batches")
@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGKILL])
def test_rerun_resumes_after_a_signal(run_fetch, server, tmp_path, signal_number):
    def stop_process():
        process.send_signal(signal_number)
        process.wait()

    server.faults = [None, stop_process]
    # A background job inherits an ignored SIGINT.
    program = (
        "import signal; signal.signal(signal.SIGINT, signal.default_int_handler); "
        "from semindex.cli import main; main()"
    )
    command = [sys.executable, "-c", program, "fetch", *PMID_ARGUMENTS, "--base-url", server.url]
    with subprocess.Popen(command) as process:
        assert process.wait() != 0
    assert not (tmp_path / "citations.xml").exists()

    server.requests.clear()
    assert run_fetch(*PMID_ARGUMENTS).exit_code == 0
    assert list_requested_pmids(server) == PMIDS[200:]
    assert read_output_pmids() == PMIDS
    assert list_file_names(tmp_path) == ["citations.xml", "ids"]


@pytest.mark.usefixtures("checkpoint_path")
def test_output_omits_checkpoint_records_that_were_not_requested(run_fetch, tmp_path):
    (tmp_path / "ids").write_text("300\n7\n")
    assert run_fetch(*PMID_ARGUMENTS).exit_code == 0
    assert read_output_pmids() == ["300", "7"]


def test_expired_records_are_fetched_again(run_fetch, server, checkpoint_path):
    with closing(sqlite3.connect(checkpoint_path)) as database, database:
        database.execute("UPDATE records SET fetched_at = datetime('now', '-8 days')")
    assert run_fetch(*PMID_ARGUMENTS).exit_code == 0
    assert list_requested_pmids(server) == PMIDS


def test_error_names_a_corrupt_checkpoint(run_fetch, checkpoint_path):
    checkpoint_path.write_bytes(b"corrupt" * 100)
    error = run_fetch(*PMID_ARGUMENTS).error
    assert f"{checkpoint_path}: cannot use the download checkpoint" in error


@pytest.mark.usefixtures("three_batches")
@pytest.mark.parametrize("missing_pmids", [PMIDS[:200], PMIDS[400:], ["5"]])
def test_nonexistent_pmids_are_reported_without_backoff(
    run_fetch, server, monkeypatch, missing_pmids
):
    monkeypatch.setattr(citations, "wait_before_retry", pytest.fail)
    for pmid in missing_pmids:
        del server.entry_dates[pmid]
    result = run_fetch(*PMID_ARGUMENTS)
    assert result.exit_code == 0
    assert read_output_pmids() == list(server.entry_dates)
    assert f"no record for {len(missing_pmids)} PMIDs: {missing_pmids[0]}" in result.stderr


def test_list_without_an_existing_pmid_is_an_error(run_fetch, server, tmp_path):
    (tmp_path / "ids").write_text("99999999\n")
    server.faults = [build_error_response("ID list is empty! Possibly it has no correct IDs.")] * 2
    assert "PubMed has none of these PMIDs" in run_fetch(*PMID_ARGUMENTS).error
    assert list_file_names(tmp_path) == ["ids"]


def test_match_that_efetch_never_returns_is_reported(run_fetch, server):
    server.unfetchable_pmids = {"2"}
    result = run_fetch(*QUERY_ARGUMENTS)
    assert result.exit_code == 0
    assert read_output_pmids() == ["1", "3"]
    assert "no record for 1 PMIDs: 2" in result.stderr


@pytest.mark.parametrize("has_matches", [True, False])
def test_search_warnings_and_errors_are_logged(run_fetch, server, has_matches):
    if not has_matches:
        server.entry_dates.clear()
    server.search_messages = (
        "<ErrorList><FieldNotFound>titel</FieldNotFound></ErrorList><WarningList>"
        '<QuotedPhraseNotFound>"blue fins"</QuotedPhraseNotFound>'
        "<OutputMessage>Unbalanced quotes or parentheses.</OutputMessage>"
        "<OutputMessage>Restrictions achieved. start and count adjusted to 0, 3</OutputMessage>"
        "</WarningList>"
    )
    stderr = run_fetch("citations", "--query", '"blue fins" (fish[titel]').stderr
    assert 'quoted phrase not found: "blue fins"' in stderr
    assert "unknown field tag ignored: titel" in stderr
    assert "Unbalanced quotes" in stderr
    assert "Restrictions" not in stderr
