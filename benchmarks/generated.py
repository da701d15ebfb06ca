"""Generate synthetic citations from real ones. They are valid for timing only, not for accuracy.

Each is a real abstract split into shuffled segments, with one segment from another abstract and
four synthetic words. Every eighth citation gets an extra heading sampled from the whole
vocabulary. Synthetic words follow Zipf's law, so that the number of distinct words grows as the
0.7th power of the corpus size, as in MEDLINE.
"""

import random
from itertools import pairwise

import msgspec
from document_sets import load_mesh_training_set

DIGITS_TO_LETTERS = str.maketrans("0123456789", "klmnprtvxz")


def generate_word(rng):
    rank = int(20_000 * (rng.paretovariate(0.43) - 1))
    return f"{rank:x}"[:12].translate(DIGITS_TO_LETTERS) + "in"


def generate_text(words, tokenized_abstracts, rng):
    """Return `words` in shuffled segments, the first replaced by the start of a random abstract."""
    offsets = sorted(int(rng.random() * len(words)) for _ in range(8))[1:]
    segments = [" ".join(rng.choice(tokenized_abstracts)[: offsets[0]])]
    segments += [" ".join(words[start:end]) for start, end in pairwise([*offsets, len(words)])]
    segments += [generate_word(rng) for _ in range(4)]
    rng.shuffle(segments)
    return " ".join(segments)


def generate_citations(data_directory, citation_count):
    """Yield `citation_count` reproducible JSON records."""
    documents, vocabulary = load_mesh_training_set(data_directory)
    label_ids = [concept.id for concept in vocabulary if concept.is_subject]
    tokenized_abstracts = [document.text.split() for document in documents]
    rng = random.Random(0)
    for citation_index in range(citation_count):
        source_index = rng.randrange(len(documents))
        source = documents[source_index]
        text = generate_text(tokenized_abstracts[source_index], tokenized_abstracts, rng)
        extra_labels = rng.choices(label_ids) if citation_index % 8 == 0 else []
        yield {
            "id": str(citation_index),
            "title": source.title,
            "journal": source.journal,
            "year": source.year,
            "text": text,
            "labels": [*source.labels, *extra_labels],
        }


def get_or_create_corpus(data_directory, work_directory, citation_count):
    """Return the path of a JSONL file of synthetic citations, cached in `work_directory`."""
    path = work_directory / str(citation_count) / "train.jsonl"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        temporary_path = path.with_suffix(".part")
        records = generate_citations(data_directory, citation_count)
        with temporary_path.open("wb") as output_file:
            output_file.writelines(msgspec.json.encode(record) + b"\n" for record in records)
        temporary_path.rename(path)
    return path
