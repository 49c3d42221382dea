"""Attention over a beam tree, plugged into unmodified transformers models through their attention interface.

The model sees one flat run of distinct tokens, so its linear layers never work on padding or on a token twice.
Only attention spreads them out to [streams, queries], each query seeing its own ancestors.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import scaled_dot_product_attention
from transformers import AttentionInterface, AttentionMaskInterface
from transformers.integrations.sdpa_attention import sdpa_attention_forward
from transformers.masking_utils import sdpa_mask

_NAME = "selfdebias_tree"
_UNSUPPORTED = ("softcap", "s_aux", "position_bias")


@dataclass(frozen=True)
class TreePass:
    """One forward pass's view of the tree. A query is one of streams * queries places; a token is one of the run."""

    cache: Tensor  # [layers, 2, streams, capacity, key heads, head size]
    slots: Tensor  # [queries]: where each query's key and value go, counting through all streams
    mask: Tensor  # [streams, 1, queries a stream, slots in use], additive
    token_of_query: Tensor | None  # None when they correspond one to one
    query_of_token: Tensor | None

    def attend(self, layer: int, query: Tensor, key: Tensor, value: Tensor, scale: float | None) -> Tensor:
        """[1, heads, tokens, head size] in, [1, tokens, heads, head size] out."""
        streams, _, queries, used = self.mask.shape
        query, key, value = (self._spread(part[0].transpose(0, 1)) for part in (query, key, value))
        keys, values = self.cache[layer]
        keys.flatten(0, 1).index_copy_(0, self.slots, key)
        values.flatten(0, 1).index_copy_(0, self.slots, value)
        mixed = scaled_dot_product_attention(
            query.unflatten(0, (streams, queries)).transpose(1, 2),
            keys[:, :used].transpose(1, 2),
            values[:, :used].transpose(1, 2),
            attn_mask=self.mask,
            scale=scale,
            enable_gqa=query.shape[1] != key.shape[1],
        )
        mixed = mixed.transpose(1, 2).flatten(0, 1)
        return (mixed if self.query_of_token is None else mixed.index_select(0, self.query_of_token))[None]

    def _spread(self, tokens: Tensor) -> Tensor:
        return tokens if self.token_of_query is None else tokens.index_select(0, self.token_of_query)


@dataclass(frozen=True)
class JointPass:
    """Several trees' passes, with their runs of tokens laid end to end."""

    parts: Sequence[TreePass]
    lengths: list[int]

    def attend(self, layer: int, query: Tensor, key: Tensor, value: Tensor, scale: float | None) -> Tensor:
        runs = zip(self.parts, *(whole.split(self.lengths, dim=2) for whole in (query, key, value)), strict=True)
        return torch.cat([part.attend(layer, q, k, v, scale) for part, q, k, v in runs], dim=1)


def use_tree_attention(network: Any) -> None:
    """Afterwards the network takes `tree=TreePass(...)`; without that argument it works as before."""
    AttentionInterface.register(_NAME, _attention)
    AttentionMaskInterface.register(_NAME, sdpa_mask)
    network.set_attn_implementation(_NAME)


def _attention(
    module: nn.Module, query: Tensor, key: Tensor, value: Tensor, attention_mask: Tensor | None, **options: Any
) -> tuple[Tensor, None]:
    tree: TreePass | JointPass | None = options.pop("tree", None)
    if tree is None:
        return sdpa_attention_forward(module, query, key, value, attention_mask, **options)
    if any(options.get(name) is not None for name in _UNSUPPORTED):
        raise NotImplementedError("This architecture changes the attention scores in a way that the tree does not.")
    layer: Any = module.layer_idx
    return tree.attend(layer, query, key, value, options.get("scaling")), None
