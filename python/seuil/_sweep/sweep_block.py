"""Several sweeps that are stored end to end."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from seuil import _core
from seuil._errors import NoThresholdError
from seuil._inputs.dtypes import get_dtype_name, get_kernel_dtype
from seuil._inputs.factorization import read_factorization
from seuil._inputs.label_pair import LabelPair
from seuil._sweep.rule_compilation import compile_selection
from seuil._sweep.rules import Rule
from seuil._sweep.selection import validate_candidates
from seuil._sweep.storage import decode_tables, encode_tables
from seuil._sweep.sweep import Sweep
from seuil._typing import ClassTotals, Dtype
from seuil._utils.records import InternalRecord, get_record


@dataclass(frozen=True, eq=False)
class SweepBlock(InternalRecord, tag="sweep block"):
    """Sweeps with one dtype and label pair, which the kernel processes in one call."""

    tables: _core.Tables
    dtype: Dtype
    labels: LabelPair

    @classmethod
    def from_sweep(cls, curve: Sweep) -> Self:
        table, dtype, labels, _ = get_record(curve)
        return cls(_core.Tables.of_one(table), dtype, labels)

    @property
    def schema(self) -> tuple[str, LabelPair, bool]:
        """What blocks must share to be joined with no change to any sweep."""
        return get_dtype_name(self.dtype), self.labels, self.tables.is_weighted

    @property
    def is_empty(self) -> bool:
        """Whether no sweep has a row."""
        return len(self.tables.end_to_end) == len(self.tables)

    def select_cuts(self, rule: Rule, candidates: ArrayLike | None) -> _core.Bests:
        """Each sweep's choice. A guarantee is compiled once for each distinct pair of totals."""
        rules, indices = [get_record(rule)], np.zeros(len(self.tables), np.intp)
        if get_record(rule) is None:
            counts = self.tables.at(np.empty(0), each=False)
            totals = read_factorization(
                {"positives": counts.positives, "negatives": counts.negatives},
                "totals",
                len(self.tables),
            )
            rules = [_try_compile(rule, pair) for pair in totals.to_list()]
            indices = totals.codes.astype(np.intp)
        candidate_values = (
            np.empty(0) if candidates is None else validate_candidates(candidates, self.dtype)
        )
        return self.tables.best(rules, indices, candidate_values)

    def _export_fields(self) -> dict[str, Any]:
        return {"arrays": encode_tables(self.tables, self.dtype, self.labels)}

    def _import_fields(self, values: dict[str, Any]) -> None:
        tables, dtype, labels = decode_tables(values["arrays"].__getitem__)
        vars(self).update(tables=tables, dtype=dtype, labels=labels)


def make_empty_tables(count: int, dtype: Dtype) -> _core.Tables:
    thresholds, counts = np.full(count, np.inf, get_kernel_dtype(dtype)), np.zeros(count, np.int64)
    return _core.Tables(thresholds, counts, counts, range(1, count))


def _try_compile(rule: Rule, totals: ClassTotals) -> _core.Rule | None:
    try:
        return compile_selection(rule, totals)
    except NoThresholdError:
        return None
