"""The datasets of the B-CNN paper's experiments, or their closest open equivalents."""

import random
from collections import Counter

from msgspec.structs import replace

from semindex import Dataset, read, read_vocabulary, read_wikipedia

CLASS_BY_NEWSGROUP_PREFIX = {
    "comp.": "comp",
    "talk.politics.": "politics",
    "rec.": "rec",
    "alt.atheism": "religion",
    "soc.religion.": "religion",
    "talk.religion.": "religion",
}


def list_training_files(data_directory):
    return sorted(data_directory.glob("mesh/train-*"))


def load_mesh_training_set(data_directory):
    """Return the MeSH training citations and the vocabulary."""
    documents = list(read(*list_training_files(data_directory)))
    return documents, read_vocabulary(data_directory / "mesh/vocabulary.tsv.gz")


def load_mesh_split(data_directory, split_name):
    return list(read(data_directory / f"mesh/{split_name}.jsonl.gz"))


def load_wikipedia_categories(data_directory):
    return read_wikipedia(data_directory / "wikipedia/title_category.tsv.gz")


def find_frequent_labels(documents, label_count):
    """Return the set of the `label_count` most frequent labels."""
    frequencies = Counter(label for document in documents for label in document.labels)
    return {label for label, _ in frequencies.most_common(label_count)}


def restrict_labels(documents, allowed_labels):
    """Remove labels outside `allowed_labels`, and drop the documents that have none left."""
    return [
        replace(document, labels=labels, major=None)
        for document in documents
        if (labels := [label for label in document.labels if label in allowed_labels])
    ]


def sample_documents(documents, max_count):
    """Return at most `max_count` documents in a reproducible random order."""
    return random.Random(0).sample(documents, min(max_count, len(documents)))


def load_paper_datasets(data_directory, max_document_count):
    """Return each dataset by name, sampled to at most `max_document_count` documents."""

    def build_dataset(documents, vocabulary=None):
        return Dataset(sample_documents(list(documents), max_document_count), None, vocabulary)

    def build_mesh_dataset(label_count):
        labels = find_frequent_labels(citations, label_count)
        return build_dataset(restrict_labels(citations, labels), mesh_vocabulary)

    citations, mesh_vocabulary = load_mesh_training_set(data_directory)
    documents_directory = data_directory / "documents"
    posts = list(read(documents_directory / "20news-18828"))
    four_class_posts = [
        replace(post, labels=[class_name])
        for post in posts
        for prefix, class_name in CLASS_BY_NEWSGROUP_PREFIX.items()
        if post.labels[0].startswith(prefix)
    ]
    return {
        "ohsumed": build_dataset(read(*sorted(documents_directory.glob("ohsumed/*.jsonl.gz")))),
        "biotext": build_dataset(read(documents_directory / "biotext")),
        "MeSH 150": build_mesh_dataset(150),
        "MeSH 2,000": build_mesh_dataset(2000),
        "news 20": build_dataset(posts),
        "news 4": build_dataset(four_class_posts),
    }


def override_preset(preset, source_overrides=None, **architecture_overrides):
    """Return a copy of a B-CNN preset with other feature sources or architecture settings."""
    [settings] = preset.scorers
    sources = replace(settings.sources, **(source_overrides or {}))
    architecture = replace(settings.architecture, **architecture_overrides)
    return replace(preset, scorers=(replace(settings, architecture=architecture, sources=sources),))
