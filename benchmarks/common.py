"""Argument parsing, timing and output helpers shared by the benchmark scripts."""

import argparse
import json
import time
from collections import deque
from pathlib import Path


def create_parser(description, data_contents, benchmarks=None):
    """Return a parser with a DATA_DIRECTORY argument, whose help text lists `data_contents`.

    If `benchmarks` is given, `--only` selects among its keys.
    """
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument(
        "data_directory",
        metavar="DATA_DIRECTORY",
        type=Path,
        help=f"directory that contains {data_contents}",
    )
    if benchmarks:
        parser.add_argument(
            "--only",
            nargs="+",
            choices=benchmarks,
            default=list(benchmarks),
            help="benchmarks to run (default: all)",
        )
    return parser


def add_work_option(parser, default):
    """Add `--work`, parsed as the absolute path `work_directory`."""
    parser.add_argument(
        "--work",
        dest="work_directory",
        type=lambda value: Path(value).resolve(),
        default=default,
        help="directory for generated inputs, models and logs (default: %(default)s)",
    )


def exhaust_iterator(iterator):
    deque(iterator, maxlen=0)


def time_call(function, *args, **kwargs):
    """Call `function`, and return its result and the elapsed wall-clock seconds."""
    start_time = time.perf_counter()
    result = function(*args, **kwargs)
    return result, time.perf_counter() - start_time


def measure_seconds(function, *args):
    """Return the wall-clock seconds of one call of `function`."""
    _, seconds = time_call(function, *args)
    return seconds


def measure_throughput(indexer, documents, warmup_count):
    """Return documents indexed per second, after an untimed pass over the first `warmup_count`."""
    exhaust_iterator(indexer.suggest(documents[:warmup_count]))
    seconds = measure_seconds(lambda: exhaust_iterator(indexer.suggest(documents)))
    return len(documents) / seconds


def get_directory_size(directory):
    """Return the total size in bytes of the files in `directory` and its subdirectories."""
    return sum(path.stat().st_size for path in directory.rglob("*") if path.is_file())


def write_jsonl(path, records):
    with path.open("w", encoding="utf-8") as output_file:
        output_file.writelines(f"{json.dumps(record)}\n" for record in records)


def print_table_row(*cells):
    print(f"| {' | '.join(cells)} |", flush=True)


def print_table_header(*column_names):
    """Start a Markdown table."""
    print()
    print_table_row(*column_names)
    print("|---" * len(column_names) + "|")
