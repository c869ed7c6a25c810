"""Logistic regression on shares, which scikit-learn does not take as targets."""

import numpy as np

from canopy_spray.base.arrays import Array

_PRIOR_VARIANCE = 10.0
_SETTLED = 0.02


def sigmoid(log_odds: Array) -> Array:
    return np.asarray(0.5 + 0.5 * np.tanh(log_odds / 2))


def fit_rule(rows: Array, targets: Array, weights: Array, start: Array | None = None) -> Array:
    """By Newton's method. `rows @ rule` are then the log-odds."""

    def loss(rule: Array) -> float:
        log_odds = rows @ rule
        misfit = np.logaddexp(0, log_odds) - targets * log_odds
        return float(weights @ misfit + rule @ rule / _PRIOR_VARIANCE / 2)

    rule = np.zeros(rows.shape[1], np.float32) if start is None else start
    prior = np.eye(len(rule), dtype=np.float32) / _PRIOR_VARIANCE
    for _ in range(30):
        chances, before = sigmoid(rows @ rule), loss(rule)
        bend = (rows.T * (weights * chances * (1 - chances))) @ rows + prior
        step = np.linalg.solve(bend, rows.T @ (weights * (targets - chances)) - prior @ rule)
        while np.abs(step).max() > _SETTLED and loss(rule + step) > before:
            step /= 2  # from a sure but wrong start, a whole step overshoots
        rule = rule + step
        if np.abs(step).max() <= _SETTLED:
            break
    return rule


def with_ones(rows: Array) -> Array:
    """The last number of a rule is then its offset."""
    return np.hstack([rows, np.ones((len(rows), 1), np.float32)])
