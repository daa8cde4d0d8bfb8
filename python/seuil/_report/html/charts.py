"""The report's plots, as pixels from which no row's score can be read back."""

import io
import math
import warnings
from collections.abc import Callable, Hashable, Sequence
from functools import partial
from typing import NamedTuple

from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from seuil import plot
from seuil._diagnostics.registry import DiagnosedEvaluation
from seuil._evaluation.curves import compute_decision_band, compute_roc_band
from seuil._evaluation.model_result import ModelResult
from seuil._evaluation.terminology import format_threshold
from seuil._sweep.policy_rules import has_row_costs
from seuil._sweep.rules import Cost
from seuil.plot._curves import draw_cost
from seuil.plot._style import add_legend, count_models, draw_decision_marker

# A forest plot of more groups than this cannot be read; the table still has them all.
_MAX_PLOTTED_GROUPS = 40


class Chart(NamedTuple):
    caption: str
    #: A PNG file.
    png: bytes


def draw_test_charts(result: DiagnosedEvaluation) -> list[Chart]:
    best, outcome = result.best, result.settings.outcome
    if best.is_decision:
        return []
    line = "the threshold to deploy" if result.is_cross_validated else "the threshold"
    return [
        _render_chart(
            f"The scores of {best.name}. Cases from {line} up are predicted positive.",
            partial(plot.scores, best.test_curve, best.threshold, outcome=outcome),
        ),
        *draw_curve_charts(result),
    ]


def draw_curve_charts(result: DiagnosedEvaluation) -> list[Chart]:
    models, best = result.ordered_models, result.best
    if best.is_decision:
        return []
    return [
        _render_chart(
            f"ROC curve, with a pointwise band for {best.name}. A dot marks each result.",
            _draw_each(models, _draw_roc),
        ),
        _render_chart(
            "Precision and recall. The dotted line is the prevalence.",
            _draw_each(models, _draw_precision_recall),
        ),
    ]


def draw_ppv_charts(result: DiagnosedEvaluation) -> list[Chart]:
    marked = [result.best.test.prevalence, *result.best.at_prevalence]
    draw = _draw_each(
        result.ordered_models, lambda m, ax: plot.ppv(m.test, marked, ax=ax, label=m.name)
    )
    return [
        _render_chart(
            "PPV against prevalence, if sensitivity and specificity stay as measured. Dots mark "
            "the prevalence in these data, and any stated ones.",
            draw,
        )
    ]


def draw_forest_charts(result: DiagnosedEvaluation, column: Hashable) -> list[Chart]:
    models, groups = result.ordered_models, len(result.best.groups[column])
    if groups > _MAX_PLOTTED_GROUPS:
        return []

    def draw_forest(figure: str, model: ModelResult, ax: Axes) -> None:
        plot.forest(model.groups[column], figure, ax=ax, label=model.name)

    return [
        _render_chart(
            f"{figure.capitalize()} by {column}, with intervals and counts. A dashed line marks "
            "all groups together.",
            _draw_each(models, partial(draw_forest, figure)),
            height=1.1 + groups * (0.22 + 0.17 * len(models)),
        )
        for figure in ("sensitivity", "specificity")
    ]


def draw_calibration_charts(result: DiagnosedEvaluation) -> list[Chart]:
    models = [model for model in result.ordered_models if model.calibration]
    if not models:
        return []

    def draw_calibration(model: ModelResult, ax: Axes) -> None:
        assert model.calibration is not None
        plot.calibration(
            model.calibration, ax=ax, label=model.name, outcome=result.settings.outcome
        )

    return [
        _render_chart(
            "Calibration, in bins and as a smooth curve with its band. On the dotted line, "
            "scores are calibrated.",
            _draw_each(models, draw_calibration),
        ),
        _render_chart(
            f"Decision curve, with a pointwise band for {models[0].name}. A model helps where "
            "it is above both grey lines.",
            _draw_each(models, _draw_decision_curve),
        ),
    ]


def draw_selection_charts(result: DiagnosedEvaluation) -> list[Chart]:
    best, rule = result.best, result.settings.costs
    curve, charts = best.validation_curve, []
    if curve is None or best.is_decision:
        return []
    data_name = "on all folds" if result.is_cross_validated else "on validation"
    is_unconstrained = isinstance(result.rule, Cost) and result.candidates is None
    if (
        is_unconstrained
        and rule is not None
        and rule.prevalence is None
        and not has_row_costs(rule)
    ):
        # The exact cut is one row's score, so the legend gives the policy's threshold.
        text = f"least cost: {format_threshold(best.threshold)}"
        draw = partial(draw_cost, curve, float(rule.fn), float(rule.fp), marker_text=text)

        charts.append(
            _render_chart(f"The cost of each threshold for {best.name}, {data_name}.", draw)
        )
    draw_rates = partial(plot.sensitivity_specificity, curve, best.threshold)
    charts.append(
        _render_chart(
            f"Sensitivity and specificity of {best.name} at each threshold, {data_name}.",
            draw_rates,
        )
    )

    if rule is None or has_row_costs(rule):
        return charts

    def draw_least_cost(model: ModelResult, ax: Axes) -> None:
        if model.validation_curve is not None:
            plot.least_cost(model.validation_curve, ax=ax, label=model.name)

    caption = f"The least cost at every cost ratio, {data_name}. At 100%, a model is no help."
    return [*charts, _render_chart(caption, _draw_each(result.ordered_models, draw_least_cost))]


def _draw_roc(model: ModelResult, ax: Axes) -> None:
    if model.is_decision:
        draw_decision_marker(ax, model.test.fpr, model.test.sensitivity, model.name)
        add_legend(ax, "lower right")
        return
    plot.roc(model.test_curve, model.test, ax=ax, label=model.name)
    if count_models(ax) == 1:
        plot.band(*compute_roc_band(model), ax=ax)


def _draw_decision_curve(model: ModelResult, ax: Axes) -> None:
    plot.decision_curve(model.test_curve, ax=ax, label=model.name)
    if count_models(ax) == 1:
        plot.band(*compute_decision_band(model), ax=ax)


def _draw_precision_recall(model: ModelResult, ax: Axes) -> None:
    if model.is_decision:
        draw_decision_marker(ax, model.test.sensitivity, model.test.ppv, model.name)
        add_legend(ax)
    else:
        plot.precision_recall(model.test_curve, model.test, ax=ax, label=model.name)


def _draw_each(
    models: Sequence[ModelResult], draw: Callable[[ModelResult, Axes], object]
) -> Callable[..., None]:
    """Draws several models on shared axes."""

    def draw_all(*, ax: Axes) -> None:
        for model in models:
            draw(model, ax)

    return draw_all


def _render_chart(caption: str, draw: Callable[..., object], height: float = 3.3) -> Chart:
    content = io.BytesIO()
    with style.context(["default", {"font.size": 9.5}]), warnings.catch_warnings():
        # A name that the font lacks, or that overflows the axes, appears in full in a table.
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently|constrained_layout")
        figure = Figure((4.6, math.ceil(height * 10) / 10), layout="constrained")
        draw(ax=figure.subplots())
        figure.savefig(content, format="png", dpi=190, metadata={"Software": None})
    return Chart(caption, content.getvalue())
