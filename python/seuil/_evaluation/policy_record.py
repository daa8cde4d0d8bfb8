"""The contents of a policy, and what it keeps about its validation table."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np

from seuil._core.columns import hash_rows, mix_hash
from seuil._evaluation.cases import Cases
from seuil._evaluation.columns import Columns
from seuil._evaluation.dataset import Dataset
from seuil._evaluation.leakage import DatasetFingerprint
from seuil._inputs.identifiers import casefold_text, normalize_identifier
from seuil._inputs.samples import ValidatedSamples
from seuil._sweep.confusion import Choice
from seuil._sweep.policy_rules import PolicyRule, ReviewBand
from seuil._sweep.rules import Rule
from seuil._sweep.sweep import Sweep
from seuil._typing import Array
from seuil._utils.records import InternalRecord, Record, get_record


@dataclass(frozen=True, repr=False, eq=False)
class ThresholdSelection(Record):
    """The fields of `Policy`, which documents them."""

    thresholds: dict[Hashable, float]
    best_model: Any
    tied_models: tuple[Hashable, ...]
    decisions: tuple[Hashable, ...]
    validation: dict[Hashable, Choice]
    cases: Cases
    columns: Columns
    outcome: str | None
    _record: ValidationRecord

    @property
    def rule(self) -> PolicyRule:
        """The rule that chose."""
        rule, band = self.validation[self.best_model].rule, self._record.band
        return rule if band is None else ReviewBand(lower=cast("Rule", rule), upper=band.rule)

    @property
    def upper_thresholds(self) -> dict[Hashable, float] | None:
        """Under a `ReviewBand`, each model's upper threshold; otherwise None."""
        return None if self._record.band is None else self._record.band.thresholds


def replace_cache[S: ThresholdSelection](policy: S, cache: ValidationCache | None) -> S:
    return replace(policy, _record=replace(get_record(policy), cache=cache))


def replace_columns[S: ThresholdSelection](policy: S, **names: Any) -> S:
    return replace(policy, columns=replace(policy.columns, **names))


@dataclass(frozen=True, eq=False)
class ValidationRecord(InternalRecord, tag="validation record"):
    among_candidates: bool
    summaries: dict[Hashable, ValidationSummary]
    sites: dict[str, SiteSummary]
    #: The effective sample size of the prevalence.
    effective_cases: float
    #: None in a policy that was loaded from a file.
    cache: ValidationCache | None
    band: UpperSelection | None = None


@dataclass(frozen=True, eq=False)
class UpperSelection(InternalRecord, tag="upper selection"):
    """The upper rule of a `ReviewBand`, and what it chose."""

    rule: Rule
    thresholds: dict[Hashable, float]


def get_cache(policy: ThresholdSelection | None) -> ValidationCache | None:
    return None if policy is None else get_record(policy).cache


#: With fewer rows of a class, a site's summary would disclose too much about its patients.
MIN_SITE_CLASS_ROWS = 10


@dataclass(frozen=True)
class ValidationSummary(InternalRecord, tag="validation summary"):
    """The totals against which a model's metrics on test are checked."""

    #: The effective sample sizes of the sensitivity and of the specificity.
    effective_positives: float
    effective_negatives: float
    #: The rows whose score is below 0 or above 1.
    outside_0_to_1: int
    #: From `compute_digest`; None in a policy of release 0.2.0.
    digest: int | None = None


@dataclass(frozen=True)
class SiteSummary(InternalRecord, tag="site summary"):
    rows: int
    prevalence: float
    #: Whether it has so few rows of a class that a policy's file must not mention it. None in a
    #: pickle of release 0.2.0.
    is_small: bool | None = None


@dataclass(frozen=True, eq=False)
class ValidationCache(InternalRecord, tag="validation cache"):
    """Row-level validation data, which is never written to a policy's file."""

    fingerprint: DatasetFingerprint
    curves: dict[Hashable, Sweep]
    candidates: list[float] | None


def normalize_site_name(name: Hashable) -> str:
    """A site's name in the form that matches it between tables."""
    return "" if name is None else casefold_text(normalize_identifier(name))


def summarize_sites(dataset: Dataset, column: Hashable) -> dict[str, SiteSummary]:
    if column is None:
        return {}
    keys, samples = dataset.groups[column], dataset.samples
    positives = samples.positive if samples.weights is None else samples.positive * samples.weights
    prevalences = np.bincount(keys.codes, positives) / np.bincount(keys.codes, samples.weights)
    sizes, positive_rows = np.bincount(keys.codes), np.bincount(keys.codes, samples.positive)
    is_small = np.minimum(positive_rows, sizes - positive_rows) < MIN_SITE_CLASS_ROWS
    sites = map(SiteSummary, sizes.tolist(), prevalences.tolist(), is_small.tolist(), strict=True)
    return dict(zip(map(normalize_site_name, keys.to_list()), sites, strict=True))


def compute_digest(samples: ValidatedSamples) -> int:
    """32 bits for the labels and scores of a whole table, in any order and as float32."""
    with np.errstate(over="ignore", under="ignore"):
        scores = samples.scores.astype(np.float32)
    return int(mix_hash(hash_rows(samples.positive, scores)).sum()) >> 32


def count_non_probabilities(scores: Array) -> int:
    return int(np.count_nonzero(scores < 0) + np.count_nonzero(scores > 1))
