"""`choose`, which reads the validation table and nothing else."""

from collections.abc import Hashable

import numpy as np
from numpy.typing import ArrayLike

from seuil._evaluation.columns import (
    ColumnKeys,
    Columns,
    MissingPolicy,
    to_column_tuple,
    validate_missing,
    validate_outcome,
)
from seuil._evaluation.dataset import Dataset, load_dataset
from seuil._evaluation.leakage import DatasetFingerprint
from seuil._evaluation.policy_record import (
    UpperSelection,
    ValidationCache,
    ValidationRecord,
    ValidationSummary,
    compute_digest,
    count_non_probabilities,
    summarize_sites,
)
from seuil._evaluation.predictions import are_decisions, compute_test_size
from seuil._evaluation.selection import (
    select_bands,
    select_best_models,
    select_thresholds,
)
from seuil._inputs.samples import apply_threshold
from seuil._inputs.scalars import validate_floats
from seuil._inputs.tables import InputTable
from seuil._stats.operating_point import OperatingPoint
from seuil._stats.sample_statistics import SampleStatistics
from seuil._sweep.policy_rules import PolicyRule, ReviewBand, get_lower_rule
from seuil._sweep.rule_compilation import validate_policy_rule
from seuil._sweep.sweep import sweep_samples
from seuil._utils.extras import set_public_module
from seuil._workflow.policy import Policy


@set_public_module
def choose(
    validation: object,
    *,
    rule: PolicyRule,
    label: Hashable = "label",
    scores: ColumnKeys = "score",
    id: Hashable = None,
    patient: Hashable = None,
    site: Hashable = None,
    sample_weight: Hashable = None,
    candidates: ArrayLike | None = None,
    pos_label: object = None,
    missing: MissingPolicy = "refuse",
    outcome: str | None = None,
) -> Policy:
    """Chooses each model's threshold, and the best model, on a validation table.

    A threshold is the shortest decimal in the middle half of the gap between the lowest score
    that the rule flags and the highest that it does not. A column of only 0 and 1 is a decision
    already made, and is used unchanged.

    Parameters
    ----------
    validation
        A pandas, Polars or Arrow table, or a dict of columns.
    rule
        What to choose for, such as `seuil.Cost(fn=10, fp=1)`, where either cost can be the name
        of a column. A rule with `confidence` holds for all the models together, and so for
        whichever is best. A `ReviewBand` chooses two thresholds.
    label, scores
        The label column, and one score column or several.
    id, patient
        The columns that name each row and its patient. `measure` uses them to reject a test
        table that overlaps this one.
    site
        The column that names each row's hospital or source.
    sample_weight
        A column of sampling weights.
    candidates
        The only thresholds to consider. The one chosen stays as it is given.
    pos_label
        The label that means positive, unless the labels are 0 and 1.
    missing
        "refuse" a row that lacks a label or a score, or "exclude" it for all models and count it.
    outcome
        The condition's name in sentences, such as "pneumonia".

    Returns
    -------
    Policy

    Examples
    --------
    >>> validation = {"label": [0, 0, 1, 1], "cnn": [0.08, 0.21, 0.47, 0.93]}
    >>> seuil.choose(validation, scores="cnn", rule=seuil.Cost(fn=10, fp=1)).thresholds
    {'cnn': 0.3}
    """
    validate_policy_rule(rule)
    columns = Columns(
        label, to_column_tuple(scores, "scores"), pos_label, id, patient, site, sample_weight
    )
    outcome = validate_outcome(outcome)
    table = InputTable(validation, "validation")
    dataset = load_dataset(table, columns, rule, validate_missing(missing))
    return fit_policy(dataset, columns, rule, candidates, outcome)


def fit_policy(
    dataset: Dataset,
    columns: Columns,
    rule: PolicyRule,
    candidates: ArrayLike | None,
    outcome: str | None,
    data_name: str = "validation",
    *,
    detects_decisions: bool = True,
) -> Policy:
    """Without `detects_decisions`, the rule also applies to a column of only 0 and 1."""
    curves = {name: sweep_samples(samples) for name, samples in dataset.models.items()}
    decisions = tuple(
        name
        for name, samples in dataset.models.items()
        if detects_decisions and are_decisions(samples.scores)
    )
    candidate_values = (
        None if candidates is None else np.unique(validate_floats(candidates, "candidates"))
    )
    choices, upper_choices = select_bands(
        dataset, curves, decisions, rule, candidate_values, data_name
    )
    thresholds = select_thresholds(choices, curves, decisions, candidate_values)
    band = None
    if isinstance(rule, ReviewBand) and upper_choices is not None:
        band = UpperSelection(
            rule.upper, select_thresholds(upper_choices, curves, decisions, candidate_values)
        )
    candidate_models = [name for name in curves if name not in decisions] or list(curves)
    best, *tied = select_best_models(
        {name: choices[name] for name in candidate_models}, curves, get_lower_rule(rule)
    )
    # An effective size needs only the labels, weights and patients, which all models share.
    statistics = SampleStatistics(dataset.samples)
    points = {
        name: OperatingPoint(statistics, apply_threshold(samples, thresholds[name]), 0.95)
        for name, samples in dataset.models.items()
    }
    return Policy(
        thresholds=thresholds,
        best_model=best,
        tied_models=tuple(tied),
        decisions=decisions,
        validation=choices,
        cases=dataset.cases,
        columns=columns,
        outcome=outcome,
        _record=ValidationRecord(
            among_candidates=candidate_values is not None,
            summaries={
                name: ValidationSummary(
                    compute_test_size(point, "sensitivity"),
                    compute_test_size(point, "specificity"),
                    count_non_probabilities(dataset.models[name].scores),
                    compute_digest(dataset.models[name]),
                )
                for name, point in points.items()
            },
            sites=summarize_sites(dataset, columns.site),
            effective_cases=compute_test_size(points[best], "prevalence"),
            band=band,
            cache=ValidationCache(
                DatasetFingerprint.from_dataset(dataset),
                curves,
                None if candidate_values is None else candidate_values.tolist(),
            ),
        ),
    )
