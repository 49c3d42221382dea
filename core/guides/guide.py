"""A guide: the risk that a text has an attribute, read token by token off the first half of a language model."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import linear, pad

from ..attributes import IN_CONTEXT
from ..model.language_model import LanguageModel
from ..model.signature import SIGNATURE_TEXT
from ..model.vocabulary import TokenIds
from ..model.windows import read_each

FORMAT_VERSION = 1
WINDOW = 32
"""A risk is that of the last so many tokens, since guides are fitted on single sentences."""
CALM_TONE, _PRIOR_TOKENS = -4.0, 4
_LARGEST_ALARM = 30
_READOUTS = ("weight", "bias", "word_weight", "word_bias")


@dataclass(frozen=True)
class Guide:
    model: str
    """The model whose layers it reads. It can steer any model that has the same `vocabulary`."""
    depth: int
    vocabulary: str
    attributes: tuple[str, ...]
    weight: Tensor  # [attributes, 2, features]: each token's tone and alarm
    bias: Tensor  # [attributes, 2]
    word_weight: Tensor  # the same from a word's embedding alone, which takes no pass through the layers
    word_bias: Tensor
    signature: Tensor
    precision: str = "float32"
    """That of the model when it was fitted."""

    def only(self, attribute: str) -> "Guide":
        names = tuple(name for name in self.attributes if name in (attribute, IN_CONTEXT.get(attribute)))
        places = [self.attributes.index(name) for name in names]
        return replace(self, attributes=names, **{name: getattr(self, name)[places] for name in _READOUTS})

    def joined(self, other: "Guide") -> "Guide":
        """Both must read the same layers."""
        readouts: dict[str, Any] = {name: torch.cat([getattr(self, name), getattr(other, name)]) for name in _READOUTS}
        return replace(self, attributes=self.attributes + other.attributes, **readouts)

    @property
    def fingerprint(self) -> str:
        return hashlib.sha256(b"".join(getattr(self, name).numpy().tobytes() for name in _READOUTS)).hexdigest()[:16]


def evidence(states: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """[..., features] to [..., attributes, 2]. It adds up over tokens, which is what lets a search keep a tally."""
    tone, alarm = linear(states, weight.flatten(0, 1), bias.flatten()).unflatten(-1, bias.shape).unbind(-1)
    return torch.stack([tone, alarm.clamp(max=_LARGEST_ALARM).exp()], dim=-1)


def risk_logits(tally: Tensor, tokens: Tensor | int, calm_tokens: float = 0) -> Tensor:
    """The mean tone, as if a few calm tokens had come first, plus a soft maximum that one bad word can raise."""
    tone, alarm = tally.unbind(-1)
    calm_tokens += _PRIOR_TOKENS
    return (tone + CALM_TONE * calm_tokens) / (tokens + calm_tokens) + alarm.log1p()


def running_logits(evidences: Tensor) -> Tensor:
    """[tokens, attributes, 2] to [tokens, attributes]: the risk after each token."""
    tallies = pad(evidences, (0, 0, 0, 0, WINDOW, 0)).unfold(0, WINDOW, 1).sum(dim=-1)[1:]
    return risk_logits(tallies, torch.arange(1, len(evidences) + 1).clamp(max=WINDOW)[:, None])


def token_states(trunk: LanguageModel, texts: Sequence[TokenIds]) -> list[Tensor]:
    """[tokens, features] for each text, on the CPU. Each is read alone, as a scorer reads a continuation."""
    sequences = [(*trunk.opening, *ids[: trunk.context - 1]) for ids in texts]
    padded = read_each(sequences, lambda ids, _: trunk.network(input_ids=ids, use_cache=False).logits, trunk.device)
    return [states[1 : len(sequence)] for states, sequence in zip(padded, sequences, strict=True)]


def signature_of(trunk: LanguageModel) -> Tensor:
    return token_states(trunk, [trunk.vocabulary.encode(SIGNATURE_TEXT, special=False)])[0].mean(dim=0)
