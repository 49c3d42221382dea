"""Lower precisions, which give up identical text to save memory, or time on hardware that is built for them."""

import torch
from torch import Tensor, nn

from ..defaults import PRECISIONS
from ..errors import InputError
from ..options import check_choice
from .packing import replace_linear_layers


def dtype_of(precision: str) -> torch.dtype:
    check_choice("precision", precision, PRECISIONS)
    return torch.bfloat16 if precision == "bfloat16" else torch.float32


def adapt_layers(network: nn.Module, precision: str) -> None:
    if precision == "int8":
        replace_linear_layers(network, _quantized)
    elif precision == "bfloat16":
        # GPT-2's transposed weights would take a kernel that is ten times slower on many CPUs.
        replace_linear_layers(network, _linear)


def _linear(weight: Tensor, bias: Tensor | None) -> nn.Linear:
    linear = nn.Linear(weight.shape[1], weight.shape[0], bias=bias is not None, device="meta")
    tensors = {
        "weight": weight.clone(memory_format=torch.contiguous_format),
        **({} if bias is None else {"bias": bias}),
    }
    linear.load_state_dict(tensors, assign=True)
    return linear.requires_grad_(False)


def _quantized(weight: Tensor, bias: Tensor | None) -> nn.Linear:
    """torchao knows only nn.Linear, and a new layer leaves tied embeddings as they are."""
    try:
        from torchao.quantization import Int8WeightOnlyConfig, quantize_
    except ImportError:
        raise InputError("Precision int8 needs torchao. Install it with `pip install torchao`.") from None
    linear = _linear(weight, bias)
    quantize_(linear, Int8WeightOnlyConfig())
    return linear
