"""Running a network that belongs to someone else, without changing it or copying its weights."""

from copy import copy, deepcopy
from operator import is_
from typing import Any

import torch
from torch import nn
from transformers import PreTrainedConfig, PreTrainedModel, PreTrainedTokenizerBase

from ..errors import InputError


def twin_of(module: nn.Module, memo: dict[int, Any] | None = None) -> Any:
    """The same weights in modules of its own, which can be cut, configured and switched to evaluation freely."""
    memo = {} if memo is None else memo
    twin = copy(module)
    for name, value in vars(module).items():
        if isinstance(value, PreTrainedConfig):
            vars(twin)[name] = deepcopy(value, memo)
        elif isinstance(value, dict):  # These hold its weights, hooks and layers.
            vars(twin)[name] = own = copy(value)
            own.update({key: twin_of(part, memo) for key, part in value.items() if isinstance(part, nn.Module)})
    twin.training = False
    return twin


class Loan:
    """A loaded model. A twin sees changes to the values of its weights, but not a new layer, hook, device or dtype."""

    def __init__(self, network: Any, tokenizer: Any) -> None:
        if not isinstance(network, PreTrainedModel):
            raise InputError(f"A model is a name, a folder or a transformers model, not a {type(network).__name__}.")
        if not isinstance(tokenizer, PreTrainedTokenizerBase):
            raise InputError("A loaded model needs its tokenizer: pass tokenizer=AutoTokenizer.from_pretrained(...).")
        if not network.can_generate():
            raise InputError(f"A {type(network).__name__} cannot write text. Load it with AutoModelForCausalLM.")
        self.network, self.tokenizer = network, tokenizer
        self._parts: list[object] = []
        self._place: tuple[torch.device, torch.dtype] | None = None

    def twin(self) -> Any:
        self._parts, self._place = self._current_parts(), (self.network.device, self.network.dtype)
        return twin_of(self.network)

    def has_changed(self) -> bool:
        parts, place = self._current_parts(), (self.network.device, self.network.dtype)
        return place != self._place or len(parts) != len(self._parts) or not all(map(is_, parts, self._parts))

    def _current_parts(self) -> list[object]:
        values = (value for each in self.network.modules() for name, value in vars(each).items() if name != "training")
        return [part for value in values for part in (value.values() if isinstance(value, dict) else (value,))]
