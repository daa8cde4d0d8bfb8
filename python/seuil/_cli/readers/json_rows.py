"""JSON: an object on each line, or one document."""

import io
import json
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial, reduce
from itertools import chain, islice
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.json

from seuil._cli.readers.source import BLOCK_BYTES, Arrow, Batch, Source
from seuil._inputs.identifiers import casefold_text

MAX_DOCUMENT_BYTES = 1 << 29
MAX_DEPTH = 500
#: No text at all, or a line that is a whole object and has more below it.
_STARTS_LINES = re.compile(r"\s*(\Z|{.*}[ \t]*\n\s*\S)")
_ARRAY = re.compile(r"\[\s*{.*}\s*]", re.DOTALL)
#: It cannot match inside a string, whose closing quote is never followed by a letter.
_BETWEEN_ROWS = re.compile(r'}\s*,\s*(?={\s*"\w)')
_STRING = re.compile(r'"(?:[^"\\\n]|\\.)*+"')
_NOT_BRACKETS = bytes(set(range(256)) - set(b"[]{}"))
# Python parses this much, to find the columns and their types for Arrow.
_FIRST_BLOCK_BYTES = 1 << 16


def read_json(source: Source) -> Iterator[Batch]:
    """A column may first appear in any row, since Spark leaves out the fields that are null."""
    with source.open_text() as text:
        start = text.read(_FIRST_BLOCK_BYTES) + text.readline(BLOCK_BYTES) + text.read(1)
        if _STARTS_LINES.match(start):
            source.unit = "line"
            yield from _read_lines(source, text, start)
            return
        document = _read_document(source, start, text)
    lines, split_count = _BETWEEN_ROWS.subn("}\n", document.replace("\n", " ").strip())
    # If every brace starts a row of an array, the rows are JSON Lines, which Arrow parses faster.
    if _ARRAY.fullmatch(lines) and split_count + 1 == document.count("{"):
        text = io.StringIO(lines[1:-1])
        yield from _read_lines(source, text, text.read(_FIRST_BLOCK_BYTES))
    else:
        rows = _find_rows(source, _parse_json(source, _check_depth(source, document)))
        yield _make_batch(source, dict(enumerate(rows, 1)), {})


def _read_lines(source: Source, text: IO[str], block: str) -> Iterator[Batch]:
    """The rows of `block`, which was just read from `text`, and those after it."""
    keys: dict[str, tuple[str, ...]] = {}
    line, schema = 1, None
    while block := _check_depth(source, source.finish_line(text, block)):
        row_numbers = range(line, line + block.count("\n", 0, -1) + 1)
        batch = schema and _parse_with_arrow(block, row_numbers, keys, schema)
        if not batch:
            lines = zip(row_numbers, block.split("\n"), strict=False)
            objects = {
                line_number: _parse_json(source, row, line_number)
                for line_number, row in lines
                if row.strip()
            }
            batch = _make_batch(source, objects, keys)
            schema = _make_schema(source, batch, keys)
        yield batch
        block, line = text.read(BLOCK_BYTES), row_numbers.stop


def _read_document(source: Source, start: str, text: IO[str]) -> str:
    blocks = islice(iter(partial(text.read, BLOCK_BYTES), ""), MAX_DOCUMENT_BYTES // BLOCK_BYTES)
    document = "".join([start, *blocks])
    if text.read(1):
        raise source.make_error("a JSON document is over the limit of 512 MB. Save JSON Lines.")
    return document


def _check_depth(source: Source, text: str) -> str:
    """Raises above `MAX_DEPTH`. Strings are slow to remove, so they are removed only then."""
    if _measure_depth(text) > MAX_DEPTH and _measure_depth(_STRING.sub("", text)) > MAX_DEPTH:
        raise source.make_error(f"a value is nested over {MAX_DEPTH} deep. Save flat rows.")
    return text


def _measure_depth(text: str) -> int:
    brackets = np.frombuffer(text.encode().translate(None, _NOT_BRACKETS), np.int8)
    # Bit 1 is set in both opening brackets, and in neither closing one.
    return int(((brackets & 2) - 1).cumsum(dtype=np.int32).max(initial=0))


def _make_schema(source: Source, batch: Batch, keys: Mapping[str, tuple[str, ...]]) -> Arrow:
    """None while a required column has not appeared, or if one is nested."""
    is_complete = {*source.requested.roles} <= {*keys, *source.requested.optional}
    if is_complete and max(map(len, keys.values())) == 1:
        return pa.schema({key: batch.columns[name].type for name, (key,) in keys.items()})
    return None


def _parse_with_arrow(
    block: str, row_numbers: range, keys: Mapping[str, tuple[str, ...]], schema: Arrow
) -> Batch | None:
    """None unless each line is a row, and its values have the types of the rows before."""
    with suppress(pa.ArrowException):
        table = pyarrow.json.read_json(
            pa.BufferReader(block.encode()),
            parse_options=pyarrow.json.ParseOptions(schema, unexpected_field_behavior="ignore"),
        )
        floats = (column.to_numpy() for column in table.columns if column.type == pa.float64())
        # Floats this large may be integers that Arrow has rounded.
        if len(table) == len(row_numbers) and not any((abs(f) >= 2**53).any() for f in floats):
            return Batch(
                {name: table[key].combine_chunks() for name, (key,) in keys.items()}, row_numbers
            )
    return None


def _make_batch(
    source: Source, rows: Mapping[int, object], keys: dict[str, tuple[str, ...]]
) -> Batch:
    """Also adds to `keys` the path of each requested column that these rows have."""
    if set(map(type, rows.values())) - {dict}:
        row_number = next(row_number for row_number, row in rows.items() if type(row) is not dict)
        raise source.make_error("this is not a JSON object. Name each row's values.", row_number)
    depth = max(name.count(".") for name in source.requested.roles)
    paths = list(dict.fromkeys([*keys.values(), *_iter_paths(list(rows.values()), depth)]))
    indices = source.find_columns([*map(".".join, paths)])
    keys.update((name, paths[index]) for name, index in indices.items())
    columns = {
        name: _make_array(reduce(_get_field, path, [*rows.values()])) for name, path in keys.items()
    }
    return Batch(columns, list(rows))


def _iter_paths(objects: list[Any], depth: int) -> Iterator[tuple[str, ...]]:
    """The keys of some objects, and those of the objects inside them down to `depth`."""
    for key in dict.fromkeys(chain.from_iterable(objects)):
        yield (key,)
        inner = [v for v in _get_field(objects * (depth > 0), key) if type(v) is dict]
        yield from ((key, *path) for path in _iter_paths(inner, depth - 1))


def _get_field(objects: list[Any], key: str) -> list[object]:
    return [row.get(key) if type(row) is dict else None for row in objects]


def _parse_json(source: Source, text: str, line: int = 0) -> object:
    try:
        return _DECODER.decode(text)
    except json.JSONDecodeError as error:
        cause = error.msg if line else error
        raise source.make_error(
            f"this is not valid JSON ({cause}). It may be cut off.", line
        ) from None
    except KeyError as error:
        raise source.make_error(f"an object has the key {error} twice. Remove one.", line) from None


def _make_object(pairs: list[tuple[str, object]]) -> dict[str, object]:
    members = dict(pairs)
    if len(members) < len(pairs):
        raise KeyError(Counter(key for key, _ in pairs).most_common(1)[0][0])
    return members


_DECODER = json.JSONDecoder(object_pairs_hook=_make_object)


def _find_rows(source: Source, document: object) -> list[object]:
    """The rows of an array, of an object of columns, or of an object that holds the rows."""
    if not isinstance(document, dict):
        return document if isinstance(document, list) else [document]
    # pandas writes a column as an object, with its index for keys.
    columns = {name: v for name, v in document.items() if isinstance(v, dict)}
    columns |= {name: dict(enumerate(v)) for name, v in document.items() if isinstance(v, list)}
    requested = {
        casefold_text(part)
        for name in source.requested.roles
        for part in (name, name.split(".")[0])
    }
    if requested_columns := {
        name: v for name, v in columns.items() if casefold_text(name) in requested
    }:
        index = dict.fromkeys(chain(*requested_columns.values()))
        lengths = {name: len(column) for name, column in requested_columns.items()}
        if set(lengths.values()) != {len(index)}:
            raise source.make_error(
                f"the columns' lengths or keys differ: {lengths}. Write null for a gap."
            )
        return [{name: v.get(row) for name, v in columns.items()} for row in index]
    # The rows may be under one key, or each under its id.
    tables = [
        list(table.values())
        for table in (*columns.values(), document)
        if isinstance(row := next(iter(table.values()), None), dict)
        and requested & set(map(casefold_text, row))
    ]
    return tables[0] if len(tables) == 1 else [document]


def _make_array(values: Sequence[object]) -> Arrow:
    """Values of several types become text. Arrow would take a boolean among floats for 0 or 1."""
    if not {bool, float} <= set(map(type, values)):
        with suppress(pa.ArrowException, OverflowError):
            return pa.array(values)
    return pa.array([None if value is None else str(value) for value in values], pa.string())
