"""The base class that adapts an accumulator to `torchmetrics.Metric`."""

from abc import abstractmethod
from collections.abc import Callable, Mapping
from typing import Any, get_args

from seuil._errors import InputError
from seuil._inputs.scalars import validate_integer, validate_option
from seuil._migrations.states import migrate_torch_metric
from seuil._sweep.sweeps import Sweeps
from seuil._typing import Array
from seuil._utils.extras import require_extra
from seuil.torch._batches import Task, read_batch, rename_error
from seuil.torch._handle import StateHandle
from seuil.torch._state import MetricState

with require_extra("torch"):
    import torch
    from torchmetrics import Metric
    from torchmetrics.utilities.distributed import gather_all_tensors
    from torchmetrics.utilities.exceptions import TorchMetricsUserError

_STATE = "counts"


class SweepMetric(Metric):  # type: ignore[misc]
    """A metric computed from the sweeps of the batches so far.

    Its registered state, `counts`, is a list of metric states that collections and wrappers can
    share and concatenate. They become one tensor of bytes when they are gathered or saved.
    """

    is_differentiable = False
    full_state_update = False
    counts: list[StateHandle]

    def __init__(
        self,
        task: Task,
        num_classes: int | None,
        num_labels: int | None,
        ignore_index: int | None,
        **options: Any,
    ) -> None:
        # Both are common in calls to torchmetrics. Input is always validated here.
        options.pop("validate_args", None)
        if options.pop("thresholds", None) is not None:
            raise ValueError("these metrics are exact at every threshold. Leave out thresholds.")
        super().__init__(**options)
        validate_option(task, "task", get_args(Task.__value__))
        columns = None
        if task == "multiclass":
            columns = validate_integer(num_classes, "num_classes", 2, 2**30)
        elif task == "multilabel":
            columns = validate_integer(num_labels, "num_labels", 1, 2**30)
        elif num_classes not in (None, 1, 2) or num_labels not in (None, 1):
            raise ValueError(
                "task is 'binary', which would pool all the columns of num_classes or num_labels. "
                "Pass task='multiclass' or task='multilabel'."
            )
        if ignore_index is not None:
            ignore_index = validate_integer(ignore_index, "ignore_index", -(2**63), 2**63 - 1)
        self.task = task
        self.ignore_index = ignore_index
        self._columns = columns
        self._gathered: MetricState | None = None
        self.add_state(_STATE, default=[], dist_reduce_fx="cat")

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(migrate_torch_metric(state, StateHandle.wrap))

    @abstractmethod
    def _compute_value(self, sweeps: Sweeps) -> float | Array:
        """The metric's value."""

    @torch.compiler.disable  # type: ignore[untyped-decorator]
    def update(self, preds: Any, target: Any, sample_weight: object = None) -> None:
        """Adds a batch, copying it from its device.

        Parameters
        ----------
        preds
            Probabilities or logits, of shape (N, ...) for a binary task and (N, labels, ...) or
            (N, classes, ...) otherwise. Multiclass logits get a softmax; other scores are used as
            they are.
        target
            0 and 1 in the shape of `preds`, or for a multiclass task the class of each row.
        sample_weight
            A weight for each of the N samples, or for each of their pixels or tokens.
        """
        self._add_batch(self._get_writable_state(), preds, target, sample_weight)

    @torch.compiler.disable  # type: ignore[untyped-decorator]
    def compute(self) -> Any:
        """The value for all the batches since `reset`, in every process.

        Returns
        -------
        Tensor
            In float64; NaN where there is no answer.
        """
        return self._to_tensor(self._gathered or self._pool_states())

    @torch.compiler.disable  # type: ignore[untyped-decorator]
    def forward(self, preds: Any, target: Any, sample_weight: object = None) -> Any:
        """Adds a batch, and gives the value for that batch alone.

        Parameters
        ----------
        preds, target, sample_weight
            As for `update`.

        Returns
        -------
        Tensor
            As from `compute`.
        """
        if self._is_synced:
            raise TorchMetricsUserError(
                "the metric is synced, so forward would lose the batch. Call unsync first."
            )
        batch_state = self._make_state()
        batch_state.has_logits = any(handle.state.has_logits for handle in self.counts)
        self._add_batch(batch_state, preds, target, sample_weight)
        # Do not mutate the old states, since other metrics of a collection may share them.
        self.counts = [StateHandle.wrap(self._pool_states(batch_state))]
        self._mark_updated()
        if self.dist_sync_on_step and self.distributed_available_fn():
            batch_state = self._gather(batch_state, self.dist_sync_fn or gather_all_tensors, None)
        self._forward_cache = self._to_tensor(batch_state)
        return self._forward_cache

    def reset(self) -> None:
        """Discards every batch."""
        # A new list, since a wrapper may have kept the old one, which `Metric.reset` would clear.
        self.counts = []
        super().reset()
        self._gathered = None

    def plot(self, val: Any = None, ax: Any = None) -> Any:
        """Plots one value or a sequence of them, as other metrics do.

        Parameters
        ----------
        val
            Results of `compute` or `forward`; by default that of `compute`.
        ax
            The Matplotlib axes to draw on.

        Returns
        -------
        tuple
            The figure and the axes.
        """
        return self._plot(val, ax)

    @property
    def metric_state(self) -> dict[str, Any]:
        """The counts so far, as one tensor of bytes."""
        return {_STATE: _pack_state(self._gathered or self._pool_states())}

    def merge_state(self, incoming_state: Any) -> None:
        """Adds the batches that another metric has seen.

        Parameters
        ----------
        incoming_state
            A metric from `seuil.torch` for the same task, or its `metric_state`.
        """
        if isinstance(incoming_state, SweepMetric):
            self._merge_metric(incoming_state)
        elif isinstance(incoming_state, Mapping) and _STATE in incoming_state:
            self._get_writable_state().merge(_unpack_state(incoming_state[_STATE]))
        else:
            raise TypeError(
                "incoming_state must be a metric from seuil.torch or its metric_state, not "
                f"{type(incoming_state).__name__}."
            )
        self._mark_updated()

    def unsync(self, should_unsync: bool = True) -> None:
        """Restores the local state of this process.

        Parameters
        ----------
        should_unsync
            False does nothing.
        """
        super().unsync(should_unsync)
        if should_unsync:
            self._gathered = None

    def _sync_dist(self, dist_sync_fn: Callable[..., Any], process_group: object = None) -> None:
        self._gathered = self._gather(self._pool_states(), dist_sync_fn, process_group)

    def _gather(
        self, local_state: MetricState, gather: Callable[..., Any], group: object
    ) -> MetricState:
        pooled = self._make_state()
        # NCCL gathers only tensors that are on the device.
        for packed in gather(
            _pack_state(local_state).to(self.device), group=group or self.process_group
        ):
            pooled.merge(_unpack_state(packed))
        return pooled

    def state_dict(self, *args: Any, **options: Any) -> Any:
        """The module's state, with the counts as one tensor of bytes if they are persistent.

        Parameters
        ----------
        *args, **options
            As for `torch.nn.Module.state_dict`.

        Returns
        -------
        dict
        """
        return torch.nn.Module.state_dict(self, *args, **options)

    def _save_to_state_dict(
        self, destination: dict[str, Any], prefix: str, keep_vars: bool
    ) -> None:
        super()._save_to_state_dict(destination, prefix, keep_vars)
        if self._persistent[_STATE]:
            destination[prefix + _STATE] = self.metric_state[_STATE]

    def _load_from_state_dict(self, state_dict: dict[str, Any], prefix: str, *rest: Any) -> None:
        if prefix + _STATE in state_dict:
            loaded = self._make_state()
            loaded.merge(_unpack_state(state_dict.pop(prefix + _STATE)))
            self.counts = [StateHandle.wrap(loaded)]
            self._mark_updated()
        super()._load_from_state_dict(state_dict, prefix, *rest)

    def _make_state(self) -> MetricState:
        return MetricState(self._columns, task=self.task)

    def _get_writable_state(self) -> MetricState:
        if not self.counts:
            self.counts = [StateHandle.wrap(self._make_state())]
        return self.counts[-1].state

    def _pool_states(self, *others: MetricState) -> MetricState:
        """Merges the states in `counts` and `others` into a new one. One state is not copied."""
        states = [*(handle.state for handle in self.counts), *others]
        if len(states) == 1:
            return states[0]
        pooled = self._make_state()
        for metric_state in states:
            pooled.merge(metric_state)
        return pooled

    def _merge_metric(self, other: SweepMetric) -> None:
        self._get_writable_state().merge(other._pool_states())

    def _mark_updated(self) -> None:
        self._computed = None
        self._update_count += 1

    def _add_batch(
        self, metric_state: MetricState, preds: object, target: object, weights: object
    ) -> None:
        batch = read_batch(
            self.task, metric_state.columns or 1, self.ignore_index, preds, target, weights
        )
        try:
            metric_state.add(batch, is_multiclass=self.task == "multiclass")
        except InputError as error:
            raise rename_error(error) from None

    def _to_tensor(self, metric_state: MetricState) -> Any:
        # Apple's GPUs have no float64.
        device = "cpu" if self.device.type == "mps" else self.device
        value = torch.tensor(
            self._compute_value(metric_state.to_sweeps()),
            dtype=torch.float64,
            device=device,
        )
        return value.squeeze()


def _pack_state(metric_state: MetricState) -> Any:
    return torch.frombuffer(metric_state.to_bytes(), dtype=torch.uint8)


def _unpack_state(packed: Any) -> MetricState:
    return MetricState.from_bytes(packed.cpu().numpy().tobytes())
