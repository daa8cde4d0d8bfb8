"""A tensor that wraps a `MetricState`, since torchmetrics requires each state to be a tensor."""

import math
from copy import deepcopy
from typing import Any, Self

from seuil._utils.extras import require_extra
from seuil._utils.records import InternalRecord
from seuil.torch._state import MetricState

with require_extra("torch"):
    import torch


class StateHandle(torch.Tensor, InternalRecord, tag="metric state handle"):  # type: ignore[misc]
    """A scalar that refers to a metric state, also after it is moved, detached or cloned.

    Its value is NaN, so that `MetricCollection` never infers that two states are equal.
    """

    state: MetricState

    @classmethod
    def wrap(cls, metric_state: MetricState) -> Self:
        handle: Self = torch.tensor(math.nan, device="cpu").as_subclass(cls)
        handle.state = metric_state
        return handle

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        return cls.wrap(state["state"])

    def __reduce_ex__(self, protocol: object) -> tuple[Any, ...]:
        return InternalRecord.__reduce__(self)

    def _export_fields(self) -> dict[str, Any]:
        return {"state": self.state}

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return type(self).wrap(deepcopy(self.state, memo))

    @classmethod
    def __torch_function__(
        cls, function: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        result = super().__torch_function__(function, types, args, kwargs)
        if (
            isinstance(result, cls)
            and args
            and hasattr(args[0], "state")
            and not hasattr(result, "state")
        ):
            result.state = args[0].state
        return result
