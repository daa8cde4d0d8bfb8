"""Turning a file's cells into labels, numbers and keys. A missing value becomes null."""

import re
from collections.abc import Collection
from contextlib import suppress
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from seuil._cli.readers.source import Arrow
from seuil._inputs.identifiers import casefold_text

_MISSING = ("", "n/a", "#n/a", "<na>", "nan", "null", "na")
_INTEGER = re.compile(r"\+?(-?\d+)(?:[.,]0*)?(?:e[-+]?0+)?")
# With a mark that could as well separate thousands.
_THOUSANDS = r"^[-+]?[1-9]\d{0,2}[.,]\d{3}$"
_FLOAT = r"(?i)^[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|inf|infinity|nan)$"
_PRINTED_CONTAINER = r"(?s)^\s*[\w.]*[\[(].*[\])]\s*$"
_NOT_A_NUMBER = "the value is not a number ({!r}). Correct it, or delete the row."
_AMBIGUOUS = (
    "the {0!r} in 1{0}234 could mark thousands or decimals. If it marks thousands, remove it. Only "
    "if 1{0}234 is a little over 1, pass --decimal {0}"
)
_OTHER_NOTATION = (
    "{!r} is unlike the rows above. Write % after all values or none, and words such as true for "
    "all or none."
)
_OTHER_MARK = (
    "{{!r}} has a {!r}, but {!r} marks decimals here. Use one, and no thousands separator."
)
_NUMBER = "number"
_PRINTED_VALUE = (
    "{!r} is a printed list, array or tensor. Save plain numbers, as .item() gives them."
)


class CellError(Exception):
    """A bad value, with its row in the batch."""

    def __init__(self, row: int, problem: str) -> None:
        self.row, self.problem = row, problem


class LabelReader:
    """Reads labels as 0 and 1 or as booleans, and requires one label pair across all files."""

    def __init__(self, name: str, pos_label: str | None) -> None:
        self._header, self._pos_label = _normalize_label(name), pos_label
        self._positive = "1" if pos_label is None else _normalize_label(pos_label)
        self._negative = "0" if pos_label is None else None
        #: Each label's value where it first occurs.
        self._values: dict[str, object] = {}

    def get_pos_label(self, *, is_typed: bool) -> object:
        """The positive label as a dataframe of the file would hold it; None for 1 or true."""
        if self._pos_label is None:
            return None
        if (
            not is_typed
            and _INTEGER.fullmatch(self._positive)
            and _INTEGER.fullmatch(self._negative or "0")
        ):
            return int(self._positive)
        value = self._values.get(self._positive, self._pos_label)
        return value if isinstance(value, str | int | float) else str(value)

    def __call__(self, column: Arrow) -> Arrow:
        column = _decode_column(column)
        if (
            self._pos_label is None
            and pa.types.is_integer(column.type)
            and set(pc.min_max(column).as_py().values()) <= {0, 1}
        ):
            return column
        if pa.types.is_float16(column.type) or pa.types.is_decimal(column.type):
            column = column.cast(pa.float64())
        values, classes = pc.unique(column), []
        for value in values:
            text = str(value.as_py()) if value.is_valid else ""
            label = _normalize_label(text)
            if self._negative is None and label not in (self._positive, *_MISSING):
                self._negative = label
            if label not in (self._positive, self._negative, *_MISSING):
                raise CellError(
                    pc.index(column, value).as_py(), self._describe_invalid(text.strip())
                )
            self._values.setdefault(label, value.as_py())
            classes.append({self._negative: False, self._positive: True}.get(label))
        return pa.array(classes, pa.bool_()).take(pc.index_in(column, values))

    def _describe_invalid(self, text: str) -> str:
        if _normalize_label(text) == self._header:
            return "the header is repeated here. Delete this row, or pass the files separately."
        if re.match(_PRINTED_CONTAINER, text):
            return _PRINTED_VALUE.format(text[:40])
        if self._pos_label is None:
            return (
                f"the label {text[:40]!r} is not 0, 1, true or false. Name the positive label with "
                "--pos-label; if this is a row of totals or a note, delete it."
            )
        return (
            f"the label {text[:40]!r} is neither --pos-label {self._pos_label!r} nor the other "
            f"label, {self._negative!r}. Check --pos-label; if this is a row of totals, delete it."
        )


class NumberReader:
    """Reads one column of one file, which must write all its numbers in one way."""

    def __init__(self, mark: str | None, *, is_weight: bool) -> None:
        self._is_weight = is_weight
        # Whether the mark is known to mark decimals, and not thousands.
        self._is_mark_confirmed = mark is not None
        #: The decimal mark and the notation of the first value that has one.
        self._mark = mark
        self._notation: str | None = None

    def __call__(self, cells: Arrow) -> Arrow:
        column = cells = _decode_column(cells)
        if pa.types.is_temporal(cells.type):
            raise CellError(0, f"this holds {cells.type}, not numbers. Name another column.")
        is_float = pa.types.is_floating(cells.type)
        # In JSON, the type can change from one block of lines to the next.
        if (is_float or pa.types.is_integer(cells.type)) and self._notation in (None, _NUMBER):
            self._notation = _NUMBER
        else:
            column = self._parse_text(cells.cast(pa.string()))
        values = column.to_numpy(False)
        if not is_float:
            for row in np.flatnonzero(np.abs(values) >= 2**53).tolist():
                text = str(cells[row].as_py()).strip()
                if text.lstrip("+-").isdecimal() and int(text) != float(text):
                    raise CellError(row, f"float64 cannot hold {text[:40]}. Save ranks.")
        if self._is_weight:
            _raise_at_first(values < 0, column, "{} is negative. Correct it, or delete the row.")
        _raise_at_first(
            np.isinf(values), column, "{} is not finite. Correct it, or delete the row."
        )
        return pa.array(values, from_pandas=True) if np.isnan(values).any() else column

    def get_decimal_ambiguity(self, is_point_ambiguous: bool) -> str | None:
        """Returns the error message if the decimal mark is ambiguous after the whole column."""
        is_ambiguous = (
            self._mark and not self._is_mark_confirmed and (self._mark == "," or is_point_ambiguous)
        )
        return _AMBIGUOUS.format(self._mark) if is_ambiguous else None

    def _parse_text(self, column: Arrow) -> Arrow:
        if (self._mark, self._is_mark_confirmed, self._notation) == (".", True, _NUMBER):
            with suppress(pa.ArrowInvalid):
                return column.cast(pa.float64())
        _raise_at_first(
            pc.match_substring_regex(column, _PRINTED_CONTAINER), column, _PRINTED_VALUE
        )
        text = self._normalize_decimal_mark(read_keys(column))
        # A decision, such as a reader's, may be written in words.
        word_indices = pc.index_in(pc.ascii_lower(text), pa.array(["false", "no", "true", "yes"]))
        is_percentage = pc.ends_with(text, "%")
        notations = pc.if_else(
            word_indices.is_valid(), "word", pc.if_else(is_percentage, "%", _NUMBER)
        )
        self._notation = self._notation or pc.first(notations).as_py()
        text = pc.coalesce(pa.array(["0", "0", "1", "1"]).take(word_indices), text)
        if is_percentage.true_count:
            text = pc.replace_substring_regex(text, r"\pZ*%$", "e-2")
        _raise_at_first(pc.invert(pc.match_substring_regex(text, _FLOAT)), column, _NOT_A_NUMBER)
        _raise_at_first(pc.not_equal(notations, str(self._notation)), column, _OTHER_NOTATION)
        return text.cast(pa.float64())

    def _normalize_decimal_mark(self, text: Arrow) -> Arrow:
        has_point, has_comma = pc.match_substring(text, "."), pc.match_substring(text, ",")
        marks = pc.if_else(has_point, ".", pc.if_else(has_comma, ",", None))
        self._mark = self._mark or pc.first(marks).as_py()
        is_mixed = pc.or_(pc.not_equal(marks, str(self._mark)), pc.and_(has_point, has_comma))
        _raise_at_first(
            is_mixed, text, _OTHER_MARK.format(".,".replace(str(self._mark), ""), self._mark)
        )
        self._is_mark_confirmed |= pc.match_substring_regex(text, _THOUSANDS) != pc.or_(
            has_point, has_comma
        )
        return pc.replace_substring(text, ",", ".")


def read_keys(column: Arrow, missing: tuple[str, ...] = _MISSING) -> Arrow:
    """Reads ids or patient keys. Text is trimmed, and is not parsed as numbers."""
    column = _decode_column(column)
    if column.type != pa.string():
        return column
    column = pc.utf8_trim_whitespace(column)
    return pc.if_else(pc.is_in(pc.ascii_lower(column), pa.array(missing)), None, column)


class ValueFilter:
    """Tests whether each cell is one of `values`, compared as labels are. If a column has a value
    exactly as it was given, its other letter cases are other values."""

    def __init__(self, values: Collection[str]) -> None:
        self._values = {value.strip() for value in values}
        #: The given values that were seen, and those matched in another case, both normalized.
        self._exact: set[str] = set()
        self._inexact: set[str] = set()

    def __call__(self, column: Arrow) -> Arrow:
        column, values = _decode_column(column), set(self._values)
        if pa.types.is_timestamp(column.type):
            for value in self._values:
                with suppress(pa.ArrowInvalid):
                    values.add(pa.scalar(value).cast(column.type).cast(pa.string()).as_py())
        column, expected = column.cast(pa.string()), set(map(_normalize_label, values))
        texts = pc.unique(column).drop_null().to_pylist()
        matches = {text: key for text in texts if (key := _normalize_label(text)) in expected}
        # A number or a boolean is one value, however it is spelled.
        words = {text: key for text, key in matches.items() if not _INTEGER.fullmatch(key)}
        for text, key in words.items():
            if text.strip() in values:
                self._exact.add(key)
                if key in self._inexact:
                    raise CellError(
                        column.index(text).as_py(),
                        f"{text!r} appears in another letter case above, so --where is ambiguous. "
                        "Give --where once for each spelling.",
                    )
        variants = [text for text in words if text.strip() not in values]
        self._inexact.update(words[text] for text in variants if words[text] not in self._exact)
        excluded = {text for text in variants if words[text] in self._exact}
        return pc.is_in(column, pa.array(matches.keys() - excluded, pa.string()))


#: For sites and subgroups, where NA is a name: North America, or Namibia.
read_groups = partial(read_keys, missing=_MISSING[:-1])


def _decode_column(column: Arrow) -> Arrow:
    """One value a row, with no encoding, and any text as Arrow's plain strings."""
    if isinstance(column, pa.ExtensionArray):
        column = column.storage.cast(pa.bool_()) if column.type == pa.bool8() else column.storage
    if pa.types.is_dictionary(column.type):
        column = _decode_column(column.dictionary).take(column.indices)
    if pa.types.is_nested(column.type):
        raise CellError(
            0,
            f"this holds {column.type}, not one value a row. Name a field of a struct as "
            "column.field, or save one part.",
        )
    if "binary" in str(column.type):
        # Bytes that are not UTF-8, as in a hash or a UUID, are shown as escapes.
        texts = [v and v.decode(errors="backslashreplace") for v in column.to_pylist()]
        return pa.array(texts, pa.string())
    is_text = str(column.type) in ("null", "large_string", "string_view")
    return column.cast(pa.string()) if is_text else column


def _raise_at_first(is_invalid: Arrow, column: Arrow, problem: str) -> None:
    """Raises `CellError` at the first invalid row, with its value formatted into `problem`."""
    if (row := pc.index(pa.array(is_invalid), True).as_py()) >= 0:
        raise CellError(row, problem.format(str(column[row].as_py()).strip()[:40]))


def _normalize_label(text: str) -> str:
    """One spelling for a label, whatever its case, padding or trailing zeros."""
    text = casefold_text(text)
    integer = _INTEGER.fullmatch(text)
    return integer[1] if integer else {"true": "1", "false": "0"}.get(text, text)
