"""The words and terms that a model may store when it is trained on patients' documents."""

import logging
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from semindex.corpus.patient_counts import PatientCounter, hash_patient_ids
from semindex.data.document import Document
from semindex.errors import SemindexError
from semindex.numeric.hashing import HashIndex, build_hash_index, find_hashes
from semindex.numeric.jit import BoolArray, HashArray
from semindex.numeric.sparse import expand_row_indices
from semindex.text.batch import TokenBatch, batch_documents
from semindex.text.normalization import get_exact_hashes, match_numbers
from semindex.text.public_words import match_public_words, redact_tokens, redact_unlisted_words
from semindex.text.tokenizer import Tokens

logger = logging.getLogger(__name__)

_MIN_PUBLIC_SHARE = 0.6  # of a corpus's words; English has over 0.8, French about 0.35


class Allowlist(NamedTuple):
    """The hashes that `MIN_PATIENT_COUNT` patients share."""

    forms: HashIndex  # of words as they are spelled, and of number ranges
    terms: HashIndex

    def redact_batch(self, token_batch: TokenBatch, vocabulary_stems: HashArray) -> TokenBatch:
        """Redact all other words, except those that the lexicon needs to match a label's name."""

        def redact_unshared(tokens: Tokens) -> Tokens:
            is_shared = find_hashes(self.forms, tokens.word_hashes.forms) >= 0
            is_in_vocabulary = np.isin(tokens.word_hashes.stems, vocabulary_stems)
            return redact_tokens(tokens, is_shared | is_in_vocabulary)

        return token_batch._replace(
            tokens=redact_unshared(token_batch.tokens),
            heading_tokens=redact_unshared(token_batch.heading_tokens),
        )


def build_allowlist(
    documents: Iterable[Document], *, use_bigrams: bool, public_only: bool
) -> Allowlist:
    """Count patients for each form and term. `public_only` also requires listed words."""
    form_counter = PatientCounter()
    term_counter = PatientCounter()
    for batch in batch_documents(documents):
        token_batch = TokenBatch.from_documents(batch)
        patient_hashes = hash_patient_ids(batch)
        for tokens, indptr in [
            (token_batch.tokens, token_batch.indptr),
            (token_batch.heading_tokens, token_batch.heading_tokens.indptr),
        ]:
            is_counted = np.ones(len(tokens.word_indices), np.bool_)
            if public_only:
                is_public = match_public_words(tokens.word_hashes)
                is_counted = (is_public | match_numbers(tokens.word_hashes))[tokens.word_indices]
            form_hashes = get_exact_hashes(tokens.word_hashes)[tokens.word_indices]
            form_counter.add_occurrences(
                form_hashes[is_counted], patient_hashes[expand_row_indices(indptr)[is_counted]]
            )
        term_counts = token_batch.count_terms(use_bigrams=use_bigrams)
        is_counted = np.ones(len(term_counts.hashes), np.bool_)
        if public_only:
            is_counted = match_public_terms(token_batch, term_counts.hashes)
        document_indices = expand_row_indices(term_counts.indptr)[is_counted]
        term_counter.add_occurrences(
            term_counts.hashes[is_counted], patient_hashes[document_indices]
        )
    shared_forms, _ = form_counter.get_shared_features()
    shared_terms, _ = term_counter.get_shared_features()
    return Allowlist(build_hash_index(shared_forms), build_hash_index(shared_terms))


def find_learnable_terms(
    documents: Sequence[Document], *, use_bigrams: bool, model_has_patients: bool
) -> HashArray | None:
    """Return the terms that `learn` may add; None if neither model nor documents have patients."""
    has_ids = [bool(document.patient) for document in documents]
    if not (model_has_patients or any(has_ids)):
        return None
    allowlist = build_allowlist(documents, use_bigrams=use_bigrams, public_only=not all(has_ids))
    return allowlist.terms.hashes


def match_public_terms(token_batch: TokenBatch, term_hashes: HashArray) -> BoolArray:
    """Return whether each term of `token_batch` consists of listed words and number ranges."""
    public_terms = redact_unlisted_words(token_batch).count_terms(use_bigrams=True)
    return np.isin(term_hashes, public_terms.hashes)


def check_public_share(documents: Iterable[Document], records_description: str) -> None:
    """Warn that only listed words are kept, or raise if that discards much of `documents`.

    `records_description` names the records that have no patient id, as in "3 of 90 documents".
    """
    public_count = word_count = 0
    for batch in batch_documents(documents):
        tokens = TokenBatch.from_documents(batch).tokens
        public_count += int(match_public_words(tokens.word_hashes)[tokens.word_indices].sum())
        word_count += int((~match_numbers(tokens.word_hashes))[tokens.word_indices].sum())
    reason = (
        f"{records_description} have no patient id, so the model keeps only words from a list of "
        "public English and clinical words"
    )
    hint = "set patient_id in every record (--patient-column names another column)"
    if public_count < _MIN_PUBLIC_SHARE * word_count:
        public_share = public_count / word_count
        raise SemindexError(f"{reason}, which covers {public_share:.0%} of this text; {hint}")
    logger.warning("%s; to keep other words, %s", reason, hint)
