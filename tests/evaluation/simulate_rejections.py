"""Prints false rejection and detection rates of the single-table and loaded-policy checks."""

from collections import defaultdict
from itertools import product

import numpy as np
import seuil

RUNS, SIZES = 200, (50, 300, 3000)
SCORES = {
    "float32": lambda p: p.astype(np.float32),
    "two decimals": lambda p: p.round(2),
    "five ratings": lambda p: (4 * p).round(),
    "decisions": lambda p: p.round(),
}


def make_table(rng, size, kind, separation=1.5):
    """Patients with three rows each, whose scores have a correlation of 0.8."""
    patients = np.arange(size) // 3
    y = (np.arange(size) % 10 < 3)[patients]
    noise = 0.8**0.5 * rng.standard_normal(size)[patients] + 0.2**0.5 * rng.standard_normal(size)
    score = SCORES[kind](1 / (1 + np.exp(-noise - separation * (y - 0.5))))
    table = {"label": y, "score": score, "patient": patients, "id": np.arange(size)}
    return take_rows(table, rng.permutation(size))


def take_rows(table, rows):
    return {name: column[rows] for name, column in table.items()}


def is_rejected(thresholds, table, **options):
    try:
        seuil.measure(thresholds, table, **options)
    except ValueError:
        return True
    return False


def check_missing(rng, table, label_probability, units="id", **options):
    is_labelled = rng.random(len(table["id"]))[table[units]] < label_probability
    is_labelled[0] = True
    labels = np.where(is_labelled, table["label"], np.nan)
    return is_rejected(0.5, table | {"label": labels}, missing="exclude", **options)


def run_checks(rng, size, kind):
    """Return whether each valid table, and each faulty table, is rejected."""
    table, rows = make_table(rng, size, kind), np.arange(size)
    is_high = table["score"] >= np.quantile(table["score"], 0.75)
    policy = seuil.Policy.from_dict(seuil.choose(table, rule=seuil.Youden()).to_dict())
    separable = [make_table(rng, size, kind, separation=6) for _ in range(2)]
    separable_policy = seuil.Policy.from_dict(
        seuil.choose(separable[0], rule=seuil.Youden()).to_dict()
    )
    by_id = {"id": "id", "patient": "patient"}
    valid = {
        "Repeated rows": [
            is_rejected(0.5, table),
            is_rejected(0.5, take_rows(table, np.argsort(table["score"]))),
            is_rejected(0.5, table | {"id": table["patient"]}, **by_id),
            is_rejected(0.5, table | {"id": table["id"] % 3 // 2}, **by_id),
        ],
        "Missing labels": [
            check_missing(rng, table, 0.1),
            check_missing(rng, table, 0.5, "patient", patient="patient"),
            check_missing(rng, table, np.where(is_high, 0.95, 0.9)),
        ],
        "A loaded policy": [
            is_rejected(policy, make_table(rng, size, kind)),
            is_rejected(separable_policy, separable[1]),
        ],
    }
    faulty = {
        "The table twice over": is_rejected(0.5, take_rows(table, np.tile(rows, 2))),
        "The table three times over, shuffled": is_rejected(
            0.5, take_rows(table, rng.permutation(np.tile(rows, 3)))
        ),
        "A tenth of the rows twice, with `id` and `patient`": is_rejected(
            0.5, take_rows(table, np.append(rows, rows[::10])), **by_id
        ),
        "Labels for the top quarter and 5% of the rest": check_missing(
            rng, table, np.where(is_high, 1, 0.05)
        ),
        "Labels for the top quarter and half of the rest": check_missing(
            rng, table, np.where(is_high, 1, 0.5)
        ),
        "A loaded policy's validation table": is_rejected(policy, table),
    }
    return valid, faulty


def main():
    rng, false_rejections, detections = (
        np.random.default_rng(0),
        defaultdict(list),
        defaultdict(list),
    )
    for kind, size, _ in product(SCORES, SIZES, range(RUNS)):
        valid, faulty = run_checks(rng, size, kind)
        for name, outcomes in valid.items():
            false_rejections[name] += outcomes
        for name, outcome in faulty.items():
            detections[name].append(outcome)
    print("| Check | Valid tables rejected |\n|---|---|")
    for name, outcomes in false_rejections.items():
        print(f"| {name} | {sum(outcomes)} of {len(outcomes):,} |")
    print(f"\n| Fault | {' | '.join(SCORES)} |\n{'|---' * (len(SCORES) + 1)}|")
    for name, outcomes in detections.items():
        rates = np.reshape(outcomes, (len(SCORES), len(SIZES), RUNS)).mean(axis=2)
        print(
            f"| {name} | {' | '.join(' / '.join(f'{100 * r:.0f}' for r in row) for row in rates)} |"
        )


if __name__ == "__main__":
    main()
