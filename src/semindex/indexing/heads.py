"""The ranker's outputs. Each head is a binary decision about a candidate label."""

from typing import NamedTuple


class OutputHead(NamedTuple):
    """One output of the ranker's networks."""

    name: str
    column: int  # on the last axis of targets, probabilities and the stored output weights
    label_field: str  # the field of `Example` with the true labels, which is None if unknown
    is_conditional: bool  # it is trained, and defined, only where the heading applies


HEADING_HEAD = OutputHead("heading", 0, "labels", is_conditional=False)
MAJOR_TOPIC_HEAD = OutputHead("major_topic", 1, "major_labels", is_conditional=True)
OUTPUT_HEADS = HEADING_HEAD, MAJOR_TOPIC_HEAD  # in column order
