"""Assign controlled-vocabulary headings, MeSH first, to literature, and tag clinical notes."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from semindex._version import __version__ as __version__
from semindex.data.document import Annotation, Document
from semindex.data.suggestion import Evidence, Heading, Span, Suggestion, Word
from semindex.data.tagged_note import TaggedNote
from semindex.data.vocabulary import Concept, Vocabulary
from semindex.errors import SemindexError
from semindex.formats.entity_reader import read_entities
from semindex.formats.jsonl import read_suggestions
from semindex.formats.note_reader import read_note_labels, read_notes
from semindex.formats.note_writer import write_notes
from semindex.formats.reader import read
from semindex.formats.vocabularies import read_vocabulary
from semindex.formats.wikipedia import read_wikipedia
from semindex.formats.writer import write

if TYPE_CHECKING:
    from semindex.comparison.compare import compare
    from semindex.comparison.datasets import Dataset
    from semindex.entities.crf import EntityTagger
    from semindex.evaluation.indexing import evaluate
    from semindex.evaluation.notes import evaluate_notes
    from semindex.evaluation.report import Report
    from semindex.indexing.batch_files import suggest_files
    from semindex.indexing.indexer import Indexer
    from semindex.notes.tagger import NoteTagger
    from semindex.scorers.options import Aids

__all__ = [
    "Aids",
    "Annotation",
    "Concept",
    "Dataset",
    "Document",
    "EntityTagger",
    "Evidence",
    "Heading",
    "Indexer",
    "NoteTagger",
    "Report",
    "SemindexError",
    "Span",
    "Suggestion",
    "TaggedNote",
    "Vocabulary",
    "Word",
    "compare",
    "evaluate",
    "evaluate_notes",
    "read",
    "read_entities",
    "read_note_labels",
    "read_notes",
    "read_suggestions",
    "read_vocabulary",
    "read_wikipedia",
    "suggest_files",
    "write",
    "write_notes",
]

# These modules import NumPy and Numba, which would slow down `semindex --help`.
_LAZY_MODULES = {
    "Aids": "scorers.options",
    "Dataset": "comparison.datasets",
    "EntityTagger": "entities.crf",
    "Indexer": "indexing.indexer",
    "NoteTagger": "notes.tagger",
    "Report": "evaluation.report",
    "compare": "comparison.compare",
    "evaluate": "evaluation.indexing",
    "evaluate_notes": "evaluation.notes",
    "suggest_files": "indexing.batch_files",
}


def __getattr__(name: str) -> Any:
    if name not in _LAZY_MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_LAZY_MODULES[name]}"), name)
