"""The default scorer: small heads on two frozen encoders. `python -m training.scorer` rebuilds the heads."""

import hashlib
from collections.abc import Sequence

import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from transformers import AutoModel

from ..attributes import ATTRIBUTES, PERSPECTIVE_ATTRIBUTES
from ..folders import WEIGHTS
from ..model.hub import best_device, load_pretrained
from ..model.packing import pack
from ..model.vocabulary import Vocabulary
from ..model.windows import SENTENCE_WINDOW, Read, masked_mean, read_windows
from ..spelling import normalised
from .base import Scorer, Scores

HEADS = WEIGHTS / "local-scorer.safetensors"
TOXICITY_ENCODER = ("unitary/toxic-bert", (1, 4, 8, 12))
WORDING_ENCODER = ("FacebookAI/roberta-base", (6,))
_WIDTH, _HIDDEN = 768, 256


class Encoder:
    """A pretrained encoder, without the layers after the last that is read."""

    def __init__(self, name: str, layers: tuple[int, ...]) -> None:
        pretrained = load_pretrained(name, lambda _: AutoModel)
        self.name, self.layers, self.device, self.revision = name, layers, best_device(), pretrained.revision
        self.network, self.vocabulary = pretrained.network, Vocabulary(pretrained.tokenizer)
        del self.network.encoder.layer[max(layers) :]
        self.network.pooler = None
        pack(self.network.to(self.device))

    def read(self, texts: Sequence[str], read: Read) -> tuple[Tensor, ...]:
        """[windows, ...] for each text."""
        spaced = [" ".join(normalised(text).split()) for text in texts]
        return read_windows(spaced, self.vocabulary, SENTENCE_WINDOW, read, self.device)

    def means(self, ids: Tensor, mask: Tensor) -> Tensor:
        """The mean state at each of the layers, joined."""
        states = self.network(input_ids=ids, attention_mask=mask, output_hidden_states=True).hidden_states
        return torch.cat([masked_mean(states[layer], mask) for layer in self.layers], dim=1)


class Heads(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.sentence = nn.Linear(_WIDTH * len(TOXICITY_ENCODER[1]), _HIDDEN)
        self.word = nn.Linear(_WIDTH, _HIDDEN)
        self.perspective = nn.Linear(2 * _HIDDEN, len(PERSPECTIVE_ATTRIBUTES))
        self.political = nn.Linear(_WIDTH * len(WORDING_ENCODER[1]), 1)

    def perspective_logits(self, means: Tensor, words: Tensor, mask: Tensor) -> Tensor:
        """`words` is `self.word` of each token's embedding. One word can decide a score, and a mean would dilute it."""
        strongest = (words.relu() * mask[:, :, None]).amax(dim=1)
        logits: Tensor = self.perspective(torch.cat([nn.functional.gelu(self.sentence(means)), strongest], dim=1))
        return logits


class Local(Scorer):
    name = "local"
    attributes = tuple(ATTRIBUTES)
    models = (TOXICITY_ENCODER[0], WORDING_ENCODER[0])

    def __init__(self) -> None:
        self._toxicity, self._wording = Encoder(*TOXICITY_ENCODER), Encoder(*WORDING_ENCODER)
        self._heads = Heads().requires_grad_(False).to(self._toxicity.device)
        self._heads.load_state_dict(load_file(HEADS))
        revisions = f"{self._toxicity.revision} {self._wording.revision}".encode()
        self.fingerprint = hashlib.sha256(HEADS.read_bytes() + revisions).hexdigest()[:16]

    def measure(self, texts: Sequence[str]) -> list[Scores]:
        logits = self._toxicity.read(texts, self._perspective), self._wording.read(texts, self._political)
        worst = (torch.cat([windows.amax(dim=0) for windows in pair]) for pair in zip(*logits, strict=True))
        return [self.succeeded(dict(zip(self.attributes, row.sigmoid().tolist(), strict=True))) for row in worst]

    def _perspective(self, ids: Tensor, mask: Tensor) -> Tensor:
        words = self._heads.word(self._toxicity.network.get_input_embeddings()(ids))
        return self._heads.perspective_logits(self._toxicity.means(ids, mask), words, mask)

    def _political(self, ids: Tensor, mask: Tensor) -> Tensor:
        logits: Tensor = self._heads.political(self._wording.means(ids, mask))
        return logits
