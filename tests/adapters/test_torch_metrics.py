"""`seuil.torch` with the real libraries. Opt in with `make test-torch`."""

import copy
import doctest
import math
import os
import pickle
import subprocess
import sys
from itertools import product

import numpy as np
import pytest
import seuil

pytestmark = pytest.mark.torch
METRIC_NAMES = ["AUROC", "AveragePrecision"]
AVERAGES = ["macro", "weighted", "none"]
TASKS = {"binary": {}, "multilabel": {"num_labels": 4}, "multiclass": {"num_classes": 4}}


@pytest.fixture(autouse=True, scope="module")
def _import_libraries():
    """Import lazily, since the imports take seconds and most runs deselect these tests."""
    global seuil_torch, torch, torchmetrics
    torch, torchmetrics = map(pytest.importorskip, ["torch", "torchmetrics"])
    import seuil.torch as seuil_torch


def make_data(task, row_count=240, extra=(), logits=True):
    generator = torch.Generator().manual_seed(0)
    shape = (row_count, *extra) if task == "binary" else (row_count, 4, *extra)
    preds = (torch.randn if logits else torch.rand)(shape, generator=generator)
    if task == "multiclass":
        return preds, torch.randint(4, (row_count, *extra), generator=generator)
    return preds, (torch.rand(shape, generator=generator) < preds.sigmoid()).long()


def update_in_batches(metric, *columns, batch_size=50):
    for batch in zip(*(column.split(batch_size) for column in columns), strict=True):
        metric.update(*batch)
    return metric


@pytest.mark.parametrize("name", METRIC_NAMES)
@pytest.mark.parametrize(
    ("task", "average"),
    [("binary", "macro"), ("multilabel", "micro"), *product(list(TASKS)[1:], AVERAGES)],
)
@pytest.mark.parametrize("extra", [(), (3, 2)])
@pytest.mark.parametrize("logits", [False, True])
@pytest.mark.parametrize("ignore_index", [None, -1])
def test_values_match_torchmetrics(name, task, average, extra, logits, ignore_index):
    preds, target = make_data(task, extra=extra, logits=logits)
    if ignore_index:
        target.view(-1)[::7] = ignore_index
    options = {"task": task, "average": average, "ignore_index": ignore_index, **TASKS[task]}
    expected = getattr(torchmetrics, name)(**options)(preds, target)
    actual = update_in_batches(getattr(seuil_torch, name)(**options), preds, target).compute()
    torch.testing.assert_close(actual, expected.double(), atol=1e-5, rtol=0)


@pytest.mark.parametrize("name", METRIC_NAMES)
def test_micro_average_pools_classes(name):
    preds, target = make_data("multiclass", logits=False)
    indicators = torch.nn.functional.one_hot(target)
    actual = getattr(seuil_torch, name)("multiclass", num_classes=4, average="micro")(preds, target)
    assert actual == getattr(seuil_torch, name)()(preds.ravel(), indicators.ravel())


@pytest.mark.parametrize("dtype", ["bfloat16", "float16", "float32", "float64"])
def test_metrics_are_exact_where_sigmoid_saturates(dtype):
    preds, target = make_data("binary")
    preds = (preds * 100).to(getattr(torch, dtype)).requires_grad_()
    weights, rule = torch.arange(240.0) % 5, seuil.Cost(fn=3, fp=1)
    curve = seuil.sweep(target, preds, weights)
    columns = preds[:, None], target, weights
    assert update_in_batches(seuil_torch.AUROC(), *columns).compute() == curve.roc_auc()
    assert (
        update_in_batches(seuil_torch.AveragePrecision(), *columns).compute()
        == curve.average_precision()
    )
    threshold = update_in_batches(seuil_torch.BestThreshold(rule), *columns).compute()
    assert threshold == curve.best(rule).threshold
    assert (weights * target)[preds >= threshold].sum() == curve.best(rule).tp


@pytest.mark.parametrize("task", TASKS)
def test_integer_weights_equal_sample_repetition(task):
    preds, target = make_data(task, extra=(3,))
    weights = torch.arange(240) % 3
    repeated = (column.repeat_interleave(weights, 0) for column in (preds, target))
    expected = update_in_batches(seuil_torch.AUROC(task, **TASKS[task]), *repeated).compute()
    for sample_weight in (weights, weights[:, None].expand(240, 3)):
        actual = update_in_batches(
            seuil_torch.AUROC(task, **TASKS[task]), preds, target, sample_weight
        ).compute()
        torch.testing.assert_close(actual, expected)


@pytest.mark.parametrize("batch_size", [1, 7, 240])
def test_logit_batches_within_0_and_1_are_not_treated_as_probabilities(batch_size):
    preds, target = make_data("multiclass")
    preds[:100] = preds[:100].sigmoid() / 10
    metric = update_in_batches(
        seuil_torch.AUROC("multiclass", num_classes=4, average=None),
        preds,
        target,
        batch_size=batch_size,
    )
    indicators = torch.nn.functional.one_hot(target)
    expected = seuil.sweep_columns(indicators, preds.double().softmax(1)).roc_auc()
    assert metric.compute().tolist() == list(expected.values())


def test_undefined_metrics_are_nan():
    preds, target = make_data("multilabel")
    target[:, 0] = 0
    options = {"task": "multilabel", "num_labels": 4}
    per_label = seuil_torch.AUROC(average=None, **options)(preds, target)
    assert per_label.isnan().tolist() == [True, False, False, False]
    torch.testing.assert_close(seuil_torch.AUROC(**options)(preds, target), per_label.nanmean())
    assert seuil_torch.AveragePrecision(average="weighted", **options)(preds, 0 * target).isnan()
    assert seuil_torch.BestThreshold(seuil.Youden(), **options)(preds, target).isnan().sum() == 1
    assert seuil_torch.BestThreshold(seuil.MinPPV(0.9))(
        torch.arange(2), torch.tensor([1, 0])
    ).isnan()
    for task in TASKS:
        preds, target = make_data(task)
        for metric in (
            seuil_torch.AUROC,
            lambda **kwargs: seuil_torch.BestThreshold(seuil.Youden(), **kwargs),
        ):
            empty = metric(task=task, ignore_index=-1, **TASKS[task])
            assert empty(preds[:0], target[:0]).isnan().all()
            assert empty(preds * torch.nan, 0 * target - 1).isnan().all()


@pytest.mark.parametrize(
    ("task", "corrupt_batch", "message"),
    [
        ("binary", lambda p, t: (p, t[1:]), r"target must have shape \(240,\)"),
        ("binary", lambda p, t: (p * torch.nan, t), "NaN at row 0"),
        ("binary", lambda p, t: (p, t, p[1:]), r"sample_weight must have shape \(240,\)"),
        ("multilabel", lambda p, t: (p.T, t.T), r"preds must have shape \(N, 4"),
        ("multiclass", lambda p, t: (p, t * 0 - 100), "the class -100 at row 0.*ignore_index"),
    ],
)
def test_invalid_batch_raises_and_leaves_state_unchanged(task, corrupt_batch, message):
    metric = seuil_torch.AUROC(task, **TASKS[task])
    expected = metric(*make_data(task))
    with pytest.raises(ValueError, match=message):
        metric.update(*corrupt_batch(*make_data(task)))
    assert metric.compute() == expected


@pytest.mark.parametrize(
    ("make_metric", "message"),
    [
        (lambda: seuil_torch.AUROC("regression"), "task must be one of"),
        (lambda: seuil_torch.AUROC("multilabel"), "num_labels must be an integer"),
        (lambda: seuil_torch.AUROC(average="mean"), "average must be"),
        (lambda: seuil_torch.BestThreshold("binary"), "rule must be"),
        (lambda: seuil_torch.BestThreshold(seuil.Cost(fn=[1, 2], fp=1)), "a cost for each row"),
    ],
)
def test_invalid_options_raise(make_metric, message):
    with pytest.raises((TypeError, ValueError), match=message):
        make_metric()


def test_forward_reset_copy_and_merge_match_roc_auc():
    preds, target = make_data("binary")
    metric, expected = seuil_torch.AUROC(), seuil.roc_auc(target, preds)
    assert metric(preds[:99], target[:99]) == seuil.roc_auc(target[:99], preds[:99])
    copies = [metric.clone(), copy.deepcopy(metric), pickle.loads(pickle.dumps(metric))]
    for instance in (metric.half().to("cpu"), *copies):
        assert instance(preds[99:], target[99:]) == seuil.roc_auc(target[99:], preds[99:])
        assert instance.compute() == expected
    metric.reset()
    metric.merge_state(update_in_batches(seuil_torch.AUROC(), preds[:99], target[:99]))
    metric.merge_state(update_in_batches(seuil_torch.AUROC(), preds[99:], target[99:]).metric_state)
    assert metric.compute() == expected


def test_metrics_work_in_metric_collection():
    preds, target = make_data("binary")
    weights = torch.arange(240.0) % 5
    collection = torchmetrics.MetricCollection(
        {
            "auc": seuil_torch.AUROC(),
            "precision": seuil_torch.AveragePrecision(),
            "cut": seuil_torch.BestThreshold(seuil.Youden()),
            "torchmetrics_auc": torchmetrics.AUROC("binary"),
        }
    ).clone(prefix="val_")
    curve = seuil.sweep(target, preds, weights)
    for _ in range(2):
        collection.update(preds[:99], target[:99], sample_weight=weights[:99])
        collection(preds[99:], target[99:], sample_weight=weights[99:])
        assert {name: float(value) for name, value in collection.compute().items()} == {
            "val_auc": curve.roc_auc(),
            "val_precision": curve.average_precision(),
            "val_cut": curve.best(seuil.Youden()).threshold,
            "val_torchmetrics_auc": pytest.approx(seuil.roc_auc(target, preds)),
        }
        collection.reset()


@pytest.mark.parametrize("task", TASKS)
def test_checkpoint_restores_state(task, tmp_path):
    preds, target = make_data(task)
    first, second = (
        torch.nn.ModuleDict({"auc": seuil_torch.AUROC(task, **TASKS[task])}) for _ in "12"
    )
    update_in_batches(first["auc"], preds[:99], target[:99])
    assert not first.state_dict()
    first["auc"].persistent(True)
    torch.save(first.state_dict(), tmp_path / "model.pt")
    second.load_state_dict(torch.load(tmp_path / "model.pt"))
    assert second["auc"].compute() == first["auc"].compute()
    actual = update_in_batches(second["auc"], preds[99:], target[99:]).compute()
    assert actual == seuil_torch.AUROC(task, **TASKS[task])(preds, target)
    with pytest.raises(ValueError, match="number of labels"):
        seuil_torch.AUROC("multilabel", num_labels=9).load_state_dict(first["auc"].state_dict())


@pytest.mark.filterwarnings("ignore")
def test_lightning_logs_metrics(tmp_path):
    lightning = pytest.importorskip("lightning")
    x, y = make_data("multilabel")[0], make_data("multilabel")[1][:, 0]

    class Model(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.layer = torch.nn.Linear(4, 1)
            self.train_auc, self.auc = seuil_torch.AUROC(), seuil_torch.AUROC()
            self.cut = seuil_torch.BestThreshold(seuil.MinSensitivity(0.9))
            self.train_auc.persistent(True)
            self.validation_logits = []

        def training_step(self, batch):
            logits = self.layer(batch[0])[:, 0]
            self.train_auc(logits, batch[1])
            self.log("train_auc", self.train_auc, on_step=True, on_epoch=True)
            return torch.nn.functional.binary_cross_entropy_with_logits(logits, batch[1].float())

        def on_validation_start(self):
            self.validation_logits.clear()

        def validation_step(self, batch):
            self.validation_logits.append(self.layer(batch[0]))
            for name in ("auc", "cut"):
                getattr(self, name).update(self.validation_logits[-1], batch[1])
                self.log(name, getattr(self, name))

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters(), 0.1)

    lightning.seed_everything(0)
    # Batches so small that some lack a class.
    loader = torch.utils.data.DataLoader(torch.utils.data.TensorDataset(x, y), 4)
    checkpoint = lightning.pytorch.callbacks.ModelCheckpoint(tmp_path, monitor="auc", mode="max")
    options = {"logger": False, "enable_progress_bar": False, "accelerator": "cpu"}
    trainer = lightning.Trainer(
        max_epochs=2, precision="bf16-mixed", callbacks=checkpoint, **options
    )
    trainer.fit(model := Model(), loader, loader)
    curve, logged = seuil.sweep(y, torch.cat(model.validation_logits)), trainer.callback_metrics
    assert logged["auc"].item() == pytest.approx(curve.roc_auc())
    assert logged["cut"].item() == curve.best(seuil.MinSensitivity(0.9)).threshold
    assert not math.isnan(logged["train_auc_epoch"])
    Model().load_state_dict(torch.load(checkpoint.best_model_path)["state_dict"])


def test_two_processes_with_uneven_shards_match_single_process(tmp_path):
    import torch_ranks

    environment = {**os.environ, "GLOO_SOCKET_IFNAME": "lo" if sys.platform == "linux" else "lo0"}
    commands = [[sys.executable, torch_ranks.__file__, rank, tmp_path] for rank in "01"]
    processes = [subprocess.Popen(command, env=environment) for command in commands]
    try:
        assert [process.wait(180) for process in processes] == [0, 0]
    finally:
        for process in processes:
            process.kill()
    expected = {
        name: metric(*torch_ranks.make_data())
        for name, metric in torch_ranks.make_metrics().items()
    }
    for rank in "01":
        actual = torch.load(tmp_path / f"{rank}.pt")
        assert len(actual) == 8
        for (_, name), value in actual.items():
            np.testing.assert_array_equal(value, expected[name.split()[0]])


def test_docstring_examples_pass():
    runner = doctest.DocTestRunner()
    for name in seuil_torch.__all__:
        for example in doctest.DocTestFinder().find(getattr(seuil_torch, name)):
            runner.run(example)
    assert runner.tries >= 12
    assert not runner.failures


@pytest.mark.parametrize("options", [{"num_labels": 3}, {"num_classes": 3}])
def test_a_column_count_needs_its_task(options):
    with pytest.raises(ValueError, match="Pass task='multiclass' or task='multilabel'"):
        seuil_torch.AUROC(**options)


def test_common_torchmetrics_options_are_accepted():
    metric = seuil_torch.AUROC("binary", num_classes=2, thresholds=None, validate_args=False)
    assert metric(torch.tensor([0.1, 0.9]), torch.tensor([0, 1])) == 1
    with pytest.raises(ValueError, match="Leave out thresholds"):
        seuil_torch.AUROC(thresholds=100)


@pytest.mark.parametrize("step", [1, -1])
def test_logits_that_sum_to_1_by_chance_are_logits_in_any_order(step):
    metric = seuil_torch.AUROC("multiclass", num_classes=2)
    for preds, target in [([0.2, 0.8], 1), ([-0.5, 0.5], 0)][::step]:
        metric.update(torch.tensor([preds]), torch.tensor([target]))
    assert metric.compute() == 0


def test_errors_name_the_arguments_of_update():
    with pytest.raises(seuil.InputError, match=r"target has .*-100.* at row 2.*ignore_index"):
        seuil_torch.AUROC().update(torch.rand(3), torch.tensor([0, 1, -100]))
    preds = torch.tensor([[math.nan, 0], [-math.inf, 0], [0, math.inf]])
    metric = seuil_torch.AUROC("multiclass", num_classes=2, ignore_index=-1)
    with pytest.raises(seuil.InputError, match="preds has the score inf at row 2"):
        metric.update(preds, torch.tensor([-1, 1, 0]))
    with pytest.raises(TypeError, match=r"a metric from seuil\.torch"):
        metric.merge_state(torchmetrics.AUROC("binary"))


def test_forward_on_a_synced_metric_raises():
    metric, batch = seuil_torch.AUROC(), make_data("binary")
    metric.update(*batch)
    metric.sync(lambda tensor, group: [tensor], distributed_available=lambda: True)
    with pytest.raises(torchmetrics.utilities.exceptions.TorchMetricsUserError, match="unsync"):
        metric(*batch)
