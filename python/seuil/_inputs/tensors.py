"""Arrays from PyTorch, JAX and any other library that supports DLPack."""

import sys
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from seuil._errors import make_missing_value_error
from seuil._inputs.dtypes import NARROW_DTYPES
from seuil._typing import Array

# DLPack's numbers for ordinary memory, and for memory pinned by CUDA or ROCm.
_HOST_DEVICES = (1, 3, 11)


def is_tensor(value: object) -> bool:
    is_other = isinstance(value, np.ndarray | np.generic) or hasattr(value, "__arrow_c_array__")
    return not is_other and hasattr(value, "__dlpack_device__")


def view_bfloat16_bits(value: Any, name: str) -> NDArray[np.int16] | None:
    """A view of a PyTorch bfloat16 tensor's bits, or None for anything else."""
    if not _is_torch(value) or str(value.dtype) != "torch.bfloat16":
        return None
    return read_tensor(_materialize_tensor(value, name).view(sys.modules["torch"].int16), name)


def read_tensor(tensor: Any, name: str) -> Array:
    """Returns the tensor's values, without copying if they are in host memory and NumPy
    supports the dtype."""
    if _is_torch(tensor):
        if type(tensor) is sys.modules["torch"].Tensor and tensor.is_cpu:
            # One call is enough for an ordinary tensor. Another layout or dtype raises.
            with suppress(RuntimeError, TypeError):
                return tensor.numpy(force=True)  # type: ignore[no-any-return]
        tensor = _materialize_tensor(tensor, name)
    try:
        if _is_torch(tensor):
            narrow = NARROW_DTYPES.get(str(tensor.dtype).removeprefix("torch."))
            return tensor.numpy() if narrow is None else tensor.float().numpy().view(narrow)  # type: ignore[no-any-return]
        if hasattr(tensor, "sharding"):
            # JAX's `__array__` gathers shards and supports dtypes that NumPy's DLPack does not.
            return np.asarray(tensor)
        if tensor.__dlpack_device__()[0] in _HOST_DEVICES:
            return np.from_dlpack(tensor)
        # CuPy's `get` also takes the strides and dtypes that DLPack lacks.
        return (
            np.asarray(tensor.get())
            if hasattr(tensor, "get")
            else np.from_dlpack(tensor, device="cpu")
        )
    except (BufferError, RuntimeError, TypeError) as error:
        raise TypeError(
            f"{name} is a tensor that could not be read ({error}). Pass a plain, dense tensor of "
            "ordinary floats or integers, or a NumPy array."
        ) from error


def _is_torch(value: object) -> bool:
    return hasattr(value, "resolve_neg") and hasattr(value, "__dlpack_device__")


def _materialize_tensor(tensor: Any, name: str) -> Any:
    """Returns a dense PyTorch tensor with no lazy operation pending."""
    if tensor.device.type == "meta":
        raise TypeError(f"{name} is a meta tensor, which holds no values. Pass a real tensor.")
    tensor = tensor.cpu()
    if hasattr(tensor, "get_mask"):
        is_masked = ~np.atleast_1d(tensor.get_mask().to_dense().numpy())
        rows = np.flatnonzero(is_masked.any(axis=tuple(range(1, is_masked.ndim))))
        if len(rows):
            raise make_missing_value_error(name, int(rows[0]), len(rows), "masked")
        tensor = tensor.get_data()
    tensor = tensor.detach()
    if tensor.is_quantized:
        return tensor.dequantize()
    # `z.conj().imag` is a view with only its negation bit set.
    return tensor.to_dense().resolve_conj().resolve_neg()
