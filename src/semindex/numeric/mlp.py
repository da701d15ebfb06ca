"""A multilayer perceptron with two hidden layers that scores each candidate of a document."""

from collections.abc import Iterator
from typing import Annotated, Any, NamedTuple

import msgspec
import numpy as np

from semindex.numeric.jit import Float32Array, IntArray, compile_kernel
from semindex.numeric.stored_name import StoredAs

_MINIBATCH_SIZE = 32  # in documents
_MIN_STEP_COUNT = 400  # a small corpus gets smaller minibatches, to reach this many steps
_WARMUP_STEP_COUNT = 20
_LEARNING_RATE = 0.012
_FINE_TUNING_LEARNING_RATE = 0.0005
_NEW_FEATURE_RATE_FACTOR = 10  # in fine-tuning, for the features whose weights are all zero
_WEIGHT_DECAY = 0.02
_EMBEDDING_DECAY = 0.1
# Below this corpus size, weight decay grows in inverse proportion, up to the maximum factor.
_REFERENCE_CORPUS_SIZE = 40_000
_MAX_WEIGHT_DECAY_FACTOR = 70
_MIN_FEATURE_SCALE = 0.125
_STANDARDIZATION_SAMPLE_SIZE = 2000  # in documents
_EMBEDDING_EPOCH_COUNT = 6


class MlpSettings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    first_layer_size: int = msgspec.field(name="first")
    second_layer_size: int = msgspec.field(name="second")
    epoch_count: int = msgspec.field(name="epochs")


class MlpInputs(NamedTuple):
    """Every document has the same number of candidates, so each is one small matrix product.

    BLAS computes such products on the calling thread, and the result is the same in any batch.
    """

    candidate_features: Float32Array  # shape (documents, candidates, features)
    document_features: Float32Array  # shape (documents, features); the first feature is 1
    embedding_indices: IntArray  # shape (documents, candidates, 2)


# Inputs with their targets, of shape (documents, candidates, outputs): 0, 1, or -1 for unknown.
type TrainingBatch = tuple[MlpInputs, IntArray]


class Mlp(NamedTuple):
    """The first layer sums a candidate's features, its document's, and its two embeddings."""

    candidate_weights: Annotated[Float32Array, StoredAs("from_candidates")]
    document_weights: Annotated[Float32Array, StoredAs("from_documents")]
    embeddings: Annotated[Float32Array, StoredAs("embeddings")]
    hidden_weights: Annotated[Float32Array, StoredAs("hidden")]
    hidden_bias: Annotated[Float32Array, StoredAs("hidden_bias")]
    output_weights: Annotated[Float32Array, StoredAs("output")]
    output_bias: Annotated[Float32Array, StoredAs("output_bias")]

    @classmethod
    def from_logistic_regression(
        cls,
        weights: Float32Array,
        intercept: float,
        document_feature_count: int,
        embedding_count: int,
    ) -> Mlp:
        """Return an MLP whose first output is a logistic regression on the candidate features.

        It uses the identity z = relu(z) - relu(-z).
        """
        arrays = (
            np.outer(weights, [1, -1]),
            np.zeros((document_feature_count, 2)),
            np.zeros((embedding_count, 2)),
            np.eye(2),
            np.zeros(2),
            np.array([[1, 0], [-1, 0]]),
            np.array([intercept, 0]),
        )
        return cls._make(array.astype(np.float32) for array in arrays)

    def absorb_standardization(self, means: Float32Array, scales: Float32Array) -> Mlp:
        """Return a copy whose output for x equals this MLP's for (x - `means`) / `scales`."""
        mlp = Mlp._make(map(np.copy, self))
        mlp.candidate_weights[:] /= scales[:, None]
        mlp.document_weights[0] -= means @ mlp.candidate_weights
        return mlp

    def predict_probabilities(self, inputs: MlpInputs) -> Float32Array:
        """Return an array of shape (documents, candidates, outputs)."""
        return self._compute_activations(inputs)[-1]

    def _compute_activations(
        self, inputs: MlpInputs
    ) -> tuple[Float32Array, Float32Array, Float32Array]:
        first_layer = inputs.candidate_features @ self.candidate_weights
        document_bias = inputs.document_features[:, None] @ self.document_weights
        _apply_embedding_relu(
            first_layer, document_bias[:, 0], self.embeddings, inputs.embedding_indices
        )
        second_layer = first_layer @ self.hidden_weights
        _apply_bias_relu(second_layer, self.hidden_bias)
        logits = second_layer @ self.output_weights + self.output_bias
        return first_layer, second_layer, 1 / (1 + np.exp(-logits.clip(-30, 30)))

    def _compute_gradients(self, inputs: MlpInputs, targets: Float32Array) -> Mlp:
        """Return the gradients of the cross-entropy per document."""
        first_layer, second_layer, probabilities = self._compute_activations(inputs)
        output_deltas = probabilities - targets
        output_deltas *= (targets >= 0) / np.float32(len(targets))
        second_deltas = output_deltas @ self.output_weights.T.copy() * (second_layer > 0)
        first_deltas = second_deltas @ self.hidden_weights.T.copy() * (first_layer > 0)
        embedding_gradients = np.zeros_like(self.embeddings)
        document_deltas = _accumulate_deltas(
            first_deltas, inputs.embedding_indices, embedding_gradients
        )
        return Mlp(
            (inputs.candidate_features.mT @ first_deltas).sum(axis=0),
            inputs.document_features.T @ document_deltas,
            embedding_gradients,
            (first_layer.mT @ second_deltas).sum(axis=0),
            np.einsum("dch->h", second_deltas),
            (second_layer.mT @ output_deltas).sum(axis=0),
            np.einsum("dco->o", output_deltas),
        )


# One value for each field of `Mlp`. Biases do not decay.
_WEIGHT_DECAYS = (
    _WEIGHT_DECAY, _WEIGHT_DECAY, _EMBEDDING_DECAY, _WEIGHT_DECAY, 0.0, _WEIGHT_DECAY, 0.0
)  # fmt: skip


def fit_mlp(
    training_batches: list[TrainingBatch],
    settings: MlpSettings,
    *,
    embedding_count: int,
    corpus_size: int,
    seed: int,
    initial_mlp: Mlp | None = None,
) -> Mlp:
    """Return an MLP trained with AdamW. `training_batches` is emptied, to release its memory.

    `corpus_size` is the number of documents or sentences that the batches are sampled from. An
    `initial_mlp` is fine-tuned with a lower learning rate.
    """
    inputs, targets = _concatenate_batches(training_batches)
    generator = np.random.default_rng(seed)
    features = inputs.candidate_features
    is_unused_feature = ~features.any(axis=(0, 1))

    # Training uses standardized features, and the returned MLP takes raw ones.
    stride = len(targets) // _STANDARDIZATION_SAMPLE_SIZE + 1
    sample = features[::stride][targets[::stride, :, 0] >= 0]
    feature_means = sample.mean(axis=0)
    feature_scales = (2 * sample.std(axis=0)).clip(_MIN_FEATURE_SCALE)
    if initial_mlp:
        feature_scales[~initial_mlp.candidate_weights.any(axis=1)] /= _NEW_FEATURE_RATE_FACTOR
    features -= feature_means
    features /= feature_scales

    # Fine-tuning draws these weights too, because the minibatch order depends on the draws.
    mlp = _initialize_mlp(inputs, targets, settings, embedding_count, generator)
    if initial_mlp:
        mlp = initial_mlp.absorb_standardization(
            -feature_means / feature_scales, 1 / feature_scales
        )
        max_learning_rate = _FINE_TUNING_LEARNING_RATE
        weight_decay_factor: float = 1  # the steps are too small to overfit a small corpus
    else:
        # A feature that is almost constant in training, such as the year, must not keep random
        # weights, which would take effect when it varies.
        mlp.candidate_weights[feature_scales <= _MIN_FEATURE_SCALE] = 0
        mlp.document_weights[~inputs.document_features.any(axis=0)] = 0
        max_learning_rate = _LEARNING_RATE
        weight_decay_factor = min(
            max(_REFERENCE_CORPUS_SIZE / corpus_size, 1), _MAX_WEIGHT_DECAY_FACTOR
        )

    all_moments = [np.zeros((2, weights.size), np.float32) for weights in mlp]
    decays = [decay * weight_decay_factor for decay in _WEIGHT_DECAYS]
    for step, learning_rate_factor, gradients in _generate_steps(
        mlp, inputs, targets, settings.epoch_count, generator
    ):
        learning_rate = max_learning_rate * learning_rate_factor
        for weights, gradient, moments, decay in zip(
            mlp, gradients, all_moments, decays, strict=True
        ):
            _apply_adam(weights.ravel(), gradient.ravel(), moments, step, learning_rate, decay)
    if not initial_mlp:  # later fine-tuning recognizes new features by their exact zeros
        mlp.candidate_weights[is_unused_feature] = 0
    return mlp.absorb_standardization(feature_means, feature_scales)


def fit_embeddings(
    initial_mlp: Mlp, embedding_indices: IntArray, training_batches: list[TrainingBatch], seed: int
) -> Mlp:
    """Return `initial_mlp` with only the embeddings at `embedding_indices` trained further."""
    mlp = initial_mlp._replace(embeddings=initial_mlp.embeddings.copy())
    inputs, targets = _concatenate_batches(training_batches)
    embeddings = mlp.embeddings[embedding_indices]
    moments = np.zeros((2, embeddings.size), np.float32)
    for step, learning_rate_factor, gradients in _generate_steps(
        mlp, inputs, targets, _EMBEDDING_EPOCH_COUNT, np.random.default_rng(seed)
    ):
        gradient = gradients.embeddings[embedding_indices].ravel()
        learning_rate = _LEARNING_RATE * learning_rate_factor
        _apply_adam(embeddings.ravel(), gradient, moments, step, learning_rate, _EMBEDDING_DECAY)
        mlp.embeddings[embedding_indices] = embeddings
    return mlp


def _initialize_mlp(
    inputs: MlpInputs,
    targets: IntArray,
    settings: MlpSettings,
    embedding_count: int,
    generator: np.random.Generator,
) -> Mlp:
    """Return random weights, with each output's bias at the log-odds of its targets."""

    def draw_weights(input_size: int, output_size: int, gain: float) -> Float32Array:
        weights = generator.normal(0, gain / input_size**0.5, (input_size, output_size))
        return weights.astype(np.float32)

    positive_counts = (targets == 1).sum(axis=(0, 1)) + 1
    negative_counts = (targets == 0).sum(axis=(0, 1)) + 1
    return Mlp(
        draw_weights(inputs.candidate_features.shape[2], settings.first_layer_size, 1),
        draw_weights(inputs.document_features.shape[1], settings.first_layer_size, 0.1),
        np.zeros((embedding_count, settings.first_layer_size), np.float32),
        draw_weights(settings.first_layer_size, settings.second_layer_size, 1),
        np.zeros(settings.second_layer_size, np.float32),
        draw_weights(settings.second_layer_size, targets.shape[2], 0.3),
        np.log(positive_counts / negative_counts).astype(np.float32),
    )


def _concatenate_batches(batches: list[TrainingBatch]) -> TrainingBatch:
    """Return one batch. Each of `batches` is removed once copied, to limit peak memory."""
    document_count = sum(len(targets) for _, targets in batches)
    arrays: list[Any] = [
        np.empty((document_count, *array.shape[1:]), array.dtype)
        for array in (*batches[0][0], batches[0][1])
    ]
    offset = 0
    while batches:
        inputs, targets = batches.pop(0)
        for array, batch_array in zip(arrays, (*inputs, targets), strict=True):
            array[offset : offset + len(batch_array)] = batch_array
        offset += len(targets)
    return MlpInputs._make(arrays[:-1]), arrays[-1]


def _generate_steps(
    mlp: Mlp, inputs: MlpInputs, targets: IntArray, epoch_count: int, generator: np.random.Generator
) -> Iterator[tuple[int, float, Mlp]]:
    """Yield each step's 1-based number, learning rate factor and gradients.

    The factor has a linear warm-up and a linear decay.
    """
    order = np.concatenate([generator.permutation(len(targets)) for _ in range(epoch_count)])
    step_count = max(len(order) // _MINIBATCH_SIZE, min(len(order), _MIN_STEP_COUNT))
    for step, rows in enumerate(np.array_split(order, step_count), 1):
        minibatch = MlpInputs(*(array[rows] for array in inputs))
        gradients = mlp._compute_gradients(minibatch, targets[rows].astype(np.float32))
        yield step, min(step / _WARMUP_STEP_COUNT, 1 - step / (step_count + 1)), gradients


@compile_kernel
def _apply_embedding_relu(
    layer: Float32Array,
    document_bias: Float32Array,
    embeddings: Float32Array,
    embedding_indices: IntArray,
) -> None:
    """Add the document's bias and both embeddings to `layer`, and apply ReLU, in place."""
    for document in range(layer.shape[0]):
        for candidate in range(layer.shape[1]):
            first_row = embedding_indices[document, candidate, 0]
            second_row = embedding_indices[document, candidate, 1]
            for unit in range(layer.shape[2]):
                total = layer[document, candidate, unit] + document_bias[document, unit]
                total += embeddings[first_row, unit] + embeddings[second_row, unit]
                layer[document, candidate, unit] = total if total > 0 else np.float32(0)


@compile_kernel
def _apply_bias_relu(layer: Float32Array, bias: Float32Array) -> None:
    for document in range(layer.shape[0]):
        for candidate in range(layer.shape[1]):
            for unit in range(layer.shape[2]):
                total = layer[document, candidate, unit] + bias[unit]
                layer[document, candidate, unit] = total if total > 0 else np.float32(0)


@compile_kernel
def _accumulate_deltas(
    deltas: Float32Array, embedding_indices: IntArray, embedding_gradients: Float32Array
) -> Float32Array:
    """Add `deltas` to the rows of `embedding_gradients` in use, and return each document's sum."""
    document_deltas = np.zeros((deltas.shape[0], deltas.shape[2]), np.float32)
    for document in range(deltas.shape[0]):
        for candidate in range(deltas.shape[1]):
            for row in embedding_indices[document, candidate]:
                for unit in range(deltas.shape[2]):
                    embedding_gradients[row, unit] += deltas[document, candidate, unit]
            for unit in range(deltas.shape[2]):
                document_deltas[document, unit] += deltas[document, candidate, unit]
    return document_deltas


@compile_kernel
def _apply_adam(
    weights: Float32Array,
    gradient: Float32Array,
    moments: Float32Array,
    step: int,
    learning_rate: float,
    weight_decay: float,
) -> None:
    """Apply one AdamW step to `weights` and `moments`, in place."""
    step_size = np.float32(learning_rate * np.sqrt(1 - 0.999**step) / (1 - 0.9**step))
    decay_multiplier = np.float32(1 - learning_rate * weight_decay)
    # This keeps the moments of unused weights from decaying into denormal numbers, which are slow.
    epsilon = np.float32(1e-12)
    for i in range(len(weights)):
        moments[0, i] += np.float32(0.1) * (gradient[i] - moments[0, i] + epsilon)
        moments[1, i] += np.float32(0.001) * (gradient[i] * gradient[i] - moments[1, i] + epsilon)
        weights[i] = decay_multiplier * weights[i] - step_size * moments[0, i] / np.sqrt(
            moments[1, i]
        )
