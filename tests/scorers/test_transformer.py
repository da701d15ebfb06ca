import shutil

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
)
from support.synthetic_notes import make_notes
from support.tiny_encoder import create_tiny_encoder

from semindex import Aids, Document, Indexer, NoteTagger, evaluate, evaluate_notes
from semindex.indexing.preset import Preset
from semindex.scorers.transformer import encoders
from semindex.scorers.transformer.settings import TransformerSettings
from semindex.text.terms import TermSettings

TRAINING_DOCUMENTS = make_documents(400)
TEST_DOCUMENTS = make_documents(100, seed=1)
TRANSFORMER_PRESET = Preset("transformer", TermSettings(), (TransformerSettings(),), None, 0)


@pytest.fixture(scope="module")
def encoder_directory(tmp_path_factory):
    return create_tiny_encoder(tmp_path_factory.mktemp("private") / "tiny")


@pytest.fixture(scope="module")
def transformer_indexer(encoder_directory):
    aids = Aids(encoder=encoder_directory)
    return Indexer.train(TRAINING_DOCUMENTS, VOCABULARY, preset=TRANSFORMER_PRESET, aids=aids)


@pytest.fixture
def train_command(tmp_path):
    training_path = write_documents(tmp_path / "a.jsonl", TRAINING_DOCUMENTS)
    return ["train", training_path, "--out", tmp_path / "model"]


def get_scores(suggestion):
    return {heading.id: heading.score for heading in suggestion.headings}


def test_transformer_learns_as_the_only_scorer(transformer_indexer):
    assert evaluate(TEST_DOCUMENTS, transformer_indexer).micro.f1 > 0.7


def test_label_attends_to_its_name(transformer_indexer):
    document = Document(title="Study data", text="Week level, and then some Asthma in the group.")
    word = transformer_indexer.evidence(document, ["D01"])["D01"].words[0]
    assert (word.text, word.field, word.start) == ("Asthma", "text", 26)


@pytest.mark.parametrize("filler", ["of the, ", "study data "])
def test_truncation_drops_stop_words_and_repetitions_before_the_end(transformer_indexer, filler):
    texts = [f"{filler * 60}{last_word}." for last_word in ("Asthma", "Week")]
    with_name, without_name = transformer_indexer.suggest(texts, threshold=0, limit=99)
    assert get_scores(with_name)["D01"] > get_scores(without_name)["D01"] + 0.1


@pytest.mark.parametrize("model_type", ["bert", "roberta", "distilbert"])
def test_unfused_attention_matches_the_library(tmp_path, monkeypatch, model_type):
    monkeypatch.setattr(encoders, "is_bfloat16_faster", lambda _: True)
    directory = create_tiny_encoder(tmp_path / model_type, model_type)
    encoder, *_ = encoders.load_pretrained_encoder(str(directory), 16)
    torch.manual_seed(0)
    for parameter in encoder.parameters():
        parameter.data.normal_(0, 0.3)
    ids = torch.randint(5, 20, (5, 9))
    masks = torch.ones_like(ids), (torch.arange(9) < torch.arange(2, 7)[:, None]).long()
    expected = [encoder(input_ids=ids, attention_mask=mask)[0] for mask in masks]
    encoders.configure_attention(encoder, torch.device("cpu"))
    assert encoder.config._attn_implementation == "semindex"
    actual = [encoder(input_ids=ids, attention_mask=mask)[0] for mask in masks]
    torch.testing.assert_close(actual, expected)


def test_unusual_texts_do_not_affect_other_documents_in_the_batch(transformer_indexer):
    unusual_texts = ["", "...", "\ud800 [SEP] \0", "wheeze " * 50_000, "糖" * 999]
    document = TEST_DOCUMENTS[0]
    *_, actual = transformer_indexer.suggest([*unusual_texts, document], limit=3, explain=True)
    [expected] = transformer_indexer.suggest(document, limit=3)
    assert get_scores(actual) == pytest.approx(get_scores(expected), abs=0.02)


@pytest.mark.parametrize("model_type", ["bert", "roberta", "distilbert", "mpnet", "modernbert"])
def test_model_neither_needs_nor_stores_the_encoder_path(cli, train_command, tmp_path, model_type):
    directory = create_tiny_encoder(tmp_path / "private" / "tiny", model_type)
    result = cli(*train_command, "--encoder", directory, "--epochs", 1)
    assert "Fine-tuned tiny." in result.stdout, result.stderr
    shutil.rmtree(directory)
    assert not any(b"private" in data for data in read_directory(tmp_path / "model").values())
    text = " ".join(CUE_WORDS["D02"])
    [record] = cli("suggest", "--text", text, "--model", tmp_path / "model").records
    assert record["headings"][0]["id"] == "D02"


def test_model_with_an_encoder_learns_new_labels(encoder_directory):
    aids = Aids(encoder=encoder_directory, epochs=1)
    indexer = Indexer.train(TRAINING_DOCUMENTS, VOCABULARY, aids=aids)
    new_documents = [
        Document(text=f"Gout in {d.title}", labels=["Gout"]) for d in make_documents(30, seed=2)
    ]
    [suggestion] = indexer.learn(new_documents).suggest("Gout again", explain=True)
    assert "Gout" in get_heading_ids(suggestion)


def test_resumed_training_gives_the_same_model(encoder_directory, tmp_path):
    def train_model(name, progress=lambda *_: None, **checkpoint_options):
        aids = Aids(encoder=encoder_directory, epochs=2, device="cpu", **checkpoint_options)
        indexer = Indexer.train(
            TRAINING_DOCUMENTS, VOCABULARY, preset=TRANSFORMER_PRESET, aids=aids, progress=progress
        )
        indexer.save(tmp_path / name)
        return read_directory(tmp_path / name)

    def interrupt_halfway(message, *_):
        if message == "Fine-tuning: 50%":
            raise KeyboardInterrupt

    checkpoints = tmp_path / "checkpoints"
    with pytest.raises(KeyboardInterrupt):
        train_model("interrupted", interrupt_halfway, checkpoints=checkpoints)
    messages = []
    resumed_files = train_model(
        "resumed", lambda text, *_: messages.append(text), checkpoints=checkpoints, resume=True
    )
    assert resumed_files == train_model("uninterrupted")
    assert "Fine-tuning: 0%" not in messages


def test_pickled_weights_are_rejected(cli, train_command, encoder_directory, tmp_path):
    directory = shutil.copytree(encoder_directory, tmp_path / "pickled")
    (directory / "model.safetensors").unlink()
    torch.save({}, directory / "pytorch_model.bin")
    assert "with safetensors weights" in cli(*train_command, "--encoder", directory).error


@pytest.mark.parametrize(
    ("file_name", "content", "cause"),
    [
        ("config.json", '{"model_type": "t5"}', "not a text encoder"),
        ("config.json", "{", "not a valid JSON"),
        ("tokenizer.json", None, "token"),
    ],
)
def test_invalid_encoder_directory_is_reported_with_the_cause(
    cli, train_command, encoder_directory, tmp_path, file_name, content, cause
):
    directory = shutil.copytree(encoder_directory, tmp_path / "invalid")
    if content is None:
        (directory / file_name).unlink()
    else:
        (directory / file_name).write_text(content)
    error = cli(*train_command, "--encoder", directory).error
    assert f"{directory} cannot be used" in error
    assert cause in error.partition("; specify")[0]
    assert not (tmp_path / "model").exists()


def test_rare_words_affect_neither_a_notes_model_nor_its_checkpoints(encoder_directory, tmp_path):
    for rare_word, room_number in ("Zq", 1234), ("Ywkk", 1876):
        records = make_notes(36)
        for record in records:
            record.text = f"{record.text.replace('Zq', rare_word[:2])}\n\nRoom {room_number}."
        records[0].text += f" {rare_word} came."
        checkpoints = tmp_path / f"{rare_word}.checkpoints"
        aids = Aids(encoder=encoder_directory, epochs=1, device="cpu", checkpoints=checkpoints)
        NoteTagger.train(records, aids=aids).save(tmp_path / rare_word)
    assert read_directory(tmp_path / "Zq") == read_directory(tmp_path / "Ywkk")
    first_paths = sorted(tmp_path.glob("Zq.checkpoints/*"))
    second_paths = sorted(tmp_path.glob("Ywkk.checkpoints/*"))
    assert [path.name for path in first_paths] == [path.name for path in second_paths] != []
    with np.load(first_paths[0]) as first_arrays, np.load(second_paths[0]) as second_arrays:
        np.testing.assert_equal(dict(first_arrays), dict(second_arrays))
    tagger = NoteTagger.load(tmp_path / "Zq")
    assert evaluate_notes(make_notes(30, seed=1), tagger).sentences.micro.f1 > 0.8
