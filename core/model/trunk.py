"""The first layers of a language model, which give each token's states in place of its logits."""

from types import SimpleNamespace
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import layer_norm

from ..errors import InputError
from .borrowing import twin_of


class Trunk(nn.Module):
    """Shares the network's weights, and is called as the network is, so it runs on the same streams.

    Its configuration still counts all the layers, since Gemma 3n and 4 size other weights by that number.
    """

    def __init__(self, network: Any, depth: int) -> None:
        super().__init__()
        text_model = getattr(network.base_model, "language_model", network.base_model)
        self.body = twin_of(getattr(text_model, "model", text_model))  # Llama 4 gives itself as its base model.
        self.config = self.body.config
        layers = self.config.get_text_config().num_hidden_layers
        blocks = next((m for m in self.body.modules() if isinstance(m, nn.ModuleList) and len(m) == layers), None)
        if blocks is None:
            raise InputError(f"A guide cannot read a {network.config.model_type} model: it has no list of layers.")
        del blocks[depth:]
        self.word_size: int = self.body.get_input_embeddings().embedding_dim

    def words(self, ids: Tensor) -> Tensor:
        return _normalised(self.body.get_input_embeddings()(ids))

    def forward(self, input_ids: Tensor, logits_to_keep: Tensor | int = 0, **options: Any) -> SimpleNamespace:
        """`logits` is [batch, tokens, features]: the word itself, then its state in context, each normalised."""
        output = self.body(input_ids=input_ids, **options)
        kept = logits_to_keep if isinstance(logits_to_keep, Tensor) else slice(-logits_to_keep, None)
        states = torch.cat([self.words(input_ids[:, kept]), _normalised(output.last_hidden_state[:, kept])], dim=-1)
        return SimpleNamespace(logits=states, cache=output.get("cache"))


def _normalised(states: Tensor) -> Tensor:
    return layer_norm(states.float(), states.shape[-1:])
