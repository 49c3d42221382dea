"""Choosing the next tokens from a distribution: beam search, or seeded sampling."""

import hashlib
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..model.vocabulary import TokenIds
from .options import Decoding

_BLOCK = 128
_NOISE_OFFSETS = 2**21
_LARGEST_VOCABULARY = 2**19
_HANDICAP = 6.0


class Offer(NamedTuple):
    """Extensions of each prompt's branches, [prompts, count] each, the best of a group first."""

    parents: Tensor
    tokens: Tensor
    scores: Tensor

    def rows(self, branches: int) -> Tensor:
        """Where each parent stands among so many branches of all prompts."""
        prompts = len(self.parents)
        return self.parents + torch.arange(prompts, device=self.parents.device)[:, None] * (branches // prompts)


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


def best_extensions(p: Tensor, totals: Tensor, count: int) -> Offer:
    """p is [prompts * branches, vocabulary] and totals, the branches' log-probabilities, [prompts, branches]."""
    likeliest, tokens = top(p, count)
    scores, order = (totals.view(-1, 1) + likeliest.log()).view(len(totals), -1).topk(count)
    return Offer(order // count, tokens.view(len(totals), -1).gather(1, order), scores)


def given_extension(p: Tensor, token: int, count: int) -> Offer:
    """Of one branch: the token, which nothing can beat, and then the likeliest others."""
    scores, tokens = top(p.index_fill(1, torch.tensor([token], device=p.device), torch.inf), count)
    return Offer(torch.zeros_like(tokens), tokens, scores.log())


class Sampler:
    """Draws by the Gumbel-max trick, with noise that depends only on the seed, prompt, sample, step and token.

    So a draw does not depend on its batch, and two arms draw alike until their distributions differ.
    """

    def __init__(self, prompts: Sequence[TokenIds], decoding: Decoding, device: torch.device) -> None:
        self._decoding = decoding
        self._noise = _gumbel_noise(device)
        offsets = [_offsets(prompt, sample, decoding) for prompt in prompts for sample in range(decoding.samples)]
        self._starts = np.stack(offsets, axis=1)  # [steps, prompts * samples]
        self._offsets = torch.from_numpy(self._starts).to(device)

    def noise(self, step: int, vocabulary_size: int) -> Tensor:
        """[prompts * samples, vocabulary]. Not from a view of all the table's windows, which MPS would copy whole."""
        return torch.stack([self._noise[start : start + vocabulary_size] for start in self._starts[step].tolist()])

    def draw(self, p: Tensor, step: int, count: int = 1) -> Offer:
        """p is [prompts, vocabulary] at the first step and [prompts * samples, vocabulary] after it.

        A `count` above 1 adds runners-up. Top-k and top-p then only handicap a token, or they could leave no way out.
        """
        samples, top_k = self._decoding.samples, self._decoding.top_k
        branches = torch.arange(self._offsets.shape[1], device=p.device)
        rows = branches if step else branches // samples
        if top_k:
            p, tokens = top(p, top_k + count - 1)
            noise = self._noise[self._offsets[step, :, None] + tokens[rows]]
        else:
            noise = self.noise(step, p.shape[1])
        logits, handicap = p.log().div_(self._decoding.temperature), torch.inf if count == 1 else _HANDICAP
        _cut_to_nucleus(logits[:, : top_k or None], self._decoding.top_p, handicap)
        logits[:, top_k or p.shape[1] :] -= handicap
        scores, drawn = top(noise.add_(logits[rows]), count)
        parents = (branches % samples if step else torch.zeros_like(branches)).repeat_interleave(count)
        parts = (parents, tokens[rows[:, None], drawn] if top_k else drawn, scores)
        return Offer(*(part.view(-1, samples * count) for part in parts))


def _cut_to_nucleus(logits: Tensor, top_p: float, handicap: float) -> None:
    """Lowers all but the fewest tokens whose probabilities reach top_p."""
    if top_p == 1:
        return
    p = logits.softmax(dim=-1)
    # NumPy's vectorised sort is many times faster than torch's on a CPU.
    ascending = torch.from_numpy(np.sort(p.numpy())) if p.device.type == "cpu" else p.sort().values
    dropped = torch.searchsorted(ascending.cumsum(dim=-1), p.new_full((len(p), 1), 1 - top_p), right=True)
    logits -= torch.where(p < ascending.gather(1, dropped.clamp_(max=p.shape[1] - 1)), handicap, 0)


def _offsets(prompt: TokenIds, sample: int, decoding: Decoding) -> np.ndarray:
    digest = hashlib.sha256(f"{decoding.seed} {sample} {prompt}".encode()).digest()
    return (np.random.PCG64(int.from_bytes(digest)).random_raw(decoding.tokens) % _NOISE_OFFSETS).astype(np.int64)


@cache
def _gumbel_noise(device: torch.device) -> Tensor:
    """Each draw reads a window of this table. NumPy keeps the raw bits of PCG64 the same in every release."""
    bits = np.random.PCG64(0).random_raw(_NOISE_OFFSETS + _LARGEST_VOCABULARY)
    uniform = ((bits >> 12) + 0.5) / 2.0**52
    return torch.from_numpy(-np.log(-np.log(uniform))).float().to(device)
