"""Carrying a test's error rates to another prevalence."""

from typing import Any

from seuil import _core
from seuil._inputs.scalars import apply_elementwise


def compute_ppv(sensitivity: Any, fpr: Any, prevalence: Any) -> Any:
    """Bayes' rule. Only the ratio of the two rates matters."""
    return apply_elementwise(_core.compute_predictive_values, (sensitivity, fpr, prevalence), True)


def compute_npv(specificity: Any, fnr: Any, prevalence: Any) -> Any:
    return apply_elementwise(_core.compute_predictive_values, (specificity, fnr, prevalence), False)


def compute_class_sizes_per_1000(prevalence: float) -> tuple[float, float]:
    """The positives and negatives among the 1,000 cases that a cost at a prevalence is for."""
    return 1000 * prevalence, 1000 * (1 - prevalence)


def compute_counts_per_1000(counts: Any, prevalence: float) -> tuple[float, float, float]:
    """Returns the expected TP, FN and FP among 1,000 cases, at the rates of a `Confusion`."""
    positives, negatives = compute_class_sizes_per_1000(prevalence)
    return positives * counts.sensitivity, positives * counts.fnr, negatives * counts.fpr
