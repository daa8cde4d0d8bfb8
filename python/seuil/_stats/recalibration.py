"""Turning a model's scores into probabilities that match the outcomes."""

import math
import sys
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from seuil import _core
from seuil._inputs.containers import NumericColumn, is_native, to_array
from seuil._inputs.input_columns import InputColumns
from seuil._inputs.numeric_columns import make_score_error, read_numeric_column
from seuil._inputs.scalars import validate_float, validate_floats, validate_option
from seuil._stats.calibration import make_probability_error
from seuil._stats.calibration_statistics import CalibrationStatistics
from seuil._stats.sample_statistics import SampleStatistics
from seuil._sweep.count_table import get_scores, get_table, has_probabilities
from seuil._sweep.sweep import Sweep, sweep_input
from seuil._typing import Array, FilePath
from seuil._utils.extras import set_public_module
from seuil._utils.records import Record
from seuil._utils.versioned_json import JsonFormat, require, save_json


@set_public_module
@dataclass(frozen=True, repr=False, eq=False)
class Recalibration(Record):
    """A map from a model's scores to probabilities, from `recalibrate`. Call it on new scores.

    Attributes
    ----------
    method : {"logistic", "isotonic"}
    intercept, slope : float or None
        Logistic: the new logit is `intercept + slope * logit(score)`.
    scores, probabilities : ndarray
        Isotonic: the map is linear between these points, and constant beyond them. Logistic: the
        scores 0 and 1, which have no logit, and what they become.
    bounds : tuple of float
        The least and the greatest result of the logistic line, which keep the map non-decreasing.

    Examples
    --------
    >>> import seuil
    >>> mapping = seuil.recalibrate([0, 0, 1, 0, 1, 1], [1, 2, 3, 4, 5, 6], method="isotonic")
    >>> mapping([0, 3.5, 4.5, 9]).tolist()
    [0.0, 0.5, 0.75, 1.0]
    """

    method: Literal["logistic", "isotonic"]
    intercept: float | None
    slope: float | None
    scores: Array
    probabilities: Array
    bounds: tuple[float, float] = (0.0, 1.0)

    def __post_init__(self) -> None:
        self.scores.setflags(write=False)
        self.probabilities.setflags(write=False)

    def __call__(self, y_score: Any) -> Any:
        """The probability for each score.

        Parameters
        ----------
        y_score : float or array-like
            Scores of the model that was recalibrated.

        Returns
        -------
        float or ndarray
        """
        # Images are mapped as they are. A matrix may hold both classes, so it is read as a column.
        is_elementwise = np.isscalar(y_score) or (type(y_score) is np.ndarray and y_score.ndim != 2)
        if is_elementwise and not is_native(y_score):
            scores = validate_floats(y_score, "y_score", copy=None)
            mapped = self(scores.ravel())
            return mapped.reshape(scores.shape) if scores.ndim else mapped.item()
        column = read_numeric_column(y_score, "y_score")
        if self.intercept is None or self.slope is None:
            _check_scores(column, -sys.float_info.max, sys.float_info.max)
            return _core.interpolate(column, self.scores, self.probabilities)
        _check_scores(column, 0, 1)
        ends = self.probabilities.tolist()
        return _core.apply_logistic_map(column, self.intercept, self.slope, ends, self.bounds)

    def to_dict(self) -> dict[str, Any]:
        """What `save` writes: strict JSON values, with the format's name and version."""
        return {
            "format": _FORMAT.name,
            "version": _FORMAT.max_version,
            "method": self.method,
            "intercept": self.intercept,
            "slope": self.slope,
            "scores": self.scores.tolist(),
            "probabilities": self.probabilities.tolist(),
            "bounds": list(self.bounds),
        }

    def save(self, path: FilePath) -> None:
        """Writes the map as JSON. If that fails, an existing file is left intact.

        Parameters
        ----------
        path : str or path-like
            The file to write, which `Recalibration.load` opens in this and any later release.
        """
        save_json(self.to_dict(), path)

    @staticmethod
    def load(path: FilePath) -> Recalibration:
        """Opens a file that `save` wrote.

        Parameters
        ----------
        path : str or path-like
            The file to read.

        Returns
        -------
        Recalibration
        """
        return _FORMAT.load(path)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Recalibration) and self.to_dict() == other.to_dict()

    def __repr__(self) -> str:
        if self.method == "logistic":
            return f"Logistic recalibration: intercept {self.intercept:.3f}, slope {self.slope:.3f}"
        return f"Isotonic recalibration in {len(np.unique(self.probabilities)):,} steps"


@set_public_module
def recalibrate(
    y_true: object,
    y_score: object,
    *,
    method: Literal["logistic", "isotonic"] = "logistic",
    sample_weight: object = None,
    pos_label: object = None,
    where: object = None,
) -> Recalibration:
    """Fits a map from scores to probabilities. Judge it on other rows than these.

    Parameters
    ----------
    y_true, y_score : array-like
        Labels and scores, as for `sweep`.
    method : {"logistic", "isotonic"}, default "logistic"
        `"logistic"` fits a line to the logits of probabilities, and needs few rows. Scores of
        exactly 0 or 1 get their isotonic fit, which then bounds the line. `"isotonic"` fits the
        best non-decreasing function to scores of any kind, as scikit-learn does, and needs many
        rows. Both maps are non-decreasing, and so constant for scores that rank backwards.
    sample_weight : array-like, optional
        Sampling weights: the number of population units that each row represents.
    pos_label : optional
        The positive label, unless the labels are 0 and 1 or booleans.
    where : array-like, optional
        A boolean mask of the rows to include. Excluded rows are not validated.

    Returns
    -------
    Recalibration
        Call it on new scores, or `save` it.

    Examples
    --------
    >>> import seuil
    >>> mapping = seuil.recalibrate([0, 0, 0, 1, 0, 1, 1, 1], [0.1] * 4 + [0.6] * 4)
    >>> mapping([0.1, 0.6]).round(3).tolist()
    [0.25, 0.75]
    """
    validate_option(method, "method", ("logistic", "isotonic"))
    rows = InputColumns(y_true, y_score, sample_weight, pos_label, where=where)
    curve = sweep_input(rows)
    if not (curve.positives and curve.negatives):
        raise ValueError("recalibrating needs both classes. Check the labels and pos_label.")
    if method == "isotonic":
        return _fit_isotonic(curve)
    if not has_probabilities(curve):
        raise make_probability_error(rows.validate().scores, "y_score", rows.included_rows)
    return _fit_logistic(CalibrationStatistics(SampleStatistics(rows.validate()), curve))


def _check_scores(column: NumericColumn, low: float, high: float) -> None:
    """Raises for a score outside a range, which is that of finite floats or of probabilities."""
    if _core.are_within(column, low, high):
        return
    scores = to_array(column).astype(np.float64)
    if not len(rows := np.flatnonzero(~np.isfinite(scores))):
        raise make_probability_error(scores, "y_score")
    raise make_score_error(scores, "y_score", int(rows[0]), len(rows))


def _fit_isotonic(curve: Sweep) -> Recalibration:
    """Each side of the ROC curve's hull is a run of scores that isotonic regression pools."""
    hull = curve.hull()
    positives, negatives = np.diff(hull.tp), np.diff(hull.fp)
    cuts = get_table(curve).locate(hull.thresholds.astype(float))
    # A weight can be so small that adding it changes no count.
    has_rows = positives + negatives > 0
    ends = np.column_stack([cuts[:-1] + 1, cuts[1:]])[has_rows]
    fractions = positives[has_rows] / (positives + negatives)[has_rows]
    rows, first = np.unique(ends, return_index=True)
    scores = get_scores(curve)[rows].astype(float)
    return Recalibration(
        "isotonic", None, None, scores[::-1].copy(), fractions[first // 2][::-1].copy()
    )


def _fit_logistic(source: CalibrationStatistics) -> Recalibration:
    line, curve, (_, tp, fp) = source.line_fit, source.curve, source.interior
    if len(source.interior.scores) < 2:
        raise ValueError(
            "a line needs two distinct scores strictly between 0 and 1, but y_score has "
            f"{len(source.interior.scores)}. Pass method='isotonic'."
        )
    if line is None:
        raise ValueError(
            "no line fits, because the classes' scores between 0 and 1 do not overlap. Add rows, "
            "or pass method='isotonic'."
        )
    intercept, slope, low, high = line.intercept, line.slope, 0.0, 1.0
    if slope <= 0:
        # The maximum likelihood among the non-decreasing lines.
        intercept, slope = math.log((tp[-1] - tp[0]) / (fp[-1] - fp[0])), 0.0
        low = high = 1 / (1 + math.exp(-intercept))
    has_zero, has_one = get_scores(curve)[-1] == 0, get_scores(curve)[1] == 1
    if has_zero or has_one:
        steps = _fit_isotonic(curve).probabilities.tolist()
        low = steps[0] if has_zero else min(low, steps[-1])
        high = steps[-1] if has_one else max(high, low)
    ends = np.array([low, high])
    return Recalibration("logistic", intercept, slope, np.array([0.0, 1.0]), ends, (low, high))


def _parse_fields(record: dict[str, Any]) -> Recalibration:
    method = record.get("method")
    require(method in ("logistic", "isotonic"), "it names no known method")
    scores, probabilities = (_parse_numbers(record, name) for name in ("scores", "probabilities"))
    require(len(scores) == len(probabilities) > 0, "its scores and probabilities differ in length")
    require((scores[1:] > scores[:-1]).all(), "its scores are not increasing")
    require(
        ((probabilities >= 0) & (probabilities <= 1)).all(), "a probability lies outside 0 to 1"
    )
    if method == "isotonic":
        return Recalibration("isotonic", None, None, scores, probabilities)
    require(scores.tolist() == [0, 1], "its scores are not 0 and 1")
    intercept, slope = (validate_float(record.get(name), name) for name in ("intercept", "slope"))
    require(math.isfinite(intercept) and math.isfinite(slope), "its line is not finite")
    bounds = [0.0, 1.0] if record["version"] == 1 else _parse_numbers(record, "bounds").tolist()
    require(len(bounds) == 2 and 0 <= bounds[0] <= bounds[1] <= 1, "its bounds are not valid")
    return Recalibration(
        "logistic", intercept, slope, scores, probabilities, (bounds[0], bounds[1])
    )


def _parse_numbers(record: dict[str, Any], name: str) -> Array:
    values = record.get(name)
    require(isinstance(values, list), f"it has no list of {name}")
    numbers = np.array([validate_float(value, f"each of its {name}") for value in record[name]])
    require(np.isfinite(numbers).all(), f"its {name} are not finite")
    return numbers


_FORMAT = JsonFormat(
    name="seuil.recalibration",
    version_key="version",
    max_version=2,
    max_bytes=1 << 28,
    description="a saved recalibration",
    remedy="recalibrate again",
    parse_fields=_parse_fields,
)
