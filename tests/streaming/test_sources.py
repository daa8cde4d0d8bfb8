"""`sweep_batches` gives the pooled result from every kind of source."""

import duckdb
import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.dataset as ds
import pytest
import seuil
from seuil._streaming import batches

RNG = np.random.default_rng(0)
SCORE = '^a "b".*$'
FRAME = pl.DataFrame(
    {
        "label": RNG.choice(["fraud", "ok"], 1000),
        SCORE: RNG.random(1000, np.float32),
        "day": np.datetime64("2024-01-01") + RNG.integers(9, size=1000).astype("m8[D]"),
        "country": RNG.choice(["fr", "de", "NA"], 1000),
        "weight": RNG.integers(3, size=1000) / 2,
        "valid": RNG.random(1000) < 0.8,
        "unused": [[1]] * 1000,
    }
)


class ArrowStream:
    def __init__(self, table):
        self.reader = pa.RecordBatchReader.from_batches(table.schema, table.to_batches(90))

    def __arrow_c_stream__(self, requested_schema=None):
        return self.reader.__arrow_c_stream__(requested_schema)


SOURCES = {
    "lazy frame": pl.scan_parquet,
    "relation": lambda path: duckdb.connect().read_parquet(str(path)),
    "dataset": ds.dataset,
    "stream": lambda path: ArrowStream(ds.dataset(path).to_table()),
    "reader": lambda path: ArrowStream(ds.dataset(path).to_table()).reader,
    "frame": pl.read_parquet,
    "pandas batches": lambda path: (b.to_pandas() for b in pl.read_parquet(path).iter_slices(90)),
}


@pytest.fixture(params=SOURCES)
def open_source(request, tmp_path, monkeypatch):
    monkeypatch.setattr(batches, "_BATCH_ROWS", 300)

    def open_source(frame=FRAME):
        frame.write_parquet(tmp_path / "rows.parquet", row_group_size=200)
        return SOURCES[request.param](tmp_path / "rows.parquet")

    return open_source


def test_result_equals_that_of_the_pooled_rows(open_source):
    y, scores = FRAME["label"] == "fraud", FRAME.get_column(SCORE)
    assert seuil.sweep_batches(open_source(), "label", SCORE, pos_label="fraud") == seuil.sweep(
        y, scores
    )
    groups = seuil.sweep_batches(
        open_source(), "label", SCORE, "weight", "fraud", by=["day", "country"], where="valid"
    )
    expected = seuil.sweep_groups(
        y, scores, FRAME["day", "country"], FRAME["weight"], where=FRAME["valid"]
    )
    assert [*groups.values()] == [*expected.values()]
    assert all(key in groups for key in expected)
    assert list(groups.table())[:2] == ["day", "country"]
    countries = seuil.sweep_batches(open_source(), "label", SCORE, pos_label="fraud", by="country")
    assert countries == seuil.sweep_groups(y, scores, FRAME["country"])
    assert countries.table()["country"].tolist() == ["NA", "de", "fr"]


def test_empty_source_gives_an_empty_result(open_source):
    assert len(seuil.sweep_batches(open_source(FRAME[:0]), "valid", SCORE)) == 1
    groups = seuil.sweep_batches(open_source(FRAME[:0]), "valid", SCORE, by=["day", "country"])
    assert (len(groups), list(groups.table("roc_auc"))) == (0, ["day", "country", "roc_auc"])


@pytest.mark.parametrize("column", ["weight", "country"])
def test_error_names_the_column_and_the_row_in_the_source(open_source, column):
    frame = FRAME.with_columns(FRAME[column].clone().scatter(777, None))
    with pytest.raises(seuil.InputError, match=rf"source\['{column}'\] has .* at row 777 "):
        seuil.sweep_batches(open_source(frame), "valid", "weight", by=["day", "country"])


def test_absent_column_raises(open_source):
    with pytest.raises(ValueError, match=r"source has no column 'score'.*'country'"):
        seuil.sweep_batches(open_source(), "valid", "score")


@pytest.mark.parametrize(
    ("source", "by", "message"),
    [
        ("rows.parquet", None, "scan_parquet"),
        (FRAME, FRAME["day"], "name of a column"),
        (FRAME, [], "name of a column"),
    ],
)
def test_invalid_arguments_raise(source, by, message):
    with pytest.raises(TypeError, match=message):
        seuil.sweep_batches(source, "valid", SCORE, by=by)


def test_a_failing_source_raises_and_gives_no_partial_result():
    def iter_batches():
        yield from FRAME.to_arrow().to_batches(90)[:3]
        raise OSError("the disk failed")

    reader = pa.RecordBatchReader.from_batches(FRAME.to_arrow().schema, iter_batches())
    with pytest.raises(OSError, match="the disk failed"):
        seuil.sweep_batches(reader, "valid", SCORE)
    failing = FRAME.lazy().with_columns(pl.col("country").cast(pl.Int64))
    with pytest.raises(pl.exceptions.InvalidOperationError):
        seuil.sweep_batches(failing, "valid", SCORE, by="country")
