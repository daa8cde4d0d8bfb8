"""Columns of counts at descending thresholds: the base of sweeps and hulls."""

from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple

import numpy as np

from seuil import _core
from seuil._inputs.dtypes import FLOAT64
from seuil._inputs.label_pair import UNKNOWN_LABELS, LabelPair
from seuil._intervals.confusion_intervals import COUNT_NAMES
from seuil._migrations import LegacyConstructors
from seuil._sweep.confusion import Confusion, get_totals, wrap_counts
from seuil._sweep.rates import RATE_NAMES, Rates
from seuil._sweep.storage import StoredTable, make_table
from seuil._typing import Array, Dtype, FloatArray
from seuil._utils.formatting import format_count, format_decimal
from seuil._utils.records import get_record
from seuil._utils.text_table import Displayed, Row, TextTable, abridge_rows

_PRINTED_RATES = ("sensitivity", "specificity", "ppv")


class TableRecord(NamedTuple):
    table: _core.Table
    #: The dtype of the scores in the input, to which thresholds are rounded.
    dtype: Dtype
    labels: LabelPair
    confusion_type: type[Confusion]


class CountTable(Rates[FloatArray], Displayed, LegacyConstructors):
    """Read-only columns of counts at descending thresholds, from all negative to all positive.

    The kernel stores integer counts in compressed form, so each column is decoded on first access.
    """

    __slots__ = ("_columns", "_record")
    _FORMAT: ClassVar[str]
    _columns: dict[str, Array]

    def __init__(
        self,
        table: _core.Table | None = None,
        dtype: Dtype = FLOAT64,
        labels: LabelPair = UNKNOWN_LABELS,
        confusion_type: type[Confusion] = Confusion,
        /,
    ) -> None:
        if type(table) is not _core.Table:
            raise TypeError("use seuil.sweep(y_true, y_score) to make a Sweep.")
        self._record = TableRecord(table, dtype, labels, confusion_type)
        self._columns = {}

    def _to_stored(self) -> StoredTable:
        # Do not cache columns that are decoded only to be stored.
        tp, fp = (
            self._columns[name]
            if name in self._columns
            else self._record.table.column(name == "tp")
            for name in ("tp", "fp")
        )
        return StoredTable(
            self._FORMAT, self.thresholds, tp, fp, self._record.dtype, self._record.labels
        )

    def _export_fields(self) -> dict[str, Any]:
        return {"arrays": self._to_stored().to_arrays()}

    def _import_fields(self, values: dict[str, Any]) -> None:
        _, thresholds, tp, fp, dtype, labels = StoredTable.from_arrays(values["arrays"])
        CountTable.__init__(self, make_table(thresholds, tp, fp, dtype), dtype, labels)

    @property
    def thresholds(self) -> Array:
        """The thresholds, descending from `inf`, in the scores' float dtype."""
        return self._get_column(
            "thresholds",
            lambda: self._record.table.thresholds.astype(self._record.dtype.type, copy=False),
        )

    @property
    def tp(self) -> Array:
        """The positives with `score >= threshold`."""
        return self._get_column("tp", lambda: self._record.table.column(True))

    @property
    def fp(self) -> Array:
        """The negatives with `score >= threshold`: the false positives."""
        return self._get_column("fp", lambda: self._record.table.column(False))

    @property
    def fn(self) -> Array:
        """The positives with `score < threshold`: the false negatives."""
        return self._get_column("fn", lambda: self.positives - self.tp)

    @property
    def tn(self) -> Array:
        """The negatives with `score < threshold`."""
        return self._get_column("tn", lambda: self.negatives - self.fp)

    @property
    def positives(self) -> float:
        """The number of positives, or their weight."""
        return self._record.table.positives

    @property
    def negatives(self) -> float:
        """The number of negatives, or their weight."""
        return self._record.table.negatives

    @property
    def prevalence(self) -> float:  # type: ignore[override]
        """The fraction of rows that are positive: one number, since no threshold changes it."""
        return float(self._get_rows(0).prevalence)

    def __len__(self) -> int:
        return len(self._record.table)

    def to_dict(self, *rate_names: str) -> dict[str, Array]:
        """Columns for any dataframe.

        Parameters
        ----------
        *rate_names
            Rates to add, such as "sensitivity".

        Returns
        -------
        dict
            `threshold`, the four counts, and those rates.
        """
        for name in rate_names:
            if name not in RATE_NAMES:
                raise ValueError(f"{name!r} is not a rate. Choose from {', '.join(RATE_NAMES)}.")
        columns = {name: getattr(self, name) for name in ("tp", "fp", "fn", "tn")}
        rates = {name: getattr(Rates, name).fget(self) for name in rate_names}
        return {"threshold": self.thresholds, **columns, **rates}

    def _get_rows(self, rows: int | Array) -> Confusion:
        indices = np.asarray(rows, np.intp)
        return wrap_counts(
            self._record.table.at_rows(indices.ravel()), indices.shape, self._record.confusion_type
        )

    def _compute_rate(self, rate: _core.Rate) -> FloatArray:
        return self._record.table.rate(rate)

    def _get_column(self, name: str, make_column: Callable[[], Array]) -> Array:
        column = self._columns.get(name)
        if column is None:
            column = self._columns[name] = make_column()
            column.setflags(write=False)
        return column

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, CountTable) or type(other) is not type(self):
            return NotImplemented
        return all(
            map(np.array_equal, *((get_scores(c), c.tp, c.fp) for c in (self, other)), strict=True)
        )

    __hash__ = None  # type: ignore[assignment]

    def _tabulate(self) -> list[TextTable]:
        def format_row(index: int) -> Row:
            counts = self._get_rows(index)
            return [
                str(self._record.table.thresholds[index]),
                *(format_count(getattr(counts, name)) for name in COUNT_NAMES),
                *(format_decimal(getattr(counts, name)) for name in _PRINTED_RATES),
            ]

        positives, negatives = map(format_count, get_totals(self))
        title = (
            f"{type(self).__name__} of {positives} positives and {negatives} negatives: "
            f"{len(self):,} cuts"
        )
        header = ("threshold", *COUNT_NAMES, *_PRINTED_RATES)
        return [TextTable(title, header, abridge_rows(len(self), format_row), has_row_labels=False)]


def get_table(curve: CountTable) -> _core.Table:
    return get_record(curve).table


def get_scores(curve: CountTable) -> Array:
    """Returns the thresholds as the kernel stores them: float32 or float64."""
    return get_record(curve).table.thresholds


def has_probabilities(curve: CountTable) -> bool:
    """Returns whether all scores are from 0 to 1."""
    scores = get_scores(curve)
    scores = scores[1 : -1 if scores[-1] == -np.inf else None]
    return not len(scores) or bool(scores[0] <= 1 and scores[-1] >= 0)
