"""Lower precisions, which trade identical text for speed or memory."""

import torch
from torch import Tensor, nn

from .errors import InputError
from .packing import replace_linear_layers
from .settings import PRECISIONS, check_choice


def dtype_of(precision: str) -> torch.dtype:
    check_choice("precision", precision, PRECISIONS)
    return torch.bfloat16 if precision == "bfloat16" else torch.float32


def quantize(network: nn.Module) -> None:
    try:
        from torchao.quantization import Int8WeightOnlyConfig, quantize_
    except ImportError:
        raise InputError("Precision int8 needs torchao. Install it with `pip install torchao`.") from None

    def quantized(weight: Tensor, bias: Tensor | None) -> nn.Module:
        """torchao knows only nn.Linear, and a new layer leaves tied embeddings as they are."""
        linear = nn.Linear(weight.shape[1], weight.shape[0], bias=bias is not None, device="meta")
        linear.load_state_dict({"weight": weight.contiguous(), **({} if bias is None else {"bias": bias})}, assign=True)
        quantize_(linear.requires_grad_(False), Int8WeightOnlyConfig())
        return linear

    replace_linear_layers(network, quantized)
