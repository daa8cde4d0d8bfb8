"""Whether a test table is independent of the rows that chose the thresholds."""

import math
from collections.abc import Hashable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from seuil._core.columns import hash_rows
from seuil._evaluation.columns import Columns, MissingPolicy
from seuil._evaluation.dataset import Dataset, load_dataset
from seuil._evaluation.leakage import (
    DatasetFingerprint,
    compute_match_probability,
    make_same_table_error,
)
from seuil._evaluation.policy_record import (
    ValidationCache,
    compute_digest,
    get_cache,
    replace_cache,
)
from seuil._inputs.samples import ValidatedSamples, apply_threshold
from seuil._inputs.tables import InputTable
from seuil._sweep.metrics import count_samples_at
from seuil._sweep.sweep import sweep_samples
from seuil._utils.records import get_record
from seuil._workflow.policy import Policy

# A table is rejected as the validation table if an independent one would match with a probability
# below this.
_SIGNIFICANCE_LEVEL = 2e-4


def read_validation(
    validation: object,
    columns: Columns,
    missing: MissingPolicy,
    models: Mapping[Hashable, Hashable] | None = None,
) -> Dataset:
    """The columns that the overlap check needs. Ids and patients are used if the table has them."""
    table = InputTable(validation, "validation")
    absent_roles: dict[str, Any] = {
        role: None for role in ("id", "patient") if getattr(columns, role) not in table.columns
    }
    return load_dataset(
        table, replace(columns, site=None, **absent_roles), None, missing, models=models
    )


def restore_validation_cache(policy: Policy, validation: object, test_columns: Columns) -> Policy:
    """Returns `policy` with a cache of `validation`. Raises unless its counts match the policy."""
    columns = replace(
        policy.columns,
        id=test_columns.id if policy.columns.id is None else policy.columns.id,
        patient=test_columns.patient if policy.columns.patient is None else policy.columns.patient,
    )
    dataset = read_validation(validation, columns, "exclude" if policy.cases.excluded else "refuse")
    for name, samples in dataset.models.items():
        if not _has_validation_counts(policy, name, samples):
            raise ValueError(
                f"validation is not the table that chose this policy: {name!r} has other counts on "
                "it. Pass that table, with all its rows."
            )
    curves = {name: sweep_samples(samples) for name, samples in dataset.models.items()}
    fingerprint, candidates = DatasetFingerprint.from_dataset(dataset), None
    if (cache := get_cache(policy)) is not None:
        candidates = cache.candidates
        if fingerprint.patients is None:
            fingerprint = replace(fingerprint, patients=cache.fingerprint.patients)
    if fingerprint.patients is None and None not in (policy.columns.patient, test_columns.patient):
        raise ValueError(
            f"validation has no column {policy.columns.patient!r}, so shared patients cannot be "
            "found. Pass the table with the columns that chose this policy."
        )
    return replace_cache(policy, ValidationCache(fingerprint, curves, candidates))


def check_not_validation(policy: Policy, models: Mapping[Hashable, ValidatedSamples]) -> None:
    """Rejects the validation table itself, from what a policy's file holds: totals and digests."""
    policy_models = {name: samples for name, samples in models.items() if name in policy.thresholds}
    if not all(
        _has_validation_counts(policy, name, samples) for name, samples in policy_models.items()
    ):
        return
    if any(
        _is_match_beyond_chance(policy, name, samples) for name, samples in policy_models.items()
    ):
        raise make_same_table_error()


def _has_validation_counts(policy: Policy, name: Hashable, samples: ValidatedSamples) -> bool:
    counts = count_samples_at(samples, policy.thresholds[name]).to_dict()
    expected = policy.validation[name]
    tolerance = 1e-12 * (expected.positives + expected.negatives)
    return all(abs(n - getattr(expected, cell)) <= tolerance for cell, n in counts.items())


def _is_match_beyond_chance(policy: Policy, name: Hashable, samples: ValidatedSamples) -> bool:
    """The class sizes count as no evidence, since a stratified split can fix them."""
    is_identical = compute_digest(samples) == get_record(policy).summaries[name].digest
    # The digest shows that every score is the same. Otherwise only the decisions' counts are.
    predicted = apply_threshold(samples, policy.thresholds[name]).astype(np.float32)
    values = samples.scores if is_identical else predicted
    keys = hash_rows(samples.positive, values)
    counts_by_class = [
        np.unique_counts(keys[samples.positive == label]).counts for label in (True, False)
    ]
    if (
        is_identical
        and sum(map(len, counts_by_class)) == len(samples)
        and len(np.unique(values)) > 2
    ):
        return True
    return (
        math.prod(compute_match_probability(c) for c in counts_by_class if len(c))
        < _SIGNIFICANCE_LEVEL
    )
