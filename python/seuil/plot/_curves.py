"""Plots of a sweep, downsampled to the resolution of a figure."""

import numpy as np
from matplotlib.axes import Axes

from seuil._inputs.scalars import validate_float, validate_integer
from seuil._sweep.confusion import Choice, Confusion
from seuil._sweep.rules import Cost
from seuil._sweep.sweep import Sweep
from seuil._typing import Array
from seuil.plot._style import (
    MAX_COORDINATE,
    REFERENCE_LINE_STYLE,
    Scale,
    add_legend,
    check_type,
    count_models,
    draw_marker,
    format_legend_label,
    get_class_labels,
    prepare_axes,
    set_score_axis,
)

_LEVEL_COUNT = 800


def cost(
    curve: Sweep,
    *,
    fn: float,
    fp: float,
    ax: Axes | None = None,
    label: object = None,
    scale: Scale = "auto",
) -> Axes:
    """The total cost against the threshold, with the optimum marked.

    Parameters
    ----------
    curve
        A `Sweep`.
    fn, fp
        The cost of a false negative, and of a false positive.
    ax
        The axes to draw on; by default those of a new figure.
    label
        The model's name in the legend.
    scale
        "linear", "log" or "logit". By default, probabilities concentrated near 0 or 1 get a logit
        axis, and other skewed scores a logarithmic one.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> curve = seuil.sweep([0, 1, 0, 1], [0.1, 0.4, 0.6, 0.9])
    >>> ax = seuil.plot.cost(curve, fn=10, fp=1)
    """
    return draw_cost(curve, fn, fp, ax=ax, label=label, scale=scale)


def draw_cost(
    curve: Sweep,
    fn: float,
    fp: float,
    *,
    ax: Axes | None,
    label: object = None,
    scale: Scale = "auto",
    marker_text: str = "",
) -> Axes:
    """As `cost`. `marker_text` replaces the legend entry of the optimum."""
    best = curve.best(Cost(fn=fn, fp=fp))
    ax, color = prepare_axes(
        ax, "Threshold", f"Cost ({fn:g} per false negative, {fp:g} per false positive)"
    )
    thresholds, counts = _downsample(curve, best.threshold)
    x = _set_threshold_axis(ax, thresholds, counts, scale)
    ax.plot(x, counts.cost(fn=fn, fp=fp)[1:], color=color, drawstyle="steps-post")
    # The threshold `inf` has no x coordinate, so it is marked at the highest score.
    marker_x = x[max(int((thresholds == best.threshold).argmax()) - 1, 0)]
    text = (
        "least cost: all negative"
        if best.threshold == np.inf
        else f"least cost at {_format_short_threshold(best.threshold)}"
    )
    draw_marker(
        ax,
        marker_x,
        best.cost(fn=fn, fp=fp),
        color,
        format_legend_label(label, marker_text or text),
    )
    ax.set_ylim(bottom=0, auto=None)
    return add_legend(ax)


def least_cost(curve: Sweep, *, ax: Axes | None = None, label: object = None) -> Axes:
    """The least cost at every cost ratio, relative to predicting all positive or all negative.

    Parameters
    ----------
    curve
        A `Sweep`, whose hull holds the best cut for each ratio.
    ax
        The axes to draw on; by default those of a new figure.
    label
        The model's name in the legend.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> ax = seuil.plot.least_cost(seuil.sweep([0, 1, 0, 1], [0.1, 0.4, 0.6, 0.9]))
    """
    check_type(curve, Sweep, "seuil.sweep")
    ax, color = prepare_axes(
        ax,
        "Cost ratio, false negative to false positive",
        "Least cost, relative to a constant prediction",
        percent_axes="y",
    )
    if curve.positives and curve.negatives:
        hull = curve.hull()
        # At this ratio, flagging every row costs as much as flagging no row.
        break_even = curve.negatives / curve.positives
        factors = np.geomspace(1e-3, 1e3, 241)
        costs = [np.min(factor * hull.fnr + hull.fpr) / min(factor, 1) for factor in factors]
        ax.semilogx(break_even * factors, costs, color=color, label=format_legend_label(label))
        ax.xaxis.set_major_formatter(lambda ratio, _: f"{ratio:,g}")
    return add_legend(ax)


def sensitivity_specificity(
    curve: Sweep,
    threshold: float | Choice | None = None,
    *,
    ax: Axes | None = None,
    label: object = None,
    scale: Scale = "auto",
) -> Axes:
    """Sensitivity and specificity against the threshold.

    Parameters
    ----------
    curve
        A `Sweep`.
    threshold
        A threshold or a `Choice` to mark with a line.
    ax
        The axes to draw on; by default those of a new figure.
    label
        The model's name in the legend.
    scale
        "linear", "log" or "logit". By default, probabilities concentrated near 0 or 1 get a logit
        axis, and other skewed scores a logarithmic one.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> curve = seuil.sweep([0, 1, 0, 1], [0.1, 0.4, 0.6, 0.9])
    >>> ax = seuil.plot.sensitivity_specificity(curve, 0.3)
    """
    ax, color = prepare_axes(ax, "Threshold", "Rate", percent_axes="y")
    thresholds, counts = _downsample(curve)
    x = _set_threshold_axis(ax, thresholds, counts, scale)
    for name, line_style in (("sensitivity", "-"), ("specificity", "--")):
        ax.plot(
            x,
            getattr(counts, name)[1:],
            line_style,
            color=color,
            drawstyle="steps-post",
            label=format_legend_label(label, name),
        )
    _draw_threshold_line(ax, threshold, color)
    return add_legend(ax)


def roc(
    curve: Sweep,
    threshold: float | Confusion | None = None,
    *,
    ax: Axes | None = None,
    label: object = None,
) -> Axes:
    """The ROC curve.

    Parameters
    ----------
    curve
        A `Sweep`.
    threshold
        A threshold to mark with a dot, or the `Confusion` to mark.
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
    >>> ax = seuil.plot.roc(curve, 0.3, label="cnn")
    """
    ax, color = prepare_axes(
        ax, "False-positive rate (1 - specificity)", "Sensitivity", percent_axes="xy"
    )
    counts, text = _downsample(curve)[1], format_legend_label(label, f"AUC {curve.roc_auc():.3f}")
    ax.plot([0, 1], [0, 1], **REFERENCE_LINE_STYLE)
    ax.plot(counts.fpr, counts.sensitivity, color=color, label=text)
    if threshold is not None:
        marked = threshold if isinstance(threshold, Confusion) else curve.at(threshold)
        draw_marker(ax, marked.fpr, marked.sensitivity, color)
    return add_legend(ax, "lower right")


def precision_recall(
    curve: Sweep,
    threshold: float | Confusion | None = None,
    *,
    ax: Axes | None = None,
    label: object = None,
) -> Axes:
    """PPV against sensitivity, in the steps of average precision.

    Parameters
    ----------
    curve
        A `Sweep`.
    threshold
        A threshold to mark with a dot, or the `Confusion` to mark.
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
    >>> ax = seuil.plot.precision_recall(curve, 0.3)
    """
    ax, color = prepare_axes(ax, "Sensitivity (recall)", "PPV (precision)", percent_axes="xy")
    counts, average_precision = _downsample(curve)[1], curve.average_precision()
    precision = counts.ppv
    precision[0] = precision[min(1, len(precision) - 1)]
    ax.axhline(curve.prevalence, **REFERENCE_LINE_STYLE)
    text = format_legend_label(label, f"average precision {average_precision:.3f}")
    ax.plot(counts.sensitivity, precision, color=color, drawstyle="steps-pre", label=text)
    if threshold is not None:
        marked = threshold if isinstance(threshold, Confusion) else curve.at(threshold)
        draw_marker(ax, marked.sensitivity, marked.ppv, color)
    return add_legend(ax, "lower left" if average_precision > 0.4 else "upper right")


def scores(
    curve: Sweep,
    threshold: float | Choice | None = None,
    *,
    bins: int = 40,
    ax: Axes | None = None,
    label: object = None,
    scale: Scale = "auto",
    outcome: str | None = None,
) -> Axes:
    """A histogram of each class's scores, as fractions of that class.

    Parameters
    ----------
    curve
        A `Sweep`.
    threshold
        A threshold or a `Choice` to mark with a line.
    bins
        The number of bars.
    ax
        The axes to draw on; by default those of a new figure.
    label
        The model's name in the legend.
    scale
        "linear", "log" or "logit". By default, probabilities concentrated near 0 or 1 get a logit
        axis, and other skewed scores a logarithmic one.
    outcome
        The condition's name, in place of "positive" and "negative".

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> curve = seuil.sweep([0, 1, 0, 1], [0.1, 0.4, 0.6, 0.9])
    >>> ax = seuil.plot.scores(curve, 0.3, outcome="pneumonia")
    """
    bins = validate_integer(bins, "bins", 1, 10_000)
    ax, color = prepare_axes(ax, "Score", "Fraction of the class")
    x = _set_threshold_axis(ax, *_downsample(curve), scale)
    if len(x):
        transform = ax.xaxis.get_transform()
        ends = transform.transform([x[-1], x[0]])
        if x[0] == x[-1]:
            ends += np.array([-0.5, 0.5]) * max(abs(ends[0]) / 1000, 1)
        edges = transform.inverted().transform(np.linspace(ends[0], ends[1], bins + 1))
        if x[0] > x[-1] and np.array_equal(x, np.floor(x)):
            # A bar between two integers would always be empty.
            edges = np.unique(np.concatenate([edges[[0, -1]], np.ceil(edges[1:-1]) - 0.5]))
        counts = curve.at([-np.inf, *edges[1:-1], np.inf])
        is_single_model = count_models(ax) == 1 and label is None
        ax.stairs(
            -np.diff(counts.sensitivity),
            edges,
            fill=True,
            alpha=0.55,
            color=color,
            label=format_legend_label(label, get_class_labels(outcome)[0]),
        )
        ax.stairs(
            -np.diff(counts.fpr),
            edges,
            linewidth=1.5,
            color="black" if is_single_model else color,
            label=format_legend_label(label, get_class_labels(outcome)[1]),
        )
    _draw_threshold_line(ax, threshold, color)
    ax.yaxis.set_major_formatter(lambda fraction, _: f"{100 * fraction:.3g}%")
    return add_legend(ax)


def _downsample(curve: Sweep, extra_threshold: float | None = None) -> tuple[Array, Confusion]:
    """Some thresholds with their counts, from `inf` to the lowest score.

    Counts are monotonic, so keeping the rows on both sides of many levels of each count bounds the
    error of any rate between two kept rows. Levels are denser at the ends, where PPV changes
    fastest.
    """
    check_type(curve, Sweep, "seuil.sweep")
    ends = np.geomspace(1e-8, 0.5, _LEVEL_COUNT // 2)
    fractions = np.concatenate([np.linspace(0, 1, _LEVEL_COUNT), ends, 1 - ends])
    rows: list[Array | list[int]] = [np.arange(min(len(curve), _LEVEL_COUNT)), [len(curve) - 1]]
    for column in (curve.tp, curve.fp):
        level_rows = column.searchsorted((fractions * column[-1]).astype(column.dtype))
        rows += [level_rows, np.maximum(level_rows - 1, 0)]
    thresholds = curve.thresholds[np.concatenate(rows)].astype(float)
    if extra_threshold is not None:
        thresholds = np.append(thresholds, extra_threshold)
    thresholds = np.unique(thresholds)[::-1]
    return thresholds, curve.at(thresholds)


def _set_threshold_axis(ax: Axes, thresholds: Array, counts: Confusion, scale: Scale) -> Array:
    return set_score_axis(ax, thresholds[1:], (counts.tp + counts.fp)[1:], scale)


def _draw_threshold_line(ax: Axes, threshold: float | Choice | None, color: str) -> None:
    if threshold is None:
        return
    threshold = validate_float(getattr(threshold, "threshold", threshold), "threshold")
    ranges = {"logit": (0.0, 1.0), "log": (0.0, MAX_COORDINATE)}
    low, high = ranges.get(ax.get_xscale(), (-MAX_COORDINATE, MAX_COORDINATE))
    if low < threshold < high:
        ax.axvline(
            threshold,
            color=color,
            linewidth=1.2,
            linestyle=":",
            label=f"threshold {_format_short_threshold(threshold)}",
        )


def _format_short_threshold(threshold: float) -> str:
    """A short threshold in full; a long one to about three significant digits, more near 1."""
    threshold = float(threshold)
    digits = 3 - int(np.log10(1 - threshold)) if 0.9 < threshold < 1 else 3
    text = f"{threshold:.{digits}g}"
    is_short = len(repr(threshold)) <= 8
    return repr(threshold).removesuffix(".0") if is_short else f"about {text}"
