"""Lower precisions, which give up identical text to save memory, or time on hardware that is built for them."""

import ctypes
import platform
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from transformers import PreTrainedConfig
from transformers.pytorch_utils import Conv1D

from ..defaults import DEFAULT_PRECISION, PRECISIONS
from ..errors import InputError
from ..options import check_choice
from .hub import device_memory
from .memory import SMALLER_MODEL, OutOfMemoryError
from .packing import replace_linear_layers

_CPU = torch.device("cpu")


def dtype_of(precision: str, device: torch.device = _CPU) -> torch.dtype | None:
    """What to load the weights as. None is their own dtype, in which they stay on disk until they are read."""
    check_choice("precision", precision, PRECISIONS)
    if precision == DEFAULT_PRECISION:
        return torch.float32 if device.type == "cpu" else None
    return None if precision == "int8" else getattr(torch, precision)


def precision_of(network: Any) -> str:
    return str(network.dtype).removeprefix("torch.")


def check_room(name: str, auto_class: Any, config: PreTrainedConfig, precision: str, device: torch.device) -> None:
    """Before any download. A system that runs short of main memory ends the process, which leaves no error to catch."""
    with torch.device("meta"):
        weights = auto_class.from_config(config, trust_remote_code=False).num_parameters()
    dtype: Any = torch.int8 if precision == "int8" else dtype_of(precision, device) or config.dtype or torch.float32
    needed, there = weights * dtype.itemsize / 2**30, device_memory(device) / 2**30
    if needed > there and not hasattr(config, "quantization_config"):
        raise OutOfMemoryError(f"{name} needs {needed:.1f} GB of memory, and there are {there:.1f}. {SMALLER_MODEL}")


def place(network: Any, precision: str, device: torch.device) -> None:
    """Finishes a network that was loaded with `dtype_of`."""
    if precision == "int8":
        dtype = torch.float32 if device.type == "cpu" else network.dtype
        replace_linear_layers(network, partial(_quantized, dtype=dtype))
        if dtype != network.dtype:
            network.to(dtype)
    elif network.dtype != torch.float32:
        # GPT-2's transposed weights would take a kernel that is ten times slower on many CPUs.
        replace_linear_layers(network, _linear, (Conv1D,))
    network.to(device)


def _linear(weight: Tensor, bias: Tensor | None) -> nn.Linear:
    linear = nn.Linear(weight.shape[1], weight.shape[0], bias=bias is not None, device="meta")
    tensors = {
        "weight": weight.clone(memory_format=torch.contiguous_format),
        **({} if bias is None else {"bias": bias}),
    }
    linear.load_state_dict(tensors, assign=True)
    return linear.requires_grad_(False)


def _quantized(weight: Tensor, bias: Tensor | None, dtype: torch.dtype) -> nn.Linear:
    """torchao knows only nn.Linear, and a new layer leaves tied embeddings as they are."""
    try:
        from torchao.quantization import Int8WeightOnlyConfig, quantize_
    except ImportError:
        raise InputError("Precision int8 needs torchao. Install it with `pip install torchao`.") from None
    linear = _linear(weight, bias).to(dtype)
    quantize_(linear, Int8WeightOnlyConfig())
    # glibc would keep the gaps that each layer's float32 copies leave, which come to more than the float32 model.
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
    return linear
