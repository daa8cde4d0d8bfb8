"""Intervals for the rates of a 2x2 table."""

import math
from typing import Any, NamedTuple

import numpy as np

from seuil._inputs.scalars import validate_proportion
from seuil._intervals import methods
from seuil._intervals.arithmetic import Number, divide, safe_sqrt, select_where
from seuil._intervals.estimate import (
    Estimate,
    compute_critical_value,
    get_tail_probability,
    validate_confidence_level,
)
from seuil._intervals.mover import (
    add_estimates,
    clamp_interval,
    divide_estimates,
    scale_estimate,
    subtract_estimates,
)
from seuil._intervals.prevalence import compute_class_sizes_per_1000, compute_npv, compute_ppv
from seuil._intervals.proportion import BinomialProportion, ProportionMethod

COUNT_NAMES = ("tp", "fn", "fp", "tn")


class RateDefinition(NamedTuple):
    """The cells of a 2x2 table that are a proportion's successes and failures."""

    success_cells: tuple[str, ...]
    failure_cells: tuple[str, ...]


PROPORTIONS = {
    "sensitivity": RateDefinition(("tp",), ("fn",)),
    "recall": RateDefinition(("tp",), ("fn",)),
    "specificity": RateDefinition(("tn",), ("fp",)),
    "ppv": RateDefinition(("tp",), ("fp",)),
    "precision": RateDefinition(("tp",), ("fp",)),
    "npv": RateDefinition(("tn",), ("fn",)),
    "fpr": RateDefinition(("fp",), ("tn",)),
    "fnr": RateDefinition(("fn",), ("tp",)),
    "accuracy": RateDefinition(("tp", "tn"), ("fp", "fn")),
    "alarm_rate": RateDefinition(("tp", "fp"), ("fn", "tn")),
    "prevalence": RateDefinition(("tp", "fn"), ("fp", "tn")),
}


def count_proportion(counts: Any, proportion: RateDefinition) -> tuple[Number, Number]:
    """The numerator and the denominator, from a `Confusion`."""
    successes = failures = 0.0
    for cell in proportion.success_cells:
        successes = successes + getattr(counts, cell)
    for cell in proportion.failure_cells:
        failures = failures + getattr(counts, cell)
    return successes, successes + failures


#: The fractions of all rows that are true and false positives, of which net benefit is made.
TRUE_POSITIVES = RateDefinition(("tp",), ("fn", "fp", "tn"))
FALSE_POSITIVES = RateDefinition(("fp",), ("tp", "fn", "tn"))
_LIKELIHOOD_RATIOS = {"lr_positive": ("sensitivity", "fpr"), "lr_negative": ("fnr", "specificity")}
#: With this many rows in every cell, the logarithm of a likelihood ratio is close to normal.
MIN_COUNT_FOR_LOG_METHOD = 20


class ConfusionIntervals:
    """The intervals of a `Confusion` of independent rows. Each is computed on request."""

    def __init__(self, counts: Any, confidence_level: float) -> None:
        self.counts = counts
        self.confidence_level = validate_confidence_level(confidence_level)
        # Several intervals rest on the same proportions and ratios.
        self._estimates: dict[RateDefinition, Estimate] = {}
        self._ratios: dict[str, Estimate] = {}

    def interval(self, name: str, method: Any = None, prevalence: float | None = None) -> Estimate:
        """Estimates a proportion or a likelihood ratio, or PPV or NPV at `prevalence`."""
        if name in PROPORTIONS and method is None and prevalence is None:
            return self._get_estimate(PROPORTIONS[name])
        _validate_request(name, method, prevalence)
        if prevalence is not None:
            fraction = validate_proportion(prevalence, "prevalence", strict=True)
            return self._estimate_predictive_value(name, fraction, method)
        if name in _LIKELIHOOD_RATIOS:
            return self._estimate_ratio(name, method)
        return self._estimate_proportion(PROPORTIONS[name], method)

    def cost(self, fn: float, fp: float, prevalence: float | None = None) -> Estimate:
        """The total cost for the class sizes seen, or for 1,000 cases at a prevalence."""
        positives, negatives = self.counts.positives, self.counts.negatives
        if prevalence is not None:
            positives, negatives = compute_class_sizes_per_1000(prevalence)
        estimate = add_estimates(
            scale_estimate(self.interval("fnr"), fn * positives),
            scale_estimate(self.interval("fpr"), fp * negatives),
            self._get_error_correlation(),
        )
        value = self.counts.cost(fn=fn, fp=fp) if prevalence is None else estimate.value
        if estimate.low == estimate.high:
            return Estimate(value, math.nan, math.nan)
        return clamp_interval(value, estimate.low, estimate.high, estimate.method)

    def net_benefit(self, risk: float) -> Estimate:
        """Estimates the net benefit at the threshold probability `risk`."""
        fractions = self._get_estimate(TRUE_POSITIVES), self._get_estimate(FALSE_POSITIVES)
        return estimate_net_benefit(*fractions, self._compute_benefit_correlation(), risk)

    def _count_proportion(self, proportion: RateDefinition) -> BinomialProportion:
        return BinomialProportion(*count_proportion(self.counts, proportion))

    def _estimate_proportion(
        self, proportion: RateDefinition, method: ProportionMethod
    ) -> Estimate:
        return self._count_proportion(proportion).estimate(self.confidence_level, method)

    def _get_error_correlation(self) -> float:
        """Between the miss rate and the false-positive rate."""
        return 0.0

    def _compute_benefit_correlation(self) -> float:
        """Between `TRUE_POSITIVES` and `FALSE_POSITIVES`."""
        return compute_multinomial_correlation(
            *(self._get_estimate(p).value for p in (TRUE_POSITIVES, FALSE_POSITIVES))
        )

    def _is_log_method_valid(self) -> Any:
        counts, min_count = self.counts, MIN_COUNT_FOR_LOG_METHOD
        return (
            (counts.tp >= min_count)
            & (counts.fn >= min_count)
            & (counts.fp >= min_count)
            & (counts.tn >= min_count)
        )

    def _get_estimate(self, proportion: RateDefinition) -> Estimate:
        if proportion not in self._estimates:
            self._estimates[proportion] = self._estimate_proportion(proportion, None)
        return self._estimates[proportion]

    def _estimate_ratio(self, name: str, method: str | None) -> Estimate:
        if method == "log":
            return self._estimate_log_ratio(name)
        if name not in self._ratios:
            is_log_method_valid = self._is_log_method_valid()
            if is_log_method_valid is True:
                estimate = self._estimate_log_ratio(name)
            else:
                # Each ratio divides an error rate and a success rate.
                numerator, denominator = map(self.interval, _LIKELIHOOD_RATIOS[name])
                estimate = divide_estimates(numerator, denominator, -self._get_error_correlation())
                if is_log_method_valid is not False:
                    estimate = _select_estimate(
                        is_log_method_valid, self._estimate_log_ratio(name), estimate
                    )
            self._ratios[name] = estimate
        return self._ratios[name]

    def _estimate_log_ratio(self, name: str) -> Estimate:
        numerator, denominator = (
            self._count_proportion(PROPORTIONS[rate]) for rate in _LIKELIHOOD_RATIOS[name]
        )
        value = divide(numerator.value, denominator.value)
        standard_error = safe_sqrt(
            divide(1 - numerator.value, numerator.successes)
            + divide(1 - denominator.value, denominator.successes)
        )
        factor = math.e ** (
            compute_critical_value(get_tail_probability(self.confidence_level)) * standard_error
        )
        is_regular = (standard_error > 0) & (standard_error < math.inf)
        if is_regular is True:
            return Estimate(value, value / factor, value * factor, method=methods.LOG_RATIO)
        # An empty cell leaves the logarithm no error, or an infinite one. Both rates' bounds
        # then hold together with the stated confidence.
        tail_probability = get_tail_probability(math.sqrt(self.confidence_level))
        (numerator_low, numerator_high), (denominator_low, denominator_high) = (
            b.compute_bounds(tail_probability, "wilson") for b in (numerator, denominator)
        )
        bounds = divide(numerator_low, denominator_high), divide(numerator_high, denominator_low)
        empty = Estimate(value, *bounds, method=methods.WILSON)
        with np.errstate(invalid="ignore"):
            regular = Estimate(value, value / factor, value * factor, method=methods.LOG_RATIO)
        return _select_estimate(is_regular, regular, empty)

    def _estimate_predictive_value(
        self, name: str, prevalence: float, method: str | None
    ) -> Estimate:
        """A likelihood ratio's interval, carried through Bayes' rule, as Mercaldo does."""
        if name == "npv":
            ratio = self._estimate_ratio("lr_negative", method)
            low, high = (compute_npv(1.0, bound, prevalence) for bound in (ratio.high, ratio.low))
            return clamp_interval(self.counts.npv_at(prevalence), low, high, ratio.method)
        ratio = self._estimate_ratio("lr_positive", method)
        low, high = (compute_ppv(1.0, divide(1.0, b), prevalence) for b in (ratio.low, ratio.high))
        return clamp_interval(self.counts.ppv_at(prevalence), low, high, ratio.method)


def estimate_net_benefit(
    true_positives: Estimate, false_positives: Estimate, correlation: float, risk: float
) -> Estimate:
    """From the fractions of all rows that are true and false positives. NaN at a risk of 1."""
    if risk == 1:
        return Estimate(math.nan, math.nan, math.nan)
    return subtract_estimates(
        true_positives, scale_estimate(false_positives, risk / (1 - risk)), correlation
    )


def compute_multinomial_correlation(a: float, b: float) -> float:
    """Between the fractions of independent rows that fall in two different cells."""
    return -math.sqrt(min(a * b / ((1 - a) * (1 - b)), 1.0)) if max(a, b) < 1 else 0.0


def _select_estimate(condition: Number, if_true: Estimate, if_false: Estimate) -> Estimate:
    low = select_where(condition, if_true.low, if_false.low)
    high = select_where(condition, if_true.high, if_false.high)
    names = [
        e.method
        for e, uses in ((if_true, np.any(condition)), (if_false, not np.all(condition)))
        if uses
    ]
    return Estimate(if_true.value, low, high, method=" or ".join(names))


def _validate_request(name: str, method: str | None, prevalence: float | None) -> None:
    if name not in PROPORTIONS and name not in _LIKELIHOOD_RATIOS:
        raise ValueError(
            f"there is no interval for {name!r} from counts. Choose from "
            f"{', '.join([*PROPORTIONS, *_LIKELIHOOD_RATIOS])}, or use seuil.bootstrap."
        )
    if prevalence is not None and name not in ("ppv", "precision", "npv"):
        raise ValueError(f"{name} does not take a prevalence; only ppv and npv do.")
    allowed = (
        ("log",) if name in _LIKELIHOOD_RATIOS or prevalence is not None else ("wilson", "exact")
    )
    if method not in (None, *allowed):
        raise ValueError(f"method must be one of {allowed} here, or left out, not {method!r}.")
