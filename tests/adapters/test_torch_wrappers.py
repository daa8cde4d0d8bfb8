"""The metrics inside torchmetrics' collections and wrappers."""

import copy
import pickle

import pytest
import seuil

pytestmark = [pytest.mark.torch, pytest.mark.filterwarnings("default")]


@pytest.fixture
def batches():
    import torch

    generator = torch.Generator().manual_seed(0)
    scores = torch.rand(4, 50, generator=generator)
    return list(zip(scores, (torch.rand(4, 50, generator=generator) < scores).long(), strict=True))


def compute_expected(batches, function=seuil.roc_auc):
    import torch

    scores, labels = map(torch.cat, zip(*batches, strict=True))
    return function(labels, scores)


@pytest.mark.parametrize("groups", [[["auc", "ap"]], True])
def test_compute_groups_give_pooled_values(batches, groups):
    from torchmetrics import MetricCollection

    metrics = {"auc": seuil.torch.AUROC(), "ap": seuil.torch.AveragePrecision()}
    collection = MetricCollection(metrics, compute_groups=groups)
    for _ in range(2):
        for index, batch in enumerate(batches):
            (collection if index % 2 else collection.update)(*batch)
        values = collection.compute()
        assert values["auc"] == compute_expected(batches)
        assert values["ap"] == compute_expected(batches, seuil.average_precision)
        collection.reset()


def test_running_wrapper_uses_last_window(batches):
    from torchmetrics.wrappers import Running

    metric = Running(seuil.torch.AUROC(), window=2)
    for index, batch in enumerate(batches):
        (metric if index % 2 else metric.update)(*batch)
        assert metric.compute() == compute_expected(batches[: index + 1][-2:])
    for other in (
        metric.to("cpu").float(),
        copy.deepcopy(metric),
        pickle.loads(pickle.dumps(metric)),
    ):
        assert other.compute() == compute_expected(batches[-2:])


def test_states_of_different_tasks_do_not_merge():
    multilabel = seuil.torch.AUROC("multilabel", num_labels=3)
    multiclass = seuil.torch.AUROC("multiclass", num_classes=3)
    for state in (multiclass, multiclass.metric_state):
        with pytest.raises(ValueError, match="another task"):
            multilabel.merge_state(state)


def test_max_fpr_metric_compiles_and_plots(batches):
    import matplotlib
    import torch

    matplotlib.use("Agg")
    metric = seuil.torch.AUROC(max_fpr=0.1)
    expected = compute_expected(batches[:1], lambda y, s: seuil.sweep(y, s).roc_auc(0.1))
    assert torch.compile(metric)(*batches[0]) == metric.compute() == expected
    assert metric.plot()[1].get_ylabel() == "AUROC"
