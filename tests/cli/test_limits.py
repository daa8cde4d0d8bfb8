"""Extreme files under a 4 GB address space limit: each is read, or gives a one-line error."""

import gzip
import subprocess
import sys
import zipfile

import openpyxl
import pytest
from samples import CLEAN, SHEET

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs RLIMIT_AS")
MEMORY_LIMITED_SCRIPT = """import resource, sys
resource.setrlimit(resource.RLIMIT_AS, (4 << 30, 4 << 30))
from seuil._cli.main import main
sys.exit(main(sys.argv[1:]))"""


def write_workbook(path, sheet, cell):
    book = openpyxl.Workbook()
    book.create_sheet("Unused")["A1"] = "notes"
    for row in SHEET:
        book["Sheet"].append(row)
    book[sheet][cell] = "stray"
    book.save(path)


def write_large_workbook(path):
    write_workbook(path, "Unused", "A2")
    with zipfile.ZipFile(path, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/padding.xml", "")
        archive.getinfo("xl/padding.xml").file_size = 2**31 - 1


def write_long_line(path, start):
    path.write_bytes(gzip.compress(start) + gzip.compress(b"x" * 2**24) * 128)


def write_columns(path, count):
    header = ",".join(["label", "score", *map("c{}".format, range(count))])
    path.write_text("\n".join([header, *(f"{i % 2},{i}{',0' * count}" for i in range(50))]))


def write_nested(path, key, depth):
    row = f'{{"label": 1, "score": 0.5, "{key}": {"[" * depth}{"]" * depth}}}\n'
    path.write_text('{"label": 0, "score": 0.1}\n' * 5000 + row)


CASES = {
    "unused cell.xlsx": (lambda p: write_workbook(p, "Unused", "XFD1048576"), None),
    "far cell.xlsx": (lambda p: write_workbook(p, "Sheet", "XFD1048576"), "limit of 20,000,000"),
    "large.xlsx": (write_large_workbook, "unpacks to over 1 GB"),
    "line.csv.gz": (lambda p: write_long_line(p, b""), "limit of 4 MB"),
    "last line.csv.gz": (lambda p: write_long_line(p, CLEAN.encode()), "limit of 4 MB"),
    "line.jsonl.gz": (lambda p: write_long_line(p, b'{"a": 1}\n{"a": "'), "limit of 4 MB"),
    "document.json.gz": (lambda p: write_long_line(p, b'["'), "limit of 512 MB"),
    "wide.csv": (lambda p: write_columns(p, 200_000), None),
    "too wide.csv": (lambda p: write_columns(p, 250_000), "over 250,000 columns"),
    "nested.jsonl": (lambda p: write_nested(p, "note", 400), None),
    "deep.jsonl": (lambda p: write_nested(p, "note", 20_000), "nested over 500 deep"),
}


@pytest.mark.parametrize("name", CASES)
def test_extreme_file_is_read_or_rejected_within_the_memory_limit(tmp_path, name):
    write, message = CASES[name]
    write(tmp_path / name)
    command = [sys.executable, "-c", MEMORY_LIMITED_SCRIPT, "sweep", tmp_path / name, "--youden"]
    process = subprocess.run(command, capture_output=True, text=True, check=False)
    assert (process.returncode, len(process.stderr.splitlines())) == ((1, 1) if message else (0, 0))
    assert (message or "") in process.stderr
