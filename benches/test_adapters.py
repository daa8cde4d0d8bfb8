"""Several keys, and the adapters for scikit-learn and PyTorch."""

from functools import lru_cache, partial

import numpy as np
import pytest
import seuil
import seuil.sklearn
from harness import (
    BenchmarkCase,
    make_test,
    make_workload,
    read_memory,
    run_in_subprocess,
    time_call,
)
from sklearn import metrics
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import TunedThresholdClassifierCV

pytestmark = pytest.mark.filterwarnings("ignore")


@lru_cache(maxsize=1)
def make_keyed_rows(days, segments):
    rng = np.random.default_rng(0)
    day, segment = rng.integers(days, size=10**7), rng.integers(segments, size=10**7)
    return *make_workload("typical", 10**7, np.float32), [day, segment], day * segments + segment


@lru_cache(maxsize=1)
def fit_model():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(10**6, 10))
    y = (x[:, :3].sum(axis=1) + rng.normal(size=len(x)) > 2).astype(int)
    return LogisticRegression().fit(x[:10_000] + 0.01, y[:10_000]), x, y


def tune_with_seuil(model, x, y):
    return seuil.sklearn.ThresholdClassifier(model, seuil.Youden(), cv="prefit").fit(x, y)


def tune_with_sklearn(model, x, y):
    # Its default score, the balanced accuracy, is highest where Youden's index is.
    return TunedThresholdClassifierCV(model, cv="prefit", refit=False).fit(x, y)


@lru_cache(maxsize=1)
def make_multiclass_rows():
    rng = np.random.default_rng(0)
    return rng.integers(10, size=10**6), rng.dirichlet(np.ones(10), 10**6)


def stream_metric(library, name, options, preds, target, size):
    module = seuil.torch if library == "seuil" else pytest.importorskip(library)
    metric = getattr(module, name)(**options)
    for batch in zip(preds.split(size), target.split(size), strict=True):
        metric.update(*batch)
    return metric.compute()


@lru_cache(maxsize=1)
def make_batches(task, shape, size):
    torch = pytest.importorskip("torch")
    torch.manual_seed(0)
    if task == "multiclass":
        return torch.randn(shape), torch.randint(shape[1], shape[:1]), size
    target = (torch.rand(shape) < 0.05).long()
    return (torch.randn(shape) + 2 * target - 3).sigmoid(), target, size


def generate_cases():
    for days, segments in [(30, 8), (365, 274)]:
        yield BenchmarkCase(
            f"two keys, 10M rows in {days * segments:,} groups",
            partial(make_keyed_rows, days, segments),
            lambda y, score, both, _: seuil.sweep_groups(y, score, both),
            {"one key": (lambda y, score, _, one: seuil.sweep_groups(y, score, one), 1 / 1.5)},
        )
    tuned = {"TunedThresholdClassifierCV": (tune_with_sklearn, 10)}
    yield BenchmarkCase("ThresholdClassifier, prefit, 1M rows", fit_model, tune_with_seuil, tuned)
    seuil_auc, sklearn_auc = (
        partial(m.roc_auc_score, multi_class="ovo") for m in (seuil.sklearn, metrics)
    )
    yield BenchmarkCase(
        "one-vs-one AUC, 1M rows of 10 classes",
        make_multiclass_rows,
        seuil_auc,
        {"sklearn": (sklearn_auc, 2)},
    )
    for name, options, shape, size, target in [
        ("AUROC", {"task": "multilabel", "num_labels": 527}, (20_000, 527), 64, 20),
        ("AveragePrecision", {"task": "multilabel", "num_labels": 527}, (20_000, 527), 64, 2),
        ("AUROC", {"task": "multiclass", "num_classes": 100}, (50_000, 100), 256, 2),
        ("AUROC", {"task": "binary"}, (10**6,), 256, 2),
        ("AUROC", {"task": "binary"}, (40, 512, 512), 4, 10),
    ]:
        yield BenchmarkCase(
            f"torch {options['task']} {name} of {shape} by {size}",
            partial(make_batches, options["task"], shape, size),
            partial(stream_metric, "seuil", name, options),
            {"torchmetrics": (partial(stream_metric, "torchmetrics", name, options), target)},
        )


test_adapters = make_test(generate_cases())


def measure_pixel_auc(library):
    """The seconds in the metrics, and the growth in memory, for AUC and the best Dice."""
    import torch
    import torchmetrics

    if library == "seuil":
        pair = seuil.torch.AUROC(), seuil.torch.BestThreshold(seuil.FBeta(1))
    else:
        pair = torchmetrics.AUROC("binary"), torchmetrics.PrecisionRecallCurve("binary")
    collection = torchmetrics.MetricCollection(list(pair))
    torch.manual_seed(0)
    before, seconds = read_memory("VmRSS"), 0.0
    for _ in range(100):
        target = (torch.rand(4, 500, 500) < 0.05).byte()
        preds = (torch.randn(4, 500, 500) + 2 * target - 3).sigmoid()
        seconds += time_call(collection.update, preds, target)[1]
    seconds += time_call(collection.compute)[1]
    return seconds, read_memory("VmHWM") - before


@pytest.mark.large
def test_100m_pixels(figures):
    pytest.importorskip("torchmetrics")
    for library in ("seuil", "torchmetrics"):
        seconds, memory_growth = run_in_subprocess(measure_pixel_auc, library)
        figures.append(
            f"100M pixels through {library}: {seconds:.1f} s, {memory_growth / 1e9:.2f} GB"
        )
