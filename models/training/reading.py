"""Learns to read YAMNet: which of casa's kinds a sound is, given what that network makes of it."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

from casa.conventions import Array
from casa.knowledge_sources.identification.rules import Reading

PENALTY = 0.0125
"""On the squares of the standardised weights, against the mean cross-entropy. It did well on validation clips."""
_LEAST_SPREAD = 0.1
"""Of a feature, as a share of the usual spread, so that one that is nearly always 0 is not blown up."""
_ITERATIONS = 50
_DECIMALS = 3


def fit_reading(features: Array, by_name: Array, kinds: Array) -> Reading:
    """A linear function of the `features` [n, FEATURES] that corrects the logits `by_name` [n, kinds].

    `kinds` [n] holds the true indices. A kind that is not among them gets no correction.
    """
    met, truth = np.unique(kinds, return_inverse=True)
    usual = features.mean(axis=0)
    spread = features.std(axis=0) + _LEAST_SPREAD * features.std(axis=0).mean()
    inputs = np.column_stack([(features - usual) / spread, np.ones(len(features))]).astype(np.float32)
    is_true = np.eye(len(met), dtype=np.float32)[truth]
    prior = by_name[:, met].astype(np.float32)

    def loss(flat: Array) -> tuple[float, Array]:
        weights = flat.reshape(-1, len(met)).astype(np.float32)
        said = log_softmax(prior + inputs @ weights, axis=1)
        cross_entropy = -(said * is_true).sum(dtype=float) / len(inputs)
        slope = inputs.T @ (np.exp(said) - is_true) / len(inputs) + 2 * PENALTY * weights
        return float(cross_entropy + PENALTY * flat @ flat), slope.ravel().astype(float)

    start = np.zeros(inputs.shape[1] * len(met))
    best = minimize(loss, start, jac=True, options={"maxiter": _ITERATIONS}, method="L-BFGS-B").x.reshape(-1, len(met))
    weights, biases = np.zeros((len(usual), by_name.shape[1])), np.zeros(by_name.shape[1])
    weights[:, met] = (best[:-1] / spread[:, None]).round(_DECIMALS)
    biases[met] = best[-1] - usual @ weights[:, met]
    return Reading(weights=weights.tolist(), biases=biases.round(_DECIMALS).tolist())
