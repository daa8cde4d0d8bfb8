"""Predictive guarantees, and policies and reports for many labels."""

from functools import partial

import numpy as np
import seuil
from harness import BenchmarkCase, describe_data, make_test, time_call
from mapie.risk_control import BinaryClassificationController
from scipy.special import expit
from sklearn import metrics


def choose_with_mapie(y, score):
    controller = BinaryClassificationController(
        lambda s: np.column_stack([1 - s, s]), "precision", 0.7, 0.95
    )
    return controller.calibrate(score, y).best_predict_param


def make_label_tables(row_count, label_count):
    rng, tables = np.random.default_rng(0), ({}, {})
    for table in tables:
        for index in range(label_count):
            table[f"y{index}"] = y = rng.random(row_count) < 0.02 + index % 7 / 30
            table[f"p{index}"] = expit(rng.normal(2.0 * y - 3)).astype(np.float32)
    return *tables, {f"y{index}": f"p{index}" for index in range(label_count)}


def measure_labels(validation, test, labels):
    return seuil.measure(
        seuil.choose_multilabel(validation, labels=labels, rule=seuil.Youden()), test
    )


def loop_with_sklearn(validation, test, labels):
    for label, score in labels.items():
        fpr, tpr, thresholds = metrics.roc_curve(validation[label], validation[score])
        metrics.confusion_matrix(test[label], test[score] >= thresholds[np.argmax(tpr - fpr)])
        metrics.roc_auc_score(test[label], test[score])
        metrics.average_precision_score(test[label], test[score])


def generate_cases():
    choose = partial(seuil.best_threshold, rule=seuil.MinPPV(0.7, confidence=0.95))
    for row_count in (20_000, 10**6):
        name, data = describe_data("typical", row_count, np.float64)
        yield BenchmarkCase(
            f"a PPV guarantee, {name}", data, choose, {"MAPIE": (choose_with_mapie, 10)}
        )
    for shape in ((200_000, 14), (20_000, 527)):
        yield BenchmarkCase(
            "`choose_multilabel`, `measure` and `table`, {:,} rows of {} labels".format(*shape),
            partial(make_label_tables, *shape),
            lambda *arguments: measure_labels(*arguments).table(),
            {"a scikit-learn loop without intervals": (loop_with_sklearn, 5)},
        )


test_policies = make_test(list(generate_cases()))


def test_report(figures, tmp_path):
    results, path = measure_labels(*make_label_tables(200_000, 14)), tmp_path / "report.html"
    seconds = time_call(results.to_html, path)[1]
    figures.append(
        f"The report of 14 labels on 200,000 rows: {seconds:.1f} s, "
        f"{path.stat().st_size / 1e6:.1f} MB."
    )
