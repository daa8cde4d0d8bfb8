"""`cross_evaluate`: each fold at the threshold chosen on the others."""

from collections.abc import Hashable
from dataclasses import replace
from itertools import batched
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from seuil._evaluation.columns import (
    ColumnKeys,
    Columns,
    MissingPolicy,
    to_column_tuple,
    validate_column_name,
    validate_missing,
)
from seuil._evaluation.dataset import Dataset, iter_groups, load_dataset
from seuil._evaluation.leakage import DatasetFingerprint, check_no_leakage
from seuil._evaluation.policy_record import get_cache
from seuil._evaluation.predictions import DECISION_THRESHOLD
from seuil._evaluation.review_band import UpperThreshold
from seuil._evaluation.selection import select_bands, select_thresholds
from seuil._inputs.factorization import Factorization
from seuil._inputs.samples import ValidatedSamples, apply_threshold
from seuil._inputs.tables import InputTable
from seuil._sweep.policy_rules import PolicyRule, ReviewBand
from seuil._sweep.rule_compilation import scale_max_alarms, validate_policy_rule
from seuil._sweep.rule_queries import has_guarantee
from seuil._sweep.rules import Rule
from seuil._sweep.sweep import Sweep, sweep_samples
from seuil._typing import BoolArray, IndexArray
from seuil._utils.extras import set_public_module
from seuil._workflow.assembly import AppliedThreshold, build_evaluation, build_settings
from seuil._workflow.evaluation import Evaluation
from seuil._workflow.policy import Policy
from seuil._workflow.selection import fit_policy
from seuil._workflow.training_curve import subtract_fold

# With weights, each fold sorts all the other rows again.
MAX_FOLDS = 200
_MAX_FOLD_GROUPS = 10


@set_public_module
def cross_evaluate(
    table: object,
    *,
    fold: Hashable = "fold",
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
    """Evaluates each fold of cross-validated predictions at the threshold chosen on the other
    folds.

    Parameters
    ----------
    table
        A pandas, Polars or Arrow table, or a dict of columns. Each row's score must come from a
        model that was fitted without its fold.
    fold
        The column of folds, of which there may be 2 to 200. A patient in two folds is rejected.
    rule
        What to choose for, such as `seuil.Cost(fn=10, fp=1)`.
    label, scores, id, patient, site, by, sample_weight
        The names of columns, as in `evaluate`.
    prevalence, candidates, pos_label, missing, outcome
        As in `evaluate`.
    confidence_level, proportion_method, auc_method
        As in `evaluate`.
    allow_shared_patients
        Accept patients who are in several folds. The outputs say how many there are.

    Returns
    -------
    Evaluation
        Its estimates pool the folds, and are those of the selection procedure, not of any one
        threshold. Each model's `fold_thresholds` show how much the choice varies, and `policy`,
        which is chosen on all rows, is the one to deploy.

    Examples
    --------
    >>> table = {"label": [0, 1, 0, 1], "score": [0.1, 0.5, 0.35, 0.9], "fold": [1, 1, 2, 2]}
    >>> model = seuil.cross_evaluate(table, fold="fold", rule=seuil.Youden()).models["score"]
    >>> model.fold_thresholds, model.threshold, model.specificity.value
    ({1: 0.6, 2: 0.3}, 0.4, 0.5)
    """
    validate_policy_rule(rule)
    validate_column_name(fold, "fold")
    if fold is None:
        raise TypeError(
            "fold must be the name of a column, not None. For two tables, use seuil.evaluate."
        )
    subgroup_columns = to_column_tuple(by, "by")
    columns = Columns(
        label, to_column_tuple(scores, "scores"), pos_label, id, patient, site, sample_weight
    )
    settings = build_settings(
        columns, rule, prevalence, confidence_level, outcome, proportion_method, auc_method
    )
    source = InputTable(table, "table")
    dataset = load_dataset(
        source, columns, rule, validate_missing(missing), subgroup_columns, fold=fold
    )
    assert dataset.folds is not None
    folds = _validate_folds(dataset.folds, source.describe(fold))
    policy = fit_policy(dataset, columns, rule, candidates, outcome, "all folds")
    cache = get_cache(policy)
    assert cache is not None
    shared_patients = _count_shared_patients(dataset, folds)
    rows_by_fold = dict(iter_groups(folds))
    # Without tied scores, no row is a copy of another.
    has_ties = any(len(curve) <= len(dataset.samples) for curve in cache.curves.values())
    if has_ties or (shared_patients and not allow_shared_patients):
        _check_no_fold_leakage(cache.fingerprint, dataset, rows_by_fold, allow_shared_patients)
    predicted = {name: np.zeros(len(dataset.samples), bool) for name in dataset.models}
    upper_predicted = {name: values.copy() for name, values in predicted.items()}
    fold_thresholds: dict[Hashable, dict[Hashable, float]] = {name: {} for name in dataset.models}
    for key, fold_rows in rows_by_fold.items():
        held_out = {name: rows.take(fold_rows) for name, rows in dataset.models.items()}
        lower, upper = _select_fold_thresholds(
            dataset, policy, key, fold_rows, held_out, candidates
        )
        for name, threshold in lower.items():
            fold_thresholds[name][key] = threshold
            predicted[name][fold_rows] = apply_threshold(held_out[name], threshold)
        for name, threshold in upper.items():
            upper_predicted[name][fold_rows] = apply_threshold(held_out[name], threshold)
    uppers = {
        n: UpperThreshold(t, upper_predicted[n]) for n, t in (policy.upper_thresholds or {}).items()
    }
    applied = {
        name: AppliedThreshold(
            threshold,
            predicted[name],
            name in policy.decisions,
            fold_thresholds[name],
            uppers.get(name),
        )
        for name, threshold in policy.thresholds.items()
    }
    settings = replace(settings, shared_patients=shared_patients)
    return build_evaluation(dataset, columns, applied, settings, policy)


def _select_fold_thresholds(
    dataset: Dataset,
    policy: Policy,
    key: Hashable,
    fold_rows: IndexArray,
    held_out: dict[Hashable, ValidatedSamples],
    candidates: ArrayLike | None,
) -> tuple[dict[Hashable, float], dict[Hashable, float]]:
    """Each model's threshold on all the folds but one, and any upper threshold."""
    cache = get_cache(policy)
    assert cache is not None
    weights, rule, training = dataset.samples.weights, policy.rule, dataset
    fold_fraction = (
        len(fold_rows) / len(dataset.samples)
        if weights is None
        else weights[fold_rows].sum() / weights.sum()
    )
    if isinstance(rule, ReviewBand):
        scaled: dict[str, Any] = {
            n: scale_max_alarms(r, 1 - fold_fraction) for n, r in vars(rule).items()
        }
        rule = ReviewBand(**scaled)
    else:
        rule = scale_max_alarms(rule, 1 - fold_fraction)
    # Weights cannot be subtracted exactly. Costs by row and guarantees may need the rows.
    needs_rows = weights is not None or dataset.costs is not None or has_guarantee(rule)
    curves: dict[Hashable, Sweep] = {}
    if isinstance(rule, Rule) and not needs_rows:
        for name, rows in held_out.items():
            candidate_values = [DECISION_THRESHOLD] if name in policy.decisions else candidates
            curve = subtract_fold(cache.curves[name], sweep_samples(rows), rule, candidate_values)
            curves |= {} if curve is None else {name: curve}
    if len(curves) < len(held_out):
        training = dataset.take(~_make_row_mask(fold_rows, dataset))
        curves = {name: sweep_samples(rows) for name, rows in training.models.items()}
    data_name = f"the folds other than {key!r}"
    bands = select_bands(training, curves, policy.decisions, rule, candidates, data_name)
    lower, upper = (select_thresholds(c or {}, curves, policy.decisions, candidates) for c in bands)
    return lower, upper


def _make_row_mask(rows: IndexArray, dataset: Dataset) -> BoolArray:
    mask = np.zeros(len(dataset.samples), bool)
    mask[rows] = True
    return mask


def _count_shared_patients(dataset: Dataset, folds: Factorization) -> int:
    if dataset.patients is None:
        return 0
    pairs = np.unique(dataset.patients.codes.astype(np.int64) * MAX_FOLDS + folds.codes)
    return int(np.count_nonzero(np.bincount(pairs // MAX_FOLDS) > 1))


def _check_no_fold_leakage(
    fingerprint: DatasetFingerprint,
    dataset: Dataset,
    rows_by_fold: dict[Hashable, IndexArray],
    allow_shared_patients: bool,
) -> None:
    """Checks each fold against the others. Many folds are checked in groups and then within each
    group, so that a row is not read once for every fold."""
    for keys in batched(rows_by_fold, -(-len(rows_by_fold) // _MAX_FOLD_GROUPS), strict=False):
        rows = np.sort(np.concatenate([rows_by_fold[key] for key in keys]))
        mask = _make_row_mask(rows, dataset)
        group = dataset.take(mask)
        name = f"fold {keys[0]!r}" if len(keys) == 1 else f"folds {keys[0]!r} to {keys[-1]!r}"
        check_no_leakage(
            fingerprint.drop_rows(mask, dataset),
            group,
            f"{name} and the other folds",
            allow_shared_patients=allow_shared_patients,
        )
        if len(keys) > 1:
            group_rows_by_fold = {key: rows.searchsorted(rows_by_fold[key]) for key in keys}
            _check_no_fold_leakage(
                DatasetFingerprint.from_dataset(group),
                group,
                group_rows_by_fold,
                allow_shared_patients,
            )


def _validate_folds(folds: Factorization, name: str) -> Factorization:
    if not 2 <= len(folds.values) <= MAX_FOLDS:
        raise ValueError(
            f"{name} must hold from 2 to {MAX_FOLDS} folds, but holds {len(folds.values):,}. For "
            "one table at a fixed threshold use seuil.measure; many small folds can be joined."
        )
    return folds
