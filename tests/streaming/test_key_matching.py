"""Keys that are equal in one container stay equal through batches, files, merges and windows."""

from datetime import date, datetime, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest
import seuil

#: Clocks go back between the third and the fourth, so both are 02:00.
HOURS = pd.date_range("2024-10-27", periods=5, freq="h", tz="Europe/Paris")
CONTAINERS = {
    "pandas": pd.Series,
    "categorical": lambda times: pd.Series(times).astype("category"),
    "Polars": lambda times: pl.Series(pd.Series(times)),
    "objects": lambda times: list(times.to_pydatetime()),
    "UTC": lambda times: pd.Series(times.tz_convert("UTC")),
}


def sweep_keys(keys):
    return seuil.sweep_groups([1] * len(keys), [0.1] * len(keys), keys)


def count_positives(groups):
    return groups.table("positives")["positives"].tolist()


@pytest.mark.parametrize("make_column", CONTAINERS.values(), ids=CONTAINERS)
def test_the_repeated_hour_stays_two_keys(make_column, tmp_path):
    shards = []
    for hours in (HOURS, HOURS[:3], HOURS[3:]):
        sweep_keys(make_column(hours)).save(tmp_path / "shard.npz")
        shards.append(seuil.load(tmp_path / "shard.npz"))
    shards += [sweep_keys(make_other(HOURS)) for make_other in CONTAINERS.values()]
    assert count_positives(seuil.merge(shards)) == [2 + len(CONTAINERS)] * 5


@pytest.mark.parametrize("frequency", ["30min", "h"])
def test_a_window_of_local_days_has_no_later_row(frequency):
    times = pd.date_range("2024-10-27", periods=9, freq=frequency, tz="Europe/Paris")
    windows = sweep_keys(pd.Series(times)).merge_windows("time", timedelta(days=1))
    assert count_positives(windows) == list(range(1, 10))


def test_a_window_of_local_days_needs_one_zone():
    groups = seuil.merge(
        [
            sweep_keys(pd.Series(HOURS[:2].tz_convert("Asia/Tokyo"))),
            sweep_keys(pd.Series(HOURS[2:].tz_convert("UTC"))),
        ]
    )
    assert count_positives(groups.merge_windows("time", timedelta(hours=3))) == [1, 2, 3, 3, 3]
    with pytest.raises(ValueError, match="several time zones"):
        groups.merge_windows("time", timedelta(days=1))


def test_a_window_of_months_takes_first_days():
    groups = sweep_keys([date(2024, month, 1) for month in (1, 2, 3, 5)])
    assert count_positives(groups.merge_windows("month", np.timedelta64(3, "M"))) == [1, 2, 3, 2]


@pytest.mark.parametrize("make_time", [datetime.fromisoformat, pd.Timestamp, np.datetime64])
def test_dates_and_times_at_midnight_are_one_key(make_time):
    batches = [[date(2024, 1, 1)], [make_time("2024-01-01"), make_time("2024-01-02")]]
    assert count_positives(sweep_keys(batches[0] + batches[1])) == [2, 1]
    assert count_positives(seuil.merge(map(sweep_keys, batches))) == [2, 1]
    accumulator = seuil.Accumulator()
    for keys in (*batches, np.array(["2024-01-01", "2024-01-03"], "M8[D]")):
        accumulator.update([1] * len(keys), [0.1] * len(keys), by=keys)
        groups = accumulator.result()
    assert count_positives(groups) == [3, 1, 1]


@pytest.mark.parametrize("item_type", [list, tuple, np.array])
@pytest.mark.parametrize("is_transposed", [False, True])
def test_a_square_batch_of_keys_is_never_transposed(item_type, is_transposed):
    keys, accumulator = np.array([[1, 10], [1, 20], [2, 10], [1, 10], [2, 20]]), seuil.Accumulator()

    def add_batches():
        for rows in (keys[:3], keys[3:]):
            by = [*map(item_type, (rows.T if is_transposed else rows).tolist())]
            accumulator.update([1] * len(rows), [0.1] * len(rows), by=by)

    if (item_type is tuple) == is_transposed:
        with pytest.raises(TypeError, match="each tuple must hold the keys of one row"):
            add_batches()
    else:
        add_batches()
        assert accumulator.result() == sweep_keys(keys)


@pytest.mark.parametrize(
    "keys", [HOURS, HOURS[3:].to_pydatetime(), [date(2020, 1, 1), datetime(2020, 1, 2)]]
)
def test_results_have_the_keys_that_were_given(keys):
    groups = seuil.merge([sweep_keys(pd.Series(keys, dtype=getattr(keys, "dtype", object)))] * 2)
    assert [groups.at(0)[key].tp for key in keys] == [2] * len(keys)


def test_both_occurrences_of_a_repeated_time_are_in_a_dict():
    assert len(sweep_keys(list(HOURS.to_pydatetime())).roc_auc()) == 5


def test_a_late_date_beside_nanoseconds_does_not_wrap_around():
    keys = [date(9999, 12, 31), pd.Timestamp("2020-01-01").as_unit("ns")]
    windows = sweep_keys(keys).merge_windows("day", 10**6)
    assert (list(windows), count_positives(windows)) == (keys[::-1], [1, 1])


def test_a_missing_time_among_zoned_ones_names_its_row():
    with pytest.raises(seuil.InputError, match="at row 1"):
        sweep_keys([HOURS[0], pd.NaT])


def test_the_keys_of_excluded_rows_may_have_another_type():
    accumulator = seuil.Accumulator()
    accumulator.update([1, 1], [0.1, 0.1], by=[1, "n/a"], where=[True, False])
    accumulator.update([1], [0.1], by=[1])
    assert count_positives(accumulator.result()) == [2]


def test_an_empty_shard_does_not_widen_the_scores():
    columns, empty = (
        seuil.sweep_columns([1, 0], np.float32([[0.7, 0.7], [0.1, 0.1]])),
        seuil.Accumulator(columns=2),
    )
    empty.update([], [])
    assert seuil.merge([empty.result(), columns])[0].at(0.7).tp == 1


def test_a_copy_keeps_the_key_columns():
    groups = seuil.sweep_groups([0, 1], [0.1, 0.2], {"day": [1, 2], "site": ["a", "a"]})
    assert list(seuil.Sweeps(groups).merge_by("site")) == ["a"]


def test_table_uses_every_option():
    groups = sweep_keys([1, 2])
    assert groups.table(threshold=0.05)["tp"].tolist() == [1, 1]
    with pytest.raises(ValueError, match="none is requested"):
        groups.table("average_precision", confidence_level=0.95)


def test_a_batch_cannot_change_pos_label():
    with pytest.raises(ValueError, match="the accumulator's is 'a'"):
        seuil.Accumulator(pos_label="a").update(["a", "b"], [0.1, 0.2], pos_label="b")


@pytest.mark.parametrize(("dtype", "threshold"), [("f2", 1e-9), ("f4", 1e-50)])
def test_a_binned_threshold_does_not_underflow_to_0(dtype, threshold):
    accumulator = seuil.Accumulator(thresholds=[0, threshold])
    accumulator.update([0, 1], np.array([0, 1], dtype))
    assert accumulator.result().at([0, threshold]).fp.tolist() == [1, 0]
