"""The public `Indexer` class.

Training modules are imported inside `train` and `learn`, so that prediction does not load them.
"""

from collections.abc import Iterable, Iterator

from semindex.data.coercion import DocumentLike, Documents, coerce_document, coerce_documents
from semindex.data.document import Document
from semindex.data.suggestion import Evidence, Suggestion
from semindex.data.vocabulary import Vocabulary
from semindex.errors import SemindexError
from semindex.formats.reader import Reader
from semindex.indexing.manifest import Manifest
from semindex.indexing.model import Model, get_model_components, load_model, save_model
from semindex.indexing.predictor import Predictor, SelectedLabels
from semindex.indexing.preset import Preset
from semindex.indexing.selection import SelectionRule, build_selection_rule, list_strings
from semindex.numeric.jit import IntArray
from semindex.scorers.options import DEFAULT_AIDS, Aids
from semindex.storage.model_directory import STARTER_DIRECTORY, compute_model_size
from semindex.storage.vocabularies import resolve_vocabulary
from semindex.utils.files import AnyPath, coerce_path
from semindex.utils.progress import ProgressCallback, ignore_progress
from semindex.utils.resources import resolve_thread_count


class Indexer:
    """Assign headings to documents. Create one with `load` or `train`. It is thread-safe."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._predictor = Predictor(model)

    @classmethod
    def load(cls, path: AnyPath | None = None, *, device: str = "auto") -> Indexer:
        """Load a saved model, by default the starter MeSH model. A network runs on `device`."""
        return cls(load_model(STARTER_DIRECTORY if path is None else coerce_path(path), device))

    @classmethod
    def train(
        cls,
        documents: Documents | None = None,
        vocabulary: Vocabulary | AnyPath | None = None,
        *,
        preset: str | Preset = "default",
        seed: int = 0,
        threads: int | None = None,
        skip_unknown_labels: bool = False,
        description: str = "",
        progress: ProgressCallback = ignore_progress,
        aids: Aids = DEFAULT_AIDS,
        memory: int | str | None = None,
        cluster: str | None = None,
    ) -> Indexer:
        """Train on labeled `documents`. Without `vocabulary`, their labels define it.

        `vocabulary` may be a path, or "mesh" for the packaged one. With a vocabulary and no
        `documents`, the model only matches names, and any training option is an error.
        `aids` configures a preset that has a network. `memory` is a limit such as "8GB", and
        `cluster` is the address of a Dask scheduler.
        """
        from semindex.corpus.training_context import TrainingContext

        if vocabulary is not None:
            vocabulary = resolve_vocabulary(vocabulary)
        if documents is None:
            from semindex.indexing.vocabulary_model import build_vocabulary_model

            if vocabulary is None:
                raise SemindexError(
                    "nothing to learn from; provide labeled documents, a vocabulary or both"
                )
            resolve_thread_count(threads)  # only validates it: this path uses one thread
            _reject_training_options(
                aids,
                preset=preset != "default",
                seed=seed != 0,
                skip_unknown_labels=skip_unknown_labels,
                memory=memory is not None,
                cluster=cluster is not None,
            )
            return cls(build_vocabulary_model(vocabulary, description))

        from semindex.indexing.presets import get_preset
        from semindex.indexing.training import train_model

        context = TrainingContext(
            seed=seed,
            thread_count=threads,
            checkpoints=aids.get_checkpoint_options(),
            report_status=aids.report,
        )
        model = train_model(
            documents,
            vocabulary,
            get_preset(preset) if isinstance(preset, str) else preset,
            aids.get_network_options(),
            context,
            skip_unknown_labels=skip_unknown_labels,
            description=description,
            progress=progress,
            memory=memory,
            cluster_address=cluster,
        )
        return cls(model)

    def learn(
        self,
        documents: Documents,
        vocabulary: Vocabulary | AnyPath | None = None,
        *,
        threads: int | None = None,
    ) -> Indexer:
        """Return a new indexer that is updated with `documents`. This one is not modified.

        Labels that the model lacks are added. `vocabulary` may supply their names and synonyms.
        """
        from semindex.indexing.incremental import update_model

        source_name = "the new documents"
        if isinstance(documents, Reader):
            source_name = documents.name
            documents = documents.list_current_documents()
        extra_vocabulary = None if vocabulary is None else resolve_vocabulary(vocabulary)
        model = update_model(
            self._model,
            list(coerce_documents(documents)),
            extra_vocabulary,
            source_name=source_name,
            thread_count=threads,
        )
        return Indexer(model)

    @property
    def can_learn(self) -> bool:
        """Whether the model's scorers support `learn`."""
        return self._model.supports_update

    @property
    def is_low_latency(self) -> bool:
        """Whether one abstract takes about a millisecond."""
        return all(scorer.is_low_latency for scorer in self._model.scorers)

    def save(self, path: AnyPath) -> None:
        """Write the model to a new directory, or replace the model in an existing one."""
        save_model(self._model, coerce_path(path))

    @property
    def size(self) -> int:
        """The model's size on disk, in bytes."""
        return compute_model_size(get_model_components(self._model))

    @property
    def manifest(self) -> Manifest:
        """The model's training summary, settings and validation scores."""
        return self._model.manifest

    @property
    def vocabulary(self) -> Vocabulary:
        """The headings that the model can assign."""
        return self._model.vocabulary

    @property
    def label_frequencies(self) -> IntArray:
        """The number of training documents with each concept, in vocabulary order."""
        return self._model.ranker.label_features.frequencies

    def suggest(
        self,
        documents: Documents,
        *,
        limit: int | None = None,
        threshold: float | None = None,
        only: Iterable[str] | str = (),
        exclude: Iterable[str] | str = (),
        explain: bool = False,
        major: bool = False,
        threads: int | None = None,
    ) -> Iterator[Suggestion]:
        """Return a stream of one suggestion for each document, in input order.

        By default, a suggestion has the headings that the model assigns. `limit` selects that many
        of the best instead, and `threshold` all with at least that score. `only` and `exclude` take
        headings, tree branches and "check-tags". `explain` fills each heading's `evidence`, and
        `major` its `major`.
        """
        selection_rule = build_selection_rule(
            self.manifest,
            self.vocabulary,
            self._predictor.is_assignable,
            limit=limit,
            threshold=threshold,
            only=only,
            exclude=exclude,
        )
        return self._predictor.generate_suggestions(
            coerce_documents(documents),
            selection_rule,
            threads,
            with_evidence=explain,
            with_major_probability=major,
        )

    def evidence(
        self, document: DocumentLike, headings: Iterable[str] | str
    ) -> dict[str, Evidence]:
        """Return the evidence in `document` for each id in `headings`, whether suggested or not.

        Ids that are not in the vocabulary are omitted.
        """
        heading_ids = list_strings(headings, "headings")
        return self._predictor.explain_headings(coerce_document(document, 1), heading_ids)

    def predict_batches(
        self, documents: Iterable[Document], selection_rule: SelectionRule, thread_count: int | None
    ) -> Iterator[SelectedLabels]:
        """Return a stream of each batch's selected labels, as arrays."""
        return self._predictor.predict_batches(documents, selection_rule, thread_count)


def _reject_training_options(aids: Aids, **is_set_by_name: bool) -> None:
    """Raise if any option is set that a model built from a vocabulary alone would ignore."""
    option_names = [name for name, is_set in is_set_by_name.items() if is_set]
    option_names += [
        f"aids.{name}"
        for name, default in DEFAULT_AIDS._asdict().items()
        if name != "report" and getattr(aids, name) != default
    ]
    if option_names:
        raise SemindexError(
            f"{', '.join(option_names)} would be ignored without documents, since a model built "
            "from a vocabulary alone only matches names; add labeled documents or omit the option"
        )
