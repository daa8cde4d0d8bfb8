"""Tables with copied rows are rejected, and independent tables are accepted."""

import numpy as np
import pytest
import seuil
from cohort import make_cohort
from seuil._inputs.identifiers import hash_identifiers
from simulate_overlap import (
    LEAKS,
    SCORES,
    compute_detection_rate,
    count_false_rejections,
    is_rejected,
    make_table,
)


@pytest.mark.parametrize("scores", SCORES)
def test_independent_tables_are_accepted(scores):
    assert count_false_rejections(scores, 40) == 0


@pytest.mark.parametrize("scores", ["float32", "saturated float32", "float16", "six decimals"])
def test_large_independent_tables_are_accepted(scores):
    rng = np.random.default_rng(0)
    assert not is_rejected(*(make_table(rng, 300_000, scores) for _ in "ab"), id="id")


@pytest.mark.parametrize("leak", LEAKS)
@pytest.mark.parametrize("scores", ["float64", "float32"])
def test_copied_rows_raise(scores, leak):
    assert compute_detection_rate(scores, *LEAKS[leak], 5) == 1


def test_copied_rows_raise_after_text_round_trip():
    rng = np.random.default_rng(0)
    validation, test = (make_table(rng, 500, "float32") for _ in "ab")
    for name in ("label", "score"):
        test[name][100:150] = validation[name][:50]
    assert is_rejected(validation, {**test, "score": [float(str(s)) for s in test["score"]]})


@pytest.mark.parametrize("decimals", [1, 17])
@pytest.mark.parametrize("step", [1, -1])
def test_copied_table_with_renamed_patients_raises(decimals, step):
    validation = make_cohort(300, seed=1)
    validation["score"] = validation["robust"].round(decimals)
    test = {name: column[::step] for name, column in validation.items()}
    assert is_rejected(validation, {**test, "patient": -test["patient"]}, patient="patient")


@pytest.mark.parametrize(
    "spellings",
    [
        (7, 7.0, "007", " 7.0", b"7"),
        (-3, "-3", -3.0),
        (2**63 + 1, str(2**63 + 1)),
        ("P-17", "p-17 ", b"P-17"),
        ("Ren\u00e9", "Rene\u0301", "REN\u00c9"),
    ],
)
def test_shared_patient_is_detected_after_identifier_normalization(spellings):
    def make_columns(patient):
        return {"label": [0, 1], "score": [0.1, 0.5], "patient": np.array([patient] * 2)}

    for other in spellings:
        with pytest.raises(ValueError, match="is in both"):
            seuil.evaluate(
                *map(make_columns, (spellings[0], other)), rule=seuil.Youden(), patient="patient"
            )


def test_identifier_hashes_equal_those_that_release_0_2_0_pickled():
    hashes = hash_identifiers(np.array(["P-0012", "\u00c9lodie", "aXb", " 007 ", "-7"], object))
    assert hashes.tolist() == [
        0x879AF60C8B0A813A,
        0x6EA31D3E2DF80B62,
        0x257318C7AEA45767,
        0x6328FF6BA7DC5B6B,
        0xBD49C61000121309,
    ]
    assert hash_identifiers(np.array([7, -7])).tolist() == hashes[3:].tolist()


def test_generated_ids_are_case_sensitive():
    assert len(set(hash_identifiers(np.array(["aXb", "AxB", "abX", "aXb0"])).tolist())) == 4


def test_real_tables_with_ids_from_0_raise_only_with_copied_rows(real_data):
    validation, test = (real_data(f"pneumoniamnist_local_{name}")[0] for name in ("val", "test"))
    options = {"scores": ["logreg", "mlp"], "id": "id"}
    assert not is_rejected(validation, test, **options)
    for name, column in test.items():
        column[[5, 77, 300]] = validation[name][[5, 77, 300]]
    assert is_rejected(validation, test, **options)


ROUNDINGS = {
    "six decimals": lambda s: s.round(6),
    "two decimals": lambda s: s.round(2),
    "%g": lambda s: np.array([float(f"{x:g}") for x in s]),
    "as R writes": lambda s: np.array([float(f"{x:.15g}") for x in s]),
    "float16": lambda s: s.astype(np.float16),
    "widened float32": lambda s: s.astype(np.float32).astype(np.float64),
}


@pytest.mark.parametrize("source", ["float64", "float32"])
@pytest.mark.parametrize("rounding", ROUNDINGS)
def test_copied_table_raises_after_rounding(rounding, source):
    rng = np.random.default_rng(0)
    validation, order = make_table(rng, 500, source), rng.permutation(500)
    copy = {**validation, "score": ROUNDINGS[rounding](validation["score"].astype(np.float64))}
    assert is_rejected(validation, copy)
    assert is_rejected(copy, validation)
    assert is_rejected(
        validation, {name: column[order[:200]] for name, column in copy.items()}, id="id"
    )


@pytest.mark.parametrize("rounding", ROUNDINGS)
def test_independent_tables_with_different_precision_are_accepted(rounding):
    rng = np.random.default_rng(0)
    for rows in [25, 60, 300, 3000] * 4:
        validation, test = (make_table(rng, rows, "float64") for _ in "ab")
        assert not is_rejected(
            validation, {**test, "score": ROUNDINGS[rounding](test["score"])}, id="id"
        )


def test_copied_validation_slice_raises_with_low_precision_scores():
    rng = np.random.default_rng(0)
    validation, new = (make_table(rng, 500, "two decimals") for _ in "ab")
    assert is_rejected(validation, {name: column[100:200] for name, column in validation.items()})
    assert is_rejected(validation, {n: np.concatenate([new[n], validation[n]]) for n in new})


@pytest.mark.parametrize(("scores", "is_checked"), [("float64", True), ("two decimals", False)])
def test_summary_omits_copied_row_check_for_low_precision_scores(scores, is_checked):
    rng = np.random.default_rng(0)
    result = seuil.evaluate(*(make_table(rng, 500, scores) for _ in "ab"), rule=seuil.Youden())
    assert ("were checked for copied rows" in " ".join(str(result).split())) == is_checked
