"""`sweep_batches`: one pass over a table that need not fit in memory."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, cast, overload

import numpy as np

from seuil._errors import InputError
from seuil._inputs.factorization import make_compound_keys
from seuil._inputs.frame_columns import FrameColumns, to_key_names
from seuil._inputs.tables import InputTable, is_table
from seuil._streaming.accumulator import Accumulator
from seuil._sweep.sweep import Sweep
from seuil._sweep.sweeps import Sweeps
from seuil._sweep.sweeps_record import SweepsRecord
from seuil._utils.extras import require_extra, set_public_module
from seuil._utils.records import get_record, wrap_record

#: The rows that are requested from an engine at a time.
_BATCH_ROWS = 1 << 20

type KeyNames = str | Sequence[str]


@overload
def sweep_batches(
    source: object,
    label: str,
    score: str,
    sample_weight: str | None = None,
    pos_label: object = None,
    *,
    by: None = None,
    where: str | None = None,
) -> Sweep: ...
@overload
def sweep_batches(
    source: object,
    label: str,
    score: str,
    sample_weight: str | None = None,
    pos_label: object = None,
    *,
    by: KeyNames,
    where: str | None = None,
) -> Sweeps: ...
@set_public_module
def sweep_batches(
    source: object,
    label: str,
    score: str,
    sample_weight: str | None = None,
    pos_label: object = None,
    *,
    by: KeyNames | None = None,
    where: str | None = None,
) -> Sweep | Sweeps:
    """Sweeps a table a batch at a time, reading only the named columns.

    Parameters
    ----------
    source
        A Polars `LazyFrame`, a DuckDB relation, an Arrow dataset, any Arrow stream, a table in
        memory, or an iterable of tables.
    label, score
        The names of the columns of labels and of scores.
    sample_weight
        The name of a column of weights.
    pos_label
        The label that means positive, unless the labels are 0 and 1.
    by
        The name of a column of keys, or several names. The result's `table` keeps them.
    where
        The name of a boolean column. Rows where it is false are left out, and not checked.

    Returns
    -------
    Sweep or Sweeps
        What `sweep` gives for all the rows or, with `by`, what `sweep_groups` does.

    Examples
    --------
    >>> first = {"y": [0, 1], "p": [0.1, 0.4], "day": [1, 2]}
    >>> batches = [first, {"y": [1], "p": [0.9], "day": [1]}]
    >>> seuil.sweep_batches(batches, "y", "p", by="day").table("roc_auc")
    {'day': array([1, 2]), 'roc_auc': array([ 1., nan])}
    """
    columns = FrameColumns(label, score, sample_weight, where, to_key_names(by))
    accumulator, row_count = Accumulator(pos_label=pos_label), 0
    for batch in _iter_tables(source, columns):
        table = InputTable(batch, "source")
        rows = columns.select(table.__getitem__)
        with _locate_errors(table, columns, row_count):
            accumulator.update(
                rows.labels, rows.scores, rows.weights, by=rows.keys, where=rows.where
            )
        row_count += len(rows.scores)
    result = accumulator.result()
    return name_keys(result, columns.keys) if columns.keys else result


def name_keys(groups: object, key_names: Sequence[str]) -> Sweeps:
    """Returns `groups` with its key columns named. Anything but a `Sweeps` stands for no rows."""
    if isinstance(groups, Sweeps) and len(groups):
        record = get_record(groups)
    else:
        keys = dict.fromkeys(key_names, np.empty(0, object))
        record = SweepsRecord.from_blocks(
            [], make_compound_keys(keys) if len(keys) > 1 else np.empty(0, object)
        )
    return wrap_record(
        Sweeps, replace(record, key_name=key_names[0]) if len(key_names) == 1 else record
    )


@contextmanager
def _locate_errors(table: InputTable, columns: FrameColumns, first_row: int) -> Iterator[None]:
    """Gives an `InputError` its column's name, and its row in the whole source."""
    try:
        yield
    except InputError as error:
        names = dict(zip(("y_true", "y_score", "sample_weight", "where"), columns, strict=False))
        names |= {"by" if len(columns.keys) == 1 else f"by[{key!r}]": key for key in columns.keys}
        argument = table.describe(names.get(error.argument, error.argument))
        remedy = f"{error.remedy} Later batches were not checked."
        raise InputError(
            argument, error.problem, first_row + error.row, error.count, remedy
        ) from None


def _iter_tables(source: Any, columns: FrameColumns) -> Iterable[object]:
    """Engines are duck-typed, so that none is imported."""
    names = columns.list_unique()
    if hasattr(type(source), "collect_batches"):
        import polars

        columns.check_present(source.collect_schema().names(), "source")
        selected = source.select(polars.selectors.by_name(names))
        return cast("Iterable[object]", selected.collect_batches(chunk_size=_BATCH_ROWS))
    if hasattr(type(source), "scanner"):
        columns.check_present(source.schema.names, "source")
        options = {"batch_size": _BATCH_ROWS, "batch_readahead": 1, "fragment_readahead": 1}
        return cast("Iterable[object]", source.scanner(columns=names, **options).to_batches())
    if hasattr(type(source), "to_arrow_reader") and not hasattr(source, "columns"):
        # A DuckDB connection that has executed a query.
        source = source.to_arrow_reader(_BATCH_ROWS)
    if hasattr(type(source), "to_arrow_reader"):
        columns.check_present(source.columns, "source")
        quoted = ('"' + name.replace('"', '""') + '"' for name in names)
        return cast(
            "Iterable[object]", source.project(", ".join(quoted)).to_arrow_reader(_BATCH_ROWS)
        )
    if is_table(source):
        return [source]
    if hasattr(source, "__arrow_c_stream__"):
        with require_extra("arrow"):
            from pyarrow import RecordBatchReader
        reader = RecordBatchReader.from_stream(source)
        columns.check_present(reader.schema.names, "source")
        return cast("Iterable[object]", reader)
    if isinstance(source, str | bytes | os.PathLike) or not isinstance(source, Iterable):
        raise TypeError(
            f"source must be a lazy frame, a dataset, a stream or an iterable of tables, not "
            f"{type(source).__name__}. For files, pass polars.scan_parquet(path) or "
            "pyarrow.dataset.dataset(path)."
        )
    return source
