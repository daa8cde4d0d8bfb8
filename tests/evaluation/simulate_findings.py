"""Detection rates of injected faults, and the rate of any finding in fault-free cohorts.

`python tests/evaluation/simulate_findings.py` prints the tables of docs/evidence.md.
"""

import sys
from collections import Counter
from dataclasses import dataclass, replace

import numpy as np
import seuil
from scipy.special import expit, logit

RULES = (
    seuil.Cost(fn=5, fp=1),
    seuil.Cost(fn=10, fp=1, prevalence=0.05),
    seuil.Youden(),
    seuil.FBeta(1),
    seuil.MinSensitivity(0.9),
    seuil.MinSpecificity(0.9),
    seuil.MinSensitivity(0.8, confidence=0.95),
)


@dataclass(frozen=True)
class Design:
    """The parameters of one table. Scores are true risks unless a fault is injected."""

    patients: int = 1000
    prevalence: float = 0.3
    separation: float = 1.8
    models: int = 1
    sites: int = 3
    images: str = "one"
    weighted: bool = False
    decimals: int | None = None
    #: Added to the negatives' evidence, to the positives', and to all of it at the first site.
    negative_shift: float = 0.0
    positive_shift: float = 0.0
    site_shift: float = 0.0
    #: The log odds ratio between neighbouring sites, and whether the scores make use of it.
    site_odds: float = 0.0
    uses_site: bool = False
    #: The prevalence that the scores assume, if it is not the true one.
    trained_at: float | None = None
    output: object = expit
    missing: float = 0.0


def make_table(rng, design, first_patient):
    count = design.patients
    site = rng.integers(design.sites, size=count)
    odds = design.site_odds * (site - (design.sites - 1) / 2)
    is_positive = rng.random(count) < expit(logit(design.prevalence) + odds)
    images = {
        "one": np.ones(count, int),
        "1 to 6": rng.integers(1, 7, count),
        "log-normal": np.ceil(rng.lognormal(0.5, 1, count)).astype(int),
    }[design.images]
    weight = np.ones(count)
    if design.weighted:
        # Negatives are sampled a third as often, and each weight has independent noise.
        images = images * (is_positive | (rng.random(count) < 1 / 3))
        weight = np.where(is_positive, 1, 3) * rng.lognormal(0, 0.5, count)
    patient = np.repeat(np.arange(count), images)
    label, site = is_positive[patient], site[patient]

    def draw_noise():
        return 0.8 * rng.standard_normal(count)[patient] + 0.6 * rng.standard_normal(len(patient))

    columns = {"label": label, "patient": patient + first_patient, "weight": weight[patient]}
    columns |= {"site": site, "sex": rng.integers(2, size=count)[patient]}
    prior = logit(
        design.trained_at
        or (design.prevalence if design.uses_site else compute_mean_prevalence(design))
    )
    for model in range(design.models):
        evidence = (
            design.separation * (label - 0.5) + draw_noise() + design.site_shift * (site == 0)
        )
        evidence += np.where(label, design.positive_shift, design.negative_shift)
        score = design.output(
            prior + design.uses_site * odds[patient] + design.separation * evidence
        )
        score = score if design.decimals is None else score.round(design.decimals)
        columns[f"m{model}"] = np.where(rng.random(len(label)) < design.missing, np.nan, score)
    return columns


def compute_mean_prevalence(design):
    odds = design.site_odds * (np.arange(design.sites) - (design.sites - 1) / 2)
    return expit(logit(design.prevalence) + odds).mean()


def simulate_finding_kinds(rng, validation_design, test_design, rule):
    scores = [f"m{model}" for model in range(validation_design.models)]
    options = {
        "scores": scores,
        "rule": rule,
        "patient": "patient",
        "site": "site",
        "by": "sex",
        "sample_weight": "weight" if validation_design.weighted else None,
        "missing": "exclude",
    }
    result = seuil.evaluate(
        make_table(rng, validation_design, 0), make_table(rng, test_design, 10**7), **options
    )
    return {finding.kind for finding in result.findings}


DEFAULT_DESIGN = Design()
#: Validation and test, drawn from one population.
NULL_DESIGNS = {
    "1,000 + 1,000": (DEFAULT_DESIGN, DEFAULT_DESIGN),
    "150 + 150": (Design(patients=150),) * 2,
    "150 + 5,000": (Design(patients=150), Design(patients=5000)),
    "5,000 + 150": (Design(patients=5000), Design(patients=150)),
    "20,000 + 20,000": (Design(patients=20_000),) * 2,
    "1% positive of 6,000": (Design(patients=6000, prevalence=0.01),) * 2,
    "75% positive of 400": (Design(patients=400, prevalence=0.75),) * 2,
    "AUC 0.70": (Design(separation=0.74),) * 2,
    "AUC 0.995": (Design(separation=3.64),) * 2,
    "two decimals": (Design(decimals=2),) * 2,
    "one decimal": (Design(decimals=1),) * 2,
    "five models": (Design(models=5),) * 2,
    "40 sites of 15": (Design(patients=600, sites=40),) * 2,
    "sites of unlike prevalence": (Design(patients=600, site_odds=1.5),) * 2,
    "200 patients, 1 to 6 images": (Design(patients=200, images="1 to 6"),) * 2,
    "150 patients, log-normal images": (Design(patients=150, images="log-normal"),) * 2,
    "sampling weights": (Design(weighted=True),) * 2,
    "weights, images and three models": (Design(weighted=True, images="1 to 6", models=3),) * 2,
}


def _change_test(**changes):
    return lambda design: (design, replace(design, **changes))


def _change_both(**changes):
    return lambda design: (replace(design, **changes),) * 2


def _saturate_every_tenth(x):
    return np.where(np.arange(len(x)) % 10 == 0, 1.0, expit(x))


COST, YOUDEN = seuil.Cost(fn=5, fp=1), seuil.Youden()
#: The expected finding kind, a function that injects the fault into a design, and the rule.
INJECTED_FAULTS = {
    "specificity falls from 82% to 66%": ("shift", _change_test(negative_shift=0.5), YOUDEN),
    "sensitivity falls from 82% to 58%": ("shift", _change_test(positive_shift=-0.7), YOUDEN),
    "a floor of 90%, and 75% on test": (
        "floor_missed",
        _change_test(positive_shift=-0.6),
        seuil.MinSensitivity(0.9),
    ),
    "logits on test": ("scale", _change_test(output=lambda x: x), YOUDEN),
    "logits on validation": ("scale", lambda d: (replace(d, output=lambda x: x), d), YOUDEN),
    "a marker in units ten times as large": (
        "scale",
        lambda d: (replace(d, output=np.exp), replace(d, output=lambda x: 10 * np.exp(x))),
        YOUDEN,
    ),
    "AUC 0.35": ("reversed", _change_both(separation=0.55, output=lambda x: expit(-x)), YOUDEN),
    "30% positive, then 1%": ("baseline", _change_test(prevalence=0.01, trained_at=0.3), COST),
    "30% positive, then 10%": ("prevalence", _change_test(prevalence=0.1, trained_at=0.3), COST),
    "AUC 0.95 pooled, 0.90 within sites": (
        "shortcut",
        _change_both(site_odds=2.2, uses_site=True, prevalence=0.4),
        YOUDEN,
    ),
    "one site's scores 0.7 deviations lower": (
        "groups_differ",
        _change_both(site_shift=-0.7),
        YOUDEN,
    ),
    "the odds overstated twofold": (
        "miscalibrated",
        _change_both(output=lambda x: expit(x + 0.7)),
        YOUDEN,
    ),
    "slope 0.6": ("miscalibrated", _change_both(output=lambda x: expit(x / 0.6)), YOUDEN),
    "a tenth scored exactly 1": (
        "miscalibrated",
        _change_both(output=_saturate_every_tenth),
        YOUDEN,
    ),
    "about 12 positives on test": ("few_cases", _change_test(patients=40), YOUDEN),
    "5% of scores missing": ("excluded", _change_test(missing=0.05), YOUDEN),
}
SETTINGS = {
    "300 patients": Design(patients=300),
    "1,000 patients": DEFAULT_DESIGN,
    "600, 1 to 6 images": Design(patients=600, images="1 to 6"),
    "2,000, weighted": Design(patients=2000, weighted=True),
    "1,000, three models": Design(models=3),
}


def compute_false_finding_rate(name, runs):
    """Return the fraction of fault-free cohorts with any finding, and the counts by kind."""
    rng, counts, false_finding_count = np.random.default_rng(0), Counter(), 0
    validation_design, test_design = NULL_DESIGNS[name]
    # The last rule is a guarantee, which does not support weights.
    rules = RULES[:-1] if validation_design.weighted else RULES
    for run in range(runs):
        kinds = simulate_finding_kinds(rng, validation_design, test_design, rules[run % len(rules)])
        counts.update(kinds)
        false_finding_count += bool(kinds)
    return false_finding_count / runs, counts


def compute_detection_rate(name, design, runs):
    kind, inject, rule = INJECTED_FAULTS[name]
    rng = np.random.default_rng(1)
    return np.mean(
        [kind in simulate_finding_kinds(rng, *inject(design), rule) for _ in range(runs)]
    )


if __name__ == "__main__":
    runs = int(sys.argv[1]) if len(sys.argv) > 1 else 1000
    print("| Null design | Any finding | The commonest kind |\n|---|---|---|")
    for name in NULL_DESIGNS:
        rate, counts = compute_false_finding_rate(name, runs)
        most_common = "".join(f"`{kind}`, {n / runs:.1%}" for kind, n in counts.most_common(1))
        print(f"| {name} | {rate:.1%} | {most_common} |", flush=True)
    print(
        "\n| Kind | Injected fault |",
        " | ".join(SETTINGS),
        "|\n" + "|---" * (len(SETTINGS) + 2) + "|",
    )
    for name, (kind, _, _) in INJECTED_FAULTS.items():
        rates = [
            f"{compute_detection_rate(name, design, runs // 5):.0%}" for design in SETTINGS.values()
        ]
        print(f"| `{kind}` | {name} |", " | ".join(rates), "|", flush=True)
