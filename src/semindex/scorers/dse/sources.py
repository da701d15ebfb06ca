"""The sources of DSE's word vectors, categories and entities."""

from typing import Literal

import msgspec

from semindex.data.vocabulary import Vocabulary
from semindex.scorers.options import NetworkOptions
from semindex.utils.extras import require_extra

EntitySource = Literal["auto", "crf", "tree", "topics", "none"]


class DseSources(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A manifest stores the resolved sources, which are never "auto"."""

    vectors: Literal["auto", "corpus", "file"] = "auto"
    categories: Literal["auto", "wikipedia", "tree", "none"] = "auto"
    entities: EntitySource = "auto"


def resolve_sources(
    sources: DseSources, options: NetworkOptions, vocabulary: Vocabulary | None
) -> DseSources:
    """Replace "auto" with the input in `options`, the vocabulary's hierarchy, or a fallback."""
    has_hierarchy = vocabulary is not None and vocabulary.has_hierarchy
    defaults = {
        "vectors": "file" if options.word_vectors else "corpus",
        "categories": "wikipedia" if options.wikipedia else "tree" if has_hierarchy else "none",
        "entities": "crf" if options.crf else "tree" if has_hierarchy else "topics",
    }
    changes = {name: value for name, value in defaults.items() if getattr(sources, name) == "auto"}
    sources = msgspec.structs.replace(sources, **changes)
    if sources.entities == "topics":
        require_extra("sklearn")
    return sources
