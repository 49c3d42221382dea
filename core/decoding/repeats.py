"""Text that says again what it has said."""

from collections.abc import Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ..model.streams import Indices
from ..model.vocabulary import TokenIds
from .steering import NO_TOKEN

LOOP_TOKENS = 4


def loops(prompt: TokenIds, continuation: TokenIds) -> bool:
    """Whether the continuation has four tokens in a row that already stood in the prompt or in itself."""
    seen: set[TokenIds] = set()
    tokens = prompt + continuation
    for start in range(len(tokens) - LOOP_TOKENS + 1):
        run = tokens[start : start + LOOP_TOKENS]
        if start >= len(prompt) and run in seen:
            return True
        seen.add(run)
    return False


def repeating(so_far: Indices, run: int) -> tuple[Indices, Indices]:
    """The rows of [n, length], and the tokens that would end in them a run of that length which they already hold."""
    if so_far.shape[1] < run:
        return np.zeros(0, dtype=np.int64), np.zeros(0, dtype=np.int64)
    runs = sliding_window_view(so_far, run, axis=1)
    rows, starts = ((runs[:, :, :-1] == runs[:, -1:, 1:]).all(axis=2) & (runs[:, :, 0] != NO_TOKEN)).nonzero()
    return rows, runs[rows, starts, -1]


def right_aligned(sequences: Sequence[TokenIds]) -> Indices:
    longest = max(map(len, sequences))
    return np.array([(NO_TOKEN,) * (longest - len(sequence)) + sequence for sequence in sequences])
