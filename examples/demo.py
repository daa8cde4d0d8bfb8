"""Eight radiographs, ten million synthetic scores, and a report on a synthetic cohort."""

import textwrap
import timeit

import numpy as np
import seuil
from cohort import make_cohort

rule = seuil.Cost(fn=10, fp=1)

print("Eight radiographs, where a missed pneumonia costs as much as ten false alarms\n")
curve = seuil.sweep([1, 1, 1, 1, 1, 0, 0, 0], [0.90, 0.80, 0.65, 0.55, 0.35, 0.60, 0.40, 0.10])
print(curve, f"\nCost of each cut: {curve.cost(fn=10, fp=1)}\n", curve.best(rule), sep="\n")

rng = np.random.default_rng(0)
y = rng.random(10_000_000) < 0.2
score = 1 / (1 + np.exp(1.5 - 2 * y - 1.5 * rng.standard_normal(len(y))))
seconds = min(timeit.repeat(lambda: seuil.sweep(y, score).cost(fn=10, fp=1), number=1, repeat=5))
print(
    f"\nTen million synthetic scores: the cost of every cut in {seconds * 1000:.0f} ms (best "
    "of 5)\n"
)
print(seuil.best_threshold(y, score, rule))

# The model called "resnet" uses the hospital as a shortcut.
validation, test = (
    {**table, "cnn": table["robust"], "resnet": table["shortcut"]}
    for table in (make_cohort(1500, seed=1), make_cohort(1500, seed=2))
)
result = seuil.evaluate(
    validation,
    test,
    scores=["cnn", "resnet"],
    rule=rule,
    id="image",
    patient="patient",
    site="hospital",
    by=["sex"],
    prevalence=[0.01, 0.1],
    outcome="pneumonia",
)
print("\nTwo models, chosen and then measured on a synthetic three-hospital cohort\n")
for finding in result.findings:
    print(textwrap.fill(f"Finding: {finding}", 100, subsequent_indent="  "))
result.to_html("report.html", title="Screening at three hospitals (synthetic data)")
print("\nThe full report is in report.html")
