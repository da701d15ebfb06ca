"""The public class for tagging notes."""

from collections.abc import Iterable, Iterator

from semindex.corpus.examples import check_seed
from semindex.corpus.training_context import TrainingContext
from semindex.data.coercion import Documents
from semindex.data.note_fields import coerce_notes
from semindex.data.tagged_note import TaggedNote
from semindex.data.vocabulary import Vocabulary
from semindex.errors import SemindexError
from semindex.formats.reader import Reader
from semindex.notes.contexts import ConceptFinder
from semindex.notes.examples import build_note_examples
from semindex.notes.model import (
    NoteManifest,
    NoteModel,
    get_note_components,
    load_note_model,
    save_note_model,
)
from semindex.notes.predictor import SentencePredictor
from semindex.notes.preset import NotePreset, resolve_note_preset
from semindex.notes.rules import ClassRules
from semindex.scorers.options import DEFAULT_AIDS, Aids
from semindex.storage.model_directory import compute_model_size
from semindex.storage.vocabularies import resolve_vocabulary
from semindex.utils.dask_executor import connect_cluster
from semindex.utils.files import AnyPath, coerce_path
from semindex.utils.progress import ProgressCallback, ignore_progress


class NoteTagger:
    """Tags the sentences of notes. Create one with `train` or `load`. It is thread-safe."""

    def __init__(self, model: NoteModel) -> None:
        self._model = model
        self.predictor = SentencePredictor(model)

    @classmethod
    def load(cls, path: AnyPath, *, device: str = "auto") -> NoteTagger:
        """Open the model in the directory `path`. Its networks run on `device`."""
        return cls(load_note_model(coerce_path(path), device))

    @classmethod
    def train(
        cls,
        records: Documents,
        unlabelled: Documents = (),
        *,
        preset: str | NotePreset = "default",
        exclusive: Iterable[Iterable[str]] = (),
        seed: int = 0,
        threads: int | None = None,
        description: str = "",
        progress: ProgressCallback = ignore_progress,
        aids: Aids = DEFAULT_AIDS,
        cluster: str | None = None,
    ) -> NoteTagger:
        """Train on annotated notes or labeled sentences. `unlabelled` is read once.

        `exclusive` lists sets of labels of which a note gets only the one with the highest score.
        If `cluster` is a Dask scheduler's address, the unlabeled text is sent there to be counted.
        """
        # These import scorer implementations, which a loaded model may not need.
        from semindex.notes.presets import get_note_preset
        from semindex.notes.training import NoteTrainer

        if isinstance(preset, str):
            preset = get_note_preset(preset)
        check_seed(seed)
        if aids.crf:
            raise SemindexError("a notes model cannot use crf (--crf): a CRF stores rare words")
        options = aids.get_network_options()
        preset = resolve_note_preset(preset, options)
        source_name = records.name if isinstance(records, Reader) else "the training data"
        examples, scheme = build_note_examples(coerce_notes(records), exclusive, source_name)
        with connect_cluster(cluster) as executor:
            context = TrainingContext(
                seed=seed,
                thread_count=threads,
                cluster=executor,
                checkpoints=aids.get_checkpoint_options(),
                report_status=aids.report,
            )
            trainer = NoteTrainer(preset, options, context, progress)
            return cls(trainer.train_model(examples, scheme, coerce_notes(unlabelled), description))

    def save(self, path: AnyPath) -> None:
        """Write the model to a new directory, or over a previous model."""
        save_note_model(self._model, coerce_path(path))

    @property
    def size(self) -> int:
        """The number of bytes that the model takes on disk."""
        return compute_model_size(get_note_components(self._model))

    @property
    def manifest(self) -> NoteManifest:
        """The training summary, classes, settings and validation scores."""
        return self._model.manifest

    @property
    def rules(self) -> list[ClassRules]:
        """The best single tags and words of each class."""
        return self._model.rules

    def tag(
        self,
        records: Documents,
        *,
        explain: bool = False,
        concepts: Vocabulary | AnyPath | None = None,
        threads: int | None = None,
        cluster: str | None = None,
    ) -> Iterator[TaggedNote]:
        """Yield one result for each record, in order.

        `explain` adds the words and tags that support each label. `concepts` is a vocabulary, a
        path or "mesh", whose matched names are listed in the contexts that contain them. If
        `cluster` is a Dask scheduler's address, the records are sent there.
        """
        return self.predictor.tag_records(
            records,
            explain=explain,
            concept_finder=None
            if concepts is None
            else ConceptFinder(resolve_vocabulary(concepts)),
            thread_count=threads,
            cluster_address=cluster,
        )
