"""The eight radiographs, as files."""

import io

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
from strategies import RADIOGRAPHS

COSTS = ["--fn-cost", "10", "--fp-cost", "1"]
ROWS = list(zip(*RADIOGRAPHS, strict=True))
EXPECTED = {"threshold": 0.35, "tp": 5, "fp": 2, "fn": 0, "tn": 1, "cost": 2, "roc_auc": 0.8}


def make_text(header="label,score", row="{y},{s:.2f}", labels=("0", "1")):
    lines = [row.format(i=i, y=labels[y], s=s) for i, (y, s) in enumerate(ROWS)]
    return "\n".join([header, *lines]).lstrip("\n") + "\n"


CLEAN, WITH_ID = make_text(), make_text("id,label,score", "p{i},{y},{s:.2f}")
JSON_LINES = make_text("", '{{"id": {i}, "Label": {y}, "score": {s}}}')


def make_parquet(**changes):
    return pd.DataFrame({"label": RADIOGRAPHS[0], "score": RADIOGRAPHS[1], **changes}).to_parquet()


FRAME = pd.DataFrame({"label": RADIOGRAPHS[0], "score": RADIOGRAPHS[1]})


def write_to_bytes(write):
    file = io.BytesIO()
    write(file)
    return file.getvalue()


def make_arrow_parquet(**changes):
    """Return Parquet bytes written by pyarrow, which preserves Arrow types."""
    table = pa.table({"label": RADIOGRAPHS[0], "score": RADIOGRAPHS[1], **changes})
    return write_to_bytes(lambda file: pyarrow.parquet.write_table(table, file))


def make_npz(**changes):
    arrays = {"label": RADIOGRAPHS[0], "score": RADIOGRAPHS[1], **changes}
    return write_to_bytes(lambda file: np.savez(file, **arrays))


SHEET = [("label", "score"), *ROWS]


def make_workbook(**sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    return write_to_bytes(book.save)
