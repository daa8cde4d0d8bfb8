"""Independent implementations of published intervals: the baselines for width and power.

Each function returns the bounds by the method's name.
"""

import math

import numpy as np
from scipy.special import expit, logit

Z = 1.959964


def compute_wald(value, variance, scale="linear"):
    """Wald's interval, also on the statistic's natural scale; for a proportion, Wilson's too, with
    Rao and Scott's design effect."""
    margin = Z * math.sqrt(variance)
    bounds = {"Wald": (value - margin, value + margin)}
    if scale == "log" and 0 < value < math.inf:
        bounds["log"] = tuple(value * np.exp(np.array([-margin, margin]) / value))
    if scale in ("logit", "proportion") and 0 < value < 1:
        steps = np.array([-margin, margin]) / (value * (1 - value))
        bounds["logit"] = tuple(expit(logit(value) + steps))
    if scale == "proportion" and 0 < value < 1:
        shrinkage = margin**2 / (value * (1 - value))
        radius = math.sqrt(margin**2 + shrinkage**2 / 4)
        bounds["Wilson"] = tuple(
            (value + shrinkage / 2 + s * radius) / (1 + shrinkage) for s in (-1, 1)
        )
    return bounds


def tabulate_patients(cohort, cells, cell_count):
    """Each patient's number of rows in each cell."""
    patient = np.arange(len(cells)) if cohort.patient is None else cohort.patient
    size = (patient.max() + 1) * cell_count
    return np.bincount(patient * cell_count + cells, minlength=size).reshape(-1, cell_count) * 1.0


def compute_delta_wald(table, function, scale="linear"):
    """`compute_wald` of a function of the cell totals, with the sandwich variance by patient."""
    totals = table.sum(axis=0)
    with np.errstate(all="ignore"):
        values = function(*(totals[:, None] + 1e-5 * np.eye(len(totals), len(totals) + 1, 1)))
        variance = np.var(table @ ((values[1:] - values[0]) / 1e-5), ddof=1) * len(table)
    return compute_wald(values[0], variance, scale)


def resample_roc(cohort, specificities, rng, count):
    """pROC's percentile bootstrap of the sensitivity at each specificity, here by patient."""
    order = np.argsort(-cohort.a)
    patient = order if cohort.patient is None else cohort.patient[order]
    label, size = cohort.label[order], patient.max() + 1
    draws = rng.integers(size, size=(count, size)) + size * np.arange(count)[:, None]
    draws = np.bincount(draws.ravel(), minlength=count * size).reshape(count, size).astype("i4")
    tp, fp = (draws[:, patient[rows]].cumsum(axis=1, dtype="i4") for rows in (label, ~label))
    positives_above = np.cumsum(label)[~label]
    for specificity in specificities:
        ends = positives_above[(fp <= (1 - specificity) * fp[:, -1:]).sum(axis=1)]
        sensitivities = np.where(ends, tp[np.arange(count), ends - 1], 0) / tp[:, -1]
        yield {"percentile": tuple(np.quantile(sensitivities, [0.025, 0.975]))}
