"""Macro and micro averages over the labels of a multilabel evaluation."""

import math
from collections.abc import Sequence

import numpy as np

from seuil._evaluation.model_result import ModelResult
from seuil._intervals.confusion_intervals import COUNT_NAMES
from seuil._streaming.merge import merge
from seuil._sweep.confusion import Confusion
from seuil._sweep.sweep import Sweep
from seuil._utils.records import get_record

AVERAGE_NAMES = ("macro", "micro")
_RATES = ("sensitivity", "specificity", "ppv", "npv", "alarm_rate", "f1")


def compute_averages(models: Sequence[ModelResult]) -> dict[str, dict[str, float]]:
    """The macro average is the mean over the labels that define a metric. The micro average is the
    metric of the pooled rows."""
    counts = Confusion(**{name: [getattr(m.test, name) for m in models] for name in COUNT_NAMES})
    pooled = Confusion(**{name: values.sum() for name, values in counts.to_dict().items()})
    # Without their labels, curves merge whatever each label column calls its classes.
    curves = [Sweep(*get_record(model.test_curve)[:2]) for model in models]
    pooled_curve = merge(curves)
    by_label = {name: getattr(counts, name) for name in _RATES}
    by_label["auc"] = np.array([model.auc.value for model in models])
    by_label["average_precision"] = np.array([model.average_precision.value for model in models])
    macro = {
        name: float(np.mean(defined)) if len(defined := values[~np.isnan(values)]) else math.nan
        for name, values in by_label.items()
    }
    micro = pooled.to_dict() | {name: getattr(pooled, name) for name in _RATES}
    micro |= {"auc": pooled_curve.roc_auc(), "average_precision": pooled_curve.average_precision()}
    return dict(zip(AVERAGE_NAMES, (macro, micro), strict=True))
