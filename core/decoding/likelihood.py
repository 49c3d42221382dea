"""How likely a model finds given text, with and without the rule."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np
import torch
from torch import Tensor

from ..model.language_model import LanguageModel
from ..model.memory import enough_memory
from ..model.streams import on_device
from ..model.vocabulary import TokenIds
from ..model.windows import batches_by_length
from .steering import Distributions, Steering


@dataclass(frozen=True)
class Rule:
    """Steering of given text. The prefixes are tokenised apart from it, and end-of-text is not banned."""

    prefixes: tuple[TokenIds, ...]
    methods: tuple[Steering, ...]
    """They share the passes through the network."""


def opening_tokens(model: LanguageModel) -> TokenIds:
    """What the tokenizer puts before every text: nothing for GPT-2, a start token for Llama or Gemma."""
    wrapped = model.vocabulary.with_special_tokens((-1,))
    return wrapped[: wrapped.index(-1)]


@enough_memory()
@torch.inference_mode()
def log_probabilities(
    model: LanguageModel, pairs: Sequence[tuple[TokenIds, TokenIds]], rule: Rule | None = None
) -> list[Tensor]:
    """For each (context, target), neither empty: [target tokens], or with a rule [1 + methods, target tokens].

    The plain row comes first. Each pair stands alone; nothing is joined. A prefix goes after the opening tokens.
    """
    results: dict[tuple[TokenIds, TokenIds], Tensor] = {}
    by_length = sorted(dict.fromkeys(pairs), key=lambda pair: len(pair[1]))
    for _, group in groupby(by_length, key=lambda pair: len(pair[1])):
        alike = list(group)
        for indices in batches_by_length([len(context) + len(target) for context, target in alike], model.device):
            batch = [alike[index] for index in indices]
            results.update(zip(batch, _batch(model, batch, rule).cpu(), strict=True))
    return [results[pair] for pair in pairs]


def _batch(model: LanguageModel, pairs: Sequence[tuple[TokenIds, TokenIds]], rule: Rule | None) -> Tensor:
    targets = torch.tensor([target for _, target in pairs], device=model.device)
    opening = opening_tokens(model)

    def distributions(prefix: TokenIds) -> tuple[Tensor, Tensor]:
        sequences = [_prefixed(context + target[:-1], prefix, opening) for context, target in pairs]
        values, rows = model.streams(sequences).read(last=targets.shape[1])
        values = values.float()
        return torch.softmax(values, dim=-1, out=values), on_device(rows, model.device)

    p, rows = distributions(())
    plain = p[rows, targets].log()
    if rule is None:
        return plain
    p = p[rows]
    p_bias = torch.zeros_like(p)
    for prefix in rule.prefixes:
        biased, rows = distributions(prefix)
        torch.maximum(p_bias, biased[rows], out=p_bias)
    given = Distributions(p.flatten(0, 1), p_bias.flatten(0, 1)[None], np.zeros((targets.numel(), 0), dtype=np.int64))
    ruled = [method(given).gather(1, targets.view(-1, 1)).view_as(targets) for method in rule.methods]
    return torch.stack([plain, *map(torch.log, ruled)], dim=1)


def _prefixed(sequence: TokenIds, prefix: TokenIds, opening: TokenIds) -> TokenIds:
    start = len(opening) if sequence[: len(opening)] == opening else 0
    return sequence[:start] + prefix + sequence[start:]
