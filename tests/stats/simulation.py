"""Seeded simulations of every default interval's coverage, width and power.

`python tests/stats/simulation.py` prints the tables of the statistics page.
"""

import argparse
import math
import zlib
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from typing import NamedTuple

import numpy as np
import seuil
from cohorts import BASELINE, ORDINARY, SETTINGS, TRIALS
from trial import FAMILIES, Trial

MIN_COVERAGE = 0.92
#: The published methods that are slow are run on this many cohorts of a setting.
RESAMPLED_RUNS = 500
#: Power is the probability of excluding a value this many standard deviations from the truth.
EFFECT_SIZE = 2.8
DEPENDS_ON_PREVALENCE = {
    "ppv",
    "alarm_rate",
    "f1",
    "mcc",
    "net benefit",
    "bootstrap average precision",
}


class Comparison(NamedTuple):
    coverage: float
    width_ratio: float
    power: float
    published_power: float
    method: str


class Cell(NamedTuple):
    """One interval in one setting. Each array has a row for each cohort."""

    truth: float
    values: np.ndarray
    bounds: np.ndarray
    #: For each published method, rows of its bounds followed by the default interval's.
    published_bounds: dict

    def compute_coverage(self, bounds=None):
        """Return the fraction of intervals that contain `truth`. NaN bounds do not cover."""
        low, high = (self.bounds if bounds is None else bounds).T
        return np.mean((low <= self.truth + 1e-12) & (self.truth - 1e-12 <= high))

    def compute_power(self, bounds):
        distance = EFFECT_SIZE * np.std(self.values[np.isfinite(self.values)])
        low, high = bounds.T
        return (np.mean(low > self.truth - distance) + np.mean(high < self.truth + distance)) / 2

    def compare(self, method):
        """Return the coverage of `method`, the width ratio (default / `method`) and both powers."""
        rows = self.published_bounds[method]
        # A cohort for which the method gave no interval counts as not covered.
        coverage = (
            self.compute_coverage(rows[:, :2])
            * len(rows)
            / max(map(len, self.published_bounds.values()))
        )
        published, default = np.hsplit(rows[np.isfinite(rows).all(axis=1)], 2)
        ratio = np.diff(default).mean() / np.diff(published).mean() if len(default) else math.nan
        return Comparison(
            coverage, ratio, self.compute_power(default), self.compute_power(published), method
        )


def simulate(setting, runs, families=FAMILIES, patients=1_000_000):
    """A `Cell` for each interval. No result depends on which other families are run."""
    seed = zlib.crc32(setting.name.encode())
    rng = np.random.default_rng(seed)
    size_factor = (
        patients
        // (setting.positives + setting.negatives)
        // {"one": 1, "20": 8}.get(setting.images, 2)
    )
    population = Trial(setting, setting.draw(rng, size_factor))
    truths = {
        n: e.value for family in families for n, e, _ in population.run(family, [seed, 2**31])
    }
    rows, published_bounds = defaultdict(list), defaultdict(lambda: defaultdict(list))
    for run in range(runs):
        trial = Trial(setting, setting.draw(rng), population)
        for family in families:
            is_compared = setting in ORDINARY + TRIALS and (
                run < RESAMPLED_RUNS or family not in ("bands", "smooth", "bootstrap", "rules")
            )
            for name, estimate, compute_published in trial.run(family, [seed, run]):
                # A statistic that is 0 / 0 has no interval. A slope may be infinite, and needs one.
                if name == "slope" or not math.isnan(estimate.value):
                    rows[name].append((estimate.value, estimate.low, estimate.high))
                    for method, bounds in (compute_published() if is_compared else {}).items():
                        published_bounds[name][method].append(
                            (*bounds, estimate.low, estimate.high)
                        )
    return {
        name: Cell(
            truths.get(name, 0.0),
            np.array(results)[:, 0],
            np.array(results)[:, 1:],
            {method: np.array(bounds) for method, bounds in published_bounds[name].items()},
        )
        for name, results in rows.items()
        if not math.isnan(truths.get(name, 0.0))
    }


def simulate_guarantees(setting, runs):
    """Return how often a threshold guaranteed at 95% meets its target in the population."""
    rng, successes = np.random.default_rng(0), defaultdict(list)
    population = setting.draw(rng, 1000)
    population_curve = seuil.sweep(population.label, population.a)
    rules = {"sensitivity": seuil.MinSensitivity, "specificity": seuil.MinSpecificity}
    for _ in range(runs):
        cohort = setting.draw(rng)
        patient = np.arange(len(cohort.a)) if cohort.patient is None else cohort.patient
        table = {"label": cohort.label, "score": cohort.a, "patient": patient}
        for rate, rule in rules.items():
            policy = seuil.choose(table, rule=rule(0.9, confidence=0.95), patient="patient")
            successes[rate].append(
                getattr(population_curve.at(policy.thresholds["score"]), rate) >= 0.9
            )
    return {rate: np.mean(outcomes) for rate, outcomes in successes.items()}


def summarize_interval(group, cells):
    """One row of the main table, from an interval's cells by setting and variant."""
    coverages = {key: cell.compute_coverage() for key, cell in cells.items()}
    (worst_setting, variant), worst = min(coverages.items(), key=lambda item: item[1])
    ordinary = {key: cell for key, cell in cells.items() if key[0] in ORDINARY}
    # The percentile bootstrap holds the prevalence fixed, as only these settings do.
    compared = [
        cell
        for (setting, variant), cell in ordinary.items()
        if not (
            setting.fixed
            and group.startswith("bootstrap")
            and (variant or group) in DEPENDS_ON_PREVALENCE
        )
    ]
    # In each ordinary cell, the narrowest method that covers there.
    comparisons = [
        max(covering, key=lambda comparison: comparison.width_ratio)
        for cell in compared
        if (
            covering := [
                c for c in map(cell.compare, cell.published_bounds) if c.coverage >= MIN_COVERAGE
            ]
        )
    ]
    row = [f"{worst:.1%}", "; ".join(filter(None, [worst_setting.name, variant]))]
    row.append(f"{np.median([coverages[key] for key in ordinary]):.1%}")
    row.append(f"{len(comparisons)} of {len(ordinary)}")
    if not comparisons:
        return [*row, "", ""]
    widths = [comparison.width_ratio for comparison in comparisons]
    losses = [100 * (comparison.published_power - comparison.power) for comparison in comparisons]
    return [
        *row,
        f"{np.median(widths):.2f}, {max(widths):.2f}",
        f"{round(np.median(losses))}, {round(max(losses))}",
    ]


def print_table(header, rows):
    for row in (header, ["---"] * len(header), *rows):
        print("|", " | ".join(row), "|")
    print()


def print_results(results):
    """Print the tables for `results`, which maps each setting to its cells."""
    groups = defaultdict(dict)
    for setting, cells in results.items():
        for name, cell in cells.items():
            group, _, variant = name.partition(": ")
            groups[group][setting, variant] = cell
    header = ["Interval", "Least coverage", "Where", "Ordinary: median coverage"]
    header += ["Cells compared", "Width: median, greatest", "Power lost: median, greatest"]
    print_table(
        header, ([group, *summarize_interval(group, cells)] for group, cells in groups.items())
    )
    rows = []
    for setting in TRIALS:
        name, margin = (
            ("sensitivity difference", -0.05)
            if setting.separation_ratio == 1
            else ("auc difference", 0)
        )
        if cell := results[setting].get(name):
            both = (cell.bounds, cell.published_bounds["Wald"][:, :2])
            summaries = (
                f"{cell.compute_coverage(b):.1%}, {np.diff(b).mean():.3f}, "
                f"{np.mean(b[:, 0] > margin):.0%}"
                for b in both
            )
            rows.append([setting.name, f"{name} above {margin}", *summaries])
    print_table(
        ["Study", "Question", "seuil: coverage, width, power", "DeLong or Obuchowski"], rows
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=2000, help="cohorts for each setting")
    parser.add_argument("--jobs", type=int, default=1, help="processes")
    parser.add_argument("--families", nargs="+", choices=FAMILIES, default=FAMILIES)
    options = parser.parse_args()
    with ProcessPoolExecutor(options.jobs) as pool:
        simulate_setting = partial(simulate, runs=options.runs, families=options.families)
        print_results(dict(zip(SETTINGS, pool.map(simulate_setting, SETTINGS), strict=True)))
    rows = (
        [s.name, *(f"{rate:.1%}" for rate in simulate_guarantees(s, options.runs).values())]
        for s in BASELINE
    )
    print_table(["Guarantee holds", "sensitivity", "specificity"], rows)


if __name__ == "__main__":
    main()
