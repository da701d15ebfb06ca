"""Distributed execution, with a Dask scheduler and two worker processes on loopback."""

import logging
import subprocess
import sys
import threading
import time
import warnings

import pytest
from distributed import Client, Event, LocalCluster
from support.synthetic_citations import (
    make_documents,
    read_directory,
    write_documents,
    write_vocabulary,
)
from support.synthetic_notes import UNLABELLED, make_notes

from semindex import NoteTagger
from semindex.utils.dask_executor import connect_cluster

# With `dashboard_address=None`, the scheduler still serves HTTP on the fixed port 8787.
LOOPBACK_OPTIONS = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
WORKER_COUNT = 2
TIMEOUT_SECONDS = 120


@pytest.fixture(scope="module")
def scheduler_address():
    with LocalCluster(n_workers=0, processes=True, **LOOPBACK_OPTIONS) as local_cluster:
        yield local_cluster.scheduler_address


@pytest.fixture(scope="module")
def worker_pool(scheduler_address, tmp_path_factory):
    with Client(scheduler_address, set_as_default=False) as client:
        pool = WorkerPool(client, tmp_path_factory.mktemp("workers"))
        yield pool
    pool.kill_all_workers()


@pytest.fixture
def workers(worker_pool):
    worker_pool.start_missing_workers()
    return worker_pool


class WorkerPool:
    """The workers have no nanny process, so a killed one is not restarted."""

    def __init__(self, client, directory):
        self.log_path = directory / "workers.log"
        self._client = client
        self._processes = []

    def start_missing_workers(self):
        options = "--nthreads 1 --no-nanny --no-dashboard --host 127.0.0.1"
        address = self._client.scheduler.address
        command = [sys.executable, "-m", "dask", "worker", address, *options.split()]
        self._processes = [process for process in self._processes if process.poll() is None]
        for _ in range(WORKER_COUNT - len(self._processes)):
            with self.log_path.open("a") as log:
                process = subprocess.Popen(command, stderr=log, cwd=self.log_path.parent)
            self._processes.append(process)
        self._client.wait_for_workers(WORKER_COUNT, timeout=TIMEOUT_SECONDS)

    def kill_worker_when(self, condition):
        """Return a started thread that kills one worker as soon as `condition()` is true."""

        def wait_and_kill():
            deadline = time.monotonic() + TIMEOUT_SECONDS
            while not condition() and time.monotonic() < deadline:
                time.sleep(0.002)
            self._processes[0].kill()
            self._processes[0].wait()

        thread = threading.Thread(target=wait_and_kill)
        thread.start()
        return thread

    def kill_all_workers(self):
        for process in self._processes:
            process.kill()
            process.wait()


def test_bulk_indexing_survives_a_lost_worker(
    cli, scheduler_address, workers, model_directory, tmp_path
):
    def read_outputs(directory_name):
        return {path.name: path.read_bytes() for path in tmp_path.glob(f"{directory_name}/*.jsonl")}

    input_directory = tmp_path / "input"
    input_directory.mkdir()
    for seed in range(8):
        write_documents(input_directory / f"{seed}.jsonl", make_documents(6000, seed))
    arguments = ["suggest", input_directory, "--model", model_directory, "--out"]
    assert cli(*arguments, tmp_path / "local").exit_code == 0
    thread = workers.kill_worker_when(lambda: len(list(tmp_path.glob("remote/*.jsonl"))) > 1)
    assert cli(*arguments, tmp_path / "remote", "--cluster", scheduler_address).exit_code == 0
    thread.join()
    assert len(read_outputs("remote")) == 8
    assert read_outputs("remote") == read_outputs("local")


def test_training_survives_a_lost_worker(cli, scheduler_address, workers, tmp_path):
    data_path = write_documents(tmp_path / "train.jsonl", make_documents(600))
    vocabulary_path = write_vocabulary(tmp_path / "terms.tsv")
    arguments = ["train", data_path, "--vocabulary", vocabulary_path, "--out"]
    assert cli(*arguments, tmp_path / "local").exit_code == 0
    thread = workers.kill_worker_when(lambda: list(tmp_path.glob("remote.checkpoints/*/linear-*")))
    result = cli(*arguments, tmp_path / "remote", "--cluster", scheduler_address)
    thread.join()
    assert result.exit_code == 0, result.stderr
    assert read_directory(tmp_path / "remote") == read_directory(tmp_path / "local")


def test_note_training_and_tagging_match_local_results(
    scheduler_address, workers, tagger, notes_model_directory, tmp_path
):
    unlabeled_records = [{"text": text, "patient_id": f"u{i}"} for i, text in enumerate(UNLABELLED)]
    remote_tagger = NoteTagger.train(make_notes(120), unlabeled_records, cluster=scheduler_address)
    remote_tagger.save(tmp_path / "remote")
    assert read_directory(tmp_path / "remote") == read_directory(notes_model_directory)
    notes = make_notes(50, seed=1)
    remote_results = tagger.tag(notes, explain=True, concepts="mesh", cluster=scheduler_address)
    assert list(remote_results) == list(tagger.tag(notes, explain=True, concepts="mesh"))


def test_comparison_matches_local_results(cli, scheduler_address, workers, tmp_path):
    def get_logger_state():  # local, so that it is pickled by value
        logger = logging.getLogger("semindex")
        return logger.level, len(logger.handlers)

    log_offset = len(workers.log_path.read_text())
    data_path = write_documents(tmp_path / "a.jsonl", make_documents(150))
    arguments = ["compare", data_path, "--methods", "nb,fast", "--splits", 2, "--out"]
    local_result = cli(*arguments, tmp_path / "local")
    remote_result = cli(*arguments, tmp_path / "remote", "--cluster", scheduler_address)
    assert local_result.exit_code == remote_result.exit_code == 0
    assert local_result.stdout.splitlines()[:-1] == remote_result.stdout.splitlines()[:-1]
    assert "unreliable" not in workers.log_path.read_text()[log_offset:]
    with Client(scheduler_address, set_as_default=False) as client:
        assert set(client.run(get_logger_state).values()) == {(logging.NOTSET, 0)}


def test_overlapping_tasks_restore_warning_filters():
    def ignore_warnings(task_index):
        """Task 0 enters first and exits first, so task 1 restores task 0's temporary filter."""
        if task_index:
            Event("entered-0").wait(60)
        with warnings.catch_warnings(action="ignore"):
            Event(f"entered-{task_index}").set()
            Event("exited-0" if task_index else "entered-1").wait(60)
        Event(f"exited-{task_index}").set()

    def ignores_all_warnings():
        return warnings.filters[0] == ("ignore", None, Warning, None, 0)

    with LocalCluster(n_workers=1, threads_per_worker=2, **LOOPBACK_OPTIONS) as local_cluster:
        with connect_cluster(local_cluster.scheduler_address) as cluster:
            list(cluster.map_ordered(ignore_warnings, [0, 1]))
        with Client(local_cluster, set_as_default=False) as client:
            assert list(client.run(ignores_all_warnings).values()) == [False]


def test_task_error_is_raised_without_logging_its_item(scheduler_address, workers):
    with connect_cluster(scheduler_address) as cluster, pytest.raises(ValueError, match="Quorbel"):
        list(cluster.map_ordered(int, ["1", "Quorbel"]))
    assert "Quorbel" not in workers.log_path.read_text()


def test_invalid_cluster_options_are_reported(cli, tmp_path):
    data_path = write_documents(tmp_path / "a.jsonl", make_documents(5))
    assert "set --out to a directory" in cli("suggest", data_path, "--cluster", "x").error
    result = cli("suggest", data_path, "--out", tmp_path, "--cluster", "nothing://x")
    assert "cannot connect to a Dask scheduler" in result.error
