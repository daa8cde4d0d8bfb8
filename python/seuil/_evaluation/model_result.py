"""The result for one model on the whole test table."""

import math
from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from seuil._evaluation.columns import Columns
from seuil._evaluation.dataset import Dataset
from seuil._evaluation.limit_checks import LimitCheck, check_limit
from seuil._evaluation.misclassified import Mistakes, sort_errors
from seuil._evaluation.model_metrics import Figures
from seuil._evaluation.policy_record import ThresholdSelection, count_non_probabilities, get_cache
from seuil._evaluation.predictions import Predictions, are_decisions
from seuil._evaluation.review_band import ReviewBandResult, UpperThreshold, measure_band
from seuil._evaluation.site_check import (
    SiteCheck,
    SiteOnlyBaseline,
    check_sites,
    estimate_across_sites,
)
from seuil._evaluation.terminology import format_threshold
from seuil._intervals.estimate import Difference, Estimate
from seuil._stats.areas import make_unpaired_auc_difference
from seuil._stats.calibration import Calibration, compute_calibration
from seuil._sweep.confusion import Choice, ClusteredConfusion, Confusion, compute_total_cost
from seuil._sweep.rates import grid
from seuil._sweep.rule_queries import get_limits
from seuil._sweep.sweep import Sweep
from seuil._typing import Array
from seuil._utils.extras import set_public_module
from seuil._utils.formatting import format_count_with_noun
from seuil._utils.records import Record, get_record


@set_public_module
@dataclass(frozen=True, eq=False)
class NetBenefit(Record):
    """The decision curve, as in `model.net_benefit`. Flagging nobody gives 0.

    Attributes
    ----------
    risk : ndarray
        The threshold probabilities, from 0.01 to 0.99.
    model, flag_everyone : ndarray
        The net benefit at each of them.
    """

    risk: Array
    model: Array
    flag_everyone: Array


@set_public_module
@dataclass(frozen=True)
class GroupDifference(Record):
    """One group's figures minus those of the largest group, as in `model.group_differences`.

    The intervals take the two groups for different patients.

    Attributes
    ----------
    reference
        The name of the largest group.
    sensitivity, specificity, auc : Difference
        Each with its interval and `p_value`.
    """

    reference: Any
    sensitivity: Difference
    specificity: Difference
    auc: Difference


@dataclass(frozen=True, eq=False)
class ModelPredictions(Predictions, tag="model predictions"):
    """The record behind `ModelResult`."""

    dataset: Dataset
    columns: Columns
    #: None unless a policy chose this model's threshold.
    policy: ThresholdSelection | None
    site_baseline: SiteOnlyBaseline | None
    #: None without a review band.
    upper: UpperThreshold | None = None

    @cached_property
    def curve(self) -> Sweep:
        """The sweep whose counts reject an interval from counts alone, if the rows are
        clustered."""
        confusion_type = Confusion if self.samples.clusters is None else ClusteredConfusion
        return Sweep(*get_record(self.statistics.curve)[:3], confusion_type)


@set_public_module
@dataclass(frozen=True, repr=False, eq=False)
class ModelResult(Figures):
    """One model's `Figures` on the whole test table, as in `result.models["cnn"]`.

    Attributes
    ----------
    name
        The model's name.
    threshold : float
        The score from which a case is flagged: `inf` flags no row, and `-inf` everyone.
    is_decision : bool
        Whether the column is a decision already made, which is measured as it stands.
    fold_thresholds : dict or None
        From `cross_evaluate`, the threshold at which each fold was judged. `threshold` is then
        the one to deploy, chosen on all rows.
    """

    name: Any
    threshold: float
    is_decision: bool
    fold_thresholds: dict[Hashable, float] | None
    _record: ModelPredictions

    @property
    def validation(self) -> Choice | None:
        """The counts and the exact cut on validation; None if no policy chose this model."""
        return None if self._record.policy is None else self._record.policy.validation[self.name]

    @property
    def validation_curve(self) -> Sweep | None:
        """The sweep on validation; None without a policy, or with one loaded from a file."""
        cache = get_cache(self._record.policy)
        return None if cache is None else cache.curves[self.name]

    @property
    def test_curve(self) -> Sweep:
        """The sweep on test."""
        return self._record.curve

    @property
    def flag_everyone(self) -> Confusion:
        """The counts on test of flagging every case."""
        return self.test_curve.at(-math.inf)

    @property
    def flag_nobody(self) -> Confusion:
        """The counts on test of flagging no case."""
        return self.test_curve.at(math.inf)

    @property
    def flag_everyone_cost(self) -> float | None:
        """What flagging every case costs, in the same terms as `cost`."""
        return self._compute_baseline_cost(all_positive=True)

    @property
    def flag_nobody_cost(self) -> float | None:
        """What flagging no case costs, in the same terms as `cost`."""
        return self._compute_baseline_cost(all_positive=False)

    @cached_property
    def limits(self) -> list[LimitCheck]:
        """Each limit of the rule, with its status on test."""
        limits = get_limits(self._record.settings.rule)
        return [check_limit(self, limit, self._get_validation_weight()) for limit in limits]

    @cached_property
    def review_band(self) -> ReviewBandResult | None:
        """The three zones of two thresholds; None with one threshold."""
        if self._record.upper is None:
            return None
        return measure_band(
            self._record, self.threshold, self._record.upper, self._get_validation_weight()
        )

    @cached_property
    def across_sites(self) -> dict[str, Estimate] | None:
        """The main estimates with intervals clustered by site, for a population of sites like
        these. None with fewer than two sites."""
        if self._record.site_baseline is None or len(self._record.site_baseline.sites.values) < 2:
            return None
        return estimate_across_sites(self, self._record.site_baseline.sites)

    @cached_property
    def missed(self) -> Mistakes:
        """The positives that are not flagged, from the lowest score."""
        return self._list_mistakes(missed=True)

    @cached_property
    def false_alarms(self) -> Mistakes:
        """The negatives that are flagged, from the highest score."""
        return self._list_mistakes(missed=False)

    @cached_property
    def groups(self) -> dict[Any, dict[Any, Figures]]:
        """For the site and each `by` column, each group's metrics. The missing group is None."""
        return {
            column: {name: Figures(self._record.take(group)) for name, group in groups.items()}
            for column, groups in self._record.dataset.subgroups.items()
        }

    @cached_property
    def group_differences(self) -> dict[Any, dict[Any, GroupDifference]]:
        """For each column of `groups`, how each group differs from the largest one."""
        return {column: _compare_with_largest(groups) for column, groups in self.groups.items()}

    @cached_property
    def site_check(self) -> SiteCheck | None:
        """Whether the AUC comes from recognising the site; None without a `site` column."""
        if self._record.site_baseline is None:
            return None
        return check_sites(
            self,
            self.groups[self._record.settings.site],
            self._record.dataset.subgroups[self._record.settings.site],
            self._record.site_baseline,
        )

    @cached_property
    def why_no_calibration(self) -> str | None:
        """Why `calibration` and `net_benefit` are None; or None, if they are not."""
        if self.is_decision or are_decisions(self._record.samples.scores):
            return f"{self.name} is a decision, not a probability."
        outside, table_name = count_non_probabilities(self._record.samples.scores), "test"
        if not outside and self._record.policy is not None:
            outside, table_name = (
                get_record(self._record.policy).summaries[self.name].outside_0_to_1,
                "validation",
            )
        if not outside:
            return None
        noun = f"{table_name} score" if self.fold_thresholds is None else "score"
        reason = f"{self.name} has {format_count_with_noun(outside, noun)} outside 0 to 1"
        if table_name == "validation":
            return f"{reason}, so it gives no probabilities."
        scores = self._record.samples.scores
        farthest = max(scores.min(), scores.max(), key=lambda score: abs(score - 0.5))
        advice = " That looks like rounding; if it is, clip them." * bool(
            abs(farthest - 0.5) <= 0.51
        )
        return f"{reason}, as far as {farthest:.7g}, so it gives no probabilities.{advice}"

    @cached_property
    def calibration(self) -> Calibration | None:
        """How well the scores match the outcomes on test, if they are probabilities."""
        if self.why_no_calibration:
            return None
        return compute_calibration(
            self._record.statistics,
            self.test_curve,
            confidence_level=self._record.settings.confidence_level,
        )

    @cached_property
    def net_benefit(self) -> NetBenefit | None:
        """The decision curve on test, if the scores are probabilities."""
        if self.why_no_calibration:
            return None
        risk = grid(0.01)[1:-1]
        all_positive = self.flag_everyone.net_benefit(risk)
        return NetBenefit(risk, self.test_curve.net_benefit(risk), all_positive)

    def _get_validation_weight(self) -> float | None:
        counts = self.validation if self.fold_thresholds is None else None
        return None if counts is None else float(counts.positives + counts.negatives)

    def _compute_baseline_cost(self, *, all_positive: bool) -> float | None:
        rule = self._record.settings.costs
        if rule is None:
            return None
        if self._record.row_costs is not None:
            sums = self._record.cost_point.counts
            total = sums.negatives if all_positive else sums.positives
            is_known = rule.prevalence is None or 0 < self.test.prevalence < 1
            return float(total) if is_known else math.nan
        return float(
            compute_total_cost(self.flag_everyone if all_positive else self.flag_nobody, rule)
        )

    def _list_mistakes(self, *, missed: bool) -> Mistakes:
        dataset, columns = self._record.dataset, self._record.columns
        is_wrong = (self._record.samples.positive == missed) & (self._record.predicted != missed)
        wrong = sort_errors(
            np.asarray(is_wrong), self._record.statistics.ranked.ranks, lowest=missed
        )
        rows, scores = dataset.positions[wrong], self._record.samples.scores[wrong]
        ids = rows if dataset.ids is None else dataset.ids[wrong]
        columns_by_name = {} if dataset.ids is None else {columns.id: ids}
        columns_by_name[self.name] = scores
        for name, keys in {columns.patient: dataset.patients, **dataset.groups}.items():
            if keys is not None:
                columns_by_name[name] = keys.values[keys.codes[wrong]]
        title = f"{'False negatives' if missed else 'False positives'} of {self.name}"
        return Mistakes(title, rows, ids, scores, columns_by_name)

    def __repr__(self) -> str:
        threshold = format_threshold(self.threshold, is_decision=self.is_decision)
        return f"{self.name!r} (threshold: {threshold}), on {super().__repr__()}"


def _compare_with_largest(groups: dict[Any, Figures]) -> dict[Any, GroupDifference]:
    reference = max(groups, key=lambda name: len(get_record(groups[name]).samples))
    largest, confidence_level = (
        groups[reference],
        get_record(groups[reference]).settings.confidence_level,
    )

    def compare_group(group: Figures) -> GroupDifference:
        rates = ("sensitivity", "specificity")
        statistics = [
            get_record(group).operating_point.compare_group(
                get_record(largest).operating_point, rate
            )
            for rate in rates
        ]
        statistics.append(
            make_unpaired_auc_difference(
                get_record(group).statistics, get_record(largest).statistics
            )
        )
        return GroupDifference(
            reference, *(s.estimate_difference(confidence_level) for s in statistics)
        )

    return {name: compare_group(group) for name, group in groups.items() if group is not largest}
