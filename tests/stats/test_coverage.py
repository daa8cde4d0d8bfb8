"""A subset of the simulation: coverage in hard cohorts, and width in baseline cohorts."""

import pytest
import simulation
from cohorts import BASELINE, SETTINGS, TRIALS

SETTINGS_BY_NAME = {setting.name: setting for setting in SETTINGS}
RUNS = 300
# The full simulation reaches 92% at 2,000 runs. This is 2 standard errors of 300 runs below 93%.
MIN_COVERAGE = 0.9
FAST_FAMILIES = ("threshold", "auc", "differences")


@pytest.mark.parametrize(
    ("name", "families"),
    [
        ("AUC 0.99, the ill twice as spread, 50 / 500", ("auc", "bootstrap")),
        ("saturated, 2% of the ill look healthy, 100 / 500", (*FAST_FAMILIES, "calibration")),
        ("10 / 200", (*FAST_FAMILIES, "bands", "smooth")),
        ("five-point ratings, 20 / 200", ("auc", "bands")),
        ("AUC 0.98, 25 / 100, like models", (*FAST_FAMILIES, "calibration")),
        ("74 / 26", ("rules", "bootstrap")),
        ("2% mislabelled, 150 / 50", ("rules",)),
        ("30 patients, log-normal images", (*FAST_FAMILIES, "calibration", "smooth")),
        ("20 patients, the hard have more images", (*FAST_FAMILIES, "bands", "rules")),
        ("log-normal weights, 100 / 300", ("auc", "calibration", "bootstrap")),
        ("2% of the unflagged verified, 200 / 1,800", FAST_FAMILIES),
    ],
)
def test_coverage_is_at_least_90_percent_on_hard_cohorts(name, families):
    cells = simulation.simulate(SETTINGS_BY_NAME[name], RUNS, families, patients=100_000)
    coverages = {interval: cell.compute_coverage() for interval, cell in cells.items()}
    assert {interval: rate for interval, rate in coverages.items() if rate < MIN_COVERAGE} == {}


@pytest.mark.parametrize("setting", TRIALS, ids=lambda setting: setting.name)
def test_width_and_power_are_close_to_delong_and_obuchowski(setting):
    name = "sensitivity difference" if setting.separation_ratio == 1 else "auc difference"
    family = "differences" if setting.separation_ratio == 1 else "auc"
    comparison = simulation.simulate(setting, RUNS, [family], patients=100_000)[name].compare(
        "Wald"
    )
    assert comparison.width_ratio <= 1.15
    assert comparison.power >= comparison.published_power - 0.08


@pytest.mark.parametrize("setting", BASELINE, ids=lambda setting: setting.name)
def test_interval_width_ratio_is_at_most_1_15_on_baseline_cohorts(setting):
    cells = simulation.simulate(
        setting, 30, (*FAST_FAMILIES, "calibration", "smooth"), patients=100_000
    )
    ratios = {
        name: cell.compare("Wald").width_ratio
        for name, cell in cells.items()
        if cell.published_bounds
    }
    # Wald's interval does not cover a total of skewed costs.
    del ratios["cost by row"]
    assert {name: ratio for name, ratio in ratios.items() if ratio > 1.15} == {}


@pytest.mark.parametrize("setting", BASELINE, ids=lambda setting: setting.name)
def test_guaranteed_thresholds_meet_their_target_in_93_percent_of_runs(setting):
    # Two standard errors of the simulation below 95%.
    assert min(simulation.simulate_guarantees(setting, 500).values()) >= 0.93
