"""Plots with Matplotlib. Each takes an optional `ax`, draws on it, and returns it.

Call a function again with the same `ax` and another `label` to compare models.
"""

from seuil._utils.extras import require_extra

with require_extra("plot"):
    from seuil.plot._curves import (
        cost,
        least_cost,
        precision_recall,
        roc,
        scores,
        sensitivity_specificity,
    )
    from seuil.plot._results import band, calibration, confusion_matrix, decision_curve, forest, ppv

__all__ = [
    "band",
    "calibration",
    "confusion_matrix",
    "cost",
    "decision_curve",
    "forest",
    "least_cost",
    "ppv",
    "precision_recall",
    "roc",
    "scores",
    "sensitivity_specificity",
]
