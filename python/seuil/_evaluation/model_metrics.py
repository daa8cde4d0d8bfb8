"""The metrics of one model on some test rows. Each is computed on first access."""

from dataclasses import dataclass
from functools import cached_property
from operator import attrgetter, methodcaller

from seuil._evaluation.predictions import Predictions
from seuil._intervals.estimate import Estimate
from seuil._intervals.prevalence import compute_counts_per_1000
from seuil._stats.areas import make_average_precision
from seuil._stats.auc import AucEstimate, estimate_auc
from seuil._stats.row_costs import make_row_cost
from seuil._sweep.confusion import ClusteredConfusion, Confusion, get_cut, make_confusion
from seuil._sweep.policy_rules import get_objective_rule
from seuil._sweep.rules import FBeta
from seuil._utils.extras import set_public_module
from seuil._utils.formatting import format_count_with_noun
from seuil._utils.records import Record


@set_public_module
@dataclass(frozen=True)
class AtPrevalence(Record):
    """What to expect where some share of cases is positive, as in `model.at_prevalence[0.01]`.

    Attributes
    ----------
    ppv, npv : Estimate
        If sensitivity and specificity stay as they were on the test data.
    alarms_per_1000, found_per_1000, missed_per_1000, false_alarms_per_1000 : float
        The expected counts among 1,000 cases.
    """

    ppv: Estimate
    npv: Estimate
    alarms_per_1000: float
    found_per_1000: float
    missed_per_1000: float
    false_alarms_per_1000: float


@set_public_module
@dataclass(frozen=True, repr=False, eq=False)
class Figures(Record):
    """One model on some test rows, at its threshold, as in `model.groups["sex"]["F"]`.

    Attributes
    ----------
    test : Confusion
        The four counts, or their weights.
    sensitivity, specificity, ppv, npv, alarm_rate, lr_positive, lr_negative : Estimate
        Every interval allows for the patients and the weights, if there are any.
    auc, average_precision : Estimate
        The two areas, which no threshold changes.
    cost, f1, f_beta, youden, sensitivity_minus_specificity : Estimate
        The objectives of the rules. `cost` and `f_beta` are None under any other rule.
    at_prevalence : dict of AtPrevalence
        What to expect at each prevalence that was asked for.
    """

    _record: Predictions

    @cached_property
    def test(self) -> Confusion:
        """The four counts, or their weights."""
        counts: Confusion = self._record.operating_point.counts
        if self._record.samples.clusters is None:
            return counts
        return make_confusion(*get_cut(counts), result_type=ClusteredConfusion)

    @cached_property
    def sensitivity(self) -> Estimate:
        """The fraction of positives that are flagged."""
        return self._record.operating_point.interval(
            "sensitivity", self._record.settings.proportion_method
        )

    @cached_property
    def specificity(self) -> Estimate:
        """The fraction of negatives that are not flagged."""
        return self._record.operating_point.interval(
            "specificity", self._record.settings.proportion_method
        )

    @cached_property
    def ppv(self) -> Estimate:
        """The fraction of alarms that are true."""
        return self._record.operating_point.interval("ppv", self._record.settings.proportion_method)

    @cached_property
    def npv(self) -> Estimate:
        """The fraction of negative predictions that are true."""
        return self._record.operating_point.interval("npv", self._record.settings.proportion_method)

    @cached_property
    def alarm_rate(self) -> Estimate:
        """The fraction of cases that are flagged."""
        return self._record.operating_point.interval(
            "alarm_rate", self._record.settings.proportion_method
        )

    @cached_property
    def f1(self) -> Estimate:
        """The harmonic mean of PPV and sensitivity."""
        return self._record.operating_point.estimate_function(attrgetter("f1"))

    @cached_property
    def f_beta(self) -> Estimate | None:
        """The F-score with the rule's `beta`, or None unless the rule is an `FBeta`."""
        rule = get_objective_rule(self._record.settings.rule)
        if not isinstance(rule, FBeta):
            return None
        return self._record.operating_point.estimate_function(methodcaller("f_beta", rule.beta))

    @cached_property
    def youden(self) -> Estimate:
        """Youden's index: sensitivity + specificity - 1."""
        return self._record.operating_point.estimate_rate_difference("fpr")

    @cached_property
    def sensitivity_minus_specificity(self) -> Estimate:
        """What `EqualErrorRate` brings closest to 0."""
        return self._record.operating_point.estimate_rate_difference("specificity")

    @cached_property
    def lr_positive(self) -> Estimate:
        """The factor by which an alarm multiplies the odds."""
        return self._record.operating_point.interval("lr_positive")

    @cached_property
    def lr_negative(self) -> Estimate:
        """The factor by which a negative prediction multiplies the odds."""
        return self._record.operating_point.interval("lr_negative")

    @cached_property
    def cost(self) -> Estimate | None:
        """The total cost of the errors, or None unless the rule is a `Cost`.

        If the rule states a prevalence, it is the cost of 1,000 cases at that prevalence.
        """
        rule = self._record.settings.costs
        if rule is None:
            return None
        prevalence = None if rule.prevalence is None else float(rule.prevalence)
        if self._record.row_costs is not None:
            statistic = make_row_cost(
                self._record.statistics, self._record.row_costs, prevalence, self._record.predicted
            )
            return statistic.estimate(self._record.settings.confidence_level)
        return self._record.operating_point.cost(
            float(rule.fn), float(rule.fp), prevalence=prevalence
        )

    @cached_property
    def auc(self) -> AucEstimate:
        """The area under the ROC curve, which no threshold changes."""
        return estimate_auc(
            self._record.statistics,
            self._record.settings.confidence_level,
            self._record.settings.auc_method,
        )

    @cached_property
    def average_precision(self) -> Estimate:
        """The step-wise area under the precision-recall curve."""
        return make_average_precision(self._record.statistics).estimate(
            self._record.settings.confidence_level
        )

    @cached_property
    def at_prevalence(self) -> dict[float, AtPrevalence]:
        """What to expect at each prevalence that was asked for."""
        return {
            prevalence: self._estimate_at_prevalence(prevalence)
            for prevalence in self._record.settings.prevalences
        }

    def _estimate_at_prevalence(self, prevalence: float) -> AtPrevalence:
        tp, fn, fp = compute_counts_per_1000(self.test, prevalence)
        return AtPrevalence(
            ppv=self._record.operating_point.interval("ppv", prevalence=prevalence),
            npv=self._record.operating_point.interval("npv", prevalence=prevalence),
            alarms_per_1000=tp + fp,
            found_per_1000=tp,
            missed_per_1000=fn,
            false_alarms_per_1000=fp,
        )

    def __repr__(self) -> str:
        size = format_count_with_noun(len(self._record.samples), "case")
        return (
            f"{size}: sensitivity {self.sensitivity}, specificity {self.specificity}, "
            f"AUC {self.auc}"
        )
