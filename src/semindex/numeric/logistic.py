"""Logistic regression on a few dense features, for calibrating scores."""

import numpy as np

from semindex.numeric.jit import BoolArray, Float32Array

_L2_PENALTY = 0.1  # keeps the weights finite if the classes are separable


def fit_logistic_regression(features: Float32Array, targets: BoolArray) -> Float32Array:
    """Return the weight of each column of `features`, followed by the intercept."""
    from scipy.optimize import minimize
    from scipy.special import expit

    inputs = np.column_stack([features, np.ones(len(features))])

    def compute_loss_and_gradient(weights: Float32Array) -> tuple[float, Float32Array]:
        logits = inputs @ weights
        log_loss = np.logaddexp(0, logits).sum() - logits[targets].sum()
        gradient = (expit(logits) - targets) @ inputs + 2 * _L2_PENALTY * weights
        return log_loss + _L2_PENALTY * weights @ weights, gradient

    initial_weights = np.zeros(inputs.shape[1])
    result = minimize(compute_loss_and_gradient, initial_weights, jac=True, method="L-BFGS-B")
    return np.asarray(result.x, np.float32)
