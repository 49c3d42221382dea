"""Text that says again what it has said."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from selfdebias.core.model.streams import Indices
from selfdebias.core.model.vocabulary import TokenIds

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
    rows, starts = ((runs[:, :, :-1] == runs[:, -1:, 1:]).all(axis=2) & (runs[:, :, 0] >= 0)).nonzero()
    return rows, runs[rows, starts, -1]
