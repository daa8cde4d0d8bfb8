"""The metrics of every group, as the columns of a table."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self, cast

import numpy as np

from seuil import _core
from seuil._inputs.dtypes import FLOAT64
from seuil._inputs.input_columns import InputColumns
from seuil._inputs.scalars import round_threshold
from seuil._intervals.auc_bounds import compute_independent_auc_bounds
from seuil._intervals.confusion_intervals import COUNT_NAMES, PROPORTIONS, ConfusionIntervals
from seuil._intervals.estimate import get_tail_probability, validate_confidence_level
from seuil._intervals.statistic import Bounds
from seuil._sweep.confusion import Confusion, compute_total_cost, make_confusion
from seuil._sweep.group_thresholds import get_thresholds, to_threshold_mapping
from seuil._sweep.policy_rules import get_cost_rule, has_row_costs
from seuil._sweep.rates import RATE_NAMES
from seuil._sweep.rule_compilation import validate_rule
from seuil._sweep.rule_queries import is_kernel_rule
from seuil._sweep.rules import AnyRule
from seuil._sweep.sweeps_record import SweepsRecord
from seuil._typing import Array

_RANKING_METRICS = ("roc_auc", "average_precision", "eer")
_CURVE_METRICS = ("positives", "negatives", "prevalence", *_RANKING_METRICS)
_CUT_METRICS = ("threshold", *COUNT_NAMES, *RATE_NAMES, "cost")
_DEFAULT_METRICS = ("positives", "negatives", "roc_auc")


@dataclass
class TableRequest:
    """The validated arguments of `Sweeps.table`."""

    metrics: Sequence[str]
    threshold: Any
    rule: AnyRule | None
    confidence_level: float | None

    def __post_init__(self) -> None:
        self.metrics = [self.metrics] if isinstance(self.metrics, str) else list(self.metrics)
        if not self.metrics:
            has_cut = self.threshold is not None or self.rule is not None
            self.metrics = _DEFAULT_METRICS + ("threshold", *COUNT_NAMES) * has_cut
        if self.rule is not None:
            validate_rule(self.rule)
        if self.threshold is not None and self.rule is not None and not get_cost_rule(self.rule):
            raise ValueError(
                "pass a threshold or a rule, not both. Beside a threshold, a rule must be a "
                "seuil.Cost, which gives the costs."
            )
        if has_row_costs(self.rule):
            raise TypeError(
                f"{self.rule!r} has a cost for each row, and only counts are known here. Pass each "
                "row's cost of an error as sample_weight, with Cost(fn=1, fp=1)."
            )
        if self.confidence_level is not None:
            self.confidence_level = validate_confidence_level(self.confidence_level)
        for name in self.metrics:
            self._validate_metric(name)
        if self.confidence_level is not None and not {*PROPORTIONS, "roc_auc"} & {*self.metrics}:
            raise ValueError(
                "confidence_level gives intervals for proportions and 'roc_auc', and none is "
                "requested. For another metric, use seuil.bootstrap on each group."
            )

    @property
    def needs_only_counts(self) -> bool:
        """Whether every metric follows from the counts at one threshold."""
        is_scalar = isinstance(self.threshold, int | float | np.floating)
        return is_scalar and set(self.metrics).isdisjoint(_RANKING_METRICS)

    def _validate_metric(self, name: str) -> None:
        if name not in _CURVE_METRICS + _CUT_METRICS:
            choices = ", ".join(dict.fromkeys(_CURVE_METRICS + _CUT_METRICS))
            raise ValueError(f"{name!r} is not a metric. Choose from {choices}.")
        if name == "cost" and get_cost_rule(self.rule) is None:
            raise ValueError("'cost' is that of a rule. Pass rule=seuil.Cost(...).")
        if name in _CURVE_METRICS or self.threshold is not None:
            return
        if self.rule is None:
            raise ValueError(f"{name!r} is measured at a cut. Say which with threshold= or rule=.")
        if name in PROPORTIONS and self.confidence_level is not None:
            raise ValueError(
                f"an interval for {name!r} does not hold at a threshold that was chosen on the "
                "same rows. Choose on other rows, and pass the result as threshold=."
            )


def make_group_table(record: SweepsRecord, request: TableRequest) -> dict[str, Array]:
    if request.confidence_level is not None and any(b.tables.is_weighted for b in record.blocks):
        raise ValueError(
            "these counts are weighted, and an interval from counts alone does not hold for "
            "weights. Leave out confidence_level, or use seuil.measure with `by`."
        )
    return _add_metrics(record.key_columns, request, record, None)


def count_groups(
    rows: InputColumns, codes: Array, group_count: int, request: TableRequest
) -> Array:
    """Returns a row of tn, fn, fp and tp for each group of unweighted rows, with no sort."""
    threshold = round_threshold(request.threshold, rows.dtype)
    return rows.run(_core.Rows.count_groups_at, codes, group_count, threshold).reshape(-1, 4)


def make_count_table(
    key_columns: dict[str, Array], cells: Array, request: TableRequest
) -> dict[str, Array]:
    """`cells` are from `count_groups`, in the order of the keys."""
    tn, fn, fp, tp = np.ascontiguousarray(cells.T)
    counts = make_confusion(tp, fp, tp + fn, fp + tn)
    cut = _GroupCuts(np.full(len(cells), float(request.threshold)), counts)
    return _add_metrics(key_columns, request, None, cut)


def _add_metrics(
    key_columns: dict[str, Array],
    request: TableRequest,
    record: SweepsRecord | None,
    cut: _GroupCuts | None,
) -> dict[str, Array]:
    """Needs `record` or `cut`. The second is computed from the first if some metric needs it."""
    columns = {name: values.copy() for name, values in key_columns.items()}
    level = request.confidence_level
    for name in dict.fromkeys(request.metrics):
        if record is not None and name in _CURVE_METRICS:
            added = {name: compute_curve_metric(record, name)}
        else:
            cut = cut or _GroupCuts.from_request(cast("SweepsRecord", record), request)
            added = {name: cut.compute_metric(name, request.rule)}
        if level is not None and (name in PROPORTIONS or name == "roc_auc"):
            if name in PROPORTIONS:
                counts = _count_classes(cast("SweepsRecord", record)) if cut is None else cut.counts
                estimate = ConfusionIntervals(counts, level).interval(name)
                bounds = estimate.low, estimate.high
            else:
                bounds = _compute_auc_bounds(cast("SweepsRecord", record), added[name], level)
            low, high = (np.where(np.isnan(added[name]), np.nan, bound) for bound in bounds)
            added |= {f"{name}_low": low, f"{name}_high": high}
        if conflicts := added.keys() & columns.keys():
            raise ValueError(f"a key column is also called {conflicts.pop()!r}. Rename it.")
        columns |= added
    return columns


def compute_curve_metric(record: SweepsRecord, name: str) -> Array:
    """Returns one of the metrics that need no threshold, for each key."""
    if name == "eer":
        return record.map_blocks(_core.Tables.compute_equal_error_rates)
    if name in ("roc_auc", "average_precision"):
        kind = _core.Area.ROC if name == "roc_auc" else _core.Area.PRECISION
        return record.map_blocks(lambda tables: tables.areas(kind))
    if name == "prevalence":
        return np.array(_count_classes(record).prevalence)
    return record.map_blocks(lambda tables: getattr(tables.at(np.empty(0), each=False), name))


class _GroupCuts(NamedTuple):
    """Each key's threshold, which is NaN if it has none, and its counts there."""

    thresholds: Array
    counts: Confusion

    @classmethod
    def from_request(cls, record: SweepsRecord, request: TableRequest) -> Self:
        threshold, rule = request.threshold, request.rule
        if threshold is None and is_kernel_rule(rule):
            thresholds = record.select_thresholds(rule)
        elif threshold is None and rule is not None:
            choices = record.select_choices(rule, None, omits_errors=True)
            thresholds = get_thresholds(choices, record.names)
        elif np.ndim(threshold) == 0 and not isinstance(threshold, Mapping):
            thresholds = np.full(len(record.order), round_threshold(threshold, FLOAT64))
        elif (by_key := to_threshold_mapping(threshold, record.names)) is not None:
            thresholds = get_thresholds(by_key, record.names)
        else:
            raise TypeError("threshold must be one number, or a mapping with one for each key.")
        known = np.where(np.isnan(thresholds), 0, thresholds)
        return cls(thresholds, make_confusion(*record.count_at(known, each=True)))

    def compute_metric(self, name: str, rule: AnyRule | None) -> Array:
        if name == "threshold":
            return self.thresholds
        cost_rule, is_unknown = get_cost_rule(rule), np.isnan(self.thresholds)
        values = (
            compute_total_cost(self.counts, cost_rule)
            if cost_rule and name == "cost"
            else getattr(self.counts, name)
        )
        return np.where(is_unknown, np.nan, values) if is_unknown.any() else np.array(values)


def _count_classes(record: SweepsRecord) -> Confusion:
    return make_confusion(*record.count_at(np.array(np.inf), each=False))


def _compute_auc_bounds(record: SweepsRecord, values: Array, confidence_level: float) -> Bounds:
    counts = _count_classes(record)
    sums = record.map_blocks(lambda t: t.sum_auc_changes(t.areas(_core.Area.ROC)).reshape(-1, 3))
    is_defined, bounds = ~np.isnan(values), np.full((2, len(values)), np.nan)
    if is_defined.any():
        sizes = counts.positives[is_defined], counts.negatives[is_defined]
        bounds[:, is_defined] = compute_independent_auc_bounds(
            values[is_defined], sizes, sums[is_defined].T, get_tail_probability(confidence_level)
        )
    return bounds[0], bounds[1]
