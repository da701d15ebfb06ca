"""A loopback server that implements the documented behavior of NLM's servers."""

import re
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple
from urllib.parse import parse_qsl

ERROR_PAGE = b"<!DOCTYPE html><html>Sorry<br></html>"
MAX_SEARCH_RESULT_COUNT = 9999


class FileRequest(NamedTuple):
    path: str
    offset: int


class EutilsRequest(NamedTuple):
    time: float
    fields: dict[str, str]


def build_article_set(pmids):
    records = "".join(
        f"<PubmedArticle><MedlineCitation><PMID>{pmid}</PMID></MedlineCitation></PubmedArticle>"
        for pmid in pmids
    )
    return f"<PubmedArticleSet>{records}</PubmedArticleSet>".encode()


class NlmServer(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _RequestHandler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests = []
        self.files = {}  # content by URL path
        self.truncation_lengths = []  # one for each of the next .gz downloads
        self.entry_dates = {str(pmid): "2020/01/01" for pmid in range(1, 4)}
        self.unfetchable_pmids = set()  # ESearch lists them, and EFetch omits them
        self.search_messages = ""  # XML to append to each search result
        # One for each of the next E-utilities requests: (body, status) to respond with, a function
        # to call before responding, or None for a normal response.
        self.faults = []

    def build_search_result(self, fields):
        if uids := re.findall(r"(\d+)\[uid\]", fields["term"]):
            pmids = [pmid for pmid in uids if pmid in self.entry_dates]
        else:
            min_date = fields.get("mindate", "0")
            max_date = fields.get("maxdate", "9")
            pmids = [
                pmid for pmid, date in self.entry_dates.items() if min_date <= date <= max_date
            ]
        max_count = min(int(fields["retmax"]), MAX_SEARCH_RESULT_COUNT)
        id_elements = "".join(f"<Id>{pmid}</Id>" for pmid in pmids[:max_count])
        content = f"<Count>{len(pmids)}</Count><IdList>{id_elements}</IdList>{self.search_messages}"
        return f"<eSearchResult>{content}</eSearchResult>".encode()

    def build_fetch_result(self, fields):
        available_pmids = self.entry_dates.keys() - self.unfetchable_pmids
        requested_pmids = fields["id"].split(",")
        return build_article_set(p for p in reversed(requested_pmids) if p in available_pmids)


class _RequestHandler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def send_body(self, body, status=200, content_length=None):
        self.send_response(status)
        self.send_header("Content-Length", str(content_length or len(body)))
        self.end_headers()
        self.wfile.write(body)

    def do_GET(self):
        server = self.server
        offset = int(self.headers.get("Range", "bytes=0-").removeprefix("bytes=").removesuffix("-"))
        server.requests.append(FileRequest(self.path, offset))
        if self.path == "/":
            self.send_body("".join(f'<a href="{path[1:]}">' for path in server.files).encode())
            return
        # For a missing file, NLM sends a web page with the status 200.
        body = server.files.get(self.path, ERROR_PAGE)[offset:]
        is_truncated = server.truncation_lengths and self.path.endswith(".gz")
        length = server.truncation_lengths.pop(0) if is_truncated else None
        self.send_body(body[:length], 206 if offset else 200, len(body))

    def do_POST(self):
        server = self.server
        fields = dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode()))
        server.requests.append(EutilsRequest(time.monotonic(), fields))
        fault = server.faults.pop(0) if server.faults else None
        if callable(fault):
            fault()
        elif fault:
            self.send_body(*fault)
            return
        if self.path == "/esearch.fcgi":
            self.send_body(server.build_search_result(fields))
        else:
            self.send_body(server.build_fetch_result(fields))


@contextmanager
def run_nlm_server(monkeypatch):
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with NlmServer() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield server
        finally:
            server.shutdown()
