"""Plots of one threshold's result, of calibration, and of subgroups."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, PercentFormatter
from numpy.typing import ArrayLike

from seuil._intervals.confusion_intervals import PROPORTIONS, count_proportion
from seuil._intervals.estimate import Estimate
from seuil._stats.bands import make_default_risks
from seuil._stats.calibration import Calibration
from seuil._sweep.confusion import BASIC_RATES, Confusion
from seuil._sweep.sweep import SearchableTable, Sweep
from seuil._utils.formatting import format_count, format_percent
from seuil._utils.versioned_json import make_unique_names
from seuil.plot._style import (
    BAND_STYLE,
    COLORS,
    GREY,
    REFERENCE_LINE_STYLE,
    add_legend,
    check_type,
    count_models,
    draw_marker,
    escape_label,
    format_legend_label,
    format_percent_tick,
    get_class_labels,
    prepare_axes,
)

# The vertical offset between the markers of consecutive models, where groups are 1 apart.
_OFFSET = 0.26


def band(x: ArrayLike, estimate: Estimate, *, ax: Axes) -> Axes:
    """Shades an interval around the curve that was last drawn, in its colour.

    Parameters
    ----------
    x
        The coordinates on the horizontal axis.
    estimate
        An `Estimate` of arrays, with the bounds at each coordinate.
    ax
        The axes that hold the curve.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> y, score, specificity = [0, 1, 0, 1] * 10, range(40), seuil.grid(0.1)
    >>> estimate = seuil.sensitivity_at(y, score, specificity=specificity)
    >>> ax = seuil.plot.band(1 - specificity, estimate, ax=seuil.plot.roc(seuil.sweep(y, score)))
    """
    check_type(estimate, Estimate, "seuil.sensitivity_at")
    color = COLORS[(count_models(ax) - 1) % len(COLORS)]
    ax.fill_between(np.asarray(x, float), estimate.low, estimate.high, color=color, **BAND_STYLE)
    return ax


def confusion_matrix(
    counts: Confusion, *, ax: Axes | None = None, outcome: str | None = None
) -> Axes:
    """The 2x2 table, shaded by each cell's fraction of its class.

    Parameters
    ----------
    counts
        The `Confusion` at one threshold.
    ax
        The axes to draw on; by default those of a new figure.
    outcome
        The condition's name, in place of "positive" and "negative".

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> ax = seuil.plot.confusion_matrix(seuil.Confusion(tp=8, fn=2, fp=1, tn=9))
    """
    _check_single_cut(counts)
    ax, _ = prepare_axes(ax, "", "")
    cells = [[counts.tp, counts.fn], [counts.fp, counts.tn]]
    fractions = [[counts.sensitivity, counts.fnr], [counts.fpr, counts.specificity]]
    cell_labels = [["true positives", "false negatives"], ["false positives", "true negatives"]]
    ax.imshow(np.nan_to_num(fractions), cmap="Blues", vmin=0, vmax=1.15, aspect="auto")
    for row, column in np.ndindex(2, 2):
        fraction = fractions[row][column]
        lines = format_count(cells[row][column]), cell_labels[row][column], format_percent(fraction)
        text = "\n".join(lines)
        ax.text(
            column,
            row,
            text,
            ha="center",
            va="center",
            color="white" if fraction > 0.65 else "black",
        )
    ax.set_xticks([0, 1], ["Predicted positive", "Predicted negative"])
    ax.set_yticks(
        [0, 1],
        [name[:1].upper() + name[1:] for name in get_class_labels(outcome)],
        rotation=90,
        va="center",
    )
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
    ax.grid(False)
    return ax


def ppv(
    counts: Confusion, prevalence: ArrayLike = (), *, ax: Axes | None = None, label: object = None
) -> Axes:
    """The PPV against the prevalence.

    Parameters
    ----------
    counts
        The `Confusion` at one threshold.
    prevalence
        The prevalences to mark with a dot.
    ax
        The axes to draw on; by default those of a new figure.
    label
        The model's name in the legend.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> ax = seuil.plot.ppv(seuil.Confusion(tp=8, fn=2, fp=1, tn=9), [0.01, 0.1])
    """
    _check_single_cut(counts)
    ax, color = prepare_axes(ax, "Prevalence (log scale)", "PPV", percent_axes="y")
    marked = np.ravel(prevalence).astype(float)
    prevalences = np.geomspace(marked[marked > 0].min(initial=0.001), 0.999, 300)
    ax.semilogx(
        prevalences, counts.ppv_at(prevalences), color=color, label=format_legend_label(label)
    )
    draw_marker(ax, marked, counts.ppv_at(marked), color)
    ax.xaxis.set_major_formatter(format_percent_tick)
    return add_legend(ax, "upper left")


def calibration(
    result: Calibration, *, ax: Axes | None = None, label: object = None, outcome: str | None = None
) -> Axes:
    """The fraction of positives against the mean score, in each bin and as a smooth curve.

    Parameters
    ----------
    result
        A `Calibration`.
    ax
        The axes to draw on; by default those of a new figure.
    label
        The model's name in the legend.
    outcome
        The condition's name, in place of "positive" and "negative".

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> ax = seuil.plot.calibration(seuil.calibration([0, 1, 0, 1], [0.1, 0.4, 0.6, 0.9]))
    """
    check_type(result, Calibration, "seuil.calibration")
    y_label = (
        "Fraction that is positive" if outcome is None else f"Fraction with {escape_label(outcome)}"
    )
    ax, color = prepare_axes(ax, "Predicted probability", y_label)
    ax.axline((0, 0), slope=1, **REFERENCE_LINE_STYLE)
    smooth = result.smooth
    ax.plot(
        result.predicted,
        result.observed,
        "o",
        color=color,
        markersize=4,
        label=format_legend_label(label),
    )
    ax.plot(smooth.predicted, smooth.observed, color=color)
    ax.fill_between(smooth.predicted, smooth.low, smooth.high, color=color, **BAND_STYLE)
    # Rare conditions never come near 100%, so both axes end where the data does.
    curves = [np.asarray(line.get_xydata()) for line in ax.lines if line.get_linestyle() != ":"]
    upper_limit = 1.03 * max(np.nanmax(points, initial=1e-9) for points in curves)
    ax.set(xlim=(-0.02 * upper_limit, upper_limit), ylim=(-0.02 * upper_limit, upper_limit))
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
        axis.set_major_formatter(format_percent_tick)
    return add_legend(ax, "upper left")


def decision_curve(
    curve: Sweep, risks: ArrayLike | None = None, *, ax: Axes | None = None, label: object = None
) -> Axes:
    """Net benefit against the risk threshold, with the treat-all and treat-none lines.

    Parameters
    ----------
    curve
        A `Sweep` of probabilities.
    risks
        The risk thresholds; by default from 0 to five times the prevalence, or to 99%.
    ax
        The axes to draw on; by default those of a new figure.
    label
        The model's name in the legend.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> curve = seuil.sweep([0, 1, 0, 1], [0.1, 0.4, 0.6, 0.9])
    >>> ax = seuil.plot.decision_curve(curve)
    """
    if not isinstance(curve, SearchableTable):
        check_type(curve, Sweep, "seuil.sweep")
    ax, color = prepare_axes(ax, "Threshold probability", "Net benefit")
    prevalence = curve.prevalence if curve.positives else 0.01
    risks = make_default_risks(prevalence) if risks is None else np.sort(np.ravel(risks))
    if count_models(ax) == 1:
        treat_all = curve.at(-np.inf).net_benefit(risks)
        ax.plot(risks, treat_all, "--", color=GREY, linewidth=1.2, label="treat all")
        ax.axhline(0, **REFERENCE_LINE_STYLE, label="treat none")
        ax.set_ylim(-0.15 * prevalence, 1.08 * prevalence)
    ax.plot(risks, curve.net_benefit(risks), color=color, label=format_legend_label(label))
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    return add_legend(ax)


def forest(
    groups: Mapping[Any, Any],
    figure: str | None = None,
    *,
    ax: Axes | None = None,
    label: object = None,
) -> Axes:
    """One figure of each subgroup, with its interval.

    Parameters
    ----------
    groups
        One column's entry in a model's `groups`, whose proportions also get their counts and a
        line for all groups together; or any mapping of names to estimates.
    figure
        The attribute to draw, such as "specificity" or "auc"; by default "sensitivity". For a
        mapping of estimates it only labels the axis.
    ax
        The axes to draw on; by default those of a new figure.
    label
        The model's name in the legend.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> test = {"label": [0, 1, 0, 1], "score": [0.1, 0.4, 0.6, 0.9], "sex": list("FFMM")}
    >>> model = seuil.measure(0.5, test, by="sex").models["score"]
    >>> ax = seuil.plot.forest(model.groups["sex"], "specificity")
    """
    has_estimates = any(isinstance(group, Estimate) for group in groups.values())
    figure = figure or ("" if has_estimates else "sensitivity")
    estimates: list[Any] = [
        g if isinstance(g, Estimate) else getattr(g, figure, None) for g in groups.values()
    ]
    if not all(isinstance(estimate, Estimate) for estimate in estimates):
        raise TypeError(
            "this plot needs a mapping to Estimate, or model.groups[column] with the name of one "
            "of "
            f"its estimates, such as 'specificity' or 'auc'; figure is {figure!r}."
        )
    ax, color = prepare_axes(
        ax, {"auc": "AUC", "ppv": "PPV", "npv": "NPV"}.get(figure, figure.capitalize()), ""
    )
    group_names = [escape_label(name) for name in make_unique_names(groups)]
    names = [tick.get_text() for tick in ax.get_yticklabels()] if count_models(ax) > 1 else []
    names += [name for name in group_names if name not in names]
    y = np.array([names.index(name) for name in group_names]) + _OFFSET * (count_models(ax) - 1)
    ax.hlines(y, [e.low for e in estimates], [e.high for e in estimates], color=color)
    ax.plot([e.value for e in estimates], y, "o", color=color, label=format_legend_label(label))
    if figure in BASIC_RATES and not has_estimates:
        _draw_counts_and_pooled_line(ax, [g.test for g in groups.values()], figure, y, color)
    ax.set_yticks(range(len(names)), names)
    ax.set_ylim(len(names) - 0.75 + _OFFSET * count_models(ax), -0.5)
    ax.grid(False, axis="y")
    if figure in BASIC_RATES:
        ax.xaxis.set_major_formatter(format_percent_tick)
    # Above the plot, where it hides no interval.
    return add_legend(ax, "lower left", bbox_to_anchor=(0, 1), ncols=3, borderaxespad=0)


def _draw_counts_and_pooled_line(
    ax: Axes, confusions: list[Confusion], figure: str, y_values: ArrayLike, color: str
) -> None:
    numerators, totals = np.array([count_proportion(p, PROPORTIONS[figure]) for p in confusions]).T
    for successes, total, y in zip(numerators, totals, np.ravel(y_values), strict=True):
        ax.annotate(
            f"{successes:,.0f}/{total:,.0f}" if total >= 10 else f"{successes:.3g}/{total:.3g}",
            (1.02, y),
            xycoords=ax.get_yaxis_transform(),
            va="center",
            color=color,
            fontsize="small",
        )
    if totals.any():
        ax.axvline(
            numerators.sum() / totals.sum(), color=color, linestyle="--", linewidth=0.9, zorder=1
        )


def _check_single_cut(counts: Confusion) -> None:
    check_type(counts, Confusion, "curve.at(0.5)")
    if np.ndim(counts.tp):
        raise ValueError("this plot takes the counts at one threshold, as from curve.at(0.5).")
