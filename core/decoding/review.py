"""A step of the search for a method that wants to see its candidates before they are chosen."""

from collections.abc import Callable

import torch
from torch import Tensor

from ..model.streams import Extension
from ..results import Token
from .options import Decoding
from .selection import Offer
from .steering import Critic

_WIDEST_FACTOR = 40


class Review:
    """Beams compete in one group of candidates; each sample is a group of its own."""

    def __init__(self, critic: Critic, decoding: Decoding, wanted: int) -> None:
        self._critic, self._groups = critic, decoding.samples or 1
        self._kept_a_group, self._candidates = min(wanted // self._groups, critic.candidates), critic.candidates
        self._steps: list[tuple[Tensor, Tensor]] = []
        self._offer: Offer
        self._on_host: Offer

    def propose(self, weights: Tensor, make_offer: Callable[[int], Offer]) -> Extension | None:
        """Draws up the candidates. What it returns must have its logits before `choose`."""
        self._critic.weigh(weights)
        self._offer = make_offer(self._candidates)
        self._on_host = Offer(*(part.cpu() for part in self._offer))
        return self._critic.look_ahead(self._on_host.parents, self._on_host.tokens)

    def choose(self, weights: Tensor) -> tuple[Offer, Tensor]:
        """The candidates to keep, and the log of their weights after the review. Turns `weights` into p', in place."""
        offer, (parents, tokens, scores) = self._offer, self._on_host
        log_alpha = self._critic.review(parents, tokens)
        places = (scores + log_alpha).unflatten(1, (self._groups, -1)).topk(self._kept_a_group).indices
        kept = (places + torch.arange(self._groups)[:, None] * self._candidates).flatten(1)
        self._steps.append((kept, scores))
        kept, log_alpha = kept.to(weights.device), log_alpha.to(weights.device)
        offered = (offer.rows(len(weights)), offer.tokens)
        log_weights = weights[offered].log() + log_alpha
        weights[offered] *= log_alpha.clamp(-_WIDEST_FACTOR, _WIDEST_FACTOR).exp()
        weights /= weights.sum(dim=-1, keepdim=True)
        return Offer(*(part.gather(1, kept) for part in offer)), log_weights.gather(1, kept)

    def keep(self, places: list[int]) -> None:
        """Which of the candidates from `choose` go on."""
        self._critic.keep(self._steps[-1][0][:, places])

    def explain(self, token: Token, step: int, prompt: int, branch: int) -> Token:
        """For a branch of the first group."""
        kept, scores = (part[prompt].tolist() for part in self._steps[step])
        weakest = min(scores[candidate] for candidate in kept[: self._kept_a_group])
        passed_over = [c for c in range(self._candidates) if c not in kept and scores[c] > weakest]
        return self._critic.explain(token, step, prompt, kept[branch], passed_over)
