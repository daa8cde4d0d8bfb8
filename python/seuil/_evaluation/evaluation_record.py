"""The typed record of an evaluation, which the diagnostics and the outputs read."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from seuil._evaluation.cases import Cases
from seuil._evaluation.comparison import Comparison, compare_models
from seuil._evaluation.leakage import DatasetFingerprint
from seuil._evaluation.model_result import ModelResult
from seuil._evaluation.policy_record import ThresholdSelection, get_cache
from seuil._evaluation.predictions import Settings
from seuil._sweep.policy_rules import PolicyRule, ReviewBand
from seuil._utils.records import get_record


@dataclass(frozen=True, repr=False, eq=False)
class EvaluationRecord:
    models: dict[Any, ModelResult]
    best_model: Hashable
    policy: ThresholdSelection | None

    @property
    def best(self) -> ModelResult:
        return self.models[self.best_model]

    @property
    def ordered_models(self) -> list[ModelResult]:
        """The best model, followed by the others."""
        return sorted(self.models.values(), key=lambda model: model is not self.best)

    @property
    def settings(self) -> Settings:
        return get_record(self.best).settings

    @property
    def cases(self) -> Cases:
        return get_record(self.best).dataset.cases

    @property
    def is_weighted(self) -> bool:
        return get_record(self.best).samples.is_weighted

    @property
    def is_cross_validated(self) -> bool:
        return self.best.fold_thresholds is not None

    @property
    def rule(self) -> PolicyRule | None:
        if self.policy is not None:
            return self.policy.rule
        lower, upper = self.settings.rule, self.settings.upper_rule
        return ReviewBand(lower=lower, upper=upper) if lower and upper else lower

    @property
    def patients(self) -> tuple[int | None, int] | None:
        if self.cases.patients is None:
            return None
        return None if self.policy is None else self.policy.cases.patients, self.cases.patients

    @property
    def validation_fingerprint(self) -> DatasetFingerprint | None:
        """The rows against which the test rows were checked for overlap, if any."""
        cache = get_cache(self.policy)
        return self.settings.validation_fingerprint if cache is None else cache.fingerprint

    @property
    def are_patients_checked(self) -> bool:
        """Whether the test patients were compared with those who chose the threshold."""
        fingerprint = self.validation_fingerprint
        return bool(fingerprint and fingerprint.patients is not None and self.cases.patients)

    @property
    def candidates(self) -> list[float] | None:
        return None if (cache := get_cache(self.policy)) is None else cache.candidates

    @cached_property
    def comparisons(self) -> list[Comparison]:
        return compare_models(list(self.models.values()))
