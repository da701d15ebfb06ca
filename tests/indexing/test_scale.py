"""Training that streams, resumes, respects resource limits and runs in several processes."""

import os
import resource
import shutil
import subprocess
import sys
from types import SimpleNamespace

import pytest
from support.synthetic_citations import (
    VOCABULARY,
    make_documents,
    read_directory,
    write_documents,
    write_vocabulary,
)
from support.tiny_encoder import create_tiny_encoder

from semindex import Aids, Indexer, evaluate, read
from semindex.corpus.training_context import TrainingContext
from semindex.indexing.presets import PRESETS
from semindex.indexing.resource_plan import parse_memory_size
from semindex.indexing.training import train_model
from semindex.scorers.options import NetworkOptions
from semindex.storage.checkpoints import CheckpointOptions

TRAINING_DOCUMENTS = make_documents(600)
TEST_DOCUMENTS = make_documents(200, seed=1)
SINGLE_LABEL_TEST_DOCUMENTS = make_documents(200, seed=1, single_label=True)


@pytest.fixture
def train_arguments(tmp_path):
    """A `train` command that reads train.jsonl and writes the directory `model`."""
    documents_path = write_documents(tmp_path / "train.jsonl", TRAINING_DOCUMENTS)
    vocabulary_path = write_vocabulary(tmp_path / "terms.tsv")
    return ["train", documents_path, "--vocabulary", vocabulary_path, "--out", tmp_path / "model"]


def train_in_small_chunks(documents, checkpoints, preset_name="default", epochs=None, **keywords):
    context = TrainingContext(
        checkpoints=checkpoints, shard_size=37, svm_chunk_size=100, network_partition_size=150
    )
    options = NetworkOptions(epochs=epochs)
    preset = PRESETS[preset_name]
    return Indexer(train_model(documents, VOCABULARY, preset, options, context, **keywords))


def test_stream_with_disk_cache_gives_the_same_model_as_a_list(model_directory, tmp_path):
    aids = Aids(checkpoints=tmp_path / "stages")
    indexer = Indexer.train(iter(TRAINING_DOCUMENTS), VOCABULARY, aids=aids, memory="700MB")
    indexer.save(tmp_path / "model")
    assert read_directory(tmp_path / "model") == read_directory(model_directory)


@pytest.mark.parametrize(("preset_name", "epochs"), [("default", None), ("bcnn", 4)])
def test_training_in_small_chunks_keeps_accuracy(preset_name, epochs, tmp_path):
    documents = make_documents(1500, single_label=True)
    indexer = train_in_small_chunks(documents, CheckpointOptions(tmp_path), preset_name, epochs)
    assert evaluate(SINGLE_LABEL_TEST_DOCUMENTS, indexer).micro.f1 > 0.98
    assert bool(list(tmp_path.glob("*/sequences-*"))) == (preset_name == "bcnn")


@pytest.mark.parametrize(
    "interrupted_step", ["Counting words (5", "Cross-validating (3", "Learning from all"]
)
def test_interrupted_run_resumes_and_recomputes_a_damaged_stage(interrupted_step, tmp_path):
    def interrupt_at_step(step, *_):
        if step.startswith(interrupted_step):
            raise KeyboardInterrupt

    checkpoints = CheckpointOptions(tmp_path / "stages", resume=True)
    with pytest.raises(KeyboardInterrupt):
        train_in_small_chunks(TRAINING_DOCUMENTS, checkpoints, progress=interrupt_at_step)
    [intact_path] = tmp_path.glob("stages/*/tokens-0")
    [damaged_path] = tmp_path.glob("stages/*/tokens-1")
    damaged_path.write_bytes(b"\xff" * 100 + damaged_path.read_bytes()[100:])
    modification_time = intact_path.stat().st_mtime_ns

    train_in_small_chunks(TRAINING_DOCUMENTS, checkpoints).save(tmp_path / "resumed")
    train_in_small_chunks(TRAINING_DOCUMENTS, CheckpointOptions()).save(tmp_path / "expected")
    assert intact_path.stat().st_mtime_ns == modification_time
    assert read_directory(tmp_path / "resumed") == read_directory(tmp_path / "expected")

    train_in_small_chunks(TRAINING_DOCUMENTS[1:], checkpoints)
    assert not intact_path.exists()


def test_train_rejects_an_insufficient_or_invalid_memory_limit(cli, train_arguments):
    error = cli(*train_arguments, "--memory", "100 mb").error
    assert "GB of memory, and the limit is 0.1 GB" in error
    assert "such as 8GB" in cli(*train_arguments, "--memory", "lots").error


def test_train_rejects_insufficient_disk_space(cli, train_arguments, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=1000))
    assert "GB of disk" in cli(*train_arguments).error


@pytest.mark.parametrize(
    ("size", "expected_bytes"),
    [("8GB", 8e9), ("512m", 512e6), ("1,5 GiB", 1.5 * 2**30), (8, 8e9), (10**9, 1e9)],
)
def test_parse_memory_size_accepts_common_notations(size, expected_bytes):
    assert parse_memory_size(size) == expected_bytes


@pytest.mark.parametrize("max_file_bytes", [5000, 50_000])
def test_write_error_is_one_line_and_keeps_the_previous_model(
    cli, train_arguments, tmp_path, max_file_bytes
):
    assert cli(*train_arguments).exit_code == 0
    original_files = read_directory(tmp_path / "model")
    soft_limit, hard_limit = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (max_file_bytes, hard_limit))
    try:
        result = cli(*train_arguments, "--seed", 1)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, (soft_limit, hard_limit))
    assert "cannot write here" in result.error
    assert read_directory(tmp_path / "model") == original_files


@pytest.mark.parametrize("network_type", ["bcnn", "transformer"])
def test_network_trains_in_two_processes_under_torchrun(train_arguments, tmp_path, network_type):
    path = write_documents(tmp_path / "train.jsonl", make_documents(600, single_label=True))
    preset = "bcnn"
    encoder = None
    options = ["--epochs", "4", "--device", "cpu"]
    if network_type == "transformer":
        preset = "fast"
        encoder = create_tiny_encoder(tmp_path / "encoder")
        options += ["--encoder", encoder]
    launcher = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node", "2"]
    launcher += ["--rdzv-backend", "c10d", "--rdzv-endpoint", "127.0.0.1:0"]
    launcher += ["--local-addr", "127.0.0.1"]
    command = [*launcher, "-m", "semindex", *train_arguments, "--preset", preset, *options]
    result = subprocess.run(
        command, capture_output=True, text=True, env=os.environ | {"GLOO_SOCKET_IFNAME": "lo"}
    )
    assert result.returncode == 0, result.stderr
    assert result.stdout.count("Validation") == 1

    distributed = Indexer.load(tmp_path / "model")
    aids = Aids(epochs=4, encoder=encoder)
    single_process = Indexer.train(read(path), VOCABULARY, preset=preset, aids=aids)
    assert evaluate(SINGLE_LABEL_TEST_DOCUMENTS, distributed).micro.f1 > 0.98
    assert list(distributed.suggest(TEST_DOCUMENTS)) != list(single_process.suggest(TEST_DOCUMENTS))
