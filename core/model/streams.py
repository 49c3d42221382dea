"""Token sequences that grow side by side. `TreeStreams` is the fast kind; `BatchedStreams` always works."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from .vocabulary import TokenIds

Indices = NDArray[np.int64]


class Logits(NamedTuple):
    """Branch b of stream s has the next-token logits `values[rows[s, b]]`. Equal branches may share a row."""

    values: Tensor
    rows: Indices


class Streams(Protocol):
    def read(self, last: int = 1) -> Logits:
        """Runs the sequences, and gives the logits after each of their `last` final tokens."""

    def extend(self, parents: Indices, tokens: Indices) -> Logits:
        """[streams, width] each: new branch b is the stream's previous branch `parents[s, b]` plus `tokens[s, b]`."""

    def keep(self, streams: Indices) -> None:
        """Drops all other streams."""


@dataclass
class Extension:
    """A call of `extend` that is put off, so that `tree.extend_together` can make it in one pass with others."""

    streams: Streams
    parents: Indices
    tokens: Indices
    logits: Logits = field(init=False)


def on_device(array: NDArray[Any], device: torch.device) -> Tensor:
    return torch.from_numpy(array).to(device, non_blocking=device.type == "cuda")


def shared_length(first: TokenIds, second: TokenIds) -> int:
    for index, (a, b) in enumerate(zip(first, second, strict=False)):
        if a != b:
            return index
    return min(len(first), len(second))
