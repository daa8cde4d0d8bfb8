"""Detecting validation rows among the test rows.

Independent tables also share scores when the scores are rounded, saturated or numerous. So each
check estimates the probability of agreement by chance in the given tables, and raises only beyond
that.
"""

import math
from collections.abc import Hashable
from dataclasses import dataclass
from itertools import chain

import numpy as np

from seuil._core.columns import hash_rows
from seuil._evaluation.copied_scores import SIGNIFICANCE_LEVEL, count_copied_scores
from seuil._evaluation.dataset import Dataset
from seuil._evaluation.score_precision import is_precise, round_to_common_precision
from seuil._inputs.identifiers import HashArray, combine_hashes, hash_identifiers
from seuil._inputs.labels import is_same_label
from seuil._inputs.missing_values import find_missing_values
from seuil._typing import Array, BoolArray, IndexArray
from seuil._utils.formatting import format_count_with_noun
from seuil._utils.messages import Message, Parameter
from seuil._utils.records import InternalRecord

# The significance level when every shared id agrees, or when nothing but shared ids agrees.
_UNANIMOUS_SIGNIFICANCE_LEVEL = 1e-3
# The neighbouring ids on each side that show what sorting alone makes agree.
_NEIGHBOR_COUNT = 8
# This many rows in a row, with half as many different scores, are in no two independent tables.
_MIN_RUN_LENGTH = 24
_REMEDY = (
    "A threshold always looks better on the rows that chose it. Remove those rows from test, or "
    "split the data again, by patient."
)


@dataclass(frozen=True, eq=False)
class DatasetFingerprint(InternalRecord, tag="dataset fingerprint"):
    """A table's rows in the form that the checks compare. Patients and ids are kept only as
    hashes."""

    labels: list[object]
    positive: BoolArray
    scores: dict[Hashable, Array]
    #: Of each distinct patient.
    patients: HashArray | None
    #: The rows that have an id, and their fingerprints.
    ids: tuple[IndexArray, HashArray] | None

    @classmethod
    def from_dataset(cls, dataset: Dataset) -> DatasetFingerprint:
        clusters = None if dataset.patients is None else hash_identifiers(dataset.patients.values)
        ids = None
        if dataset.ids is not None:
            identified = np.flatnonzero(~find_missing_values(dataset.ids, "id"))
            ids = identified, hash_identifiers(dataset.ids[identified])
        scores = {name: rows.scores for name, rows in dataset.models.items()}
        return cls(dataset.labels, dataset.samples.positive, scores, clusters, ids)

    def drop_rows(self, rows: BoolArray, dataset: Dataset) -> DatasetFingerprint:
        """Of the other rows of the `dataset` that this was made from, with no new hashing."""
        clusters, ids = self.patients, self.ids
        if clusters is not None and dataset.patients is not None:
            clusters = clusters[np.bincount(dataset.patients.codes, ~rows) > 0]
        if ids is not None:
            is_kept = ~rows[ids[0]]
            ids = (np.cumsum(~rows) - 1)[ids[0][is_kept]], ids[1][is_kept]
        scores = {name: values[~rows] for name, values in self.scores.items()}
        return DatasetFingerprint(self.labels, self.positive[~rows], scores, clusters, ids)


def check_no_leakage(
    validation: DatasetFingerprint,
    test: Dataset,
    names: str = "validation and test",
    *,
    allow_shared_patients: bool,
) -> int:
    """Rejects a test table that is not new to a choice made on the `validation` rows, and
    returns the number of patients in both."""
    test_fingerprint, shared = DatasetFingerprint.from_dataset(test), np.arange(0)
    if (
        test.patients is not None
        and validation.patients is not None
        and test_fingerprint.patients is not None
    ):
        shared = np.flatnonzero(_find_indices(test_fingerprint.patients, validation.patients) >= 0)
        if len(shared) and not allow_shared_patients:
            patient = test.patients.values[shared[:1]].tolist()[0]
            raise ValueError(
                Message(
                    t"patient {patient!r} is in both {names} ({len(shared):,} in all), which would "
                    t"bias the test result. Split the data by patient, not by row. If the "
                    t"threshold is meant for later cases of the same patients, pass "
                    t"{Parameter('allow_shared_patients', '=True')}."
                )
            )
    scores = {
        n: round_to_common_precision(validation.scores[n], values)
        for n, values in test_fingerprint.scores.items()
        if n in validation.scores
    }
    keys = {
        name: (hash_rows(validation.positive, a), hash_rows(test_fingerprint.positive, b))
        for name, (a, b) in scores.items()
    }
    joint = (
        combine_hashes([a for a, _ in keys.values()]),
        combine_hashes([b for _, b in keys.values()]),
    )
    views = [joint, *keys.values()] if len(keys) > 1 else [joint]
    has_distinct_patients = (
        validation.patients is not None
        and test_fingerprint.patients is not None
        and not len(shared)
    )
    if _is_copy(*joint, has_distinct_patients=has_distinct_patients) or any(
        _is_shuffled_copy(*view) for view in views
    ):
        raise make_same_table_error(names)
    if _has_common_run(joint, next(iter(scores.values()))):
        raise ValueError(
            f"{names} have {_MIN_RUN_LENGTH} or more rows in a row with the same labels and "
            f"scores, which is far beyond chance: these are the same cases. {_REMEDY}"
        )
    if validation.ids is not None and test_fingerprint.ids is not None and test.ids is not None:
        matches = _find_indices(test_fingerprint.ids[1], validation.ids[1])
        validation_rows, test_rows = (
            validation.ids[0][matches[matches >= 0]],
            test_fingerprint.ids[0][matches >= 0],
        )
        candidates = chain(
            (_find_copied_ids(a, b, validation_rows, test_rows, test.ids) for a, b in views),
            (
                _find_isolated_copies(*keys[name], *scores[name], validation_rows, test_rows)
                for name in scores
            ),
        )
        for copied in candidates:
            if len(copied) and not _is_numbered_by_score(test_fingerprint, test_rows, test.ids):
                raise ValueError(
                    f"id {test.ids[copied[:1]].tolist()[0]!r} has the same label and score in "
                    f"{names} ({format_count_with_noun(len(copied), 'such id')} in all), which is "
                    f"beyond chance: these are the same cases. {_REMEDY}"
                )
    for name, (a, b) in scores.items():
        if copies := count_copied_scores(a, b, validation.positive, test_fingerprint.positive):
            raise ValueError(
                f"at least {copies:,} rows have the same label and exactly the same {name!r} "
                f"score in {names}, which is far beyond chance: these are the same cases. "
                f"{_REMEDY}"
            )
    return len(shared)


def check_same_labels(validation: list[object], test: list[object]) -> None:
    if len(validation) + sum(not any(is_same_label(a, b) for b in validation) for a in test) > 2:
        raise ValueError(
            f"validation has the labels {validation} and test has {test}. Spell them the same way "
            "in both."
        )


def make_same_table_error(names: str = "validation and test") -> ValueError:
    return ValueError(
        Message(
            t"{names} are the same table, and a threshold always looks better on the rows that "
            t"chose it. Pass separate rows as test, or use {Parameter('seuil.cross_evaluate')}."
        )
    )


def _find_indices(queries: HashArray, keys: HashArray) -> IndexArray:
    """The index in `keys` of each of `queries`, or -1."""
    indices = np.full(len(queries), -1)
    pooled = np.sort(np.concatenate([queries, keys]))
    if len(keys) and (pooled[1:] == pooled[:-1]).any():
        query_order, key_order = np.argsort(queries), np.argsort(keys)
        nearest = keys[key_order].searchsorted(queries[query_order]).clip(max=len(keys) - 1)
        indices[query_order] = np.where(
            keys[key_order[nearest]] == queries[query_order], key_order[nearest], -1
        )
    return indices


def _is_copy(a: HashArray, b: HashArray, *, has_distinct_patients: bool) -> bool:
    """The same rows in the same order. A few rows of different patients can be so by chance."""
    return np.array_equal(a, b) and not (
        has_distinct_patients and len(a) < -math.log2(SIGNIFICANCE_LEVEL)
    )


def _is_shuffled_copy(a: HashArray, b: HashArray) -> bool:
    """As many rows of each label and score, in tables too varied for that to be chance."""
    if len(a) != len(b) or a.sum() != b.sum() or not np.array_equal(np.sort(a), np.sort(b)):
        return False
    return compute_match_probability(np.unique_counts(a).counts) < SIGNIFICANCE_LEVEL


def compute_match_probability(counts: Array) -> float:
    """Stirling's approximation to the chance of drawing these counts, if they are the likeliest."""
    terms = np.log(2 * math.pi * counts[counts > 0])
    return math.exp((math.log(2 * math.pi * counts.sum()) - terms.sum()) / 2)


def _has_common_run(keys: tuple[HashArray, HashArray], scores: tuple[Array, Array]) -> bool:
    """Whether one table starts or ends with a run of the other, as after a slice or a join.

    This needs no precision, since the evidence is the order. So a sorted run shows nothing.
    """
    if min(map(len, keys)) < _MIN_RUN_LENGTH:
        return False
    for values, other, value_scores in zip(keys, keys[::-1], scores, strict=True):
        for end in (slice(_MIN_RUN_LENGTH), slice(-_MIN_RUN_LENGTH, None)):
            starts = np.flatnonzero(other[: len(other) - _MIN_RUN_LENGTH + 1] == values[end][0])
            for offset in range(1, _MIN_RUN_LENGTH):
                if not len(starts):
                    break
                starts = starts[other[starts + offset] == values[end][offset]]
            if len(starts) and _is_irregular(value_scores[end]):
                return True
    return False


def _is_irregular(scores: Array) -> bool:
    before, after = scores[:-1], scores[1:]
    turns = min(np.count_nonzero(before < after), np.count_nonzero(before > after))
    return bool(turns >= len(scores) / 4 and len(np.unique(scores)) >= len(scores) / 2)


def _find_copied_ids(
    a: HashArray, b: HashArray, validation_rows: Array, test_rows: Array, ids: Array
) -> IndexArray:
    """The test rows that agree with the validation row of their id, if they are too many.

    `a` and `b` are all rows' keys; `validation_rows` and `test_rows` pair the rows that have the
    same id.
    """
    from scipy import special

    agrees = a[validation_rows] == b[test_rows]
    if not agrees.any():
        return test_rows[:0]
    # A pair's chance of agreeing is how common the test row's key is among the other rows.
    total = len(a) + len(b)
    _, codes, counts = np.unique(np.concatenate([a, b]), return_inverse=True, return_counts=True)
    others = counts[codes[len(a) + test_rows]] - 1 - agrees
    # For a key that no other row has, that is Good and Turing's estimate.
    isolated_pairs = int(np.count_nonzero(agrees & (others == 0)))
    twice = int(np.count_nonzero(counts == 2)) - isolated_pairs
    once = int(np.count_nonzero(counts == 1)) + 2 * isolated_pairs
    probabilities = np.where(others > 0, others, min((2 * twice + 1) / max(once, 1), 1)) / total
    if agrees.all() and len(test_rows) < min(len(a), len(b)):
        return (
            test_rows
            if np.log(probabilities).sum() < math.log(_UNANIMOUS_SIGNIFICANCE_LEVEL)
            else test_rows[:0]
        )
    for max_count in (0, 3, 30, total):
        is_rare = others <= max_count
        match_count = np.count_nonzero(agrees & is_rare)
        # Any key that is in both tables once could have been its own id's.
        expected = max(probabilities[is_rare].sum(), len(test_rows) * twice / (len(a) * len(b)))
        if match_count and special.pdtrc(match_count - 1, expected) < SIGNIFICANCE_LEVEL:
            expected = _count_neighbor_matches(
                a[validation_rows], b[test_rows], is_rare, ids[test_rows]
            )
            # Runs of equal keys make that estimate loose, hence the margin.
            if (
                match_count > 2 * expected
                and special.pdtrc(match_count - 1, 2 * expected) < SIGNIFICANCE_LEVEL
            ):
                return np.asarray(test_rows[agrees & is_rare])
    return test_rows[:0]


def _find_isolated_copies(
    a: HashArray,
    b: HashArray,
    a_scores: Array,
    b_scores: Array,
    validation_rows: Array,
    test_rows: Array,
) -> IndexArray:
    """The rows that agree with their id's at full precision, where no other two rows do."""

    def is_rare_float(scores: Array) -> Array:
        # Probabilities near 1 have few floats to choose from.
        return is_precise(scores) & ((scores < 0.999) | (scores > 1))

    agreeing: IndexArray = test_rows[a[validation_rows] == b[test_rows]]
    agreeing = agreeing[is_rare_float(b_scores[agreeing])]
    if not len(agreeing):
        return agreeing
    pooled = np.sort(np.concatenate([a[is_rare_float(a_scores)], b[is_rare_float(b_scores)]]))
    is_isolated = np.count_nonzero(pooled[1:] == pooled[:-1]) == len(agreeing)
    # Had chance made so many pairs agree, they would seldom be pairs with one id.
    probability = (len(test_rows) / len(pooled) ** 2) ** len(agreeing)
    return (
        agreeing if is_isolated and probability < _UNANIMOUS_SIGNIFICANCE_LEVEL else test_rows[:0]
    )


def _count_neighbor_matches(a: HashArray, b: HashArray, mask: Array, ids: Array) -> float:
    """How many of the counted pairs agree when each takes a neighbouring id's partner instead.

    Tables that were sorted and then numbered agree far more often than shuffled ones do.
    """
    order = _argsort_ids(ids)
    a, b, mask = a[order], b[order], mask[order]
    max_shift = min(_NEIGHBOR_COUNT, len(a) - 1)
    shifts = [shift for shift in range(-max_shift, max_shift + 1) if shift]
    match_count = sum(np.count_nonzero((np.roll(a, shift) == b) & mask) for shift in shifts)
    return match_count / max(len(shifts), 1)


def _is_numbered_by_score(test: DatasetFingerprint, rows: Array, ids: Array) -> bool:
    """Whether the ids are ranks of the scores, in which case they say nothing of identity."""
    in_order = rows[_argsort_ids(ids[rows])]
    for scores in test.scores.values():
        before, after = scores[in_order[:-1]], scores[in_order[1:]]
        fewer, more = sorted(
            int(np.count_nonzero(step)) for step in (before < after, before > after)
        )
        if more >= 10 + 4 * fewer:
            return True
    return False


def _argsort_ids(ids: Array) -> IndexArray:
    return np.argsort(ids if ids.dtype.kind in "iuf" else ids.astype(str))
