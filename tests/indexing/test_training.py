"""Training an indexer: its inputs, its determinism and what it stores."""

from collections import Counter

import pytest
from msgspec.structs import replace
from support.synthetic_citations import VOCABULARY, get_heading_ids, make_documents, read_directory

from semindex import Document, Indexer, SemindexError, evaluate
from semindex.corpus.training_context import TrainingContext
from semindex.indexing.model import load_model, save_model
from semindex.indexing.presets import PRESETS
from semindex.indexing.training import train_model
from semindex.numeric.hashing import find_hashes
from semindex.scorers.options import NetworkOptions
from semindex.text.tokenizer import tokenize


@pytest.mark.parametrize("preset", ["default", "fast"])
def test_two_hundred_documents_train_an_accurate_model(preset):
    indexer = Indexer.train(make_documents(200), preset=preset)
    report = evaluate(make_documents(200, seed=1), indexer)
    assert report.by_frequency["middling"].f1 > 0.95
    assert 0 < indexer.manifest.threshold < 1


def test_single_label_training_data_gives_one_heading_per_document():
    indexer = Indexer.train(make_documents(200, single_label=True))
    texts = ["wheeze inhaler insulin glucose", "xylophone", "pallor", ""]
    suggestions = list(indexer.suggest(texts))
    assert [len(suggestion.headings) for suggestion in suggestions] == [1, 1, 1, 0]
    assert get_heading_ids(suggestions[2]) == ["D03"]
    assert len(next(indexer.suggest("pallor", exclude="D03")).headings) == 1


def test_documents_with_an_empty_label_list_are_negative_examples():
    documents = [
        replace(document, labels=[label for label in document.labels if label == "D01"])
        for document in make_documents(300)
    ]
    texts = ["wheeze inhaler study", "insulin glucose study"]
    assert list(map(get_heading_ids, Indexer.train(documents).suggest(texts))) == [["D01"], []]


def test_model_depends_on_the_seed_but_not_on_threads_or_order(model_directory, tmp_path):
    documents = make_documents(600)
    Indexer.train(documents[::-1], VOCABULARY, threads=1).save(tmp_path / "reversed")
    Indexer.train(documents, VOCABULARY, threads=5).save(tmp_path / "threaded")
    Indexer.train(documents, VOCABULARY, seed=1).save(tmp_path / "reseeded")
    expected_files = read_directory(model_directory)
    assert read_directory(tmp_path / "reversed") == expected_files
    assert read_directory(tmp_path / "threaded") == expected_files
    assert read_directory(tmp_path / "reseeded").keys() != expected_files.keys()


def test_model_does_not_depend_on_chunk_sizes(model_directory, tmp_path):
    context = TrainingContext(shard_size=37, hash_chunk_size=500, column_chunk_size=50)
    documents = make_documents(600)
    model = train_model(documents, VOCABULARY, PRESETS["default"], NetworkOptions(), context)
    save_model(model, tmp_path / "model")
    assert read_directory(tmp_path / "model") == read_directory(model_directory)


def test_model_stores_the_raw_counts_that_learn_adds_to(model_directory):
    model = load_model(model_directory)
    parameters = {scorer.settings.type_tag: scorer.parameters for scorer in model.scorers}
    documents = make_documents(600)
    label_counts = Counter(label for document in documents for label in document.labels)
    expected_frequencies = [label_counts[concept.id] for concept in VOCABULARY]
    assert model.ranker.label_features.frequencies.tolist() == expected_frequencies

    [term_id] = find_hashes(model.dictionary.term_index, tokenize(["wheeze"]).word_hashes.terms)
    wheeze_count = sum("wheeze" in f"{d.title} {d.text}".lower() for d in documents)
    assert model.dictionary.document_frequencies[term_id] == wheeze_count
    pair_counts = parameters["association"].pair_counts.to_scipy(len(VOCABULARY))
    assert pair_counts[term_id, VOCABULARY.label_indices["D01"]] == wheeze_count

    lexicon = parameters["lexicon"]
    is_sense = lexicon.sense_labels == VOCABULARY.label_indices["R0"]
    assert lexicon.match_counts[is_sense].sum() == label_counts["R0"] > 0
    assert lexicon.correct_counts[is_sense].sum() == label_counts["R0"]


def test_model_stores_no_text_or_id_of_its_documents(model_directory):
    content = b"".join(read_directory(model_directory).values())
    for string in "wheeze", "mammogram", make_documents(600)[-1].id:
        assert string.encode() not in content


def test_labels_resolve_by_name_and_synonym(model_directory, tmp_path):
    names = {"D01": "ASTHMA", "D02": "sugar disease"}
    documents = [
        replace(document, labels=[names.get(label, label) for label in document.labels])
        for document in make_documents(600)
    ]
    Indexer.train(documents, VOCABULARY).save(tmp_path / "model")
    assert read_directory(tmp_path / "model") == read_directory(model_directory)


def test_skipped_documents_and_labels_are_counted(caplog):
    documents = [
        *make_documents(200),
        Document(text="unindexed"),
        Document(labels=["D01"]),
        Document(text="wheeze", labels=["D01", "D016454", "Nonesuch"]),
        Document(text="strange", labels=["Nonesuch"]),
    ]
    indexer = Indexer.train(documents, VOCABULARY, skip_unknown_labels=True)
    assert indexer.manifest.training.document_count == 201
    assert sorted(caplog.messages) == [
        "skipped 1 documents with no usable label",
        "skipped 1 documents without labels",
        "skipped 1 documents without text",
        "skipped 1 uses of publication types as labels",
        "skipped 2 uses of 1 unresolved labels, such as 'Nonesuch' (first at document '')",
    ]


@pytest.mark.parametrize(
    ("documents", "expected_message"),
    [
        ([], "with text and labels, got 0"),
        ([Document(text="a b", labels=[])] * 300, "too few documents have a usable label"),
        ([Document(text="a b", labels=["x"])] * 300, "too few different texts"),
        ([Document(text=f"q{i}", labels=["x"]) for i in range(300)], "no word occurs"),
    ],
)
def test_train_rejects_a_degenerate_corpus(documents, expected_message):
    with pytest.raises(SemindexError, match=expected_message):
        Indexer.train(documents)


def test_labels_can_be_symbols():
    symbols = {"D01": "+", "D02": "-"}
    documents = [
        replace(document, labels=[symbols.get(document.labels[0], "?")])
        for document in make_documents(200, single_label=True)
    ]
    [suggestion] = Indexer.train(documents).suggest("study wheeze inhaler", explain=True)
    assert get_heading_ids(suggestion) == ["+"]


def test_unresolved_names_are_a_warning_unless_they_are_the_majority(caplog):
    outdated = Document(id="7", text="wheeze", labels=["*Asthma/therapy", "Intervention Studies"])
    Indexer.train([*make_documents(200), outdated], VOCABULARY)
    assert "1 unresolved labels, such as 'Intervention Studies'" in caplog.text
    documents = [outdated] * 99 + [Document(text="x", labels=["Intervention Studies"])]
    with pytest.raises(SemindexError, match="'Intervention Studies' is not in the vocabulary"):
        Indexer.train(documents, VOCABULARY)


def test_ambiguous_comma_separated_labels_are_rejected():
    documents = [*make_documents(200, single_label=True), Document(text="x", labels=["D01, D02"])]
    with pytest.raises(SemindexError, match="may be one label or several"):
        Indexer.train(documents)


def test_vocabulary_only_model_matches_names(tmp_path, caplog):
    Indexer.train(vocabulary=VOCABULARY).save(tmp_path / "model")
    citation = Document(title="Breast tumours in zebrafish", text="Danio rerio had a wheeze.")
    indexer = Indexer.load(tmp_path / "model")
    matched, unmatched = indexer.suggest([citation, "no name here"], explain=True)
    assert set(get_heading_ids(matched)) == {"D04", "D90"}
    assert all(heading.evidence.phrases for heading in matched.headings)
    assert not unmatched.headings
    assert not caplog.messages
