"""Time every feature through every interface on 1, 1,000 and 100,000 documents, and one of 1.5 MB.

CLI timings include process startup. Citations are synthetic, and notes are case reports.
"""

import logging
import subprocess
import time
from collections.abc import Callable
from itertools import batched, cycle, islice
from pathlib import Path
from typing import NamedTuple

from common import (
    add_work_option,
    create_parser,
    exhaust_iterator,
    measure_seconds,
    print_table_header,
    print_table_row,
    write_jsonl,
)
from generated import generate_citations
from processes import SEMINDEX_COMMAND
from server import SUGGEST_PATH, start_server

from semindex import (
    Aids,
    EntityTagger,
    Indexer,
    NoteTagger,
    evaluate,
    read,
    read_entities,
    read_notes,
    write,
)

MAX_DOCUMENT_COUNT = 100_000
LONG_DOCUMENT_LENGTH = 1_500_000  # characters
HTTP_BATCH_SIZE = 32
POLL_INTERVAL_SECONDS = 0.02
COLUMN_NAMES = ("1", "1,000", "100,000", "One long document")
# Columns to skip: some features are too slow for 100,000 documents, and training needs several.
SKIP_LARGEST = ("100,000",)
SKIP_FOR_TRAINING = ("1", "100,000", "One long document")
INPUT_PATH = object()  # placeholder in CLI arguments


class Workload(NamedTuple):
    """The same input in memory and as a JSONL file."""

    records: list[dict]
    path: Path


class Case(NamedTuple):
    """One row of the result table."""

    title: str
    run_workload: Callable[[Workload], object]
    skipped_columns: tuple[str, ...] = ()
    input_type: str = "citations"


def create_workloads(records, work_directory, input_type):
    """Return a `Workload` for each of `COLUMN_NAMES`."""
    long_text = " ".join(record["text"] for record in records[:20_000])[:LONG_DOCUMENT_LENGTH]
    subsets = [records[:1], records[:1000], records, [records[0] | {"text": long_text}]]
    workloads = []
    for index, subset in enumerate(subsets):
        path = work_directory / f"{input_type}-{index}.jsonl"
        write_jsonl(path, subset)
        workloads.append(Workload(subset, path))
    return workloads


def create_cli_runner(*cli_arguments):
    """Return a function that runs the CLI with the workload's path in place of `INPUT_PATH`."""

    def run_cli(workload):
        resolved = [workload.path if value is INPUT_PATH else value for value in cli_arguments]
        subprocess.run([*SEMINDEX_COMMAND, *resolved], check=True, capture_output=True)

    return run_cli


def create_iterator_runner(predict, **options):
    return lambda workload: exhaust_iterator(predict(workload.records, **options))


def create_batch_request_runner(client, query=""):
    def post_batches(workload):
        for records in batched(workload.records, HTTP_BATCH_SIZE, strict=False):
            documents = [{"text": record["text"]} for record in records]
            client.post_json(f"{SUGGEST_PATH}-batch{query}", {"documents": documents})

    return post_batches


def build_cases(work_directory, starter, tagger, bcnn_indexer, client, notes_client):
    def review_batch(workload):
        batch_id = client.upload_batch(workload.path)
        while not client.get_latest_batch()["is_ready"]:
            time.sleep(POLL_INTERVAL_SECONDS)
        for resource in "queue", "records/0", "file":
            client.send_request(f"/api/batches/{batch_id}/{resource}")

    def post_training_documents(workload):
        documents = [
            {"text": record["text"], "subjects": [{"uri": label} for label in record["labels"]]}
            for record in workload.records
        ]
        client.post_json("/v1/projects/mesh/learn", documents)

    def post_notes(workload):
        for record in workload.records:
            notes_client.post_json("/api/projects/notes/tags", record)

    def create_command(command, *options, output_name="out.jsonl"):
        output_path = f"{work_directory}/{output_name}"  # `Path` would drop a trailing slash
        return create_cli_runner(*command.split(), INPUT_PATH, *options, "--out", output_path)

    notes_options = ("--model", work_directory / "notes")
    report_path = work_directory / "report.html"
    citation_cases = [
        Case("suggest, Python", create_iterator_runner(starter.suggest)),
        Case("suggest, CLI", create_command("suggest")),
        Case("suggest, HTTP", create_batch_request_runner(client)),
        Case("evidence, Python", create_iterator_runner(starter.suggest, explain=True)),
        Case("evidence, CLI", create_command("suggest", "--explain")),
        Case("evidence, HTTP", create_batch_request_runner(client, "?explain=true")),
        Case("directory output, CLI", create_command("suggest", output_name=f"{time.time()}/")),
        Case("upload to download, HTTP", review_batch),
        Case("bcnn, Python", create_iterator_runner(bcnn_indexer.suggest)),
        Case(
            "bcnn, CLI", create_command("suggest", "--model", work_directory / "bcnn"), SKIP_LARGEST
        ),
        Case(
            "convert to RIS, Python",
            lambda workload: write(work_directory / "out.ris", read(workload.path)),
        ),
        Case("convert to RIS, CLI", create_command("convert", output_name="out.ris")),
        Case("evaluate, Python", lambda workload: evaluate(workload.records, starter)),
        Case(
            "evaluate with an HTML report, CLI",
            create_cli_runner("evaluate", INPUT_PATH, "--report", report_path),
        ),
        Case(
            "train, Python",
            lambda workload: Indexer.train(workload.records, "mesh"),
            SKIP_FOR_TRAINING,
        ),
        Case(
            "train, CLI",
            create_command("train", "--vocabulary", "mesh", output_name="trained"),
            SKIP_FOR_TRAINING,
        ),
        Case("learn, Python", lambda workload: starter.learn(workload.records)),
        Case("learn, CLI", create_command("learn", output_name="learned"), SKIP_LARGEST),
        Case("learn, HTTP", post_training_documents, SKIP_LARGEST),
    ]
    note_cases = [
        Case("notes, Python", create_iterator_runner(tagger.tag)),
        Case("notes, CLI", create_command("notes tag", *notes_options)),
        Case("notes with evidence, CLI", create_command("notes tag", *notes_options, "--explain")),
        Case("notes with evidence, HTTP", post_notes, SKIP_LARGEST),
    ]
    tag_entities = create_command("entities tag", "--model", work_directory / "crf")
    return [
        *citation_cases,
        *(case._replace(input_type="notes") for case in note_cases),
        Case("entities, CLI", tag_entities, SKIP_LARGEST),
    ]


def run_case(case, workloads):
    cells = []
    for column_name, workload in zip(COLUMN_NAMES, workloads, strict=True):
        if column_name in case.skipped_columns:
            cells.append("")
        else:
            cells.append(f"{measure_seconds(case.run_workload, workload):.3g}")
    print_table_row(case.title, *cells)


def main():
    parser = create_parser(__doc__, "mesh/, notes/, sentences/ and entities/")
    add_work_option(parser, "build/sweep")
    parser.add_argument("--only", default="", help="run only rows whose title has this substring")
    arguments = parser.parse_args()
    data_directory = arguments.data_directory
    work_directory = arguments.work_directory
    work_directory.mkdir(parents=True, exist_ok=True)
    logging.disable()

    citations = list(generate_citations(data_directory, MAX_DOCUMENT_COUNT))
    case_reports = cycle(read_notes(*data_directory.glob("notes/e3c*")))
    notes = [{"text": report.text} for report in islice(case_reports, MAX_DOCUMENT_COUNT)]
    workloads = {
        "citations": create_workloads(citations, work_directory, "citations"),
        "notes": create_workloads(notes, work_directory, "notes"),
    }

    starter = Indexer.load()
    tagger = NoteTagger.train(
        read_notes(data_directory / "sentences/social-history/train.jsonl.gz")
    )
    entity_sentences = read_entities(data_directory / "entities/ncbi-disease/train.tsv")
    entity_tagger = EntityTagger.train(islice(entity_sentences, 1000))
    bcnn_indexer = Indexer.train(citations[:3000], "mesh", preset="bcnn", aids=Aids(epochs=1))
    for name, model in {"notes": tagger, "crf": entity_tagger, "bcnn": bcnn_indexer}.items():
        model.save(work_directory / name)

    with (
        start_server("--allow-learn") as client,
        start_server("--model", work_directory / "notes") as notes_client,
    ):
        exhaust_iterator(starter.suggest("A warm start.", explain=True))
        print_table_header("Seconds", *COLUMN_NAMES)
        for case in build_cases(
            work_directory, starter, tagger, bcnn_indexer, client, notes_client
        ):
            if arguments.only in case.title:
                run_case(case, workloads[case.input_type])


if __name__ == "__main__":
    main()
