"""`semindex serve` in a subprocess, on a free local port."""

import re
import subprocess
import sys
import time

import httpx


class ServerProcess:
    def __init__(self, directory, *options):
        self.log_path = directory / "server.log"
        self._arguments = ["--data", directory / "data", *options, "--port", "0"]
        self.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()

    def start(self):
        command = [sys.executable, "-m", "semindex", "serve", *self._arguments]
        with self.log_path.open("a") as log:
            self._process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=log, text=True)
        url_match = re.search(r"http://\S+", self._process.stdout.readline())
        assert url_match, self.log_path.read_text()
        self.url = url_match[0]
        self.http = httpx.Client(base_url=self.url, timeout=120, trust_env=False)

    def kill(self):
        with self._process:
            self._process.kill()
        self.http.close()

    def upload_batch(self, name, content, project="invented"):
        """Return the batch once it is ready or has failed."""
        path = f"/api/projects/{project}/batches"
        batch_id = self.http.post(path, params={"name": name}, content=content).json()["id"]
        return self.wait_for_batch(batch_id, project)

    def wait_for_batch(self, batch_id, project="invented"):
        while True:
            batches = self.http.get(f"/api/projects/{project}/batches").json()
            [batch] = (batch for batch in batches if batch["id"] == batch_id)
            if batch["is_ready"] or batch["error"]:
                return batch
            time.sleep(0.02)

    def get_record(self, batch, record_index=0):
        return self.http.get(f"/api/batches/{batch['id']}/records/{record_index}").json()

    def submit_decisions(self, batch, record_index, revision, **decisions):
        body = {"revision": revision, "verdicts": decisions}
        return self.http.patch(f"/api/batches/{batch['id']}/records/{record_index}", json=body)
