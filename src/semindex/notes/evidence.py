"""The words and tags that support a sentence's labels."""

from collections.abc import Sequence

from semindex.data.tagged_note import LabelEvidence, Tag
from semindex.notes.model import NoteModel
from semindex.numeric.jit import IntArray
from semindex.scorers.evidence import collect_evidence
from semindex.scorers.rdsm.base import find_tag_weights
from semindex.text.batch import Batch

_MIN_WORD_WEIGHT = 0.02  # a fraction of the label's total weight


def collect_label_evidence(
    model: NoteModel,
    batch: Batch,
    sentence_indices: IntArray,
    labels: IntArray,
    sentence_offsets: Sequence[int],
) -> list[LabelEvidence]:
    """Return the evidence for `labels[i]` in `sentence_indices[i]`.

    `sentence_offsets` has the start of each sentence of `batch` in its record.
    """
    results = []
    word_evidence = collect_evidence(model.scorers, batch, sentence_indices, labels)
    for sentence, evidence in zip(sentence_indices.tolist(), word_evidence, strict=True):
        words = [word for word in evidence.words if word.weight >= _MIN_WORD_WEIGHT]
        for word in words:
            word.start += sentence_offsets[sentence]
            word.end += sentence_offsets[sentence]
        results.append(LabelEvidence(words, []))
    if tag_weights := find_tag_weights(model.scorers):
        tokens = batch.token_batch.tokens
        for match in tag_weights.find_top_tags(
            batch, sentence_indices, labels, model.reference_names
        ):
            sentence = sentence_indices[match.query_index]
            start = int(tokens.starts[match.first_token])
            end = int(tokens.ends[match.last_token])
            text = batch.documents[sentence].text[start:end]
            offset = sentence_offsets[sentence]
            tag = Tag(text, offset + start, offset + end, match.expression)
            results[match.query_index].tags.append(tag)
    return results
