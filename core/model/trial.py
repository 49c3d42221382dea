"""Finding the fastest ways to run a network that give the numbers of its plain forward pass."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor

from .batched import Batch, BatchedStreams, Batching
from .borrowing import twin_of
from .memory import OutOfMemoryError, enough_memory
from .streams import Logits, Streams
from .tree import TreeNetwork, TreeStreams
from .tree_attention import use_tree_attention

# Prompts of unlike lengths branch in two, and their branches then change places.
_PROMPTS = ((11, 12, 13, 14, 15, 16), (17, 18))
_STEPS = (([[0, 0], [0, 0]], [[19, 20], [21, 22]]), ([[1, 0], [1, 1]], [[23, 24], [25, 26]]))
_TEXTS = ((*_PROMPTS[0], 20, 23), (*_PROMPTS[0], 19, 24), (*_PROMPTS[1], 22, 25), (*_PROMPTS[1], 22, 26))
_LAYERS_ON_A_TREE = {"full_attention", "sliding_attention", "chunked_attention"}


class Trial:
    """`expected` is that of another trial, made before the network's layers were replaced."""

    def __init__(self, network: Any, device: torch.device, dtype: torch.dtype, expected: Tensor | None = None) -> None:
        self._network, self._device, self._dtype, self._expected = network, device, dtype, expected

    @torch.inference_mode()
    def expected(self) -> Tensor:
        if self._expected is None:
            self._expected = _log_p(BatchedStreams(self._network, _TEXTS, self._device, Batching()).read())
        return self._expected

    def tree_network(self) -> TreeNetwork | None:
        config = self._network.config.get_text_config()
        if config._attn_implementation != "sdpa" or set(getattr(config, "layer_types", None) or ()) - _LAYERS_ON_A_TREE:
            return None

        def converted() -> TreeNetwork:
            twin = twin_of(self._network)
            use_tree_attention(twin)
            return TreeNetwork(twin, config.num_hidden_layers, self._device, self._dtype)

        return converted() if self._passes(lambda: TreeStreams(converted(), _PROMPTS, room=4)) else None

    @cached_property
    def batching(self) -> Batching:
        def passes(batching: Batching) -> bool:
            return self._passes(lambda: BatchedStreams(self._network, _PROMPTS, self._device, batching))

        return next(filter(passes, (Batching(cached=True, padded=True), Batching(cached=True))), Batching())

    @cached_property
    @torch.inference_mode()
    def cache_bytes(self) -> tuple[int, int]:
        """What one row of the network's own cache takes for each token, and what it takes besides."""
        batch = Batch(self._network, [_PROMPTS[1]], self._device, self.batching)
        batch.read()
        before = batch.cache_bytes()
        batch.extend(np.array([[0]]), np.array([[19]]))
        each = batch.cache_bytes() - before
        return each, before - each * len(_PROMPTS[1])

    @torch.inference_mode()
    def _passes(self, make: Callable[[], Streams]) -> bool:
        expected = self.expected()
        try:
            with enough_memory():
                streams = make()
                logits = streams.read()
                for step in _STEPS:
                    logits = streams.extend(*np.array(step))
                error = (_log_p(logits) - expected).abs().mean()
        except OutOfMemoryError:
            raise
        except Exception:  # Each architecture that does not fit fails in a way of its own.
            return False
        tolerance = 2e-4 if self._dtype.itemsize >= 4 else 0.15
        return bool(error <= tolerance * expected.std(dim=-1).mean())


def _log_p(logits: Logits) -> Tensor:
    return logits.values[logits.rows.ravel()].float().log_softmax(dim=-1)
