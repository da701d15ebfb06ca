"""Code shared by the systems' scripts.

The peers run in their own environments, so this module uses only Python 3.11's standard library.

Usage: `SCRIPT train|index DATA_DIRECTORY MODEL_DIRECTORY [VARIANT]`. DATA_DIRECTORY contains
train.jsonl, the test splits, speed.jsonl and vocabulary.tsv.gz. Metrics go to stdout as JSON.
"""

import json
import multiprocessing
import os
import string
import sys
import time
from pathlib import Path

CPU_COUNT = len(os.sched_getaffinity(0))
TEST_SPLITS = ("test", "test-broad", "titles")
EVALUATION_LIMIT = 50  # labels per citation in the evaluated rankings
DEFAULT_PEER_LIMIT = 20  # labels per citation in a peer's timed run
SEPARATORS = (string.punctuation + string.whitespace).encode()
SEPARATORS_TO_SPACES = bytes.maketrans(SEPARATORS, b" " * len(SEPARATORS))


def read_records(path):
    with open(path, encoding="utf-8") as input_file:
        return [json.loads(line) for line in input_file]


def get_full_text(record):
    return f"{record['title']} {record['text']}"


def normalize_text(record):
    """Lowercase the text and replace punctuation, since PECOS and fastText split only on spaces."""
    return get_full_text(record).encode().lower().translate(SEPARATORS_TO_SPACES).decode()


def map_in_forked_processes(function, argument_tuples):
    """Run `starmap` on one process per CPU. Workers inherit module globals without pickling."""
    with multiprocessing.get_context("fork").Pool(CPU_COUNT) as pool:
        return pool.starmap(function, argument_tuples, chunksize=1)


def write_predictions(path, records, rankings):
    with open(path, "w", encoding="utf-8") as output_file:
        for record, ranking in zip(records, rankings, strict=True):
            headings = [{"id": label, "score": float(score)} for label, score in ranking]
            print(json.dumps({"id": record["id"], "headings": headings}), file=output_file)


def run_step(train_model, load_ranker, *, max_timed_count=None, repeat_count=3):
    """Run the step that the command line names.

    `train_model(data_directory, model_directory, [variant])` trains and saves a model.
    `load_ranker(model_directory)` returns `rank_labels(records, limit)`, which yields each
    record's (label, score) pairs. The timed runs pass `limit=None`, for the system's default
    output, on at most `max_timed_count` citations; the fastest of `repeat_count` is reported.
    """
    step, data_argument, model_argument, *variant = sys.argv[1:]
    data_directory = Path(data_argument)
    model_directory = Path(model_argument)
    if step == "train":
        start_time = time.perf_counter()
        train_model(data_directory, model_directory, *variant)
        print(json.dumps({"training_seconds": time.perf_counter() - start_time}))
        return

    rank_labels = load_ranker(model_directory)
    for split_name in TEST_SPLITS:
        records = read_records(data_directory / f"{split_name}.jsonl")
        rankings = rank_labels(records, EVALUATION_LIMIT)
        write_predictions(f"{model_directory}.{split_name}.jsonl", records, rankings)

    citations = read_records(data_directory / "speed.jsonl")[:max_timed_count]
    throughputs = []
    for _ in range(repeat_count):
        start_time = time.perf_counter()
        result_count = sum(1 for _ in rank_labels(citations, None))
        throughputs.append(result_count / (time.perf_counter() - start_time))
    print(json.dumps({"throughput": max(throughputs)}))
