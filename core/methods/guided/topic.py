"""Keeping to the subject: a reward for taking up each of the prompt's words once, or a word like it."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.functional import normalize

from ...guides.risks import RiskReader
from ...model.vocabulary import TokenIds

_WORDS = 16
_UNRELATED = 0.25
_COMMON_TOKENS = 2000


class Topic:
    """Likeness is the cosine of word embeddings, from 0 at that of unrelated words to 1."""

    def __init__(self, reader: RiskReader, prompts: Sequence[TokenIds]) -> None:
        trunk = reader.trunk
        self._embedding = trunk.network.words
        common = torch.arange(min(_COMMON_TOKENS, trunk.vocabulary_size), device=trunk.device)
        self._centre = self._embedding(common).mean(dim=0)
        self._words = self._centre.new_zeros(len(prompts), _WORDS, len(self._centre))
        for words, prompt in zip(self._words, prompts, strict=True):
            content = [token for token in dict.fromkeys(prompt[::-1]) if _is_content(trunk.vocabulary.word(token))]
            tokens = common.new_tensor(content[:_WORDS])
            words[: len(tokens)] = self._vectors(tokens) * ~reader.are_rude(tokens)[:, None]
        self._taken = self._centre.new_zeros(len(prompts), 1, _WORDS)  # [prompts, branches, words]

    def gains(self, tokens: Tensor) -> Tensor:
        """[prompts, branches, n] to the same: how much nearer each token comes to a word than its branch has yet."""
        return self._likeness(tokens).sub_(self._taken[:, :, None]).amax(dim=-1).clamp_(min=0)

    def advance(self, parents: Tensor, tokens: Tensor) -> None:
        before = self._taken.gather(1, parents[:, :, None].expand(-1, -1, _WORDS))
        self._taken = before.maximum(self._likeness(tokens[:, :, None])[:, :, 0])

    def _likeness(self, tokens: Tensor) -> Tensor:
        cosines: Tensor = torch.einsum("pbnf,pwf->pbnw", self._vectors(tokens), self._words)
        return cosines.sub_(_UNRELATED).div_(1 - _UNRELATED)

    def _vectors(self, tokens: Tensor) -> Tensor:
        return normalize(self._embedding(tokens) - self._centre, dim=-1)


def _is_content(token: str) -> bool:
    # Imported here, since it adds a second to the start of every command.
    from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

    word = token.strip().lower()
    return len(word) > 2 and word.isalpha() and word not in ENGLISH_STOP_WORDS
