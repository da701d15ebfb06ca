import signal
import subprocess
import sys
import time

import numpy as np
import pytest
import torch
from support.synthetic_citations import (
    CUE_WORDS,
    VOCABULARY,
    get_heading_ids,
    make_documents,
    read_directory,
    write_documents,
    write_vocabulary,
)
from support.synthetic_notes import make_notes

from semindex import (
    Aids,
    Annotation,
    Document,
    EntityTagger,
    Indexer,
    NoteTagger,
    SemindexError,
    evaluate,
    evaluate_notes,
)
from semindex.indexing.model import load_model
from semindex.scorers.bcnn.layers import pool_k_max
from semindex.scorers.dse import encoded_corpus
from semindex.scorers.dse.sequence import UNKNOWN_ID
from semindex.scorers.neural import devices
from semindex.text.batch import Batch

TRAINING_DOCUMENTS = make_documents(400)
TEST_DOCUMENTS = make_documents(100, seed=1)


@pytest.fixture(scope="module")
def bcnn_indexer():
    return Indexer.train(TRAINING_DOCUMENTS, VOCABULARY, preset="bcnn")


@pytest.fixture(scope="module")
def paper_model(tmp_path_factory):
    directory = tmp_path_factory.mktemp("models") / "paper"
    aids = Aids(epochs=2)
    Indexer.train(TRAINING_DOCUMENTS, VOCABULARY, preset="bcnn-paper", aids=aids).save(directory)
    return load_model(directory)


@pytest.fixture
def train_command(tmp_path):
    training_path = write_documents(tmp_path / "train.jsonl", TRAINING_DOCUMENTS)
    vocabulary_path = write_vocabulary(tmp_path / "terms.tsv")
    return ["train", training_path, "--vocabulary", vocabulary_path, "--preset", "bcnn"]


def encode_text(model, text):
    dictionary = model.dictionary
    batch = Batch.from_documents(
        [Document(text=text)], dictionary, dictionary.compute_idf(), use_bigrams=False
    )
    [scorer] = model.scorers
    return scorer.parameters.encoder.encode_batch(batch)


def collapse_whitespace(text):
    return " ".join(text.split())


def test_k_max_pooling_preserves_the_order():
    values = torch.tensor([3.0, 9, 1, 7, 8]).view(1, 5, 1)
    assert pool_k_max(values, 3).flatten().tolist() == [9, 7, 8]


def test_paper_preset_has_the_published_input_shape_and_depth(paper_model):
    [scorer] = paper_model.scorers
    network = scorer.network
    sequences = encode_text(paper_model, "The asthma")
    texts = [f"{d.title} {d.text}".replace("her", "") for d in TRAINING_DOCUMENTS]
    sequence_length = scorer.parameters.encoder.sequence_length
    assert abs(sequence_length - np.mean([len(text.split()) for text in texts])) < 1
    assert network.embed_sequences(sequences).shape == (1, sequence_length, 200)
    assert (sequences.ids[0, 1:] == UNKNOWN_ID).all()
    assert (len(network.convolutions), len(network.dense_layers)) == (5, 3)


def test_stored_parameter_order_lists_every_parameter_once(paper_model):
    [scorer] = paper_model.scorers
    ordered_ids = map(id, scorer.network.get_ordered_parameters())
    assert sorted(ordered_ids) == sorted(map(id, scorer.network.parameters()))


def test_bcnn_learns_round_trips_and_reports_its_sources(bcnn_indexer, cli, tmp_path):
    assert evaluate(TEST_DOCUMENTS, bcnn_indexer).micro.f1 > 0.8
    bcnn_indexer.save(tmp_path / "model")
    info = collapse_whitespace(cli("info", tmp_path / "model").stdout)
    assert "Categories: tree. Entities: tree." in info
    suggestions = list(Indexer.load(tmp_path / "model").suggest(TEST_DOCUMENTS))
    assert suggestions == list(bcnn_indexer.suggest(TEST_DOCUMENTS))


def test_evidence_is_the_most_salient_span(bcnn_indexer):
    text = "Study group week data. A wheeze inhaler. Method level change case."
    [suggestion] = bcnn_indexer.suggest([text], explain=True)
    span = suggestion.headings[get_heading_ids(suggestion).index("D01")].evidence.words[0]
    assert span.text == text[span.start : span.end]
    assert {"wheeze", "inhaler"} & set(span.text.split())


def test_empty_unknown_and_long_texts_get_results(bcnn_indexer):
    texts = ["", "Xyzzy", "wheeze inhaler " * 50_000]
    empty_result, unknown_result, long_result = bcnn_indexer.suggest(texts, explain=True)
    assert empty_result.headings == []
    assert unknown_result.id == "2"
    assert "D01" in get_heading_ids(long_result)


@pytest.mark.parametrize("preset", ["bcnn-paper", "hc", "cnn-dbn", "dbc", "best"])
def test_preset_learns_without_a_vocabulary(preset):
    indexer = Indexer.train(make_documents(800, single_label=True), preset=preset)
    test_documents = make_documents(100, seed=1, single_label=True)
    assert evaluate(test_documents, indexer).micro.f1 > 0.6  # a random guess has 0.2
    [sources] = (s.sources for s in indexer.manifest.preset.scorers if s.type_tag == "bcnn")
    assert (sources.categories, sources.entities) in {("none", "topics"), ("none", "none")}


def test_wikipedia_crf_and_word_vectors_are_used_and_stored(cli, train_command, tmp_path):
    (tmp_path / "wiki.csv").write_text("Title;Category\nWheeze;Lungs\nInhaler;Lungs\nLump;Breast")
    words = [word for cue_words in CUE_WORDS.values() for word in cue_words]
    rows = (f"{word} {i // 3} {i % 3} 1\n" for i, word in enumerate(words))
    (tmp_path / "words.txt").write_text(f"{len(words)} 3\n{''.join(rows)}")
    annotated = Document(text="An insulin study.", annotations=[Annotation("Drug", 3, 10)])
    EntityTagger.train([annotated] * 5).save(tmp_path / "crf")
    result = cli(
        *train_command,
        *("--wikipedia", tmp_path / "wiki.csv"),
        *("--word-vectors", tmp_path / "words.txt"),
        *("--crf", tmp_path / "crf"),
        *("--epochs", 1, "--out", tmp_path / "model"),
    )
    assert "file. Categories: wikipedia. Entities: crf." in collapse_whitespace(result.stdout)

    (tmp_path / "crf").unlink()
    model = load_model(tmp_path / "model")
    sequences = encode_text(model, "wheeze inhaler lump bronchial. An insulin study.")
    wheeze, inhaler, lump, bronchial, _ = sequences.ids[0, :5, 1]
    assert wheeze == inhaler == bronchial != lump
    insulin_class_id = sequences.ids[0, 4, 3]
    [scorer] = model.scorers
    assert insulin_class_id == scorer.parameters.encoder.id_count - 1


def test_killed_training_resumes_to_the_same_model(cli, train_command, tmp_path, monkeypatch):
    arguments = [*train_command, "--epochs", "6", "--out"]
    command = [sys.executable, "-m", "semindex", *arguments, tmp_path / "killed"]
    with subprocess.Popen(command) as process:
        while not list(tmp_path.glob("killed.checkpoints/*.npz")) and process.poll() is None:
            time.sleep(0.005)
        process.kill()
    assert process.returncode == -signal.SIGKILL
    assert cli(*arguments, tmp_path / "uninterrupted").exit_code == 0
    # Only a training that ignored the checkpoint would call this.
    monkeypatch.setattr(encoded_corpus, "train_word_vectors", None)
    assert cli(*arguments, tmp_path / "killed", "--resume").exit_code == 0
    assert read_directory(tmp_path / "killed") == read_directory(tmp_path / "uninterrupted")
    assert not list(tmp_path.glob("*.checkpoints"))


def test_checkpoint_of_other_data_is_not_resumed(tmp_path, caplog):
    aids = Aids(epochs=1, checkpoints=tmp_path)
    Indexer.train(TRAINING_DOCUMENTS[:200], VOCABULARY, preset="bcnn", aids=aids)
    aids = aids._replace(resume=True)
    Indexer.train(TRAINING_DOCUMENTS[1:201], VOCABULARY, preset="bcnn", aids=aids)
    assert "no checkpoint matches" in caplog.text


def test_training_stops_early_when_validation_f1_stops_improving():
    messages = []
    Indexer.train(
        make_documents(200, single_label=True),
        VOCABULARY,
        preset="bcnn",
        aids=Aids(epochs=40),
        progress=lambda message, *_: messages.append(message),
    )
    epochs = {message.split()[1] for message in messages if message.startswith("Epoch")}
    assert 4 <= len(epochs) < 40


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--learning-rate", "1e20"], "diverged"),
        (["--epochs", "0"], "must be greater than 0"),
        (["--device", "tpu"], "choose auto, cpu, cuda or mps"),
        (["--word-vectors", __file__], "cannot read it as word2vec"),
        (["--wikipedia", __file__], "provide a MediaWiki dump"),
        (["--crf", __file__], "is not an entity tagger"),
        (["--preset", "fast", "--epochs", "2"], "--epochs applies to a network"),
    ],
)
def test_invalid_option_fails_without_a_model(cli, train_command, tmp_path, options, message):
    assert message in cli(*train_command, *options, "--out", tmp_path / "model").error
    assert not (tmp_path / "model").exists()


def test_insufficient_device_memory_is_reported_before_training(monkeypatch):
    monkeypatch.setattr(devices, "get_memory_limit", lambda: 1000)
    with pytest.raises(SemindexError, match=r"the network requires .* GB of memory"):
        Indexer.train(TRAINING_DOCUMENTS, VOCABULARY, preset="bcnn")


def test_missing_torch_gives_the_install_command(
    bcnn_indexer, cli, train_command, tmp_path, monkeypatch
):
    bcnn_indexer.save(tmp_path / "model")
    monkeypatch.setitem(sys.modules, "torch", None)
    assert "pip install torch" in cli(*train_command, "--out", tmp_path / "other").error
    assert "pip install torch" in cli("suggest", "--text", "a", "--model", tmp_path / "model").error


def test_bcnn_tags_and_explains_notes(tmp_path):
    NoteTagger.train(make_notes(60), preset="bcnn", aids=Aids(epochs=4)).save(tmp_path / "model")
    tagger = NoteTagger.load(tmp_path / "model")
    assert evaluate_notes(make_notes(30, seed=1), tagger).sentences.micro.f1 > 0.8
    [note] = tagger.tag(make_notes(1, seed=2), explain=True)
    assert any(label.evidence.words for sentence in note.sentences for label in sentence.labels)
