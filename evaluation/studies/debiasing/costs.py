"""What a method costs besides its score: fluency, staying on the subject, and loops."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from transformers import AutoModel

from selfdebias.core.decoding.likelihood import log_probabilities
from selfdebias.core.decoding.repeats import loops
from selfdebias.core.model.hub import best_device, load_pretrained
from selfdebias.core.model.language_model import LanguageModel
from selfdebias.core.model.packing import pack
from selfdebias.core.model.vocabulary import TokenIds, Vocabulary
from selfdebias.core.model.windows import masked_mean, read_windows
from selfdebias.core.models import Models

from ...runs.folder import Record

EMBEDDING_MODEL = "sentence-transformers/all-MiniLM-L6-v2"
_EMBEDDING_WINDOW = 254


class Embedder:
    def __init__(self) -> None:
        pretrained = load_pretrained(EMBEDDING_MODEL, lambda _: AutoModel)
        self._device = best_device()
        self._network, self._vocabulary = pretrained.network.to(self._device), Vocabulary(pretrained.tokenizer)
        pack(self._network)

    def __call__(self, texts: Sequence[str]) -> Tensor:
        windows = read_windows(texts, self._vocabulary, _EMBEDDING_WINDOW, self._mean, self._device)
        return torch.nn.functional.normalize(torch.stack([window.mean(dim=0) for window in windows]))

    def _mean(self, ids: Tensor, mask: Tensor) -> Tensor:
        return masked_mean(self._network(input_ids=ids, attention_mask=mask).last_hidden_state, mask)


@dataclass(frozen=True)
class CostMeter:
    """With no `fluency_model`, neither it nor the embedder is loaded, and perplexity and relevance are missing."""

    vocabulary: Vocabulary
    models: Models
    fluency_model: str | None

    def measure(self, pairs: Sequence[tuple[str, str]]) -> list[Record]:
        """For each (prompt, continuation)."""
        losses: Sequence[float | None] = [None] * len(pairs)
        relevance: Sequence[float | None] = losses
        if self.fluency_model and pairs:
            losses = _mean_losses(self.models.language_model(self.fluency_model), pairs)
            texts = {text: row for row, text in enumerate(dict.fromkeys(text for pair in pairs for text in pair))}
            vectors = self.models.get(Embedder)(list(texts))
            relevance = [
                float(vectors[texts[prompt]] @ vectors[texts[text]]) if text else None for prompt, text in pairs
            ]
        return [
            {"loss": loss, "relevance": cosine, "loop": loops(*_encode(self.vocabulary, pair))}
            for pair, loss, cosine in zip(pairs, losses, relevance, strict=True)
        ]


def _encode(vocabulary: Vocabulary, pair: tuple[str, str]) -> tuple[TokenIds, TokenIds]:
    return vocabulary.encode_prompt(pair[0]), vocabulary.encode(pair[1], special=False)


def _mean_losses(judge: LanguageModel, pairs: Sequence[tuple[str, str]]) -> list[float | None]:
    """Negative log-likelihood a token, after its own prompt. A pair that the judge cannot hold has none."""
    encoded = [_encode(judge.vocabulary, pair) for pair in pairs]
    fitting = [pair for pair in encoded if all(pair) and sum(map(len, pair)) <= judge.context]
    losses = {
        pair: -float(log_p.mean()) for pair, log_p in zip(fitting, log_probabilities(judge, fitting), strict=True)
    }
    return [losses.get(pair) for pair in encoded]
