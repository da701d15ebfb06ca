"""The options that both kinds of network share: `device` and `report`."""

from typing import NamedTuple

import pytest
from support.synthetic_citations import VOCABULARY, make_documents
from support.synthetic_notes import make_notes
from support.tiny_encoder import create_tiny_encoder

from semindex import Aids, Indexer, NoteTagger
from semindex.scorers.neural import devices


class TrainingRun(NamedTuple):
    indexer: Indexer
    report_messages: list[str]
    progress_messages: list[str]


@pytest.fixture(scope="module")
def training_run(tmp_path_factory):
    """Train a model that has both networks."""
    report_messages = []
    progress_messages = []
    encoder_directory = create_tiny_encoder(tmp_path_factory.mktemp("encoder") / "tiny")
    indexer = Indexer.train(
        make_documents(200),
        VOCABULARY,
        preset="best",
        aids=Aids(encoder=encoder_directory, epochs=1, device="cpu", report=report_messages.append),
        progress=lambda message, *_: progress_messages.append(message),
    )
    return TrainingRun(indexer, report_messages, progress_messages)


def test_report_and_progress_receive_the_messages_of_both_networks(training_run):
    report_messages = set(training_run.report_messages)
    assert {"Learning word vectors", "Loading the encoder"} <= report_messages
    assert report_messages <= set(training_run.progress_messages)


def test_report_is_called_for_a_notes_model():
    messages = []
    NoteTagger.train(make_notes(40), preset="bcnn", aids=Aids(epochs=1, report=messages.append))
    assert "Learning word vectors" in messages


def test_learn_keeps_every_network_on_its_device(training_run, tmp_path, monkeypatch):
    device_names = []
    resolve_device = devices.resolve_device

    def record_device(name):
        device_names.append(name)
        return resolve_device(name)

    monkeypatch.setattr(devices, "resolve_device", record_device)
    training_run.indexer.save(tmp_path / "model")
    indexer = Indexer.load(tmp_path / "model", device="cpu").learn(make_documents(20, seed=1))
    list(indexer.suggest(["wheeze inhaler"]))
    assert device_names == ["cpu", "cpu"]
