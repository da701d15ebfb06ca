import random

import msgspec
import numpy as np
import pytest
from sklearn import metrics
from support.synthetic_citations import make_documents

from semindex import (
    Concept,
    Document,
    Heading,
    Indexer,
    SemindexError,
    Suggestion,
    Vocabulary,
    evaluate,
)

TREE_NUMBERS = {"a": "A", "b": "A.1", "c": "A.1.1", "d": "A.1.2", "e": "A.2", "x": "X", "y": "X.1"}


def make_prediction(document_id, **scores):
    headings = [Heading(label, label, score) for label, score in scores.items()]
    return Suggestion(document_id, headings)


@pytest.fixture(scope="module")
def hierarchy_indexer():
    concepts = [Concept(id_, id_, (), (number,)) for id_, number in TREE_NUMBERS.items()]
    return Indexer.train(None, Vocabulary([*concepts, Concept("m", "m", (), ("A.1.3", "X.1.1"))]))


@pytest.mark.parametrize("seed", range(3))
def test_metrics_match_scikit_learn(seed):
    generator = np.random.default_rng(seed)
    is_true = generator.random((60, 20)) < 0.2
    scores = generator.random((60, 20))
    documents = [
        Document(id=str(i), labels=[f"x{j}" for j in np.flatnonzero(row)])
        for i, row in enumerate(is_true)
    ]

    def evaluate_above(threshold):
        rows = ({f"x{j}": s for j, s in enumerate(row) if s > threshold} for row in scores)
        predictions = [make_prediction(str(i), **row) for i, row in enumerate(rows)]
        return evaluate(documents, predictions=predictions)

    report = evaluate_above(0.85)
    is_assigned = scores > 0.85
    scores_by_average = {"micro": report.micro, "macro": report.macro, "samples": report.example}
    for average, actual in scores_by_average.items():
        expected = metrics.precision_recall_fscore_support(
            is_true, is_assigned, average=average, zero_division=0
        )
        assert msgspec.structs.astuple(actual) == pytest.approx(expected[:3])
    for average, actual in ("micro", report.micro_similarity), ("macro", report.macro_similarity):
        assert actual == pytest.approx(metrics.jaccard_score(is_true, is_assigned, average=average))
    tied_scores = np.where(is_assigned, scores, 0)  # unscored labels tie for the last rank
    assert report.auc == pytest.approx(metrics.roc_auc_score(is_true, tied_scores, average="micro"))
    assert report.by_frequency == {}
    assert report.hierarchical is None

    full_report = evaluate_above(0)
    for k, ndcg in full_report.ndcg_at.items():
        assert ndcg == pytest.approx(metrics.ndcg_score(is_true, scores, k=k))
        top_labels = np.argsort(-scores)[:, :k]
        expected_precision = np.take_along_axis(is_true, top_labels, 1).mean()
        assert full_report.precision_at[k] == pytest.approx(expected_precision)
    assert full_report.auc == pytest.approx(metrics.roc_auc_score(is_true, scores, average="micro"))


def test_metrics_do_not_depend_on_document_order_or_batches(hierarchy_indexer):
    generator = random.Random(0)
    labels = [*TREE_NUMBERS, "m", "unknown"]
    documents = [Document(id=str(i), labels=generator.sample(labels, 2)) for i in range(9000)]
    predictions = [
        make_prediction(d.id, **{x: generator.random() for x in generator.sample(labels, 3)})
        for d in documents
    ]
    forward = evaluate(documents, hierarchy_indexer, predictions=predictions)
    backward = evaluate(documents[::-1], hierarchy_indexer, predictions=predictions)
    assert forward.micro == backward.micro
    assert forward.auc == pytest.approx(backward.auc)
    assert forward.lca.f1 == pytest.approx(backward.lca.f1)
    assert forward.hierarchical.f1 == pytest.approx(backward.hierarchical.f1)


def test_frequency_bands_and_calibration_error_match_a_worked_example(indexer):
    documents = [Document(id="a", labels=["Asthma", "D90"]), Document(id="b", labels=["D02"])]
    predictions = [
        make_prediction("b", D01=0.95, D02=0.45),
        make_prediction("a", D01=0.95, D91=0.05),
    ]
    report = evaluate(documents, indexer, predictions=predictions)
    common = report.by_frequency["common"]
    unseen = report.by_frequency["unseen"]
    assert (common.support, common.f1, unseen.support, unseen.f1) == (2, 0.8, 1, 0)
    assert report.calibration_error == pytest.approx((abs(1.9 - 1) + abs(0.45 - 1)) / 3)


def test_model_and_its_suggestions_get_equal_micro_scores(indexer):
    documents = make_documents(100, seed=4)
    for document in documents[::3]:
        document.labels = ["D04"]
    model_report = evaluate(documents, indexer)
    prediction_report = evaluate(documents, indexer, predictions=indexer.suggest(documents))
    assert model_report.micro == prediction_report.micro
    assert 0.5 < model_report.micro.f1 < 0.9


def test_each_kind_of_mismatch_logs_one_warning(indexer, caplog):
    documents = [
        Document(id="a", labels=["D01", "new"]),
        Document(id="b", labels=["D01"]),
        Document(),
    ]
    predictions = [make_prediction("a", D01=1), make_prediction("z")]
    report = evaluate(documents, indexer, predictions=predictions)
    assert (report.documents, report.micro.recall) == (2, pytest.approx(1 / 3))
    assert len(caplog.messages) == 4


@pytest.mark.parametrize(
    ("documents", "options", "message"),
    [
        (["no labels"], {}, "no document has labels"),
        ([{"text": "x", "labels": ["sci.med"]}], {}, "'sci.med' is not in the model's vocabulary"),
        (make_documents(2), {"predictions": [make_prediction("other")]}, "no prediction has"),
    ],
)
def test_evaluate_raises_if_nothing_is_comparable(indexer, documents, options, message):
    with pytest.raises(SemindexError, match=message):
        evaluate(documents, indexer, **options)


def test_automated_records_are_counted_or_skipped(indexer):
    documents = make_documents(10)
    documents[0].indexing_method = "Automated"
    documents[1].indexing_method = "Curated"
    reports = (evaluate(documents, indexer, skip_automated=flag) for flag in (False, True))
    assert [(report.documents, report.automated) for report in reports] == [(10, 1), (9, 0)]
