"""The style that all plots share."""

from typing import Any, Literal, get_args

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import (
    FixedLocator,
    FuncFormatter,
    NullFormatter,
    NullLocator,
    PercentFormatter,
)
from numpy.typing import ArrayLike

from seuil._inputs.scalars import validate_option
from seuil._typing import Array
from seuil._utils.formatting import escape_control_characters

type Scale = Literal["auto", "linear", "log", "logit"]
# Okabe and Ito's colours, which stay distinct under the common kinds of colour blindness.
COLORS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
GREY = "#6b7280"
REFERENCE_LINE_STYLE: dict[str, Any] = {
    "color": GREY,
    "linewidth": 1,
    "linestyle": ":",
    "zorder": 1,
}
BAND_STYLE: dict[str, Any] = {"alpha": 0.16, "linewidth": 0, "zorder": 1}
_MODEL_GID = "seuil-model"
# Matplotlib overflows well before the largest float, so larger scores are clipped to this.
MAX_COORDINATE = 1e100


def prepare_axes(
    ax: Axes | None, x_label: str, y_label: str, percent_axes: str = ""
) -> tuple[Axes, str]:
    """The axes, labelled, and the colour of the next model on them."""
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(figsize=(5.5, 4), layout="constrained")[1]
    ax.set(xlabel=x_label, ylabel=y_label, axisbelow=True)
    ax.spines[["top", "right"]].set_visible(False)
    ax.grid(color="#e5e7eb", linewidth=0.8)
    for name in percent_axes:
        ax.set(**{f"{name}lim": (-0.02, 1.02)})
        getattr(ax, f"{name}axis").set_major_formatter(PercentFormatter(1, decimals=0))
    color = COLORS[count_models(ax) % len(COLORS)]
    ax.plot([], [], gid=_MODEL_GID)
    return ax, color


def format_percent_tick(fraction: float, _: object) -> str:
    return f"{100 * fraction:g}%"


def count_models(ax: Axes) -> int:
    return sum(line.get_gid() == _MODEL_GID for line in ax.lines)


def escape_label(text: object) -> str:
    """Text that Matplotlib will neither read as mathematics nor hide for its underscore."""
    escaped = escape_control_characters(str(text)).replace("$", r"\$")
    return " " + escaped if escaped.startswith("_") else escaped


def format_legend_label(label: object, description: str = "") -> str:
    """A legend entry; an empty one is left out."""
    return ", ".join(filter(None, ["" if label is None else escape_label(label), description]))


def add_legend(ax: Axes, location: Any = "best", **options: Any) -> Axes:
    if ax.get_legend_handles_labels()[0]:
        ax.legend(loc=location, fontsize="small", framealpha=0.85, edgecolor="none", **options)
    return ax


def draw_marker(ax: Axes, x: ArrayLike, y: ArrayLike, color: str, label: str = "") -> None:
    ax.plot(x, y, "o", color=color, markeredgecolor="white", markersize=8, zorder=5, label=label)


def draw_decision_marker(ax: Axes, x: float, y: float, label: object) -> None:
    """Adds a model of binary decisions to prepared axes, as one point with no curve."""
    color = prepare_axes(ax, ax.get_xlabel(), ax.get_ylabel())[1]
    ax.plot(
        x, y, "D", color=color, markeredgecolor="white", zorder=5, label=format_legend_label(label)
    )


def set_score_axis(ax: Axes, scores: Array, cumulative_rows: Array, scale: Scale) -> Array:
    """Sets the x axis for descending `scores`, and returns their x coordinates.

    `cumulative_rows` is the count of flagged rows at each score. Probabilities concentrated near 0
    or 1 get a logit axis, and the most extreme are clipped to its limits. Other scores concentrated
    at one end of their range get a logarithmic axis.
    """
    validate_option(scale, "scale", get_args(Scale.__value__))
    scores = np.clip(scores.astype(float), -MAX_COORDINATE, MAX_COORDINATE)
    is_probability = len(scores) > 0 and scores[0] <= 1 and scores[-1] >= 0
    if scale == "logit" and not is_probability:
        raise ValueError("a logit axis needs scores from 0 to 1. Pass scale='linear'.")
    if scale == "auto" and count_models(ax) > 1:
        existing_scale = ax.get_xscale()
        is_log = existing_scale in ("log", "symlog")
        scale = (
            "log"
            if is_log
            else "logit"
            if existing_scale == "logit" and is_probability
            else "linear"
        )
    elif scale == "auto":
        scale = _choose_scale(scores, cumulative_rows, is_probability)
    if scale == "logit":
        return _set_logit_axis(ax, scores)
    if scale == "log" and scores.any():
        _set_log_axis(ax, scores, cumulative_rows)
    else:
        ax.set_xscale("linear")
    return np.asarray(scores)


def _choose_scale(scores: Array, cumulative_rows: Array, is_probability: bool) -> Scale:
    if np.count_nonzero((scores != 0) & (scores != 1)) < 2:
        return "linear"
    if is_probability:
        is_extreme = np.abs(scores - 0.5) > 0.48
        # Exact 0 and 1 have no logit, so by themselves they do not call for that axis.
        if not (is_extreme & (scores != 0) & (scores != 1)).any():
            return "linear"
        extreme_count = np.diff(cumulative_rows, prepend=0)[is_extreme].sum()
        return "logit" if extreme_count > cumulative_rows[-1] / 4 else "linear"
    high, low = scores[cumulative_rows.searchsorted(np.array([0.25, 0.75]) * cumulative_rows[-1])]
    # A logarithm spreads the middle half only if that lies near 0, compared with the extremes.
    return "log" if max(abs(high), abs(low)) < 0.12 * np.abs(scores).max() else "linear"


def _set_log_axis(ax: Axes, scores: Array, cumulative_rows: Array) -> None:
    """Sets a logarithmic x axis, which is linear near 0 if some score is 0 or less."""
    if scores[-1] > 1 / MAX_COORDINATE and ax.get_xscale() != "symlog":
        ax.set_xscale("log")
    else:
        magnitudes = np.abs(
            scores[cumulative_rows.searchsorted(np.linspace(0, 1, 101) * cumulative_rows[-1])]
        )
        low_magnitude = np.quantile(magnitudes[magnitudes > 0], 0.1) if magnitudes.any() else 1.0
        ax.set_xscale(
            "symlog", linthresh=10 ** np.floor(np.log10(max(low_magnitude, 1 / MAX_COORDINATE)))
        )
    ax.xaxis.set_major_formatter(lambda value, _: f"{value:,g}")
    ax.xaxis.set_minor_formatter(NullFormatter())
    ax.set_xlabel(ax.get_xlabel() + " (log scale)")


def _set_logit_axis(ax: Axes, scores: Array) -> Array:
    interior_scores = scores[(scores > 0) & (scores < 1)]
    low, high = np.clip(
        [interior_scores.min(initial=0.5) / 2, (1 + interior_scores.max(initial=0.5)) / 2],
        1e-12,
        1 - 1e-12,
    )
    ax.set_xscale("logit")
    ends = np.array([*ax.get_xlim(), low, high] if count_models(ax) > 1 else [low, high])
    decades = np.log10(ends / (1 - ends))
    step = int(np.ptp(decades) / 6) + 1
    low_ticks = 10.0 ** -np.arange(step, 13, step)
    ax.xaxis.set_major_locator(FixedLocator([*low_ticks, 0.5, *(1 - low_ticks)]))
    ax.xaxis.set_minor_locator(NullLocator())
    ax.xaxis.set_major_formatter(FuncFormatter(_format_probability_tick))
    ax.set_xlabel(ax.get_xlabel() + " (logit scale)")
    return np.asarray(np.clip(scores, low, high))


def _format_probability_tick(value: float, _: object) -> str:
    distance = min(value, 1 - value)
    if distance > 5e-5:
        return f"{value:.4g}"
    power = f"10^{{{round(np.log10(distance))}}}"
    return f"${power}$" if value < 0.5 else f"$1-{power}$"


def check_type(value: object, expected_type: type, source: str) -> None:
    if not isinstance(value, expected_type):
        raise TypeError(
            f"this plot needs {expected_type.__name__}, as from {source}, "
            f"not {type(value).__name__}."
        )


def get_class_labels(outcome: str | None) -> tuple[str, str]:
    """Short names for the positives and the negatives."""
    return (
        ("positive", "negative")
        if outcome is None
        else (escape_label(outcome), f"no {escape_label(outcome)}")
    )
