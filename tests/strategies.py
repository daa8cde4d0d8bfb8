"""Generated inputs and rules, and the examples that several test files share."""

from typing import NamedTuple

import numpy as np
import seuil
from hypothesis import strategies as st
from seuil import reference

RADIOGRAPHS = [1, 1, 1, 1, 1, 0, 0, 0], [0.90, 0.80, 0.65, 0.55, 0.35, 0.60, 0.40, 0.10]
B = [0, 1, 0, 1], [0.1, 0.4, 0.6, 0.9]
REAL_FILES = ["chexnet_pneumonia", "pneumoniamnist_local_val", "pneumoniamnist_local_test"]


class Sample(NamedTuple):
    y: np.ndarray
    score: np.ndarray
    weight: np.ndarray | None

    def to_lists(self):
        return [None if column is None else column.tolist() for column in self]

    def select_rows(self, index):
        return Sample(*(None if column is None else column[index] for column in self))


@st.composite
def scores(draw, size, dtype):
    """Draw scores that mix ties, adjacent floats, signed zeros, subnormals and extreme values."""
    info, width = np.finfo(dtype), np.dtype(dtype).itemsize * 8
    edge_values = [0.0, -0.0, 1.0, info.max, info.min, info.tiny, info.smallest_subnormal]
    finite_floats = st.floats(allow_nan=False, allow_infinity=False, width=width)
    score_values = st.floats(0, 1, width=width) | finite_floats | st.sampled_from(edge_values)
    pool = np.array(draw(st.lists(score_values, min_size=1, max_size=size + 1)), dtype=dtype)
    with np.errstate(over="ignore"):
        pool = np.concatenate([pool, np.nextafter(pool[:2], dtype(np.inf)), -pool[:1]])
    pool_values = st.sampled_from(pool[np.isfinite(pool)].tolist())
    return np.array(draw(st.lists(pool_values, min_size=size, max_size=size)), dtype=dtype)


INTEGER_WEIGHTS = st.integers(0, 4)
ANY_WEIGHTS = st.sampled_from([0.0, 0.1, 1.0]) | st.floats(1e-30, 1e30)


@st.composite
def samples(draw, weights=(None, ANY_WEIGHTS), both_classes=False, dtypes=(np.float32, np.float64)):
    size = draw(st.integers(2 if both_classes else 0, 30))
    y = np.array(draw(st.lists(st.booleans(), min_size=size, max_size=size)), dtype=bool)
    weight_strategy, weight = draw(st.sampled_from(weights)), None
    if weight_strategy is not None:
        weight = np.array(
            draw(st.lists(weight_strategy, min_size=size, max_size=size)), dtype=float
        )
    if both_classes:
        y[:2] = True, False
        if weight is not None:
            weight[:2] += weight[:2] == 0
    return Sample(y, draw(scores(size, draw(st.sampled_from(dtypes)))), weight)


#: Weights that give exact counts, and therefore exact ties and constraint comparisons.
EXACT_WEIGHTS = (None, INTEGER_WEIGHTS)

_costs = st.sampled_from([1, 2, 3, 10, 0.1, 0.3, 0.7, 1e-3])
_targets = st.sampled_from([0.0, 0.2, 1 / 3, 0.5, 0.75, 0.9, 1.0])


def _build_rule_pairs(rule, definition, *arguments, **keywords):
    def make_pair(*a, **k):
        return rule(*a, **k), definition(*a, **k)

    return st.builds(make_pair, *arguments, **keywords)


constraints = st.one_of(
    _build_rule_pairs(seuil.MinSensitivity, reference.min_sensitivity, _targets),
    _build_rule_pairs(seuil.MinSpecificity, reference.min_specificity, _targets),
    _build_rule_pairs(seuil.MinPPV, reference.min_ppv, _targets),
    _build_rule_pairs(seuil.MinNPV, reference.min_npv, _targets),
    _build_rule_pairs(seuil.MaxAlarmRate, reference.max_alarm_rate, _targets),
    _build_rule_pairs(seuil.MaxAlarms, reference.max_alarms, st.integers(0, 12)),
)
_objectives = st.one_of(
    _build_rule_pairs(seuil.Cost, reference.cost, fn=_costs, fp=_costs | st.just(0)),
    _build_rule_pairs(seuil.Cost, reference.cost, fn=st.just(0), fp=_costs),
    _build_rule_pairs(
        seuil.Cost, reference.cost, fn=_costs, fp=_costs, prevalence=st.sampled_from([0.01, 0.25])
    ),
    _build_rule_pairs(seuil.Youden, reference.youden),
    _build_rule_pairs(seuil.FBeta, reference.f_beta, st.sampled_from([0.5, 1, 2, 0.1])),
    _build_rule_pairs(seuil.EqualErrorRate, reference.equal_error_rate),
)


def apply_constraints(pair, constraint_pairs):
    constraint_rules, definitions = zip(*constraint_pairs, strict=True)
    return pair[0].within(*constraint_rules), reference.within(pair[1], *definitions)


#: Pairs of a rule and its definition in `seuil.reference`.
rules = (
    _objectives
    | constraints
    | st.builds(
        apply_constraints, _objectives | constraints, st.lists(constraints, min_size=1, max_size=2)
    )
)


def assert_counts(actual, expected):
    """Assert that integer counts are equal, and float counts within 1e-12 * class total."""
    for names in (("tp", "fn"), ("fp", "tn")):
        class_counts = [np.asarray(getattr(expected, name), dtype=float) for name in names]
        tolerance = (
            1e-12 * (class_counts[0] + class_counts[1]) * (np.asarray(actual.tp).dtype.kind == "f")
        )
        for name, expected_counts in zip(names, class_counts, strict=True):
            assert np.shape(getattr(actual, name)) == expected_counts.shape
            assert np.all(np.abs(getattr(actual, name) - expected_counts) <= tolerance), name


def assert_same_sweep(actual, expected):
    np.testing.assert_array_equal(actual.thresholds, expected.thresholds)
    assert_counts(actual, expected)


def get_result_or_error(function, *arguments, **keywords):
    """Return the result of `function`, or the message of its `NoThresholdError`."""
    try:
        return function(*arguments, **keywords)
    except seuil.NoThresholdError as error:
        return str(error)


def make_large_sample(shape, size, dtype=np.float64, seed=0):
    """Return `size` labels and scores, with a distribution `shape` that stresses bucketing."""
    rng = np.random.default_rng(seed)
    y = rng.random(size) < 0.3
    logit = rng.standard_normal(size) + y
    uniform = rng.random(size)
    score = {
        "smooth": lambda: 1 / (1 + np.exp(-logit)),
        "saturated": lambda: 1 / (1 + np.exp(-12 * logit)),
        "signed": lambda: logit,
        "ties": lambda: np.where(uniform < 1e-3, logit * 1e9, logit.round()),
        "clusters": lambda: np.where(uniform < 0.5, 1e-3, 1e3) * (1 + 1e-5 * logit),
        "binades": lambda: np.sign(logit) * 2.0 ** (240 * uniform - 120),
        "sorted": lambda: np.sort(logit),
        "constant": lambda: np.zeros(size),
    }[shape]()
    return y, score.astype(dtype)


SHAPES = ["smooth", "saturated", "signed", "ties", "clusters", "binades", "sorted", "constant"]
