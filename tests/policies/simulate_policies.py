"""Prints the tables of docs/evidence.md: false passes, power, and predictive guarantees.

It needs the `bench` group. Name some of `requirements`, `power` and `guarantees` to run only those.
"""

import sys
from concurrent.futures import ProcessPoolExecutor
from itertools import product

import numpy as np
import seuil
from scipy import special

RUN_COUNT = 1500
#: The name, patients, prevalence, most rows for a patient, and whether negatives are subsampled.
DESIGNS = [
    ("120 patients, 35% positive", 120, 0.35, 1, False),
    ("2,500 patients, 4% positive", 2500, 0.04, 1, False),
    ("180 patients, 1 to 5 rows", 180, 0.25, 5, False),
    ("700 patients, weighted", 700, 0.3, 1, True),
    ("400 patients, 1 to 5 rows, weighted", 400, 0.3, 5, True),
]
SEPARATION, THRESHOLD = 1.9, 0.7


def simulate_false_passes(design):
    """Each requirement is at the true value with a strict operator, and so is just false."""
    name, patient_count, prevalence, max_rows, is_weighted = design
    sensitivity, fpr = special.ndtr([SEPARATION - THRESHOLD, -THRESHOLD])
    alarm_rate = prevalence * sensitivity + (1 - prevalence) * fpr
    truths = {
        "sensitivity": sensitivity,
        "specificity": 1 - fpr,
        "ppv": prevalence * sensitivity / alarm_rate,
        "alarm_rate": alarm_rate,
        "auc": special.ndtr(SEPARATION / np.sqrt(2)),
    }
    requirements = [
        f"{n} {'<' if n == 'alarm_rate' else '>'} {value}" for n, value in truths.items()
    ]
    rng, statuses = np.random.default_rng(patient_count), []
    for _ in range(RUN_COUNT):
        patient = np.repeat(np.arange(patient_count), rng.integers(1, max_rows + 1, patient_count))
        y = (rng.random(patient_count) < prevalence)[patient]
        noise = 0.8 * rng.normal(size=patient_count)[patient] + 0.6 * rng.normal(size=len(y))
        score = SEPARATION * y + noise
        weight = np.where(is_weighted & (score < 1.2), 3.0, 1.0)
        is_sampled = rng.random(len(y)) < 1 / weight
        table = {"label": y, "score": score, "patient": patient, "weight": weight}
        result = seuil.measure(
            THRESHOLD,
            {key: column[is_sampled] for key, column in table.items()},
            patient="patient" if max_rows > 1 else None,
            sample_weight="weight" if is_weighted else None,
        )
        statuses.append(result.check_requirements(requirements).table()["status"])
    return [name, *(f"{rate:.1%}" for rate in np.mean(np.array(statuses) == "met", axis=0))]


def simulate_power(goal):
    metric, expected, minimum, prevalence, power = goal
    size = seuil.compute_sample_size(
        metric, expected=expected, minimum=minimum, prevalence=prevalence, power=power
    )
    y, rng = np.arange(size.total) < size.positives, np.random.default_rng(size.total)
    shift = special.ndtri(expected) * (np.sqrt(2) if metric == "auc" else 1)
    means = np.where(y, shift, 0 if metric == "auc" else -shift)
    passes = [
        seuil.measure(0.0, {"label": y, "score": rng.normal(means)})
        .check_requirements(f"{metric} >= {minimum}")
        .passed
        for _ in range(RUN_COUNT)
    ]
    return [
        f"`{metric} >= {minimum}`",
        expected,
        f"{size.positives} + {size.negatives}",
        f"{power:.0%}",
        f"{np.mean(passes):.1%}",
    ]


def choose_with_mapie(y, score, metric, target, confidence):
    from mapie.risk_control import BinaryClassificationController

    risk, objective = (
        ("precision", "recall") if metric == "ppv" else ("negative_predictive_value", "fpr")
    )
    controller = BinaryClassificationController(
        lambda s: np.column_stack([1 - s, s]),
        risk,
        target,
        confidence,
        best_predict_param_choice=objective,
    )
    return controller.calibrate(score, y).best_predict_param


def simulate_guarantee(setting):
    """A run without a threshold keeps the guarantee, and decides no case."""
    (metric, target, confidence), (row_count, prevalence, separation) = setting
    rule = {"ppv": seuil.MinPPV, "npv": seuil.MinNPV}[metric](target, confidence=confidence)
    rng, thresholds = np.random.default_rng(row_count), []
    offset = special.logit(prevalence) - separation**2 / 2
    for _ in range(300):
        y = rng.random(row_count) < prevalence
        score = special.expit(offset + separation * rng.normal(separation * y))
        try:
            threshold = seuil.choose({"label": y, "score": score}, rule=rule).thresholds["score"]
        except seuil.NoThresholdError:
            threshold = None
        thresholds.append([threshold, choose_with_mapie(y, score, metric, target, confidence)])
    cuts = (special.logit(np.array(thresholds, float).clip(0, 1)) - offset) / separation
    sensitivity, specificity = special.ndtr(separation - cuts), special.ndtr(cuts)
    if metric == "npv":
        sensitivity, specificity, prevalence = specificity, sensitivity, 1 - prevalence
    values = (
        prevalence * sensitivity / (prevalence * sensitivity + (1 - prevalence) * (1 - specificity))
    )
    cells = 1 - np.mean(values[:, 0] < target), *np.nan_to_num(sensitivity).mean(axis=0)
    return [
        f"`{rule!r}`",
        f"{row_count:,}, {setting[1][1]:.0%} positive",
        *(f"{cell:.1%}" for cell in cells),
    ]


SIMULATIONS = {
    "requirements": (simulate_false_passes, DESIGNS),
    "power": (
        simulate_power,
        [
            ("sensitivity", 0.92, 0.85, 0.1, 0.8),
            ("sensitivity", 0.97, 0.9, 0.4, 0.9),
            ("specificity", 0.75, 0.65, 0.3, 0.8),
            ("auc", 0.7, 0.5, 0.5, 0.8),
            ("auc", 0.85, 0.8, 0.2, 0.9),
            ("auc", 0.95, 0.9, 0.1, 0.8),
        ],
    ),
    "guarantees": (
        simulate_guarantee,
        list(
            product(
                [("ppv", 0.9, 0.95), ("ppv", 0.7, 0.9), ("npv", 0.98, 0.95)],
                [(600, 0.4, 2.4), (4000, 0.15, 2.1)],
            )
        ),
    ),
}

if __name__ == "__main__":
    with ProcessPoolExecutor() as pool:
        for name in sys.argv[1:] or SIMULATIONS:
            for row in pool.map(*SIMULATIONS[name]):
                print("|", " | ".join(map(str, row)), "|")
            print()
