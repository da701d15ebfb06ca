"""PECOS XR-Linear, with its C++ TF-IDF vectorizer and its prediction-only model layout."""

import json
from itertools import pairwise

import numpy as np
from harness import CPU_COUNT, DEFAULT_PEER_LIMIT, normalize_text, read_records, run_step
from pecos.utils.featurization.text.vectorizers import Tfidf
from pecos.xmc import Indexer, LabelEmbeddingFactory
from pecos.xmc.xlinear.model import XLinearModel
from scipy import sparse

TFIDF_SETTINGS = {
    "ngram_range": (1, 2),
    "min_df_cnt": 3,
    "sublinear_tf": True,
    "threads": CPU_COUNT,
}


def vectorize_texts(vectorizer, texts):
    features = vectorizer.predict(texts, threads=CPU_COUNT)
    features.sort_indices()
    return features


def build_label_matrix(citations, labels):
    """Return a CSR indicator matrix of shape (citations, labels)."""
    column_by_label = {label: column for column, label in enumerate(labels)}
    coordinates = [
        (row, column_by_label[label])
        for row, citation in enumerate(citations)
        for label in set(citation["labels"])
    ]
    values = np.ones(len(coordinates), np.float32)
    return sparse.csr_matrix((values, tuple(np.array(coordinates).T)))


def train_model(data_directory, model_directory, variant=None):
    file_name = f"train-{variant}.jsonl" if variant else "train.jsonl"
    citations = read_records(data_directory / file_name)
    texts = [normalize_text(citation) for citation in citations]
    vectorizer = Tfidf.train(texts, TFIDF_SETTINGS)
    features = vectorize_texts(vectorizer, texts)
    labels = sorted({label for citation in citations for label in citation["labels"]})
    label_matrix = build_label_matrix(citations, labels)
    label_embeddings = LabelEmbeddingFactory.create(label_matrix, features, method="pifa")
    label_tree = Indexer.gen(label_embeddings, threads=CPU_COUNT)
    del label_embeddings  # excluded from the peak memory of training
    model = XLinearModel.train(features, label_matrix, C=label_tree, threads=CPU_COUNT)
    model.save(str(model_directory / "linear"))
    vectorizer.save(str(model_directory / "tfidf"))
    (model_directory / "labels.json").write_text(json.dumps(labels))


def load_ranker(model_directory):
    vectorizer = Tfidf.load(str(model_directory / "tfidf"))
    model = XLinearModel.load(str(model_directory / "linear"), is_predict_only=True)
    labels = np.array(json.loads((model_directory / "labels.json").read_text()), dtype=object)

    def rank_labels(citations, limit):
        features = vectorize_texts(vectorizer, [normalize_text(citation) for citation in citations])
        scores = model.predict(features, only_topk=limit or DEFAULT_PEER_LIMIT, threads=CPU_COUNT)
        predicted_labels = labels[scores.indices]
        for start, end in pairwise(scores.indptr):
            yield zip(predicted_labels[start:end], scores.data[start:end], strict=True)

    return rank_labels


if __name__ == "__main__":
    run_step(train_model, load_ranker)
