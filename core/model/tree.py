"""The beam tree: one key/value sequence for each stream, written in place and never reordered."""

from collections import defaultdict
from collections.abc import Sequence
from math import prod
from threading import Lock
from typing import Any, NamedTuple

import numpy as np
import torch
from cachetools import LRUCache
from numpy.typing import NDArray
from torch import Tensor

from .streams import Extension, Indices, Logits, on_device, shared_length
from .tree_attention import JointPass, TreePass
from .vocabulary import TokenIds

_REMEMBERED_BYTES = 80 * 2**20
_OPENINGS = Lock()  # cachetools' caches are not safe between threads


class Pass(NamedTuple):
    """A flat run of distinct tokens. Those at `kept` need logits, and `rows` says which of those each branch has."""

    tokens: Indices
    positions: Indices
    tree: TreePass
    kept: Indices
    rows: Indices


class TreeNetwork:
    """A network that runs on trees. It keeps the keys and values of recent prompts, to start later ones from."""

    def __init__(self, network: Any, layers: int, device: torch.device, dtype: torch.dtype) -> None:
        config = network.config.get_text_config()
        self.network, self.layers, self.device, self.dtype = network, layers, device, dtype
        self.key_heads: int = getattr(config, "num_key_value_heads", None) or config.num_attention_heads
        self.head_size: int = getattr(config, "head_dim", None) or config.hidden_size // config.num_attention_heads
        self.slot_bytes: int = 2 * self.layers * self.key_heads * self.head_size * dtype.itemsize
        self.openings: LRUCache[TokenIds, Tensor] = LRUCache(_REMEMBERED_BYTES, _charge)

    def recall(self, sequences: Sequence[TokenIds]) -> list[Tensor | None]:
        """[layers, 2, length, key heads, head size] for the longest known opening of each sequence.

        Tokens are matched, not text, since a description's last token can merge with the prompt's first.
        """
        with _OPENINGS:
            known = list(self.openings)
        recalled = []
        for sequence in sequences:
            length, opening = max(((shared_length(sequence, other), other) for other in known), default=(0, ()))
            with _OPENINGS:
                entry = self.openings.get(opening) if length else None
            recalled.append(None if entry is None else entry[:, :, :length])
        return recalled

    def can_remember(self, sequence: TokenIds) -> bool:
        return len(sequence) * self.slot_bytes <= _REMEMBERED_BYTES

    def remember(self, sequence: TokenIds, cache: Tensor) -> None:
        with _OPENINGS:
            if self.can_remember(sequence) and self.openings.get(sequence) is None:
                self.openings[sequence] = cache[:, :, : len(sequence)].clone()

    def run(self, passes: Sequence[Pass]) -> list[Logits]:
        """Reads the weights once for them all."""
        tokens, positions, trees, kept, rows = zip(*passes, strict=True)
        lengths = list(map(len, tokens))
        places = np.concatenate([own + start for own, start in zip(kept, np.cumsum([0, *lengths]), strict=False)])
        output = self.network(
            input_ids=on_device(np.concatenate(tokens)[None], self.device),
            position_ids=on_device(np.concatenate(positions)[None], self.device),
            attention_mask=trees[0].mask,  # Being 4D, it stops transformers from building one.
            logits_to_keep=0 if len(places) == sum(lengths) else on_device(places, self.device),
            use_cache=False,
            tree=trees[0] if len(trees) == 1 else JointPass(trees, lengths),
        )
        return list(map(Logits, output.logits[0].split(list(map(len, kept))), rows))


class TreeStreams:
    """Streams on a tree. `room` is the most tokens that `extend` will add to one; `remember` lists streams to keep.

    A node is a distinct sequence of tokens, and is computed once however many streams and branches reach it.
    """

    def __init__(
        self, tree_network: TreeNetwork, sequences: Sequence[TokenIds], room: int, remember: Sequence[int] = ()
    ) -> None:
        self.tree_network, self._sequences, self._remember = tree_network, sequences, remember
        self._lengths = np.array([len(sequence) for sequence in sequences])
        self._capacity = int(self._lengths.max()) + room
        shape = (tree_network.layers, 2, len(sequences), self._capacity, tree_network.key_heads, tree_network.head_size)
        self._cache = _allocate(shape, tree_network.device, tree_network.dtype)
        self._used = 0
        self._rows = np.arange(len(sequences))[:, None]
        self._nodes: Indices  # [streams, branches]
        self._visible: NDArray[np.bool_]  # [streams, branches, capacity]: the slots of each branch's tokens

    def read(self, last: int = 1) -> Logits:
        self._use(int(self._lengths.max()))
        starts = np.zeros_like(self._lengths)
        for row, known in enumerate(self.tree_network.recall([sequence[:-last] for sequence in self._sequences])):
            if known is not None:
                starts[row] = known.shape[2]
                self._cache[:, :, row, : starts[row]] = known
        # A stream with fewer new tokens than the others repeats its last, which rewrites the same slot.
        queries = np.arange((self._lengths - starts).max())
        positions = np.minimum(starts[:, None] + queries, self._lengths[:, None] - 1)
        tokens, nodes = (table[self._rows, positions] for table in _as_trie(self._sequences))
        visible = np.arange(self._used) <= positions[:, :, None]
        wanted = (self._lengths - starts)[:, None] + np.arange(-last, 0)
        (logits,) = self.tree_network.run([self._pass(tokens, positions, nodes, positions, visible, wanted)])
        self._nodes = nodes[:, -1:]
        self._visible = np.arange(self._capacity) < self._lengths[:, None, None]
        for row in self._remember:
            self.tree_network.remember(self._sequences[row], self._cache[:, :, row])
        return logits

    def extend(self, parents: Indices, tokens: Indices) -> Logits:
        return self.tree_network.run([self.extending(parents, tokens)])[0]

    def extending(self, parents: Indices, tokens: Indices) -> Pass:
        """The pass that `extend` takes, which must be run before any other of these streams."""
        width = tokens.shape[1]
        branches = np.arange(width)
        visible = self._visible[self._rows, parents]
        # Slots that no living branch sees are taken again, which keeps attention short.
        slots = np.argsort(visible.any(axis=1), axis=1, kind="stable")[:, :width]
        visible[self._rows, branches, slots] = True
        self._use(int(slots.max()) + 1)
        _, nodes = np.unique(self._nodes[self._rows, parents] << 32 | tokens, return_inverse=True)
        self._nodes, self._visible = nodes.reshape(tokens.shape), visible
        positions = np.broadcast_to(self._lengths[:, None], tokens.shape)
        self._lengths = self._lengths + 1
        return self._pass(tokens, positions, self._nodes, slots, visible[:, :, : self._used], branches)

    def keep(self, streams: Indices) -> None:
        old, shape = self._cache, self._cache.shape
        self._cache = _allocate((*shape[:2], len(streams), *shape[3:]), old.device, old.dtype)
        for row, stream in enumerate(streams.tolist()):
            self._cache[:, :, row, : self._used] = old[:, :, stream, : self._used]
        self._lengths, self._nodes, self._visible = self._lengths[streams], self._nodes[streams], self._visible[streams]
        self._rows = self._rows[: len(streams)]

    def _use(self, slots: int) -> None:
        """Slots are cleared as they come into use, since a NaN in unused memory would get through the mask."""
        if slots > self._used:
            self._cache[:, :, :, self._used : slots] = 0
            self._used = slots

    def _pass(
        self,
        tokens: Indices,
        positions: Indices,
        nodes: Indices,
        slots: Indices,
        visible: NDArray[np.bool_],
        wanted: Indices,
    ) -> Pass:
        """One pass over [streams, queries] places, with logits for the `wanted` queries of each stream."""
        device = self.tree_network.device
        query_of_token, token_of_query = _first_occurrences(nodes.ravel())
        kept, index = np.unique(token_of_query.reshape(nodes.shape)[self._rows, wanted], return_inverse=True)
        shared = len(query_of_token) < nodes.size
        mask = np.where(visible[:, None], np.float32(0), np.float32(-np.inf))
        tree = TreePass(
            self._cache,
            on_device((self._rows * self._capacity + slots).ravel(), device),
            on_device(mask, device).to(self.tree_network.dtype),
            on_device(token_of_query, device) if shared else None,
            on_device(query_of_token, device) if shared else None,
        )
        run = (tokens.ravel()[query_of_token], positions.ravel()[query_of_token])
        return Pass(*run, tree, kept, index.reshape(len(nodes), -1))


def extend_together(extensions: Sequence[Extension]) -> None:
    """Gives each its logits. Those on one network share a pass."""
    passes: dict[TreeNetwork, list[tuple[Extension, Pass]]] = defaultdict(list)
    for each in extensions:
        if isinstance(each.streams, TreeStreams):
            passes[each.streams.tree_network].append((each, each.streams.extending(each.parents, each.tokens)))
        else:
            each.logits = each.streams.extend(each.parents, each.tokens)
    for tree_network, pairs in passes.items():
        for (each, _), logits in zip(pairs, tree_network.run([own for _, own in pairs]), strict=True):
            each.logits = logits


def _charge(opening: Tensor) -> int:
    """Charging a minimum bounds the number of entries, all of which `recall` scans."""
    return max(opening.nbytes, _REMEMBERED_BYTES // 32)


def _allocate(shape: tuple[int, ...], device: torch.device, dtype: torch.dtype) -> Tensor:
    if device.type != "cpu":
        return torch.empty(shape, device=device, dtype=dtype)
    # NumPy asks the system for huge pages and torch does not, which costs a fault for every 4 KB.
    return torch.from_numpy(np.empty(prod(shape) * dtype.itemsize, dtype=np.uint8)).view(dtype).view(shape)


def _as_trie(sequences: Sequence[TokenIds]) -> tuple[Indices, Indices]:
    """Tokens and nodes, [streams, longest] each. Sequences have the same node for as long as they agree."""
    tokens, nodes = np.zeros((2, len(sequences), max(map(len, sequences))), dtype=np.int64)
    children: dict[tuple[int, int], int] = {}
    for row, sequence in enumerate(sequences):
        node = -1
        tokens[row, : len(sequence)] = sequence
        nodes[row, : len(sequence)] = [node := children.setdefault((node, token), len(children)) for token in sequence]
    return tokens, nodes


def _first_occurrences(values: Indices) -> tuple[Indices, Indices]:
    """Where each distinct value first stands, in that order, and which of those each value is."""
    _, first, inverse = np.unique(values, return_index=True, return_inverse=True)
    ordered = np.sort(first)
    return ordered, np.searchsorted(ordered, first[inverse])
