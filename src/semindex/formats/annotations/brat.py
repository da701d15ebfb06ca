"""The standoff format of brat: a text in x.txt, and its annotations in x.ann."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from semindex.data.document import Annotation
from semindex.data.tagged_note import UNFAMILIAR_NOTICE, Label, TaggedNote
from semindex.formats.annotations.spans import OFFSET_MISMATCH_MESSAGE, Fragment, SpanAligner
from semindex.formats.source import Source
from semindex.utils.files import AnyPath

CONFIGURATION_FILE_NAMES = {"annotation.conf", "visual.conf", "tools.conf", "kb_shortcuts.conf"}
UNFAMILIAR_ENTITY_TYPE = "semindex-unfamiliar"  # marks an unfamiliar sentence, and is not a label
_VALUE_ATTRIBUTE = "Value"  # holds `past` for the label Tobacco:past
_ENTITY_LINE = re.compile(
    r"T\S+\s+(?P<type>\S+) (?P<offsets>\d{1,9} \d{1,9}(?:;\d{1,9} \d{1,9})*+)(?:\s(?P<quote>.*))?"
)
_INVALID_NAME_CHARACTERS = re.compile(r"[^A-Za-z0-9_-]+")
_LINE_FRAGMENT = re.compile(r"\S(?:[^\r\n\f\v\x1c-\x1e\x85\u2028\u2029]*\S)?")


class Standoff(NamedTuple):
    """The content of an .ann file."""

    annotations: list[Annotation]
    attribute_names: set[str]  # all that the file uses


def resolve_text_path(path: AnyPath) -> AnyPath:
    """Return the path of the text that an .ann file annotates, and otherwise `path` itself."""
    return Path(path).with_suffix(".txt") if str(path).endswith(".ann") else path


def find_annotation_file(text_path: Path) -> Path | None:
    """Return the path of the text's .ann file, if it exists."""
    is_annotated = text_path.suffix == ".txt" and text_path.with_suffix(".ann").is_file()
    return text_path.with_suffix(".ann") if is_annotated else None


def read_standoff(source: Source, text: str, attribute: str | None) -> Standoff:
    """An entity's label is its type, followed by ":" and its value of `attribute` if it has one.

    The value may be on the entity, on an event that it triggers, or on an argument of that event.
    """
    entities: list[tuple[str, str, list[Fragment]]] = []
    values_by_id: dict[str, str] = {}
    events_by_trigger: dict[str, list[list[str]]] = {}  # each event's id, then its arguments' ids
    attribute_names = set()
    aligner = SpanAligner(text)
    for line_number, line in source.read_lines():
        annotation_id, *fields = line.split() or [""]
        if annotation_id.startswith("T"):
            entities.append((annotation_id, *_parse_entity(source, line_number, line, aligner)))
        elif annotation_id.startswith("E") and fields:
            trigger_id, *argument_ids = (field.partition(":")[2] for field in fields)
            events_by_trigger.setdefault(trigger_id, []).append([annotation_id, *argument_ids])
        elif annotation_id.startswith(("A", "M")) and len(fields) > 1:
            name, target_id, *value_words = fields
            attribute_names.add(name)
            if attribute and name.casefold() == attribute.casefold():
                values_by_id[target_id] = " ".join(value_words) or name

    def find_first_value(annotation_ids: list[str]) -> str | None:
        return next(filter(None, map(values_by_id.get, annotation_ids)), None)

    def list_labels(entity_id: str, entity_type: str) -> list[str]:
        has_value = entity_id in values_by_id
        id_groups = [[entity_id]] if has_value else events_by_trigger.get(entity_id, [])
        values = dict.fromkeys(map(find_first_value, id_groups))
        return [f"{entity_type}:{value}" for value in values if value] or [entity_type]

    annotations = [
        Annotation(label, *fragment)
        for entity_id, entity_type, fragments in entities
        if entity_type != UNFAMILIAR_ENTITY_TYPE
        for label in list_labels(entity_id, entity_type)
        for fragment in fragments
    ]
    return Standoff(annotations, attribute_names)


def _parse_entity(
    source: Source, line_number: int, line: str, aligner: SpanAligner
) -> tuple[str, list[Fragment]]:
    """Return the entity's type and its aligned fragments."""
    if not (match := _ENTITY_LINE.fullmatch(line.strip())):
        raise source.build_error(
            line_number, "expected an id, a type, offsets and a text; correct the line"
        )
    offsets = list(map(int, re.split("[ ;]", match["offsets"])))
    fragments = list(zip(offsets[::2], offsets[1::2], strict=True))
    if (aligned_fragments := aligner.align_fragments(fragments, match["quote"])) is None:
        raise source.build_error(line_number, OFFSET_MISMATCH_MESSAGE)
    return match["type"], aligned_fragments


def format_standoff(text: str, note: TaggedNote) -> str:
    """Return an .ann file with each label on its sentence, and its score as an annotator's note."""
    lines = []
    unfamiliar_labels = (Label(UNFAMILIAR_ENTITY_TYPE, 1.0),)
    sentence_labels = (
        (sentence, label)
        for sentence in note.sentences
        for label in (unfamiliar_labels if sentence.unfamiliar else sentence.labels)
    )
    for number, (sentence, label) in enumerate(sentence_labels, 1):
        # brat does not allow a fragment to contain a line break.
        fragments = list(_LINE_FRAGMENT.finditer(text, sentence.start, sentence.end))
        offsets = ";".join(f"{fragment.start()} {fragment.end()}" for fragment in fragments)
        quote = " ".join(fragment[0] for fragment in fragments)
        entity_type, value = _split_label(label.id)
        lines.append(f"T{number}\t{entity_type} {offsets}\t{quote}\n")
        if value:
            lines.append(f"A{number}\t{_VALUE_ATTRIBUTE} T{number} {value}\n")
        remark = (
            UNFAMILIAR_NOTICE if sentence.unfamiliar else f"model-labelled, score {label.score}"
        )
        lines.append(f"#{number}\tAnnotatorNotes T{number}\t{remark}\n")
    return "".join(lines)


def format_configuration(labels: Iterable[str]) -> str:
    """Return annotation.conf, without which brat marks every annotation as an error."""
    split_labels = list(map(_split_label, labels))
    lines = [
        "[entities]",
        *sorted({entity_type for entity_type, _ in split_labels}),
        "[relations]",
        "<OVERLAP>\tArg1:<ANY>, Arg2:<ANY>, <OVL-TYPE>:<ANY>",
        "[events]",
        "[attributes]",
    ]
    if values := sorted({value for _, value in split_labels if value}):
        lines.append(f"{_VALUE_ATTRIBUTE}\tArg:<ENTITY>, Value:{'|'.join(values)}")
    return "".join(f"{line}\n" for line in lines)


def _split_label(label: str) -> tuple[str, str]:
    """Return the entity type and the attribute value, with only characters that brat allows."""
    entity_type, _, value = label.partition(":")
    entity_type = _INVALID_NAME_CHARACTERS.sub("_", entity_type) or "_"
    return entity_type, _INVALID_NAME_CHARACTERS.sub("_", value)
