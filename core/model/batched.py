"""Streams for what the tree cannot run: one row of a batch for each branch, on the model's own cache."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from .streams import Indices, Logits, on_device
from .vocabulary import TokenIds


class Batching(NamedTuple):
    """What a network can be trusted with. With neither, every step reads each text whole, which is always right."""

    cached: bool = False
    padded: bool = False
    """Whether sequences of different lengths can share a pass."""
    cache_ends: int | None = None
    """The length past which it counts all positions differently, so that they must be read again."""


class BatchedStreams:
    def __init__(self, network: Any, sequences: Sequence[TokenIds], device: torch.device, batching: Batching) -> None:
        groups: dict[int, list[int]] = defaultdict(list)
        for stream, sequence in enumerate(sequences):
            groups[0 if batching.padded else len(sequence)].append(stream)
        self._groups = [
            (np.array(streams), Batch(network, [sequences[stream] for stream in streams], device, batching))
            for streams in groups.values()
        ]

    def read(self, last: int = 1) -> Logits:
        return self._joined([batch.read(last) for _, batch in self._groups])

    def extend(self, parents: Indices, tokens: Indices) -> Logits:
        return self._joined([batch.extend(parents[own], tokens[own]) for own, batch in self._groups])

    def keep(self, streams: Indices) -> None:
        groups = []
        for own, batch in self._groups:
            if len(places := np.flatnonzero(np.isin(streams, own))):
                batch.keep(np.searchsorted(own, streams[places]))
                groups.append((places, batch))
        self._groups = groups

    def _joined(self, parts: Sequence[Logits]) -> Logits:
        if len(parts) == 1:
            return parts[0]
        starts = np.cumsum([0, *(len(part.values) for part in parts)])
        rows = np.concatenate([part.rows + start for part, start in zip(parts, starts, strict=False)])
        order = np.argsort(np.concatenate([own for own, _ in self._groups]))
        return Logits(torch.cat([part.values for part in parts]), rows[order])


class Batch:
    """Streams that share each pass, padded on the left. Equal branches share a row, whichever streams they are of."""

    def __init__(self, network: Any, sequences: Sequence[TokenIds], device: torch.device, batching: Batching) -> None:
        self._network, self._device, self._batching = network, device, batching
        distinct = {sequence: row for row, sequence in enumerate(dict.fromkeys(sequences))}
        longest = max(map(len, distinct))
        self._padding = np.array([longest - len(sequence) for sequence in distinct])
        self._ids = np.array([sequence[:1] * (longest - len(sequence)) + sequence for sequence in distinct], np.int64)
        self._rows = np.array([[distinct[sequence]] for sequence in sequences])  # [streams, branches]
        self.cache: Any = None

    def read(self, last: int = 1) -> Logits:
        return Logits(self._run(last), self._rows * last + np.arange(last))

    def extend(self, parents: Indices, tokens: Indices) -> Logits:
        pairs, rows = np.unique(np.take_along_axis(self._rows, parents, axis=1) << 32 | tokens, return_inverse=True)
        sources, added = np.divmod(pairs, 1 << 32)
        if self._ids.shape[1] == self._batching.cache_ends:
            self.cache = None
        if self.cache is not None and not np.array_equal(sources, np.arange(len(self._ids))):
            self.cache.reorder_cache(on_device(sources, self._device))
        self._ids, self._padding = np.column_stack([self._ids[sources], added]), self._padding[sources]
        self._rows = rows.reshape(tokens.shape)
        return Logits(self._run(1), self._rows)

    def keep(self, streams: Indices) -> None:
        """The others' rows leave the cache at the next step, when it is reordered anyway."""
        self._rows = self._rows[streams]

    def _run(self, last: int) -> Tensor:
        start = 0 if self.cache is None else -1
        positions = np.arange(self._ids.shape[1]) - self._padding[:, None]
        arrays = {"input_ids": self._ids[:, start:]}
        if self._batching.cached or self._batching.padded:
            arrays["position_ids"] = positions[:, start:].clip(min=0)
        # A purely recurrent network has left its padding behind, and would take the mask for that of the new token.
        if self._padding.any() and (self.cache is None or not all(self.cache.is_linear)):
            arrays["attention_mask"] = (positions >= 0).astype(np.int64)
        inputs = {name: on_device(array.copy(), self._device) for name, array in arrays.items()}
        if self._batching.cached:
            output = self._network(**inputs, cache=self.cache, use_cache=True, logits_to_keep=last)
            self.cache = output.cache
            if not getattr(self.cache, "layers", None):
                raise NotImplementedError("This architecture keeps its state in a way of its own.")
        else:
            output = self._network(**inputs, use_cache=False, logits_to_keep=last)
        logits: Tensor = output.logits[:, -last:].flatten(0, 1)
        return logits

    def cache_bytes(self) -> int:
        values = (value for layer in self.cache.layers for value in vars(layer).values())
        parts = (part for value in values for part in (value.values() if isinstance(value, dict) else (value,)))
        return sum(part.nbytes for part in parts if isinstance(part, Tensor))
