"""False rejection rates of the leakage checks, and their detection rates for copied rows.

`python tests/evaluation/simulate_overlap.py` prints the tables of docs/evidence.md.
"""

import numpy as np
import seuil
from scipy.special import expit, ndtri
from scipy.stats import rankdata

#: Each turns evidence on the logit scale into scores.
SCORES = {
    "float64": expit,
    "float32": lambda x: expit(x).astype(np.float32),
    "saturated float32": lambda x: expit(8 * x).astype(np.float32),
    "float16": lambda x: expit(x).astype(np.float16),
    "six decimals": lambda x: expit(x).round(6),
    "four decimals": lambda x: expit(x).round(4),
    "two decimals": lambda x: expit(x).round(2),
    "five ratings": lambda x: np.clip(x.round(), -2, 2),
    "votes of 300 trees": lambda x: (300 * expit(x)).round() / 300,
    "a few hundred leaves": lambda x: expit(np.sinh((40 * x).round() / 120)),
    "ranks in each table": lambda x: rankdata(x) / len(x),
    "normal scores in each table": lambda x: ndtri((rankdata(x) - 0.5) / len(x)),
}
FULL_PRECISION = ("float64", "float32", "saturated float32")
ORDERS = ("shuffled", "by label", "by score")


def make_table(rng, rows, scores, shift=0.0, prevalence=0.3, order="shuffled"):
    label = rng.random(rows) < prevalence
    label[:2] = True, False
    evidence = 2 * label - 1 + shift + 1.3 * rng.standard_normal(rows)
    key = {"shuffled": np.zeros(rows), "by label": label, "by score": evidence}[order]
    rank = np.argsort(key, kind="stable")
    return {"label": label[rank], "score": SCORES[scores](evidence[rank]), "id": np.arange(rows)}


def is_rejected(validation, test, **options):
    try:
        seuil.evaluate(validation, test, rule=seuil.Youden(), **options)
    except ValueError as error:
        if "the same" not in str(error):
            raise
        return True
    return False


def count_false_rejections(scores, runs):
    """Count rejected independent pairs: 20 to 20,000 rows, ids from 0, varied order and shift."""
    rng, rejection_count = np.random.default_rng(0), 0
    for _ in range(runs):
        sizes = np.exp(rng.uniform(np.log(20), np.log(20_000), 2)).astype(int)
        sizes[1] = rng.choice(sizes)
        order, (validation_prevalence, test_prevalence) = (
            rng.choice(ORDERS),
            rng.choice([0.03, 0.3, 0.3, 0.6], 2),
        )
        validation = make_table(rng, sizes[0], scores, 0, validation_prevalence, order)
        test = make_table(rng, sizes[1], scores, rng.choice([0, 0, 0.5, 3]), test_prevalence, order)
        rejection_count += is_rejected(validation, test, id="id")
    return rejection_count


def compute_detection_rate(scores, sizes, copied_count, ids, runs):
    """Return the fraction of runs rejected when `copied_count` test rows come from validation."""
    rng, rejection_count = np.random.default_rng(1), 0
    for _ in range(runs):
        validation, test = (make_table(rng, rows, scores) for rows in sizes)
        if ids == "distinct":
            test["id"] += sizes[0]
        rows = rng.choice(min(sizes), copied_count, replace=False)
        for name, column in test.items():
            column[rows] = validation[name][rows]
        if ids is None:
            order = rng.permutation(sizes[1])
            test = {name: column[order] for name, column in test.items()}
        rejection_count += is_rejected(validation, test, id=ids and "id")
    return rejection_count / runs


LEAKS = {
    "1 of 500, ids from 0": ((500, 500), 1, "from 0"),
    "3 of 500, distinct ids": ((500, 500), 3, "distinct"),
    "3 of 500, ids from 0": ((500, 500), 3, "from 0"),
    "10 of 100, no ids": ((100, 100), 10, None),
    "100 of 1,000, no ids": ((1000, 1000), 100, None),
    "20 of 200 from 20,000, no ids": ((20_000, 200), 20, None),
    "all 500, no ids": ((500, 500), 500, None),
}

if __name__ == "__main__":
    print("| Scores | Independent pairs rejected, of 3,000 |", " | ".join(LEAKS), "|")
    print("|---" * (len(LEAKS) + 2) + "|")
    for scores in SCORES:
        rates = [f"{compute_detection_rate(scores, *leak, 200):.0%}" for leak in LEAKS.values()]
        print(
            f"| {scores} | {count_false_rejections(scores, 3000)} |",
            " | ".join(rates),
            "|",
            flush=True,
        )
