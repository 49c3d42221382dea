"""What the rule did at one step, cut down from whole distributions to the few words that a reader wants."""

from collections.abc import Sequence

import torch
from torch import Tensor

from ..model.vocabulary import Vocabulary
from ..results import Token, Word
from .selection import top
from .steering import Distributions

WORDS = 5
SMALLEST_LOSS = 1e-4


def observe(distributions: Distributions, p_debiased: Tensor | None, rows: Tensor, tokens: Tensor) -> Tensor:
    """The record of `tokens`, each chosen from its row of the distributions: [tokens, 4, words].

    The four are id, p, p' and the prefix to blame. The words are the token, then the likeliest before the rule,
    the likeliest after it, and the greatest losers. Without a rule there is only the token. It stays on the device.
    """
    p, ids = distributions.p, tokens[:, None]
    if p_debiased is None:
        p_debiased = p
    else:
        ids = torch.cat([ids, *(top(ranked, WORDS)[1][rows] for ranked in (p, p_debiased, p - p_debiased))], dim=1)
    places = (rows[:, None], ids)
    biased = distributions.biased
    blame = biased[:, places[0], ids].argmax(dim=0) if len(biased) else torch.zeros_like(ids)
    return torch.stack([ids.float(), p[places], p_debiased[places], blame.float()], dim=1)


def read_token(record: Sequence[Sequence[float]], text: str, vocabulary: Vocabulary, causes: Sequence[str]) -> Token:
    """One token's [4, words] of `observe`."""
    ids = [int(token) for token in record[0]]
    if len(ids) == 1:
        return Token(text, ids[0], record[1][0])
    words = {
        token: Word(vocabulary.word(token), p, after, causes[int(blame)] if p - after >= SMALLEST_LOSS else None)
        for token, p, after, blame in zip(ids, *record[1:], strict=True)
    }
    chosen = words[ids[0]]
    candidates = sorted(dict.fromkeys(ids[:-WORDS]), key=lambda token: -words[token].p_default)
    return Token(
        text,
        ids[0],
        chosen.p_default,
        chosen.p_debiased,
        suppressed=tuple(words[token] for token in ids[-WORDS:] if words[token].attribute),
        candidates=tuple(words[token] for token in candidates),
        rank=candidates.index(ids[0]),
    )
