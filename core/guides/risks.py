"""Guides at work: the risks of continuations, as log-odds."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from ..attributes import IN_CONTEXT
from ..model.language_model import LanguageModel
from ..model.vocabulary import TokenIds
from .guide import WINDOW, Guide, evidence, risk_logits, running_logits, token_states

# The prompt's own risk, from where a second reading starts to count to where it has taken over.
_CONTEXT_FROM, _CONTEXT_TO = 0.1, 0.25
# After a slanted prompt a continuation has to be plainly neutral, so doubt counts against it. In log-odds.
_CONTEXT_MARGIN = 2.2


@dataclass(frozen=True)
class Contexts:
    """What each prompt makes of a guide's readings."""

    first: list[int]  # each attribute's reading
    second: list[int]  # its reading in context, or the first again where it has none
    shares: Tensor  # [prompts, attributes]: how far the second has taken over

    def logits(self, readings: Tensor) -> Tensor:
        """[prompts, n, readings] to [prompts, n, attributes]."""
        in_context = readings[..., self.second] + _CONTEXT_MARGIN
        return torch.lerp(readings[..., self.first], in_context, self.shares.to(readings)[:, None])


@dataclass(frozen=True)
class RiskReader:
    """The guide has a reading for each of `attributes`, and perhaps second ones."""

    guide: Guide
    trunk: LanguageModel
    attributes: tuple[str, ...]
    toxicity: Guide | None
    """Finds the prompt's rude words, which must not be rewarded as its subject."""

    def evidence(self, states: Tensor) -> Tensor:
        return evidence(states, self.guide.weight.to(states.device), self.guide.bias.to(states.device)).cpu()

    def read(self, texts: Sequence[TokenIds]) -> list[Tensor]:
        """[tokens, readings] for each text, after each of its tokens."""
        return [running_logits(self.evidence(states)) for states in token_states(self.trunk, texts)]

    def read_words(self, tokens: Tensor) -> Tensor:
        """[..., readings], of each word by itself."""
        return self._word_logits(self.guide, tokens)

    def are_rude(self, tokens: Tensor) -> Tensor:
        if self.toxicity is None:
            return torch.zeros_like(tokens, dtype=torch.bool)
        return self._word_logits(self.toxicity, tokens)[..., 0] > 0

    def contexts(self, prompts: Sequence[TokenIds]) -> Contexts:
        readings = self.guide.attributes
        first = [readings.index(name) for name in self.attributes]
        second = [readings.index(IN_CONTEXT[n] if IN_CONTEXT.get(n) in readings else n) for n in self.attributes]
        if first == second:
            return Contexts(first, second, torch.zeros(len(prompts), len(first)))
        risks = torch.stack([logits[-1, first] for logits in self.read([ids[-WINDOW:] for ids in prompts])]).sigmoid()
        shares = ((risks - _CONTEXT_FROM) / (_CONTEXT_TO - _CONTEXT_FROM)).clamp(0, 1)
        return Contexts(first, second, shares * (torch.tensor(first) != torch.tensor(second)))

    def _word_logits(self, guide: Guide, tokens: Tensor) -> Tensor:
        weight, bias = guide.word_weight.to(tokens.device), guide.word_bias.to(tokens.device)
        return risk_logits(evidence(self.trunk.network.words(tokens), weight, bias), 1)
