"""Benchmark a preset with a fine-tuned transformer encoder. See docs/benchmarks.md."""

from collections import defaultdict
from functools import partial
from pathlib import Path
from statistics import fmean

from common import create_parser, time_call
from document_sets import load_mesh_training_set
from note_sets import load_sentence_splits

from semindex import Aids, Indexer, NoteTagger, evaluate, evaluate_notes, read
from semindex.data.scores import compute_f1


def train_model(model_class, *args, **training_options):
    """Return a trained `model_class`, and print its training time and size."""
    model, seconds = time_call(model_class.train, *args, **training_options)
    print(f"training {seconds:.0f} s, model {model.size / 1e6:.0f} MB", flush=True)
    return model


def print_evaluation(indexer, test_path):
    documents = list(read(test_path))
    report, seconds = time_call(evaluate, documents, indexer)
    print(
        f"{test_path.parent.name}/{test_path.name}: micro-F1 {report.micro.f1:.4f}, "
        f"candidate recall {report.candidate_recall:.3f}, "
        f"calibration error {report.calibration_error:.3f}, "
        f"{len(documents) / seconds:,.0f} documents/s",
        flush=True,
    )


def benchmark_mesh(data_directory, **training_options):
    indexer = train_model(Indexer, *load_mesh_training_set(data_directory), **training_options)
    for test_path in sorted(data_directory.glob("mesh/test*.jsonl.gz")):
        print_evaluation(indexer, test_path)


def benchmark_dataset(dataset_name, data_directory, **training_options):
    directory = data_directory / "documents" / dataset_name
    indexer = train_model(Indexer, read(directory / "train.jsonl.gz"), None, **training_options)
    print_evaluation(indexer, directory / "test.jsonl.gz")


def compute_example_f1(expected, predicted):
    """Return the F1 of two label sets, or 1 if both are empty."""
    if not expected and not predicted:
        return 1
    return compute_f1(len(expected & predicted), len(predicted), len(expected))


def benchmark_hallmarks(data_directory, **training_options):
    """Also report example-based F1, the mean over abstracts, which published results use."""
    training_sentences, test_sentences = load_sentence_splits(data_directory, "hallmarks")
    tagger = train_model(NoteTagger, training_sentences, **training_options)
    expected = defaultdict(set)
    predicted = defaultdict(set)
    for sentence, prediction in zip(test_sentences, tagger.tag(test_sentences), strict=True):
        expected[sentence.note].update(sentence.labels)
        predicted[sentence.note].update(prediction.labels)
    example_f1 = fmean(compute_example_f1(expected[pmid], predicted[pmid]) for pmid in expected)
    report = evaluate_notes(test_sentences, tagger)
    print(
        f"hallmarks: sentence-level macro-F1 {report.sentences.macro.f1:.3f}, "
        f"abstract-level micro-F1 {report.micro.f1:.3f}, example-based F1 {example_f1:.3f}"
    )


BENCHMARKS = {
    "mesh": benchmark_mesh,
    "ohsumed": partial(benchmark_dataset, "ohsumed"),
    "newsgroups": partial(benchmark_dataset, "20news-bydate"),
    "hallmarks": benchmark_hallmarks,
}


def main():
    parser = create_parser(__doc__, "mesh/, documents/ and sentences/", BENCHMARKS)
    parser.add_argument("--encoder", help="encoder name or directory (default: no encoder)")
    parser.add_argument("--preset", default="default", help="preset to train")
    parser.add_argument("--epochs", type=int, help="number of training epochs")
    parser.add_argument("--device", default="auto", help="device for the encoder")
    parser.add_argument(
        "--checkpoints", type=Path, help="checkpoint directory; training resumes if it exists"
    )
    arguments = parser.parse_args()
    aids = Aids(
        encoder=arguments.encoder,
        epochs=arguments.epochs,
        device=arguments.device,
        checkpoints=arguments.checkpoints,
        resume=bool(arguments.checkpoints and arguments.checkpoints.exists()),
    )
    for name in arguments.only:
        BENCHMARKS[name](arguments.data_directory, preset=arguments.preset, aids=aids)


if __name__ == "__main__":
    main()
