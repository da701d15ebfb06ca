"""RDSM against worked examples, and against the paper's formulas in plain Python."""

import random
from collections import defaultdict
from fractions import Fraction
from functools import partial

import numpy as np
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

from semindex import Document
from semindex.corpus.training_context import TrainingContext
from semindex.notes.corpus import open_note_corpus
from semindex.notes.examples import SentenceExample
from semindex.notes.vectorizer import SemanticTagVectorizer
from semindex.numeric.hashing import find_hashes
from semindex.numeric.svm import fit_svm
from semindex.scorers.options import NetworkOptions
from semindex.scorers.rdsm.reference_distance import (
    ReferenceDistanceScorer,
    ReferenceDistanceSettings,
)
from semindex.scorers.rdsm.references import (
    compute_distances,
    discretize_distances,
    select_references,
)
from semindex.scorers.rdsm.tag_settings import TagSettings

LABELED_TEXTS = ["mg pill", "mg pill", "mg walk", "pill walk", "walk dog", "walk dog", "dog", "dog"]
TARGETS = [1, 1, 1, 0, 0, 0, 0, 0]
UNLABELED_TEXTS = ["zetia mg"] * 3 + ["cat dog"] * 3 + ["cat"] * 2
CONTEXT = TrainingContext(thread_count=1)


def make_unlabeled_records():
    return [Document(text=text, patient=str(i)) for i, text in enumerate(UNLABELED_TEXTS)]


@pytest.fixture
def corpus():
    examples = [
        SentenceExample(Document(text=text, patient=str(i)), [0] if target else [], i)
        for i, (text, target) in enumerate(zip(LABELED_TEXTS, TARGETS, strict=True))
    ]
    with open_note_corpus([examples], ["drug"], make_unlabeled_records(), CONTEXT) as (corpus, _):
        yield corpus


def test_references_and_distances_match_a_worked_example(corpus):
    # The odds are 3/5. I(mg) = 3/3, I(dog) = -2.4/4, I(pill) = 1.4/3 and I(walk) = -0.8/4, so that
    # 8 P(j) I(j)² is 3, 1.44, 0.65 and 0.16. Of all 16 sentences, 6 have mg and 7 have dog.
    cooccurrence = corpus.cooccurrence
    references, imbalances = select_references(corpus, corpus.class_masks[0], 3)
    assert [cooccurrence.word_names[word_id] for word_id in references] == ["mg", "dog", "pill"]
    assert imbalances == pytest.approx([1, -0.6, 1.4 / 3])
    chunks = cooccurrence.map_references(
        partial(compute_distances, cooccurrence), references[:2], CONTEXT
    )
    distances = dict(zip(cooccurrence.word_names, np.hstack(list(chunks)).tolist(), strict=True))
    assert distances["pill"] == pytest.approx([2 / 3 - 6 / 16, 0 - 7 / 16])
    assert distances["walk"] == pytest.approx([1 / 4 - 6 / 16, 2 / 4 - 7 / 16])
    assert distances["zetia"] == pytest.approx([1 - 6 / 16, 0 - 7 / 16])
    assert distances["cat"] == pytest.approx([0 - 6 / 16, 3 / 5 - 7 / 16])


def test_estimator_weights_are_proportional_to_summed_distances(corpus):
    settings = ReferenceDistanceSettings(TagSettings(reference_count=2))
    parameters = ReferenceDistanceScorer.fit_parameters(settings, corpus, CONTEXT, NetworkOptions())
    cooccurrence = corpus.cooccurrence
    term_ids = find_hashes(corpus.dictionary.term_index, cooccurrence.word_index.hashes)
    weights = dict(zip(cooccurrence.word_names, parameters.weights[0, term_ids, 0], strict=True))
    zetia_sum = 10 / 16 + 0.6 * 7 / 16
    cat_sum = -6 / 16 - 0.6 * (3 / 5 - 7 / 16)
    assert weights["zetia"] > 0
    assert weights["zetia"] / weights["cat"] == pytest.approx(zetia_sum / cat_sum, rel=1e-5)


@pytest.mark.parametrize(
    ("interval_count", "expected"),
    [(2, [0, 0, 1, 1, 1, 1, 1, 1]), (3, [0, 0, 1, 1, 2, 2, 2, 2]), (4, [0, 0, 1, 1, 2, 2, 3, 3])],
)
def test_distances_are_discretized_into_intervals(interval_count, expected):
    distances = np.array([-0.1, 0, 0.001, 0.005, 0.0051, 0.2, 0.3, 0.4], np.float32)[:, None]
    assert discretize_distances(distances, interval_count)[:, 0].tolist() == expected


def test_word_seen_only_in_unlabeled_text_gets_the_tag_of_similar_words():
    vectorizer = SemanticTagVectorizer(references=2, samples=((1, 2),))
    vectorizer.fit(LABELED_TEXTS, TARGETS, make_unlabeled_records(), groups=range(8))
    names = vectorizer.get_feature_names_out()
    tags = [names[vectorizer.transform([word]).indices].tolist() for word in ("zetia", "cat")]
    assert tags == [["0: (mg,2)&(dog,0)"], ["0: (dog,2)&(mg,0)"]]
    tag_counts = vectorizer.transform(["pill mg zetia", "unheard"]).toarray().sum(axis=1)
    assert tag_counts.tolist() == [1, 0]


@pytest.mark.parametrize("length", [1, 2, 3])
def test_tags_match_the_formulas_on_random_text(length):
    generator = random.Random(length)
    words = [f"w{letter}x" for letter in "bcdfghjklm"]
    texts = [generator.choices(words, range(1, 11), k=generator.randint(1, 5)) for _ in range(301)]
    vectorizer = SemanticTagVectorizer(references=6, samples=((3, 2), (2, 3)), length=length)
    sentences = [" ".join(text) for text in texts]
    matrix = vectorizer.fit_transform(sentences, ["wmx" in t for t in texts], groups=range(301))

    def compute_code(word, reference):
        matching_texts = [text for text in texts if word in text]
        distance = Fraction(sum(reference in text for text in matching_texts), len(matching_texts))
        distance -= Fraction(sum(reference in text for text in texts), len(texts))
        return (distance > 0) + (distance > Fraction(5, 1000))

    codes = {(w, reference): compute_code(w, reference) for w in words for reference in words}
    subsets = [
        [[vectorizer.references_[i] for i in indices if i >= 0] for indices in subset]
        for subset in vectorizer.encoder_.subsets[0]
    ]
    assert [len(set(subset[0])) for subset in subsets] == [2, 2, 2, 3, 3]
    rows_by_tag = defaultdict(set)
    for row, text in enumerate(texts):
        for start in range(len(text) - length + 1):
            for subset_index, subset in enumerate(subsets):
                tag = [codes[text[start + k], r] for k in range(length) for r in subset[k]]
                rows_by_tag[subset_index, *tag].add(row)
    expected = sorted(sorted(rows) for rows in rows_by_tag.values() if len(rows) >= 3)
    assert sorted(np.flatnonzero(column).tolist() for column in matrix.toarray().T) == expected


def test_vectorizer_works_in_a_scikit_learn_pipeline():
    texts = [f"{text} {i}" for i in range(5) for text in LABELED_TEXTS]
    pipeline = clone(make_pipeline(SemanticTagVectorizer(), LinearSVC()))
    pipeline.fit(texts, ["drug" if target else "other" for target in TARGETS * 5])
    assert pipeline.predict(["mg", "dog"]).tolist() == ["drug", "other"]


def test_svm_matches_liblinear():
    generator = np.random.default_rng(0)
    features = (generator.random((300, 20)) < 0.3).astype(np.float32)
    is_positive = features[:, :3].sum(axis=1) + generator.normal(0, 0.5, 300) > 1
    mean_squared_norm = (features**2).sum(axis=1).mean()
    weights, intercept = fit_svm(sparse.csr_array(features), is_positive, (0.2, 0.2), [0])
    liblinear = LinearSVC(C=0.2 / mean_squared_norm, intercept_scaling=mean_squared_norm**0.5 / 2)
    liblinear.fit(features, is_positive)
    expected = [*liblinear.coef_[0], *liblinear.intercept_]
    assert [*weights, intercept] == pytest.approx(expected, abs=0.01)
