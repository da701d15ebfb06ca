"""Measure time and memory on large inputs. See docs/benchmarks.md."""

import random
import shutil
import subprocess
import threading
from itertools import islice
from pathlib import Path
from statistics import harmonic_mean

from common import add_work_option, create_parser, measure_throughput, write_jsonl
from document_sets import load_mesh_split
from generated import get_or_create_corpus
from mesh import add_peer_python_option, install_peer
from processes import SEMINDEX_COMMAND, measure_command

from semindex import Indexer, read


def measure_cli(arguments, *cli_arguments):
    return measure_command([*SEMINDEX_COMMAND, *cli_arguments], arguments.work_directory / "log")


def get_corpus_path(arguments, citation_count):
    return get_or_create_corpus(arguments.data_directory, arguments.work_directory, citation_count)


def measure_training(arguments, citation_count):
    """Print the resources that training uses, and return its seconds."""
    corpus_path = get_corpus_path(arguments, citation_count)
    model_directory = corpus_path.parent / "model"
    disk_usage_samples = []
    training_finished = threading.Event()

    def sample_disk_usage():
        while not training_finished.wait(1):
            disk_usage_samples.append(shutil.disk_usage(arguments.work_directory).used)

    threading.Thread(target=sample_disk_usage, daemon=True).start()
    result = measure_cli(
        arguments, "train", corpus_path, "--vocabulary", "mesh", "--out", model_directory
    )
    training_finished.set()
    peak_disk_gb = (max(disk_usage_samples) - disk_usage_samples[0]) / 1e9
    print(
        f"training on {citation_count:,} citations: {result.seconds:.0f} s, "
        f"peak memory {result.peak_memory_gb:.1f} GB, peak disk {peak_disk_gb:.1f} GB, "
        f"model {Indexer.load(model_directory).size / 1e6:.0f} MB",
        flush=True,
    )
    return result.seconds


def benchmark_training(arguments):
    """Train on 50,000 and 500,000 citations. The PECOS timeout is 1.1 times the second time."""
    small_corpus_seconds = measure_training(arguments, 50_000)
    large_corpus_seconds = measure_training(arguments, 500_000)
    print(
        f"time ratio for 10 times the citations: {large_corpus_seconds / small_corpus_seconds:.1f}"
    )
    script = install_peer("pecos", arguments.work_directory, arguments.peer_python)
    input_directory = get_corpus_path(arguments, 500_000).parent
    command = [*script, "train", input_directory, arguments.work_directory / "pecos"]
    timeout = 1.1 * large_corpus_seconds
    try:
        print("PECOS:", subprocess.check_output(command, timeout=timeout, text=True))
    except subprocess.TimeoutExpired:
        print(f"PECOS timed out after {timeout:.0f} s")


def benchmark_largest_corpus(arguments):
    measure_training(arguments, 2_000_000)


def benchmark_indexing(arguments):
    """Compare CLI and in-process throughput. The latter runs before and after, to cancel drift."""

    def measure_in_process():
        documents = list(islice(read(get_corpus_path(arguments, 1_000_000)), 500_000))
        return measure_throughput(Indexer.load(), documents, warmup_count=2000)

    initial_throughput = measure_in_process()
    output_path = arguments.work_directory / "out.jsonl"
    for citation_count in 50_000, 1_000_000:
        corpus_path = get_corpus_path(arguments, citation_count)
        result = measure_cli(arguments, "suggest", corpus_path, "--out", output_path)
        cli_throughput = citation_count / result.seconds
        print(
            f"CLI, {citation_count:,} citations: {cli_throughput:,.0f} citations/s, "
            f"peak memory {result.peak_memory_gb:.2f} GB"
        )
    throughput = harmonic_mean([initial_throughput, measure_in_process()])
    print(f"in process: {throughput:,.0f} citations/s, CLI ratio {cli_throughput / throughput:.0%}")


def benchmark_xml(arguments, *cli_options):
    """Index the `--xml` directory, and return citations per second."""
    output_directory = arguments.work_directory / "indexed"
    shutil.rmtree(output_directory, ignore_errors=True)
    result = measure_cli(
        arguments, "suggest", arguments.xml, "--out", output_directory, *cli_options
    )
    citation_count = sum(
        path.read_bytes().count(b"\n") for path in output_directory.glob("*.jsonl")
    )
    throughput = citation_count / result.seconds
    print(
        f"{citation_count:,} citations: {throughput:,.0f} citations/s, "
        f"peak memory {result.peak_memory_gb:.2f} GB per process"
    )
    return throughput


def benchmark_workers(arguments):
    """Compare one and two single-threaded Dask workers, which load the model before timing."""
    from distributed import LocalCluster

    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    throughputs = []
    for worker_count in 1, 2:
        with LocalCluster(n_workers=worker_count, **options) as cluster:
            with cluster.get_client() as client:
                client.run(lambda: len(list(Indexer.load().suggest("asthma"))))
            throughputs.append(benchmark_xml(arguments, "--cluster", cluster.scheduler_address))
    print(f"speedup with two workers: {throughputs[1] / throughputs[0]:.2f}")


def benchmark_evaluation(arguments, document_count=1_000_000):
    """Time `evaluate` on real label sets, each with 12 predictions, of which up to 7 are copied."""
    label_sets = [
        citation.labels for citation in load_mesh_split(arguments.data_directory, "train-1")
    ]
    label_ids = [concept.id for concept in Indexer.load().vocabulary]
    rng = random.Random(0)
    expected_labels = rng.choices(label_sets, k=document_count)

    def generate_predictions():
        for index, labels in enumerate(expected_labels):
            predicted_ids = [*labels[:7], *rng.choices(label_ids, k=12)][:12]
            headings = [
                {"id": label_id, "score": rng.randrange(10**6) / 10**6}
                for label_id in predicted_ids
            ]
            yield {"id": index, "headings": headings}

    documents = (
        {"id": index, "text": "x", "labels": labels} for index, labels in enumerate(expected_labels)
    )
    expected_path = arguments.work_directory / "expected.jsonl"
    predictions_path = arguments.work_directory / "predictions.jsonl"
    write_jsonl(expected_path, documents)
    write_jsonl(predictions_path, generate_predictions())
    result = measure_cli(arguments, "evaluate", expected_path, "--predictions", predictions_path)
    print(
        f"evaluating {document_count:,} documents: {result.seconds:.0f} s, "
        f"peak memory {result.peak_memory_gb:.1f} GB"
    )


def benchmark_comparison(arguments):
    output_directory = arguments.work_directory / "comparison"
    shutil.rmtree(output_directory, ignore_errors=True)
    paths = sorted(arguments.data_directory.glob("documents/ohsumed/*.jsonl.gz"))
    methods = "pm,lda,nb,lr,svm-linear"
    result = measure_cli(
        arguments, "compare", *paths, "--methods", methods, "--out", output_directory
    )
    print(f"{methods} on ohsumed, 10 splits: {result.seconds:.0f} s")


BENCHMARKS = {
    "training": benchmark_training,
    "huge": benchmark_largest_corpus,
    "indexing": benchmark_indexing,
    "xml": benchmark_xml,
    "workers": benchmark_workers,
    "evaluation": benchmark_evaluation,
    "comparison": benchmark_comparison,
}


def main():
    parser = create_parser(__doc__, "mesh/ and documents/", BENCHMARKS)
    parser.add_argument("--xml", type=Path, help="directory of PubMed .xml.gz files")
    add_work_option(parser, "build/scale")
    add_peer_python_option(parser)
    arguments = parser.parse_args()
    if arguments.xml is None and {"xml", "workers"}.intersection(arguments.only):
        parser.error("the xml and workers benchmarks require --xml")
    arguments.work_directory.mkdir(parents=True, exist_ok=True)
    for name in arguments.only:
        BENCHMARKS[name](arguments)


if __name__ == "__main__":
    main()
