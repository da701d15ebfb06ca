"""SKOS and SKOS-XL, in Turtle, N-Triples, RDF/XML or JSON-LD."""

import codecs
import logging
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from semindex.data.vocabulary import Concept, build_concept
from semindex.formats.source import Source
from semindex.utils.extras import require_extra

logger = logging.getLogger(__name__)

_SKOS = "http://www.w3.org/2004/02/skos/core#"
_SKOS_XL = "http://www.w3.org/2008/05/skos-xl#"
_PROPERTY_NAMES = {
    "http://www.w3.org/1999/02/22-rdf-syntax-ns#type": "type",
    "http://www.w3.org/2000/01/rdf-schema#label": "label",
    "http://www.w3.org/2002/07/owl#deprecated": "deprecated",
    f"{_SKOS_XL}literalForm": "literalForm",
    **{_SKOS + name: name for name in ("broader", "narrower", "notation")},
    **{
        namespace + name: name
        for namespace in (_SKOS, _SKOS_XL)
        for name in ("prefLabel", "altLabel", "hiddenLabel")
    },
}
_TURTLE_PATTERN = re.compile(
    r"^\s*(@prefix\s|@base\s|PREFIX\s+\S*:|<[^>\s]*>\s+(<http\S+>|a)\s+[<\"_])", re.MULTILINE
)

type _Graph = defaultdict[str, defaultdict[str, list[Any]]]  # subject, property name, RDF objects


def detect_syntax(source: Source) -> str | None:
    """Return pyoxigraph's name for the file's syntax, or None if it is not RDF."""
    head_text = source.head_text.lstrip()
    if head_text.startswith("<") and re.search(r"<(\w+:)?RDF\b", head_text):
        return "RDF_XML"
    if head_text.startswith(("{", "[")) and re.search('"@(context|graph|id)"', head_text):
        return "JSON_LD"
    if _TURTLE_PATTERN.search(head_text) or source.suffix in (".ttl", ".nt"):
        return "TURTLE"
    return None


def read_concepts(source: Source, syntax: str, language: str) -> Iterator[Concept]:
    """Yield each concept that is not deprecated, in order of URI."""
    graph = _read_graph(source, syntax)
    skipped_count = 0
    for uri in sorted(graph):
        values = {name: [node.value for node in nodes] for name, nodes in graph[uri].items()}
        if f"{_SKOS}Concept" not in values.get("type", ()):
            continue
        preferred_names = _get_names(graph, uri, language, "prefLabel")
        preferred_names = preferred_names or _get_names(graph, uri, language, "label")
        if not preferred_names or {"true", "1"} & set(values.get("deprecated", ())):
            skipped_count += 1
            continue
        yield build_concept(
            uri,
            preferred_names[0],
            preferred_names[1:] + _get_names(graph, uri, language, "altLabel", "hiddenLabel"),
            broader=sorted(values.get("broader", ())),
            aliases=sorted(values.get("notation", ())),
        )
    if skipped_count:
        logger.warning(
            "%s: skipped %d concepts that are deprecated or have no name in %r",
            source.name,
            skipped_count,
            language,
        )


def _get_names(graph: _Graph, uri: str, language: str, *property_names: str) -> list[str]:
    """Return the literals in any variant of `language` or in no language, exact matches first."""
    literals = [
        literal
        for property_name in property_names
        for node in graph[uri][property_name]
        # A node that is not a literal is a SKOS-XL label.
        for literal in ([node] if hasattr(node, "language") else graph[node.value]["literalForm"])
    ]
    primary_language = language.split("-")[0]
    names = []
    for literal in literals:
        language_tag = getattr(literal, "language", "")
        if (language_tag or language).split("-")[0] == primary_language:
            names.append((language_tag != language, literal.value))
    return [name for _, name in sorted(names)]


def _read_graph(source: Source, syntax: str) -> _Graph:
    """Return the triples of `_PROPERTY_NAMES`, with each "narrower" inverted to "broader"."""
    graph: _Graph = defaultdict(lambda: defaultdict(list))
    for subject, predicate, object_node, _ in _parse_quads(source, syntax):
        property_name = _PROPERTY_NAMES.get(predicate.value)
        if property_name == "narrower":
            graph[object_node.value]["broader"].append(subject)
        elif property_name:
            graph[subject.value][property_name].append(object_node)
    return graph


def _parse_quads(source: Source, syntax: str) -> Iterator[Any]:
    require_extra("skos")
    import pyoxigraph

    content: Any = source.stream
    if source.head.startswith(codecs.BOM_UTF8):
        content.read(len(codecs.BOM_UTF8))
    if syntax == "RDF_XML":
        content = _expand_entities(source)
    rdf_format = getattr(pyoxigraph.RdfFormat, syntax)
    try:
        yield from pyoxigraph.parse(content, rdf_format, base_iri="file:///")
    except (SyntaxError, MemoryError) as error:
        cause = " ".join(str(getattr(error, "msg", error)).split())[:200]
        raise source.build_error(
            getattr(error, "lineno", None), f"invalid RDF ({cause}); correct the file"
        ) from error


def _expand_entities(source: Source) -> bytes:
    """Return RDF/XML without the entities that abbreviate its URIs.

    lxml expands internal entities within limits, and loads no external one.
    """
    from lxml import etree

    from semindex.formats.xml_stream import SAFE_PARSER_OPTIONS, build_syntax_error

    parser = etree.XMLParser(resolve_entities="internal", **SAFE_PARSER_OPTIONS)
    try:
        tree = etree.parse(source.stream, parser)
    except etree.XMLSyntaxError as error:
        raise build_syntax_error(source, error) from error
    return etree.tostring(tree.getroot(), encoding="utf-8")
