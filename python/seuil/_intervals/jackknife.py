"""A jackknife variance over two classes, and its degrees of freedom. Each function takes numbers
or arrays."""

import math
from collections.abc import Sequence

from seuil._intervals.arithmetic import Number, get_maximum, get_minimum, safe_sqrt, select_where

#: A sum of squares below this comes from rounding.
MIN_SQUARES = 1e-28


def scale_squares(
    squares: Sequence[Number],
    fourth_powers: Number,
    class_sizes: Sequence[Number],
    total_count: Number,
) -> tuple[Number, Number]:
    """Returns the variance and Satterthwaite's degrees of freedom, which are 0 without a variance.
    `squares` are the positives', the negatives' and their cross product."""
    a, b = (1 - 1 / get_maximum(size, 1) for size in class_sizes)
    total = combine_squares(squares, 1, 1, 1)
    excess = get_maximum(compute_concentration(total, fourth_powers) - 1 / total_count, 1e-300)
    degrees_of_freedom = select_where(total > MIN_SQUARES, 2 / excess, 0.0)
    return combine_squares(squares, a, b, safe_sqrt(a * b)), degrees_of_freedom


def combine_squares(
    squares: Sequence[Number], positive: Number, negative: Number, cross: Number
) -> Number:
    """Returns the sum of the three `squares`, each times its factor."""
    return get_maximum(squares[0] * positive + squares[1] * negative + 2 * squares[2] * cross, 0.0)


def compute_concentration(squares: Number, fourth_powers: Number) -> Number:
    """One over the effective number of clusters who make up a variance, from the sums of two
    powers of their influences."""
    divisor = select_where(squares > MIN_SQUARES, squares, math.inf)
    return fourth_powers / divisor / divisor


def limit_degrees_of_freedom(
    estimate: Number, minimum: float, class_sizes: Sequence[Number]
) -> Number:
    """Satterthwaite's `estimate`, from `minimum` to the effective number of clusters less 2."""
    return get_maximum(get_minimum(get_maximum(estimate, minimum), sum(class_sizes) - 2), 1.0)
