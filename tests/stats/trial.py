"""Every default interval of one simulated cohort, with those of published methods."""

import contextlib
import math
from dataclasses import replace
from functools import cache, partial
from unittest import mock

import numpy as np
import published
import seuil
from seuil._inputs.input_columns import InputColumns
from seuil._inputs.samples import apply_threshold
from seuil._stats.areas import (
    make_average_precision,
    make_paired_auc_difference,
    make_unpaired_auc_difference,
)
from seuil._stats.auc import estimate_auc
from seuil._stats.bands import estimate_net_benefit_band, estimate_roc_band, specificity_at
from seuil._stats.calibration import CALIBRATION_METRICS, compute_calibration
from seuil._stats.operating_point import OperatingPoint
from seuil._stats.paired import PairedPredictions
from seuil._stats.row_costs import make_row_cost
from seuil._stats.sample_statistics import SampleStatistics
from seuil._sweep.count_table import get_table
from seuil._utils.records import get_record

CONFIDENCE_LEVEL = 0.95
RESAMPLES = 199
FAMILIES = (
    "threshold",
    "auc",
    "differences",
    "bands",
    "calibration",
    "smooth",
    "bootstrap",
    "rules",
)
RULES = {
    "Cost": seuil.Cost(fn=10, fp=1),
    "Youden": seuil.Youden(),
    "FBeta": seuil.FBeta(1),
    "MinSensitivity": seuil.MinSensitivity(0.9),
    "MinSpecificity": seuil.MinSpecificity(0.9),
}
#: These are slower, so they run only in settings with `more_rules`.
MORE_RULES = {
    "MinPPV": seuil.MinPPV(0.8),
    "MinNPV": seuil.MinNPV(0.97),
    "MaxAlarmRate": seuil.MaxAlarmRate(0.2),
    "EqualErrorRate": seuil.EqualErrorRate(),
    "within": seuil.Cost(fn=10, fp=1).within(seuil.MaxAlarmRate(0.4)),
}


def make_rate_function(name, **options):
    """Return a function of (fn, tn, tp, fp), the kernel's order, that computes the rate `name`."""

    def compute(fn, tn, tp, fp):
        rate = getattr(seuil.Confusion(tp=tp, fn=fn, fp=fp, tn=tn), name)
        return rate(**options) if options else rate

    return compute


class Trial:
    """Each `estimate_<family>_family` method yields a name, the default interval, and a function
    that computes the published intervals. On the population, the values are the true values."""

    def __init__(self, setting, cohort, population=None):
        self.setting, self.cohort, self.population = setting, cohort, population
        self.options = {"cluster": cohort.patient, "sample_weight": cohort.weight}
        rows = InputColumns(cohort.label, cohort.a, cohort.weight, clusters=cohort.patient)
        self.a, self.b = (
            SampleStatistics(rows.validate()),
            SampleStatistics(rows.validate_other_scores(cohort.b, "b")),
        )
        if population is None:
            rule = seuil.MinSensitivity(setting.sensitivity)
            self.thresholds = [
                statistics.curve.best(rule).threshold for statistics in (self.a, self.b)
            ]
        else:
            self.thresholds = population.thresholds
        self.flagged = (
            apply_threshold(self.a.samples, self.thresholds[0]),
            apply_threshold(self.b.samples, self.thresholds[1]),
        )
        self.point = OperatingPoint(self.a, self.flagged[0], CONFIDENCE_LEVEL)

    def run(self, family, seed):
        self.rng = np.random.default_rng(seed)
        return getattr(self, f"estimate_{family}_family")()

    def estimate_threshold_family(self):
        point, risk = self.point, self.setting.prevalence
        for name in ("sensitivity", "specificity", "ppv", "npv", "accuracy", "alarm_rate"):
            yield (
                name,
                point.interval(name),
                self._make_delta_method(make_rate_function(name), "proportion"),
            )
        for name in ("lr_positive", "lr_negative"):
            yield (
                name,
                point.interval(name),
                self._make_delta_method(make_rate_function(name), "log"),
            )
        for name in ("ppv", "npv"):
            baseline = self._make_delta_method(
                make_rate_function(f"{name}_at", prevalence=0.01), "logit"
            )
            yield f"{name} at 1%", point.interval(name, prevalence=0.01), baseline
        baseline = self._make_delta_method(
            lambda fn, tn, tp, fp: self._compute_cost(fn / (fn + tp), fp / (fp + tn), risk)
        )
        yield "cost", point.cost(10, 1, risk), baseline
        baseline = self._make_delta_method(
            lambda fn, tn, tp, fp: self._compute_cost(fn / (fn + tp), fp / (fp + tn), 0.01)
        )
        yield "cost at 1%", point.cost(10, 1, 0.01), baseline
        yield (
            "cost by row",
            *self._estimate_with_wald(
                make_row_cost(self.a, self._draw_costs(), risk, self.flagged[0]), "log"
            ),
        )
        yield (
            "net benefit",
            point.net_benefit(risk),
            self._make_delta_method(make_rate_function("net_benefit", risk=risk)),
        )
        yield (
            "f1",
            point.estimate_function(lambda c: c.f1),
            self._make_delta_method(make_rate_function("f1"), "logit"),
        )
        yield (
            "youden",
            point.estimate_rate_difference("fpr"),
            self._make_delta_method(make_rate_function("youden")),
        )

    def estimate_auc_family(self):
        variance = self.a.auc_variances.delong
        yield (
            "auc",
            estimate_auc(self.a, CONFIDENCE_LEVEL),
            lambda: published.compute_wald(self.a.auc, variance, "logit"),
        )
        variances = self.a.compute_variances(self.a.influences, self.b.influences)
        yield (
            "auc difference",
            *self._estimate_with_wald(make_paired_auc_difference(self.a, self.b, variances)),
        )
        yield (
            "average precision",
            *self._estimate_with_wald(make_average_precision(self.a), "logit"),
        )

    def estimate_differences_family(self):
        paired, risk = PairedPredictions(self.a, *self.flagged), self.setting.prevalence
        for name, statistic in {
            "sensitivity": paired.compare_sensitivity(),
            "specificity": paired.compare_specificity(),
            "ppv": paired.compare_ppv(),
            "net benefit": paired.compare_net_benefit(risk),
            "cost": paired.compare_cost(10_000 * risk, 1000 * (1 - risk)),
            "cost by row": make_row_cost(self.a, self._draw_costs(), risk, *self.flagged),
        }.items():
            yield f"{name} difference", *self._estimate_with_wald(statistic)
        # One subgroup is scored by each model, so that the two differ.
        patient = self.cohort.patient
        is_first = (np.arange(len(self.a.samples)) if patient is None else patient) % 3 > 0
        groups = (
            SampleStatistics(self.a.samples.take(is_first)),
            SampleStatistics(self.b.samples.take(~is_first)),
        )
        points = [
            OperatingPoint(
                group, apply_threshold(group.samples, self.thresholds[0]), CONFIDENCE_LEVEL
            )
            for group in groups
        ]
        yield (
            "subgroups' sensitivity difference",
            *self._estimate_with_wald(points[0].compare_group(points[1], "sensitivity")),
        )
        yield (
            "subgroups' auc difference",
            *self._estimate_with_wald(make_unpaired_auc_difference(*groups)),
        )

    def estimate_bands_family(self):
        targets, published_bounds = [0.5, 0.9, 0.99], []

        def resample(index):
            if not published_bounds:
                published_bounds.extend(
                    published.resample_roc(self.cohort, targets, self.rng, RESAMPLES)
                )
            return published_bounds[index]

        band = estimate_roc_band(self.a, np.array(targets), CONFIDENCE_LEVEL)
        for index, target in enumerate(targets):
            yield (
                f"sensitivity_at: {target}",
                _get_band_point(band, index),
                lambda i=index: resample(i),
            )
        rows = self.cohort.label, self.cohort.a
        mirrored = replace(self.cohort, label=~self.cohort.label, a=-self.cohort.a)
        baseline = partial(next, published.resample_roc(mirrored, [0.9], self.rng, RESAMPLES))
        yield "specificity_at", specificity_at(*rows, sensitivity=0.9, **self.options), baseline
        risks = [self.setting.prevalence / 3, self.setting.prevalence, 0.8]
        band = estimate_net_benefit_band(self.a, np.array(risks), CONFIDENCE_LEVEL)
        for index, risk in enumerate(risks):
            baseline = self._make_delta_method(
                make_rate_function("net_benefit", risk=risk),
                flagged=apply_threshold(self.a.samples, risk),
            )
            yield f"decision curve: {risk:.2g}", _get_band_point(band, index), baseline

    def estimate_calibration_family(self):
        result = compute_calibration(self.a, self.a.curve)
        for name in CALIBRATION_METRICS:

            def compute_published(name=name):
                if name == "ece":
                    return {}
                statistic = get_record(result).make_statistic(name)
                return self._estimate_with_wald(
                    statistic, "linear" if name in ("intercept", "slope", "scaled_brier") else "log"
                )[1]()

            yield name, result.interval(name), compute_published

    def estimate_smooth_family(self):
        """Yield the curve minus the true rate at the 0.1, 0.5 and 0.9 quantiles of its points."""
        if self.population is None:
            return
        curve, population_curve = (
            compute_calibration(self.a, self.a.curve).smooth,
            self.population.a.curve,
        )

        @cache
        def fit_one_spline():
            with mock.patch("seuil._stats.smooth_calibration._GAIN_PER_KNOT", math.inf):
                return compute_calibration(self.a, self.a.curve).smooth

        def compute_published(index, truth):
            return {
                "Wald": (fit_one_spline().low[index] - truth, fit_one_spline().high[index] - truth)
            }

        for quantile in (0.1, 0.5, 0.9):
            index = int(quantile * len(curve.predicted))
            risk = curve.predicted[index]
            truth = (
                risk if self.setting.is_calibrated else _compute_local_rate(population_curve, risk)
            )
            bounds = curve.observed[index], curve.low[index], curve.high[index]
            yield (
                f"smooth curve: {quantile}",
                seuil.Estimate(*(b - truth for b in bounds)),
                partial(compute_published, index, truth),
            )

    def estimate_bootstrap_family(self):
        yield "bootstrap auc", *self._resample("roc_auc")
        yield "bootstrap partial auc", *self._resample("roc_auc", max_fpr=0.2)
        yield "bootstrap average precision", *self._resample("average_precision")
        risk, threshold = self.setting.prevalence, self.thresholds[0]
        for name in ("sensitivity", "ppv", "alarm_rate", "f1", "mcc"):
            yield f"bootstrap at a threshold: {name}", *self._resample(name, threshold=threshold)
        results = self._resample(lambda counts: counts.net_benefit(risk), threshold=threshold)
        yield "bootstrap at a threshold: net benefit", *results

    def estimate_rules_family(self):
        for name, rule in (RULES | MORE_RULES if self.setting.more_rules else RULES).items():
            # A constraint may be infeasible, in a cohort or in the population.
            results = seuil.Estimate(math.nan, math.nan, math.nan), dict
            with contextlib.suppress(seuil.NoThresholdError):
                # A threshold's default bounds do not come from the resamples.
                results = self._resample(rule, count=1)
            yield f"bootstrap of a rule's threshold: {name}", *results

    def _resample(self, statistic, count=RESAMPLES, **options):
        def run(count, method=None):
            arguments = options | self.options | {"n_resamples": count, "rng": self.rng}
            return seuil.bootstrap(
                self.cohort.label, self.cohort.a, statistic, method=method, **arguments
            )

        def compute_published():
            result = run(RESAMPLES, "percentile")
            return {"percentile": (result.low, result.high)}

        return run(count if self.population else 1), compute_published

    def _estimate_with_wald(self, statistic, scale="linear"):
        return statistic.estimate(CONFIDENCE_LEVEL), lambda: published.compute_wald(
            statistic.value, statistic.variance, scale
        )

    def _make_delta_method(self, function, scale="linear", flagged=None):
        def compute_published():
            cells = ~self.cohort.label + 2 * (self.flagged[0] if flagged is None else flagged)
            return published.compute_delta_wald(
                published.tabulate_patients(self.cohort, cells, 4), function, scale
            )

        return compute_published

    def _draw_costs(self):
        """Draw log-normal false negative costs and a constant false positive cost."""
        return np.where(
            self.a.samples.positive, self.rng.lognormal(2, 1.5, len(self.a.samples)), 1.0
        )

    @staticmethod
    def _compute_cost(fnr, fpr, prevalence):
        return 1000 * (10 * prevalence * fnr + (1 - prevalence) * fpr)


def _get_band_point(band, index):
    return seuil.Estimate(band.value[index], band.low[index], band.high[index])


def _compute_local_rate(curve, score):
    """Return the positive rate of the rows near `score`; NaN if a class has under 50 of them."""
    row, half_width = int(get_table(curve).locate(np.array([score]))[0]), len(curve) // 200
    half_width = min(half_width, row - 1, len(curve) - 1 - row)
    positives, negatives = (
        counts[row + half_width] - counts[row - 1 - half_width] for counts in (curve.tp, curve.fp)
    )
    return positives / (positives + negatives) if min(positives, negatives) >= 50 else math.nan
