"""A table of formatted text, which a terminal, a notebook and the report each lay out."""

import textwrap
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import NamedTuple, Self

from seuil._utils.formatting import escape_control_characters
from seuil._utils.records import Record

_EDGE_ROW_COUNT = 5
_LINE_WIDTH = 100


class Cell(NamedTuple):
    """A formatted estimate."""

    text: str
    bounds: str = ""
    #: A proportion's numerator and denominator.
    fraction: str = ""
    method: str = ""

    @property
    def detail(self) -> str:
        """The text that follows the value, in parentheses."""
        return (
            f"{self.fraction}; {self.bounds}"
            if self.fraction and self.bounds
            else self.fraction or self.bounds
        )

    def __str__(self) -> str:
        return f"{self.text} ({detail})" if (detail := self.detail) else self.text


type Row = Sequence[Cell | str]


@dataclass(frozen=True)
class TextTable:
    """A title, a table and a note, any of which may be empty."""

    title: str
    header: Sequence[str] = ()
    rows: Sequence[Row] = ()
    note: str = ""
    #: Whether the first column holds labels, which are aligned left.
    has_row_labels: bool = True
    #: Whether each row is a metric. Otherwise each column is.
    has_metric_rows: bool = False
    #: The template for a metric's name where it is listed with those of other tables.
    context: str = "{}"

    def iter_methods(self) -> Iterator[tuple[str, str]]:
        """Yields the metric and the method of each interval."""
        for row in self.rows:
            for heading, cell in zip(self.header, row, strict=True):
                if isinstance(cell, Cell) and cell.method:
                    yield str(row[0]) if self.has_metric_rows else heading, cell.method

    def drop_blank_columns(self) -> Self:
        has_content = [True, *map(any, list(zip(*self.rows, strict=True))[1:])]
        rows = [[*compress(row, has_content)] for row in self.rows]
        return replace(self, header=[*compress(self.header, has_content)], rows=rows)

    def to_text(self) -> str:
        lines = [[*map(_escape_cell, row)] for row in (self.header, *self.rows) if row]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        template = "  ".join(
            f"{{:{'<' if self.has_row_labels and not index else '>'}{width or ''}}}"
            for index, width in enumerate(widths)
        )
        body = (template.format(*line).rstrip() for line in lines)
        return "\n".join([*_wrap_text(self.title), *body, *_wrap_text(self.note)])

    def to_html(self) -> str:
        from html import escape

        def format_row(row: Row, tag: str) -> str:
            return f"<tr>{''.join(f'<{tag}>{escape(_escape_cell(c))}</{tag}>' for c in row)}</tr>"

        title, note = (
            f"<p>{escape(_escape_cell(t))}</p>" * bool(t) for t in (self.title, self.note)
        )
        head, body = format_row(self.header, "th"), "".join(format_row(r, "td") for r in self.rows)
        table = f"<table><thead>{head}</thead><tbody>{body}</tbody></table>"
        return title + table * bool(self.rows) + note


class Displayed(Record):
    """A result that prints as its tables."""

    __slots__ = ()

    def _tabulate(self) -> list[TextTable]:
        raise NotImplementedError

    def __repr__(self) -> str:
        return "\n\n".join(table.to_text() for table in self._tabulate())

    def _repr_html_(self) -> str:
        return "".join(table.to_html() for table in self._tabulate())


def abridge_rows(row_count: int, get_row: Callable[[int], Row]) -> list[Row]:
    """Returns all rows of a short table, or the first and last rows of a long one."""
    if row_count <= 2 * _EDGE_ROW_COUNT + 2:
        return [*map(get_row, range(row_count))]
    head = [*map(get_row, range(_EDGE_ROW_COUNT))]
    return [*head, ["..."] * len(head[0]), *map(get_row, range(row_count)[-_EDGE_ROW_COUNT:])]


def _escape_cell(cell: Cell | str) -> str:
    return escape_control_characters(str(cell))


def _wrap_text(text: str) -> list[str]:
    text = escape_control_characters(text)
    if len(text) <= _LINE_WIDTH:
        return [text] if text else []
    return textwrap.wrap(text, _LINE_WIDTH, break_long_words=False, break_on_hyphens=False)
