"""Validation of a training corpus that has patient ids."""

from collections import Counter

from semindex.corpus.allowlist import check_public_share
from semindex.data.document import Document
from semindex.errors import SemindexError
from semindex.numeric.lazy_sequence import LazySequence

_MIN_CORPUS_PATIENT_COUNT = 8  # with fewer, a fold of whole patients is often empty


def count_patients(documents: LazySequence[Document], *, has_crf: bool) -> tuple[int, bool]:
    """Return the number of distinct patient ids, and whether any document has none.

    Raise if a model of `documents` could not be limited to features that patients share.
    """
    if has_crf:
        raise SemindexError(
            "a CRF holds rare words, so a model with patient ids cannot have one; omit crf (--crf)"
        )
    document_counts = Counter((document.patient or "").casefold() for document in documents)
    missing_id_count = document_counts.pop("", 0)
    if len(document_counts) + missing_id_count < _MIN_CORPUS_PATIENT_COUNT:
        raise SemindexError(
            f"the documents have {len(document_counts)} distinct patient ids; provide documents of "
            f"at least {_MIN_CORPUS_PATIENT_COUNT} patients"
        )
    if missing_id_count:
        check_public_share(documents, f"{missing_id_count:,} of {len(documents):,} documents")
    return len(document_counts), missing_id_count > 0
