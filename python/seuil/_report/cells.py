"""Formatting estimates as the cells of a table."""

import math

from seuil._intervals.confusion_intervals import PROPORTIONS, count_proportion
from seuil._intervals.estimate import Estimate
from seuil._sweep.confusion import Confusion
from seuil._utils.formatting import Formatter, format_bounds, format_fraction, format_percent
from seuil._utils.text_table import Cell

_UNDEFINED = "n/a"


def format_number(value: float, formatter: Formatter) -> str:
    return _UNDEFINED if math.isnan(value) else formatter(value)


def make_estimate_cell(estimate: Estimate | None, formatter: Formatter) -> Cell:
    if estimate is None or math.isnan(estimate.value):
        return Cell(_UNDEFINED)
    return Cell(*format_bounds(estimate, formatter), method=estimate.method)


def make_proportion_cell(counts: Confusion, name: str, estimate: Estimate | None = None) -> Cell:
    """Returns a rate with its numerator and denominator, and with its interval if given."""
    fraction = format_fraction(*count_proportion(counts, PROPORTIONS[name]))
    if estimate is None:
        return Cell(format_number(getattr(counts, name), format_percent), fraction=fraction)
    return make_estimate_cell(estimate, format_percent)._replace(fraction=fraction)


def format_per_1000(value: float) -> str:
    """Formats as an integer, except that a small value keeps two digits."""
    return _UNDEFINED if math.isnan(value) else f"{value:.2g}" if value < 10 else f"{value:,.0f}"


def format_points(difference: float) -> str:
    """Formats a difference between two proportions in percentage points."""
    sign = "+" if difference > 0 else "-" if difference < 0 else ""
    return sign + format_percent(abs(difference)).removesuffix("%")
