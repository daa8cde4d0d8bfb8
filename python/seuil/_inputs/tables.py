"""Named columns from a dataframe, a mapping or a matrix."""

from collections.abc import Hashable, Mapping
from functools import cached_property
from typing import Any, cast

import numpy as np

from seuil._inputs.containers import import_stream, read_array, read_column, to_array
from seuil._typing import Array


class InputTable:
    """A pandas, Polars or Arrow table, a structured array, or a mapping of names to columns."""

    def __init__(self, source: Any, name: str) -> None:
        self.name, self._source, self._frame = name, source, cast("Any", None)
        if isinstance(source, InputTable):
            vars(self).update(vars(source), column_set=source.column_set)
        elif isinstance(source, Mapping):
            self._source = {k: import_stream(v, self.describe(k)) for k, v in source.items()}
            self.columns: list[Any] = list(source)
        elif isinstance(source, np.ndarray) and source.dtype.names:
            self.columns = list(source.dtype.names)
        else:
            import narwhals

            if hasattr(source, "to_struct_array") and not hasattr(source, "to_batches"):
                # An Arrow record batch, which Narwhals does not take.
                source = dict(zip(source.column_names, source.columns, strict=True))
                self._source, self.columns = source, list(source)
                return
            try:
                self._frame = narwhals.from_native(source, eager_only=True)
            except TypeError:
                package = type(source).__module__.partition(".")[0]
                if package in ("builtins", "pathlib"):
                    kind, remedy = type(source).__name__, "Read a file or records into one first."
                else:
                    kind = f"{package}'s {type(source).__name__}"
                    remedy = (
                        "Collect a lazy table first: .compute() in Dask, .collect() in Polars, "
                        ".toArrow() in Spark."
                    )
                raise TypeError(
                    f"{name} must be a pandas, Polars or Arrow table, or a dict of columns, not "
                    f"{kind}. {remedy}"
                ) from None
            self.columns = list(self._frame.columns)

    @cached_property
    def column_set(self) -> frozenset[Any]:
        return frozenset(self.columns)

    def __getitem__(self, key: Any) -> Any:
        if not isinstance(key, Hashable) or key not in self.column_set:
            formatted = ", ".join(map(repr, self.columns[:20]))
            raise ValueError(f"{self.name} has no column {key!r}. Its columns are {formatted}.")
        return self._source[key] if self._frame is None else self._frame.get_column(key).to_native()

    def describe(self, key: object) -> str:
        """Returns the name of a column in an error message."""
        return f"{self.name}[{key!r}]"

    def read_array(self, key: Any) -> Array:
        return to_array(read_column(self[key], self.describe(key)))


def is_table(value: object) -> bool:
    is_structured = isinstance(value, np.ndarray) and value.dtype.names is not None
    return is_structured or isinstance(value, Mapping) or hasattr(value, "columns")


def split_columns(value: Any, name: str) -> dict[Any, tuple[Any, str]]:
    """Returns each column of a table or a matrix by name or index, with its name in an error
    message."""
    if is_table(value):
        table = InputTable(value, name)
        return {key: (table[key], table.describe(key)) for key in table.columns}
    matrix = read_array(value, name)
    if matrix.ndim != 2:
        raise ValueError(
            f"{name} must be a table, a dict of columns or a matrix with one row per case, but "
            f"has shape {matrix.shape}. For one column, use seuil.sweep."
        )
    return {key: (matrix[:, key], f"{name}[:, {key}]") for key in range(matrix.shape[1])}
