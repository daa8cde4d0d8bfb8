"""A decision function from scores and a threshold."""

import math

import numpy as np

from seuil._typing import Array

# Beyond the log-odds of every float strictly between 0 and 1.
_MAX_LOG_ODDS = 750.0


def compute_margins(scores: Array, threshold: float, is_probability: bool) -> Array:
    """Finite numbers that rise with the scores, and cross 0 at the threshold."""
    if is_probability:
        # Subtracting the threshold itself would merge probabilities below 1e-17.
        return _compute_log_odds(scores) - _compute_log_odds(np.array(threshold))
    if math.isfinite(threshold):
        return scores - threshold
    sign = -math.copysign(1, threshold)
    return np.asarray(sign * np.exp(np.arcsinh(sign * scores)))


def _compute_log_odds(probabilities: Array) -> Array:
    clipped = np.clip(probabilities, 0, 1)
    with np.errstate(divide="ignore"):
        log_odds: Array = np.log(clipped) - np.log1p(-clipped)
    return np.clip(log_odds, -_MAX_LOG_ODDS, _MAX_LOG_ODDS)
