"""The Rust extension. Nothing here is public; `_inputs` prepares and explains every argument."""

from collections.abc import Sequence
from typing import Any, ClassVar, final

import numpy as np
from numpy.typing import NDArray
from seuil._core import columns, stats

type _Array = NDArray[Any]
type _Numbers = _Array | columns.Column
type _Operand = _Numbers | float
# Two label values, each as (integer, float, is positive).
type _Classes = Sequence[tuple[int, float, bool]]
# Positives, negatives.
type _Totals = tuple[float, float]

__all__ = [
    "VERSION",
    "Area",
    "AreaSum",
    "BadRows",
    "Best",
    "Bests",
    "MergeQueue",
    "PartitionSketch",
    "Ranked",
    "Rate",
    "Ratio",
    "Rows",
    "Rule",
    "Table",
    "Tables",
    "ThresholdCounts",
    "apply_logistic_map",
    "are_within",
    "columns",
    "compute_net_benefits",
    "compute_predictive_values",
    "count_reached_thresholds",
    "count_threads",
    "cpus",
    "interpolate",
    "limit_this_thread",
    "stats",
    "sweep_columns",
    "tune",
]

VERSION: str

class BadRows(ValueError): ...

@final
class Area:
    ROC: ClassVar[Area]
    PRECISION: ClassVar[Area]
    def combine_sums(self, area_sums: Sequence[AreaSum], totals: _Totals) -> float: ...

@final
class Rate:
    """A function of a 2x2 table."""

    SENSITIVITY: ClassVar[Rate]
    SPECIFICITY: ClassVar[Rate]
    PPV: ClassVar[Rate]
    NPV: ClassVar[Rate]
    FPR: ClassVar[Rate]
    FNR: ClassVar[Rate]
    ACCURACY: ClassVar[Rate]
    BALANCED_ACCURACY: ClassVar[Rate]
    F1: ClassVar[Rate]
    MCC: ClassVar[Rate]
    YOUDEN: ClassVar[Rate]
    LR_POSITIVE: ClassVar[Rate]
    LR_NEGATIVE: ClassVar[Rate]
    DIAGNOSTIC_ODDS_RATIO: ClassVar[Rate]
    ALARM_RATE: ClassVar[Rate]
    IOU: ClassVar[Rate]
    LIFT: ClassVar[Rate]
    KAPPA: ClassVar[Rate]
    PREVALENCE: ClassVar[Rate]
    @staticmethod
    def f_beta(beta: float) -> Rate: ...
    @staticmethod
    def cost(miss: float, alarm: float) -> Rate: ...
    @staticmethod
    def ppv_at(prevalence: float) -> Rate: ...
    @staticmethod
    def npv_at(prevalence: float) -> Rate: ...
    def compute_at_cuts(self, tp: _Array, fp: _Array, totals: _Totals) -> NDArray[np.float64]: ...
    def compute_each(self, cells: Sequence[NDArray[np.float64]]) -> NDArray[np.float64]:
        """The rate of each of several tables, from six columns in the order that `of` takes."""

    def of(
        self, tp: float, fp: float, misses: float, tn: float, positives: float, negatives: float
    ) -> float: ...

@final
class Ratio:
    """What a miss and a false alarm are worth: as integers, and scaled to at most 1."""

    def __new__(cls, miss: int, alarm: int, scaled_miss: float, scaled_alarm: float) -> Ratio: ...

@final
class Rule:
    """A way to choose among cuts."""

    @staticmethod
    def cost(ratio: Ratio) -> Rule: ...
    @staticmethod
    def rate_cost(ratio: Ratio) -> Rule: ...
    @staticmethod
    def f_beta(ratio: Ratio) -> Rule: ...
    @staticmethod
    def min_sensitivity(target: float) -> Rule: ...
    @staticmethod
    def min_specificity(target: float) -> Rule: ...
    @staticmethod
    def min_ppv(target: float) -> Rule: ...
    @staticmethod
    def max_alarm_rate(target: float) -> Rule: ...
    @staticmethod
    def min_npv(target: float) -> Rule: ...
    @staticmethod
    def max_alarms(target: float) -> Rule: ...
    @staticmethod
    def equal_errors() -> Rule: ...
    @staticmethod
    def any_cut() -> Rule:
        """The rule under which every cut ties."""

    @staticmethod
    def highest_cut() -> Rule:
        """The highest cut that meets limits which also allow every lower one."""

    @staticmethod
    def lowest_cut() -> Rule:
        """The lowest cut that meets limits which also allow every higher one."""

    def without_limits(self) -> Rule: ...
    def within(self, other: Rule) -> Rule:
        """This rule, with the limits of another as well."""

    def applies_to(self, totals: _Totals) -> bool: ...
    def find_best_among(self, tp: _Array, fp: _Array, totals: _Totals) -> list[int]:
        """The positions of the cuts that tie for best. They may be in any order."""

def count_threads() -> int:
    """The most threads that a call from this thread uses."""

def limit_this_thread() -> None:
    """Makes every later call from this thread run on it alone."""

# Settings, for tests and benchmarks

def cpus() -> list[str]:
    """The instruction sets that work here, the fastest last."""

def tune(*, cpu: str | None = None, tiny: bool = False) -> None:
    """Chooses an instruction set; `tiny` sends small inputs through the large-input code."""

# Rows

@final
class Rows:
    """Columns of one length, which each call checks as it reads them. Bad values give `BadRows`."""

    def __new__(
        cls,
        labels: _Numbers,
        classes: _Classes | None,
        scores: _Numbers,
        weights: _Numbers | None = None,
        mask: _Numbers | None = None,
    ) -> Rows: ...
    @property
    def labels(self) -> _Numbers: ...
    @property
    def scores(self) -> _Numbers: ...
    @property
    def weights(self) -> _Numbers | None: ...
    @property
    def mask(self) -> _Numbers | None: ...
    def sweep(self) -> Table: ...
    def sweep_groups(self, codes: NDArray[np.uint32], count: int) -> Tables: ...
    @staticmethod
    def sweep_each(columns: Sequence[Rows]) -> Tables | None:
        """The tables of rows of one length and kind, or None if some row is bad."""

    def rank(self) -> Ranked: ...
    def area(self, kind: Area) -> float: ...
    def best(self, rule: Rule) -> Best | None: ...
    def confusion(self, thresholds: NDArray[np.float64]) -> ThresholdCounts: ...
    def confusion_at(self, threshold: float) -> ThresholdCounts: ...
    def count_groups_at(
        self, codes: NDArray[np.uint32], count: int, threshold: float
    ) -> NDArray[np.int64]:
        """For each group in turn, its tn, fn, fp and tp. Weights are not read."""

    def decode(self) -> Rows:
        """Read-only copies of the rows that count: booleans, float scores and weights."""

    def decode_into(
        self, labels: NDArray[np.uint8], scores: _Array, weights: NDArray[np.float64], start: int
    ) -> int:
        """Copies the rows that count to these arrays from `start`, and returns their number."""

    def sketch_partition(self, size: int) -> PartitionSketch: ...

def sweep_columns(
    labels: Sequence[_Numbers],
    scores: Sequence[_Numbers],
    weights: _Numbers | None,
    masks: Sequence[_Numbers],
) -> Tables | None:
    """As `Rows.sweep_each`, for labels of 0 and 1. One column of labels or one mask serves all."""

# Tables

@final
class Table:
    """Counts at falling thresholds. `totals` are the sweep's, if this is only part of one."""

    def __new__(cls, thresholds: _Array, tp: _Array, fp: _Array) -> Table: ...
    @staticmethod
    def from_counts(scores: _Numbers, positives: _Numbers, negatives: _Numbers) -> Table:
        """The table of aggregated rows, with integer counts if all of those are integers."""

    def __len__(self) -> int: ...
    @property
    def positives(self) -> float: ...
    @property
    def negatives(self) -> float: ...
    @property
    def thresholds(self) -> _Array: ...
    def column(self, positive: bool) -> _Array:
        """tp or fp, expanded anew if the table is compact."""

    def locate(self, requested: NDArray[np.float64]) -> NDArray[np.intp]:
        """The row that flags the same scores as each threshold."""

    def locate_ranks(self, ranks: NDArray[np.intp]) -> NDArray[np.intp]:
        """The first row that flags at least each number of rows; the length if none does."""

    def at(self, threshold: float) -> ThresholdCounts: ...
    def at_rows(self, rows: NDArray[np.intp]) -> ThresholdCounts: ...
    def rate(self, rate: Rate) -> NDArray[np.float64]: ...
    def area(self, kind: Area) -> float: ...
    def compute_partial_roc_auc(self, max_fpr: float) -> float: ...
    def compute_equal_error_rate(self) -> float: ...
    def sum_area(self, kind: Area, totals: _Totals) -> AreaSum: ...
    def best(self, rule: Rule, totals: _Totals | None = None) -> Best | None: ...
    def find_open_spans(self, rule: Rule) -> list[int]:
        """Each `i` for which an optimum could lie between rows `i` and `i + 1`."""

    def drop_intermediate(self, *, keep_slope_changes: bool) -> Table:
        """Keeps the rows where the slope of the ROC curve changes, or else where tp does."""

    def hull(self) -> Table: ...
    @staticmethod
    def merge(tables: Sequence[Table]) -> Table: ...

@final
class Tables:
    """Several tables end to end. `starts` has the first row of each but the first."""

    def __new__(
        cls, thresholds: _Array, tp: _Array, fp: _Array, starts: Sequence[int]
    ) -> Tables: ...
    @staticmethod
    def of_one(table: Table) -> Tables: ...
    @staticmethod
    def from_steps(
        thresholds: _Array, steps: NDArray[np.uint8], large_steps: NDArray[np.int64]
    ) -> Tables:
        """The inverse of `to_steps`. Each threshold of infinity starts a table."""

    def to_steps(self) -> tuple[NDArray[np.uint8], NDArray[np.int64]] | None:
        """The positives and the negatives that each cut adds, interleaved, with 255 standing for
        the next of the large steps. None with weights."""

    @staticmethod
    def merge_parts(
        tables: Sequence[Tables],
        sources: NDArray[np.intp],
        starts: NDArray[np.intp],
        ends: NDArray[np.intp],
    ) -> Tables:
        """Table `i` pools `sources[starts[i]:ends[i]]`, which index the parts of all `tables`."""

    @property
    def is_weighted(self) -> bool: ...
    def sum_auc_changes(self, aucs: NDArray[np.float64]) -> NDArray[np.float64]:
        """Three sums for each table, over the changes in its AUC from leaving out each row: of the
        positives' squares, of the negatives' squares, and of all fourth powers."""

    def __len__(self) -> int: ...
    @property
    def end_to_end(self) -> Table: ...
    def part(self, part: int) -> Table: ...
    def lengths(self) -> NDArray[np.intp]: ...
    def areas(self, kind: Area) -> NDArray[np.float64]: ...
    def compute_partial_roc_aucs(self, max_fpr: float) -> NDArray[np.float64]: ...
    def compute_equal_error_rates(self) -> NDArray[np.float64]: ...
    def at(self, thresholds: NDArray[np.float64], *, each: bool) -> ThresholdCounts:
        """Every table's counts at all the thresholds or, with `each`, at its own."""

    def best(
        self, rules: list[Rule | None], indices: NDArray[np.intp], candidates: NDArray[np.float64]
    ) -> Bests:
        """Each part's choice by the rule at its index, among descending `candidates` if any."""

@final
class MergeQueue:
    """Tables waiting to be merged. Merging changes its form, and never its rows."""

    def __new__(cls) -> MergeQueue: ...
    def __len__(self) -> int: ...
    def plus(self, tables: Tables) -> MergeQueue: ...
    def joined(self, other: MergeQueue) -> MergeQueue: ...
    def compact_if_needed(self) -> None: ...
    def merge_all(self) -> Tables | None: ...

# Elementwise functions. Each gives a float if all its operands are numbers, and else an array.

def compute_predictive_values(
    likelihood: _Operand, other_likelihood: _Operand, prevalence: _Operand, is_positive: bool
) -> Any:
    """The probability that a prediction is right, from its likelihood in the predicted class and in
    the other."""

def compute_net_benefits(tp: _Operand, fp: _Operand, total: _Operand, risk: _Operand) -> Any: ...
def interpolate(scores: _Operand, knots: NDArray[np.float64], values: NDArray[np.float64]) -> Any:
    """Straight between the values at rising knots, and level beyond them."""

def apply_logistic_map(
    scores: _Operand, intercept: float, slope: float, ends: Sequence[float], bounds: Sequence[float]
) -> Any:
    """Probabilities moved along a line on the logit scale. `ends` are what 0 and 1 become."""

def are_within(values: _Numbers, low: float, high: float, allows_nan: bool = False) -> bool: ...
def count_reached_thresholds(
    scores: _Numbers, lower: float, upper: float | None = None
) -> NDArray[np.uint8]:
    """For each score, 0, 1 or 2. An invalid one gives `BadRows`."""

# Results

@final
class ThresholdCounts:
    """The counts at some cuts, and the class totals: numbers for one, and arrays for several."""

    @property
    def tp(self) -> Any: ...
    @property
    def fp(self) -> Any: ...
    @property
    def positives(self) -> Any: ...
    @property
    def negatives(self) -> Any: ...

@final
class Best:
    @property
    def ties(self) -> _Array: ...
    @property
    def counts(self) -> ThresholdCounts: ...

@final
class Bests:
    """Table `i` has the ties from `bounds[i]` up to `bounds[i + 1]`, which may be none."""

    @property
    def ties(self) -> _Array: ...
    @property
    def bounds(self) -> NDArray[np.intp]: ...
    @property
    def counts(self) -> ThresholdCounts: ...

@final
class Ranked:
    """The unweighted table, and the table row of each input row."""

    @property
    def table(self) -> Table: ...
    @property
    def ranks(self) -> NDArray[np.uint32]: ...

@final
class PartitionSketch:
    """A fingerprint that adds up modulo 2**64, and a mergeable sample of the distinct scores."""

    @property
    def fingerprint(self) -> int: ...
    @property
    def sample(self) -> NDArray[np.float64]: ...

@final
class AreaSum:
    """The part of an area between the first and the last of some rows."""

    def __new__(cls, scaled: int, weighted: float) -> AreaSum: ...
