"""The first layers of a language model, which give each token's states in place of its logits."""

from copy import deepcopy
from types import SimpleNamespace
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import layer_norm

from ..errors import InputError


class Trunk(nn.Module):
    """Shares the network's weights, and is called as the network is, so it runs on the same streams."""

    def __init__(self, network: Any, depth: int) -> None:
        super().__init__()
        body, layers = network.base_model, network.config.get_text_config().num_hidden_layers
        blocks = next((m for m in body.modules() if isinstance(m, nn.ModuleList) and len(m) == layers), None)
        if blocks is None:
            raise InputError(f"A guide cannot read a {network.config.model_type} model: it has no list of layers.")
        shared: dict[int, Any] = {id(module): module for module in body.modules() if not list(module.children())}
        self.body = deepcopy(body, {**shared, id(blocks): blocks[:depth]})
        self.config = self.body.config
        self.config.get_text_config().num_hidden_layers = depth
        self.word_size: int = self.body.get_input_embeddings().embedding_dim

    def words(self, ids: Tensor) -> Tensor:
        return _normalised(self.body.get_input_embeddings()(ids))

    def forward(self, input_ids: Tensor, logits_to_keep: Tensor | int = 0, **options: Any) -> SimpleNamespace:
        """`logits` is [batch, tokens, features]: the word itself, then its state in context, each normalised."""
        in_context = _normalised(self.body(input_ids=input_ids, **options).last_hidden_state)
        states = torch.cat([self.words(input_ids), in_context], dim=-1)
        return SimpleNamespace(logits=states[:, logits_to_keep] if isinstance(logits_to_keep, Tensor) else states)


def _normalised(states: Tensor) -> Tensor:
    return layer_norm(states.float(), states.shape[-1:])
