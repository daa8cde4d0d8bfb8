"""Combining files: concatenation, score dtypes, Spark directories and label joins."""

import numpy as np
import pandas as pd
import pytest
import seuil
from samples import (
    COSTS,
    EXPECTED,
    FRAME,
    WITH_ID,
    make_arrow_parquet,
    make_parquet,
    make_text,
)
from seuil._cli.readers import columnar, delimited
from strategies import make_large_sample


def test_result_is_independent_of_batch_and_file_boundaries(run, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 512)
    monkeypatch.setattr(columnar, "_BATCH_ROWS", 100)
    y, score = make_large_sample("smooth", 900)
    score[:150] = 0
    frame = pd.DataFrame({"label": y, "score": score, "w": range(900)})
    files = {
        "a.csv": frame[:600].to_csv().replace(",0.0,", ",0,"),
        "b.parquet": frame[600:].to_parquet(),
    }
    result = run("sweep", *files, "--youden", "--weight", "w", "--json", **files)
    assert result["threshold"] == seuil.best_threshold(y, score, seuil.Youden(), frame.w).threshold
    assert result["roc_auc"] == pytest.approx(seuil.roc_auc(y, score, frame.w), abs=1e-14)
    invalid_files = {"c.csv": files["a.csv"].replace(",555\n", ",-1\n")}
    assert "line 557, column 'w'" in run(
        "sweep", "c.csv", "--youden", "--weight", "w", **invalid_files
    )


@pytest.mark.parametrize("dtype", [np.float16, np.float32])
@pytest.mark.parametrize("form", ["{!s}", "{:.9g}", "{:.10f}", "{:.17g}"])
def test_score_dtype_makes_low_precision_scores_equal_their_text_form(run, dtype, form):
    score = np.array([0.1, 0.1, 0.7, 0.7], dtype)
    rows = [f"{y},{form.format(s)}\n" for y, s in zip([0, 0, 1, 1], score, strict=True)]
    files = {
        "a.csv": "label,score\n" + "".join(rows),
        "b.pq": make_arrow_parquet(label=[1, 1, 0, 0], score=score),
    }
    flag = f"--score-dtype {dtype.__name__}"
    assert flag in run("sweep", *files, "--youden", **files)
    assert run("sweep", *files, "--youden", "--json", *flag.split())["roc_auc"] == 0.5


def test_float64_scores_stay_distinct_when_combined_with_float32_file(run):
    files = {
        "a.csv": "label,score\n0,0.70000000001\n1,0.70000000002\n",
        "b.pq": make_arrow_parquet(label=[0], score=np.float32([0.7])),
    }
    flags = ["--youden", "--json", "--score-dtype", "float64"]
    assert run("sweep", *files, *flags, **files)["roc_auc"] == 1


@pytest.mark.parametrize("kind", ["snappy.parquet", "csv", "json"])
def test_spark_output_directory_is_read(run, kind):
    writers = {
        "snappy.parquet": pd.DataFrame.to_parquet,
        "csv": lambda part: part.to_csv(index=False),
        "json": lambda part: part.to_json(orient="records", lines=True),
    }
    files = {"out/_SUCCESS": "", "out/label=1/.part-0.crc": "crc", f"out/label=0/part-1.{kind}": ""}
    for label, part in FRAME.groupby("label"):
        files[f"out/label={label}/part-0.{kind}"] = writers[kind](part[["score"]])
    result = run("sweep", "out", *COSTS, "--json", **files)
    assert {key: result[key] for key in EXPECTED} == EXPECTED
    assert "stale" in run("sweep", "out", *COSTS, **{"out/_delta_log/0.json": "{}"})


SCORES = make_text("id,score", "p{i},{s}")
LABELS = "ID;Label\n" + "".join(reversed(make_text("", "p{i};{y}").splitlines(keepends=True)))


def test_labels_are_joined_from_another_file(run):
    flags = ["--labels", "l.csv", "--id", "id", *COSTS, "--json"]
    result = run("sweep", "s.csv", *flags, **{"s.csv": SCORES, "l.csv": LABELS})
    assert {key: result[key] for key in EXPECTED} == EXPECTED
    typed_ids = {"s.pq": make_parquet(id=range(8), label=0), "l.csv": LABELS.replace("p", "")}
    assert run("sweep", "s.pq", *flags, **typed_ids) == result
    headerless = {"s.csv": SCORES.partition("\n")[2], "l.csv": LABELS.partition("\n")[2]}
    numbers = ["--no-header", "--id", "1", "--label", "2", "--score", "2"]
    assert (
        run("sweep", "s.csv", "--labels", "l.csv", *COSTS, "--json", *numbers, **headerless)
        == result
    )


@pytest.mark.parametrize(
    ("scores", "labels", "message"),
    [
        ("p8,0.5\n", "", "s.csv: the id 'p8' has no label in l.csv"),
        ("", "p8;1\n", "l.csv: the id 'p8' has no score in s.csv"),
        ("p1,0.5\n", "", "s.csv: the id 'p1' is repeated"),
        ("", "p1;1\n", "l.csv: the id 'p1' is repeated"),
        (",0.5\n", "", "s.csv, line 10, column 'id': the value is missing"),
    ],
)
def test_ids_must_match_one_to_one(run, scores, labels, message):
    files = {"s.csv": SCORES + scores, "l.csv": LABELS + labels}
    assert message in run("sweep", "s.csv", "--labels", "l.csv", "--id", "id", *COSTS, **files)


def test_a_closed_stderr_sends_no_note_to_stdout(run, monkeypatch):
    files = {"s.csv": SCORES, "l.csv": LABELS + "p9;1\n"}
    flags = ["--labels", "l.csv", "--id", "id", "--missing", "exclude", *COSTS, "--json"]
    monkeypatch.setattr("sys.stderr", None)
    assert run("sweep", "s.csv", *flags, **files)["rows"] == 8


def test_excluded_rows_are_counted(run):
    files = {
        "a.csv": WITH_ID + "x,,0.5\ny,1,NA\nz,,\n",
        "b.pq": make_arrow_parquet(score=[np.nan] * 8),
    }
    flags = [*COSTS, "--missing", "exclude"]
    result = run("sweep", *files, *flags, "--json", **files)
    assert (result["rows"], result["excluded"], result["roc_auc"]) == (8, 11, 0.8)
    assert "missing label or score: 11" in run("sweep", *files, *flags)
    files = {"s.csv": SCORES + "p8,0.5\n", "l.csv": LABELS + "p9;1\n"}
    result = run("sweep", "s.csv", "--labels", "l.csv", "--id", "id", *flags, "--json", **files)
    assert (result["rows"], result["excluded"]) == (8, 2)


def test_each_file_may_have_its_own_encoding(run):
    text = "label,score,site\n1,0.9,Zürich\n0,0.2,Zürich\n"
    files = {"a.csv": text.encode("cp1252"), "b.csv": text}
    flags = "--youden", "--by", "site", "--json", "--encoding", "cp1252", "--encoding", "utf-8"
    assert [group["site"] for group in run("sweep", *files, *flags, **files)["groups"]] == [
        "Zürich"
    ]


@pytest.mark.parametrize(("value", "expected"), [("Aa", 2), ("AA", 4), ("aa", 6)])
def test_where_prefers_the_exact_letter_case(run, value, expected):
    text = "label,score,k\n1,0.9,Aa\n0,0.2,Aa\n" + "1,0.8,AA\n0,0.1,AA\n" * 2
    assert (
        run("sweep", "a.csv", "--youden", "--json", "--where", f"k={value}", **{"a.csv": text})[
            "rows"
        ]
        == expected
    )


def test_where_does_not_pool_letter_cases_from_different_files(run):
    files = {
        "a.csv": "label,score,k\n1,0.9,Aa\n0,0.2,Aa\n",
        "b.csv": "label,score,k\n1,0.8,AA\n0,0.1,AA\n",
    }
    flags = "--youden", "--json", "--where"
    assert run("sweep", *files, *flags, "k=Aa", **files)["rows"] == 2
    assert "--where is ambiguous" in run("sweep", *files, *flags, "k=AA")


def test_where_matches_timestamps_and_decimal_comma_reads_workbooks(run, tmp_path):
    days = pd.to_datetime(["2024-01-02", "2024-01-02", "2024-01-03"])
    table = pd.DataFrame({"label": [1, 0, 1], "score": [0.75, 0.25, 0.5], "day": days})
    table.to_parquet(tmp_path / "a.parquet")
    table.to_excel(tmp_path / "a.xlsx")
    assert run("sweep", "a.parquet", "--youden", "--json", "--where", "day=2024-01-02")["rows"] == 2
    assert run("sweep", "a.xlsx", "--youden", "--json", "--decimal", ",")["threshold"] == 0.5
