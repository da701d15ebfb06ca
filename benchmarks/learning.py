"""Measure incremental learning: train without COVID-19 citations, then learn 500 of them."""

import re

from common import create_parser, measure_seconds
from document_sets import load_mesh_split, load_mesh_training_set, sample_documents

from semindex import Indexer, evaluate

COVID_PATTERN = re.compile(r"(?i)covid|sars-cov|2019-ncov|coronavir")
COVID_LABEL_IDS = {"D000086382", "D000086402", "D018352", "D000073640"}  # diseases and viruses
LEARNED_DOCUMENT_COUNT = 500


def is_about_covid(document):
    has_keyword = COVID_PATTERN.search(f"{document.title} {document.text}") is not None
    return has_keyword or not COVID_LABEL_IDS.isdisjoint(document.labels)


def main():
    data_directory = create_parser(__doc__, "mesh/").parse_args().data_directory
    documents, vocabulary = load_mesh_training_set(data_directory)
    covid_documents = sample_documents(list(filter(is_about_covid, documents)), len(documents))
    other_documents = [document for document in documents if not is_about_covid(document)]
    base_indexer = Indexer.train(other_documents, vocabulary)
    updated_indexer = base_indexer.learn(covid_documents[:LEARNED_DOCUMENT_COUNT])
    test_sets = {
        "held-out COVID-19 citations": covid_documents[LEARNED_DOCUMENT_COUNT:],
        "test-broad": load_mesh_split(data_directory, "test-broad"),
    }
    for name, test_documents in test_sets.items():
        base_f1 = evaluate(test_documents, base_indexer).micro.f1
        updated_f1 = evaluate(test_documents, updated_indexer).micro.f1
        print(f"{name} ({len(test_documents):,}): micro-F1 from {base_f1:.3f} to {updated_f1:.3f}")
    seconds = measure_seconds(Indexer.load().learn, test_sets["test-broad"][:1000])
    print(f"updating the starter model with 1,000 citations: {seconds:.1f} s")


if __name__ == "__main__":
    main()
