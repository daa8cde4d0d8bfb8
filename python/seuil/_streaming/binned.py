"""Exact counts at chosen thresholds only."""

import math
from typing import NoReturn

import numpy as np
from numpy.typing import ArrayLike

from seuil._core import Area
from seuil._inputs.dtypes import FLOAT64
from seuil._inputs.label_pair import LabelPair
from seuil._inputs.scalars import round_thresholds, validate_floats
from seuil._sweep.confusion import Choice
from seuil._sweep.count_table import get_scores
from seuil._sweep.rules import AnyRule
from seuil._sweep.selection import validate_candidates
from seuil._sweep.storage import BINNED_FORMAT, make_table
from seuil._sweep.sweep import SearchableTable
from seuil._typing import Array, Dtype, FloatArray, IndexArray
from seuil._utils.extras import set_public_module


@set_public_module
class BinnedSweep(SearchableTable):
    """Exact counts at `inf`, at the thresholds of an `Accumulator`, and at `-inf`.

    It stores nothing about the scores between them, so it is not a `Sweep`: it rejects any other
    threshold, and gives bounds on the AUC in place of a value.

    Attributes
    ----------
    thresholds, tp, fp, fn, tn
        A read-only column each.
    """

    __slots__ = ()
    _FORMAT = BINNED_FORMAT

    def best(self, rule: AnyRule, candidates: ArrayLike | None = None) -> Choice:
        """The best of the accumulator's thresholds.

        Parameters
        ----------
        rule
            As for `Sweep.best`.
        candidates
            The only ones of them to consider.

        Returns
        -------
        Choice
        """
        return super().best(rule, self.thresholds[1:-1] if candidates is None else candidates)

    def roc_auc_bounds(self) -> tuple[float, float]:
        """The least and the greatest AUC that any scores with these counts could have."""
        trapezoid_area = self._record.table.area(Area.ROC)
        if math.isnan(trapezoid_area):
            return math.nan, math.nan
        # The trapezoid rule counts a pair within one bin as a tie, but it could be ordered either
        # way.
        half_width = float(np.sum(np.diff(self.sensitivity) * np.diff(self.fpr))) / 2
        # Widened by more than rounding could move them.
        half_width += 1e-12 * (half_width > 0)
        return max(trapezoid_area - half_width, 0.0), min(trapezoid_area + half_width, 1.0)

    def roc_auc(self, max_fpr: float | None = None) -> NoReturn:
        """Raises, since counts at some thresholds do not determine an area.

        Parameters
        ----------
        max_fpr
            Not used.
        """
        raise TypeError(
            "counts at chosen thresholds do not determine an area. Use roc_auc_bounds(), or an "
            "Accumulator without thresholds."
        )

    average_precision = roc_auc

    def _locate(self, requested: FloatArray) -> IndexArray:
        rows = super()._locate(requested)
        if len(unknown := requested[get_scores(self)[rows] != requested]):
            raise ValueError(
                f"the counts at {float(unknown[0])!r} were not kept. Use one of `.thresholds`, or "
                "accumulate again with that threshold among them."
            )
        return rows


def validate_fixed_thresholds(thresholds: ArrayLike) -> Array:
    """The thresholds to count at, descending from `inf` to `-inf`."""
    values = validate_floats(thresholds, "thresholds")
    # Other libraries read an integer here as the number of thresholds.
    if not values.ndim and values > 1 and np.asarray(thresholds).dtype.kind in "iu":
        raise TypeError(
            f"thresholds takes threshold values. For {values:.0f} even steps from 0 to 1, pass "
            f"seuil.grid(1 / {values:.0f}); for one cut, pass [{values:.0f}]."
        )
    cuts = validate_candidates(values, FLOAT64, "thresholds")
    return np.concatenate([[math.inf], cuts[np.isfinite(cuts)], [-math.inf]])


def make_binned_sweep(
    thresholds: Array, tp: Array, fp: Array, dtype: Dtype, labels: LabelPair
) -> BinnedSweep:
    """From counts at descending thresholds, which scores of this dtype were compared with."""
    rounded = round_thresholds(thresholds, dtype, "thresholds")
    # Thresholds that round to the same number have the same counts.
    is_distinct = np.append(True, rounded[1:] != rounded[:-1])
    return BinnedSweep(
        make_table(rounded[is_distinct], tp[is_distinct], fp[is_distinct], dtype), dtype, labels
    )
