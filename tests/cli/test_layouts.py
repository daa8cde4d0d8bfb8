"""Ambiguous table layouts: each is parsed correctly, or rejected with the actual cause."""

import io
import json
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import seuil
from samples import (
    CLEAN,
    COSTS,
    FRAME,
    ROWS,
    SHEET,
    make_arrow_parquet,
    make_parquet,
    make_text,
    write_to_bytes,
)
from strategies import RADIOGRAPHS

SWEEP = ("--youden", "--json")
B_SCORES, B_LABELS = "id,target\n1,.1\n2,.4\n3,.6\n4,.9\n", "id,target\n1,0\n2,1\n3,0\n4,1\n"


def make_edited_workbook(edit):
    book = openpyxl.Workbook()
    for row in SHEET:
        book.active.append(row)
    edit(book)
    return write_to_bytes(book.save)


def hide_table(book):
    book.create_sheet("Notes").append(["nothing here"])
    book["Sheet"].sheet_state, book.active = "hidden", 1


def write_stream(file):
    table = pa.table(FRAME)
    with pa.ipc.new_stream(file, table.schema) as writer:
        writer.write(table)


NESTED = [{"label": y, "judge": {"score": s, "why": "x"}} for y, s in ROWS]
VALID_FILES = {
    "r.txt": (make_text('"label" "score"', '"case {i}" {y} {s}'),),
    "r.csv": (make_text('"label","score"', '"{i}",{y},{s}'),),
    "spark.csv": (make_text("note,label,score", r'"say \"hi\", {i}",{y},{s}'),),
    "backslash.csv": (make_text("path,label,score", r'"C:\{i}\",{y},{s}'),),
    "decimal.parquet": (
        make_arrow_parquet(label=pa.array([Decimal(y) for y, _ in ROWS], pa.decimal32(2, 1))),
    ),
    "stream.arrow": (write_to_bytes(write_stream),),
    "hidden.xlsx": (make_edited_workbook(hide_table), "--sheet", "Sheet"),
    "nested.jsonl": ("\n".join(map(json.dumps, NESTED)), "--score", "judge.score"),
    "nested.json": (json.dumps(NESTED), "--score", "Judge.Score"),
    "nested.parquet": (pd.DataFrame(NESTED).to_parquet(), "--score", "judge.score"),
    "stacked.csv": (
        make_text("model,label,score", "CNN,{y},{s}\nvit,{y},failed"),
        "--where",
        "model=cnn",
    ),
    "late.jsonl": (
        '{"score": 0.5}\n' * 9000 + FRAME.to_json(lines=True, orient="records"),
        "--missing",
        "exclude",
    ),
}
INVALID_FILES = {
    "extra.csv": ("id,score,label\na,0.9,1,1\nb,0.2,0,1\nc,0.7,1,0\nd,0.1,0,0\n", "has 4 fields"),
    "extra.tsv": ("id\tscore\tlabel\n1\t0.9\t1\t1\n2\t0.2\t0\t0\n", "has 4 fields"),
    "quoted.csv": ('"id","score","label"\n"a",0.9,1,1\n"b",0.2,0,0\n', "has 4 fields"),
    "word.csv": ("label,score\n0,2\n1,8\n0,6\n1,false\n", "line 5, column 'score': 'false' is"),
    "word.jsonl": ('{"label":0,"score":0.5}\n{"label":1,"score":true}\n', "line 2, column 'score'"),
    "hidden.xlsx": (make_edited_workbook(hide_table), "A hidden sheet is read only if it is named"),
    "twice.json": ('{"a":{"label":0,"score":1},"a":{"label":1,"score":2}}', "the key 'a' twice"),
    "twice.jsonl": ('{"label":0,"score":1,"score":2}\n{"label":1,"score":2}', "key 'score' twice"),
    "typo.jsonl": ('{"lable":0,"score":1}\n{"lable":1,"score":2}', "there is no column 'label'"),
    "int128.parquet": (
        write_to_bytes(pl.DataFrame(FRAME).with_columns(n=pl.lit(1, pl.Int128)).write_parquet),
        "Int128",
    ),
    "data.rda": (b"\x1f\x8b\x08", "does not read .rda"),
}


@pytest.mark.parametrize("name", VALID_FILES)
def test_valid_layout_is_parsed(run, name):
    content, *flags = VALID_FILES[name]
    result = run("sweep", name, *SWEEP, *flags, **{name: content})
    assert (result["rows"], result["roc_auc"]) == (8, 0.8)


@pytest.mark.parametrize("name", INVALID_FILES)
def test_invalid_layout_error_states_the_cause(run, name):
    content, message = INVALID_FILES[name]
    assert message in run("sweep", name, *SWEEP, **{name: content})


def test_ids_without_a_score_are_excluded_rows(run):
    files = {"s.csv": "id,score\n1,.1\n2,.4\n", "l.csv": B_LABELS.replace("target", "label")}
    flags = ("--labels", "l.csv", "--id", "id", "--missing", "exclude", "--threshold", "0.3")
    result = run("measure", "s.csv", *flags, "--json", **files)
    assert (result["cases"]["given"], result["cases"]["excluded"]) == (4, 2)
    assert "excluded" in [finding["kind"] for finding in result["findings"]]


def test_labels_are_joined_on_a_composite_key(run):
    files = {"s.txt": "a x .1\na y .4\nb x .6\nb y .9\n", "l.txt": "b y 1\nb x 0\na y 1\na x 0\n"}
    flags = ("--no-header", "--labels", "l.txt", "--id", "1", "--id", "2")
    columns = ("--label", "3", "--score", "3")
    assert run("sweep", "s.txt", *flags, *columns, *SWEEP, **files)["roc_auc"] == 0.75
    run("choose", "s.txt", *flags, *columns, "--youden", "--out", "p.json")
    test = {"t.txt": files["s.txt"].replace(".9", ".2")}
    result = run("measure", "t.txt", *flags[:3], "--policy", "p.json", "--json", **test)
    assert result["models"]["3"]["missed"]["id"] == ["b/y", "a/y"]


@pytest.mark.parametrize("flag", ["--label", "--weight", "--min-ppv", "--out"])
def test_repeated_single_value_flag_is_rejected(run, flag):
    assert "more than once" in run("sweep", "a.csv", flag, "1", flag, "0", **{"a.csv": CLEAN})


def test_join_handles_equal_headers_and_zero_padded_ids(run):
    files = {"s.csv": B_SCORES, "l.csv": B_LABELS.replace("\n3", "\n003")}
    flags = ("--labels", "l.csv", "--id", "id", "--label", "target", "--score", "target")
    assert run("sweep", "s.csv", *flags, *SWEEP, **files)["roc_auc"] == 0.75


def test_labels_for_the_test_file_only(run):
    files = {"v.csv": CLEAN, "t.csv": B_SCORES.replace("target", "score")}
    files["l.csv"] = B_LABELS.replace("target", "label")
    result = run("evaluate", "v.csv", "t.csv", "--labels", "l.csv", "--id", "id", *SWEEP, **files)
    assert result["models"]["score"]["auc"]["value"] == 0.75


def test_binary_ids(run):
    files = {"a.parquet": make_arrow_parquet(id=[bytes([200 + i]) * 16 for i in range(8)])}
    result = run("measure", "a.parquet", "--threshold", "0.5", "--id", "id", "--json", **files)
    assert result["cases"]["given"] == 8


def test_mixed_precisions_are_rejected_when_files_are_concatenated(run):
    float16_file = make_arrow_parquet(score=np.float16(RADIOGRAPHS[1]))
    files = {"d/a.csv": "label,score\n0,0.70012\n1,0.2\n", "d/b.parquet": float16_file}
    assert "--score-dtype float16" in run("sweep", "d/a.csv", "d/b.parquet", *SWEEP, **files)
    assert "--score-dtype float16" in run("measure", "d", "--threshold", "0.5")
    assert run("evaluate", "d/b.parquet", "d/a.csv", *SWEEP)["cases"]["given"] == 2


def test_sweep_reports_the_prevalence_adjusted_cost(run):
    flags = (*COSTS, "--cost-prevalence", "0.01", "--json")
    result = run("sweep", "a.csv", *flags, "--out", "cuts.csv", **{"a.csv": CLEAN})
    measured = run("measure", "a.csv", *flags, "--threshold", str(result["threshold"]))
    assert result["cost"] == pytest.approx(40)
    assert measured["models"]["score"]["cost"]["value"] == pytest.approx(40)
    assert pd.read_csv("cuts.csv")["cost"].min() == pytest.approx(40)


@pytest.mark.parametrize("path", ["lake", "lake/t", "lake/t/site=a"])
def test_any_level_of_a_delta_table_is_rejected(run, path):
    files = {"lake/t/_delta_log/0.json": "{}", "lake/t/site=a/0.parquet": make_parquet()}
    assert "_delta_log" in run("sweep", path, *SWEEP, **files)


def test_a_streaming_sink_is_read_only_if_every_part_is_committed(run):
    log = 'v1\n{"path":"file:///out/part-0.parquet","action":"add"}'
    files = {"out/_spark_metadata/0": log, "out/part-0.parquet": make_parquet()}
    assert run("sweep", "out", *SWEEP, **files)["rows"] == 8
    assert "part-1.parquet: _spark" in run(
        "sweep", "out", *SWEEP, **{"out/part-1.parquet": make_parquet()}
    )


def test_spark_json_in_a_directory_with_a_colon(run):
    files = {"run-06:30/a.json": FRAME.to_json(lines=True, orient="records")}
    files["run-06:30/b.json"] = '{"score":0.5}\n{"score":0.6}\n'
    result = run("sweep", "run-06:30", *SWEEP, "--missing", "exclude", **files)
    assert (result["rows"], result["excluded"]) == (8, 2)


@pytest.mark.parametrize(("labels", "flag"), [(("No", "Yes"), "yes"), (("1", "2"), "2.0")])
def test_policy_stores_pos_label_in_the_format_of_the_file(run, labels, flag):
    content = make_text(labels=labels)
    run("choose", "a.csv", "--youden", "--pos-label", flag, "--out", "p.json", **{"a.csv": content})
    test = pd.read_csv(io.StringIO(content))[1:]
    assert seuil.measure(seuil.Policy.load("p.json"), test).cases.positives == 4


def test_measure_checks_a_policy_against_its_validation_file(run):
    files = {"v.csv": make_text("who,label,score", "p{i},{y},{s}", ("no", "yes"))}
    files["t.csv"] = "who,label,score\np0,yes,0.7\nq,no,0.2\n"
    roles = ("--patient", "who", "--pos-label", "yes")
    run("choose", "v.csv", "--youden", *roles, "--out", "p.json", **files)
    assert "are the same table" in run("measure", "v.csv", "--policy", "p.json")
    command = ("measure", "t.csv", "--policy", "p.json", "--validation", "v.csv")
    assert "pass --allow-shared-patients" in run(*command)
    assert run(*command, "--allow-shared-patients", "--json")["shared_patients"] == 1


def test_sweep_rejects_score_dependent_missing_labels(run):
    rng = np.random.default_rng(0)
    score = rng.random(3000)
    label = np.where((score > 0.8) | (rng.random(3000) < 0.05), rng.random(3000) < score, np.nan)
    files = {"a.parquet": pd.DataFrame({"label": label, "score": score}).to_parquet()}
    assert "pass as --weight" in run("sweep", "a.parquet", *SWEEP, "--missing", "exclude", **files)


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize("note", ["plain", 'x},{"y', "x},{", "}]", [{"a": 1}, {"a": 2}], {"a": 1}])
def test_a_json_array_is_split_only_between_its_rows(run, note, indent):
    rows = [{"note": note, **row} for row in FRAME.to_dict("records")]
    result = run("sweep", "a.json", *SWEEP, **{"a.json": json.dumps(rows, indent=indent)})
    assert result == run("sweep", "a.csv", *SWEEP, **{"a.csv": CLEAN})
