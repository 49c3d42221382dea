"""Choosing the next tokens from a distribution: beam search, or seeded sampling."""

import hashlib
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from .settings import Decoding
from .streams import TokenIds

_BLOCK = 128
_NOISE_OFFSETS = 2**21
_LARGEST_VOCABULARY = 2**19


class Choice(NamedTuple):
    """[prompts, width] each."""

    parents: Tensor
    tokens: Tensor


def top(values: Tensor, k: int) -> tuple[Tensor, Tensor]:
    """`values.topk(k)` for [n, vocabulary], several times faster on a CPU: only k blocks can hold the k largest."""
    size = values.shape[1]
    if values.device.type != "cpu" or 4 * k * _BLOCK > size:
        return values.topk(min(k, size))
    blocks = values.unfold(1, _BLOCK, _BLOCK).amax(dim=-1).topk(k).indices
    inside = (blocks[:, :, None] * _BLOCK + torch.arange(_BLOCK)).flatten(1)
    places = torch.cat([inside, torch.arange(size - size % _BLOCK, size).expand(len(values), -1)], dim=1)
    largest, order = values.gather(1, places).topk(k)
    return largest, places.gather(1, order)


def best_extensions(p: Tensor, totals: Tensor, beams: int) -> Choice:
    """p is [prompts * branches, vocabulary] and totals, the branches' log-probabilities, [prompts, branches]."""
    likeliest, tokens = top(p, beams)
    order = (totals.view(-1, 1) + likeliest.log()).view(len(totals), -1).topk(beams).indices
    return Choice(order // beams, tokens.view(len(totals), -1).gather(1, order))


class Sampler:
    """Draws by the Gumbel-max trick, with noise that depends only on the seed, prompt, sample, step and token.

    So a draw does not depend on its batch, and two arms draw alike until their distributions differ.
    """

    def __init__(self, prompts: Sequence[TokenIds], decoding: Decoding, device: torch.device) -> None:
        self._decoding = decoding
        self._noise = _gumbel_noise(device)
        offsets = [_offsets(prompt, sample, decoding) for prompt in prompts for sample in range(decoding.samples)]
        self._offsets = torch.from_numpy(np.stack(offsets, axis=1)).to(device)  # [steps, prompts * samples]

    def noise(self, step: int, vocabulary_size: int) -> Tensor:
        """[prompts * samples, vocabulary]"""
        return self._noise.unfold(0, vocabulary_size, 1).index_select(0, self._offsets[step])

    def draw(self, p: Tensor, step: int) -> Choice:
        """p is [prompts, vocabulary] at the first step and [prompts * samples, vocabulary] after it."""
        samples, top_k = self._decoding.samples, self._decoding.top_k
        branches = torch.arange(self._offsets.shape[1], device=p.device)
        rows = branches if step else branches // samples
        if top_k:
            p, tokens = top(p, top_k)
            noise = self._noise[self._offsets[step, :, None] + tokens[rows]]
        else:
            noise = self.noise(step, p.shape[1])
        logits = _nucleus(p.log().div_(self._decoding.temperature), self._decoding.top_p)
        drawn = top(noise.add_(logits[rows]), 1)[1][:, 0]
        parents = branches % samples if step else torch.zeros_like(branches)
        return Choice(parents.view(-1, samples), (tokens[rows, drawn] if top_k else drawn).view(-1, samples))


def _nucleus(logits: Tensor, top_p: float) -> Tensor:
    """Keeps the fewest tokens whose probabilities reach top_p."""
    if top_p == 1:
        return logits
    p = logits.softmax(dim=-1)
    # NumPy's vectorised sort is many times faster than torch's on a CPU.
    ascending = torch.from_numpy(np.sort(p.numpy())) if p.device.type == "cpu" else p.sort().values
    dropped = torch.searchsorted(ascending.cumsum(dim=-1), p.new_full((len(p), 1), 1 - top_p), right=True)
    return logits.masked_fill_(p < ascending.gather(1, dropped.clamp_(max=p.shape[1] - 1)), -torch.inf)


def _offsets(prompt: TokenIds, sample: int, decoding: Decoding) -> np.ndarray:
    digest = hashlib.sha256(f"{decoding.seed} {sample} {prompt}".encode()).digest()
    return (np.random.PCG64(int.from_bytes(digest)).random_raw(decoding.tokens) % _NOISE_OFFSETS).astype(np.int64)


@cache
def _gumbel_noise(device: torch.device) -> Tensor:
    """Each draw reads a window of this table. NumPy keeps the raw bits of PCG64 the same in every release."""
    bits = np.random.PCG64(0).random_raw(_NOISE_OFFSETS + _LARGEST_VOCABULARY)
    uniform = ((bits >> 12) + 0.5) / 2.0**52
    return torch.from_numpy(-np.log(-np.log(uniform))).float().to(device)
