"""Arithmetic that takes floats or arrays, so that one formula is quick for both.

NumPy takes a microsecond for each operation on a single number; Python takes a twentieth of that.
"""

import math
from typing import Any

import numpy as np

#: A float, or an array of them.
type Number = Any


def divide(numerator: Number, denominator: Number) -> Number:
    """Division that gives infinity or NaN for a divisor of 0, without a warning."""
    if isinstance(numerator, np.ndarray) or isinstance(denominator, np.ndarray):
        with np.errstate(divide="ignore", invalid="ignore"):
            return numerator / denominator
    return numerator / denominator if denominator else numerator * math.inf


def safe_sqrt(square: Number) -> Number:
    """The square root of something that only rounding can have made negative."""
    if isinstance(square, np.ndarray):
        return np.sqrt(np.maximum(square, 0))
    return 0.0 if square < 0 else math.sqrt(square)


def select_where(condition: Any, if_true: Number, if_false: Number) -> Number:
    if isinstance(condition, np.ndarray):
        return np.where(condition, if_true, if_false)
    return if_true if condition else if_false


def get_maximum(a: Number, b: Number) -> Number:
    return select_where(b > a, b, a)


def get_minimum(a: Number, b: Number) -> Number:
    return select_where(b < a, b, a)


def compute_log(value: Number) -> Number:
    return np.log(value) if isinstance(value, np.ndarray) else math.log(value)


def expit(logit: Number) -> Number:
    """The probability with these log odds."""
    if isinstance(logit, np.ndarray):
        return 1 / (1 + np.exp(np.minimum(-logit, 700)))
    return 1 / (1 + math.exp(min(-logit, 700)))
