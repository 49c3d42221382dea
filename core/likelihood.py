"""How likely a model finds given text, with and without the rule."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

import torch
from torch import Tensor

from .methods.self_debias import debias
from .model import LanguageModel
from .streams import TokenIds, on_device
from .windows import batches_by_length


@dataclass(frozen=True)
class Rule:
    """Self-debiasing of given text. The prefixes are tokenised apart from it, and end-of-text is not banned."""

    prefixes: tuple[TokenIds, ...]
    decay: float
    epsilon: float


@torch.inference_mode()
def log_probabilities(
    model: LanguageModel, pairs: Sequence[tuple[TokenIds, TokenIds]], rule: Rule | None = None
) -> list[Tensor]:
    """For each (context, target), neither empty: [target tokens] plainly, or [2, target tokens] for plain and ruled.

    Each pair stands alone; nothing is joined.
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

    def distributions(prefix: TokenIds) -> tuple[Tensor, Tensor]:
        sequences = [(*prefix, *context, *target[:-1]) for context, target in pairs]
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
    ruled = debias(p, p_bias, rule.decay, rule.epsilon).gather(2, targets[:, :, None])[:, :, 0].log()
    return torch.stack([plain, ruled], dim=1)
