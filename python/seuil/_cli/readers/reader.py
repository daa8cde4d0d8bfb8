"""Validated batches of rows from prediction files of any format."""

import os
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from tqdm import tqdm

from seuil._cli.readers.columnar import read_arrow_ipc, read_npz, read_parquet
from seuil._cli.readers.converters import (
    CellError,
    LabelReader,
    NumberReader,
    ValueFilter,
    read_groups,
    read_keys,
)
from seuil._cli.readers.delimited import read_delimited
from seuil._cli.readers.directories import list_files
from seuil._cli.readers.json_rows import read_json
from seuil._cli.readers.source import (
    COMPRESSIONS,
    Arrow,
    Batch,
    ColumnRequest,
    FileError,
    ReadOptions,
    Role,
    Source,
)
from seuil._cli.readers.workbook import read_workbook, read_xml_workbook
from seuil._inputs.identifiers import casefold_text
from seuil._utils.formatting import escape_control_characters

_FORMATS = {
    **dict.fromkeys((".parquet", ".pq"), read_parquet),
    **dict.fromkeys((".feather", ".arrow", ".arrows", ".ipc"), read_arrow_ipc),
    **dict.fromkeys((".json", ".jsonl", ".ndjson"), read_json),
    **dict.fromkeys((".xlsx", ".xlsm"), read_xml_workbook),
    **dict.fromkeys((".xlsb", ".xls", ".ods"), read_workbook),
    ".npz": read_npz,
}
_UNSUPPORTED_SUFFIXES = (
    *(".zip", ".xz", ".tar", ".7z", ".npy", ".pkl", ".pickle", ".joblib", ".pt", ".pth"),
    *(".safetensors", ".h5", ".hdf5", ".mat", ".rds", ".rda", ".rdata", ".sav", ".dta"),
    *(".sas7bdat", ".orc", ".avro", ".db", ".sqlite", ".duckdb"),
)


class Reader:
    """Reads files that belong together, and so must spell their labels alike."""

    def __init__(
        self,
        options: ReadOptions,
        label: str,
        pos_label: str | None,
        *,
        is_pooled: bool,
        encodings: Mapping[str, str],
    ) -> None:
        """With `is_pooled`, the rows of all paths are pooled, and so must have one precision.
        `encodings` override that of `options` for some paths."""
        self._encodings = encodings
        self._is_pooled = is_pooled
        self._float_types: dict[str, Arrow] = {}
        self._filters: dict[str, ValueFilter] = {}
        self._options, self._labels = options, LabelReader(label, pos_label)
        self._has_typed_labels = True

    def get_pos_label(self) -> object:
        """The positive label as the files spell it."""
        return self._labels.get_pos_label(is_typed=self._has_typed_labels)

    def read(self, path: str, requested: ColumnRequest) -> Iterator[dict[str, Arrow]]:
        """The requested columns of a file or directory, a batch of rows at a time."""
        float_types = self._float_types if self._is_pooled else {}
        # Rows that are pooled share their filters, which remember the spellings that they saw.
        filters = self._filters if self._is_pooled else {}
        for name, values in requested.filters.items():
            filters.setdefault(name, ValueFilter(values))
        missing_counts: Counter[str] = Counter()
        present: set[str] = set()
        options = self._get_options(path)
        source, first_error = Source(path, requested, options), None
        # With disable=None, the bar is drawn only on a terminal.
        with tqdm(
            desc=escape_control_characters(path), unit=" rows", leave=False, disable=None
        ) as bar:
            for file in list_files(path):
                constants = _parse_partition_values(os.path.relpath(file, path), requested)
                file_request = replace(requested, optional={*requested.optional, *constants})
                source = Source(file, file_request, options)
                batches = _iter_rows(source, constants, filters)
                for columns, row_numbers in self._convert_batches(source, batches, float_types):
                    for name, column in columns.items():
                        if column.null_count and name not in requested.nullable:
                            missing_counts[name] += column.null_count
                            row_number = row_numbers[column.is_null().index(True).as_py()]
                            first_error = first_error or source.make_error(
                                "the value is missing", row_number, name
                            )
                    bar.update(len(row_numbers))
                    # After a missing value, reading continues only to count the others.
                    if not first_error:
                        yield columns
                present.update(source.present)
        source.require_columns(present)
        if first_error:
            counts = ", ".join(f"{count:,} in {name!r}" for name, count in missing_counts.items())
            is_excludable = not {"key", "weight"} & {
                requested.roles[name] for name in missing_counts
            }
            remedy = "Fill in or delete such rows" + ", or pass --missing exclude" * is_excludable
            raise FileError(f"{first_error} (in all, {counts}). {remedy}.")

    def has_column(self, path: str, name: str) -> bool:
        """Whether the first rows of a file or directory have a column."""
        source = Source(
            list_files(path)[0], ColumnRequest({name: "key"}, (), ()), self._get_options(path)
        )
        with suppress(FileError), _translate_read_errors(source.path, source.options.encoding):
            next(_select_reader(source.path)(source), None)
        return name in source.present

    def _get_options(self, path: str) -> ReadOptions:
        return replace(self._options, encoding=self._encodings.get(path, self._options.encoding))

    def _convert_batches(
        self,
        source: Source,
        batches: Iterator[tuple[dict[str, Arrow], Sequence[int]]],
        float_types: dict[str, Arrow],
    ) -> Iterator[tuple[dict[str, Arrow], Sequence[int]]]:
        """Each batch of one file as labels, numbers and keys, with the numbers of its rows."""
        roles = source.requested.roles
        number_readers = {
            name: NumberReader(self._options.decimal, is_weight=role == "weight")
            for name, role in roles.items()
            if role in ("score", "weight")
        }
        readers: dict[Role, Callable[[Arrow], Arrow]] = {
            "label": self._labels,
            "key": read_keys,
            "group": read_groups,
        }
        for raw_columns, row_numbers in batches:
            columns = {}
            for name, column in raw_columns.items():
                try:
                    with _translate_read_errors(source.path, source.options.encoding):
                        columns[name] = (number_readers.get(name) or readers[roles[name]])(column)
                except CellError as error:
                    raise source.make_error(error.problem, row_numbers[error.row], name) from None
                if roles[name] == "score":
                    columns[name] = _unify_type(source, name, columns[name], float_types)
            yield columns, row_numbers
        if "label" in roles.values():
            self._has_typed_labels = source.is_typed
        for name, reader in number_readers.items():
            if ambiguity := reader.get_decimal_ambiguity(source.is_point_ambiguous):
                raise source.make_error(ambiguity, column=name)


def _iter_rows(
    source: Source, constants: Mapping[str, str], filters: Mapping[str, ValueFilter]
) -> Iterator[tuple[dict[str, Arrow], Sequence[int]]]:
    """Each batch's cells in the rows that the filters keep, with the numbers of those rows."""
    requested, row_count = source.requested, 0
    with _translate_read_errors(source.path, source.options.encoding):
        for batch in _prefetch_batches(_select_reader(source.path)(source)):
            row_numbers = batch.row_numbers
            if row_numbers is None:
                row_numbers = range(
                    row_count + 1, row_count + 1 + max(map(len, batch.columns.values()))
                )
            row_count += len(row_numbers)
            # A block of JSON lines need not have every column.
            defaults = dict.fromkeys(requested.roles.keys() - {*requested.optional}) | dict(
                constants
            )
            absent_names = defaults.keys() - batch.columns.keys()
            columns = {
                n: pa.repeat(defaults[n], len(row_numbers)) for n in absent_names
            } | batch.columns
            for name in requested.filters.keys() & columns.keys():
                try:
                    is_selected = filters[name](columns[name])
                except CellError as error:
                    raise source.make_error(error.problem, row_numbers[error.row], name) from None
                columns = {key: column.filter(is_selected) for key, column in columns.items()}
                row_numbers = np.asarray(row_numbers)[is_selected.to_numpy(False)].tolist()
            output_names = [
                name
                for name, role in requested.roles.items()
                if role != "filter" and name in columns
            ]
            if row_numbers:
                yield {name: columns[name] for name in output_names}, row_numbers


def _unify_type(source: Source, name: str, scores: Arrow, float_types: dict[str, Arrow]) -> Arrow:
    """Casts `scores` to --score-dtype, or else requires the first float type that was read."""
    if source.options.score_type is not None:
        converted = scores.cast(pa.float64(), safe=False).cast(
            source.options.score_type, safe=False
        )
        if pc.any(pc.is_inf(converted.cast(pa.float64()))).as_py():
            raise source.make_error(
                "a score is too large for --score-dtype. Pass a wider type.", column=name
            )
        return converted
    if pa.types.is_floating(scores.type) and scores.null_count < len(scores):
        first_type: Arrow = float_types.setdefault(name, scores.type)
        widths = sorted({first_type.bit_width, scores.type.bit_width})
        if len(widths) > 1:
            raise source.make_error(
                f"some files have float{widths[0]} scores and others float{widths[1]}; text counts "
                f"as float64. If the model gave float{widths[0]} for all, pass --score-dtype "
                f"float{widths[0]}; to compare them as they stand, --score-dtype float{widths[1]}.",
                column=name,
            )
    return scores


def _parse_partition_values(relative_path: str, requested: ColumnRequest) -> dict[str, str]:
    """The requested columns whose values are in the directory names, as in site=North/."""
    pairs = (
        unquote(directory).split("=", 1)
        for directory in Path(relative_path).parent.parts
        if "=" in directory
    )
    values = {
        casefold_text(key): value.replace("__HIVE_DEFAULT_PARTITION__", "") for key, value in pairs
    }
    return {
        name: values[casefold_text(name)]
        for name in requested.roles
        if casefold_text(name) in values
    }


def _select_reader(path: str) -> Callable[[Source], Iterator[Batch]]:
    name, suffix = os.path.splitext(path.lower())
    suffix = os.path.splitext(name)[1] if suffix in (*COMPRESSIONS, ".snappy") else suffix
    if suffix in _UNSUPPORTED_SUFFIXES:
        raise FileError(f"{path}: seuil does not read {suffix} files. Save it as CSV or Parquet.")
    return _FORMATS.get(suffix, read_delimited)


@contextmanager
def _translate_read_errors(path: str, encoding: str) -> Iterator[None]:
    """Converts a library's exception to a `FileError` with the path and a remedy."""
    try:
        yield
    except (
        FileError,
        CellError,
        MemoryError,
        ImportError,
        PermissionError,
        KeyboardInterrupt,
        GeneratorExit,
    ):
        raise
    except pa.ArrowNotImplementedError as error:
        raise FileError(
            f"{path}: pyarrow cannot read one of its types ({error}). Save it without that column, "
            "or cast it; Polars' Int128 is such a type."
        ) from None
    except UnicodeError:
        raise FileError(
            f"{path}: this is not {encoding.removesuffix('-sig')} text. Name its encoding, as in "
            "--encoding cp1252 or --encoding utf-16, once for each file if they differ; if it is "
            "not text or is compressed, end its name with its format, such as .parquet or .gz."
        ) from None
    # A panic in a library written in Rust is not an `Exception`.
    except BaseException as error:
        cause = str(error).strip().partition("\n")[0].rstrip(".")
        raise FileError(f"{path}: it is unreadable, damaged or cut off ({cause}).") from None


def _prefetch_batches(batches: Iterator[Batch]) -> Iterator[Batch]:
    """Yields `batches`, reading the next one on another thread."""
    with ThreadPoolExecutor(1) as pool:
        pending = pool.submit(next, batches, None)
        while batch := pending.result():
            pending = pool.submit(next, batches, None)
            yield batch
