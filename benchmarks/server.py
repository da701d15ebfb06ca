"""Measure the server's latency and throughput over loopback. The clients share its CPU cores."""

import asyncio
import http.client
import json
import re
import statistics
import subprocess
import tempfile
import time
from collections import Counter
from contextlib import contextmanager
from itertools import cycle
from urllib.parse import quote, urlencode

import psutil
from common import create_parser, measure_seconds
from processes import SEMINDEX_COMMAND

from semindex import read

HOST = "127.0.0.1"
SUGGEST_PATH = "/v1/projects/mesh/suggest"
BATCHES_PATH = "/api/projects/mesh/batches"
FORM_CONTENT_TYPE = "application/x-www-form-urlencoded"
MAX_IDLE_SECONDS = 2  # reconnect before the server's keep-alive timeout
MEMORY_SAMPLE_COUNT = 6


class ServerClient:
    """A keep-alive HTTP connection to a server process."""

    def __init__(self, pid, port):
        self.process = psutil.Process(pid)
        self.port = port
        self._connection = http.client.HTTPConnection(HOST, port)
        self._last_response_time = 0

    def send_request(self, path, body=None, content_type=FORM_CONTENT_TYPE):
        """Send a POST request, or a GET request if `body` is None, and return the response body."""
        if time.monotonic() - self._last_response_time > MAX_IDLE_SECONDS:
            self._connection.close()
        method = "GET" if body is None else "POST"
        self._connection.request(method, path, body, {"Content-Type": content_type})
        response = self._connection.getresponse()
        content = response.read()
        self._last_response_time = time.monotonic()
        assert response.status < 300, content
        return content

    def post_json(self, path, payload):
        return self.send_request(path, json.dumps(payload), "application/json")

    def measure_latency(self, path, body=None):
        """Return the latency of one request in milliseconds."""
        return 1000 * measure_seconds(self.send_request, path, body)

    def upload_batch(self, path):
        """Upload a file for review, and return the batch id."""
        content = self.send_request(f"{BATCHES_PATH}?name={quote(path.name)}", path.read_bytes())
        return json.loads(content)["id"]

    def get_latest_batch(self):
        return json.loads(self.send_request(BATCHES_PATH))[0]


@contextmanager
def start_server(*cli_options):
    """Run `semindex serve` on a free port, and yield a `ServerClient`."""
    with tempfile.TemporaryDirectory() as data_directory:
        command = [*SEMINDEX_COMMAND, "serve", "--port", "0", "--data", data_directory]
        with subprocess.Popen(
            [*command, *cli_options], stdout=subprocess.PIPE, text=True
        ) as process:
            try:
                port = int(re.search(r":(\d+)", process.stdout.readline())[1])
                client = ServerClient(process.pid, port)
                client.send_request("/health")
                yield client
            finally:
                process.terminate()


def print_latencies(title, latencies):
    latencies = list(latencies)
    median = statistics.median(latencies)
    percentile_99 = statistics.quantiles(latencies, n=100, method="inclusive")[-1]
    print(f"{title}: median {median:.1f} ms, 99th percentile {percentile_99:.1f} ms")


async def run_load_test(client, form_bodies, duration_seconds=60, connection_count=32):
    status_counts = Counter()
    memory_samples_mb = []
    deadline = time.monotonic() + duration_seconds
    body_iterator = cycle(form_bodies)

    async def send_requests():
        reader, writer = await asyncio.open_connection(HOST, client.port)
        while time.monotonic() < deadline:
            body = next(body_iterator)
            request = (
                f"POST {SUGGEST_PATH} HTTP/1.1\r\nHost: localhost\r\n"
                f"Content-Type: {FORM_CONTENT_TYPE}\r\nContent-Length: {len(body)}\r\n\r\n{body}"
            )
            writer.write(request.encode())
            headers = await reader.readuntil(b"\r\n\r\n")
            await reader.readexactly(int(re.search(rb"content-length: (\d+)", headers)[1]))
            status_counts[int(headers.split()[1])] += 1
        writer.close()

    async def sample_memory():
        for _ in range(MEMORY_SAMPLE_COUNT):
            await asyncio.sleep(duration_seconds / MEMORY_SAMPLE_COUNT)
            memory_samples_mb.append(client.process.memory_info().rss // 10**6)

    await asyncio.gather(sample_memory(), *(send_requests() for _ in range(connection_count)))
    print(
        f"{status_counts.total() / duration_seconds:,.0f} requests/s, "
        f"status counts {dict(status_counts)}, RSS in MB {memory_samples_mb}"
    )


def measure_suggest_latencies(client, form_bodies):
    return [client.measure_latency(SUGGEST_PATH, body) for body in form_bodies]


def benchmark_latency(client, documents, form_bodies):
    print_latencies("suggest", measure_suggest_latencies(client, form_bodies[:500]))
    explain_bodies = [f"{body}&explain=true" for body in form_bodies[500:1000]]
    print_latencies("suggest with evidence", measure_suggest_latencies(client, explain_bodies))
    completion_paths = (
        f"/api/projects/mesh/completions?typed={quote(document.title[:prefix_length])}"
        for document in documents[:100]
        for prefix_length in (1, 2, 4, 8, 16)
    )
    print_latencies("autocomplete", map(client.measure_latency, completion_paths))


def benchmark_review(client, batch_path, form_bodies):
    start_time = time.perf_counter()
    batch_url = f"/api/batches/{client.upload_batch(batch_path)}"
    latencies = []
    while not (batch := client.get_latest_batch())["is_ready"]:
        offset = len(latencies)
        latencies += measure_suggest_latencies(client, form_bodies[offset : offset + 5])
    print(f"indexing a batch of {batch['records']:,}: {time.perf_counter() - start_time:.1f} s")
    print_latencies("suggest during batch indexing", latencies)
    print_latencies("review queue", map(client.measure_latency, [f"{batch_url}/queue"] * 20))
    record_paths = (f"{batch_url}/records/{index}" for index in range(200))
    print_latencies("record", map(client.measure_latency, record_paths))
    print(f"batch download: {client.measure_latency(f'{batch_url}/file'):.0f} ms")


def main():
    mesh_directory = create_parser(__doc__, "mesh/").parse_args().data_directory / "mesh"
    documents = list(read(mesh_directory / "test-broad.jsonl.gz", mesh_directory / "test.jsonl.gz"))
    form_bodies = [
        urlencode({"text": f"{document.title} {document.text}"}) for document in documents
    ]
    with start_server() as client:
        benchmark_latency(client, documents, form_bodies)
        asyncio.run(run_load_test(client, form_bodies))
        benchmark_review(client, mesh_directory / "train-1.jsonl.gz", form_bodies)


if __name__ == "__main__":
    main()
