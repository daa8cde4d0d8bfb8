"""The Polars expressions equal `sweep_groups`, in every context."""

import numpy as np
import polars as pl
import pytest
import seuil
import seuil.polars as sp
from hypothesis import given
from strategies import samples

RNG, RULE = np.random.default_rng(0), seuil.Cost(fn=10, fp=1)
FRAME = pl.DataFrame(
    {
        "group": np.append(RNG.integers(40, size=1999), 99),
        "label": RNG.random(2000) < 0.3,
        "score": RNG.random(2000, np.float32).round(2),
        "weight": RNG.integers(1, 4, size=2000) / 2,
        "valid": RNG.random(2000) < 0.8,
    }
)
CONTEXTS = {
    "eager": lambda frame, e: frame.group_by("group").agg(e),
    "ordered": lambda frame, e: frame.sort("group").group_by("group", maintain_order=True).agg(e),
    "in memory": lambda frame, e: frame.lazy().group_by("group").agg(e).collect(engine="in-memory"),
    "streaming": lambda frame, e: frame.lazy().group_by("group").agg(e).collect(engine="streaming"),
    "over": lambda frame, e: frame.select("group", e.over("group")).unique("group"),
    "filtered later": lambda frame, e: (
        frame.lazy()
        .with_columns(e.over("group"))
        .filter(pl.col("score").is_first_distinct().over("group"))
        .unique("group")
        .collect()
    ),
}


@pytest.mark.parametrize("context", CONTEXTS)
@pytest.mark.parametrize("weight", [None, "weight"])
def test_expressions_equal_sweep_groups(context, weight):
    groups = seuil.sweep_groups(
        FRAME["label"], FRAME["score"], FRAME["group"], weight and FRAME[weight]
    )
    for expression, options in [
        (sp.roc_auc("label", "score", weight), {}),
        (sp.average_precision(pl.col("label"), "score", weight), {}),
        (sp.best_threshold("label", "score", RULE, weight), {"rule": RULE}),
        (sp.best_threshold("label", "score", lambda c: c.mcc, weight), {"rule": lambda c: c.mcc}),
        (sp.confusion_at("label", "score", 0.3, weight), {"threshold": 0.3}),
    ]:
        name = expression.meta.output_name()
        actual = CONTEXTS[context](FRAME, expression).sort("group").select(name)
        actual = actual.unnest(name) if options else actual
        expected = groups.table(*actual.columns, **options)
        for column in actual:
            np.testing.assert_array_equal(column.to_numpy(), expected[column.name])


@given(samples())
def test_select_equals_the_direct_function(sample):
    y, scores, weights = sample
    frame = pl.DataFrame(
        {"y": y, "s": scores, "w": np.ones(len(y)) if weights is None else weights}
    )
    actual = frame.select(sp.roc_auc("y", "s", None if weights is None else "w")).item()
    np.testing.assert_allclose(actual, seuil.roc_auc(y, scores, weights), rtol=1e-12)


def test_python_is_not_called_for_each_group(monkeypatch):
    calls, summarize_lists = [], sp._summarize_lists
    monkeypatch.setattr(sp, "_summarize_lists", lambda *a: calls.append(1) or summarize_lists(*a))
    frame = pl.concat([FRAME] * 10).with_columns(group=pl.int_range(pl.len()) // 4)
    assert len(frame.group_by("group").agg(sp.roc_auc("label", "score"))) == 5000
    assert 0 < len(calls) <= 2 * pl.thread_pool_size()


def test_where_and_filters_exclude_rows_and_keep_empty_groups():
    frame = FRAME.with_columns(
        valid=pl.col("valid") & (pl.col("group") != 3), label=pl.col("label").cast(pl.String)
    )
    frame = frame.with_columns(score=pl.when("valid").then("score"))
    label, score = (pl.col(name).filter("valid") for name in ("label", "score"))
    actual = (
        frame.group_by("group")
        .agg(
            a=sp.roc_auc("label", "score", pos_label="true", where="valid"),
            b=sp.roc_auc(label, score, pos_label="true"),
        )
        .sort("group")
    )
    aucs = seuil.sweep_groups(
        FRAME["label"], FRAME["score"], FRAME["group"], where=frame["valid"]
    ).roc_auc()
    for name in "ab":
        np.testing.assert_array_equal(
            actual[name], [aucs.get(key, np.nan) for key in actual["group"]]
        )


def test_schema_is_known_without_rows():
    query = FRAME[:0].lazy().group_by("group").agg(sp.best_threshold("label", "score", RULE))
    assert query.collect().schema == query.collect_schema()
    assert query.collect().unnest("best_threshold").schema["tp"] == pl.Int64


@pytest.mark.parametrize("column", ["label", "score", "weight"])
def test_nulls_raise(column):
    frame = FRAME.with_columns(FRAME[column].clone().scatter(5, None))
    with pytest.raises(ValueError, match=f"'{column}'.*missing"):
        frame.group_by("group").agg(sp.roc_auc("label", "score", "weight"))


def test_invalid_arguments_raise():
    with pytest.raises(ValueError, match="differ in length"):
        FRAME.group_by("group").agg(sp.roc_auc(pl.col("label").filter("valid"), "score"))
    with pytest.raises(TypeError, match="name of a column"):
        sp.roc_auc(FRAME["label"], "score")
    with pytest.raises(TypeError, match="cost for each row"):
        sp.best_threshold("label", "score", seuil.Cost(fn="amount", fp=1))
