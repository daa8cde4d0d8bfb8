"""A real Dask cluster of processes, and real local Spark, both on loopback."""

import os
import signal
import sys
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
import seuil
from seuil._distributed import algorithms, group_shuffle
from strategies import assert_counts, make_large_sample

# The engines warn about their own sockets and dependencies.
pytestmark = pytest.mark.filterwarnings("default")
Y, SCORE = make_large_sample("sorted", 120_000)
TABLE = pd.DataFrame(
    {
        "label": Y,
        "a.`score`": SCORE,
        "name": np.where(Y, "ill", "well"),
        "single": SCORE.astype(np.float32).round(2),
        "weight": np.arange(len(Y)) % 4 / 2,
    }
)
SCORE_COLUMN, RULE = "a.`score`", seuil.Cost(fn=7, fp=3)


@pytest.fixture(autouse=True)
def _use_multiple_ranges(monkeypatch):
    monkeypatch.setattr(algorithms, "RANGE_ROWS", 40_000)


@pytest.fixture(scope="module")
def client():
    from dask.distributed import Client

    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 50}
    with Client(n_workers=2, threads_per_worker=1, **options) as client:
        yield client


@pytest.fixture(scope="module")
def spark():
    from pyspark.sql import SparkSession

    os.environ.update(PYSPARK_PYTHON=sys.executable, SPARK_LOCAL_IP="127.0.0.1")
    builder = SparkSession.builder.master("local[2]").config("spark.ui.enabled", "false")
    session = builder.config("spark.driver.host", "127.0.0.1").getOrCreate()
    yield session
    session.stop()


def make_dask_frame(table):
    import dask.dataframe as dd

    # Skewed: one empty partition, one of 3 rows, and disjoint score ranges.
    bounds = [(0, 0), (0, 3), (3, 100_000), (100_000, None)]
    return dd.from_map(lambda rows: table.iloc[slice(*rows)], bounds, meta=table.iloc[:0])


@pytest.fixture(scope="module", params=["dask", pytest.param("spark", marks=pytest.mark.spark)])
def engine(request, tmp_path_factory):
    """Return the adapter module and a converter from pandas to the engine's dataframe."""
    if request.param == "dask":
        request.getfixturevalue("client")
        return seuil.dask, make_dask_frame
    session = request.getfixturevalue("spark")

    def make_spark_frame(table):
        path = tmp_path_factory.mktemp("spark") / "table.parquet"
        table.to_parquet(path)
        return session.read.parquet(str(path)).repartitionByRange(3, "weight")

    return seuil.spark, make_spark_frame


def test_results_match_local_sweep(engine):
    (module, frame), full_sweep = (engine[0], engine[1](TABLE)), seuil.sweep(Y, SCORE)
    assert module.sweep(frame, "name", SCORE_COLUMN, pos_label="ill") == full_sweep
    assert module.best_threshold(frame, "label", SCORE_COLUMN, RULE) == full_sweep.best(RULE)
    assert module.roc_auc(frame, "label", SCORE_COLUMN) == full_sweep.roc_auc()
    assert module.average_precision(frame, "label", SCORE_COLUMN) == full_sweep.average_precision()


@pytest.mark.parametrize("by", ["site", ["day", "site"], "user"])
def test_summarize_groups_matches_the_local_table(engine, monkeypatch, by):
    monkeypatch.setattr(group_shuffle, "REDUCER_ROWS", 40_000)
    rows = np.arange(len(Y))
    keys = {
        # One group holds most of the rows.
        "site": np.where(rows % 10, "north", np.array(["east", "west", "=1"])[rows % 3]),
        "day": pd.to_datetime(rows % 4, unit="D", utc=True).as_unit("us"),
        "user": (rows * 7919 % 5000).astype(np.int32),
    }
    module, frame = engine[0], engine[1](table := TABLE.assign(**keys))
    options = {"threshold": 0.3, "rule": RULE, "confidence_level": 0.95}
    metrics = ["roc_auc", "ppv", "tp", "cost"]
    actual = module.summarize_groups(
        frame, "label", SCORE_COLUMN, by=by, metrics=metrics, **options
    )
    assert type(actual) is type(frame)
    actual = actual.compute() if module is seuil.dask else actual.toArrow().to_pandas()
    expected = seuil.sweep_batches(table, "label", SCORE_COLUMN, by=by).table(*metrics, **options)
    assert list(actual) == list(expected)
    for name, column in expected.items():
        if name in keys:
            assert actual[name].tolist() == column.tolist()
            assert actual[name].dtype.kind == table[name].dtype.kind
        else:
            np.testing.assert_allclose(
                actual[name], column, rtol=1e-12 * name.endswith(("low", "high"))
            )


def test_summarize_groups_takes_masks_and_reports_invalid_rows(engine):
    site = pd.array(["a", "b", None] * (len(Y) // 3), dtype="string")
    module, frame = engine[0], engine[1](TABLE.assign(site=site, known=~site.isna(), none=False))
    arguments = frame, "name", "single", "weight", "ill"
    with pytest.raises(seuil.InputError, match=r"'site'.*missing"):
        module.summarize_groups(*arguments, by="site")
    with pytest.raises(ValueError, match="'sensitivty' is not a metric"):
        module.summarize_groups(*arguments, by="site", metrics=["sensitivty"])
    collect = (lambda f: f.compute()) if module is seuil.dask else (lambda f: f.toPandas())
    actual = collect(
        module.summarize_groups(
            *arguments, by="site", where="known", metrics=["threshold"], rule=RULE
        )
    )
    expected = seuil.sweep_groups(Y, TABLE["single"], site, TABLE["weight"], where=~site.isna())
    assert actual["threshold"].tolist() == [
        choice.threshold for choice in expected.best(RULE).values()
    ]
    empty = collect(module.summarize_groups(*arguments, by="site", where="none"))
    assert (len(empty), list(empty)) == (0, ["site", "positives", "negatives", "roc_auc"])


@pytest.mark.parametrize("lost", ["message", "reducer", "partition"])
def test_summarize_groups_raises_if_shuffled_data_is_lost(monkeypatch, lost):
    import dask

    receive, split = seuil.dask._receive_messages, seuil.dask._split_partition
    losses = {
        "message": ("_receive_messages", lambda messages, work: receive(messages[1:], work)),
        "reducer": ("_receive_messages", lambda m, work: receive(m[m["key"] != 1], work)),
        "partition": (
            "_split_partition",
            lambda p, *rest: split(p[: len(p) * (len(p) != 3)], *rest),
        ),
    }
    monkeypatch.setattr(seuil.dask, *losses[lost])
    monkeypatch.setattr(group_shuffle, "REDUCER_ROWS", 40_000)
    with (
        dask.config.set({"scheduler": "synchronous", "dataframe.shuffle.method": "tasks"}),
        pytest.raises(RuntimeError, match="lost shuffled"),
    ):
        seuil.dask.summarize_groups(make_dask_frame(TABLE), "label", "single", by="weight")


def test_weighted_and_float32_results_match_local_sweep(engine):
    module, frame = engine[0], engine[1](TABLE)
    full_sweep, tied = (
        seuil.sweep(Y, TABLE[score], TABLE["weight"]) for score in (SCORE_COLUMN, "single")
    )
    assert module.roc_auc(frame, "label", SCORE_COLUMN, "weight") == pytest.approx(
        full_sweep.roc_auc(), abs=1e-12
    )
    assert module.best_threshold(frame, "label", "single", RULE, "weight") == tied.best(RULE)
    assert_counts(
        module.confusion_at(frame, "label", "single", [0.7, 0.1], "weight"), tied.at([0.7, 0.1])
    )


def test_where_column_excludes_rows(engine):
    mask = np.arange(len(Y)) % 3 > 0
    corrupted = {"label": np.where(mask, Y, -100), SCORE_COLUMN: np.where(mask, SCORE, np.nan)}
    mask_with_null = pd.array([None, *mask[1:]], dtype="boolean")
    module, frame = engine[0], engine[1](TABLE.assign(**corrupted, kept=mask, gaps=mask_with_null))
    full_sweep = seuil.sweep(Y[mask], SCORE[mask])
    assert module.roc_auc(frame, "label", SCORE_COLUMN, where="kept") == full_sweep.roc_auc()
    assert module.best_threshold(
        frame, "label", SCORE_COLUMN, RULE, where="kept"
    ) == full_sweep.best(RULE)
    with pytest.raises(ValueError, match=r"where has a missing \(null\) value"):
        module.sweep(frame, "label", SCORE_COLUMN, where="gaps")
    with pytest.raises(TypeError, match="must be given by name"):
        module.sweep(frame, "label", SCORE_COLUMN, where=mask)


def test_constraints_and_rates_match_local_sweep_and_per_row_costs_raise(engine):
    module, frame, full_sweep = engine[0], engine[1](TABLE), seuil.sweep(Y, SCORE)
    for rule in (seuil.EqualErrorRate(), seuil.MinNPV(0.75), RULE.within(seuil.MaxAlarms(30_000))):
        actual, expected = (
            module.best_threshold(frame, "label", SCORE_COLUMN, rule),
            full_sweep.best(rule),
        )
        assert actual == expected
        assert (actual.iou, actual.lift, actual.kappa) == (
            expected.iou,
            expected.lift,
            expected.kappa,
        )
    with pytest.raises(TypeError, match=r"Cost\(fn='weight', fp=1\) has a cost for each row"):
        module.best_threshold(frame, "label", SCORE_COLUMN, seuil.Cost(fn="weight", fp=1))


def test_error_identifies_invalid_input(engine):
    module, frame = engine[0], engine[1](TABLE.assign(weight=TABLE["weight"] - 1))
    with pytest.raises(
        seuil.InputError, match=r"column 'weight', in partition \d, has the weight -"
    ):
        module.roc_auc(frame, "label", SCORE_COLUMN, "weight")
    with pytest.raises(ValueError, match="no column 'score'"):
        module.sweep(frame, "label", "score")
    with pytest.raises(TypeError, match="not DataFrame"):
        module.sweep(TABLE, "label", SCORE_COLUMN)


def test_dask_data_modified_between_passes_raises(client):
    frame = make_dask_frame(TABLE).map_partitions(
        lambda p: p.assign(noise=np.random.default_rng().random(len(p)))
    )
    with pytest.raises(RuntimeError, match="changed between two passes"):
        seuil.dask.roc_auc(frame, "label", "noise")


@pytest.mark.skipif(os.name != "posix", reason="sends SIGKILL")
@pytest.mark.parametrize("fatal_pass", [1, 2], ids=["survey", "shuffle"])
def test_result_is_correct_after_worker_is_killed(client, tmp_path, fatal_pass):
    def kill_worker_once(partition):
        if len(partition) == 20_000:
            with (tmp_path / "reads").open("a") as reads:
                reads.write("x")
            if (tmp_path / "reads").stat().st_size == fatal_pass:
                os.kill(os.getpid(), signal.SIGKILL)
        return partition

    client.wait_for_workers(2)
    frame = make_dask_frame(TABLE).map_partitions(kill_worker_once, meta=TABLE.iloc[:0])
    assert seuil.dask.roc_auc(frame, "label", SCORE_COLUMN) == seuil.roc_auc(Y, SCORE)
    assert (tmp_path / "reads").stat().st_size >= 3


@pytest.mark.spark
def test_spark_probability_vector_error_suggests_vector_to_array(spark):
    from pyspark.ml.functions import vector_to_array
    from pyspark.ml.linalg import Vectors

    rows = [(label, Vectors.dense(1 - p, p)) for label, p in [(0, 0.1), (1, 0.4), (0, 0.6)]]
    frame = spark.createDataFrame(rows, ["label", "probability"])
    hint = r"vector_to_array\('probability'\)\[1\]"
    with pytest.raises(TypeError, match=hint):
        seuil.spark.roc_auc(frame, "label", "probability")
    with pytest.raises(TypeError, match="vector_to_array"):
        seuil.roc_auc([0, 1, 0], frame.toPandas()["probability"])
    frame = frame.withColumn("score", vector_to_array("probability")[1])
    assert seuil.spark.roc_auc(frame, "label", "score") == 0.5


@pytest.mark.parametrize("lost", ["one message", "one range"])
def test_dask_raises_on_lost_shuffle_data(client, monkeypatch, lost):
    import dask.dataframe as dd

    shuffle = dd.DataFrame.shuffle

    def drop_messages(messages):
        is_lost = (messages["key"] == 1).to_numpy(bool, copy=True)
        is_lost[is_lost.argmax() + 1 :] &= lost == "one range"
        return messages[~is_lost]

    monkeypatch.setattr(
        dd.DataFrame,
        "shuffle",
        lambda *a, **k: shuffle(*a, **k).map_partitions(
            lambda m: drop_messages(m) if len(m) else m
        ),
    )
    with pytest.raises(RuntimeError, match="lost shuffled data"):
        seuil.dask.roc_auc(make_dask_frame(TABLE), "label", SCORE_COLUMN)


@pytest.mark.spark
def test_spark_columns_are_case_insensitive_and_truncated_collect_raises(spark, monkeypatch):
    frame = spark.createDataFrame(pd.DataFrame({"Label": [0, 1, 0, 1], "Score": [1.0, 4, 6, 9]}))
    assert seuil.spark.sweep(frame, "label", "score").roc_auc() == 0.75
    collect = type(frame).collect
    monkeypatch.setattr(type(frame), "collect", lambda self: collect(self)[:-1])
    for function in (seuil.spark.sweep, seuil.spark.roc_auc):
        with pytest.raises(RuntimeError, match="chunks of the result"):
            function(frame, "label", "score")


@pytest.mark.spark
def test_spark_sweeps_ten_million_rows_on_the_default_driver(spark):
    from pyspark.sql import functions

    parts = [
        spark.range(a, b, numPartitions=1) for a, b in pairwise([0, 1000, 5_001_000, 10_001_000])
    ]
    rows = parts[0].union(parts[1]).union(parts[2])
    frame = rows.select((rows.id % 3 == 0).alias("label"), functions.sqrt(rows.id).alias("score"))
    curve = seuil.spark.sweep(frame, "label", "score")
    assert curve.positives + curve.negatives == len(curve) - 1 == 10_001_000


@pytest.mark.spark
def test_spark_keys_keep_their_type_in_any_session_zone(spark):
    frame = spark.sql(
        "select 1 y, 0.5d s, timestamp_ntz'2024-03-31 02:00:00' t, "
        "timestamp'2024-01-01' u, struct(1) k"
    )
    spark.conf.set("spark.sql.session.timeZone", "Europe/Paris")
    try:
        keys = seuil.spark.summarize_groups(frame, "y", "s", by=["t", "u"]).select("t", "u")
        assert keys.dtypes == [("t", "timestamp_ntz"), ("u", "timestamp")]
        assert keys.first().t == frame.first().t
    finally:
        spark.conf.unset("spark.sql.session.timeZone")
    with pytest.raises(TypeError, match="the key 'k' is of type struct"):
        seuil.spark.summarize_groups(frame, "y", "s", by="k")
