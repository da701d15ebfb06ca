"""Train and time semindex and its peers on all of MeSH, in one run. See docs/benchmarks.md."""

import gzip
import json
import os
import shutil
import statistics
import subprocess
import sys
from itertools import product
from pathlib import Path

from common import add_work_option, create_parser, get_directory_size, write_jsonl
from processes import SEMINDEX_COMMAND, measure_command

from semindex import Indexer, Suggestion, evaluate, read, read_suggestions
from semindex.data.scores import compute_f1

SYSTEMS_DIRECTORY = Path(__file__).resolve().parent / "systems"
TEST_SPLITS = ("test", "test-broad")
THROUGHPUT_CITATION_COUNT = 50_000
PRESET_NAMES = ("default", "fast")
# Each inner list is one `pip install`. `--no-deps` omits torch, which XR-Linear does not use.
PEER_REQUIREMENTS = {
    "pecos": [["numpy<2", "scipy<1.14", "scikit-learn"], ["--no-deps", "libpecos==1.2.8"]],
    "fasttext": [["numpy<2", "fasttext-wheel==0.9.2"]],
    "annif": [["annif[omikuji]==1.5.0"]],
}
SYSTEM_NAMES = [*PRESET_NAMES, *PEER_REQUIREMENTS, "pecos-titles"]  # the last trains on titles


def prepare_inputs(mesh_directory, input_directory):
    """Write uncompressed input files, so that no timing includes decompression."""
    input_directory.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(mesh_directory / "vocabulary.tsv.gz", input_directory / "vocabulary.tsv.gz")
    lines_by_split = {}
    for split_name in *TEST_SPLITS, "train":
        pattern = "train-*" if split_name == "train" else split_name
        paths = sorted(mesh_directory.glob(f"{pattern}.jsonl.gz"))
        content = b"".join(gzip.decompress(path.read_bytes()) for path in paths)
        (input_directory / f"{split_name}.jsonl").write_bytes(content)
        lines_by_split[split_name] = content.splitlines(keepends=True)
    for split_name, source_split in ("titles", "test-broad"), ("train-titles", "train"):
        records = (json.loads(line) | {"text": ""} for line in lines_by_split[source_split])
        write_jsonl(input_directory / f"{split_name}.jsonl", records)
    all_lines = [line for lines in lines_by_split.values() for line in lines]
    (input_directory / "speed.jsonl").write_bytes(b"".join(all_lines[:THROUGHPUT_CITATION_COUNT]))


def add_peer_python_option(parser):
    parser.add_argument(
        "--peer-python",
        default="python3.11",
        help="interpreter for the peers' virtual environments; their pinned dependencies have no "
        "wheels for recent Python versions (default: %(default)s)",
    )


def install_peer(peer_name, work_directory, peer_python):
    """Install a peer in its own virtual environment, and return the command of its script."""
    environment_directory = work_directory / "environments" / peer_name
    python = environment_directory / "bin" / "python"
    marker_path = environment_directory / "installed.json"
    specification = json.dumps([peer_python, PEER_REQUIREMENTS[peer_name]])
    if not marker_path.exists() or marker_path.read_text() != specification:
        try:
            subprocess.check_call([peer_python, "-m", "venv", "--clear", environment_directory])
            for requirements in PEER_REQUIREMENTS[peer_name]:
                subprocess.check_call([python, "-m", "pip", "install", "--quiet", *requirements])
        except (OSError, subprocess.CalledProcessError) as error:
            sys.exit(f"cannot install {peer_name} with --peer-python {peer_python}: {error}")
        marker_path.write_text(specification)
    return [python, SYSTEMS_DIRECTORY / f"run_{peer_name}.py"]


def compute_oracle_f1(documents, predictions):
    """Return micro-F1 at the threshold that is optimal for `documents`, which favors the peer."""
    expected = {document.id: set(document.labels) for document in documents}
    support = sum(map(len, expected.values()))
    ranking = sorted(
        (-heading.score, heading.id in expected[prediction.id])
        for prediction in predictions
        for heading in prediction.headings
    )
    true_positive_count = 0
    optimum = (0, 0)  # F1 and threshold
    for predicted_count, (negated_score, is_correct) in enumerate(ranking, 1):
        true_positive_count += is_correct
        f1 = compute_f1(true_positive_count, predicted_count, support)
        optimum = max(optimum, (f1, -negated_score))
    _, threshold = optimum
    thresholded_predictions = [
        Suggestion(
            prediction.id,
            [heading for heading in prediction.headings if heading.score >= threshold],
        )
        for prediction in predictions
    ]
    return evaluate(documents, predictions=thresholded_predictions).micro.f1


def evaluate_preset(model_directory, documents):
    report = evaluate(documents, Indexer.load(model_directory))
    return {
        "micro_f1": report.micro.f1,
        "calibration_error": report.calibration_error,
        "candidate_recall": report.candidate_recall,
        "major_f1": report.major.f1 if report.major else 0,
    }


def benchmark_system(system_name, work_directory, peer_python):
    """Train and evaluate one system, and return its metrics by name."""
    input_directory = work_directory / "data"
    model_directory = work_directory / system_name
    log_path = work_directory / f"{system_name}.log"
    shutil.rmtree(model_directory, ignore_errors=True)
    is_preset = system_name in PRESET_NAMES
    if is_preset:
        script = [sys.executable, SYSTEMS_DIRECTORY / "run_semindex.py"]
        variant = [system_name]
    else:
        peer_name, *variant = system_name.split("-")
        script = install_peer(peer_name, work_directory, peer_python)
    directories = [input_directory, model_directory]
    training = measure_command([*script, "train", *directories, *variant], log_path)
    indexing = measure_command([*script, "index", *directories], log_path)
    metrics = {
        **json.loads(training.stdout.splitlines()[-1]),
        **json.loads(indexing.stdout.splitlines()[-1]),
        "training_gb": training.peak_memory_gb,
        "model_mb": get_directory_size(model_directory) / 1e6,
    }
    for split_name in *TEST_SPLITS, "titles":
        documents = list(read(input_directory / f"{split_name}.jsonl"))
        if is_preset:
            split_metrics = evaluate_preset(model_directory, documents)
        else:
            predictions = list(read_suggestions(f"{model_directory}.{split_name}.jsonl"))
            split_metrics = {"micro_f1": compute_oracle_f1(documents, predictions)}
        metrics |= {f"{split_name} {name}": value for name, value in split_metrics.items()}
    if is_preset:
        command = [*SEMINDEX_COMMAND, "suggest", input_directory / "speed.jsonl"]
        command += ["--model", model_directory, "--out", work_directory / "out.jsonl"]
        seconds = min(measure_command(command, log_path).seconds for _ in range(3))
        metrics["cli_throughput"] = THROUGHPUT_CITATION_COUNT / seconds
    return metrics


def benchmark_startup(work_directory):
    """Return the CLI's seconds for one citation, with a cold and with a warm Numba cache."""
    cache_directory = work_directory / "kernels"
    shutil.rmtree(cache_directory, ignore_errors=True)
    text = "Metformin in older adults with type 2 diabetes"
    command = [*SEMINDEX_COMMAND, "suggest", "--text", text]
    environment = os.environ | {"NUMBA_CACHE_DIR": str(cache_directory)}
    log_path = work_directory / "startup.log"
    cold_seconds, *warm_seconds = (
        measure_command(command, log_path, env=environment).seconds for _ in range(8)
    )
    return {"cold_seconds": cold_seconds, "warm_seconds": statistics.median(warm_seconds)}


def print_metrics(title, metrics):
    fields = (
        f"{name} {value:.4g}" if value < 1000 else f"{name} {value:.0f}"
        for name, value in metrics.items()
    )
    print(f"{title}: {', '.join(fields)}", flush=True)


def main():
    parser = create_parser(__doc__, "the MeSH splits (*.jsonl.gz) and vocabulary.tsv.gz")
    add_work_option(parser, "build/benchmarks")
    add_peer_python_option(parser)
    parser.add_argument(
        "--systems",
        nargs="+",
        choices=SYSTEM_NAMES,
        default=SYSTEM_NAMES,
        help="systems to run (default: all)",
    )
    arguments = parser.parse_args()
    work_directory = arguments.work_directory
    prepare_inputs(arguments.data_directory, work_directory / "data")
    print_metrics("startup", benchmark_startup(work_directory))
    results = {}
    for system_name in arguments.systems:
        results[system_name] = benchmark_system(system_name, work_directory, arguments.peer_python)
        print_metrics(system_name, results[system_name])
    for preset_name, peer_name in product(PRESET_NAMES, PEER_REQUIREMENTS):
        if preset_name in results and peer_name in results:
            ratios = {
                metric: results[preset_name][metric] / results[peer_name][metric]
                for metric in ("throughput", "training_seconds")
            }
            print_metrics(f"{preset_name} / {peer_name}", ratios)


if __name__ == "__main__":
    main()
