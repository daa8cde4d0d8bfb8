"""The tables of a review band."""

from itertools import starmap

from seuil._diagnostics.registry import DiagnosedEvaluation
from seuil._evaluation.review_band import ReviewBandResult
from seuil._evaluation.terminology import format_threshold, get_metric_label
from seuil._report.cells import make_estimate_cell, make_proportion_cell
from seuil._report.tables import list_limits
from seuil._sweep.confusion import BASIC_RATES
from seuil._utils.formatting import format_amount, format_count, format_fraction, format_percent
from seuil._utils.text_table import Row, TextTable
from seuil._utils.versioned_json import make_unique_names


def tabulate_review_bands(result: DiagnosedEvaluation) -> list[TextTable]:
    """The zones of each model that has two thresholds, and its rates at the upper one."""
    names = make_unique_names(result.models)
    bands = {
        n: m.review_band
        for n, m in zip(names, result.models.values(), strict=True)
        if m.review_band
    }
    if not bands:
        return []
    rows: list[Row] = [
        ["Threshold", *(format_threshold(b.upper_threshold) for b in bands.values())]
    ]
    rows += list_limits([band.limits for band in bands.values()])
    for name in BASIC_RATES:
        cells = (
            make_proportion_cell(b.upper.test, name, getattr(b.upper, name)) for b in bands.values()
        )
        rows.append([get_metric_label(name, None), *cells])
    upper = TextTable("At the upper threshold", ["", *bands], rows, has_metric_rows=True)
    return [*starmap(_tabulate_zones, bands.items()), upper]


def _tabulate_zones(model_name: str, band: ReviewBandResult) -> TextTable:
    total = band.counts.sum()
    rows: list[Row] = []
    for name, zone in band.zones.items():
        size = zone.positives + zone.negatives
        fraction, prevalence = (
            make_estimate_cell(estimate, format_percent)._replace(fraction=format_fraction(*counts))
            for estimate, counts in (
                (zone.fraction, (size, total)),
                (zone.prevalence, (zone.positives, size)),
            )
        )
        counts = map(format_count, (zone.positives, zone.negatives))
        rows.append(
            [
                name.capitalize(),
                *counts,
                fraction,
                prevalence,
                make_estimate_cell(zone.likelihood_ratio, format_amount),
            ]
        )
    header = "Zone", "Positives", "Negatives", "Fraction", "Prevalence", "Likelihood ratio"
    return TextTable(f"Review band of {model_name}", header, rows, context="each zone's {}")
