"""Plotted values, for varied input sizes and score distributions."""

import io

import numpy as np
import pytest
import seuil
from matplotlib.figure import Figure
from seuil import plot
from strategies import RADIOGRAPHS, SHAPES, make_large_sample

CURVE = seuil.sweep(*RADIOGRAPHS)
SWEEP_PLOTS = {
    "cost": lambda curve, **k: plot.cost(curve, fn=10, fp=1, **k),
    "rates": lambda curve, **k: plot.sensitivity_specificity(curve, 0.5, **k),
    "roc": lambda curve, **k: plot.roc(curve, 0.5, **k),
    "precision_recall": lambda curve, **k: plot.precision_recall(curve, 0.5, **k),
    "scores": lambda curve, **k: plot.scores(curve, 0.5, **k),
    "ppv": lambda curve, **k: plot.ppv(curve.at(0.5), [0.01], **k),
}


@pytest.fixture
def ax():
    return Figure().subplots()


def get_line_points(ax):
    """Return the points of each line, excluding dotted reference lines."""
    return [
        line.get_xydata()
        for line in ax.lines
        if len(line.get_xdata()) and line.get_linestyle() != ":"
    ]


@pytest.mark.parametrize("name", SWEEP_PLOTS)
@pytest.mark.parametrize("shape", ["saturated", "ties", "constant"])
def test_models_share_axes_and_legend_labels_are_literal(ax, name, shape):
    curve = seuil.sweep(*make_large_sample(shape, 3000))
    for label in (r"$\broken{$", "_hidden"):
        assert SWEEP_PLOTS[name](curve, ax=ax, label=label) is ax
    ax.figure.savefig(io.BytesIO(), dpi=30)
    legend = " ".join(text.get_text() for text in ax.get_legend().get_texts())
    assert "broken" in legend
    assert "_hidden" in legend


def test_small_sweep_is_plotted_without_downsampling(ax):
    curve, dot = get_line_points(plot.roc(CURVE, 0.5, ax=ax))
    np.testing.assert_array_equal(curve, np.column_stack([CURVE.fpr, CURVE.sensitivity]))
    assert dot.tolist() == [[1 / 3, 0.8]]


@pytest.mark.parametrize("shape", SHAPES[:-1])
def test_downsampling_preserves_the_minimum_and_the_shape(ax, shape):
    curve = seuil.sweep(*make_large_sample(shape, 200_000))
    line, dot = get_line_points(plot.cost(curve, fn=3, fp=2, ax=ax, scale="linear"))
    costs = curve.cost(fn=3, fp=2)[1:]
    assert len(line) < 8000
    assert line[:, 1].min() == costs.min()
    assert dot[0, 1] == curve.cost(fn=3, fp=2).min()
    plotted_costs = line[(-line[:, 0]).searchsorted(-curve.thresholds[1:], "right") - 1, 1]
    assert np.abs(plotted_costs - costs).max() <= costs.max() / 300


@pytest.mark.parametrize(
    ("shape", "scale"), [("saturated", "logit"), ("smooth", "linear"), ("signed", "linear")]
)
def test_saturated_probabilities_use_a_logit_axis_that_includes_every_row(ax, shape, scale):
    plot.scores(seuil.sweep(*make_large_sample(shape, 20_000, np.float32)), ax=ax)
    assert ax.get_xscale() == scale
    assert [bars.get_data().values.sum() for bars in ax.patches] == pytest.approx([1, 1])


def test_confusion_matrix_labels_each_cell(ax):
    texts = [
        text.get_text().split("\n")[:2]
        for text in plot.confusion_matrix(CURVE.at(0.7), ax=ax).texts
    ]
    assert texts == [
        ["2", "true positives"],
        ["3", "false negatives"],
        ["0", "false positives"],
        ["3", "true negatives"],
    ]


def test_calibration_decision_curve_and_forest():
    first, second, third = Figure().subplots(3)
    result = seuil.calibration(*RADIOGRAPHS, bins=2)
    assert get_line_points(plot.calibration(result, ax=first))[0].tolist() == [
        [0.35, 0.5],
        [pytest.approx(0.7375), 0.75],
    ]
    treat_all, model = get_line_points(plot.decision_curve(CURVE, [0.5], ax=second))
    assert (treat_all.tolist(), model.tolist()) == ([[0.5, 0.25]], [[0.5, 0.375]])
    groups = {"a": seuil.Estimate(0.8, 0.7, 0.9), "b": seuil.Estimate(np.nan, np.nan, np.nan)}
    assert get_line_points(plot.forest(groups, ax=third))[0][0].tolist() == [0.8, 0]


@pytest.mark.parametrize(
    "call",
    [
        lambda ax: plot.roc(CURVE.at(0.5), ax=ax),
        lambda ax: plot.calibration(CURVE, ax=ax),
        lambda ax: plot.confusion_matrix(CURVE, ax=ax),
        lambda ax: plot.forest({"a": CURVE}, ax=ax),
    ],
)
def test_wrong_result_type_raises_type_error(ax, call):
    with pytest.raises(TypeError, match="this plot needs"):
        call(ax)


@pytest.mark.parametrize("decimals", [0, 6])
def test_skewed_scores_use_a_log_axis_that_includes_every_row(ax, decimals):
    rng = np.random.default_rng(0)
    label = rng.random(2000) < 0.2
    marker = np.exp(1 + 2 * label + 1.5 * rng.standard_normal(2000)).round(decimals)
    plot.scores(seuil.sweep(label, marker), 8, ax=ax)
    assert ax.get_xscale() == ("log" if decimals else "symlog")
    assert [bars.get_data().values.sum() for bars in ax.patches] == pytest.approx([1, 1])
    assert ax.patches[0].get_data().edges.searchsorted(8) > 5


def test_a_forest_shows_counts_and_the_pooled_line(ax):
    table = {"label": RADIOGRAPHS[0], "score": RADIOGRAPHS[1], "side": list("LLLRRRLR")}
    plot.forest(seuil.measure(0.5, table, by="side").models["score"].groups["side"], ax=ax)
    assert [text.get_text() for text in ax.texts] == ["3/3", "1/2"]
    assert [line.get_xdata()[0] for line in ax.lines if line.get_linestyle() == "--"] == [0.8]


def test_least_cost_plot_shows_the_normalized_minimum_cost(ax):
    (line,) = get_line_points(plot.least_cost(CURVE, ax=ax))
    expected = [CURVE.cost(fn=ratio, fp=1).min() / min(5 * ratio, 3) for ratio in line[:, 0]]
    assert line[:, 1] == pytest.approx(expected)


@pytest.mark.parametrize("draw", [plot.scores, plot.sensitivity_specificity])
def test_a_choice_is_marked_at_its_threshold(draw, ax):
    draw(CURVE, CURVE.best(seuil.Cost(fn=10, fp=1)), ax=ax)
    assert "threshold 0.35" in ax.get_legend_handles_labels()[1]


def test_coarse_probabilities_with_many_zeros_get_a_linear_axis(ax):
    curve = seuil.sweep([0] * 8 + [1, 1], [0] * 7 + [0.1, 0.5, 0.9])
    assert plot.scores(curve, ax=ax).get_xscale() == "linear"


def test_a_forest_of_estimates_names_no_metric_by_default(ax):
    assert not plot.forest({"a": seuil.Estimate(0.8, 0.7, 0.9)}, ax=ax).get_xlabel()


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda ax: plot.scores(CURVE, bins="auto", ax=ax), "bins must be an integer"),
        (lambda ax: plot.decision_curve(CURVE.at(0.5), ax=ax), "needs Sweep"),
        (lambda ax: plot.ppv(CURVE.at([0.1, 0.2]), ax=ax), "at one threshold"),
        (lambda ax: plot.forest({"a": CURVE}, "recall", ax=ax), "figure is 'recall'"),
    ],
)
def test_invalid_plot_arguments_are_named(draw, message, ax):
    with pytest.raises((TypeError, ValueError), match=message):
        draw(ax)
