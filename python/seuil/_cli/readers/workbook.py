"""Workbooks, whose sheets are read as if they had been saved as text."""

import csv
import io
import re
from collections.abc import Iterator
from functools import reduce
from typing import Any
from xml.etree.ElementTree import fromstring
from zipfile import ZipFile

from seuil._cli.readers.delimited import find_header, parse_text
from seuil._cli.readers.source import HEAD_LINES, Batch, Source
from seuil._utils.extras import require_extra

#: From A1 to the last cell in use. Calamine holds them all in memory, the empty ones too.
MAX_CELLS = 20_000_000
MAX_XML_BYTES = 1 << 30
_USED_CELL = re.compile(rb'c r="([A-Z]+)(\d+)"[^>/]*>')
_LATER_ROWS = re.compile(rb'<(\w+:)?row r="\d{3,}".*(?=</(\w+:)?sheetData>)', re.DOTALL)


def read_workbook(source: Source) -> Iterator[Batch]:
    return _parse_sheet(source, book := _open_workbook(source.path), _choose_sheet(source, book))


def read_xml_workbook(source: Source) -> Iterator[Batch]:
    """An .xlsx file, whose sheets are measured before they are loaded."""
    with ZipFile(source.path) as archive:
        if sum(part.file_size for part in archive.infolist()) > MAX_XML_BYTES:
            raise source.make_error("the workbook unpacks to over 1 GB. Save the table as CSV.")
        with ZipFile(first_rows := io.BytesIO(), "w") as copy:
            for part in archive.namelist():
                copy.writestr(part, _LATER_ROWS.sub(b"", archive.read(part)))
        first_rows.seek(0)
        name = _choose_sheet(source, _open_workbook(first_rows))
        cell_count = _count_cells(archive.read(_find_part(archive, name)))
    if cell_count > MAX_CELLS:
        raise source.make_error(
            f"the sheet {name!r} spans {cell_count:,} cells, over the limit of {MAX_CELLS:,}. "
            "Delete any stray cell far from the table, or save it as CSV."
        )
    return _parse_sheet(source, _open_workbook(source.path), name)


def _open_workbook(file: str | io.BytesIO) -> Any:
    with require_extra("cli"):
        from python_calamine import CalamineWorkbook
    return CalamineWorkbook.from_object(file)


def _choose_sheet(source: Source, book: Any) -> str:
    """The sheet that --sheet names, or else the visible one that has the most requested columns."""
    visible = [s.name for s in book.sheets_metadata if s.visible == type(s.visible).Visible]
    names = (
        visible if source.options.sheet is None else {source.options.sheet} & {*book.sheet_names}
    )
    heads = {name: _read_rows(book, name, HEAD_LINES, ".") for name in names}
    match_counts = {name: find_header(source, rows)[0] for name, rows in heads.items() if rows}
    best = [name for name in match_counts if match_counts[name] == max(match_counts.values())]
    sheet_hint = f"one of {book.sheet_names}. A hidden sheet is read only if it is named."
    source.advice += f" Or name a sheet with --sheet: {sheet_hint}"
    if len(best) != 1:
        raise source.make_error(f"name the table's sheet with --sheet: {sheet_hint}")
    return str(best[0])


def _find_part(archive: ZipFile, name: str) -> str:
    """The file in the archive that holds a sheet."""
    sheets = fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet")
    attributes = {sheet.attrib["name"]: sheet.attrib for sheet in sheets}[name]
    identifier = {key.rpartition("}")[2]: value for key, value in attributes.items()}["id"]
    relations = fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    target = {relation.attrib["Id"]: relation.attrib["Target"] for relation in relations}[
        identifier
    ]
    return "xl/" + target.removeprefix("/").removeprefix("xl/")


def _count_cells(sheet: bytes) -> int:
    height, column_names = 0, set()
    for cell in _USED_CELL.finditer(sheet):
        height = max(height, int(cell[2]))
        column_names.add(cell[1])
    widths = (
        reduce(lambda width, letter: 26 * width + letter - 64, name, 0) for name in column_names
    )
    return height * max(widths, default=0)


def _parse_sheet(source: Source, book: Any, name: str) -> Iterator[Batch]:
    source.unit = f"{name}, row"
    text = io.StringIO(newline=None)
    csv.writer(text, delimiter="\t").writerows(
        _read_rows(book, name, None, source.options.decimal or ".")
    )
    text.seek(0)
    return parse_text(source, text, "\t")


def _read_rows(book: Any, name: str, row_count: int | None, decimal: str) -> list[list[str]]:
    sheet = book.get_sheet_by_name(name, load_merged_cells=False)
    return [
        [_format_cell(cell, decimal) for cell in row]
        for row in sheet.to_python(False, row_count, preserve_errors=True)
    ]


def _format_cell(cell: object, decimal: str) -> str:
    """A cell as one line. Workbooks store 7 as 7.0, and an error as an object."""
    text = str(getattr(cell, "value", cell)).replace("\n", " ").replace("\r", " ")
    return text.removesuffix(".0").replace(".", decimal) if isinstance(cell, float) else text
