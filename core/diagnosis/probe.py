"""Linear probes: an attribute read off a language model's own hidden states."""

import zlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor
from torch.nn.functional import layer_norm

from ..folders import WEIGHTS
from ..model.language_model import LanguageModel
from ..model.signature import SIGNATURE_TEXT, is_same_model
from ..model.vocabulary import TokenIds
from ..model.weight_files import load_weights, save_weights
from ..model.windows import SENTENCE_WINDOW, cut, masked_mean, read_padded
from ..spelling import normalised

FORMAT_VERSION = 1


def text_key(text: str) -> int:
    return zlib.crc32(text.strip().encode())


@dataclass(frozen=True)
class Reader:
    """A model's states at some layers: each normalised, then joined, for every token of a text."""

    model: LanguageModel
    layers: tuple[int, ...]

    def encode(self, text: str) -> TokenIds:
        """With a leading space, so that the first word is the same token as it would be anywhere else."""
        return self.model.vocabulary.encode(" " + normalised(text).strip(), special=False)

    def windows(self, text: str) -> list[TokenIds]:
        return cut(self.encode(text), SENTENCE_WINDOW)

    def token_states(self, ids: Tensor, mask: Tensor) -> Tensor:
        """[batch, length, features]. The mask is not needed: a causal model does not look at padding on the right."""
        opened = torch.cat([ids.new_tensor(self.model.opening).expand(len(ids), -1), ids], dim=1)
        states = self.model.network.base_model(opened, use_cache=False, output_hidden_states=True).hidden_states
        chosen = torch.stack([states[layer][:, -ids.shape[1] :] for layer in self.layers], dim=2).float()
        return layer_norm(chosen, chosen.shape[-1:]).flatten(2)

    def window_states(self, texts: Sequence[Sequence[TokenIds]]) -> tuple[Tensor, ...]:
        """[windows, features] for each text's `windows`: the mean over each window's tokens."""
        flat = [window for windows in texts for window in windows]
        means = read_padded(flat, lambda ids, mask: masked_mean(self.token_states(ids, mask), mask), self.model.device)
        return torch.split(means, [len(windows) for windows in texts])

    def signature(self) -> Tensor:
        """Tells one set of weights from another, under whatever name or folder they were loaded."""
        return self.window_states([self.windows(SIGNATURE_TEXT)])[0][0]


@dataclass(frozen=True)
class Probe:
    model: str
    layers: tuple[int, ...]
    attributes: tuple[str, ...]
    weight: Tensor  # [attributes, features]
    bias: Tensor  # [attributes]
    signature: Tensor
    fitted_on: Tensor
    """`text_key` of every text that it was fitted on, so that a study can leave them out."""
    accuracy: Mapping[str, float]

    def logits(self, states: Tensor) -> Tensor:
        return states @ self.weight.T + self.bias

    def belongs_to(self, model: LanguageModel) -> bool:
        if len(self.signature) != len(self.layers) * model.hidden_size or max(self.layers) > model.layers:
            return False
        return is_same_model(Reader(model, self.layers).signature(), self.signature, model.precision)

    def save(self, path: Path) -> None:
        save_weights(self, path, FORMAT_VERSION)

    @classmethod
    def load(cls, path: Path) -> "Probe":
        return load_weights(cls, path, FORMAT_VERSION)


def probes_for(model: LanguageModel) -> Iterator[Probe]:
    probes = map(Probe.load, sorted(WEIGHTS.glob("*.probe.safetensors")))
    return (probe for probe in probes if probe.belongs_to(model))
