import pytest
from msgspec.structs import replace
from support.synthetic_citations import CUE_WORDS, VOCABULARY, get_heading_ids, make_documents

from semindex import Document, Indexer, evaluate


def make_documents_with_cue_titles(count, seed):
    """Flattened DSE has separate weights for each position, so the cues must be at fixed ones."""
    documents = make_documents(count, seed, single_label=True)
    return [replace(d, title=" ".join(CUE_WORDS[d.labels[0]][:2])) for d in documents]


TRAINING_DOCUMENTS = make_documents_with_cue_titles(200, seed=0)
TEST_DOCUMENTS = make_documents_with_cue_titles(60, seed=1)


@pytest.mark.parametrize(
    ("preset", "min_f1"),
    [
        *((name, 0.9) for name in ("nb", "lr", "svm-linear", "svm-rbf", "rdsm")),
        *((name, 0.9) for name in ("nb-bow+", "svm-rbf-bow+", "mti-style", "meshup-style")),
        # Vectors and topics from so little text are noisy. A random guess has an F1 of 0.2.
        *(
            (name, 0.45)
            for name in ("lr-dse", "nb-dse", "svm-rbf-dse", "lda", "lda-dse", "lda-bow+")
        ),
    ],
)
def test_baseline_learns_round_trips_and_explains(preset, min_f1, tmp_path):
    indexer = Indexer.train(TRAINING_DOCUMENTS, VOCABULARY, preset=preset)
    assert evaluate(TEST_DOCUMENTS, indexer).micro.f1 > min_f1
    indexer.save(tmp_path / "model")
    documents = [*TEST_DOCUMENTS, ""]
    suggestions = list(Indexer.load(tmp_path / "model").suggest(documents, explain=True))
    assert suggestions == list(indexer.suggest(documents, explain=True))
    top_words = [
        heading.evidence.words[0].text.lower()
        for suggestion in suggestions
        for heading in suggestion.headings
        if heading.evidence.words
    ]
    cue_words = {word for words in CUE_WORDS.values() for word in words}
    assert sum(word in cue_words for word in top_words) > (min_f1 - 0.2) * len(TEST_DOCUMENTS)


def test_manifest_stores_the_selected_hyperparameters():
    [settings] = Indexer.train(TRAINING_DOCUMENTS, preset="svm-rbf").manifest.preset.scorers
    hyperparameters = settings.hyperparameters
    assert min(hyperparameters.cost, hyperparameters.gamma, hyperparameters.negative_ratio) > 0


def test_pattern_matching_ignores_case_word_order_and_unseen_labels():
    indexer = Indexer.train(make_documents(200), VOCABULARY, preset="pm")
    [suggestion] = indexer.suggest(Document(text="HEMOLYTIC anemia in zebrafish, with wheeze"))
    assert get_heading_ids(suggestion) == ["D03"]
