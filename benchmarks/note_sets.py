"""The labeled sentence datasets, and the unlabeled text for each."""

import re

from semindex import Document, read, read_notes
from semindex.text.sentences import split_sentences

DATASET_NAMES = ("hallmarks", "social-history", "maccrobat")


def load_sentence_splits(data_directory, dataset_name):
    """Return the training and test sentences. The Hallmarks dev split is reserved for tuning."""
    directory = data_directory / "sentences" / dataset_name
    return [list(read_notes(directory / f"{split}.jsonl.gz")) for split in ("train", "test")]


def load_note_sentences(data_directory):
    """Return the list of sentences of each note in notes/."""
    notes = read_notes(*sorted(data_directory.glob("notes/*.jsonl.gz")))
    return [[note.text[start:end] for start, end in split_sentences(note.text)] for note in notes]


def normalize_sentence(text):
    return re.sub(r"\W", "", text.lower())


def load_unlabeled_text(data_directory, dataset_name, test_sentences):
    """Return in-domain documents, excluding every sentence or abstract of the test set."""
    if dataset_name == "hallmarks":
        test_pmids = {sentence.note for sentence in test_sentences}
        citations = read(min(data_directory.glob("mesh/train-*")))
        return [
            Document(text=citation.text) for citation in citations if citation.id not in test_pmids
        ]
    test_texts = {normalize_sentence(sentence.text) for sentence in test_sentences}
    documents = []
    for sentences in load_note_sentences(data_directory):
        retained = (text for text in sentences if normalize_sentence(text) not in test_texts)
        documents.append(Document(text="\n\n".join(retained)))
    return documents
