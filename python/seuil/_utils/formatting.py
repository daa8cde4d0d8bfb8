"""Number and text formats."""

import math
import re
from collections.abc import Callable, Sequence
from typing import Protocol

import numpy as np

# A difference from 0 or 1 below this comes from rounding.
_ROUNDING_ERROR = 1e-13

# A spreadsheet evaluates a cell that starts like this as a formula, unless it is a number.
_FORMULA = re.compile(r"(?!-[0-9]+(\.[0-9]+)?\Z)(\s*[=+\-@\uff1d\uff0b\uff0d\uff20]|[\t\r\n])")


type Formatter = Callable[[float], str]


class HasBounds(Protocol):
    """A value with an interval."""

    @property
    def value(self) -> float: ...
    @property
    def low(self) -> float: ...
    @property
    def high(self) -> float: ...


def escape_control_characters(text: str) -> str:
    """Escapes control characters, so that a user's text cannot send terminal commands."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def escape_formula(text: str) -> str:
    """Returns a cell of a CSV file that a spreadsheet shows as `text`, and does not evaluate."""
    return "'" + text if _FORMULA.match(text) else text


def format_count(value: float) -> str:
    is_integer = isinstance(value, int | np.integer) or (abs(value) < 1e15 and value == int(value))
    return f"{int(value):,}" if is_integer else f"{value:,.6g}"


def format_fraction(numerator: float, denominator: float) -> str:
    return f"{format_count(numerator)}/{format_count(denominator)}"


def format_decimal(value: float, digits: int = 3) -> str:
    """Formats with `digits` decimals, or more if the value would round to 0 or 1."""
    if math.isnan(value):
        return "NaN"
    if _ROUNDING_ERROR < abs(value) < 0.001:
        return f"{value:.{digits - 1}g}"
    return f"{value:.{_count_decimals(value, digits)}f}"


def format_percent(value: float, digits: int = 3) -> str:
    """Formats a fraction as a percentage, with extra digits if it would round to 0% or 100%."""
    return "NaN" if math.isnan(value) else f"{value:.{_count_decimals(value, digits) - 2}%}"


def format_amount(value: float, digits: int = 3) -> str:
    """Formats with `digits` significant digits, and every digit before the decimal point."""
    if math.isnan(value):
        return "NaN"
    if abs(value) < 1e15 and (value % 1 == 0 or abs(value) >= 10 ** (digits - 1)):
        return f"{value:,.0f}"
    return f"{value:#.{digits}g}".removesuffix(".")


def format_exact_percent(fraction: float) -> str:
    """Formats a fraction that the user supplied as a percentage, without rounding it."""
    return f"{100 * float(fraction):.10g}%"


def format_count_with_noun(number: int, noun: str) -> str:
    """Formats a count and its noun, such as "1 case" or "1,200 cases"."""
    return f"{number:,} {noun}" + "s" * (number != 1)


def join_with_and(items: Sequence[str]) -> str:
    """Joins items as "a", "a and b" or "a, b and c"."""
    return " and ".join(filter(None, [", ".join(items[:-1]), items[-1]]))


def _count_decimals(value: float, digits: int) -> int:
    """Returns the number of decimals, at least `digits`, that distinguishes `value` from 0 and
    1."""
    while _ROUNDING_ERROR < min(value, 1 - value) < 10**-digits:
        digits += 1
    return digits


def format_bounds(estimate: HasBounds, formatter: Formatter) -> tuple[str, str]:
    """A value and its bounds as text, with enough digits for the bounds to differ."""
    if math.isnan(estimate.low):
        return formatter(estimate.value), "" if math.isnan(estimate.value) else "no interval"
    numbers = estimate.value, estimate.low, estimate.high
    value, low, high = map(formatter, numbers)
    for candidate in (format_decimal, format_percent, format_amount):
        digits = 3
        while (
            formatter is candidate and low == high and estimate.low < estimate.high and digits < 12
        ):
            digits += 1
            value, low, high = (candidate(number, digits) for number in numbers)
    if (
        formatter in (format_decimal, format_percent)
        and 0 <= estimate.low <= estimate.value <= estimate.high <= 1
    ):
        # A bound gets at most one digit more than the value needs to differ from 0 and 1.
        limit = 10.0 ** -(_count_decimals(estimate.value, 3) + 1)
        if _ROUNDING_ERROR < estimate.low < limit < estimate.value:
            low = f"<{formatter(limit)}"
        if _ROUNDING_ERROR < 1 - estimate.high < limit < 1 - estimate.value:
            high = f">{formatter(1 - limit * (1 + 1e-6))}"
    return value, f"{low} to {high}"


def format_estimate(estimate: HasBounds, formatter: Formatter) -> str:
    value, bounds = format_bounds(estimate, formatter)
    return f"{value} ({bounds})" if bounds else value


def format_p_value(value: float) -> str:
    return "<0.001" if value < 0.001 else format_decimal(value)
