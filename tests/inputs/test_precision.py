"""A threshold is rounded to the score dtype, including dtypes that NumPy lacks."""

import pickle

import ml_dtypes
import numpy as np
import pytest
import seuil
from entry_points import ENTRY_POINTS
from flagging import TRUE_POSITIVE_COUNTERS
from seuil._inputs import dtypes, scalars


@pytest.mark.parametrize("name", dtypes.NARROW_DTYPES)
def test_threshold_rounding_matches_ml_dtypes(name):
    dtype = np.dtype(getattr(ml_dtypes, name))
    bit_patterns = np.arange(2 ** ml_dtypes.finfo(dtype).bits, dtype=f"u{dtype.itemsize}")
    representable = bit_patterns.view(dtype).astype(np.float32)
    representable = np.unique(representable[np.isfinite(representable)]).astype(float)
    thresholds = np.concatenate(
        [
            representable[:-1] + np.diff(representable) * fraction
            for fraction in (0, 0.49, 0.5, 0.51)
        ]
    )
    actual = scalars.round_thresholds(thresholds, dtypes.NARROW_DTYPES[name], "threshold")
    expected = thresholds.astype(np.float32).astype(dtype).astype(float)
    expected[(thresholds > 0) & (expected == 0)] = representable[representable > 0][0]
    np.testing.assert_array_equal(actual, expected)
    out_of_range = [2 * representable[-1], np.inf, -2 * representable[-1], -np.inf]
    actual = scalars.round_thresholds(out_of_range, dtypes.NARROW_DTYPES[name], "threshold")
    assert actual.tolist() == [np.inf, np.inf, -np.inf, -np.inf]


@pytest.mark.parametrize("entry", TRUE_POSITIVE_COUNTERS)
@pytest.mark.parametrize("name", ["bfloat16", "float8_e4m3fn", "float8_e5m2"])
def test_rounded_score_is_flagged_at_its_unrounded_value(entry, name):
    for threshold in (0.7, 0.9, 0.3):
        scores = np.array([0.1, threshold, 0.2, 2]).astype(getattr(ml_dtypes, name))
        assert TRUE_POSITIVE_COUNTERS[entry]([0, 1, 0, 1], scores, threshold) == 2


def test_save_and_pickle_preserve_score_format(tmp_path):
    curve = seuil.sweep([1], np.array([0.7], ml_dtypes.bfloat16))
    curve.save(tmp_path / "a.npz")
    assert seuil.load(tmp_path / "a.npz").at(0.7).tp == 1
    assert pickle.loads(pickle.dumps(curve)).at(0.7).tp == 1


@pytest.mark.parametrize("entry", ENTRY_POINTS)
@pytest.mark.parametrize("name", ["bfloat16", "float8_e4m3fn", "float8_e5m2", "int4"])
def test_ml_dtypes_labels_scores_and_weights_are_accepted(entry, name):
    columns = [0, 1, 0, 1], [1, 2, 3, 4], [1, 2, 0, 4]
    y, score, weight = (np.array(column).astype(getattr(ml_dtypes, name)) for column in columns)
    actual = ENTRY_POINTS[entry](y, score, sample_weight=weight)
    if not isinstance(actual, seuil.BinnedSweep):
        assert actual == ENTRY_POINTS[entry](*columns[:2], sample_weight=columns[2])
    assert actual == ENTRY_POINTS[entry](columns[0], score, sample_weight=columns[2])
