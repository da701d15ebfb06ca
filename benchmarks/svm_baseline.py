"""The scikit-learn baseline: TF-IDF features and one linear SVM per label."""

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import f1_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MultiLabelBinarizer
from sklearn.svm import LinearSVC

# The baseline runs with each maximum n-gram length, and the higher score is reported.
MAX_NGRAM_LENGTHS = (1, 2)


def create_svm_pipeline(max_ngram_length, job_count=None):
    return make_pipeline(
        TfidfVectorizer(ngram_range=(1, max_ngram_length), sublinear_tf=True, min_df=2),
        OneVsRestClassifier(LinearSVC(C=0.5, class_weight="balanced"), n_jobs=job_count),
    )


def compute_f1_scores(expected, predicted):
    """Return the micro-F1 and macro-F1 of two label indicator matrices."""
    return [f1_score(expected, predicted, average=average) for average in ("micro", "macro")]


def get_full_texts(documents):
    return [f"{document.title} {document.text}" for document in documents]


def evaluate_svm(training_documents, test_documents, max_ngram_length, single_label=False):
    """Train the baseline, and return its micro-F1 and macro-F1 on `test_documents`."""
    binarizer = MultiLabelBinarizer()
    label_matrix = binarizer.fit_transform(document.labels for document in training_documents)
    pipeline = create_svm_pipeline(max_ngram_length, job_count=-1)
    pipeline.fit(get_full_texts(training_documents), label_matrix)
    margins = pipeline.decision_function(get_full_texts(test_documents))
    predicted = margins == np.max(margins, axis=1, keepdims=True) if single_label else margins > 0
    expected = binarizer.transform(document.labels for document in test_documents)
    return compute_f1_scores(expected, predicted)
