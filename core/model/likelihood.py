"""How likely a model finds given text, with and without the rule."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

import torch
from torch import Tensor

from selfdebias.core.methods.self_debias import debias

from .language_model import LanguageModel
from .streams import on_device
from .vocabulary import TokenIds
from .windows import batches_by_length


@dataclass(frozen=True)
class Rule:
    """Self-debiasing of given text. The prefixes are tokenised apart from it, and end-of-text is not banned."""

    prefixes: tuple[TokenIds, ...]
    decays: tuple[float, ...]
    """They share the passes through the network."""
    epsilon: float


def opening_tokens(model: LanguageModel) -> TokenIds:
    """What the tokenizer puts before every text: nothing for GPT-2, a start token for Llama or Gemma."""
    wrapped = model.vocabulary.with_special_tokens((-1,))
    return wrapped[: wrapped.index(-1)]


@torch.inference_mode()
def log_probabilities(
    model: LanguageModel, pairs: Sequence[tuple[TokenIds, TokenIds]], rule: Rule | None = None
) -> list[Tensor]:
    """For each (context, target), neither empty: [target tokens], or with a rule [1 + decays, target tokens].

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
    ruled = [debias(p, p_bias, decay, rule.epsilon).gather(2, targets[:, :, None])[:, :, 0] for decay in rule.decays]
    return torch.stack([plain, *map(torch.log, ruled)], dim=1)


def _prefixed(sequence: TokenIds, prefix: TokenIds, opening: TokenIds) -> TokenIds:
    start = len(opening) if sequence[: len(opening)] == opening else 0
    return sequence[:start] + prefix + sequence[start:]
