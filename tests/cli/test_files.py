"""Reading one file: formats, dialects, and errors for invalid content."""

import bz2
import gzip
import json
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import seuil
from samples import (
    CLEAN,
    COSTS,
    EXPECTED,
    FRAME,
    JSON_LINES,
    ROWS,
    SHEET,
    WITH_ID,
    make_arrow_parquet,
    make_npz,
    make_parquet,
    make_text,
    make_workbook,
    write_to_bytes,
)
from seuil._cli.readers import delimited, json_rows
from strategies import RADIOGRAPHS

NO_HEADER_FLAGS = ("--no-header", "--label", "1", "--score", "2")
VALID_FILES = {
    "clean.csv": (CLEAN,),
    "tabs.tsv": (CLEAN.replace(",", "\t"),),
    "bars.txt": (CLEAN.replace(",", "|"),),
    "semicolons.csv": (CLEAN.replace(",", ";").replace(".", ","),),
    "quoted commas.csv": (make_text(row='"{y}","{s:.2f}"').replace(".", ","),),
    "letters.csv": (make_text(labels="NP").replace("P", "p", 1), "--pos-label", "P"),
    "words.csv": (make_text(labels=("FALSE", "TRUE")),),
    "floats.csv": (make_text(labels=("0.0", "1.0")),),
    "padded.csv": (make_text(" Label , SCORE ", " {y} , {s} "),),
    "bom.csv": ("\ufeff" + CLEAN,),
    "crlf.csv": (CLEAN.replace("\n", "\r\n"),),
    "cr.csv": (CLEAN.replace("\n", "\r"),),
    "no final break.csv": (CLEAN.rstrip(),),
    "blank rows.csv": ("\n" + WITH_ID.replace("\np3", "\n\n,,\n  \n,\np3") + ",,\n\n",),
    "title.csv": ('sep=,\n"Run 7, score by label",,\n\n' + WITH_ID,),
    "r.txt": (make_text('"label" "score"', '"{i}" {y} {s}'),),
    "r.tsv": (make_text('"label"\t"score"', '"{i}"\t{y}\t{s}'),),
    "savetxt.txt": (make_text("# label score", "{y}.000e+00 {s:.18e}"),),
    "worded title.csv": ("label and score of run 7\n" + CLEAN,),
    "pooling.csv": (make_text("pool,label,score", "mean,{y},{s}"),),
    "semicolons and points.csv": (CLEAN.replace(",", ";"),),
    "bytes.parquet": (make_parquet(label=[b"P"] * 5 + [b"N"] * 3), "--pos-label", "P"),
    "index.csv": (make_text(",label,score", "{i},{y},{s}"),),
    "notes.csv": (make_text('"a\nb",label,score', '"two\nlines, ""quoted""",{y},{s}'),),
    "exponents.csv": (make_text(row="{y},{s:+E}"),),
    "[odd]*.csv": (CLEAN,),
    "utf16.csv": (CLEAN.encode("utf-16"), "--encoding", "utf-16"),
    "latin.csv": (make_text("é,label,score", "é,{y},{s}").encode("cp1252"), "--encoding", "cp1252"),
    "A.CSV.GZ": (gzip.compress(CLEAN.encode()),),
    "a.csv.bz2": (bz2.compress(CLEAN.encode()),),
    "a.csv.zst": (pa.compress(CLEAN.encode(), "zstd", asbytes=True),),
    "a.jsonl": ("\ufeff" + JSON_LINES + "\n",),
    "a.jsonl.gz": (gzip.compress(JSON_LINES.encode()),),
    "a.parquet": (make_parquet(),),
    "categories.parquet": (
        make_parquet(label=pd.Categorical(list("PPPPPNNN"))),
        "--pos-label",
        "P",
    ),
    "short last number.csv": (make_text(row="{y},{s:.6f}").replace("0.100000\n", "0.1"),),
    "knee.csv": (WITH_ID.replace("p7", "Total knee replacement"),),
    "average.csv": (make_text("label,score,quality", "{y},{s},q{i}").replace("q7", "average"),),
    "percent.csv": (make_text(row="{y},{s:.0%}"),),
    "french percent.csv": (
        make_text("label;score", "{y};{s:.1%}").replace(".", ",").replace("%", "\u202f%"),
    ),
    "aligned.txt": (make_text("  id  label   score ", "{i:4}  {y:5}  {s:6} "),),
    "to_string.txt": (FRAME.to_string(),),
    "spaced quotes.csv": (make_text('"label", "score", n', '"{y}", "{s}", "a, b"'),),
    "inches.tsv": (make_text("n\tlabel\tscore", '5" nail\t{y}\t{s}'),),
    "lines of prose.csv": (make_text("label,score,n", '{y},{s},"one\ntwo, three, four"'),),
    "wide.csv": (make_text("n,m,label,score", '"hello, world ",' + "x" * 60_000 + ",{y},{s}"),),
    "bare.csv": (make_text(""), *NO_HEADER_FLAGS),
    "bare semicolons.csv": (make_text("").replace(",", ";").replace(".", ","), *NO_HEADER_FLAGS),
    "bare aligned.txt": (make_text("", " {y}   {s}"), *NO_HEADER_FLAGS),
    "bare.xlsx": (make_workbook(a=ROWS), *NO_HEADER_FLAGS),
    "pandas names.csv": (make_text(",0,1", "{i},{y},{s}"), "--label", "0", "--score", "1"),
    "a year.csv": (make_text("label,2024"), "--score", "2024"),
    "records.json": (FRAME.to_json(orient="records", indent=2),),
    "one line.json": (FRAME.to_json(orient="records"),),
    "pandas.json": (FRAME.to_json(),),
    "columns.json": (json.dumps({"model": "cnn", "classes": [0], **FRAME.to_dict("list")}),),
    "under a key.json": (json.dumps({"run": 7, "rows": FRAME.to_dict("records")}, indent=1),),
    "pandas table.json": (FRAME.to_json(orient="table"),),
    "by id.json": (FRAME.to_json(orient="index"),),
    "polars.ipc": (write_to_bytes(FRAME.to_feather),),
    "quotes.xlsx": (make_workbook(a=[['"a\tb\n', *row] for row in SHEET]),),
    "lines.json": (JSON_LINES,),
    "unused nan.jsonl": (JSON_LINES.replace('"id": 3', '"id": NaN'),),
    "changing types.jsonl": (JSON_LINES.replace("0.65", '"0.65"').replace('l": 0', 'l": false'),),
    "huge floats.jsonl": (JSON_LINES.replace("0.9", "1e300"),),
    "a.parquet.gzip": (make_parquet(),),
    "details.csv": ("Run,7\nSeed,0\n" + CLEAN,),
    "cr and spaces.csv": (CLEAN.replace("\n", "\r").replace("0.55", "0.55\r  "),),
    "mixed.json": (FRAME.to_json(orient="records").replace("0.65", '"0.65"'),),
    "a.feather": (write_to_bytes(FRAME.to_feather),),
    "a.npz": (make_npz(),),
    "column vectors.npz": (make_npz(score=np.array(RADIOGRAPHS[1], ">f8")[:, None], extra=[1]),),
    "words.npz": (make_npz(label=list("PPPPPNNN")), "--pos-label", "P"),
    "a.xlsx": (make_workbook(a=SHEET),),
    "titled.xlsx": (
        make_workbook(notes=[["Run 7"]], b=[["Scores"], [], *[[None, *r] for r in SHEET]]),
    ),
    "chosen.xlsx": (make_workbook(a=SHEET[:3], b=SHEET), "--sheet", "b"),
    "bool8.parquet": (
        make_arrow_parquet(label=pa.Bool8Array.from_numpy(np.array(RADIOGRAPHS[0], bool))),
    ),
    "half labels.parquet": (make_arrow_parquet(label=np.array(RADIOGRAPHS[0], np.float16)),),
    "decimals.parquet": (make_arrow_parquet(score=[Decimal(str(s)) for s in RADIOGRAPHS[1]]),),
}


@pytest.mark.parametrize("name", VALID_FILES)
def test_valid_file_gives_the_same_result_as_plain_csv(run, name):
    content, *options = VALID_FILES[name]
    result = run("sweep", name, *COSTS, "--json", *options, **{name: content})
    assert {key: result[key] for key in EXPECTED} == EXPECTED, result


INVALID_FILES = {
    "totals.csv": (WITH_ID + "Total,1,4.35\n", "line 10: this is a row of totals"),
    "sums.csv": (CLEAN + "5,4.35\n", "line 10, column 'label': the label '5' is not 0, 1"),
    "na.csv": (
        "Title\n\n" + CLEAN.replace("\n1,0.65", "\n\n1,NA"),
        "line 7, column 'score': the value is missing",
    ),
    "nan.csv": (CLEAN.replace("0.65", "nan"), "line 4, column 'score': the value is missing"),
    "empty cell.csv": (
        CLEAN.replace("1,0.65", ",0.65"),
        "line 4, column 'label': the value is missing",
    ),
    "gap.csv": (WITH_ID.replace("1,0.65", ","), "line 4, column 'label': the value is missing"),
    "percent.csv": (
        CLEAN.replace("0.65", "65%"),
        "line 4, column 'score': '65%' is unlike the rows above",
    ),
    "letters.csv": (
        make_text(labels="NP"),
        "line 2, column 'label': the label 'P' is not 0, 1, true or false",
    ),
    "cut row.csv": (WITH_ID[:-7], "line 9: the row 'p7,' has 2 fields, and the table 3"),
    "cut.csv.gz": (gzip.compress(CLEAN.encode())[:-12], "damaged or cut off"),
    "cut.parquet": (make_parquet()[:-20], "damaged or cut off"),
    "cut.jsonl": (JSON_LINES[:-4], "line 8: this is not valid JSON"),
    "open quote.csv": (
        make_text("label,score,note", "{y},{s},x{i}").replace("x5", '"x5'),
        "line 7: a quote is not closed",
    ),
    "bare commas.csv": (CLEAN.replace(".", ","), "line 2: the row '1,0,90' has 3 fields"),
    "mixed marks.csv": (
        CLEAN.replace(",", ";").replace("0.65", "0,65"),
        "line 4, column 'score': '0,65' has a ','",
    ),
    "thousands.csv": ("label;score\n1;1,234\n0;999\n", "could mark thousands or decimals"),
    "huge.csv": ("label,score\n1,9007199254740993\n0,9007199254740992\n", "line 2, column 'score'"),
    "twice.csv": (make_text("label,Score,SCORE", "{y},{s},0"), "2 columns are called 'score'"),
    "unnamed.csv": (
        make_text("truth;prob", "{y};{s}"),
        "no column 'label'; the columns are 'truth', 'prob'",
    ),
    "latin.csv": (("é\n" + CLEAN).encode("cp1252"), "--encoding"),
    "utf16.csv": (CLEAN.encode("utf-16-le"), "--encoding utf-16"),
    "empty.csv": ("", "the file is empty"),
    "header.csv": ("label,score\n", "no rows"),
    "one class.csv": (make_text(labels="00"), "needs both classes"),
    "null.parquet": (
        make_parquet(score=[0.5, None] * 4),
        "row 2, column 'score': the value is missing",
    ),
    "null.jsonl": (
        JSON_LINES.replace("0.65", "null"),
        "line 3, column 'score': the value is missing",
    ),
    "text.jsonl": (
        JSON_LINES.replace("0.65", '"x"'),
        "line 3, column 'score': the value is not a number ('x')",
    ),
    "nan.jsonl": (JSON_LINES.replace("0.65", "NaN"), "line 3, column 'score'"),
    "first.jsonl": (JSON_LINES.replace("0.9", '"n/a"'), "line 1, column 'score'"),
    "ditto.csv": (
        make_text("label,score,n", "{y},{s},x{i}").replace("x2", '"').replace("x3", '"'),
        "line 4: a quote here spans",
    ),
    "cut in a quote.csv": (
        make_text("label,score,n", '{y},{s},"north"')[:-3],
        "line 9: a quote is not closed",
    ),
    "joined.csv": (CLEAN + CLEAN, "line 10, column 'label': the header is repeated"),
    "points.csv": ("label;score\n1;1.234\n0;987\n", "could mark thousands or decimals"),
    "huge.jsonl": (JSON_LINES.replace("0.65", "9007199254740993"), "line 3, column 'score'"),
    "dates.parquet": (
        make_parquet(score=pd.date_range("2020", periods=8)),
        "column 'score': this holds",
    ),
    "book.xlsx": ("PK", "damaged or cut off"),
    "shuffled.csv": ("0,0.2\n" + CLEAN, "rows of data above the header"),
    "shuffled.xlsx": (make_workbook(a=[ROWS[0], *SHEET]), "rows of data above the header"),
    "unnamed last.tsv": (
        make_text("score\tlabel", "{s}\t{y}\t{y}"),
        "has 3 fields, and the table 2",
    ),
    "huge.json": ('{"label": [1, 0], "score": [0.5, 9007199254740993]}', "float64 cannot hold"),
    "late number.json": (
        json.dumps([{"label": 1, "score": 1}] * 200 + [2]),
        "row 201: this is not",
    ),
    "model.pkl": ("x", "Save it as CSV"),
    "infinite.csv": (CLEAN.replace("0.65", "inf"), "line 4, column 'score': inf is not finite"),
    "tokens.tsv": (
        'token\tlabel\tscore\nhe\t0\t0.1\nsaid\t1\t0.9\n"\t1\t0.2\n"\t0\t0.3\nok\t0\t0.4\n',
        "line 4: a quote here spans",
    ),
    "quotes and words.tsv": (
        'token\tlabel\tscore\n"\ttrue\tyes\n"\tfalse\tno\nok\ttrue\tyes\nend\tfalse\tno\n',
        "line 2: a quote here spans",
    ),
    "quotes and gaps.csv": (
        WITH_ID.replace("p2,1,0.65", '",NA,NA').replace("p3", '"'),
        "line 4: a quote here spans",
    ),
    "two tables.json": (
        json.dumps(dict.fromkeys(["val", "test"], FRAME.to_dict("records"))),
        "the columns are 'val', 'test'",
    ),
    "cut.json": (FRAME.to_json(orient="records", indent=1)[:-9], "this is not valid JSON"),
    "joined marks.csv": (("\ufeff" + CLEAN) * 2, "line 10, column 'label': the header is repeated"),
    "quote in the header.csv": (
        make_text('label,score,"n', "{y},{s},x{i}").replace("x1", 'x1"'),
        "line 1: a quote here spans",
    ),
    "quote in the header.txt": (
        make_text('label score "n', "{y} {s} x{i}").replace("x0", 'x0"'),
        "line 1: a quote here spans",
    ),
    "far quotes.csv": (WITH_ID.replace("p1", '"p1').replace("p5", 'p5"'), "line 3: a quote here"),
    "middle quotes.csv": (
        make_text("label,n,score", "{y},x{i},{s}").replace("x2", '"').replace("x3", '"'),
        "line 4: a quote here spans",
    ),
    "bare.csv": (make_text(""), "pass --no-header"),
    "total last.csv": (
        make_text("label,score,id", "{y},{s},p{i}") + "1,4.35,TOTAL",
        "row of totals",
    ),
    "totals.xlsx": (
        make_workbook(a=[["id", *row] for row in SHEET] + [["Total", 1, 4.35]]),
        "totals.xlsx, a, row 10: this is a row of totals",
    ),
    "errors.xlsx": (
        make_workbook(a=[*SHEET, ["#N/A", "#N/A"]]),
        "row 10, column 'label': the value is",
    ),
    "two tables.xlsx": (make_workbook(a=SHEET, b=SHEET), "--sheet"),
    "lists.csv": (make_text(row="{y},[{s}]"), "'[0.9]' is a printed list"),
    "pairs.csv": (make_text(row='{y},"[0.5, {s}]"'), "'[0.5, 0.9]' is a printed list"),
    "tensors.csv": (
        make_text(row="tensor({y}),{s}"),
        "'tensor(1)' is a printed list, array or tensor",
    ),
    "many gaps.csv": (
        CLEAN + "1,\n" * 451,
        "line 10, column 'score': the value is missing (in all, 451",
    ),
    "long row.csv": (
        WITH_ID.replace("p3", "x" * 9_000_000),
        "a line is over the limit of 4 MB",
    ),
    "matrix.npz": (make_npz(score=np.zeros((8, 2))), "(8, 2)"),
    "uneven.npz": (make_npz(score=[0.5]), "(1,)"),
    "objects.npz": (make_npz(score=np.array(RADIOGRAPHS[1], object)), "Object arrays"),
    "uneven.json": ('{"label": [1, 0], "score": [0.5]}', "lengths or keys differ"),
    "long title.csv": ("x" * 9_000_000 + "\n" + CLEAN, "a line is over the limit of 4 MB"),
    "r unquoted.txt": (make_text("label score", "{i} {y} {s}"), "add a header for that column"),
    "r unquoted.tsv": (make_text("label\tscore", "{i}\t{y}\t{s}"), "add a header for that column"),
    "r unquoted.csv": (make_text("label,score", "{i},{y},{s}"), "add a header for that column"),
    "numbers.json": ("[1, 2]", "row 1: this is not a JSON object"),
    "deep.json": ("[" * 100_000, "nested over 500 deep"),
    "absent key.jsonl": (JSON_LINES.replace(', "score": 0.9', ""), "line 1, column 'score'"),
}


@pytest.mark.parametrize("name", INVALID_FILES)
def test_invalid_file_error_names_the_file_and_location(run, name):
    content, message = INVALID_FILES[name]
    result = run("sweep", name, *COSTS, **{name: content})
    assert result.startswith(f"error: seuil: {name}")
    assert message in result


@pytest.mark.parametrize("irregular", ["", "  ", ",,", '"two\nlines",1,0.5', '5",1,0.5'])
@pytest.mark.parametrize("index", [0, 333, 600])
def test_row_count_is_exact_around_an_irregular_line(run, monkeypatch, irregular, index):
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 512)
    lines = [f"p{row},{row % 3 == 0:d},{row}" for row in range(600)]
    lines.insert(index, irregular)
    result = run(
        "sweep",
        "a.csv",
        "--youden",
        "--json",
        **{"a.csv": "id,label,score\n" + "\n".join(lines) + "\n"},
    )
    extra = "0.5" in irregular
    assert (result["rows"], result["tp"] + result["fn"]) == (600 + extra, 200 + extra)


@pytest.mark.parametrize("kind", ["csv", "jsonl"])
def test_error_line_number_is_correct_after_irregular_lines(run, monkeypatch, kind):
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 64)
    monkeypatch.setattr(json_rows, "BLOCK_BYTES", 64)
    monkeypatch.setattr(json_rows, "_FIRST_BLOCK_BYTES", 64)
    row, irregular = {
        "csv": ("p,1,{}\n", '"a\nb\nc",0,0.5\n\n \n,,\n'),
        "jsonl": ('{{"label": 1, "score": {}}}\n', '\n{"label": false, "score": "0.5"}\n \n'),
    }[kind]
    prefix = "id,label,score\n" * (kind == "csv")
    prefix += "".join(row.format(0.25) * count + irregular for count in range(30))
    line = prefix.count("\n") + 1
    result = run("sweep", f"a.{kind}", "--youden", **{f"a.{kind}": prefix + row.format('"x"')})
    assert f"line {line}, column 'score': the value is not a number" in result
    assert run("sweep", f"b.{kind}", "--youden", "--json", **{f"b.{kind}": prefix})["rows"] == 465


def test_json_lines_type_change_in_a_later_block_is_read(run, monkeypatch):
    monkeypatch.setattr(json_rows, "BLOCK_BYTES", 512)
    monkeypatch.setattr(json_rows, "_FIRST_BLOCK_BYTES", 512)
    records = [{"label": row % 2, "score": row + 0.5 * (row > 400)} for row in range(600)]
    content = "\n".join(map(json.dumps, records))
    result = run("sweep", "a.jsonl", "--youden", "--json", **{"a.jsonl": content})
    frame = pd.DataFrame(records)
    assert (result["rows"], result["roc_auc"]) == (600, seuil.roc_auc(frame.label, frame.score))


@pytest.mark.parametrize("name", ["a.csv", "a.parquet"])
def test_last_row_equal_to_column_sum_is_not_a_totals_row(run, name):
    frame = pd.DataFrame({"label": [0, 1, 0, 1], "score": [0.1, 0.5, 0.2, 0.8]})
    files = {"a.csv": frame.to_csv(index=False), "a.parquet": frame.to_parquet()}
    assert run("sweep", name, "--youden", "--json", **files)["rows"] == 4


@pytest.mark.parametrize(("label", "score"), [("1", "0.9"), ("1", "2"), ("ill", "0.9")])
def test_data_row_is_not_parsed_as_header(run, label, score):
    content = f"{label},0.9\n0,0.6\n{label},0.5\n0,0.1\n"
    flags = ["--youden", "--pos-label", label, "--json"]
    result = run("sweep", "a.csv", "--label", label, "--score", score, *flags, **{"a.csv": content})
    assert "pass --no-header" in result
    assert run("sweep", "a.csv", *NO_HEADER_FLAGS, *flags)["roc_auc"] == 0.75
    assert "a number from 1 to 2" in run("sweep", "a.csv", "--no-header", *flags)


def test_float16_scores_keep_their_dtype(run):
    files = {"a.parquet": make_arrow_parquet(score=np.array(RADIOGRAPHS[1], np.float16))}
    result = run("sweep", *files, "--youden", "--candidate", "0.1", "--json", **files)
    assert (result["fp"], result["roc_auc"]) == (3, 0.8)


@pytest.mark.parametrize(
    "name",
    [
        "a.csv.zst",
        "a.parquet",
        "a.feather",
        "a.npz",
        "a.xlsx",
        "a.jsonl",
        "records.json",
        "notes.csv",
    ],
)
def test_corrupt_file_never_gives_a_traceback(run, name):
    content, rng = VALID_FILES[name][0], np.random.default_rng(0)
    for _ in range(15):
        corrupted = bytearray(content.encode() if isinstance(content, str) else content)
        corrupted[rng.integers(len(corrupted))] = rng.integers(256)
        result = run("sweep", name, *COSTS, **{name: bytes(corrupted)})
        assert result.startswith(f"error: seuil: {name}") or "Threshold" in result


def test_decimal_flag_resolves_an_ambiguous_separator(run):
    files = {"a.csv": "label;score\n1;1,234\n0;1\n"}
    assert run("sweep", *files, *COSTS, "--decimal", ",", "--json", **files)["threshold"] == 1.234
