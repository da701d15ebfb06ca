import pytest
from support.nlm_server import run_nlm_server

from semindex.nlm import client


@pytest.fixture
def server(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(client, "INITIAL_BACKOFF_SECONDS", 0.01)
    with run_nlm_server(monkeypatch) as nlm_server:
        yield nlm_server


@pytest.fixture
def run_fetch(cli, server):
    return lambda *arguments: cli("fetch", *arguments, "--base-url", server.url)
