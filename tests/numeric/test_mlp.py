import numpy as np

from semindex.numeric.mlp import MlpInputs, MlpSettings, fit_mlp


def test_fit_mlp_recovers_probabilities_that_depend_on_every_input():
    generator = np.random.default_rng(0)
    candidate_features = generator.normal(size=(3000, 8, 2)).astype(np.float32)
    document_features = np.column_stack([np.ones(3000), generator.normal(size=3000)])
    document_features = document_features.astype(np.float32)
    embedding_indices = generator.integers(0, 2, (3000, 8, 2)).astype(np.uint32) + np.uint32([0, 2])
    logits = (
        np.abs(candidate_features[..., 0]) * 2
        - document_features[:, 1:]
        - 2.0 * embedding_indices[..., 0]
    )
    probabilities = 1 / (1 + np.exp(-logits))
    targets = (generator.random(probabilities.shape) < probabilities).astype(np.int8)
    targets[generator.random(probabilities.shape) < 0.3] = -1
    inputs = MlpInputs(candidate_features, document_features, embedding_indices)

    training_batches = [(inputs, targets[..., None])]
    settings = MlpSettings(16, 8, epoch_count=10)
    mlp = fit_mlp(training_batches, settings, embedding_count=4, corpus_size=3000, seed=0)

    assert np.abs(mlp.predict_probabilities(inputs)[..., 0] - probabilities).mean() < 0.03


def test_fit_mlp_does_not_overfit_a_small_corpus():
    generator = np.random.default_rng(0)
    shape = (500, 16)

    def make_random_inputs():
        candidate_features = generator.normal(size=(*shape, 8)).astype(np.float32)
        embedding_indices = generator.integers(0, 300, (*shape, 2)).astype(np.uint32)
        return MlpInputs(candidate_features, np.ones((500, 1), np.float32), embedding_indices)

    inputs = make_random_inputs()
    targets = (generator.random((*shape, 1)) < 0.2).astype(np.int8)
    settings = MlpSettings(96, 32, epoch_count=8)
    mlp = fit_mlp([(inputs, targets)], settings, embedding_count=300, corpus_size=500, seed=0)

    assert np.abs(mlp.predict_probabilities(make_random_inputs()) - 0.2).mean() < 0.1
