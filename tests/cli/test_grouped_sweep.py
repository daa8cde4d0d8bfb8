"""`seuil sweep --by`."""

import numpy as np
import polars as pl
import pytest
import seuil

RNG = np.random.default_rng(0)
FRAME = pl.DataFrame(
    {
        "label": RNG.integers(2, size=600),
        "score": RNG.random(600).round(2),
        "day": RNG.choice([2, 10, 1], 600),
        "site": RNG.choice(["north", "=1+1", "NA"], 600),
    }
)
COSTS = "--fn-cost", "3", "--fp-cost", "1"


@pytest.mark.parametrize("candidates", [None, [0.2, 0.5]])
def test_files_of_any_format_give_the_pooled_table_in_numeric_order(run, candidates):
    FRAME[:200].write_csv("a.csv")
    FRAME[200:].write_parquet("b.parquet")
    flags = [part for value in candidates or () for part in ("--candidate", str(value))]
    output = run(
        "sweep", "a.csv", "b.parquet", "--by", "day", "--by", "site", *COSTS, *flags, "--json"
    )
    groups = seuil.sweep_groups(FRAME["label"], FRAME["score"], FRAME["day", "site"])
    assert [(int(row["day"]), row["site"]) for row in output["groups"]] == list(groups)
    for row, curve in zip(output["groups"], groups.values(), strict=True):
        choice = curve.best(seuil.Cost(fn=3, fp=1), candidates)
        assert (row["threshold"], row["tp"], row["cost"]) == (
            choice.threshold,
            choice.tp,
            choice.cost(),
        )
        assert row["roc_auc"] == curve.roc_auc()
    assert output["rows"] == 600


def test_out_writes_each_group_and_keeps_keys_as_text(run):
    FRAME.write_csv("a.csv")
    assert "3 groups" in run("sweep", "a.csv", "--by", "site", *COSTS, "--out", "groups.csv")
    assert pl.read_csv("groups.csv")["site"].to_list() == ["'=1+1", "NA", "north"]
    run("sweep", "a.csv", "--by", "site", *COSTS, "--out", "groups.parquet")
    assert pl.read_parquet("groups.parquet")["site"].to_list() == ["=1+1", "NA", "north"]


def test_missing_keys_are_rejected_or_form_a_group(run):
    content = {"a.csv": "label,score,site\n1,0.9,a  b\n0,0.1,a b\n0,0.3,\n,0.2,c\n"}
    assert "the value is missing" in run("sweep", "a.csv", "--by", "site", "--youden", **content)
    arguments = "sweep", "a.csv", "--by", "site", "--youden", "--missing", "exclude"
    groups = run(*arguments, "--json")["groups"]
    assert [(row["site"], row["threshold"]) for row in groups] == [
        ("a b", 0.9),
        ("(missing)", None),
    ]
    assert "no answer in 1 group" in run(*arguments)


def test_costs_by_row_are_rejected(run):
    FRAME.write_csv("a.csv")
    assert "must be a number" in run(
        "sweep", "a.csv", "--by", "site", "--fn-cost", "day", "--fp-cost", "1"
    )
