"""Building an `Evaluation` from a dataset and its predictions."""

from collections.abc import Hashable, Mapping
from typing import NamedTuple

from numpy.typing import ArrayLike

from seuil._evaluation.columns import Columns, validate_outcome
from seuil._evaluation.dataset import Dataset
from seuil._evaluation.model_result import ModelPredictions, ModelResult
from seuil._evaluation.predictions import Settings
from seuil._evaluation.review_band import UpperThreshold
from seuil._evaluation.site_check import SiteOnlyBaseline
from seuil._evaluation.terminology import ClassNames
from seuil._inputs.scalars import validate_floats, validate_option, validate_proportion
from seuil._intervals.estimate import validate_confidence_level
from seuil._intervals.proportion import ProportionMethod
from seuil._stats.auc import AucMethod
from seuil._stats.sample_statistics import SampleStatistics
from seuil._sweep.policy_rules import PolicyRule, ReviewBand, get_lower_rule
from seuil._sweep.rules import Rule
from seuil._typing import BoolArray
from seuil._workflow.evaluation import Evaluation
from seuil._workflow.policy import Policy


class AppliedThreshold(NamedTuple):
    """One model's threshold, and the test rows that it flags."""

    threshold: float
    predicted: BoolArray
    is_decision: bool
    fold_thresholds: dict[Hashable, float] | None = None
    upper: UpperThreshold | None = None


def build_settings(
    columns: Columns,
    rule: PolicyRule | None,
    prevalence: ArrayLike,
    confidence_level: float,
    outcome: str | None,
    proportion_method: ProportionMethod,
    auc_method: AucMethod,
) -> Settings:
    validate_option(proportion_method, "proportion_method", (None, "wilson", "exact"))
    validate_option(auc_method, "auc_method", (None, "logit", "wald"))
    prevalences = validate_floats(prevalence, "prevalence").ravel().tolist()
    return Settings(
        confidence_level=validate_confidence_level(confidence_level),
        # A function says nothing about what to measure, and may not pickle.
        rule=lower if isinstance(lower := get_lower_rule(rule), Rule) else None,
        upper_rule=rule.upper if isinstance(rule, ReviewBand) else None,
        prevalences=tuple(validate_proportion(p, "prevalence", strict=True) for p in prevalences),
        class_names=ClassNames(validate_outcome(outcome), columns.patient),
        site=columns.site,
        model_count=len(columns.scores),
        proportion_method=proportion_method,
        auc_method=auc_method,
    )


def build_evaluation(
    dataset: Dataset,
    columns: Columns,
    applied: Mapping[Hashable, AppliedThreshold],
    settings: Settings,
    policy: Policy | None,
) -> Evaluation:
    site_baseline = None
    if columns.site is not None:
        # Under cross-validation the policy was fitted on the labels of these rows.
        validation_policy = policy if dataset.folds is None else None
        site_baseline = SiteOnlyBaseline(
            dataset.samples,
            dataset.groups[columns.site],
            validation_policy,
            settings.confidence_level,
        )
    models = {
        name: ModelResult(
            ModelPredictions(
                SampleStatistics(dataset.models[name]),
                model.predicted,
                dataset.costs,
                settings,
                dataset,
                columns,
                policy if policy is not None and name in policy.thresholds else None,
                site_baseline,
                model.upper,
            ),
            name=name,
            threshold=model.threshold,
            is_decision=model.is_decision,
            fold_thresholds=model.fold_thresholds,
        )
        for name, model in applied.items()
    }
    if policy is not None and policy.best_model in models:
        return Evaluation(models, policy.best_model, policy)
    candidate_models = [name for name in models if policy is None or name in policy.thresholds]
    return Evaluation(
        models, min(candidate_models, key=lambda name: models[name].is_decision), policy
    )
