"""The files that the commands write."""

import os
from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike

from seuil._cli.readers.source import Arrow
from seuil._utils.atomic_write import open_atomic
from seuil._utils.formatting import escape_formula

_SEPARATORS = {".csv": ",", ".tsv": "\t"}
TABLE_SUFFIXES = (".parquet", *_SEPARATORS)


def check_output(
    path: str | None, inputs: Sequence[str], suffixes: tuple[str, ...] = ("",)
) -> None:
    """Rejects, before any work is done, an output that should not or cannot be written."""
    if path is None:
        return
    if os.path.exists(path) and any(os.path.samefile(path, other) for other in inputs):
        raise ValueError(
            f"{path}: this is an input, and would be overwritten. Choose another name."
        )
    if not path.lower().endswith(suffixes):
        raise ValueError(f"{path}: the name must end in {' or '.join(suffixes)}.")
    directory = os.path.dirname(os.path.realpath(path))
    if not os.path.isdir(directory):
        raise ValueError(f"{path}: its directory does not exist. Create it first.")
    if not path or (os.path.exists(path) and not os.path.isfile(path)):
        raise ValueError(f"{path!r} is not a regular file. Give the name of a file.")
    for subject, target in (("it", path), ("its directory", directory)):
        if os.path.exists(target) and not os.access(target, os.W_OK):
            raise ValueError(
                f"{path}: {subject} is read-only. Choose another name, or allow writing."
            )


def write_columns(path: str, columns: Mapping[str, ArrayLike]) -> None:
    """Writes `columns`, which include a threshold, in the format that the name gives."""
    import pyarrow.csv

    if (separator := _SEPARATORS.get(path.lower()[-4:])) is None:
        write_parquet(path, columns)
        return
    # Widened, so that a float32 threshold is printed exactly.
    table = _to_arrow_table({**columns, "threshold": np.asarray(columns["threshold"], float)})
    cells = [
        pa.array(map(escape_formula, c.to_pylist()), c.type) if c.type == pa.string() else c
        for c in table.columns
    ]
    table = pa.table(cells, names=[*map(escape_formula, table.column_names)])
    with open_atomic(path) as file:
        pyarrow.csv.write_csv(table, file, pyarrow.csv.WriteOptions(delimiter=separator))


def write_parquet(path: str, columns: Mapping[str, object]) -> None:
    import pyarrow.parquet

    with open_atomic(path) as file:
        pyarrow.parquet.write_table(_to_arrow_table(columns), file, use_dictionary=False)


def _to_arrow_table(columns: Mapping[str, object]) -> Arrow:
    """Returns a table of `columns`, with NaN converted to null."""
    return pa.table({name: pa.array(column, from_pandas=True) for name, column in columns.items()})
