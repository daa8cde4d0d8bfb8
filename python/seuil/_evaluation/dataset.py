"""Loading and validating one table: its samples, patients, ids and groups."""

import math
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from seuil._core import stats
from seuil._errors import InputError
from seuil._evaluation.cases import Cases
from seuil._evaluation.columns import Columns, MissingPolicy
from seuil._evaluation.duplicate_rows import check_not_repeated, check_unique_ids
from seuil._evaluation.missing_labels import check_missing_labels
from seuil._inputs.alignment import check_aligned, check_length
from seuil._inputs.containers import read_column, to_array
from seuil._inputs.factorization import Factorization, read_factorization
from seuil._inputs.identifiers import (
    casefold_text,
    merge_spellings,
    normalize_whitespace,
    read_clusters,
)
from seuil._inputs.input_columns import ColumnNames, InputColumns
from seuil._inputs.missing_values import filter_rows, find_missing_values
from seuil._inputs.numeric_columns import read_numeric_column
from seuil._inputs.samples import ValidatedSamples
from seuil._inputs.tables import InputTable
from seuil._sweep.policy_rules import PolicyRule, get_cost_columns, get_cost_rule, has_row_costs
from seuil._sweep.row_costs import read_row_costs
from seuil._sweep.rules import Cost
from seuil._sweep.sweep import sweep_input, sweep_samples
from seuil._typing import Array, BoolArray, IndexArray
from seuil._utils.records import InternalRecord

MAX_GROUPS = 2000


class Subgroup(NamedTuple):
    rows: IndexArray
    #: The labels, weights and clusters of those rows, with any model's scores.
    samples: ValidatedSamples


@dataclass(frozen=True, eq=False)
class Dataset(InternalRecord, tag="dataset"):
    """The analysed rows of one table. Every array is a copy with one item for each of them."""

    #: Each model's validated rows.
    models: dict[Hashable, ValidatedSamples]
    #: The labels as the table spells them.
    labels: list[object]
    #: Each row's position in the table.
    positions: IndexArray
    ids: Array | None
    patients: Factorization | None
    groups: dict[Hashable, Factorization]
    folds: Factorization | None
    #: The cost of misclassifying each row, if the rule reads that from columns.
    costs: Array | None
    cases: Cases

    @property
    def samples(self) -> ValidatedSamples:
        """The labels, weights and patients, which all models share."""
        return next(iter(self.models.values()))

    @cached_property
    def subgroups(self) -> dict[Hashable, dict[Hashable, Subgroup]]:
        """For each column of `groups`, each group by name."""
        return {column: split_samples(self.samples, keys) for column, keys in self.groups.items()}

    def take(self, mask: BoolArray) -> Self:
        """Returns some of the rows, for selection or prediction. `cases` still describes the
        whole table."""
        return replace(
            self,
            models={name: rows.take(mask) for name, rows in self.models.items()},
            positions=self.positions[mask],
            ids=None if self.ids is None else self.ids[mask],
            patients=self.patients and self.patients.take(mask),
            groups={},
            folds=None,
            costs=None if self.costs is None else self.costs[mask],
        )


def load_dataset(
    table: InputTable,
    columns: Columns,
    rule: PolicyRule | None,
    missing: MissingPolicy,
    by: Sequence[Hashable] = (),
    models: Mapping[Hashable, Hashable] | None = None,
    fold: Hashable = None,
) -> Dataset:
    """Validates `table`. `models` gives each model's column, if that differs from its name."""
    models = models or {name: name for name in columns.scores}
    grouped = [key for key in dict.fromkeys([columns.site, *by]) if key is not None]
    costs = get_cost_rule(rule)
    optional = (columns.id, columns.patient, columns.sample_weight, fold)
    others = [key for key in optional if key is not None]
    reader = _TableReader(table, [columns.label, *models.values(), *others, *grouped])
    for kind, cost in get_cost_columns(rule).items():
        reader.add_cost(kind, cost)
    if missing == "exclude":
        reader.exclude([columns.label, *models.values()])
    try:
        patients = (
            None if columns.patient is None else reader.read_keys(columns.patient, read_clusters)
        )
        folds = None if fold is None else reader.read_keys(fold, read_factorization)
        first, samples_by_model = _validate_models(reader, columns, models, patients)
        rows = first.validate()
        row_costs = (
            _read_row_costs(reader, first, costs) if costs and has_row_costs(costs) else None
        )
    except InputError as error:
        raise reader.locate_error(error, [columns.label, *models.values()]) from None
    if not len(rows):
        raise ValueError(f"{table.name} has no row with a weight above 0.")
    positions = reader.positions[first.included_rows]
    has_all_rows = len(positions) == reader.length
    sites_and_subgroups = {
        key: reader.read_groups(
            key, casefold_text if key == columns.site else normalize_whitespace, missing
        )
        for key in grouped
    }
    if patients is not None and len(rows) < len(first):
        patients = patients.take(first.included_rows)
    ids = None if columns.id is None else reader.read_ids(columns.id)[positions]
    if ids is not None and patients is None:
        check_unique_ids(ids, table.describe(columns.id), has_folds=fold is not None)
    row_ids = None if columns.id == columns.patient else ids
    check_not_repeated(list(samples_by_model.values()), patients, row_ids, table.name)
    if columns.label in reader.missing_counts:
        by_column = {models[name]: rows for name, rows in samples_by_model.items()}
        _check_missing_labels(reader, columns.label, by_column, patients)
    return Dataset(
        models=samples_by_model,
        labels=first.labels.first_labels.tolist(),
        positions=positions,
        ids=ids,
        patients=patients,
        groups={
            k: g if has_all_rows else g.take(positions) for k, g in sites_and_subgroups.items()
        },
        folds=folds and folds.take(first.included_rows),
        costs=row_costs,
        cases=_count_cases(reader, rows, patients, sites_and_subgroups.get(columns.site)),
    )


def split_samples(samples: ValidatedSamples, groups: Factorization) -> dict[Hashable, Subgroup]:
    return {name: Subgroup(rows, samples.take(rows)) for name, rows in iter_groups(groups)}


def iter_groups(groups: Factorization) -> Iterator[tuple[Hashable, IndexArray]]:
    """Each group's name and rows, in order of name, with the missing group last."""
    # There are at most `MAX_GROUPS` codes, and NumPy sorts 16-bit keys by radix.
    order = np.argsort(groups.codes.astype(np.uint16), kind="stable")
    parts, names = np.split(order, np.bincount(groups.codes).cumsum()[:-1]), groups.to_list()
    named = np.flatnonzero([name is not None for name in names])
    in_order = named[Factorization(groups.codes, groups.values[named]).argsort()].tolist()
    for code in in_order + [code for code, name in enumerate(names) if name is None]:
        yield names[code], parts[code]


@dataclass(frozen=True)
class _CostKey:
    """The key of a column of costs, which is the name of no column of a table."""

    kind: str


class _TableReader:
    """Some columns of a table, which can leave out the rows that lack a label or a score."""

    def __init__(self, table: InputTable, names: list[Hashable]) -> None:
        self._table = table
        self._names = {key: table.describe(key) for key in names}
        self._columns = {key: table[key] for key in names}
        check_aligned({table.describe(key): value for key, value in self._columns.items()})
        lengths = {table.describe(key): _count_rows(table, key) for key in names}
        label, self.length = next(iter(lengths.items()))
        for name, length in lengths.items():
            check_length(name, length, label, self.length)
        if not self.length:
            raise ValueError(f"{table.name} has no rows.")
        self.positions = np.arange(self.length)
        self.is_excluded: BoolArray | None = None
        self.missing_counts: dict[Hashable, int] = {}

    def describe(self, key: Hashable) -> str:
        return self._names.get(key, "")

    def add_cost(self, kind: str, cost: Any) -> None:
        """Adds the cost of each row, from the name of a column or from an array."""
        is_named = isinstance(cost, str)
        name = self._table.describe(cost) if is_named else kind
        value = self._table[cost] if is_named else cost
        check_aligned({**{self.describe(k): c for k, c in self._columns.items()}, name: value})
        check_length(name, len(value), self._table.name, self.length)
        self._names[_CostKey(kind)] = name
        self._columns[_CostKey(kind)] = value

    def exclude(self, names: list[Hashable]) -> None:
        is_missing_by_column = {
            key: find_missing_values(self._columns[key], self.describe(key)) for key in names
        }
        self.missing_counts = {
            key: int(rows.sum()) for key, rows in is_missing_by_column.items() if rows.any()
        }
        if self.missing_counts:
            self.is_excluded = np.logical_or.reduce(list(is_missing_by_column.values()))
            self.positions = np.flatnonzero(~self.is_excluded)
        if not len(self.positions):
            raise ValueError(
                f"every row of {self._table.name} lacks a label or a score. The values missing "
                f"from each column are {self.missing_counts}."
            )

    def read_scored(self, key: Hashable, label: Hashable) -> tuple[Array, BoolArray]:
        """Every score in a column, of excluded rows too, and whether its row has a label."""
        value, name = self._columns[key], self.describe(key)
        has_score = ~find_missing_values(value, name)
        is_labelled = ~find_missing_values(self._columns[label], self.describe(label))
        return to_array(
            read_numeric_column(filter_rows(value, has_score, name), name)
        ), is_labelled[has_score]

    def __getitem__(self, key: Hashable) -> Any:
        """A column, without the excluded rows."""
        if self.is_excluded is None:
            return self._columns[key]
        return filter_rows(self._columns[key], ~self.is_excluded, self.describe(key))

    def read_keys(
        self, key: Hashable, read: Callable[[Any, str, int], Factorization]
    ) -> Factorization:
        """Reads patients or folds. Empty text raises, since it would be taken for one key."""
        factorization = read(self[key], self.describe(key), len(self.positions))
        texts = factorization.values.tolist() if factorization.values.dtype.kind in "OUT" else ()
        if (is_empty := np.array([type(t) is str and not t.strip() for t in texts], bool)).any():
            rows = np.flatnonzero(is_empty[factorization.codes])
            raise InputError(
                self.describe(key),
                "an empty text",
                int(rows[0]),
                len(rows),
                "Fill in those values.",
            )
        return factorization

    def read_ids(self, key: Hashable) -> Array:
        """Reads the ids of all rows, with None for a null."""
        value, name = self._columns[key], self.describe(key)
        try:
            return to_array(read_column(value, name))
        except InputError:
            is_known = ~find_missing_values(value, name)
        ids = np.full(self.length, None, object)
        ids[is_known] = to_array(read_column(filter_rows(value, is_known, name), name))
        return ids

    def read_groups(
        self, key: Hashable, normalize: Callable[[str], str], missing: MissingPolicy
    ) -> Factorization:
        """Reads the groups of all rows, merging texts that `normalize` maps to one value."""
        value, name = self._columns[key], self.describe(key)
        try:
            factorization = read_factorization(value, name, self.length)
        except InputError as error:
            if missing == "refuse":
                remedy = "Fill in those values, or pass missing='exclude' to make them a group."
                raise InputError(name, error.problem, error.row, error.count, remedy) from None
            factorization = _factorize_with_missing(value, name)
        if len(factorization.values) > MAX_GROUPS:
            raise ValueError(
                f"{name} has {len(factorization.values):,} groups, and at most {MAX_GROUPS:,} can "
                "be reported. Bin it, or use seuil.sweep_groups."
            )
        return merge_spellings(factorization, normalize)

    def locate_error(self, error: InputError, excludable: list[Hashable]) -> InputError:
        """The error with its row counted in the whole table, and `missing=` if that would help."""
        remedy, row = error.remedy, int(self.positions[error.row])
        for key in excludable:
            name = self.describe(key)
            if error.argument == name and find_missing_values(self._columns[key], name)[row]:
                remedy = "Fill in those values, or pass missing='exclude' to leave those rows out."
        return InputError(error.argument, error.problem, row, error.count, remedy)


def _count_rows(table: InputTable, key: Hashable) -> int:
    value = table[key]
    try:
        return len(table.read_array(key) if isinstance(value, str) else value)
    except TypeError:
        return len(table.read_array(key))


def _validate_models(
    reader: _TableReader,
    columns: Columns,
    models: Mapping[Hashable, Hashable],
    patients: Factorization | None,
) -> tuple[InputColumns, dict[Hashable, ValidatedSamples]]:
    """Returns the first model's input columns, and the samples of every model."""
    (name, key), *others = models.items()
    weight = columns.sample_weight
    first = InputColumns(
        reader[columns.label],
        reader[key],
        None if weight is None else reader[weight],
        columns.pos_label,
        ColumnNames(*map(reader.describe, (columns.label, key, weight, columns.patient))),
        clusters=patients,
    )
    samples = first.validate()
    rest = {n: first.validate_other_scores(reader[key], reader.describe(key)) for n, key in others}
    return first, {name: samples, **rest}


def _read_row_costs(reader: _TableReader, rows: InputColumns, costs: Cost) -> Array:
    cost_columns: dict[str, Any] = {
        kind: to_array(read_numeric_column(reader[_CostKey(kind)], reader.describe(_CostKey(kind))))
        for kind in get_cost_columns(costs)
    }
    try:
        row_costs = read_row_costs(rows, replace(costs, **cost_columns))
    except InputError as error:
        name = reader.describe(_CostKey(error.argument))
        raise InputError(name, error.problem, error.row, error.count, error.remedy) from None
    if math.isinf(float(row_costs.max(initial=0)) * sum(rows.count_classes())):
        raise ValueError("the total cost is too large for a float. Divide the costs by a constant.")
    return row_costs


def _factorize_with_missing(value: Any, name: str) -> Factorization:
    """The keys of a column, where those that are missing are None."""
    is_known = ~find_missing_values(value, name)
    names: list[object] = [None]
    codes = np.zeros(len(is_known), np.uint32)
    if is_known.any():
        known = read_factorization(filter_rows(value, is_known, name), name, int(is_known.sum()))
        names += known.to_list()
        codes[is_known] = known.codes + 1
    return Factorization(codes, np.fromiter(names, object, len(names))).take(slice(None))


def _check_missing_labels(
    reader: _TableReader,
    label: Hashable,
    models: Mapping[Hashable, ValidatedSamples],
    patients: Factorization | None,
) -> None:
    """`models` has the analysed rows of each score column."""
    for key, rows in models.items():
        scores, is_labelled = reader.read_scored(key, label)
        is_finite = np.isfinite(scores)
        check_missing_labels(
            sweep_samples(rows),
            sweep_input(InputColumns(is_labelled[is_finite], scores[is_finite])),
            reader.describe(key),
            model_count=len(models),
            rows_per_patient=1 if patients is None else len(rows) / len(patients.values),
        )


def _count_cases(
    reader: _TableReader,
    rows: ValidatedSamples,
    patients: Factorization | None,
    sites: Factorization | None,
) -> Cases:
    by_site: dict[Hashable, int] = {}
    if sites is not None and reader.is_excluded is not None:
        by_site = {
            name: len(indices) for name, indices in iter_groups(sites.take(reader.is_excluded))
        }
    positives = int(np.count_nonzero(rows.positive))
    units = [size.units for size in stats.compute_class_sizes(replace(rows, weights=None))]
    return Cases(
        given=reader.length,
        excluded=reader.length - len(reader.positions),
        excluded_by_column=reader.missing_counts,
        excluded_by_site=by_site,
        weightless=len(reader.positions) - len(rows),
        positives=positives,
        negatives=len(rows) - positives,
        patients=None if patients is None else len(patients.values),
        positive_patients=units[0],
        negative_patients=units[1],
    )
