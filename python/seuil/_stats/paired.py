"""Differences between two models' decisions on the same rows."""

import numpy as np

from seuil._intervals import methods
from seuil._intervals.statistic import Statistic, make_unbounded
from seuil._stats.cells import CellStatistics
from seuil._stats.sample_statistics import SampleStatistics
from seuil._typing import Array, BoolArray

#: For each cell: whether its rows are positive or negative, and whether each model flags them.
_POSITIVE = np.array([1.0, 0.0] * 4)
_NEGATIVE = 1 - _POSITIVE
_A = np.array([0.0, 0.0, 1.0, 1.0] * 2)
_B = np.repeat([0.0, 1.0], 4)


class PairedPredictions:
    """Each statistic of model `a` minus that of `b`. The scores of `statistics` play no part."""

    def __init__(self, statistics: SampleStatistics, a: BoolArray, b: BoolArray) -> None:
        self._cells = CellStatistics(statistics, a, b)
        self._tango = methods.TANGO if statistics.sizes.is_iid else methods.EFFECTIVE_TANGO

    def compare_sensitivity(self) -> Statistic:
        return self._sum_ratios(self._tango, [(_POSITIVE * (_A - _B), _POSITIVE)])

    def compare_specificity(self) -> Statistic:
        return self._sum_ratios(self._tango, [(_NEGATIVE * (_B - _A), _NEGATIVE)])

    def compare_ppv(self) -> Statistic:
        return self._sum_ratios(methods.SCORE, [(_POSITIVE * _A, _A), (-_POSITIVE * _B, _B)])

    def compare_net_benefit(self, risk: float) -> Statistic:
        """At the threshold probability `risk`."""
        if risk == 1:
            return make_unbounded()
        odds = risk / (1 - risk)
        gains = (_A - _B) * (_POSITIVE - odds * _NEGATIVE)
        return self._sum_ratios(methods.SCORE, [(gains, np.ones(8))], max(odds, 1.0))

    def compare_cost(self, fn_total: float, fp_total: float) -> Statistic:
        """The totals are the costs of being wrong about every positive and every negative."""
        ratios = [
            (total * is_class * errors, is_class)
            for total, is_class, errors in (
                (fn_total, _POSITIVE, _B - _A),
                (fp_total, _NEGATIVE, _A - _B),
            )
            if total
        ]
        return self._sum_ratios(methods.SCORE, ratios, fn_total + fp_total)

    def _sum_ratios(
        self, method: str, ratios: list[tuple[Array, Array]], limit: float = 1.0
    ) -> Statistic:
        """Each ratio is what a row of each cell adds to a numerator and to a denominator."""
        weights = self._cells.weights
        if not (ratios and all(denominator @ weights for _, denominator in ratios)):
            return make_unbounded()
        value, gradient = 0.0, np.zeros(8)
        for numerator, denominator in ratios:
            ratio = float(numerator @ weights / (denominator @ weights))
            value += ratio
            gradient += (numerator - ratio * denominator) / (denominator @ weights)
        is_used = np.any([denominator for _, denominator in ratios], axis=0)
        return self._cells.make_linear(
            method, value, gradient, is_used, is_used & (_A != _B), limit
        )
