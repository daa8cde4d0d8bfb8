"""The calibration metrics, and their variances."""

import math
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from seuil._core import stats
from seuil._inputs.samples import ValidatedSamples
from seuil._intervals import methods
from seuil._intervals.arithmetic import divide
from seuil._intervals.estimate import Estimate, compute_critical_value, get_tail_probability
from seuil._intervals.statistic import Bounds, Scale, Statistic, make_unbounded, make_wald
from seuil._stats.logistic_regression import InteriorCuts, fit_intercept, fit_line
from seuil._stats.perturbations import Perturbation, add_misranked_cases, vary_prevalence
from seuil._stats.sample_statistics import SampleStatistics, Variances
from seuil._sweep.sweep import Sweep, sweep_samples
from seuil._utils.records import InternalRecord

#: The scale of each statistic's interval, and the statistic's range.
_SCALES: dict[str, tuple[Scale, Bounds]] = {
    "brier": ("logit", (0.0, 1.0)),
    "scaled_brier": ("log", (-math.inf, 1.0)),
    "log_loss": ("log", (0.0, math.inf)),
    "observed_expected": ("log", (0.0, math.inf)),
}
#: With fewer effective clusters in a class, their count is too skewed for Wald's interval.
_MIN_EVENTS = 5
#: A sandwich variance above this multiple of the model's shows that the line is the wrong shape.
_MAX_VARIANCE_RATIO = 1.2


class _LossTerm(NamedTuple):
    """A row's influence on a metric, for each unit of its fraction of the weight. It is linear in
    these features of the row, and the fields are their coefficients."""

    squared_error: float = 0.0
    log_loss: float = 0.0
    label: float = 0.0
    score: float = 0.0
    constant: float = 0.0


@dataclass(eq=False)
class CalibrationStatistics(InternalRecord, tag="calibration statistics"):
    """Rows whose scores are probabilities, with their sweep."""

    statistics: SampleStatistics
    curve: Sweep
    confidence_level: float = 0.95

    def _import_fields(self, values: dict[str, Any]) -> None:
        super()._import_fields(values)
        self.__post_init__()

    def __post_init__(self) -> None:
        statistics, curve = self.statistics, self.curve
        self.interior = InteriorCuts.from_sweep(curve)
        self.total = curve.positives + curve.negatives
        self.scores = np.asarray(statistics.samples.scores, np.float64)
        scored = stats.score_probabilities(statistics.samples, self.scores)
        self.logits = scored.logits
        self._variances: dict[stats.LogisticFit, Variances] = {}
        self.prevalence: float = divide(curve.positives, self.total)
        self.brier: float = divide(scored.squared_error, self.total)
        self.log_loss: float = divide(scored.log_loss, self.total)
        self._expected: float = divide(scored.expected, self.total)
        self.observed_expected: float = divide(self.prevalence, self._expected)
        self._null_brier = self.prevalence * (1 - self.prevalence)
        self.scaled_brier = 1 - self.brier / self._null_brier if self._null_brier else math.nan

    @cached_property
    def intercept_fit(self) -> stats.LogisticFit | None:
        return fit_intercept(self.statistics, self.logits, self.interior)

    @cached_property
    def line_fit(self) -> stats.LogisticFit | None:
        return fit_line(self.statistics, self.logits, self.interior)

    def compute_standard_error(self, fit: stats.LogisticFit | None) -> float:
        """The regression's own for i.i.d. rows, and the jackknife's with clusters or weights."""
        if fit is None:
            return math.nan
        if self.statistics.sizes.is_iid:
            return math.sqrt(self._get_model_variance(fit))
        standard_error = math.sqrt(self._compute_variances(fit).jackknife)
        positive, negative, _ = self.statistics.sizes
        return (
            standard_error if min(positive.cluster_count, negative.cluster_count) > 1 else math.nan
        )

    def interval(self, name: str, confidence_level: float) -> Estimate:
        if name == "slope" and self.line_fit is None:
            return self._estimate_separated_slope(confidence_level)
        return self.make_statistic(name).estimate(confidence_level)

    def make_statistic(self, name: str) -> Statistic:
        """Any statistic but the ECE."""
        value = self.get_value(name)
        if not math.isfinite(value):
            return make_unbounded(value)
        statistic = (
            self._make_mean(name, value) if name in _SCALES else self._make_coefficient(name)
        )

        def compute_bounds(perturb: Perturbation, tail_probability: float) -> Bounds:
            values = [_compute_value(s, name) for s in perturb(self.statistics, tail_probability)]
            values = [value for value in values if not math.isnan(value)]
            return min(values, default=math.inf), max(values, default=-math.inf)

        if self.statistics.may_lack_misranked_cases:
            statistic = statistic.widen(
                methods.ZERO_COUNT, partial(compute_bounds, add_misranked_cases)
            )
        if name in _SCALES and self.statistics.sizes.effective < _MIN_EVENTS:
            bounds = partial(compute_bounds, vary_prevalence)
            statistic = statistic.widen(methods.MODIFIED_WILSON, bounds)
        return statistic

    def _get_term(self, name: str) -> _LossTerm:
        if name == "brier":
            return _LossTerm(squared_error=1, constant=-self.brier)
        if name == "log_loss":
            return _LossTerm(log_loss=1, constant=-self.log_loss)
        if name == "observed_expected":
            return _LossTerm(
                label=1 / self._expected, score=-self.observed_expected / self._expected
            )
        null_slope = (1 - self.scaled_brier) * (1 - 2 * self.prevalence)
        term = _LossTerm(
            squared_error=-1, label=null_slope, constant=self.brier - null_slope * self.prevalence
        )
        return _LossTerm(*(coefficient / self._null_brier for coefficient in term))

    def get_value(self, name: str) -> float:
        if name in _SCALES:
            return float(getattr(self, name))
        fit = self._get_fit(name)
        return math.nan if fit is None else float(getattr(fit, name))

    def _make_mean(self, name: str, value: float) -> Statistic:
        rows, sizes, term = self.statistics.samples, self.statistics.sizes, self._get_term(name)
        influences = stats.compute_loss_influences(rows, self.scores, term, self.total)
        variances = self.statistics.compute_variances(influences)
        degrees_of_freedom = sizes.limit_degrees_of_freedom(variances.degrees_of_freedom)
        statistic = make_wald(
            methods.JACKKNIFE, value, variances.jackknife, degrees_of_freedom, *_SCALES[name]
        )
        if name not in ("brier", "scaled_brier"):
            return statistic

        def compute_bounds(tail_probability: float) -> Bounds:
            """The loss is bounded, so the rows that the sample may lack can be the extreme ones."""
            changes = []
            for label, size in ((1, sizes.positive), (0, sizes.negative)):
                added = (
                    compute_critical_value(tail_probability) ** 2 * size.heavy_weight / self.total
                )
                exact = term.label * label + term.constant
                changes += [t * added / (1 + added) for t in (exact, exact + term.squared_error)]
            return value + min(changes), min(value + max(changes), 1.0)

        return statistic.widen(methods.ZERO_COUNT, compute_bounds)

    def _make_coefficient(self, name: str) -> Statistic:
        fit, sizes = self._get_fit(name), self.statistics.sizes
        assert fit is not None
        # The sandwich holds if the line is the wrong shape; the model's own variance holds with
        # few events.
        variances = self._compute_variances(fit)
        model_variance = self._get_model_variance(fit)
        degrees_of_freedom = sizes.limit_degrees_of_freedom(variances.degrees_of_freedom)
        value = self.get_value(name)
        sandwich = make_wald(methods.SANDWICH, value, variances.jackknife, degrees_of_freedom)
        model = make_wald(methods.WALD, value, model_variance, math.inf)
        if sizes.is_iid:
            if variances.jackknife <= _MAX_VARIANCE_RATIO * model_variance:
                return model
            return model.widen(methods.SANDWICH, sandwich.compute_bounds)
        return sandwich.widen(methods.WALD, model.compute_bounds)

    def _estimate_separated_slope(self, confidence_level: float) -> Estimate:
        """Classes that do not overlap bound the slope on one side."""
        interior = self.interior
        if not (interior.positives and interior.negatives):
            return Estimate(math.nan, math.nan, math.nan)
        sign = 1 if interior.is_separated(interior.tp, interior.fp) else -1
        slopes = [
            sign * _compute_value(samples, "slope")
            for samples in add_misranked_cases(
                self.statistics, get_tail_probability(confidence_level)
            )
        ]
        if np.isnan(slopes).all():
            return Estimate(math.nan, math.nan, math.nan)
        low, high = sorted([sign * float(np.nanmin(slopes)), sign * math.inf])
        return Estimate(math.nan, low, high, method=methods.ZERO_COUNT)

    def _compute_variances(self, fit: stats.LogisticFit) -> Variances:
        """Returns the sandwich variances of a fit's last free coefficient. They are cached."""
        if fit not in self._variances:
            line = fit.intercept, fit.slope, fit.inverse
            influences = stats.compute_logistic_influences(
                self.statistics.samples, self.logits, *line
            )
            self._variances[fit] = self.statistics.compute_variances(influences)
        return self._variances[fit]

    def _get_model_variance(self, fit: stats.LogisticFit) -> float:
        """Returns the regression's variance of the slope, or of the intercept if the slope is
        fixed, for weights that are scaled to a mean of 1."""
        return (fit.inverse[1] or fit.inverse[0]) * self.total / len(self.statistics.samples)

    def _get_fit(self, name: str) -> stats.LogisticFit | None:
        return self.intercept_fit if name == "intercept" else self.line_fit


def _compute_value(samples: ValidatedSamples, name: str) -> float:
    return CalibrationStatistics(SampleStatistics(samples), sweep_samples(samples)).get_value(name)
