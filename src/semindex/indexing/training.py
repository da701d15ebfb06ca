"""Train a model: read the documents, shard them, cross-validate, and assemble the result."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import msgspec
import numpy as np

from semindex._version import __version__
from semindex.corpus.allowlist import Allowlist, build_allowlist
from semindex.corpus.corpus import Corpus, get_label_names
from semindex.corpus.document_store import open_document_store
from semindex.corpus.examples import Example, build_examples, check_seed
from semindex.corpus.folds import FoldAssignment, assign_folds
from semindex.corpus.patients import count_patients
from semindex.corpus.sharding import Redaction, build_shards
from semindex.corpus.training_context import TrainingContext
from semindex.data.coercion import Documents
from semindex.data.vocabulary import Vocabulary
from semindex.formats.reader import Reader
from semindex.indexing.cross_validation import CrossValidator, StepProgress, find_network_indices
from semindex.indexing.manifest import Manifest, TrainingSummary, summarize_vocabulary
from semindex.indexing.model import Model
from semindex.indexing.preset import Preset, resolve_preset
from semindex.indexing.resource_plan import check_disk_space, parse_memory_size, plan_resources
from semindex.indexing.year_range import compute_covered_years
from semindex.numeric.lazy_sequence import LazySequence
from semindex.scorers.options import NetworkOptions
from semindex.storage.array_cache import ArrayCache
from semindex.storage.checkpoints import prepare_stage_directory
from semindex.utils.dask_executor import connect_cluster
from semindex.utils.progress import ProgressCallback, ignore_progress
from semindex.utils.resources import get_memory_limit, resolve_thread_count
from semindex.utils.temporary import create_temporary_directory
from semindex.utils.torchrun import exit_if_secondary_rank, is_secondary_rank

_MAX_IN_MEMORY_CHARACTER_COUNT = 30_000_000
# Part of the run key. Increase it when a cached tuple changes within one package version.
_CACHE_LAYOUT_VERSION = 2


def train_model(
    documents: Documents,
    vocabulary: Vocabulary | None,
    preset: Preset,
    options: NetworkOptions,
    context: TrainingContext,
    *,
    skip_unknown_labels: bool = False,
    description: str = "",
    progress: ProgressCallback = ignore_progress,
    memory: int | str | None = None,
    cluster_address: str | None = None,
) -> Model:
    """Return a model. Threads, memory, the cluster and the documents' order do not affect it.

    This function supplies the `cluster` and the `cache` of `context`.
    """
    check_seed(context.seed)
    preset = resolve_preset(preset, options, vocabulary)
    thread_count = resolve_thread_count(context.thread_count)
    memory_limit = get_memory_limit() if memory is None else parse_memory_size(memory)
    # Fail before reading if not even one document fits.
    plan_resources(
        memory_limit, thread_count, preset, concept_count=len(vocabulary or ()), document_count=1
    )
    source_name = "the training data"
    file_names = []
    if isinstance(documents, Reader):
        source_name = documents.name
        file_names = [Path(path).name for path in documents.paths]

    def report_count(document_count: int) -> None:
        progress(f"Reading ({document_count:,} documents)", 0, 1)

    with (
        connect_cluster(cluster_address) as cluster,
        open_document_store(documents, context.checkpoints.directory, report_count) as store,
    ):
        examples, vocabulary = build_examples(
            store, vocabulary, skip_unknown_labels=skip_unknown_labels, source_name=source_name
        )
        return _fit_model(
            examples,
            vocabulary,
            preset,
            options,
            replace(context, thread_count=thread_count, cluster=cluster),
            memory_limit=memory_limit,
            progress=progress,
            file_names=file_names,
            description=description,
        )


def _fit_model(
    examples: LazySequence[Example],
    vocabulary: Vocabulary,
    preset: Preset,
    options: NetworkOptions,
    context: TrainingContext,
    *,
    memory_limit: int,
    progress: ProgressCallback,
    file_names: list[str],
    description: str,
) -> Model:
    has_network = bool(find_network_indices(preset))
    assignment = assign_folds(
        examples, len(vocabulary), preset.holdout_size, context.seed, reserve_holdout=has_network
    )
    vocabulary_summary = summarize_vocabulary(vocabulary)
    character_count = int(assignment.character_counts.sum())
    plan = plan_resources(
        memory_limit,
        resolve_thread_count(context.thread_count),
        preset,
        concept_count=len(vocabulary),
        document_count=len(examples),
        character_count=character_count,
    )
    allowlist = None
    redaction = None
    patient_count: int | msgspec.UnsetType = msgspec.UNSET
    if assignment.has_patients:
        progress("Counting patients", 0, 1)
        documents = assignment.examples.map_items(lambda example: example.document)
        patient_count, has_missing_ids = count_patients(documents, has_crf=options.crf is not None)
        allowlist = build_allowlist(
            documents, use_bigrams=preset.terms.use_bigrams, public_only=has_missing_ids
        )
        redaction = Redaction(allowlist, np.unique(get_label_names(vocabulary).stems))

    run_key = _compute_run_key(
        preset, context.seed, vocabulary_summary.sha256, assignment, allowlist
    )
    with _open_cache(run_key, context, character_count) as cache:
        context = replace(context, thread_count=plan.thread_count, cache=cache)
        steps = StepProgress(progress, preset, len(assignment.folds))
        dictionary, shards = build_shards(
            assignment,
            preset.terms,
            replace(context, report_status=steps.report_status),
            keep_vectors_mapped=plan.keep_vectors_mapped,
            redaction=redaction,
        )
        steps.complete_step()
        corpus = Corpus(list(shards.values()), vocabulary, dictionary, allowlist=allowlist)
        validator = CrossValidator(
            preset, corpus, list(shards), assignment, context, options, steps
        )
        networks = validator.fit_networks()
        exit_if_secondary_rank()
        ranker, thresholds, validation = validator.fit_validated_ranker(networks)
        scorers = validator.fit_scorers(networks, range(0), "Learning from all documents")

    label_frequencies = ranker.label_features.frequencies
    tuned_settings = tuple(scorer.settings for scorer in scorers)
    manifest = Manifest(
        package_version=__version__,
        description=description,
        vocabulary=vocabulary_summary,
        training=TrainingSummary(
            file_names=file_names,
            document_count=len(examples),
            seen_label_count=int(np.count_nonzero(label_frequencies)),
            labels_per_document=round(int(label_frequencies.sum()) / len(examples), 2),
            year_range=assignment.year_range,
            seed=context.seed,
            patient_count=patient_count,
            covered_years=compute_covered_years(assignment.years),
        ),
        validation=validation,
        is_single_label=validator.is_single_label,
        threshold=thresholds.heading,
        major_threshold=thresholds.major_topic,
        preset=msgspec.structs.replace(preset, scorers=tuned_settings),
    )
    return Model(manifest, vocabulary, dictionary, scorers, ranker)


def _compute_run_key(
    preset: Preset,
    seed: int,
    vocabulary_sha256: str,
    assignment: FoldAssignment,
    allowlist: Allowlist | None,
) -> str:
    """Return a hash of everything that the cached stages depend on."""
    inputs = [__version__, _CACHE_LAYOUT_VERSION, preset, seed, vocabulary_sha256]
    digest = hashlib.sha256(msgspec.json.encode([*inputs, assignment.digest]))
    if allowlist is not None:
        digest.update(allowlist.forms.hashes.tobytes())
        digest.update(allowlist.terms.hashes.tobytes())
    return digest.hexdigest()[:24]


@contextmanager
def _open_cache(
    run_key: str, context: TrainingContext, character_count: int
) -> Iterator[ArrayCache]:
    """Yield a cache in the checkpoint directory, a temporary directory or, if small, memory."""
    checkpoint_directory = None if is_secondary_rank() else context.checkpoints.directory
    is_small = character_count < _MAX_IN_MEMORY_CHARACTER_COUNT
    if is_small and checkpoint_directory is None and context.cluster is None:
        yield ArrayCache()
        return
    with create_temporary_directory() as cache_directory:
        if checkpoint_directory is not None:
            cache_directory = prepare_stage_directory(
                checkpoint_directory, run_key, resume=context.checkpoints.resume
            )
        check_disk_space(cache_directory, character_count)
        if context.cluster is not None:
            context.cluster.check_shared_directory(cache_directory)
        yield ArrayCache(cache_directory.resolve())
