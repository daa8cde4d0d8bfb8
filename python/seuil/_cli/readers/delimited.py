"""Delimited text, such as CSV and TSV."""

import csv
import io
import re
from _csv import Reader as CsvReader
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from functools import reduce
from itertools import chain, islice, tee
from typing import IO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as pv

from seuil._cli.readers.source import BLOCK_BYTES, HEAD_LINES, Arrow, Batch, Source, number_columns
from seuil._inputs.identifiers import casefold_text

_NUMBER = re.compile(r"\s*[-+]?[.,]?\d[\d.,]*(e[-+]?\d+)?\s?%?\s*", re.IGNORECASE)
#: A number, a decision or a missing value, as opposed to free text.
_VALUE = re.compile(rf"{_NUMBER.pattern}|true|false|yes|no|#?n/?a|<na>|nan|null|", re.IGNORECASE)
_TOTAL = re.compile(r"(^|\t)(grand |sub)?totals?:?(\t|$)|^(sum|mean|average):?\t")
#: The start of a table whose header leaves out the row names. R's write.table quotes the header and
#: the names, which are numbers or end at a space or a tab; an aligned table indents its header.
_ROW_NAMES = re.compile(r'".*"\n("\d+"|"[^"\n]*"[ \t])| [^,;|\t\n]*\n\S')
#: A whole quoted field that is valid if backslashes are escapes, and has an escaped quote.
_ESCAPED_FIELD = re.compile(
    r'(?<![^,;|\t\n])"(?:[^"\\\n]|\\[^"\n])*+\\"(?:[^"\\\n]|\\.)*+"(?![^,;|\t\n])'
)
_OPEN_QUOTE = "a quote is not closed. Close it, or check that the file is not cut off."
_STRAY_QUOTE = 'a quote here spans the rows below. Remove it, or write it as """".'
_WRONG_FIELD_COUNT = (
    "the row {!r} has {} fields, and the table {}. It may be a note or be cut off, or a value may "
    "hold an unquoted separator. If each row starts with its name, add a header for that column."
)
_NO_HEADER = (
    "There seems to be no header: pass --no-header and number the columns from 1, as in "
    "--label 1 --score 2."
)


def read_delimited(source: Source) -> Iterator[Batch]:
    source.unit = "line"
    with source.open_text() as text:
        yield from parse_text(source, text, "\t;|, ")


def parse_text(source: Source, text: IO[str], separators: str) -> Iterator[Batch]:
    """The table in text that uses one of `separators`."""
    csv.field_size_limit(2**31 - 1)
    source.is_typed = False
    return _Parser(source, text, separators).iter_batches()


class _Parser:
    """Arrow parses each block of lines that holds one row a line, and `csv` parses the others."""

    def __init__(self, source: Source, text: IO[str], separators: str) -> None:
        """Finds the separator and the header: those that name the most requested columns."""
        self._source, self._text = source, text
        lines = io.StringIO(self._read_block())
        head = list(islice(lines, HEAD_LINES))
        candidates = []
        for separator in separators:
            # NumPy writes its header as a comment.
            reader = _make_csv_reader((line.removeprefix("# ") for line in head), separator)
            rows = {reader.line_num: row for row in reader if _has_content(row)}  # noqa: B035
            named_count, index = find_header(source, table := list(rows.values()) or [[]])
            # Titles contain spaces, so a space is the separator only if no other ranks as high.
            split_fraction = sum(len(row) > 1 for row in table[index:]) / len(table[index:])
            rank = named_count, split_fraction > 0.5 and separator != " ", split_fraction
            candidates.append((rank, separator, table, index, [*rows, 0][index]))
        _, self._separator, table, index, line = max(candidates, key=lambda candidate: candidate[0])
        #: The number of lines that have been parsed.
        self._line_count = line * source.options.has_header
        self._first_block = "".join(head[self._line_count :]) + lines.read()
        #: The last rows, as they are written.
        self._tail: deque[str] = deque(maxlen=HEAD_LINES)
        source.is_point_ambiguous = self._separator == ";"
        # UTF-16 with no byte order mark is valid UTF-8, with a zero beside each letter.
        if "\0" in "".join(table[index]):
            raise UnicodeError
        _check_header(source, table[:index], table[index], table[index + 1 :])
        has_row_names = {len(row) - len(table[index]) for row in table[index + 1 :][:50]} == {1}
        has_row_names &= bool(_ROW_NAMES.match("".join(head[self._line_count - 1 :])))
        self._names = [""] * has_row_names + table[index]
        self._column_indices = source.require_indices(self._names)
        # A multi-line name may be caused by a stray quote.
        start = line - "".join(self._names).count("\n")
        if any(map(self._is_row, head[start : self._line_count])):
            raise source.make_error(_STRAY_QUOTE, start)

    def iter_batches(self) -> Iterator[Batch]:
        last_line = 0
        for block in chain([self._first_block], iter(self._read_block, "")):
            batch = self._parse_regular(block) or self._parse_irregular(block)
            last_line = max([last_line, *(batch.row_numbers or ())[-1:]])
            yield batch
        # The last row holds totals if it matches `_TOTAL` and the rows above it do not.
        rows = _make_csv_reader(reversed(self._tail), self._separator)
        are_totals = (_TOTAL.search("\t".join(map(casefold_text, row)).strip()) for row in rows)
        if next(are_totals, None) and not any(are_totals):
            problem = "this is a row of totals. Delete it or, if it is a case, move it up."
            raise self._source.make_error(problem, last_line)

    def _read_block(self) -> str:
        return _rewrite_escaped_quotes(
            self._source.finish_line(self._text, self._text.read(BLOCK_BYTES))
        )

    def _parse_regular(self, block: str) -> Batch | None:
        """Parses `block` with Arrow. Returns None unless each line is a row."""
        names = number_columns(self._names)
        requested = {name: names[index] for name, index in self._column_indices.items()}
        # Append a sentinel line, which only an unclosed quote consumes.
        lines = block.removesuffix("\n").encode() + b"\n\n"
        try:
            table = pv.read_csv(
                pa.BufferReader(lines),
                pv.ReadOptions(use_threads=False, column_names=names, block_size=len(lines)),
                pv.ParseOptions(
                    delimiter=self._separator,
                    ignore_empty_lines=False,
                    newlines_in_values='"' in block,
                ),
                pv.ConvertOptions(
                    check_utf8=False,
                    column_types=dict.fromkeys(requested.values(), pa.string()),
                    include_columns=list({*requested.values()}),
                ),
            )[:-1]
        except pa.ArrowInvalid:
            return None
        # Arrow merges rows after a stray quote, and keeps a quote that follows a space.
        if '"' in block and (
            len(table) != lines.count(b"\n") - 1 or f'{self._separator} "' in block
        ):
            return None
        if _may_have_blank_rows(table):
            return None
        self._line_count += len(table)
        self._tail.extend(block.removesuffix("\n").rsplit("\n", HEAD_LINES)[-HEAD_LINES:])
        columns = {name: table[number].combine_chunks() for name, number in requested.items()}
        return Batch(columns, range(self._line_count - len(table) + 1, self._line_count + 1))

    def _parse_irregular(self, block: str) -> Batch:
        """Parses the rows that start in `block` with `csv`. The last may end after it."""
        lines = list(io.StringIO(block))
        # Only a quote that stays open for another block, or to the end, consumes the sentinel "".
        parser_lines, lines_copy = tee(chain(lines, self._read_later_lines(), [""]))
        reader = _make_csv_reader(parser_lines, self._separator)
        columns: dict[str, list[str]] = {name: [] for name in self._column_indices}
        row_numbers = []
        while (line_index := reader.line_num) < len(lines):
            row_number = self._line_count + line_index + 1
            cells = next(reader)
            raw_lines = list(islice(lines_copy, reader.line_num - line_index))
            if len(raw_lines) > 1 and (not raw_lines[-1] or sum(map(self._is_row, raw_lines)) > 1):
                raise self._source.make_error(
                    _STRAY_QUOTE if raw_lines[-1] else _OPEN_QUOTE, row_number
                )
            if not _has_content(cells):
                continue
            if len(cells) != len(self._names):
                problem = _WRONG_FIELD_COUNT.format(
                    raw_lines[0].strip()[:40], len(cells), len(self._names)
                )
                raise self._source.make_error(problem, row_number)
            for name, index in self._column_indices.items():
                columns[name].append(cells[index])
            row_numbers.append(row_number)
            self._tail.append("".join(raw_lines))
        self._line_count += reader.line_num
        return Batch(
            {name: pa.array(cells, pa.string()) for name, cells in columns.items()}, row_numbers
        )

    def _read_later_lines(self) -> Iterator[str]:
        """Yields the lines after the current block, until their length exceeds `BLOCK_BYTES`."""
        size = 0
        while size <= BLOCK_BYTES and (line := self._source.finish_line(self._text)):
            size += len(line)
            yield line

    def _is_row(self, line: str) -> bool:
        """Whether `line`, without its quotes, would be a row by itself."""
        cells = next(_make_csv_reader([line.replace('"', "_")], self._separator))
        requested = (cells[index].strip("_ ") for index in self._column_indices.values())
        return len(cells) >= len(self._names) and any(map(_VALUE.fullmatch, requested))


def find_header(source: Source, rows: Sequence[Sequence[str]]) -> tuple[int, int]:
    """Returns the maximum count of requested columns in a row, and the first such row's index."""
    requested = (
        set(map(casefold_text, source.requested.roles)) if source.options.has_header else set()
    )
    row_ranks = [(len(requested & set(map(casefold_text, row))), len(row) > 1) for row in rows]
    return max(row_ranks)[0], row_ranks.index(max(row_ranks)) if requested else 0


def _check_header(
    source: Source, above: list[list[str]], names: list[str], below: list[list[str]]
) -> None:
    """Raises if a data row would be read as the header, or as a title above it."""
    first, *others = source.requested.roles
    values = {cell for row in below for cell in row if cell.strip()}
    # pandas calls its columns 0, 1 and so on until they are given names.
    is_pandas = [*filter(None, names)] in (["0", *number_columns(names)[:cut]] for cut in (-1, -2))
    if source.options.has_header and not is_pandas and any(map(_NUMBER.fullmatch, names)):
        source.advice = f"{_NO_HEADER} If there is one: {source.advice}"
        if (first in values or _NUMBER.match(first)) and any(map(_NUMBER.fullmatch, others)):
            raise source.make_error(f"the first row holds values, not names. {_NO_HEADER}")
    column_indices = [
        n
        for n, name in enumerate(names)
        if casefold_text(name) in map(casefold_text, [first, *others[:1]])
    ]
    for row in (row for row in above if len(row) == len(names) and len(column_indices) == 2):
        if all(_NUMBER.fullmatch(row[n]) or row[n] in values for n in column_indices):
            raise source.make_error("there are rows of data above the header. Move it to the top.")


def _may_have_blank_rows(table: Arrow) -> bool:
    """Whether some row is blank in every column. The first column usually decides this."""
    blanks = (pc.equal(pc.ascii_trim_whitespace(column), "") for column in table.columns)
    first = next(blanks)
    return bool(pc.any(first).as_py() and pc.any(reduce(pc.and_, blanks, first)).as_py())


def _rewrite_escaped_quotes(block: str) -> str:
    """Rewrites the fields in which a backslash escapes a quote, as Spark writes them."""
    if '\\"' not in block:
        return block
    return _ESCAPED_FIELD.sub(
        lambda field: field[0].replace("\\\\", "\0").replace('\\"', '""').replace("\0", "\\"), block
    )


def _make_csv_reader(lines: Iterable[str], separator: str) -> CsvReader:
    lines = (f"{line.strip()}\n" for line in lines) if separator == " " else lines
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def _has_content(cells: Sequence[str]) -> bool:
    return bool("".join(cells).strip())
