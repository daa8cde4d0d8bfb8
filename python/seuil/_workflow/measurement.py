"""`measure`, and `evaluate`, which chooses first."""

import enum
from collections.abc import Hashable, Mapping
from dataclasses import replace
from typing import Any, Final, Literal, overload

from numpy.typing import ArrayLike

from seuil._evaluation.columns import (
    ColumnKeys,
    Columns,
    MissingPolicy,
    to_column_tuple,
    validate_column_name,
    validate_missing,
)
from seuil._evaluation.dataset import load_dataset
from seuil._evaluation.leakage import (
    DatasetFingerprint,
    check_no_leakage,
    check_same_labels,
    make_same_table_error,
)
from seuil._evaluation.policy_record import get_cache
from seuil._inputs.tables import InputTable
from seuil._sweep.policy_rules import PolicyRule, ReviewBand, get_cost_columns
from seuil._sweep.rule_compilation import validate_policy_rule
from seuil._sweep.rules import Rule
from seuil._utils.extras import set_public_module
from seuil._workflow.assembly import build_evaluation, build_settings
from seuil._workflow.evaluation import Evaluation
from seuil._workflow.independence import (
    check_not_validation,
    read_validation,
    restore_validation_cache,
)
from seuil._workflow.multilabel import measure_labels
from seuil._workflow.multilabel_evaluation import MultilabelEvaluation
from seuil._workflow.multilabel_policy import MultilabelPolicy
from seuil._workflow.policy import Policy
from seuil._workflow.selection import choose
from seuil._workflow.thresholds import (
    apply_fixed_threshold,
    apply_policy,
    check_models,
    match_columns,
    read_thresholds,
)


class _Default(enum.Enum):
    FROM_POLICY = enum.auto()

    def __repr__(self) -> str:
        return "<the policy's>"


_FROM_POLICY: Final = _Default.FROM_POLICY


type _Threshold = float | tuple[float, float]


@overload
def measure(policy: MultilabelPolicy, test: object, **options: Any) -> MultilabelEvaluation: ...
@overload
def measure(
    policy: Policy | Mapping[Any, _Threshold] | _Threshold, test: object, **options: Any
) -> Evaluation: ...
@set_public_module  # type: ignore[misc]
def measure(
    policy: Policy | MultilabelPolicy | Mapping[Any, _Threshold] | _Threshold,
    test: object,
    *,
    label: Hashable = _FROM_POLICY,
    scores: ColumnKeys | Mapping[Any, Hashable] = None,
    rule: Rule | ReviewBand | None = None,
    id: Hashable = _FROM_POLICY,
    patient: Hashable = _FROM_POLICY,
    site: Hashable = _FROM_POLICY,
    by: ColumnKeys = (),
    sample_weight: Hashable = _FROM_POLICY,
    prevalence: ArrayLike = (),
    pos_label: object = _FROM_POLICY,
    missing: MissingPolicy = "refuse",
    outcome: str | _Default | None = _FROM_POLICY,
    confidence_level: float = 0.95,
    proportion_method: Literal["wilson", "exact"] | None = None,
    auc_method: Literal["logit", "wald"] | None = None,
    validation: object = None,
    allow_shared_patients: bool = False,
) -> Evaluation | MultilabelEvaluation:
    """Measures thresholds on a test table that had no part in choosing them.

    Column names that are left out come from the policy; None turns one off. With fixed
    thresholds the label column is "label", and there are no others unless they are named.

    Parameters
    ----------
    policy
        A `Policy`; or thresholds that were fixed elsewhere, as a dict by score column or as one
        number for all of `scores`. A policy rejects a test table that overlaps its validation
        table; without `validation`, one loaded from a file rejects only that table itself. A
        pair of thresholds is a review band. A `MultilabelPolicy` gives a `MultilabelEvaluation`.
    test
        A pandas, Polars or Arrow table, or a dict of columns.
    label
        The label column.
    scores
        Some of the policy's models; or their columns in this table, in the same order or as a
        dict by model. It can also add decisions that only test has: columns of 0 and 1.
    rule
        With fixed thresholds, a `Cost` to total or a limit to check.
    id
        The column that names each row. Ids may repeat only if there is a `patient` column.
    patient
        The column of patients, so that intervals allow for several rows a patient.
    site, by
        The column of sites, and any columns of subgroups. Each group gets separate figures,
        and the sites are checked for a shortcut.
    sample_weight
        A column of sampling weights.
    prevalence
        The prevalences at which to give PPV, NPV and the expected alarms.
    pos_label
        The label that means positive, unless the labels are 0 and 1.
    missing
        "refuse" missing values; or "exclude" and count the rows that lack a label or a score,
        and make a missing site or subgroup a separate group.
    outcome
        The condition's name in sentences, such as "pneumonia".
    confidence_level
        The level of every interval.
    proportion_method, auc_method
        Textbook intervals in place of the defaults, as in `Confusion.interval` and `auc_interval`.
    validation
        The table that chose the thresholds, so that a loaded policy or fixed thresholds get the
        whole check for overlap.
    allow_shared_patients
        Accept patients who are in both tables, as when the threshold is meant for their later
        cases. The outputs say how many there are.

    Returns
    -------
    Evaluation

    Examples
    --------
    >>> test = {"label": [0, 0, 1, 1], "cnn": [0.1, 0.6, 0.4, 0.9], "reader": [0, 0, 0, 1]}
    >>> result = seuil.measure({"cnn": 0.3}, test, scores=["cnn", "reader"])
    >>> {name: model.sensitivity.value for name, model in result.models.items()}
    {'cnn': 1.0, 'reader': 0.5}
    """
    if isinstance(policy, MultilabelPolicy):
        options = {
            name: value for name, value in locals().items() if name not in ("policy", "test")
        }
        if label is not _FROM_POLICY or scores is not None:
            raise TypeError(
                "a MultilabelPolicy names its own label and score columns. Rename those of test."
            )
        return measure_labels(policy, test, options, measure)
    fitted_policy = policy if isinstance(policy, Policy) else None
    if fitted_policy is not None and rule is not None and rule != fitted_policy.rule:
        raise ValueError(
            f"the policy was chosen by {fitted_policy.rule!r}, not {rule!r}. To measure its "
            "thresholds by another rule, pass policy.thresholds in place of the policy."
        )
    if fitted_policy is not None:
        _check_costs(fitted_policy)
    if fitted_policy is None and not isinstance(rule, Rule | ReviewBand | None):
        raise TypeError(f"rule must be a built-in rule, such as seuil.Cost(...), not {rule!r}.")
    thresholds = {} if fitted_policy is not None else read_thresholds(policy)
    models = match_columns(
        thresholds if fitted_policy is None else fitted_policy.thresholds, scores
    )
    defaults = Columns("label", tuple(models)) if fitted_policy is None else fitted_policy.columns
    table = InputTable(test, "test")
    if fitted_policy is not None:
        check_models(fitted_policy, models, table)
    columns = Columns(
        label=_get_or_inherit(label, defaults.label),
        scores=tuple(models.values()),
        pos_label=_get_or_inherit(pos_label, defaults.pos_label),
        id=_resolve_column(table, "id", id, defaults.id),
        patient=_resolve_column(table, "patient", patient, defaults.patient),
        site=_resolve_column(table, "site", site, defaults.site),
        sample_weight=_resolve_column(
            table, "sample_weight", sample_weight, defaults.sample_weight
        ),
    )
    settings = build_settings(
        columns,
        rule if fitted_policy is None else fitted_policy.rule,
        prevalence,
        confidence_level,
        _get_or_inherit(outcome, None if fitted_policy is None else fitted_policy.outcome),
        proportion_method,
        auc_method,
    )
    dataset = load_dataset(
        table, columns, settings.rule, validate_missing(missing), to_column_tuple(by, "by"), models
    )
    validation_fingerprint = None
    if fitted_policy is None:
        applied = {name: apply_fixed_threshold(dataset, name, thresholds) for name in models}
        if isinstance(rule, ReviewBand) and any(
            a.upper is None and not a.is_decision for a in applied.values()
        ):
            raise ValueError(
                "rule is a ReviewBand, so each model needs a pair of thresholds, as in (0.2, 0.8)."
            )
        if validation is not None:
            scored = {name: models[name] for name in models if not applied[name].is_decision}
            validation_fingerprint = DatasetFingerprint.from_dataset(
                read_validation(validation, columns, missing, scored or models)
            )
    else:
        applied = {name: apply_policy(dataset, name, fitted_policy) for name in models}
        if validation is not None:
            fitted_policy = restore_validation_cache(fitted_policy, validation, columns)
        if (cache := get_cache(fitted_policy)) is None:
            check_not_validation(fitted_policy, dataset.models)
        else:
            validation_fingerprint = cache.fingerprint
    if validation_fingerprint is not None:
        if pos_label is _FROM_POLICY and label is _FROM_POLICY:
            check_same_labels(validation_fingerprint.labels, dataset.labels)
        shared_patients = check_no_leakage(
            validation_fingerprint, dataset, allow_shared_patients=allow_shared_patients
        )
        settings = replace(
            settings, shared_patients=shared_patients, validation_fingerprint=validation_fingerprint
        )
    return build_evaluation(dataset, columns, applied, settings, fitted_policy)


@set_public_module
def evaluate(
    validation: object,
    test: object,
    *,
    rule: PolicyRule,
    label: Hashable = "label",
    scores: ColumnKeys = "score",
    id: Hashable = None,
    patient: Hashable = None,
    site: Hashable = None,
    by: ColumnKeys = (),
    sample_weight: Hashable = None,
    prevalence: ArrayLike = (),
    candidates: ArrayLike | None = None,
    pos_label: object = None,
    missing: MissingPolicy = "refuse",
    outcome: str | None = None,
    confidence_level: float = 0.95,
    proportion_method: Literal["wilson", "exact"] | None = None,
    auc_method: Literal["logit", "wald"] | None = None,
    allow_shared_patients: bool = False,
) -> Evaluation:
    """Chooses each model's threshold, and the best model, on `validation`; measures on `test`.

    This is `measure(choose(validation, ...), test, ...)`, and rejects tables that overlap.

    Parameters
    ----------
    validation, test
        pandas, Polars or Arrow tables, or dicts of columns.
    rule
        What to choose for, such as `seuil.Cost(fn=10, fp=1)`.
    label, scores
        The label column, and one score column or several. A column of only 0 and 1 is a
        decision already made, and is used unchanged.
    id
        The column that names each test row. If validation has it too, it helps to find overlap.
    patient
        The column of patients, so that intervals allow for several rows a patient.
    site
        The column of sites, for each site's figures and the check for a shortcut.
    by
        Columns of the test table that hold subgroups.
    sample_weight
        A column of sampling weights, in both tables.
    prevalence
        The prevalences at which to give PPV, NPV and the expected alarms.
    candidates
        The only thresholds to consider.
    pos_label
        The label that means positive, unless the labels are 0 and 1.
    missing
        "refuse" missing values; or "exclude" and count the rows that lack a label or a score,
        and make a missing site or subgroup a separate group.
    outcome
        The condition's name in sentences, such as "pneumonia".
    confidence_level
        The level of every interval.
    proportion_method, auc_method
        Textbook intervals in place of the defaults, as in `Confusion.interval` and `auc_interval`.
    allow_shared_patients
        Accept patients who are in both tables, as when the threshold is meant for their later
        cases. The outputs say how many there are.

    Returns
    -------
    Evaluation

    Examples
    --------
    >>> validation = {"label": [0, 0, 1, 1], "score": [0.08, 0.21, 0.47, 0.93]}
    >>> test = {"label": [0, 0, 1, 1], "score": [0.1, 0.6, 0.4, 0.9]}
    >>> model = seuil.evaluate(validation, test, rule=seuil.Youden()).models["score"]
    >>> model.threshold, model.sensitivity.value, model.specificity.value
    (0.3, 1.0, 0.5)
    """
    validate_policy_rule(rule)
    validate_column_name(id, "id")
    if validation is test:
        raise make_same_table_error()
    has_ids = id is not None and id in InputTable(validation, "validation").columns
    policy = choose(
        validation,
        rule=rule,
        label=label,
        scores=scores,
        id=id if has_ids else None,
        patient=patient,
        site=site,
        sample_weight=sample_weight,
        candidates=candidates,
        pos_label=pos_label,
        missing=missing,
        outcome=outcome,
    )
    return measure(
        policy,
        test,
        id=id,
        patient=patient,
        site=site,
        by=by,
        sample_weight=sample_weight,
        prevalence=prevalence,
        missing=missing,
        confidence_level=confidence_level,
        proportion_method=proportion_method,
        auc_method=auc_method,
        allow_shared_patients=allow_shared_patients,
    )


def _check_costs(policy: Policy) -> None:
    for name, cost in get_cost_columns(policy.rule).items():
        if not isinstance(cost, str):
            raise TypeError(
                f"{name} is an array of costs, which belongs to the validation rows. Put the costs "
                f"in a column of each table, and name it, as in seuil.Cost({name}='amount', ...)."
            )


def _get_or_inherit[T](value: T | _Default, inherited: T) -> T:
    return inherited if isinstance(value, _Default) else value


def _resolve_column(table: InputTable, role: str, value: Hashable, inherited: Hashable) -> Hashable:
    if value is _FROM_POLICY and inherited is not None and inherited not in table.columns:
        raise ValueError(
            f"the policy was chosen with {role}={inherited!r}, but test has no such column. Name "
            f"another with {role}=, or pass {role}=None."
        )
    return _get_or_inherit(value, inherited)
