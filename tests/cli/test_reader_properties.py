"""A table gives the same result in every format, and no corrupt file causes a traceback."""

import gzip
import os
import random
import re

import pandas as pd
import pytest
import seuil
from hypothesis import given, settings
from hypothesis import strategies as st
from samples import write_to_bytes

FORMATS = {
    "a.csv": lambda frame: frame.to_csv(index=False),
    "index.csv": lambda frame: frame.to_csv(lineterminator="\r\n"),
    "quoted.csv": lambda frame: frame.to_csv(index=False, quoting=1),
    "semicolons.csv": lambda frame: frame.to_csv(index=False, sep=";", decimal=","),
    "a.tsv.gz": lambda frame: gzip.compress(frame.to_csv(index=False, sep="\t").encode()),
    "a.jsonl": lambda frame: frame.to_json(orient="records", lines=True),
    "rows.json": lambda frame: frame.to_json(orient="records"),
    "columns.json": lambda frame: frame.to_json(),
    "by id.json": lambda frame: frame.to_json(orient="index"),
    "a.parquet": lambda frame: frame.to_parquet(),
    "a.feather": lambda frame: write_to_bytes(frame.to_feather),
    "a.xlsx": lambda frame: write_to_bytes(frame.to_excel),
}
ROWS = st.tuples(st.text(" ,;|\t\"\\'#aé", max_size=8), st.integers(0, 1), st.integers(-99, 99))
#: For a longer run, SEUIL_FUZZ_CASES=100000.
FUZZ_CASES = int(os.environ.get("SEUIL_FUZZ_CASES", "60"))
TOKENS = [
    *(bytes([byte]) for byte in b'",;\t |\n\r\\{}[]:0-.%\0\xff'),
    b"true",
    b"null",
    b"1e999",
    b"",
]


def make_frame(rows):
    frame = pd.DataFrame([("x", 0, 1), ("y", 1, 2), *rows], columns=["note", "label", "score"])
    return frame.assign(score=frame.score / 100)


@settings(max_examples=30)
@given(rows=st.lists(ROWS, max_size=8))
def test_every_format_matches_the_library_result(run, rows):
    frame = make_frame(rows)
    choice = seuil.best_threshold(frame.label, frame.score, seuil.Youden())
    expected = [len(frame), seuil.roc_auc(frame.label, frame.score), choice.tp, choice.fp]
    for name, write in FORMATS.items():
        result = run("sweep", name, "--youden", "--json", **{name: write(frame)})
        assert isinstance(result, dict), result
        assert [result[key] for key in ("rows", "roc_auc", "tp", "fp")] == expected, name


@pytest.mark.parametrize("name", [name for name in FORMATS if re.search(r"(csv|jsonl?)$", name)])
def test_corrupt_text_file_is_read_or_gives_a_specific_error(run, name):
    rng = random.Random(name)
    original = FORMATS[name](
        make_frame([('a "b", c', 1, 70), ("", 0, -5), ("d\ne", 1, 9)])
    ).encode()
    for _ in range(FUZZ_CASES):
        content = bytearray(original)
        for _ in range(rng.randint(1, 4)):
            start = rng.randrange(len(content) + 1)
            content[start : start + rng.choice([0, 1, 1, 5, 1000])] = rng.choice(TOKENS)
        result = run("sweep", name, "--youden", "--json", **{name: bytes(content)})
        if isinstance(result, str):
            # "Unreadable" wraps an exception that the reader did not expect.
            assert result.startswith(f"error: seuil: {name}"), content
            assert "unreadable" not in result, content
        else:
            assert result["tp"] + result["fp"] + result["fn"] + result["tn"] == result["rows"]
