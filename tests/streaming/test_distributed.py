"""The distributed algorithms, on an in-memory engine backed by a list of batches."""

from collections import defaultdict

import numpy as np
import pytest
import seuil
from hypothesis import given
from hypothesis import strategies as st
from seuil._distributed import algorithms
from seuil._distributed.api import DistributedApi
from seuil._distributed.map_reduce import Batch
from seuil._utils.records import get_record
from strategies import (
    EXACT_WEIGHTS,
    assert_counts,
    assert_same_sweep,
    get_result_or_error,
    make_large_sample,
    rules,
    samples,
)


class ListEngine:
    """An in-memory engine. `frame` is a function that returns the batches of each pass."""

    def __init__(self, frame, columns):
        self.frame = frame

    def gather(self, work, fold):
        return [work(Batch(*batch)) for batch in self.frame()]

    def exchange(self, split, keys, work):
        messages_by_key = defaultdict(list)
        for batch in self.frame():
            for key, body in split(Batch(*batch)):
                assert 0 <= key < keys
                messages_by_key[key].append(body)
        return [work(key, iter(bodies)) for key, bodies in messages_by_key.items()]


LIST_API = DistributedApi(ListEngine)


@pytest.fixture(params=[(2, 1), (12, 3), (1 << 15, 1 << 21)])
def size_limits(request, monkeypatch):
    monkeypatch.setattr(algorithms, "SAMPLE_SIZE", request.param[0])
    monkeypatch.setattr(algorithms, "RANGE_ROWS", request.param[1])


def partition_sample(sample, data):
    size = len(sample.y)
    partition_index = np.array(data.draw(st.lists(st.integers(0, 3), min_size=size, max_size=size)))
    return lambda: [sample.select_rows(partition_index == part) for part in range(4)]


@given(samples(), st.data())
def test_counts_and_areas_match_local_sweep(size_limits, sample, data):
    frame, full_sweep = partition_sample(sample, data), seuil.sweep(*sample)
    assert_same_sweep(LIST_API.sweep(frame, "y", "s"), full_sweep)
    for threshold in (0.7, [0.0, 0.1]):
        assert_counts(LIST_API.confusion_at(frame, "y", "s", threshold), full_sweep.at(threshold))
    for name in ("roc_auc", "average_precision"):
        tolerance = 0 if sample.weight is None else 1e-12
        expected = pytest.approx(getattr(full_sweep, name)(), abs=tolerance, rel=0, nan_ok=True)
        assert getattr(LIST_API, name)(frame, "y", "s") == expected


confidence_rules = st.sampled_from(
    [seuil.MinSensitivity(0.5, confidence=0.7), seuil.MinSpecificity(0.5, confidence=0.7)]
)


@given(
    samples(weights=EXACT_WEIGHTS), rules.map(lambda pair: pair[0]) | confidence_rules, st.data()
)
def test_best_threshold_matches_local_sweep(size_limits, sample, rule, data):
    if get_record(rule) is None:
        sample = sample._replace(weight=None)
    if sample.weight is None or sample.weight.any():
        actual = get_result_or_error(
            LIST_API.best_threshold, partition_sample(sample, data), "y", "s", rule
        )
        assert actual == get_result_or_error(seuil.sweep(*sample).best, rule)


@pytest.mark.parametrize("shape", ["smooth", "clusters", "sorted"])
def test_driver_collects_bounded_row_count(shape, monkeypatch):
    monkeypatch.setattr(algorithms, "SAMPLE_SIZE", 256)
    monkeypatch.setattr(algorithms, "RANGE_ROWS", 2000)
    collected = []
    monkeypatch.setattr(algorithms, "merge", lambda s: collected.extend(s) or seuil.merge(s))
    (y, score), rule = make_large_sample(shape, 200_000), seuil.Cost(fn=7, fp=3)
    batches = list(zip(np.split(y, 4), np.split(score, 4), [None] * 4, strict=True))
    assert LIST_API.best_threshold(lambda: batches, "y", "s", rule) == seuil.best_threshold(
        y, score, rule
    )
    assert LIST_API.roc_auc(lambda: batches, "y", "s") == seuil.roc_auc(y, score)
    assert 0 < max(map(len, collected)) <= 2001


@pytest.mark.parametrize("column", [0, 1, 2])
def test_data_modified_between_passes_raises(size_limits, column):
    for call in (LIST_API.roc_auc, lambda *a: LIST_API.best_threshold(*a, seuil.Youden())):
        batch = [np.arange(20) % 2, np.arange(20.0), np.arange(1.0, 21)]

        def swap_first_rows(batch=batch):
            batch[column][:2] = batch[column][1::-1].copy()
            return [batch]

        with pytest.raises(RuntimeError, match="changed between two passes"):
            call(swap_first_rows, "y", "s")


@given(samples(weights=EXACT_WEIGHTS), rules.map(lambda pair: pair[0]), st.data())
def test_where_excludes_invalid_rows(size_limits, sample, rule, data):
    batches = []
    for y, score, weight in partition_sample(sample, data)():
        # Pad each end with an invalid row. The last batch contains only an invalid row.
        padded = [np.pad(np.asarray(y, int), 1, constant_values=-100)]
        padded += [np.pad(score, 1, constant_values=1)]
        padded += [None if weight is None else np.pad(weight, 1, constant_values=1)]
        batches.append((*padded, padded[0] != -100))
    batches.append(tuple(None if column is None else column[:1] for column in batches[0]))
    full_sweep, arguments = seuil.sweep(*sample), (lambda: batches, "y", "s")
    assert LIST_API.sweep(*arguments, where="w") == full_sweep
    assert LIST_API.roc_auc(*arguments, where="w") == pytest.approx(
        full_sweep.roc_auc(), nan_ok=True
    )
    if sample.weight is None:
        assert get_result_or_error(
            LIST_API.best_threshold, *arguments, rule, where="w"
        ) == get_result_or_error(full_sweep.best, rule)


def test_third_label_in_another_partition_raises():
    batches = [(["ill", "well"], [1, 2], None), (["Well"], [3], None)]
    with pytest.raises(ValueError, match="third label, 'Well'"):
        LIST_API.roc_auc(lambda: batches, "y", "s", pos_label="ill")


def test_partitions_with_different_dtypes_raise():
    batches = [([0], np.float32([0.7]), None), ([1], [0.7], None)]
    with pytest.raises(ValueError, match="float32 and float64"):
        LIST_API.confusion_at(lambda: batches, "y", "s", 0.7)
