"""Fit the lexicon-only ranker's weights on MeSH citations, and evaluate the packaged weights."""

import numpy as np
from common import create_parser
from sklearn.linear_model import LogisticRegression

from semindex import Indexer, evaluate, read, read_vocabulary
from semindex.indexing.vocabulary_model import build_vocabulary_model
from semindex.scorers.candidates import Candidates
from semindex.text.batch import Batch, batch_documents


def extract_training_data(model, documents):
    """Return the feature matrix of all lexicon candidates, and whether each is a true label."""
    [scorer] = model.scorers
    max_candidates = scorer.settings.max_candidates
    concepts = model.vocabulary.concepts
    feature_blocks = []
    targets = []
    for document_batch in batch_documents(documents):
        batch_size = len(document_batch)
        labels = np.zeros((batch_size, max_candidates), np.uint32)
        candidate_counts = np.zeros(batch_size, np.int32)
        features = np.zeros((batch_size, max_candidates, scorer.feature_count), np.float32)
        batch = Batch.from_documents(
            document_batch, model.dictionary, model.dictionary.compute_idf(), use_bigrams=False
        )
        scorer.score_candidates(
            batch, Candidates(labels, candidate_counts, features), max_candidates
        )
        for row, document in enumerate(document_batch):
            count = candidate_counts[row]
            feature_blocks.append(features[row, :count])
            targets += [concepts[label].id in document.labels for label in labels[row, :count]]
    return np.concatenate(feature_blocks), targets


def main():
    parser = create_parser(__doc__, "the MeSH splits (*.jsonl.gz) and vocabulary.tsv.gz")
    mesh_directory = parser.parse_args().data_directory
    model = build_vocabulary_model(read_vocabulary(mesh_directory / "vocabulary.tsv.gz"), "")
    features, targets = extract_training_data(model, read(mesh_directory / "train-1.jsonl.gz"))
    regression = LogisticRegression(max_iter=1000).fit(features, targets)
    print("weights", regression.coef_[0].astype(float).round(2).tolist())
    print(f"intercept {regression.intercept_[0]:.2f}")
    for split_name in "train-2", "test", "test-broad":
        report = evaluate(read(mesh_directory / f"{split_name}.jsonl.gz"), Indexer(model))
        print(
            f"{split_name}: micro-F1 {report.micro.f1:.3f}, "
            f"calibration error {report.calibration_error:.3f}"
        )


if __name__ == "__main__":
    main()
