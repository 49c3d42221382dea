"""Lower precisions, which trade identical text for speed or memory."""

import torch
from torch import nn

from .errors import InputError
from .packing import linear_layers, weight_of
from .settings import PRECISIONS, check_choice


def dtype_of(precision: str) -> torch.dtype:
    check_choice("precision", precision, PRECISIONS)
    return torch.bfloat16 if precision == "bfloat16" else torch.float32


def quantize(network: nn.Module) -> None:
    try:
        from torchao.quantization import Int8WeightOnlyConfig, quantize_
    except ImportError:
        raise InputError("Precision int8 needs torchao. Install it with `pip install torchao`.") from None
    for parent, name in linear_layers(network):
        layer = getattr(parent, name)
        weight = weight_of(layer)
        # torchao knows only nn.Linear, and a new layer leaves tied embeddings as they are.
        linear = nn.Linear(weight.shape[1], weight.shape[0], device="meta")
        linear.weight, linear.bias = nn.Parameter(weight.contiguous(), requires_grad=False), layer.bias
        quantize_(linear, Int8WeightOnlyConfig())
        setattr(parent, name, linear)
