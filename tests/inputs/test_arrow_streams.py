"""Arrow streams, which may be read only once, and the less common Arrow layouts."""

import subprocess
import sys

import narwhals
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pytest
import seuil
from entry_points import ALL_ENTRY_POINTS
from strategies import B


class OneShotStream:
    def __init__(self, values):
        self._values = [pa.chunked_array([values])]

    def __arrow_c_stream__(self, requested_schema=None):
        return self._values.pop().__arrow_c_stream__()


def make_reader(batches, **types):
    return pa.RecordBatchReader.from_batches(pa.schema(types), batches)


@pytest.mark.parametrize("name", ALL_ENTRY_POINTS)
def test_stream_is_imported_once(name):
    function, where = ALL_ENTRY_POINTS[name], [True] * 4
    assert function(OneShotStream(B[0]), B[1], where=OneShotStream(where)) == function(*B)


def test_streams_are_accepted_by_sweep_columns_and_measure():
    assert seuil.sweep_columns(OneShotStream(B[0]), {"a": B[1], "b": B[1]}).roc_auc()["b"] == 0.75
    table = {"label": OneShotStream(B[0]), "score": OneShotStream(B[1])}
    assert seuil.measure(0.5, table).models["score"].auc.value == 0.75


def test_scanner_over_python_generator_does_not_deadlock():
    code = """if True:
        import pyarrow as pa, pyarrow.dataset, seuil
        batches = (pa.record_batch({"score": s}) for s in ([0.1, 0.4], [0.6, 0.9]))
        schema = pa.schema({"score": pa.float64()})
        reader = pyarrow.dataset.Scanner.from_batches(batches, schema=schema).to_reader()
        print(seuil.roc_auc([0, 1, 0, 1], reader))"""
    assert subprocess.check_output([sys.executable, "-c", code], timeout=120).strip() == b"0.75"


def test_two_column_stream_raises_without_being_consumed():
    batches = iter([pa.record_batch({"a": B[1], "b": B[1]})])
    with pytest.raises(TypeError, match="Select one such column"):
        seuil.roc_auc(B[0], make_reader(batches, a=pa.float64(), b=pa.float64()))
    assert len(list(batches)) == 1


@pytest.mark.parametrize(
    ("raised", "expected"),
    [(KeyboardInterrupt(), KeyboardInterrupt), (OSError("no KeyboardInterrupt"), ValueError)],
)
def test_keyboard_interrupt_in_producer_propagates(raised, expected):
    def generate_batches():
        yield pa.record_batch({"a": B[1]})
        raise raised

    with pytest.raises(expected):
        seuil.roc_auc(B[0], make_reader(generate_batches(), a=pa.float64()))


@pytest.mark.parametrize("encode", [lambda a: a.cast(pa.string_view()), pc.run_end_encode])
def test_nulls_in_excluded_rows_are_accepted(encode):
    labels, score = encode(pa.array(["n", "y", "n", "y", None])), [*B[1], 0.5]
    for column in (labels, pa.chunked_array([labels])):
        assert seuil.roc_auc(column, score, pos_label="y", where=[True] * 4 + [False]) == 0.75
        result = seuil.measure(
            0.5, {"label": column, "score": score}, pos_label="y", missing="exclude"
        )
        assert result.cases.excluded == 1


def test_where_accepts_bool8_array():
    where = pa.ExtensionArray.from_storage(pa.bool8(), pa.array([1, 2, -1, 1, 0], pa.int8()))
    for mask in (where, pa.chunked_array([where])):
        assert seuil.roc_auc([*B[0], 0], [*B[1], 1], where=mask) == 0.75


def test_narwhals_frames_and_series_are_accepted():
    frame = narwhals.from_native(pd.DataFrame({"score": B[1]}))
    assert seuil.roc_auc(B[0], frame) == seuil.roc_auc(B[0], frame["score"]) == 0.75
    with pytest.raises(ValueError, match="different orders"):
        seuil.roc_auc(pd.Series(B[0], index=[3, 2, 1, 0]), frame["score"])


@pytest.mark.parametrize("dtype", [np.float16, np.float32])
def test_positive_threshold_never_flags_zero_score(dtype):
    y, score, threshold = [0, 0, 1], np.array([0, 0, 0.5], dtype), 1e-50
    assert seuil.confusion_at(y, score, threshold).fp == seuil.sweep(y, score).at(threshold).fp == 0
    assert seuil.confusion_at(y, score, [threshold, 0, -threshold]).fp.tolist() == [0, 2, 2]
    policy = seuil.choose({"label": [0, 1], "score": [0, threshold]}, rule=seuil.Youden())
    assert policy.predict(score).tolist() == [False, False, True]


def test_error_messages_suggest_correct_usage():
    groups = seuil.sweep_groups(*B, by=[7, 7, 8, 8])
    with pytest.raises(TypeError, match=r"wrap each in seuil\.Sweeps"):
        seuil.merge([dict(groups), dict(groups)])
    with pytest.raises(ValueError, match=r"logits, y_score\[:, 1\] - y_score\[:, 0\]"):
        seuil.roc_auc(B[0], np.ones((4, 2)))
    with pytest.raises(TypeError, match="A metric of labels and scores cannot choose"):
        seuil.best_threshold(*B, seuil.roc_auc)
