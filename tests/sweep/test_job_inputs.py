"""Input formats for the matrices, masks and costs of evaluation jobs."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
import seuil

Y = np.array([[0, 1], [1, 0], [0, 1], [1, 0], [1, 0], [0, 1]])
SCORES = np.repeat([[0.1], [0.4], [0.6], [0.9], [0.3], [0.2]], 2, axis=1)
MASK = np.arange(12).reshape(6, 2) % 5 > 0


def accumulate_columns(y, scores, where=None):
    accumulator = seuil.Accumulator(columns=2)
    accumulator.update(y, scores, where=where)
    return accumulator.result()


def sweep_as_image(y, scores, where):
    return seuil.sweep(y[None], scores[None], where=where[None])


@pytest.mark.parametrize("function", [seuil.sweep_columns, accumulate_columns, sweep_as_image])
def test_masked_cells_excluded_by_where_are_not_validated(function):
    y, scores = (np.ma.array(values, mask=~MASK) for values in (Y, SCORES))
    assert function(y, scores, where=MASK) == function(Y, SCORES, where=MASK)
    with pytest.raises(seuil.InputError, match="masked"):
        function(y, scores, where=MASK | (Y == 1))


@pytest.mark.parametrize("function", [seuil.sweep_columns, accumulate_columns])
def test_null_labels_excluded_by_where_are_not_validated(function):
    y = pd.DataFrame(Y, dtype="Int64").mask(~MASK)
    assert function(y, SCORES, where=MASK) == function(Y, SCORES, where=MASK)


def test_accumulator_accepts_dicts_of_columns():
    y, scores = (dict(zip("ab", values.T, strict=True)) for values in (Y, SCORES))
    assert accumulate_columns(y, scores) == accumulate_columns(Y, SCORES)
    with pytest.raises(ValueError, match="same length, got 6 and 1"):
        accumulate_columns(Y, {"a": [0.5], "b": [0.5, 0.6]})


@pytest.mark.parametrize(("dtype", "fp"), [("f4", 0.1), ("f2", 0.1), ("f2", 1e5)])
def test_low_precision_cost_column_does_not_round_scalar_cost(dtype, fp):
    rule = seuil.Cost(fn=np.full(3, 60_000, dtype), fp=fp)
    assert seuil.best_threshold([1, 1, 0], [0.1, 0.2, 0.9], rule).cost() == fp


def test_empty_table_has_key_columns():
    keys = pd.DataFrame({"day": [1], "site": ["a"]})[:0]
    table = seuil.sweep_groups([], [], keys).table("roc_auc", "tp", threshold=0.5)
    assert list(table) == ["day", "site", "roc_auc", "tp"]
    assert not any(map(len, table.values()))


def test_weight_matrix_error_asks_for_one_weight_per_row():
    with pytest.raises(ValueError, match="one weight for each row"):
        seuil.sweep_columns(Y, SCORES, SCORES)


def test_third_label_error_reports_matrix_row_and_column():
    accumulator = seuil.Accumulator(columns=2, pos_label=1)
    with pytest.raises(seuil.InputError, match=r"y_true\[:, 1\] has a third label, 3, at row 1 "):
        accumulator.update([[1, 1], [2, 3]], SCORES[:2])
    accumulator.update([[1, 1], [2, 2]], SCORES[:2])
    with pytest.raises(seuil.InputError, match=r"y_true\[:, 1\] has a third label, 3, at row 1 "):
        accumulator.update([[1, 1], [1, 3]], SCORES[:2])


def test_cost_image_accepts_bfloat16_tensor_with_grad():
    torch = pytest.importorskip("torch")
    costs = torch.full((1, 6, 2), 3.0, requires_grad=True).bfloat16()
    actual = seuil.best_threshold(Y[None], SCORES[None], seuil.Cost(fn=costs, fp=1))
    assert actual == seuil.best_threshold(Y[None], SCORES[None], seuil.Cost(fn=3, fp=1))


def test_column_accumulator_pairs_unnamed_scores_by_position():
    labels, scores = np.array([[0, 1], [1, 0], [1, 1]]), np.array([[1.0, 2], [3, 1], [2, 5]])
    accumulator = seuil.Accumulator(columns=2)
    accumulator.update(pd.DataFrame(labels, columns=["y", "y"]), pl.Series(scores))
    assert accumulator.result() == seuil.sweep_columns(labels, scores)
    with pytest.raises(ValueError, match="different lengths"):
        accumulator.update([0, 1], [[0.1, 0.2], [0.3]])
