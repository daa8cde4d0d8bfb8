"""The sweeps of many groups or columns."""

from collections.abc import Hashable, Iterator, Mapping
from datetime import timedelta
from functools import cached_property
from typing import Any, Literal, cast

import numpy as np
from numpy.typing import ArrayLike

from seuil._inputs.group_keys import argsort_keys
from seuil._inputs.scalars import validate_floats, validate_option
from seuil._sweep.confusion import Choice, Confusion, make_confusion
from seuil._sweep.group_merging import merge_by_columns, merge_windows
from seuil._sweep.group_table import TableRequest, compute_curve_metric, make_group_table
from seuil._sweep.group_thresholds import get_thresholds, normalize_key, to_threshold_mapping
from seuil._sweep.rule_compilation import validate_rule
from seuil._sweep.rules import AnyRule
from seuil._sweep.sweep import Sweep, validate_max_fpr
from seuil._sweep.sweep_block import SweepBlock
from seuil._sweep.sweeps_record import SweepsRecord
from seuil._sweep.sweeps_storage import encode_sweeps
from seuil._typing import Array, FilePath, IndexArray
from seuil._utils.extras import set_public_module
from seuil._utils.formatting import format_count, format_decimal
from seuil._utils.npz import write_npz
from seuil._utils.records import get_record, wrap_record
from seuil._utils.text_table import Displayed, Row, TextTable, abridge_rows


@set_public_module
class Sweeps(Displayed, Mapping[Any, Sweep]):
    """A read-only mapping of keys to sweeps. Each method computes a result for every key.

    Parameters
    ----------
    sweeps
        A `Sweep` for each key.
    """

    def __init__(self, sweeps: Mapping[Any, Sweep]) -> None:
        if isinstance(sweeps, Sweeps):
            self._record: SweepsRecord = get_record(sweeps)
            return
        if not (isinstance(sweeps, Mapping) and all(isinstance(c, Sweep) for c in sweeps.values())):
            raise TypeError("Sweeps takes a mapping of keys to sweeps, as seuil.sweep makes them.")
        blocks = [*map(SweepBlock.from_sweep, sweeps.values())]
        self._record = SweepsRecord.from_blocks(blocks, make_key_array(list(sweeps)))

    def _export_fields(self) -> dict[str, Any]:
        return {n: v for n, v in super()._export_fields().items() if n != "_indices"}

    @cached_property
    def _indices(self) -> dict[Hashable, int]:
        return dict(
            zip(map(normalize_key, self._record.names), self._record.order.tolist(), strict=True)
        )

    def __getitem__(self, key: Any) -> Sweep:
        return self._record.get_sweep(self._indices[normalize_key(key)])

    def __contains__(self, key: object) -> bool:
        return normalize_key(key) in self._indices

    def __iter__(self) -> Iterator[Any]:
        return iter(self._record.names)

    def __len__(self) -> int:
        return len(self._record.order)

    def roc_auc(self, max_fpr: float | None = None) -> dict[Any, float]:
        """Each sweep's area under the ROC curve.

        Parameters
        ----------
        max_fpr
            As for `Sweep.roc_auc`.

        Returns
        -------
        dict
            NaN for a sweep that lacks a class.
        """
        if max_fpr is None:
            return self._to_dict_by_key(compute_curve_metric(self._record, "roc_auc"))
        limit = validate_max_fpr(max_fpr)
        return self._to_dict_by_key(
            self._record.map_blocks(lambda tables: tables.compute_partial_roc_aucs(limit))
        )

    def average_precision(self) -> dict[Any, float]:
        """Each sweep's average precision."""
        return self._to_dict_by_key(compute_curve_metric(self._record, "average_precision"))

    def at(self, threshold: ArrayLike | Mapping[Any, float | Choice]) -> dict[Any, Confusion]:
        """Each sweep's counts at a threshold.

        Parameters
        ----------
        threshold
            One threshold or an array, for all. Or a mapping or a pandas Series that gives each key
            a threshold, as a number or a `Choice`, such as the result of `best` on other rows.

        Returns
        -------
        dict
        """
        if (by_key := to_threshold_mapping(threshold, self._record.names)) is not None:
            thresholds = get_thresholds(by_key, self._record.names)
            if unmatched := [
                self._record.names[index] for index in np.flatnonzero(np.isnan(thresholds))
            ]:
                raise ValueError(
                    f"there is no threshold for {unmatched[0]!r} ({len(unmatched):,} such keys). "
                    "Give one, or use table(..., threshold=) to get NaN for such keys."
                )
            columns = self._record.count_at(thresholds, each=True)
        else:
            columns = self._record.count_at(
                validate_floats(cast("ArrayLike", threshold), "threshold"), each=False
            )
        cells = (column if column.ndim > 1 else column.tolist() for column in columns)
        return dict(zip(self._record.names, map(make_confusion, *cells, strict=True), strict=True))

    def best(
        self,
        rule: AnyRule,
        candidates: ArrayLike | None = None,
        *,
        errors: Literal["raise", "omit"] = "raise",
    ) -> dict[Any, Choice]:
        """Each sweep's best cut.

        Parameters
        ----------
        rule, candidates
            As for `Sweep.best`.
        errors
            Whether to "raise" for a sweep that lacks a class or meets no limit, or "omit" it.

        Returns
        -------
        dict
        """
        validate_rule(rule)
        validate_option(errors, "errors", ("raise", "omit"))
        return self._record.select_choices(rule, candidates, omits_errors=errors == "omit")

    def table(
        self,
        *metrics: str,
        threshold: float | Mapping[Any, float | Choice] | None = None,
        rule: AnyRule | None = None,
        confidence_level: float | None = None,
    ) -> dict[str, Array]:
        """Some metrics of every sweep, as columns for any dataframe.

        Parameters
        ----------
        *metrics
            "positives", "negatives", "prevalence", "roc_auc", "average_precision" and "eer". With
            a threshold or a rule, also "threshold", any count and any rate; with a `Cost`, "cost".
            By default the class totals and "roc_auc", and any threshold with its counts.
        threshold
            One for all, or a mapping with one for each key.
        rule
            Take each sweep at the cut that this rule selects for it. With a `threshold`, the rule
            only gives the costs.
        confidence_level
            Adds the columns `<metric>_low` and `<metric>_high` after each proportion and
            "roc_auc": the default interval for independent, unweighted rows.

        Returns
        -------
        dict
            The keys, in a column called `group` or in the named key columns, and then the metrics.
            They are NaN where a sweep has no defined value or no threshold.

        Examples
        --------
        >>> groups = seuil.sweep_groups([0, 1, 0, 1], [0.1, 0.4, 0.9, 0.6], by=[7, 7, 8, 8])
        >>> groups.table("roc_auc", "fp", threshold=0.5)
        {'group': array([7, 8]), 'roc_auc': array([1., 0.]), 'fp': array([0, 1])}
        """
        request = TableRequest(metrics, threshold, rule, confidence_level)
        return make_group_table(self._record, request)

    def merge_by(self, *key_names: str) -> Sweeps:
        """Keeps some key columns, and pools the rows over the others.

        Parameters
        ----------
        *key_names
            The key columns to keep, by their names in `table`.

        Returns
        -------
        Sweeps
            What `sweep_groups` gives for the same rows with only these keys.

        Examples
        --------
        >>> keys = {"day": [1, 1, 2, 2], "country": ["fr", "fr", "fr", "fr"]}
        >>> groups = seuil.sweep_groups([0, 1, 0, 1], [0.1, 0.4, 0.6, 0.9], by=keys)
        >>> groups.merge_by("country").roc_auc()
        {'fr': 0.75}
        """
        return wrap_record(Sweeps, merge_by_columns(self._record, key_names))

    def merge_windows(self, key_name: str, size: int | timedelta | np.timedelta64) -> Sweeps:
        """Pools each sweep with those before it in a sliding window.

        The window of the key `t` holds the keys above `t - size` and up to `t`, among those that
        agree in every other key column. So a day without rows still counts towards `size`, and
        the first windows are shorter.

        Parameters
        ----------
        key_name
            A key column of integers, dates or times. A single column called `group` takes any name.
        size
            A duration; or a count of integers, of dates, or of the NumPy unit of the keys if that
            is an hour or more.

        Returns
        -------
        Sweeps
            With the same keys. It takes as much memory as a sweep of each window's rows. Call
            `merge_by` first, since windows share rows and a key without rows has no window.

        Examples
        --------
        >>> days = seuil.sweep_groups([0, 1, 0, 1], [0.1, 0.4, 0.6, 0.9], by=[1, 1, 2, 2])
        >>> days.merge_windows("day", size=2).roc_auc()
        {1: 1.0, 2: 0.75}
        """
        return wrap_record(Sweeps, merge_windows(self._record, key_name, size))

    def save(self, path: FilePath) -> None:
        """Writes the sweeps and their keys to one .npz file, which `seuil.load` reads.

        Parameters
        ----------
        path
            The file. A failure leaves an existing one intact.
        """
        write_npz(path, encode_sweeps(self._record))

    def _to_dict_by_key(self, values: Array) -> dict[Any, float]:
        return dict(zip(self._record.names, values.tolist(), strict=True))

    def _tabulate(self) -> list[TextTable]:
        def format_row(index: int) -> Row:
            curve = self[self._record.names[index]]
            counts = map(format_count, (curve.positives, curve.negatives, len(curve)))
            return [str(self._record.names[index]), *counts, format_decimal(curve.roc_auc())]

        header = ("", "positives", "negatives", "cuts", "roc_auc")
        rows = abridge_rows(len(self), format_row)
        return [TextTable(f"{len(self):,} sweeps", header, rows)]


def make_sweeps(
    block: SweepBlock | None,
    keys: Array,
    order: IndexArray | None = None,
) -> Sweeps:
    """`block` is None if there are no `keys`. `order` gives each key's index in it."""
    blocks = [block] if block else []
    return wrap_record(Sweeps, SweepsRecord.from_blocks(blocks, keys, order))


def make_sorted_sweeps(block: SweepBlock, keys: Array, *, may_be_empty: bool) -> Sweeps:
    """Sorts `keys`, which are in the order of the tables. With `may_be_empty`, drops each group
    whose rows were all excluded."""
    if not len(keys):
        return make_sweeps(None, keys)
    order = argsort_keys(keys)
    if may_be_empty:
        order = order[block.tables.lengths()[order] > 1]
    return make_sweeps(block, keys[order], order)


def make_key_array(keys: list[Any]) -> Array:
    """Keys as a column: of integers if they all are, and otherwise of objects."""
    if all(type(key) is int and abs(key) < 2**63 for key in keys):
        return np.array(keys, np.int64)
    return np.fromiter(keys, object, len(keys))
