"""The text of the sliders for the cost ratio and the prevalence."""

from typing import NamedTuple

from seuil._evaluation.curves import CostGrid, CostOutcome
from seuil._evaluation.terminology import format_threshold
from seuil._report.cells import format_number, format_per_1000
from seuil._utils.formatting import format_percent


class Slider(NamedTuple):
    labels: list[str]
    start: int


class Explorer(NamedTuple):
    ratio: Slider
    prevalence: Slider
    #: By ratio and then by prevalence, the text of each output that the template lists.
    outputs: list[list[list[str]]]


def format_explorer(grid: CostGrid) -> Explorer:
    def format_outcome(outcome: CostOutcome) -> list[str]:
        rates = (format_number(rate, format_percent) for rate in outcome.rates)
        return [
            format_threshold(outcome.threshold),
            *rates,
            *map(format_per_1000, outcome.errors_per_1000),
        ]

    return Explorer(
        Slider([f"{ratio:.4g}" for ratio in grid.ratios], grid.start[0]),
        Slider([*map(format_percent, grid.prevalences)], grid.start[1]),
        [[*map(format_outcome, row)] for row in grid.outcomes],
    )
