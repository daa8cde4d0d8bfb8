"""The report: tables, sentences and plots, set in a template that escapes all text."""

import base64
import hashlib
from collections.abc import Mapping
from importlib import resources
from typing import Any

import jinja2

from seuil import _core
from seuil._diagnostics.registry import DiagnosedEvaluation
from seuil._evaluation.curves import compute_cost_grid
from seuil._report import band_tables, comparison_tables, methods_section, narrative, tables
from seuil._report.html import charts
from seuil._report.html.explorer import format_explorer
from seuil._report.html.gallery import Gallery, ImageSource, make_gallery
from seuil._report.label_tables import encode_label_csv, tabulate_labels
from seuil._report.long_table import LongRow, encode_csv, iter_long_rows
from seuil._utils.text_table import TextTable

#: The report on more labels than this has no plots, which take most of its time and size.
_MAX_PLOTTED_LABELS = 30


def render_page(
    result: DiagnosedEvaluation,
    title: str,
    images: Any,
    heatmaps: Any,
    max_errors: int,
    requirements: TextTable | None,
) -> bytes:
    cost_grid = compute_cost_grid(result)
    return _render_template(
        "report.html",
        result=result,
        models=result.ordered_models,
        title=title,
        requirements=requirements,
        csv=encode_csv(LongRow._fields, iter_long_rows(result)),
        galleries=_make_galleries(result, images, heatmaps, max_errors),
        has_heatmaps=heatmaps is not None,
        explorer=cost_grid and format_explorer(cost_grid),
    )


def render_multilabel_page(
    results: Mapping[str, DiagnosedEvaluation], title: str, requirements: TextTable | None
) -> bytes:
    return _render_template(
        "multilabel.html",
        results=results,
        title=title,
        requirements=requirements,
        overview=tabulate_labels(results),
        csv=encode_label_csv(results),
        has_plots=len(results) <= _MAX_PLOTTED_LABELS,
        explorer=None,
    )


def _render_template(name: str, **variables: object) -> bytes:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("seuil._report.html"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["base64"] = lambda content: base64.b64encode(content).decode()
    script = (
        resources.files("seuil._report.html").joinpath("templates/explorer.js").read_text("utf-8")
    )
    page = environment.get_template(name).render(
        version=_core.VERSION,
        tables=tables,
        narrative=narrative,
        charts=charts,
        band_tables=band_tables,
        comparison_tables=comparison_tables,
        methods_section=methods_section,
        script=script,
        script_digest=hashlib.sha256(script.encode()).digest(),
        **variables,
    )
    return page.encode(errors="backslashreplace")


def _make_galleries(
    result: DiagnosedEvaluation, images: Any, heatmaps: Any, max_cases: int
) -> list[Gallery]:
    rows = result.cases.given
    if not (isinstance(heatmaps, Mapping) and heatmaps and set(heatmaps) <= set(result.models)):
        heatmaps = {result.best_model: heatmaps}
    image_source = None if images is None else ImageSource(images, "images", rows)
    galleries = []
    for model in result.ordered_models:
        heatmap_source = heatmaps.get(model.name)
        heatmap_source = (
            None if heatmap_source is None else ImageSource(heatmap_source, "heatmaps", rows)
        )
        for title, mistakes in (
            ("False negatives of", model.missed),
            ("False positives of", model.false_alarms),
        ):
            galleries.append(
                make_gallery(
                    f"{title} {model.name}", mistakes, max_cases, image_source, heatmap_source
                )
            )
    return galleries if max_cases else []
