"""Updating a model with `learn`."""

import random

import pytest
from support.synthetic_citations import (
    FILLER_WORDS,
    VOCABULARY,
    get_heading_ids,
    make_documents,
    read_directory,
    write_documents,
)

from semindex import Aids, Concept, Document, Indexer, SemindexError, Vocabulary, evaluate
from semindex.indexing.model import load_model

TEST_DOCUMENTS = make_documents(200, seed=9)


def make_new_topic_documents(count, seed, **fields):
    """Return documents that all have two words that the trained model has not seen."""
    generator = random.Random(seed)
    word_lists = (
        [*generator.choices(FILLER_WORDS, k=12), "lockdown", "swab"] for _ in range(count)
    )
    return [
        Document(id=f"t{i}", text=" ".join(words), **fields) for i, words in enumerate(word_lists)
    ]


def get_score(indexer, text, heading_id):
    [suggestion] = indexer.suggest(text, threshold=0)
    return next((heading.score for heading in suggestion.headings if heading.id == heading_id), 0)


def compute_test_f1(indexer):
    return evaluate(TEST_DOCUMENTS, indexer).micro.f1


@pytest.mark.parametrize("document_count", [20, 150])
def test_learn_adds_words_and_labels_and_keeps_accuracy(indexer, document_count, tmp_path):
    labels = ["Plague", "Zebrafish"]
    original_suggestions = list(indexer.suggest(TEST_DOCUMENTS))
    documents = make_new_topic_documents(document_count, 0, labels=labels)
    indexer.learn(documents).save(tmp_path / "model")
    updated = Indexer.load(tmp_path / "model")
    assert evaluate(make_new_topic_documents(50, 1, labels=labels), updated).micro.f1 > 0.95
    assert compute_test_f1(updated) > compute_test_f1(indexer) - 0.01
    assert updated.manifest.training.learned_document_count == document_count
    new_label = updated.vocabulary.find_label_index("plague")
    assert updated.label_frequencies[new_label] == document_count
    assert list(indexer.suggest(TEST_DOCUMENTS)) == original_suggestions


def test_learn_adds_label_clusters_in_two_steps(indexer):
    documents = [Document(text=f"study xq{i}a xq{i}b", labels=[f"N{i}"]) for i in range(80)] * 4
    updated = indexer.learn(documents[::2]).learn(documents[1::2])
    assert evaluate(documents, updated).precision_at[1] > 0.95
    assert compute_test_f1(updated) > compute_test_f1(indexer) - 0.02


def test_rejected_label_loses_score_and_undecided_label_keeps_it(indexer):
    text = "Wheeze lockdown inhaler swab"
    after_rejection = indexer.learn([Document(text=text, labels=[], undecided=[])] * 30)
    after_no_decision = indexer.learn([Document(text=text, labels=[], undecided=["Asthma"])] * 30)
    assert get_score(after_rejection, text, "D01") < 0.2
    assert get_score(after_no_decision, text, "D01") > 0.5


def test_learn_excludes_undecided_labels_from_match_counts(indexer, model_directory, tmp_path):
    document = Document(title="Asthma", text="Asthma again", labels=[], undecided=["Asthma"])
    indexer.learn([document] * 30).save(tmp_path / "updated")
    before, after = (
        {scorer.settings.type_tag: scorer.parameters for scorer in load_model(directory).scorers}
        for directory in (model_directory, tmp_path / "updated")
    )
    assert (after["lexicon"].match_counts == before["lexicon"].match_counts).all()
    assert (after["habits"].document_counts == before["habits"].document_counts).all()


def test_train_and_evaluate_skip_partly_reviewed_documents(indexer, caplog):
    partly_reviewed = {"text": "wheeze inhaler", "labels": [], "undecided_labels": ["D01"]}
    trained = Indexer.train([*make_documents(60), partly_reviewed], VOCABULARY)
    assert trained.manifest.training.document_count == 60
    assert evaluate([*TEST_DOCUMENTS, partly_reviewed], indexer).documents == len(TEST_DOCUMENTS)
    assert caplog.text.count("partly reviewed") == 2


def test_learn_adds_all_concepts_of_an_extra_vocabulary(indexer):
    vocabulary = Vocabulary([Concept("X1", "Plague", ("Black Death",)), Concept("X2", "Scurvy")])
    updated = indexer.learn(make_new_topic_documents(20, 0, labels=["black death"]), vocabulary)
    [suggestion] = updated.suggest("Lockdown swab study. Scurvy.", limit=3)
    assert {"X1", "X2"} <= set(get_heading_ids(suggestion))


def test_best_preset_supports_learn():
    indexer = Indexer.train(make_documents(200), VOCABULARY, preset="best", aids=Aids(epochs=1))
    updated = indexer.learn(make_new_topic_documents(20, 0, labels=["Plague"]))
    [suggestion] = updated.suggest("lockdown swab", limit=1, explain=True)
    assert get_heading_ids(suggestion) == ["Plague"]


def test_network_only_preset_rejects_learn():
    indexer = Indexer.train(make_documents(200), VOCABULARY, preset="bcnn", aids=Aids(epochs=1))
    with pytest.raises(SemindexError, match="does not support learn"):
        indexer.learn(make_new_topic_documents(20, 0, labels=["Plague"]))


def test_learn_command_updates_the_starter_model_by_default(cli, tmp_path):
    documents = make_new_topic_documents(30, 0, labels=["Stay Home"])
    path = write_documents(tmp_path / "a.jsonl", documents)
    assert "30 more documents" in cli("learn", path, "--out", tmp_path / "new").stdout
    [record] = cli("suggest", "--text", "lockdown swab", "--model", tmp_path / "new").records
    assert "Stay Home" in [heading["id"] for heading in record["headings"]]


def test_learn_command_does_not_overwrite_its_input_model(cli, model_directory, tmp_path):
    documents = make_new_topic_documents(30, 0, labels=["Stay Home"])
    path = write_documents(tmp_path / "a.jsonl", documents)
    original_files = read_directory(model_directory)
    error = cli("learn", path, "--model", model_directory, "--out", model_directory).error
    assert "--out must differ from --model" in error
    assert read_directory(model_directory) == original_files


def test_learn_command_requires_labeled_documents(cli, model_directory, tmp_path):
    path = write_documents(tmp_path / "a.jsonl", make_new_topic_documents(3, 0))
    error = cli("learn", path, "--model", model_directory, "--out", tmp_path / "new").error
    assert "with text and labels, got 0" in error
