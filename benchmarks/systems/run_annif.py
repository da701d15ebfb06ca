"""Annif's ensemble of Omikuji Bonsai (weight 2) and the lexical MLLM (weight 1)."""

import csv
import gzip
import json
import os
import subprocess
import sys
from pathlib import Path

from harness import (
    CPU_COUNT,
    DEFAULT_PEER_LIMIT,
    get_full_text,
    map_in_forked_processes,
    read_records,
    run_step,
)

MESH_NAMESPACE = "http://id.nlm.nih.gov/mesh/"
SKOS_NAMESPACE = "http://www.w3.org/2004/02/skos/core#"
MLLM_CITATION_COUNT = 4000  # MLLM has few parameters, and more citations do not improve it
BATCH_SIZE = 32
SHARED_SETTINGS = "language=en\nvocab=mesh\nanalyzer=snowball(english)\nlimit=100\n"
PROJECT_CONFIGURATION = f"""
[bonsai]
{SHARED_SETTINGS}backend=omikuji
ngram=2
min_df=3
cluster_balanced=False
cluster_k=100
max_depth=3
[mllm]
{SHARED_SETTINGS}backend=mllm
[ensemble]
{SHARED_SETTINGS}backend=ensemble
sources=bonsai:2,mllm:1
"""
worker_state = {}  # inherited by forked workers


def format_label(predicate, name):
    return f"skos:{predicate} {json.dumps(name, ensure_ascii=False)}@en"


def write_skos(vocabulary_path, output_path):
    with gzip.open(vocabulary_path, "rt", encoding="utf-8") as input_file:
        rows = list(csv.DictReader(input_file, delimiter="\t", quoting=csv.QUOTE_NONE))
    id_by_tree_number = {
        tree_number: row["id"]
        for row in rows
        for tree_number in row["tree_numbers"].split("|")
        if tree_number
    }
    with output_path.open("w", encoding="utf-8") as output_file:
        print(f"@prefix skos: <{SKOS_NAMESPACE}> .", file=output_file)
        for row in rows:
            synonyms = filter(None, row["synonyms"].split("|"))
            properties = ["a skos:Concept", format_label("prefLabel", row["name"])]
            properties += [format_label("altLabel", synonym) for synonym in synonyms]
            for tree_number in row["tree_numbers"].split("|"):
                if parent_id := id_by_tree_number.get(tree_number.rpartition(".")[0]):
                    properties.append(f"skos:broader <{MESH_NAMESPACE}{parent_id}>")
            print(f"<{MESH_NAMESPACE}{row['id']}> {' ; '.join(properties)} .", file=output_file)


def train_model(data_directory, model_directory):
    model_directory.mkdir()
    (model_directory / "projects.cfg").write_text(PROJECT_CONFIGURATION)
    skos_path = model_directory.with_suffix(".ttl")
    corpus_path = model_directory.with_suffix(".tsv")
    write_skos(data_directory / "vocabulary.tsv.gz", skos_path)
    with corpus_path.open("w", encoding="utf-8") as output_file:
        for citation in read_records(data_directory / "train.jsonl"):
            text = " ".join(get_full_text(citation).split())
            subjects = " ".join(f"<{MESH_NAMESPACE}{label}>" for label in citation["labels"])
            print(text, subjects, sep="\t", file=output_file)
    for arguments in (
        ("load-vocab", "mesh", skos_path),
        ("train", "bonsai", corpus_path, "--jobs", CPU_COUNT),
        ("train", "mllm", corpus_path, "--jobs", CPU_COUNT, "--docs-limit", MLLM_CITATION_COUNT),
    ):
        command = [Path(sys.executable).with_name("annif"), *map(str, arguments)]
        subprocess.run(command, cwd=model_directory, check=True, stdout=sys.stderr)
    # Annif's cached training data must not count toward the model size.
    for cache_path in model_directory.glob("data/projects/*/*-train.*"):
        cache_path.unlink()


def predict_batch(texts, limit):
    from annif.corpus import Document

    project = worker_state["project"]
    results = project.suggest([Document(text=text) for text in texts])
    return [
        [
            (project.subjects[hit.subject_id].uri.removeprefix(MESH_NAMESPACE), hit.score)
            for hit in hits
        ]
        for hits in results.filter(limit=limit or DEFAULT_PEER_LIMIT)
    ]


def rank_labels(citations, limit):
    texts = [get_full_text(citation) for citation in citations]
    tasks = [
        (texts[start : start + BATCH_SIZE], limit) for start in range(0, len(texts), BATCH_SIZE)
    ]
    return [ranking for batch in map_in_forked_processes(predict_batch, tasks) for ranking in batch]


def load_ranker(model_directory):
    from annif.registry import AnnifRegistry

    os.chdir(model_directory)
    worker_state["project"] = AnnifRegistry("projects.cfg", "data", False).get_project("ensemble")
    predict_batch(["Load every backend before the workers fork."], None)
    return rank_labels


if __name__ == "__main__":
    run_step(train_model, load_ranker, max_timed_count=2000, repeat_count=1)
