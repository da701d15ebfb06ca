"""Benchmark B-CNN on MeSH: alone, in `best`, on the most frequent headings, and with ablations."""

from common import add_work_option, create_parser, measure_throughput
from document_sets import (
    find_frequent_labels,
    list_training_files,
    load_mesh_split,
    load_mesh_training_set,
    load_wikipedia_categories,
    override_preset,
    restrict_labels,
    sample_documents,
)
from mesh import TEST_SPLITS
from processes import SEMINDEX_COMMAND, measure_command
from svm_baseline import MAX_NGRAM_LENGTHS, evaluate_svm

from semindex import Aids, Dataset, EntityTagger, Indexer, compare, evaluate, read_entities
from semindex.evaluation.entities import evaluate_entities
from semindex.indexing.presets import PRESETS

WARMUP_DOCUMENT_COUNT = 100


def benchmark_presets(arguments):
    """Train each preset through the CLI on all training files."""
    data_directory = arguments.data_directory
    test_sets = [load_mesh_split(data_directory, split_name) for split_name in TEST_SPLITS]
    test_documents = [document for test_set in test_sets for document in test_set]
    for preset in arguments.presets:
        model_directory = arguments.work_directory / preset
        command = [*SEMINDEX_COMMAND, "train", *list_training_files(data_directory)]
        command += ["--vocabulary", data_directory / "mesh/vocabulary.tsv.gz"]
        command += ["--preset", preset, "--out", model_directory]
        training = measure_command(command, arguments.work_directory / "log")
        indexer = Indexer.load(model_directory)
        reports = [evaluate(test_set, indexer) for test_set in test_sets]
        f1_scores = " / ".join(f"{report.micro.f1:.3f}" for report in reports)
        recalls = " / ".join(f"{report.candidate_recall:.3f}" for report in reports)
        throughput = measure_throughput(indexer, test_documents, WARMUP_DOCUMENT_COUNT)
        print(
            f"{preset}: micro-F1 {f1_scores}, candidate recall {recalls}, "
            f"{throughput:,.0f} documents/s, training {training.seconds:.0f} s, "
            f"peak memory {training.peak_memory_gb:.1f} GB, model {indexer.size / 1e6:.0f} MB",
            flush=True,
        )


def benchmark_frequent_labels(arguments):
    """Compare micro-F1 / macro-F1 with the SVM baseline on the 150 most frequent headings."""
    documents, vocabulary = load_mesh_training_set(arguments.data_directory)
    labels = find_frequent_labels(documents, 150)
    training_documents = restrict_labels(documents, labels)
    test_documents = restrict_labels(load_mesh_split(arguments.data_directory, "test"), labels)
    report = evaluate(test_documents, Indexer.train(training_documents, vocabulary, preset="bcnn"))
    print(f"bcnn: {report.micro.f1:.3f} / {report.macro.f1:.3f}", flush=True)
    for max_ngram_length in MAX_NGRAM_LENGTHS:
        micro_f1, macro_f1 = evaluate_svm(training_documents, test_documents, max_ngram_length)
        print(f"SVM, {max_ngram_length}-grams: {micro_f1:.3f} / {macro_f1:.3f}")


def benchmark_entities(arguments):
    """Measure the accuracy of the CRF, and the throughput of B-CNN with the last CRF."""
    for dataset_name in "ncbi-disease", "bc5cdr":
        directory = arguments.data_directory / "entities" / dataset_name
        tagger = EntityTagger.train(read_entities(directory / "train.tsv", directory / "devel.tsv"))
        print(dataset_name, evaluate_entities(read_entities(directory / "test.tsv"), tagger).micro)
    documents, vocabulary = load_mesh_training_set(arguments.data_directory)
    aids = Aids(crf=tagger, epochs=1)  # throughput does not depend on the epoch count
    indexer = Indexer.train(sample_documents(documents, 3000), vocabulary, preset="bcnn", aids=aids)
    throughput = measure_throughput(indexer, documents[:2000], WARMUP_DOCUMENT_COUNT)
    print(f"bcnn with the {dataset_name} CRF: {throughput:,.0f} documents/s")


def benchmark_ablations(arguments):
    data_directory = arguments.data_directory
    preset = PRESETS["bcnn"]
    methods = {
        "full model": preset,
        "MeSH tree categories": override_preset(preset, {"categories": "tree"}),
        "no categories": override_preset(preset, {"categories": "none"}),
        "no entities": override_preset(preset, {"entities": "none"}),
        "no DBM": override_preset(preset, boltzmann_type="none"),
        "DBN instead of DBM": override_preset(preset, boltzmann_type="dbn"),
        "flat output": override_preset(preset, output_type="flat"),
    }
    documents, vocabulary = load_mesh_training_set(data_directory)
    test_documents = load_mesh_split(data_directory, "test")
    dataset = Dataset(sample_documents(documents, 10_000), test_documents, vocabulary)
    aids = Aids(wikipedia=load_wikipedia_categories(data_directory))
    output_directory = arguments.work_directory / "ablations"
    comparison = compare({"MeSH": dataset}, methods, output_directory, aids=aids)
    for result in comparison.tables[0].standings:
        lower_bound, upper_bound = result.gap_interval
        print(
            f"{result.method}: {result.means['micro_f1']:.3f} / {result.means['macro_f1']:.3f}, "
            f"difference from the best method {lower_bound:.3f} to {upper_bound:.3f}"
        )


BENCHMARKS = {
    "whole": benchmark_presets,
    "top": benchmark_frequent_labels,
    "entities": benchmark_entities,
    "ablations": benchmark_ablations,
}


def main():
    parser = create_parser(__doc__, "mesh/, entities/ and wikipedia/", BENCHMARKS)
    add_work_option(parser, "build/bcnn")
    parser.add_argument(
        "--presets",
        nargs="+",
        default=["bcnn", "best", "default"],
        help="presets that the `whole` benchmark trains",
    )
    arguments = parser.parse_args()
    arguments.work_directory.mkdir(parents=True, exist_ok=True)
    for name in arguments.only:
        BENCHMARKS[name](arguments)


if __name__ == "__main__":
    main()
