"""Compare the default settings with a TF-IDF and linear SVM baseline on non-MeSH label sets."""

import argparse
from pathlib import Path

from svm_baseline import MAX_NGRAM_LENGTHS, evaluate_svm

from semindex import Indexer, evaluate, read


def benchmark_dataset(data_directory):
    training_documents = list(read(data_directory / "train.jsonl.gz"))
    test_documents = list(read(data_directory / "test.jsonl.gz"))
    indexer = Indexer.train(training_documents)
    report = evaluate(test_documents, indexer)
    single_label = indexer.manifest.is_single_label
    baseline_micro_f1 = max(
        evaluate_svm(training_documents, test_documents, max_ngram_length, single_label)[0]
        for max_ngram_length in MAX_NGRAM_LENGTHS
    )
    print(
        f"{data_directory.name}: micro-F1 {report.micro.f1:.3f}, SVM {baseline_micro_f1:.3f}, "
        f"calibration error {report.calibration_error:.3f}"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "data_directories",
        metavar="DATA_DIRECTORY",
        nargs="+",
        type=Path,
        help="directory that contains train.jsonl.gz and test.jsonl.gz",
    )
    for data_directory in parser.parse_args().data_directories:
        benchmark_dataset(data_directory)


if __name__ == "__main__":
    main()
