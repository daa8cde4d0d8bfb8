"""Any split of the rows, merged or accumulated in any order, equals one sweep."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import seuil
from hypothesis import given
from hypothesis import strategies as st
from seuil._streaming import accumulator as accumulator_module
from strategies import (
    EXACT_WEIGHTS,
    B,
    assert_counts,
    assert_same_sweep,
    get_result_or_error,
    make_large_sample,
    rules,
    samples,
)


def draw_shards(sample, data):
    size = len(sample.y)
    shard_index = np.array(data.draw(st.lists(st.integers(0, 4), min_size=size, max_size=size)))
    return [
        sample.select_rows(shard_index == shard) for shard in data.draw(st.permutations(range(5)))
    ]


@given(samples(), st.data())
def test_merge_is_invariant_to_split_and_grouping(cpu_backend, sample, data):
    curves = [seuil.sweep(*shard) for shard in draw_shards(sample, data)]
    while len(curves) > 1:
        count = data.draw(st.integers(2, len(curves)))
        curves = [*curves[count:], seuil.merge(iter(curves[:count]))]
    assert_same_sweep(curves[0], seuil.sweep(*sample))
    assert curves[0].thresholds.dtype == sample.score.dtype
    assert (np.diff(curves[0].tp) >= 0).all()
    assert (np.diff(curves[0].fp) >= 0).all()


@pytest.mark.parametrize("shape", ["signed", "ties", "sorted"])
@pytest.mark.parametrize("shard_count", [2, 16, 700])
def test_large_merge_matches_single_sweep(shape, shard_count):
    y, score = make_large_sample(shape, 300_000, np.float32)
    parts = zip(np.array_split(y, shard_count), np.array_split(score, shard_count), strict=True)
    assert seuil.merge(seuil.sweep(*part) for part in parts) == seuil.sweep(y, score)


def test_merged_auc_is_pooled_and_not_averaged():
    halves = [seuil.sweep(B[0][:2], B[1][:2]), seuil.sweep(B[0][2:], B[1][2:])]
    assert [half.roc_auc() for half in halves] == [1, 1]
    assert seuil.merge(halves).roc_auc() == 0.75
    assert seuil.merge([]) == seuil.sweep([], [])


def test_counts_exceed_32_bits_and_raise_beyond_63_bits():
    curve = seuil.sweep(*B)
    for _ in range(60):
        curve = seuil.merge([curve, curve])
    assert (curve.positives, curve.roc_auc()) == (2**61, 0.75)
    assert curve.average_precision() == pytest.approx(5 / 6)
    assert curve.best(seuil.Youden()).ties.tolist() == [0.9, 0.4]
    with pytest.raises(ValueError, match="more than 64 bits"):
        seuil.merge([curve, curve])


def test_mixed_dtype_shards_widen_exactly():
    single, double = (
        seuil.sweep([1, 1], np.float32([0.7, 0.5])),
        seuil.sweep([0, 0], [0.7, 0.5], [2, 3]),
    )
    merged = seuil.merge([single, double])
    assert merged.thresholds.tolist() == [np.inf, 0.7, float(np.float32(0.7)), 0.5]
    assert (merged.tp.tolist(), merged.fp.tolist()) == ([0, 0, 1, 2], [0, 2, 2, 5])
    assert seuil.merge([single, seuil.sweep([], [])]).thresholds.dtype == np.float32


@pytest.fixture(params=[8, accumulator_module.BUFFER_ROWS])
def buffer_limit(request, monkeypatch):
    monkeypatch.setattr(accumulator_module, "BUFFER_ROWS", request.param)


def accumulate(parts, thresholds=None):
    first, second = seuil.Accumulator(thresholds), seuil.Accumulator(thresholds)
    for index, part in enumerate(parts):
        (first if index < 3 else second).update(*part)
        if index == 1:
            first.result()
    return first.merge(pickle.loads(pickle.dumps(second))).result()


@given(samples(), st.data())
def test_exact_accumulator_matches_sweep(buffer_limit, sample, data):
    assert_same_sweep(accumulate(draw_shards(sample, data)), seuil.sweep(*sample))


@given(samples(weights=EXACT_WEIGHTS), rules, st.data())
def test_binned_accumulator_matches_sweep_at_its_thresholds(buffer_limit, sample, rule_pair, data):
    cuts = data.draw(st.lists(st.sampled_from([0.1, 0.7, *sample.score.tolist()]), min_size=1))
    binned, full_sweep = accumulate(draw_shards(sample, data), cuts), seuil.sweep(*sample)
    assert not isinstance(binned, seuil.Sweep)
    assert_counts(binned.at(cuts), full_sweep.at(cuts))
    if full_sweep.positives and full_sweep.negatives:
        assert get_result_or_error(binned.best, rule_pair[0]) == get_result_or_error(
            full_sweep.best, rule_pair[0], cuts
        )
        low, high = binned.roc_auc_bounds()
        assert low - 1e-15 <= full_sweep.roc_auc() <= high + 1e-15
        assert seuil.merge([binned, binned]).tp.tolist() == (2 * binned.tp).tolist()


def test_binned_sweep_rejects_exact_operations_and_incompatible_merges():
    binned = accumulate([B], [0.5])
    assert binned.roc_auc_bounds() == pytest.approx((0.25, 0.75))
    with pytest.raises(TypeError, match="roc_auc_bounds"):
        binned.roc_auc()
    with pytest.raises(ValueError, match=r"counts at 0\.3 were not kept"):
        binned.at(0.3)
    with pytest.raises(TypeError, match="BinnedSweep and Sweep"):
        seuil.merge([binned, seuil.sweep(*B)])
    with pytest.raises(ValueError, match="same thresholds"):
        seuil.merge([binned, accumulate([B], [0.6])])
    with pytest.raises(ValueError, match="same thresholds"):
        seuil.Accumulator().merge(seuil.Accumulator([0.5]))


@pytest.mark.parametrize("thresholds", [None, [0.5]])
@pytest.mark.parametrize(
    ("batch", "message"),
    [
        ((["ill", "well"], [0.2, np.nan]), "NaN at row 1"),
        ((["ill", "Well", "Well"], [0.2, 0.3, 0.4]), r"third label, 'Well', at row 1 \(2 bad"),
        ((["Ill"], [0.2]), "third label, 'Ill', at row 0"),
        ((["ill"], [0.2], [9e307]), "divide the weights"),
        ((["well"], [0.2], None, "well"), "one pos_label"),
    ],
)
def test_rejected_batch_leaves_state_unchanged(buffer_limit, thresholds, batch, message):
    accumulator, control = (seuil.Accumulator(thresholds, pos_label="ill") for _ in range(2))
    for instance in (accumulator, control):
        instance.update(["well"], [0.1], [9e307])
    with pytest.raises(ValueError, match=message):
        accumulator.update(*batch)
    for instance in (accumulator, control):
        instance.update(["ill"], [0.9])
    assert accumulator.result() == control.result()


def test_reused_input_buffer_is_copied():
    accumulator, y, score = seuil.Accumulator(), np.array([0, 1]), np.array([40.0, 42.0])
    accumulator.update(y, score)
    score += 1
    accumulator.update(y, score)
    assert accumulator.result() == seuil.sweep([0, 1, 0, 1], [40, 42, 41, 43])


def test_memory_is_bounded_by_distinct_score_count(monkeypatch):
    monkeypatch.setattr(accumulator_module, "BUFFER_ROWS", 8)
    accumulator = seuil.Accumulator()
    accumulator.update(np.ones(1000), np.arange(1000))
    for step in range(1500):
        accumulator.update([0, 0, 0], [step % 1000] * 3)
        assert len(accumulator._state.merge_queue) <= 4 * 1001
    assert accumulator.result().negatives == 4500


def test_concurrent_updates_match_single_sweep():
    (y, score), accumulator = make_large_sample("smooth", 400_000), seuil.Accumulator()
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(accumulator.update, np.split(y, 50), np.split(score, 50)))
    assert accumulator.result() == seuil.sweep(y, score)


def test_binned_accumulator_rejects_dtype_that_rounds_thresholds_differently():
    accumulator, exact = seuil.Accumulator([0.7]), seuil.Accumulator([0.5])
    for instance in (accumulator, exact):
        instance.update([1], np.float32([0.7]))
    exact.update([1], [0.7])
    with pytest.raises(ValueError, match="round the thresholds differently"):
        accumulator.update([1], [0.7])
    assert (accumulator.result().at(0.7).tp, exact.result().at(0.5).tp) == (1, 2)
