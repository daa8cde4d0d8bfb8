"""Invariances of everything that chooses a threshold, and its agreement with the reference."""

from fractions import Fraction

import numpy as np
import pytest
import seuil
from entry_points import CHOOSERS
from hypothesis import assume, given
from hypothesis import strategies as st
from seuil import reference
from strategies import make_large_sample, rules

#: Few values, so that cuts and models tie. None is 0 or 1, so no column is a decision.
SCORES = st.sampled_from([0.125 * step + 0.0625 for step in range(8)])
WEIGHTS = st.sampled_from([0.3, 0.1, 1 / 3, 7.7, 1e-9, 1e9 / 7])


@st.composite
def tables(draw):
    size = draw(st.integers(4, 24))
    labels = [
        True,
        False,
        True,
        False,
        *draw(st.lists(st.booleans(), min_size=size, max_size=size)),
    ]
    column = st.lists(SCORES, min_size=len(labels), max_size=len(labels)).map(np.array)
    return {"label": np.array(labels), **{name: draw(column) for name in "abc"}}


def try_call(function, *arguments, **options):
    try:
        return function(*arguments, **options)
    except seuil.NoThresholdError:
        return None


def find_reference_flags(y, score, definition):
    best = reference.best(reference.sweep(y.tolist(), score.tolist()), definition)
    return (score >= best[0].threshold).tolist() if best else None


@pytest.mark.parametrize("name", CHOOSERS)
@given(table=tables(), pair=rules, seed=st.integers(0, 99))
def test_choice_equals_reference_in_any_row_order(name, table, pair, seed):
    y, score = table["label"], table["a"]
    order = np.random.default_rng(seed).permutation(len(y))
    threshold = try_call(CHOOSERS[name], y[order], score[order], pair[0], None)
    actual = None if threshold is None else (score >= threshold).tolist()
    assert actual == find_reference_flags(y, score, pair[1])


@pytest.mark.parametrize("name", CHOOSERS)
@given(table=tables(), pair=rules, weight=WEIGHTS)
def test_constant_weights_change_no_threshold(name, table, pair, weight):
    assume("MaxAlarms" not in repr(pair[0]))
    arguments = CHOOSERS[name], table["label"], table["a"], pair[0]
    assert try_call(*arguments, np.full(len(table["a"]), weight)) == try_call(*arguments, None)


@given(table=tables(), pair=rules, weight=WEIGHTS, order=st.permutations("abc"))
def test_constant_weights_and_model_order_change_no_best_model(table, pair, weight, order):
    assume("MaxAlarms" not in repr(pair[0]))
    unweighted = try_call(seuil.choose, table, scores=["a", "b", "c"], rule=pair[0])
    assume(unweighted is not None)
    weighted = table | {"weight": np.full(len(table["a"]), weight)}
    assert (
        seuil.choose(
            weighted, scores=["a", "b", "c"], rule=pair[0], sample_weight="weight"
        ).best_model
        == unweighted.best_model
    )
    reordered = seuil.choose(weighted, scores=order, rule=pair[0], sample_weight="weight")
    assert reordered.thresholds == unweighted.thresholds
    assert {reordered.best_model, *reordered.tied_models} == {
        unweighted.best_model,
        *unweighted.tied_models,
    }
    aucs = [seuil.roc_auc(table["label"], table[p.best_model]) for p in (unweighted, reordered)]
    assert aucs[0] == aucs[1]


@given(table=tables(), pair=rules, fold_count=st.integers(2, 3))
def test_fold_threshold_equals_reference_choice_on_other_folds(table, pair, fold_count):
    assume("MaxAlarms" not in repr(pair[0]))
    y, score = table["label"], table["a"]
    # Distinct patients keep equal rows in two folds from being detected as copies.
    folds, patients = np.arange(len(y)) // 2 % fold_count, np.arange(len(y))
    table = table | {"fold": folds, "patient": patients}
    others = [folds != fold for fold in range(fold_count)]
    expected = [find_reference_flags(y[rows], score[rows], pair[1]) for rows in others]
    result = try_call(seuil.cross_evaluate, table, scores="a", patient="patient", rule=pair[0])
    if result is None:
        assert None in [*expected, find_reference_flags(y, score, pair[1])]
        return
    thresholds = result.models["a"].fold_thresholds.values()
    assert [(score[r] >= t).tolist() for r, t in zip(others, thresholds, strict=True)] == expected


@pytest.mark.parametrize("candidates", [None, seuil.grid(0.01)])
@pytest.mark.parametrize("shape", ["smooth", "saturated", "ties"])
@pytest.mark.parametrize(
    "rule",
    [
        seuil.Youden(),
        seuil.EqualErrorRate(),
        seuil.MinPPV(0.5),
        seuil.MinSpecificity(0.9, confidence=0.9),
        seuil.Cost(fn=5, fp=1).within(seuil.MinSensitivity(0.97)),
    ],
)
def test_fold_thresholds_equal_choose_on_other_folds_with_12_folds(rule, shape, candidates):
    y, score = make_large_sample(shape, 3000, np.float32)
    folds = np.random.default_rng(1).integers(0, 12, len(y))
    options = {"rule": rule, "candidates": candidates}
    result = try_call(seuil.cross_evaluate, {"label": y, "score": score, "fold": folds}, **options)
    others = ({"label": y[folds != k], "score": score[folds != k]} for k in range(12))
    policies = [try_call(seuil.choose, table, **options) for table in others]
    if result is None:
        assert None in policies
    else:
        expected = [policy.thresholds["score"] for policy in policies]
        assert list(result.models["score"].fold_thresholds.values()) == expected


def test_copied_fold_raises_with_40_folds():
    y, score = make_large_sample("smooth", 4000)
    for source in (1, 39):
        y[:100], score[:100] = y[100 * source :][:100], score[100 * source :][:100]
        table = {"label": y, "score": score, "fold": np.arange(4000) // 100}
        with pytest.raises(ValueError, match=r"same cases|same table"):
            seuil.cross_evaluate(table, rule=seuil.Youden())


def test_best_model_is_correct_with_constant_weight_0_3():
    table = {
        "label": [1] * 5 + [0] * 5,
        "a": [0.9, 0.8, 0.7, 0.6, 0.6, 0.95, 0.85, 0.75, 0.65, 0.1],
        "b": [0.9, 0.8, 0.7, 0.6, 0.1, 0.5, 0.4, 0.3, 0.2, 0.15],
        "weight": [0.3] * 10,
    }
    rule = seuil.MinSensitivity(0.8)
    assert (
        seuil.choose(table, scores=["a", "b"], rule=rule, sample_weight="weight").best_model == "b"
    )


@pytest.mark.parametrize("name", CHOOSERS)
def test_computed_limit_is_rounded_to_its_decimal_value(name):
    y, score = np.arange(51) == 9, 0.9 - np.arange(51) / 100
    assert Fraction(1 - 0.18) > Fraction(41, 50)
    for rule in (seuil.MinSpecificity(1 - 0.18), seuil.MaxAlarms(0.1 * 100 - 2e-15)):
        assert np.count_nonzero(score >= CHOOSERS[name](y, score, rule, None)) == 10


@given(
    rows=st.lists(st.tuples(st.booleans(), st.sampled_from([0, 1]) | st.floats(0, 1)), min_size=2),
    method=st.sampled_from(["logistic", "isotonic"]),
)
def test_recalibration_is_nondecreasing(rows, method):
    y, score = zip(*[(True, 0.3), (False, 0.4), (True, 0.6), (False, 0.7), *rows], strict=True)
    try:
        recalibration = seuil.recalibrate(y, score, method=method)
    except ValueError as error:
        assume("no line fits" not in str(error))
        raise
    probabilities = recalibration(np.sort([*score, 0, 1e-300, 1e-9, 1 - 1e-16, 1]))
    assert np.all(np.diff(probabilities) >= 0)


def test_misclassified_scores_of_0_and_1_do_not_reverse_recalibration():
    rng = np.random.default_rng(0)
    score = rng.random(5000)
    recalibration = seuil.recalibrate([*(rng.random(5000) < score), 0, 1], [*score, 1, 0])
    assert recalibration([0, 0.001, 0.5, 0.999, 1]) == pytest.approx([0, 0, 0.5, 1, 1], abs=0.04)
