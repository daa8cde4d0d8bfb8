"""The list of checks, and an evaluation with their results."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from seuil._diagnostics.calibration import MISCALIBRATED
from seuil._diagnostics.check import Check, Finding
from seuil._diagnostics.distribution_shift import FLOOR_MISSED, PREVALENCE, SHIFT
from seuil._diagnostics.performance import BASELINE, REVERSED, SHORTCUT
from seuil._diagnostics.sample_size import EXCLUDED, FEW_CASES
from seuil._diagnostics.score_scale import SCALE
from seuil._diagnostics.subgroups import FOLDS_DIFFER, GROUPS_DIFFER
from seuil._evaluation.evaluation_record import EvaluationRecord
from seuil._utils.records import InternalRecord

#: In the order in which findings are reported.
_CHECKS = (
    REVERSED,
    SCALE,
    BASELINE,
    FLOOR_MISSED,
    SHIFT,
    PREVALENCE,
    SHORTCUT,
    GROUPS_DIFFER,
    MISCALIBRATED,
    FEW_CASES,
    EXCLUDED,
)


KINDS = tuple(check.kind for check in _CHECKS)


@dataclass(frozen=True)
class DiagnosticSummary(InternalRecord, tag="diagnostics"):
    findings: list[Finding]
    #: For each kind that was checked for any model, the models for which it could not be.
    skipped: dict[str, list[Hashable]]

    @property
    def checked(self) -> list[str]:
        return list(self.skipped)


class DiagnosedEvaluation(EvaluationRecord, InternalRecord, tag="evaluation"):
    """The record behind `Evaluation`. The checks run on first access."""

    @property
    def checks(self) -> dict[str, Check]:
        """By kind. Under cross-validation, the folds take the place of the two tables."""
        checks = (*_CHECKS, FOLDS_DIFFER) if self.is_cross_validated else _CHECKS
        return {check.kind: check for check in checks}

    @cached_property
    def diagnostics(self) -> DiagnosticSummary:
        summary = DiagnosticSummary([], {})
        for kind, check in self.checks.items():
            models = self.ordered_models if check.is_per_model else [self.best]
            results = {model.name: check.detect(model) for model in models}
            if any(result is not None for result in results.values()):
                summary.skipped[kind] = [name for name, result in results.items() if result is None]
            for name, statements in results.items():
                subject = name if check.is_per_model else None
                summary.findings.extend(Finding(kind, subject, text) for text in statements or ())
        return summary

    def _export_fields(self) -> dict[str, Any]:
        """Includes the findings and comparisons, if they have been computed."""
        return dict(vars(self))
