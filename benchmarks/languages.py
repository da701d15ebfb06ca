"""Measure how often English and non-English text is flagged as `unfamiliar`."""

import sys
from collections.abc import Iterable
from pathlib import Path

from common import create_parser
from language_model import is_training_note, read_records, read_texts

from semindex import Document, Indexer, NoteTagger, read_notes

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from support.multilingual import HELD_OUT_NOTES, HELD_OUT_TITLES


def print_flag_rate(name: str, results: Iterable[object], attribute: str = "unfamiliar") -> None:
    """Print the count and fraction of `results` whose `attribute` is true."""
    flags = [getattr(result, attribute) for result in results]
    print(f"{name}: {sum(flags):,} of {len(flags):,} ({sum(flags) / len(flags):.2%})")


def benchmark_citations(data_directory: Path) -> None:
    indexer = Indexer.load()
    print_flag_rate("held-out non-English titles", indexer.suggest(HELD_OUT_TITLES))
    for split_name in "test", "test-broad", "test-recent":
        records = list(read_records(data_directory / f"mesh/{split_name}.jsonl.gz"))
        titles = (Document(title=record["title"]) for record in records)
        print_flag_rate(f"{split_name}, titles", indexer.suggest(titles))
        print_flag_rate(f"{split_name}, citations", indexer.suggest(records))


def benchmark_notes(data_directory: Path) -> None:
    directory = data_directory / "sentences/social-history"
    tagger = NoteTagger.train(read_notes(directory / "train.jsonl.gz"))
    print_flag_rate("held-out non-English notes", tagger.tag(HELD_OUT_NOTES))
    test_texts = read_texts(directory / "test.jsonl.gz")
    print_flag_rate("social-history, sentences", tagger.tag(test_texts), "has_unfamiliar_text")
    note_texts = read_texts(data_directory / "notes/mtsamples.jsonl.gz")
    notes = list(tagger.tag(text for text in note_texts if not is_training_note(text)))
    print_flag_rate("MTSamples, notes", notes)
    sentences = (sentence for note in notes for sentence in note.sentences)
    print_flag_rate("MTSamples, sentences", sentences)


def main() -> None:
    parser = create_parser(__doc__, "mesh/, notes/ and sentences/")
    data_directory = parser.parse_args().data_directory
    benchmark_citations(data_directory)
    benchmark_notes(data_directory)


if __name__ == "__main__":
    main()
