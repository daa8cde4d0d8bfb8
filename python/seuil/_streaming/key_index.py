"""The keys that a grouped accumulator has seen."""

from collections.abc import Sequence, Sized
from operator import length_hint
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from seuil._inputs.factorization import Factorization
from seuil._inputs.group_keys import (
    describe_key_types,
    merge_factorizations,
    merge_key_types,
)
from seuil._typing import Array


class KeyIndex(NamedTuple):
    """The distinct keys in order of appearance, so that a key's table index never changes."""

    keys: Array
    #: From `describe_key_types`. It also covers the keys of buffered rows, which `keys` may lack.
    types: str

    @classmethod
    def from_keys(cls, keys: Array) -> Self:
        return cls(keys, describe_key_types(keys))

    def add_keys(self, batches: Sequence[Factorization]) -> tuple[KeyIndex, NDArray[np.uint32]]:
        """Returns the index with the keys of `batches`, and the table index of each of their
        rows."""
        known = Factorization(np.empty(0, np.uint32), self.keys)
        merged = merge_factorizations([known, *batches])
        return self._replace(keys=merged.values), merged.codes


def join_key_types(
    earlier: KeyIndex | None, later: Array | None, *, has_rows: bool
) -> KeyIndex | None:
    """Returns `earlier` after checking that it agrees with the keys of `later` rows. None stands
    for rows without keys, and `has_rows` says whether there are earlier rows."""
    if later is None and earlier is None:
        return None
    if later is None or (earlier is None and has_rows):
        raise ValueError("some rows have keys and others have none. Pass `by` with every batch.")
    if earlier is None or not earlier.types:
        return KeyIndex(later[:0], describe_key_types(later))
    merge_key_types(earlier.types, describe_key_types(later))
    return earlier


def check_key_layout(by: Sequence[Sized], y_score: Any) -> None:
    """Rejects a nested list of keys whose layout only its lengths show. A batch with as many rows
    as key columns would be transposed."""
    has_tuples, row_count = isinstance(by[0], tuple), length_hint(y_score, -1)
    if len(by) != len(by[0]) and row_count == len(by[0] if has_tuples else by):
        raise TypeError(
            "by is a nested list, in which each tuple must hold the keys of one row, and anything "
            "else must be a column. Convert the items, or pass a dict of columns."
        )
