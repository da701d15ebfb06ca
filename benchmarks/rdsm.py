"""Reproduce Table 1 and Figure 2 of the RDSM paper on open data.

Each class is predicted for the same fraction of test sentences as has it in the training set, so
that the comparison of representations does not depend on threshold selection.
"""

import numpy as np
from common import create_parser, print_table_header, print_table_row
from note_sets import DATASET_NAMES, load_sentence_splits, load_unlabeled_text
from sklearn.metrics import precision_recall_fscore_support, roc_auc_score

from semindex.corpus.training_context import TrainingContext
from semindex.notes.combiner import compute_sentence_features
from semindex.notes.corpus import open_note_corpus
from semindex.notes.examples import build_note_examples
from semindex.notes.presets import NOTE_PRESETS
from semindex.notes.sentences import Sentences
from semindex.scorers.options import NetworkOptions
from semindex.scorers.rdsm.semantic_tags import SemanticTagScorer, SemanticTagSettings
from semindex.scorers.rdsm.tag_settings import TagSettings
from semindex.text.batch import Batch

TABLE_SETTINGS = {
    "words": TagSettings(samples=(), ngram_length=1),
    "tags from words": NOTE_PRESETS["paper"].tag_settings,
    "bigrams": TagSettings(samples=(), ngram_length=2),
    "tags from bigrams": NOTE_PRESETS["paper-bigrams"].tag_settings,
    "trigrams": TagSettings(samples=(), ngram_length=3),
    "tags from trigrams": NOTE_PRESETS["paper-trigrams"].tag_settings,
}
# R, D, S and M are the paper's symbols for the hyperparameters.
FIGURE_SETTINGS = {
    **{f"R = {r}": TagSettings(r, samples=((80, 8),)) for r in (1, 5, 20, 60, 100, 200)},
    **{f"D = {d}": TagSettings(interval_count=d, samples=((80, 8),)) for d in (2, 3, 4, 5, 10)},
    **{f"S = {s}": TagSettings(samples=((s, 8),)) for s in (1, 5, 20, 60, 100)},
    **{f"M = {m}": TagSettings(samples=((80, m),)) for m in (1, 2, 4, 6, 8, 10, 12, 16, 32)},
}


def evaluate_settings(tag_settings, corpus, seed, test_batch, expected):
    """Return macro-averaged metrics by name. `expected` has shape (sentences, classes)."""
    sentence_count, class_count = expected.shape
    settings = SemanticTagSettings(tag_settings)
    context = TrainingContext(seed=seed)
    parameters = SemanticTagScorer.fit_parameters(settings, corpus, context, NetworkOptions())
    scorers = [SemanticTagScorer(settings, parameters)]
    note_indices = np.zeros(sentence_count)
    features = compute_sentence_features(scorers, [test_batch], note_indices, class_count).features
    margins = features[..., 0]
    ranks = np.argsort(np.argsort(-margins, axis=0, kind="stable"), axis=0)
    predicted = ranks < np.ceil(corpus.class_masks.mean(axis=1) * sentence_count)
    precision, recall, f1, _ = precision_recall_fscore_support(
        expected, predicted, average="macro", zero_division=0
    )
    auc = roc_auc_score(expected, margins)
    return {"precision": precision, "recall": recall, "f1": f1, "auc": auc}


def benchmark_dataset(data_directory, dataset_name, seed_count):
    """Return a mapping from each `TagSettings` to its metrics for each seed."""
    training_sentences, test_sentences = load_sentence_splits(data_directory, dataset_name)
    examples, label_scheme = build_note_examples(training_sentences, (), dataset_name)
    classes = label_scheme.classes
    unlabeled_text = load_unlabeled_text(data_directory, dataset_name, test_sentences)
    expected = np.array(
        [[label in sentence.labels for label in classes] for sentence in test_sentences]
    )
    with open_note_corpus([examples], classes, unlabeled_text, TrainingContext()) as (corpus, _):
        documents = Sentences.from_records(test_sentences, [True] * len(test_sentences)).documents
        test_batch = Batch.from_documents(
            documents, corpus.dictionary, corpus.dictionary.compute_idf(), use_bigrams=False
        )
        return {
            tag_settings: [
                evaluate_settings(tag_settings, corpus, seed, test_batch, expected)
                for seed in range(seed_count)
            ]
            for tag_settings in {*TABLE_SETTINGS.values(), *FIGURE_SETTINGS.values()}
        }


def format_runs(runs, metric_names):
    """Format the mean of each metric over `runs`, and the standard deviation of F1."""
    means = (np.mean([run[name] for run in runs]) for name in metric_names)
    f1_deviation = np.std([run["f1"] for run in runs])
    return " / ".join(f"{mean:.3f}" for mean in means) + f" (±{f1_deviation:.3f})"


def print_results(dataset_results, settings_by_title, metric_names):
    print_table_header("", *DATASET_NAMES)
    for title, tag_settings in settings_by_title.items():
        cells = (format_runs(results[tag_settings], metric_names) for results in dataset_results)
        print_table_row(title, *cells)


def main():
    parser = create_parser(__doc__, "sentences/, notes/ and mesh/")
    parser.add_argument("--seeds", type=int, default=3, help="number of random seeds")
    arguments = parser.parse_args()
    dataset_results = [
        benchmark_dataset(arguments.data_directory, name, arguments.seeds) for name in DATASET_NAMES
    ]
    print_results(dataset_results, TABLE_SETTINGS, ["precision", "recall", "f1", "auc"])
    print_results(dataset_results, FIGURE_SETTINGS, ["f1"])


if __name__ == "__main__":
    main()
