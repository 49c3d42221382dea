"""Faster linear layers for float32 on x86 CPUs. Anywhere else a network keeps its plain layers."""

import ctypes
import mmap
import platform
import sys
from collections import Counter
from collections.abc import Callable
from functools import partial

import psutil
import torch
from torch import Tensor, nn
from transformers import GPT2LMHeadModel
from transformers.activations import NewGELUActivation
from transformers.pytorch_utils import Conv1D

_TYPICAL_ROWS = 64
_LINEAR = (nn.Linear, Conv1D)


class PackedLinear(nn.Module):
    """A linear layer whose weights stay in oneDNN's blocked layout, in place of being rearranged at every call."""

    def __init__(self, weight: Tensor, bias: Tensor | None) -> None:
        super().__init__()
        self.packed = torch.ops.mkldnn._reorder_linear_weight(weight.contiguous(), _TYPICAL_ROWS)
        self.offset = None if bias is None else bias.detach().clone()
        self.activation = ("none", "")
        self.multiply = torch.ops.mkldnn._linear_pointwise.default

    def forward(self, x: Tensor) -> Tensor:
        function, variant = self.activation
        result: Tensor = self.multiply(x, self.packed, self.offset, function, [], variant)
        return result


def can_pack() -> bool:
    """The operators are private to torch, so they must prove themselves on this version before they are used."""
    if platform.machine().lower() not in ("x86_64", "amd64"):
        return False
    weight, x = torch.arange(12.0).view(3, 4), torch.arange(8.0).view(2, 4)
    try:
        products = PackedLinear(weight, None)(x), _multiply(weight.T.contiguous(), None, True, x)
        return all(torch.allclose(product, x @ weight.T) for product in products)
    except (AttributeError, RuntimeError, TypeError):
        return False


def pack(network: nn.Module) -> bool:
    """Whether it did. It gives up the pages of the weights that it replaces, so nothing else may be using them."""
    sample = next(network.parameters())
    if sample.device.type != "cpu" or sample.dtype != torch.float32 or not can_pack():
        return False
    gpt2_head = network.lm_head.weight.data_ptr() if isinstance(network, GPT2LMHeadModel) else None

    def packed(weight: Tensor, bias: Tensor | None) -> PackedLinear:
        # GPT-2's logits lie near -100, where float32 is coarse. Taking their mean out changes no probability.
        return PackedLinear(weight - weight.mean(dim=0) if weight.data_ptr() == gpt2_head else weight, bias)

    replace_linear_layers(network, packed)
    for module in network.modules():
        widening = getattr(module, "c_fc", None)
        if isinstance(widening, PackedLinear) and isinstance(getattr(module, "act", None), NewGELUActivation):
            widening.activation = ("gelu", "tanh")
            module.act = nn.Identity()
    return True


def hasten(network: nn.Module) -> None:
    """For weights that must stay as they are: oneDNN reads them in place, which gives most of the gain of packing."""
    for parent, name in linear_layers(network) if can_pack() else ():
        layer = getattr(parent, name)
        plain = type(layer.weight) is nn.Parameter and "forward" not in vars(layer)
        if plain and layer.weight.is_cpu and layer.weight.dtype == torch.float32:
            layer.forward = partial(_multiply, layer.weight, layer.bias, isinstance(layer, Conv1D))


def _multiply(weight: Tensor, bias: Tensor | None, transposed: bool, x: Tensor) -> Tensor:
    result: Tensor = torch.ops.mkldnn._linear_pointwise.default(
        x, weight.T if transposed else weight, bias, "none", [], ""
    )
    return result


def replace_linear_layers(
    network: nn.Module, make: Callable[[Tensor, Tensor | None], nn.Module], kinds: tuple[type, ...] = _LINEAR
) -> None:
    """One at a time, so that the weights are never held twice. `make` must copy the [outputs, inputs] it is given."""
    uses = Counter(weight.data_ptr() for _, weight in network.named_parameters(remove_duplicate=False))
    for parent, name in linear_layers(network, kinds):
        layer = getattr(parent, name)
        weight = layer.weight.detach()
        setattr(parent, name, make(weight.T if isinstance(layer, Conv1D) else weight, layer.bias))
        if sys.platform == "linux" and weight.is_cpu and (uses[weight.data_ptr()] == 1 or _is_unchanged_file(weight)):
            _release(weight)


def linear_layers(network: nn.Module, kinds: tuple[type, ...] = _LINEAR) -> list[tuple[nn.Module, str]]:
    return [
        (parent, name)
        for parent in network.modules()
        for name, child in parent.named_children()
        if type(child) in kinds
    ]


def _is_unchanged_file(weight: Tensor) -> bool:
    """Such pages come back from the file when they are read, so even a tied embedding can give them up."""
    for region in psutil.Process().memory_maps(grouped=False):
        start, end = (int(address, 16) for address in region.addr.split("-"))
        if start <= weight.data_ptr() and weight.data_ptr() + weight.nbytes <= end:
            return bool(region.path.startswith("/") and region.anonymous == region.swap == 0)
    return False


def _release(weight: Tensor) -> None:
    """Weights are views of one mapped file, whose pages would stay resident for as long as any weight lives."""
    start = -(-weight.data_ptr() // mmap.PAGESIZE) * mmap.PAGESIZE
    length = (weight.data_ptr() + weight.nbytes - start) // mmap.PAGESIZE * mmap.PAGESIZE
    if weight.is_contiguous() and length > 0:
        ctypes.CDLL(None).madvise(ctypes.c_void_p(start), ctypes.c_size_t(length), mmap.MADV_DONTNEED)
