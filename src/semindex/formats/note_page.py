"""Tagged notes as one HTML page, without scripts or external resources."""

from collections.abc import Iterable, Iterator
from html import escape
from itertools import pairwise
from typing import BinaryIO
from zlib import crc32

from semindex.data.document import Document
from semindex.data.tagged_note import UNFAMILIAR_NOTICE, Label, Sentence, TaggedNote

_PAGE_HEADER = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>Tagged notes</title>
<style>
body { max-width: 56rem; margin: 2rem auto; padding: 0 1rem; color: #1c2430; background: #f5f6f8;
  font: 16px/1.7 system-ui, sans-serif; overflow-wrap: anywhere }
h1 { font-size: 1.5rem; margin: 0 } h2 { font-size: 1.05rem; margin: 0 }
article { background: #fff; border: 1px solid #d9dee5; border-radius: 8px; margin: 1.2rem 0;
  padding: 1rem 1.3rem; content-visibility: auto; contain-intrinsic-size: auto 20rem }
p { margin: .4rem 0 }
.text { white-space: pre-wrap; border-top: 1px solid #e6e9ee; padding-top: .7rem }
mark { background: #fff3c4; color: inherit; padding: .1em 0 }
.label { display: inline-block; margin-left: .3em; padding: 0 .55em; border-radius: 1em;
  font-size: .78rem; background: hsl(var(--hue) 70% 90%); color: hsl(var(--hue) 70% 20%) }
.label.withheld { background: #eceef1; color: #49525e }
.negated { text-decoration: underline #c0392b 2px; text-underline-offset: .25em }
.historical { font-style: italic } .other_person { color: #1f5fbf }
details { font-size: .88rem } summary { cursor: pointer } code { font-size: .85em }
</style>
<h1>Tagged notes</h1>
<p>Model-labelled: check before use. This page holds the notes' full text.</p>
<p><mark>A tagged sentence</mark>, and words that are <span class="negated">negated</span>,
<span class="historical">historical</span> or
<span class="other_person">about another person</span>.</p>
"""


def write_page(pairs: Iterable[tuple[Document, TaggedNote]], stream: BinaryIO) -> None:
    """Write the full text of each note, with its labels."""
    stream.write(_PAGE_HEADER.encode())
    for record, note in pairs:
        stream.write("".join(_render_note(record.text, note)).encode(errors="replace"))
    stream.write(b"</html>\n")


def _render_note(text: str, note: TaggedNote) -> Iterator[str]:
    summary = "".join(_render_label(label, label) for label in note.labels) or "No labels"
    if note.unfamiliar:
        summary = _render_notice(UNFAMILIAR_NOTICE)
    yield f'<article><h2>{escape(note.id)}</h2><p>{summary}</p><p class="text">'
    offset = 0
    for sentence in note.sentences:
        yield escape(text[offset : sentence.start])
        sentence_html = "".join(_render_sentence(text, sentence))
        yield f"<mark>{sentence_html}</mark>" if sentence.labels else sentence_html
        for label in sentence.labels:
            yield _render_label(label.id, f"{label.id} {label.score:.2f}")
        suppressed_ids = (cue.id for c in sentence.context for cue in c.cues if cue.withheld)
        for class_id in dict.fromkeys(suppressed_ids):
            yield _render_notice(f"not reported: {class_id}")
        if sentence.unfamiliar and not note.unfamiliar:
            yield _render_notice("unfamiliar: not tagged")
        offset = sentence.end
    yield f"{escape(text[offset:])}</p>"
    labels = (label for sentence in note.sentences for label in sentence.labels)
    if evidence_html := "".join(map(_render_evidence, labels)):
        yield f"<details><summary>Why</summary><ul>{evidence_html}</ul></details>"
    yield "</article>\n"


def _render_label(label_id: str, caption: str) -> str:
    hue = crc32(label_id.partition(":")[0].encode()) % 360
    return f'<span class="label" style="--hue:{hue}">{escape(caption)}</span>'


def _render_notice(message: str) -> str:
    return f'<span class="label withheld">{escape(message)}</span>'


def _render_sentence(text: str, sentence: Sentence) -> Iterator[str]:
    """Contexts can overlap, so the sentence is split wherever one starts or ends."""
    toggled_kinds: dict[int, set[str]] = {sentence.start: set(), sentence.end: set()}
    for context in sentence.context:
        for offset in context.start, context.end:
            toggled_kinds[offset] = toggled_kinds.get(offset, set()) ^ {context.kind}
    active_kinds: set[str] = set()
    for start, end in pairwise(sorted(toggled_kinds)):
        active_kinds ^= toggled_kinds[start]
        segment = escape(text[start:end])
        css_classes = " ".join(sorted(active_kinds))
        yield f'<span class="{css_classes}">{segment}</span>' if active_kinds else segment


def _render_evidence(label: Label) -> str:
    if label.evidence is None:
        return ""
    words = ", ".join(f"<q>{escape(word.text)}</q>" for word in label.evidence.words)
    tags = "".join(
        f"; <q>{escape(tag.text)}</q> has <code>{escape(tag.rule)}</code>"
        for tag in label.evidence.tags
    )
    return f"<li><b>{escape(label.id)}</b>: {words}{tags}</li>"
