"""Benchmark note tagging: accuracy and speed against an SVM baseline, negation, and scale."""

import random
import re
import tempfile
import zlib
from collections import defaultdict
from itertools import chain, cycle, islice, product
from pathlib import Path

import numpy as np
from common import create_parser, exhaust_iterator, get_directory_size, measure_seconds, write_jsonl
from document_sets import find_frequent_labels
from msgspec.structs import replace
from note_sets import DATASET_NAMES, load_note_sentences, load_sentence_splits, load_unlabeled_text
from processes import SEMINDEX_COMMAND, measure_command
from sklearn.metrics import f1_score
from sklearn.preprocessing import MultiLabelBinarizer
from svm_baseline import MAX_NGRAM_LENGTHS, compute_f1_scores, create_svm_pipeline

from semindex import Document, NoteTagger, read_notes

NEGEX_LABEL_BY_CONTEXT = {"negated": "negation:negated", "historical": "temporality:historical"}
NEGEX_SPLITS = ("development", "held out")


def train_baseline(sentences, binarizer, max_ngram_length):
    """Fit `binarizer` to the labels of `sentences`, and return the trained SVM pipeline."""
    label_matrix = binarizer.fit_transform(sentence.labels for sentence in sentences)
    texts = [sentence.text for sentence in sentences]
    return create_svm_pipeline(max_ngram_length).fit(texts, label_matrix)


def benchmark_accuracy(data_directory, dataset_name):
    """Print micro-F1 / macro-F1 of sentence labels; the default preset averages three seeds."""
    training_sentences, test_sentences = load_sentence_splits(data_directory, dataset_name)
    unlabeled_text = load_unlabeled_text(data_directory, dataset_name, test_sentences)
    binarizer = MultiLabelBinarizer()
    test_texts = [sentence.text for sentence in test_sentences]
    baseline_predictions = [
        train_baseline(training_sentences, binarizer, max_ngram_length).predict(test_texts)
        for max_ngram_length in MAX_NGRAM_LENGTHS
    ]
    expected = binarizer.transform(sentence.labels for sentence in test_sentences)
    baseline_scores = [compute_f1_scores(expected, predicted) for predicted in baseline_predictions]
    scores_by_title = {"TF-IDF + SVM": [np.max(baseline_scores, axis=0)]}

    def record_scores(title, tagger, sentences=test_sentences):
        predicted = binarizer.transform(note.labels for note in tagger.tag(sentences))
        scores_by_title.setdefault(title, []).append(compute_f1_scores(expected, predicted))

    ungrouped_sentences = [replace(sentence, note=None) for sentence in test_sentences]
    for seed in range(3):
        tagger = NoteTagger.train(training_sentences, unlabeled_text, seed=seed)
        record_scores("default", tagger)
        record_scores("no unlabeled text", NoteTagger.train(training_sentences, (), seed=seed))
        record_scores("no note ids at test time", tagger, ungrouped_sentences)
    for preset in "paper", "rde":
        record_scores(preset, NoteTagger.train(training_sentences, unlabeled_text, preset=preset))
    for title, scores in scores_by_title.items():
        micro_f1, macro_f1 = np.mean(scores, axis=0)
        _, min_macro_f1 = np.min(scores, axis=0)
        print(
            f"{dataset_name}, {title}: {micro_f1:.3f} / {macro_f1:.3f} "
            f"(minimum macro-F1 {min_macro_f1:.3f})"
        )


def find_concept_contexts(row, tagged_note):
    """Return the context types whose scope contains the concept of a NegEx row."""
    concept = row.record.cells[row.record.columns.index("concept")]
    pattern = r"\s+".join(map(re.escape, concept.upper().split()))
    match = re.search(pattern, row.text) or re.search(pattern, row.text, re.IGNORECASE)
    if match is None:
        return set()
    return {
        context.kind
        for sentence in tagged_note.sentences
        for context in sentence.context
        if context.start <= match.start() < context.end
    }


def benchmark_negation(data_directory):
    """Print F1 on NegEx. The triggers were developed only on sentences with an even CRC-32."""
    training_sentences, _ = load_sentence_splits(data_directory, "social-history")
    tagger = NoteTagger.train(training_sentences)
    rows = [row for row in read_notes(data_directory / "sentences/negex") if row.labels]
    tagged_notes = tagger.tag(Document(text=row.text) for row in rows)
    expected = defaultdict(list)
    predicted = defaultdict(list)
    for row, tagged_note in zip(rows, tagged_notes, strict=True):
        contexts = find_concept_contexts(row, tagged_note)
        checksum = zlib.crc32(" ".join(row.text.lower().split()).encode())
        split_name = NEGEX_SPLITS[checksum % 2]
        for context, label in NEGEX_LABEL_BY_CONTEXT.items():
            expected[split_name, context].append(label in row.labels)
            predicted[split_name, context].append(context in contexts)
    for key in product(NEGEX_SPLITS, NEGEX_LABEL_BY_CONTEXT):
        f1 = f1_score(expected[key], predicted[key])
        print(f"{', '.join(key)}: F1 {f1:.3f} on {len(expected[key])} rows")


def benchmark_speed(data_directory, dataset_name, sentence_count=100_000):
    """Print sentences per second, from the fastest of three passes over the repeated test set."""

    def measure_best_throughput(function):
        return sentence_count / min(measure_seconds(function) for _ in range(3))

    training_sentences, test_sentences = load_sentence_splits(data_directory, dataset_name)
    tagger = NoteTagger.train(training_sentences)
    baseline = train_baseline(training_sentences, MultiLabelBinarizer(), max_ngram_length=2)
    sentences = list(islice(cycle(test_sentences), sentence_count))
    texts = [sentence.text for sentence in sentences]
    throughput = measure_best_throughput(lambda: exhaust_iterator(tagger.tag(sentences)))
    baseline_throughput = measure_best_throughput(lambda: baseline.predict(texts))
    print(
        f"{dataset_name}: {throughput:,.0f} sentences/s, baseline {baseline_throughput:,.0f}, "
        f"ratio {throughput / baseline_throughput:.1f}"
    )


def generate_notes(data_directory, note_count):
    """Yield notes of randomly sampled real sentences, each with a synthetic name and MRN."""
    source_notes = load_note_sentences(data_directory)
    sentence_pool = list(chain.from_iterable(source_notes))
    rng = random.Random(0)
    for index in range(note_count):
        sentences = rng.choices(sentence_pool, k=len(rng.choice(source_notes)))
        header = f"Name: N{rng.getrandbits(24):x}, MRN A{index}."
        yield {"id": index, "text": " ".join([header, *sentences])}


def benchmark_scale(data_directory, note_count=500_000):
    """Train on MACCROBAT's 39 most frequent labels, with `note_count` unlabeled notes."""
    sentences = list(chain.from_iterable(load_sentence_splits(data_directory, "maccrobat")))
    frequent_labels = find_frequent_labels(sentences, 39)
    training_records = (
        {
            "doc_id": sentence.note,
            "text": sentence.text,
            "labels": [label for label in sentence.labels if label in frequent_labels],
        }
        for sentence in sentences
    )
    with tempfile.TemporaryDirectory() as temporary_directory:
        directory = Path(temporary_directory)
        training_path = directory / "train.jsonl"
        notes_path = directory / "notes.jsonl"
        model_directory = directory / "model"
        write_jsonl(training_path, training_records)
        write_jsonl(notes_path, generate_notes(data_directory, note_count))
        print(f"{note_count:,} notes, {notes_path.stat().st_size >> 20} MB")
        command = [*SEMINDEX_COMMAND, "notes", "train", training_path]
        command += ["--unlabelled", notes_path, "--out", model_directory]
        for preset in "default", "paper":
            result = measure_command([*command, "--preset", preset], directory / "log")
            print(
                f"{preset}: {result.seconds:.0f} s, peak memory {result.peak_memory_gb:.1f} GB, "
                f"model {get_directory_size(model_directory) >> 20} MB"
            )


def repeat_per_dataset(benchmark):
    def run_benchmark(data_directory):
        for dataset_name in DATASET_NAMES:
            benchmark(data_directory, dataset_name)

    return run_benchmark


BENCHMARKS = {
    "accuracy": repeat_per_dataset(benchmark_accuracy),
    "negation": benchmark_negation,
    "speed": repeat_per_dataset(benchmark_speed),
    "scale": benchmark_scale,
}


def main():
    arguments = create_parser(__doc__, "sentences/, notes/ and mesh/", BENCHMARKS).parse_args()
    for name in arguments.only:
        BENCHMARKS[name](arguments.data_directory)


if __name__ == "__main__":
    main()
