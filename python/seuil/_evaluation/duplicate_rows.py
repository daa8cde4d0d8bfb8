"""Whether a table holds the same rows more than once, which would make its intervals too narrow.

Valid tables have ties too, so equal rows alone are no evidence.
"""

import math

import numpy as np

from seuil._core.columns import hash_rows
from seuil._errors import InputError
from seuil._evaluation.score_precision import has_fine_scores
from seuil._inputs.factorization import Factorization, factorize
from seuil._inputs.identifiers import HashArray, combine_hashes, hash_identifiers
from seuil._inputs.missing_values import find_missing_values
from seuil._inputs.samples import ValidatedSamples
from seuil._typing import Array, IndexArray
from seuil._utils.messages import Message, Parameter

# A pattern is rejected if independent tables would show it less often than this.
_SIGNIFICANCE_LEVEL = 1e-6
# A sequence of rows that changes this often is neither sorted nor a short cycle.
_MIN_CHANGES = 40
# So many different rows do not each equal every other row of their id by chance.
_MIN_DISTINCT_ROWS = 20
_REMEDY = "If a join or a concatenation repeated the rows, drop the copies."

_ID, _PATIENT = Parameter("id", "="), Parameter("patient", "=")


def check_unique_ids(ids: Array, name: str, *, has_folds: bool) -> None:
    """Rejects an id that repeats, in a table without patients."""
    try:
        keys = factorize(ids, name)
    except InputError:
        keys = factorize(ids[~find_missing_values(ids, name)], name)
    if len(keys.values) == len(keys.codes):
        return
    counts = np.bincount(keys.codes)
    first = int((counts > 1).argmax())
    folds = (
        " If these are repeats of a cross-validation, evaluate each repeat by itself." * has_folds
    )
    raise ValueError(
        Message(
            t"{name} has the id {keys.to_list()[first]!r} {counts[first]:,} times, and "
            t"{np.count_nonzero(counts > 1):,} ids repeat in all, which would make the intervals "
            t"too narrow. {_REMEDY}{folds} If a patient has several different cases, name that "
            t"column with {_PATIENT}. If these do not name rows, leave out {_ID}."
        )
    )


def check_not_repeated(
    models: list[ValidatedSamples], patients: Factorization | None, ids: Array | None, name: str
) -> None:
    """Rejects rows that are copies of others, on evidence. `ids` name rows, not patients."""
    rows = combine_hashes([hash_rows(model.positive, model.scores) for model in models])
    if patients is not None and ids is not None:
        is_known = ~find_missing_values(ids, "id")
        owners = patients.codes[is_known].astype(np.uint64)
        identities = combine_hashes([owners, hash_identifiers(ids[is_known])])
        scores = [model.scores[is_known] for model in models]
        copies = _find_copies(rows[is_known], identities, owners, scores)
        if len(copies):
            raise ValueError(
                Message(
                    t"{name} has the id {ids[is_known][copies[:1]].tolist()[0]!r} more than once "
                    t"with the same label and scores ({len(copies):,} such rows in all). "
                    t"{_REMEDY} If these ids do not name rows, leave out {_ID}."
                )
            )
        copy_count = _count_copies(combine_hashes([identities, rows[is_known]]))
    elif patients is not None:
        # A patient's rows may share a label and a score, and the intervals allow for that.
        rows = combine_hashes([patients.codes.astype(np.uint64), rows])
        copy_count = _count_stacked(rows, _find_common_multiplicity(rows)[0])
    else:
        copy_count = _count_copies(rows)
    if copy_count > 1:
        raise ValueError(
            Message(
                t"{name} holds every row {copy_count} times, which is beyond chance and would "
                t"overstate its size. {_REMEDY} If each patient has several rows with one score, "
                t"name that column with {_PATIENT}. To weight rows, use "
                t"{Parameter('sample_weight')}."
            )
        )


def _find_common_multiplicity(rows: HashArray) -> tuple[int, int]:
    """The greatest common divisor of how often each distinct row occurs, and their number."""
    if not len(rows) or np.count_nonzero(rows == rows[0]) == 1:
        return 1, 0
    counts = np.unique_counts(rows).counts
    return int(np.gcd.reduce(counts)), len(counts)


def _count_copies(rows: HashArray) -> int:
    """How many times the table holds each of its rows, or 1 without evidence of more."""
    multiplicity, distinct_count = _find_common_multiplicity(rows)
    # By chance a count is a multiple of `k` about one time in `k`. A large `k` is no more
    # evidence than 3, since a table that was expanded from round counts has one.
    if distinct_count * math.log(min(multiplicity, 3)) > -math.log(_SIGNIFICANCE_LEVEL):
        return multiplicity
    adjacent = rows.reshape(-1, multiplicity)
    if (adjacent == adjacent[:, :1]).all() and _is_varied(adjacent[:, 0]):
        return multiplicity
    return _count_stacked(rows, multiplicity)


def _count_stacked(rows: HashArray, multiplicity: int) -> int:
    """How many times the table repeats one varied sequence of rows; 1 if it does not."""
    counts = np.arange(multiplicity, 1, -1)
    for count in counts[multiplicity % counts == 0].tolist():
        period = len(rows) // count
        if np.array_equal(rows[period:], rows[:-period]):
            return int(count) if _is_varied(rows[:period]) else 1
    return 1


def _is_varied(rows: HashArray) -> bool:
    return bool(np.count_nonzero(rows[1:] != rows[:-1]) >= _MIN_CHANGES)


def _find_copies(
    rows: HashArray, identities: HashArray, patients: HashArray, scores: list[Array]
) -> IndexArray:
    """The rows that repeat an id, if each equals the others of its id and that is beyond chance."""
    order = np.lexsort([identities, patients])
    has_same_id, has_same_patient, is_equal = (
        values[order[1:]] == values[order[:-1]] for values in (identities, patients, rows)
    )
    copies = order[1:][has_same_id]
    if not len(copies) or not is_equal[has_same_id].all():
        return copies[:0]
    originals = np.delete(np.arange(len(rows)), copies)
    # Rows of one id may be more alike than other rows of a patient, hence the square root.
    others = is_equal[has_same_patient & ~has_same_id]
    log_chance = len(copies) / 2 * math.log((np.count_nonzero(others) + 1) / (len(others) + 1))
    is_evident = (
        log_chance < math.log(_SIGNIFICANCE_LEVEL)
        or len(np.unique(rows[copies])) >= _MIN_DISTINCT_ROWS
        or (
            len(np.unique(rows)) >= 0.99 * len(originals)
            and any(has_fine_scores(column[originals]) for column in scores)
        )
    )
    return copies if is_evident else copies[:0]
