"""The work on rows behind intervals and tests. A unit is a cluster, or else a row."""

from collections.abc import Sequence
from typing import Any, Protocol, final, type_check_only

import numpy as np
from numpy.typing import NDArray
from seuil._core import Area, Rule, Table

type _Counts = NDArray[Any]
type _Floats = NDArray[np.float64]
type _Flags = NDArray[np.bool_]
type _Ranks = NDArray[np.uint32]
type _Seeds = NDArray[np.uint64]

@type_check_only
class _ClusterIndex(Protocol):
    @property
    def codes(self) -> NDArray[np.uint32]: ...
    @property
    def count(self) -> int: ...

@type_check_only
class _Cohort(Protocol):
    @property
    def positive(self) -> _Flags: ...
    @property
    def weights(self) -> _Floats | None: ...
    @property
    def clusters(self) -> _ClusterIndex | None: ...

__all__ = [
    "AreaVariance",
    "BinResiduals",
    "CellRatio",
    "CellSums",
    "Choices",
    "ClassSize",
    "Counts",
    "InfluenceSums",
    "LogisticFit",
    "RatioCovariance",
    "Resampler",
    "Scored",
    "Squares",
    "Variances",
    "compute_area_variance",
    "compute_bin_residuals",
    "compute_class_sizes",
    "compute_logistic_influences",
    "compute_loss_influences",
    "compute_ratio_covariance",
    "compute_spline_covariance",
    "compute_variances_at",
    "fit_logistic",
    "fit_score_bound",
    "score_probabilities",
    "sum_cells",
    "sum_squared_influences",
]

@final
class AreaVariance:
    #: Each row's term in the area's linear expansion.
    influences: _Floats
    sums: InfluenceSums

def compute_area_variance(cohort: _Cohort, ranks: _Ranks, table: Table, area: Area) -> AreaVariance:
    """`ranks` are the indices of the rows' scores in `table`."""

def fit_score_bound(
    counts: Sequence[float], values: Sequence[float], critical_value: float
) -> list[float]:
    """The fractions of the cells at the upper score bound for the mean of `values`."""

@final
class Squares:
    """Sums over units: the square of the positives' term, of the negatives', and the product."""

    positive: float
    negative: float
    cross: float

@final
class InfluenceSums:
    plain: Squares
    #: Of the changes from leaving each unit out.
    jackknife: Squares
    fourth_powers: float

def sum_squared_influences(
    cohort: _Cohort, influences: _Floats, minus: _Floats | None = None
) -> InfluenceSums: ...

@final
class ClassSize:
    weight: float
    units: int
    #: The sum of the squares of the units' fractions of that weight.
    concentration: float
    #: The least weight of a row; and the mean, when rows are picked in proportion to weight.
    min_weight: float
    typical_weight: float

def compute_class_sizes(cohort: _Cohort) -> list[ClassSize]:
    """Of the positives, then of the negatives."""

@final
class CellRatio:
    """What a row of each of eight cells adds to a numerator and to a denominator.

    A cell's number is 1 for a negative, plus 2 if the first model flags it, plus 4 if the second.
    """

    def __new__(cls, numerator: Sequence[float], denominator: Sequence[float]) -> CellRatio: ...

@final
class CellSums:
    cells: list[float]
    #: Each cell's least row weight, and its mean row weight, weighted by itself.
    min_weights: list[float]
    typical_weights: list[float]

def sum_cells(cohort: _Cohort, first: _Flags, second: _Flags | None = None) -> CellSums: ...

@final
class RatioCovariance:
    #: Between the ratios, summed over the changes from leaving each unit out.
    covariance: list[list[float]]
    fourth_powers: list[float]
    #: Kish's effective number of units in each ratio's denominator.
    effective_units: list[float]

def compute_ratio_covariance(
    cohort: _Cohort,
    sums: CellSums,
    ratios: Sequence[CellRatio],
    first: _Flags,
    second: _Flags | None = None,
) -> RatioCovariance: ...

@final
class Variances:
    positive: _Floats
    negative: _Floats
    cross: _Floats

def compute_variances_at(
    cohort: _Cohort, ranks: _Ranks, cuts: _Ranks, *, by_class: bool
) -> Variances:
    """At each ascending cut, as `RatioCovariance.covariance` for the true and the false positives,
    as fractions of their class or of all rows."""

@final
class Scored:
    logits: _Floats
    #: These three are weighted sums; `expected` is that of the probabilities.
    squared_error: float
    log_loss: float
    expected: float

def score_probabilities(cohort: _Cohort, probabilities: _Floats) -> Scored: ...
def compute_loss_influences(
    cohort: _Cohort, probabilities: _Floats, term: Sequence[float], total_weight: float
) -> _Floats:
    """A linear function of each row, times its fraction of the weight. `term` has the coefficients
    of the squared error, the log loss, the label and the probability, and then a constant."""

@final
class BinResiduals:
    bins: NDArray[np.uint32]
    #: Each row's label minus its probability and its bin's gap, times its fraction of the weight.
    residuals: _Floats
    #: Those times the sign of the bin's gap.
    signed: _Floats
    #: For each bin, the sum of the squared residuals, and its expectation under true probabilities.
    squares: list[float]
    expected: list[float]

def compute_bin_residuals(
    cohort: _Cohort, probabilities: _Floats, edges: _Floats, gaps: _Floats, total_weight: float
) -> BinResiduals:
    """`edges` are the ascending lower ends of all bins but the first."""

@final
class LogisticFit:
    intercept: float
    slope: float
    #: The row of the inverse information for the slope, or for the intercept if the slope is fixed.
    inverse: list[float]

def fit_logistic(
    cohort: _Cohort, logits: _Floats, intercept: float, slope: float, *, is_slope_free: bool
) -> LogisticFit | None:
    """Newton's method from this line. None if it does not converge."""

def compute_logistic_influences(
    cohort: _Cohort, logits: _Floats, intercept: float, slope: float, inverse: Sequence[float]
) -> _Floats:
    """Each row's influence on the coefficient that has this row of the inverse information."""

def compute_spline_covariance(
    cohort: _Cohort,
    scores: _Floats,
    lowest: _Floats,
    risks: _Floats,
    leverages: _Floats,
    influences: _Floats,
) -> list[list[float]]:
    """The covariance of a regression on cells of scores. Each cell has its lowest score, its
    fitted risk, the leverage of a unit of weight, and a residual's pull on each coefficient."""

@final
class Counts:
    tp: _Floats
    fp: _Floats
    positives: _Floats
    negatives: _Floats

@final
class Choices:
    #: The number of each chosen cut, or -1 where none meets the rule.
    cuts: NDArray[np.int64]
    left_out: Counts

@final
class Resampler:
    """Gives one result for each seed. `tp` and `fp` are rows of the unweighted sweep."""

    def __new__(
        cls, cohort: _Cohort, ranks: _Ranks, tp: _Counts, fp: _Counts, *, stratified: bool
    ) -> Resampler: ...
    def areas(self, tp: _Counts, fp: _Counts, area: Area, seeds: _Seeds) -> _Floats: ...
    def partial_areas(self, tp: _Counts, fp: _Counts, max_fpr: float, seeds: _Seeds) -> _Floats: ...
    def counts(self, tp: int, fp: int, seeds: _Seeds) -> Counts: ...
    def choices(self, tp: _Counts, fp: _Counts, rule: Rule, seeds: _Seeds) -> Choices: ...
