"""Every serialization format round-trips."""

import json
import os
import pickle

import numpy as np
import pytest
import seuil
from hypothesis import assume, given
from hypothesis import strategies as st
from strategies import B, get_result_or_error, rules, samples


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("stored") / "file"


@given(sample=samples(), is_binned=st.booleans())
def test_sweep_round_trips(path, sample, is_binned):
    accumulator = seuil.Accumulator(seuil.grid(0.25) if is_binned else None)
    accumulator.update(*sample)
    expected = accumulator.result()
    expected.save(path)
    assert seuil.load(path) == pickle.loads(pickle.dumps(expected)) == expected
    assert pickle.loads(pickle.dumps(accumulator)).result() == expected


@given(sample=samples(both_classes=True), rule_pair=rules)
def test_policy_round_trips(path, sample, rule_pair):
    table = {"label": sample.y, "score": sample.score, "weight": sample.weight}
    weight = None if sample.weight is None else "weight"
    policy = get_result_or_error(seuil.choose, table, rule=rule_pair[0], sample_weight=weight)
    assume(not isinstance(policy, str))
    policy.save(path)
    # The rows of weight 0 may hold scores that a policy of binary decisions rejects.
    scores = sample.score if sample.weight is None else sample.score[sample.weight > 0]
    for loaded in (seuil.Policy.load(path), pickle.loads(pickle.dumps(policy))):
        assert (loaded, loaded.rule, loaded.thresholds) == (policy, rule_pair[0], policy.thresholds)
        np.testing.assert_array_equal(loaded.predict(scores), policy.predict(scores))


@given(
    rows=st.lists(st.tuples(st.booleans(), st.sampled_from([0, 0.2, 0.5, 0.7, 1]))),
    method=st.sampled_from(["logistic", "isotonic"]),
)
def test_recalibration_round_trips(path, rows, method):
    y, score = zip(*zip(*B, strict=True), *rows, strict=True)
    expected = seuil.recalibrate(y, score, method=method)
    expected.save(path)
    for loaded in (seuil.Recalibration.load(path), pickle.loads(pickle.dumps(expected))):
        np.testing.assert_array_equal(loaded(seuil.grid(0.05)), expected(seuil.grid(0.05)))


def test_version_1_recalibration_preserves_values(path):
    record = {"format": "seuil.recalibration", "version": 1, "method": "logistic"}
    record |= {"intercept": 0, "slope": 1, "scores": [0, 1], "probabilities": [0.25, 0.75]}
    path.write_text(json.dumps(record))
    assert seuil.Recalibration.load(path)([0, 0.1, 1]) == pytest.approx([0.25, 0.1, 0.75])


def test_save_updates_every_hard_link(tmp_path):
    seuil.sweep([0, 1], [0.9, 0.1]).save(tmp_path / "a")
    os.link(tmp_path / "a", tmp_path / "b")
    seuil.sweep(*B).save(tmp_path / "a")
    assert seuil.load(tmp_path / "b").roc_auc() == 0.75
    assert sorted(os.listdir(tmp_path)) == ["a", "b"]


def test_save_overwrites_in_place_when_replace_raises_ebusy(tmp_path, monkeypatch):
    def raise_ebusy(*_):
        raise OSError(16, "Device or resource busy")

    (tmp_path / "a").write_bytes(b"x" * 10_000)
    monkeypatch.setattr(os, "replace", raise_ebusy)
    seuil.sweep(*B).save(tmp_path / "a")
    assert seuil.load(tmp_path / "a").roc_auc() == 0.75
    assert os.listdir(tmp_path) == ["a"]
