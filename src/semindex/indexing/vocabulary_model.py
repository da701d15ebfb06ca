"""A model built from a vocabulary alone. It matches names, and its ranker has fixed weights."""

from semindex._version import __version__
from semindex.corpus.corpus import Corpus
from semindex.corpus.shards import Shard
from semindex.corpus.training_context import TrainingContext
from semindex.data.document import Document
from semindex.data.vocabulary import Vocabulary
from semindex.indexing.candidate_generation import ScorerPipeline
from semindex.indexing.label_features import build_label_features
from semindex.indexing.manifest import Manifest, TrainingSummary, summarize_vocabulary
from semindex.indexing.model import Model
from semindex.indexing.preset import Preset
from semindex.indexing.ranker_training import build_logistic_ranker
from semindex.numeric.sparse import build_label_matrix
from semindex.scorers.lexicon import LexiconScorer, LexiconSettings
from semindex.scorers.options import NetworkOptions
from semindex.text.batch import Batch, TokenBatch
from semindex.text.terms import Dictionary, TermSettings

# A logistic regression on the lexicon's features, none of which is specific to a vocabulary.
# benchmarks/lexicon_only.py fits these values on the MeSH training citations, and prints them.
_WEIGHTS = [-2.34, -1.77, 2.47, 0.59, 0.65, 0.93, 0.13, 1.84, 0.25, 1.44, -0.2, 0.0]
_INTERCEPT = -2.38
# Below the optimum for MeSH, so that one exact mention usually suffices, as in a term list.
_THRESHOLD = 0.1
_LEXICON_SETTINGS = LexiconSettings(max_candidates=128)
_PRESET = Preset(
    "lexicon", TermSettings(use_bigrams=False), (_LEXICON_SETTINGS,), ranker=None, holdout_size=0
)


def build_vocabulary_model(vocabulary: Vocabulary, description: str) -> Model:
    """Return a model with the fixed ranker. Its other parts are fitted on one empty document."""
    documents = [Document()]
    term_counts = TokenBatch.from_documents(documents).count_terms(use_bigrams=False)
    dictionary = Dictionary.from_term_counts(term_counts, _PRESET.terms)
    batch = Batch.from_documents(documents, dictionary, dictionary.compute_idf(), use_bigrams=False)
    shard = Shard(batch, build_label_matrix([[]], len(vocabulary)))
    corpus = Corpus([shard], vocabulary, dictionary)
    context = TrainingContext(thread_count=1)

    parameters = LexiconScorer.fit_parameters(_LEXICON_SETTINGS, corpus, context, NetworkOptions())
    scorer = LexiconScorer(_LEXICON_SETTINGS, parameters)
    label_features = build_label_features(corpus, context)
    pipeline = ScorerPipeline([scorer], label_features, label_features.frequencies)
    sample_table = pipeline.generate_candidates(batch)
    ranker = build_logistic_ranker(label_features, _WEIGHTS, _INTERCEPT, sample_table)
    manifest = Manifest(
        package_version=__version__,
        description=description,
        vocabulary=summarize_vocabulary(vocabulary),
        training=TrainingSummary(
            file_names=[],
            document_count=0,
            seen_label_count=0,
            labels_per_document=0,
            year_range=None,
            seed=0,
        ),
        validation=None,
        is_single_label=False,
        threshold=_THRESHOLD,
        preset=_PRESET,
    )
    return Model(manifest, vocabulary, dictionary, [scorer], ranker)
