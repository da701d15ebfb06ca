"""The classifier of the RDSM paper: a linear SVM for each class, over tags instead of words."""

from semindex.corpus.corpus import NoteCorpus
from semindex.corpus.training_context import TrainingContext
from semindex.numeric.jit import IntArray
from semindex.numeric.svm import fit_svm
from semindex.scorers.candidates import Candidates, TokenAttributions
from semindex.scorers.options import NetworkOptions
from semindex.scorers.rdsm.base import TagScorerSettings, TagWeightScorer
from semindex.scorers.rdsm.tag_encoder import fit_tag_encoder
from semindex.scorers.rdsm.tag_weights import ClassTagWeights, TagWeights
from semindex.text.batch import Batch


class SemanticTagSettings(TagScorerSettings, frozen=True, tag="tags"):
    """`cost` is the SVM's C, relative to the default of SVM-light, which the paper uses."""

    cost: float = 1.0


class SemanticTagScorer(TagWeightScorer[SemanticTagSettings, TagWeights]):
    """Its feature is the SVM's margin."""

    settings_type = SemanticTagSettings
    parameters_type = TagWeights
    evidence_type = "words"

    @classmethod
    def fit_parameters(
        cls,
        settings: SemanticTagSettings,
        corpus: NoteCorpus,
        context: TrainingContext,
        options: NetworkOptions,
    ) -> TagWeights:
        encoder = fit_tag_encoder(settings.tag_settings, corpus, context)
        costs = settings.cost, settings.cost

        def fit_class(label: int) -> ClassTagWeights:
            tag_index = encoder.find_shared_tags(corpus.shards, label)
            features = encoder.encode_shards(corpus.shards, label, tag_index)
            is_positive = corpus.class_masks[label]
            weights, intercept = fit_svm(features, is_positive, costs, [context.seed, label])
            return ClassTagWeights(tag_index.hashes, weights, intercept)

        classes = list(context.map_local(fit_class, range(len(corpus.class_masks))))
        return TagWeights.from_classes(encoder, classes)

    @property
    def feature_count(self) -> int:
        return 1

    @property
    def tag_weights(self) -> TagWeights:
        return self.parameters

    def score_candidates(self, batch: Batch, candidates: Candidates, max_candidates: int) -> None:
        self.parameters.add_candidates(batch, candidates, max_candidates)

    def explain_labels(
        self, batch: Batch, document_indices: IntArray, labels: IntArray
    ) -> TokenAttributions:
        return self.parameters.compute_attributions(batch, document_indices, labels)
